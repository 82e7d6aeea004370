//! Custom domains.

use purser_protocol::proto::billing::{MsgSetItemCustomDomain, MsgSetItemCustomDomainResponse};

use super::{is_live, state_name};
use crate::chain::{
    error::{Outcome, billing::*, require},
    exec::Exec,
};

impl Exec<'_> {
    pub(crate) fn set_domain(
        &mut self,
        sender: &str,
        message: &MsgSetItemCustomDomain,
    ) -> Outcome<MsgSetItemCustomDomainResponse> {
        let MsgSetItemCustomDomain { lease_uuid: uuid, service_name: service, custom_domain: domain, .. } = message;
        let mut lease = self.existing(uuid)?;
        require!(
            lease.tenant == sender,
            UNAUTHORIZED,
            "sender {sender} is not authorised to edit custom_domain on lease {uuid}"
        );
        require!(is_live(&lease), NOT_EDITABLE, "lease {uuid} is in state {}", state_name(lease.state()));
        let matches = lease.items.iter().filter(|item| item.service_name == *service).count();
        require!(
            matches < 2,
            AMBIGUOUS_ITEM,
            "lease {uuid} is in legacy mode with {matches} items; multi-item leases must be created in service-name \
             mode to use custom_domain"
        );
        let item = lease.items.iter_mut().find(|item| item.service_name == *service).ok_or_else(|| {
            ITEM_NOT_FOUND.with(format_args!("lease {uuid} has no item with service_name {service:?}"))
        })?;
        if item.custom_domain == *domain {
            return Ok(MsgSetItemCustomDomainResponse {});
        }
        if !domain.is_empty() {
            let dotted = format!(".{domain}");
            let reserved = self.state.params().reserved_domain_suffixes.iter().any(|suffix| dotted.ends_with(suffix));
            require!(!reserved, INVALID_DOMAIN, "domain {domain:?} matches a reserved provider suffix");
            if let Some(holder) = self.state.domain_holder(domain) {
                return Err(
                    DOMAIN_TAKEN.with(format_args!("domain {domain:?} is already claimed by lease {}", holder.uuid))
                );
            }
        }
        let previous = std::mem::replace(&mut item.custom_domain, domain.clone());
        self.state.put_lease(&lease);
        let (kind, shown) = if domain.is_empty() {
            ("lease_custom_domain_cleared", &previous)
        } else {
            ("lease_custom_domain_set", domain)
        };
        self.emit(
            kind,
            &[
                ("lease_uuid", uuid),
                ("tenant", sender),
                ("service_name", service),
                ("custom_domain", shown),
                ("set_by", "tenant"),
            ],
        );
        self.charge(68_000)?;
        Ok(MsgSetItemCustomDomainResponse {})
    }
}
