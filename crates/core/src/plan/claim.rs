//! The spec's custom domain: whether it can be claimed and served, and what becomes of the others.

use purser_protocol::{
    chain::Lease,
    manifest::{Domain, Service},
    text::{clean, clean_to},
};

use super::{app_leases::AppLeases, observed::Snapshot, wanted::WantedApp};
use crate::{
    journal::DomainClaim,
    model::{Advice, Difference, Error, Remark, RemarkKind, Sign, Subject, spec::AppSpec},
};

/// A provider routes a domain that comes after a lease's start only at its next sweep.
pub(super) const DARK: &str =
    "It will not answer for up to five minutes, until the provider routes it and restarts the app.";

/// The domain to set, if the chain could attach it.
pub(super) fn of(
    domain: &Domain,
    wanted: &WantedApp,
    app_leases: &AppLeases,
    seen: &Snapshot,
) -> Result<DomainClaim, Error> {
    let spec = &wanted.spec;
    let service = wanted.spec.service_name();
    if !spec.is_stack() && spec.storage().is_some() {
        return Err(Error::invalid("the chain cannot attach a domain to an app that has `image` and `storage`")
            .hint("remove `storage` and choose a `size` that has disk")
            .advise(Advice::ChooseSize));
    }
    let is_under = |suffix: &&String| format!(".{domain}").ends_with(suffix.as_str());
    if let Some(suffix) = seen.params.reserved_domain_suffixes.iter().find(is_under) {
        let error = Error::invalid(format!("the chain reserves domains under `{}`", clean(suffix)));
        return Err(error.hint("use a domain of your own"));
    }
    let is_ours = |holder: &Lease| {
        let mut items = holder.items.iter().filter(|item| item.service_name.as_deref() == service);
        let is_kept = app_leases.kept.as_ref().is_some_and(|kept| kept.lease.uuid == holder.uuid);
        app_leases.replaces(holder.uuid)
            || (is_kept && items.any(|item| item.custom_domain.as_deref() == Some(domain.as_str())))
    };
    if let Some(holder) = seen.domain_holder.as_ref().filter(|holder| !is_ours(holder)) {
        return Err(Error::invalid(format!("{domain} is already claimed by lease {}", holder.uuid))
            .hint("clear it from that lease, or choose another domain")
            .advise(Advice::ClearDomain { lease_uuid: holder.uuid }));
    }
    let fee_ceiling = seen.wallet.ample_fees(1);
    let was_held = seen.domain_holder.is_some();
    Ok(DomainClaim { domain: domain.clone(), service: service.map(Into::into), fee_ceiling, was_held })
}

/// What becomes of the domains that a lease holds and the spec does not name.
pub(super) fn other_domains(lease: &Lease, claim: Option<&DomainClaim>) -> (Vec<Difference>, Vec<Remark>) {
    let mut differences = Vec::new();
    let mut remarks = Vec::new();
    for item in &lease.items {
        let Some(held) = item.custom_domain.as_deref().map(|held| clean_to(held, 253)) else { continue };
        match claim.filter(|claim| claim.service == item.service_name) {
            Some(claim) if claim.domain.as_str() == held => {}
            Some(_) => {
                differences.push(domain_difference(Sign::Removed, item.service_name.as_deref(), &held));
                remarks.push(domain_released(&held));
            }
            None => {
                let message = format!("The lease keeps {held}, which the spec does not name, until that is cleared.");
                remarks.push(
                    RemarkKind::DomainKept.saying(message).advise(Advice::ClearDomain { lease_uuid: lease.uuid }),
                );
            }
        }
    }
    (differences, remarks)
}

pub(super) fn domain_difference(sign: Sign, service: Option<&str>, domain: &str) -> Difference {
    Difference::of_service(sign, service.unwrap_or(Service::SINGLE_NAME), Subject::Domain).with_key(domain)
}

pub(super) fn domain_released(domain: &str) -> Remark {
    RemarkKind::DomainReleased.saying(format!("{domain} is released, and anyone can then claim it."))
}

/// The chain takes such a claim, and its fee, but a provider has nowhere to route it.
pub(super) fn unserved_domain(spec: &AppSpec) -> Option<Remark> {
    let domain = spec.custom_domain()?;
    let service = spec.services().into_iter().find(|service| service.name.as_deref() == spec.service_name())?;
    let warning = format!("{domain} can be claimed but not served: its service has no TCP port in `ports`.");
    service.ingress_port.is_none().then(|| RemarkKind::DomainUnserved.saying(warning))
}
