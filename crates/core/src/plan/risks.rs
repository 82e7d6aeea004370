//! The risks of creating a lease.

use std::collections::BTreeSet;

use purser_protocol::{
    chain::{Lease, LeaseState},
    manifest::{FredPolicy, ImageRef, Service},
    text::clean,
};

use crate::model::{Advice, ItemKind, PlannedItem, Risk, RiskKind, spec::AppSpec};

/// The risk of a storage item among the items of a new lease.
pub(super) fn of_storage(items: &[PlannedItem]) -> Option<Risk> {
    items.iter().any(|item| item.kind == ItemKind::Storage).then(|| {
        RiskKind::Storage.because(
            "Fred's Docker backend rejects a lease with a storage item, after the fee is paid. Nor does a SKU's name \
             show that data persists. Give the service a `size` that has disk instead.").advise(Advice::ChooseSize)
    })
}

/// The risks of creating a lease with these items beside the wallet's other leases.
pub(super) fn of_neighbours<'a>(
    items: &[PlannedItem],
    others: impl Iterator<Item = &'a Lease>,
    policy: FredPolicy,
) -> Vec<Risk> {
    let mut risks = Vec::new();
    for lease in others {
        // A flat spec gives its one service no name, so nobody calls it by one.
        let are_both_flat = items.iter().all(|item| item.service_name.is_none())
            && lease.items.iter().all(|item| item.service_name.is_none());
        if let Some(shared) = shared_names(items, lease, policy)
            && !are_both_flat
        {
            risks.push(RiskKind::SharedServiceName.because(format!(
                "Lease {} on this provider also has {shared}. A shared name resolves to both apps, so one can write to \
                 the other's data. Rename the service, or deploy this app in an account of its own.",
                lease.uuid,
            )).advise(Advice::UseSeparateAccount));
        }
    }
    risks
}

/// The names that would resolve to services of both, such as `` `web`, `db` ``. From v0.14 each lease has its own network.
pub(super) fn shared_names(items: &[PlannedItem], other: &Lease, policy: FredPolicy) -> Option<String> {
    let mut shared = Vec::new();
    for item in
        items.iter().filter(|item| item.kind == ItemKind::Compute && item.sku.provider_uuid == other.provider_uuid)
    {
        let name = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
        if other.items.iter().any(|theirs| theirs.service_name.as_deref().unwrap_or(Service::SINGLE_NAME) == name) {
            shared.push(format!("`{}`", clean(name)));
        }
    }
    (policy == FredPolicy::V0_13 && !shared.is_empty()).then(|| shared.join(", "))
}

/// The risk of the registries that providers refuse by default, unless this one is seen to run an image from there.
pub(super) fn of_registries(spec: &AppSpec, running_there: &[Service]) -> Option<Risk> {
    let registry = |name: &str| {
        let image = name.parse::<ImageRef>().ok()?;
        (!image.is_on_default_registry()).then(|| clean(image.registry()))
    };
    let mut registries: BTreeSet<_> = spec.services().iter().filter_map(|service| registry(&service.image)).collect();
    registries.retain(|wanted| running_there.iter().all(|service| registry(&service.image).as_ref() != Some(wanted)));
    if registries.is_empty() {
        return None;
    }
    let allowed = ImageRef::DEFAULT_REGISTRIES.join(" and ");
    let registries = Vec::from_iter(registries).join(", ");
    Some(RiskKind::LikelyRejected.because(format!(
        "Providers pull only from {allowed} by default, so this one will probably reject {registries} after the fee is \
         paid. Push the image to one of those, unless the provider has said that it allows yours."
    )))
}

pub(super) fn unidentified(lease: &Lease) -> Risk {
    let doubt = match lease.state {
        LeaseState::Pending => format!("Lease {} is pending, so nobody can yet say which app it is", lease.uuid),
        _ => format!("The provider of lease {} did not say which app it runs", lease.uuid),
    };
    RiskKind::UnidentifiedLease
        .because(format!("{doubt}. If it is this one, you would pay for both."))
        .advise(Advice::RunAgainLater)
}
