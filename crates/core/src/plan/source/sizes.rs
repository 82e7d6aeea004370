//! What a plan says of sizes that were chosen for the user, and of sizes that cannot keep data.

use purser_protocol::{manifest::Service, text::clean};

use crate::{
    ItemKind, Network, Plan, RiskKind,
    plan::{
        Standing, Wanted,
        items::{keeps_data, running_sku},
    },
};

pub(super) fn review(wanted: &Wanted, standing: &Standing, network: &Network, is_new_manifest: bool, plan: &mut Plan) {
    let spec = &wanted.spec;
    let default = clean(spec.size());
    for service in spec.services() {
        let mut compute = plan.lease_items.iter().filter(|item| item.kind == ItemKind::Compute);
        let Some(item) = compute.find(|item| item.service_name == service.name) else { continue };
        let name = clean(service.name.as_deref().unwrap_or(Service::SINGLE_NAME));
        let size = clean(&item.sku.name);
        let has_disk = network.has_disk(&item.sku);
        let keeps_data = keeps_data(wanted, &service);

        if keeps_data && has_disk == Some(false) {
            let message = format!(
                "`{name}` keeps data, but `{size}` has no disk, so the data is lost at each restart or update. \
                 State a size that has disk."
            );
            if is_new_manifest {
                plan.risks.push(RiskKind::EphemeralData.because(message));
            } else {
                plan.warnings.push(message);
            }
            continue;
        }

        let is_stated = spec.has_stated_size() || service.size.is_some();
        let is_kept = plan.existing_lease.is_some()
            || running_sku(standing, service.name.as_deref(), plan.lease_items.len()).is_some();
        if is_stated || is_kept || item.sku.name == spec.size() {
            continue;
        }
        if !keeps_data {
            plan.warnings.push(format!(
                "`{name}` has no stated size and `{default}` is not on offer for it, so it gets the cheapest, `{size}`."
            ));
        } else if has_disk.is_some() {
            plan.notes.push(format!("`{name}` keeps data, so it gets `{size}`, the cheapest size known to have disk."));
        } else {
            plan.warnings.push(format!(
                "`{name}` keeps data and has no stated size, and no size on offer is known to have disk. It gets the \
                 cheapest that may have, `{size}`, in place of `{default}`."
            ));
        }
    }
}
