//! The checks that need no state. They run at admission, so a refusal costs nothing.

use std::collections::BTreeSet;

use purser_protocol::proto::billing::{LeaseItemInput, MsgWithdraw};

use crate::chain::{
    address, coins,
    decode::Msg,
    error::{Kind, Outcome, billing::*, require},
};

pub(crate) fn validate(message: &Msg) -> Outcome {
    match message {
        Msg::Send(_) | Msg::Grant(_) | Msg::Revoke(_) | Msg::Catalog(_) => Ok(()),
        Msg::Fund(message) => {
            party(&message.sender, "sender", INVALID_CREDIT)?;
            party(&message.tenant, "tenant", INVALID_CREDIT)?;
            require!(
                message.amount.as_ref().is_some_and(coins::is_positive),
                INVALID_CREDIT,
                "amount must be positive"
            );
            Ok(())
        }
        Msg::Create(message) => new_lease(&message.tenant, &message.meta_hash, &message.items),
        Msg::CreateFor(message) => {
            party(&message.authority, "authority", UNAUTHORIZED)?;
            new_lease(&message.tenant, &message.meta_hash, &message.items)
        }
        Msg::Cancel(message) => party(&message.tenant, "tenant", INVALID_LEASE).and(batch(&message.lease_uuids)),
        Msg::Acknowledge(message) => party(&message.sender, "sender", UNAUTHORIZED).and(batch(&message.lease_uuids)),
        Msg::Close(message) => party(&message.sender, "sender", INVALID_LEASE)
            .and(batch(&message.lease_uuids))
            .and(reason(&message.reason, INVALID_CLOSURE)),
        Msg::Reject(message) => party(&message.sender, "sender", UNAUTHORIZED)
            .and(batch(&message.lease_uuids))
            .and(reason(&message.reason, INVALID_REJECTION)),
        Msg::Withdraw(message) => withdrawal(message),
        Msg::SetDomain(message) => {
            party(&message.sender, "sender", UNAUTHORIZED)?;
            require!(
                is_uuid_v7(&message.lease_uuid),
                INVALID_LEASE,
                "invalid lease_uuid format: {}",
                message.lease_uuid
            );
            if !message.service_name.is_empty() {
                service_name(&message.service_name)?;
            }
            if message.custom_domain.is_empty() { Ok(()) } else { domain(&message.custom_domain) }
        }
    }
}

fn party(address: &str, role: &str, kind: Kind) -> Outcome {
    address::decode(address).map(drop).map_err(|cause| kind.with(format_args!("invalid {role} address: {cause}")))
}

fn reason(reason: &str, kind: Kind) -> Outcome {
    require!(reason.len() <= 256, kind, "reason exceeds maximum length of 256 characters");
    Ok(())
}

fn new_lease(tenant: &str, meta_hash: &[u8], items: &[LeaseItemInput]) -> Outcome {
    party(tenant, "tenant", INVALID_LEASE)?;
    require!(meta_hash.len() <= 64, INVALID_META_HASH, "meta_hash exceeds maximum length of 64 bytes");
    if items.is_empty() {
        return Err(NO_ITEMS.bare());
    }
    require!(items.len() <= 100, TOO_MANY_ITEMS, "lease has {} items, maximum allowed is 100", items.len());
    for (index, item) in items.iter().enumerate() {
        require!(
            is_uuid_v7(&item.sku_uuid),
            INVALID_LEASE,
            "item {index} has invalid sku_uuid format: {}",
            item.sku_uuid
        );
        require!(item.quantity > 0, INVALID_QUANTITY, "item {index} has zero quantity");
        require!(item.quantity <= 1_000_000_000, INVALID_QUANTITY, "item {index} quantity exceeds maximum 1000000000");
    }
    let named = items.iter().filter(|item| !item.service_name.is_empty()).count();
    require!(named == 0 || named == items.len(), INVALID_SERVICE_NAME, "all items must have service_name or none");
    let mut seen = BTreeSet::new();
    for LeaseItemInput { sku_uuid, service_name: name, .. } in items {
        if named == 0 {
            require!(seen.insert(sku_uuid), DUPLICATE_SKU, "sku_uuid {sku_uuid} appears multiple times");
        } else {
            service_name(name)?;
            require!(seen.insert(name), INVALID_SERVICE_NAME, "duplicate service_name {name:?}");
        }
    }
    Ok(())
}

fn batch(uuids: &[String]) -> Outcome {
    require!(!uuids.is_empty(), INVALID_LEASE, "lease_uuids cannot be empty");
    require!(uuids.len() <= 100, INVALID_LEASE, "too many leases: {} exceeds maximum 100", uuids.len());
    for (index, uuid) in uuids.iter().enumerate() {
        require!(is_uuid_v7(uuid), INVALID_LEASE, "lease_uuids[{index}] invalid format: {uuid}");
        require!(!uuids[..index].contains(uuid), INVALID_LEASE, "duplicate lease_uuid: {uuid}");
    }
    Ok(())
}

fn withdrawal(message: &MsgWithdraw) -> Outcome {
    party(&message.sender, "sender", UNAUTHORIZED)?;
    match (message.lease_uuids.is_empty(), message.provider_uuid.as_str()) {
        (true, "") => Err(INVALID_REQUEST.with("must specify either lease_uuids or provider_uuid")),
        (false, "") if !message.key.is_empty() => Err(INVALID_REQUEST.with("key is only valid in provider-wide mode")),
        (false, "") => batch(&message.lease_uuids),
        (false, _) => Err(INVALID_REQUEST.with("cannot specify both lease_uuids and provider_uuid")),
        (true, uuid) => {
            require!(is_uuid_v7(uuid), PROVIDER_NOT_FOUND, "invalid provider_uuid format: {uuid}");
            require!(message.limit <= 100, INVALID_LEASE, "limit {} exceeds maximum allowed 100", message.limit);
            Ok(())
        }
    }
}

fn service_name(name: &str) -> Outcome {
    require!(is_label(name), INVALID_SERVICE_NAME, "service_name {name:?} must be a valid DNS label");
    Ok(())
}

fn domain(domain: &str) -> Outcome {
    require!(domain.len() <= 253, INVALID_DOMAIN, "domain length {} exceeds maximum 253", domain.len());
    require!(domain == domain.to_lowercase(), INVALID_DOMAIN, "domain must be lowercase");
    let (_, last) =
        domain.rsplit_once('.').ok_or_else(|| INVALID_DOMAIN.with("domain must contain at least one dot"))?;
    for label in domain.split('.') {
        require!(is_label(label), INVALID_DOMAIN, "label {label:?} is not a valid DNS label");
    }
    require!(!last.bytes().all(|byte| byte.is_ascii_digit()), INVALID_DOMAIN, "top-level label must not be all digits");
    Ok(())
}

fn is_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_uuid_v7(text: &str) -> bool {
    text.len() == 36
        && text.bytes().enumerate().all(|(index, byte)| match index {
            8 | 13 | 18 | 23 => byte == b'-',
            14 => byte == b'7',
            19 => b"89ab".contains(&byte),
            _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
        })
}
