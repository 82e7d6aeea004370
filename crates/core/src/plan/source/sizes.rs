//! What a plan says of sizes that were chosen for the user, and of sizes that cannot keep data.

use indexmap::IndexMap;
use purser_protocol::{manifest::Service, text::clean};

use crate::{
    model::{Advice, ItemKind, Network, Plan, RemarkKind, RiskKind},
    plan::{
        app_leases::AppLeases,
        items::{keeps_data, running_sku},
        wanted::WantedApp,
    },
};

/// Why a service's size is worth a sentence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SizeFinding {
    HasDataButNoDisk,
    DefaultNotOffered,
    ChosenForItsDisk,
    ChosenAsItMayHaveDisk,
}

pub(super) fn review(
    wanted: &WantedApp,
    app_leases: &AppLeases,
    network: &Network,
    is_new_manifest: bool,
    plan: &mut Plan,
) {
    let default = clean(wanted.spec.size());
    for ((finding, size), services) in services_by_finding(wanted, app_leases, network, plan) {
        let names = services.join(", ");
        let [keeps, has, it_gets] =
            if services.len() == 1 { ["keeps", "has", "it gets"] } else { ["keep", "have", "they get"] };
        let remark = match finding {
            SizeFinding::HasDataButNoDisk => {
                let message = format!(
                    "{names} {keeps} data, but `{size}` has no disk, so the data is lost at each restart or update. \
                     State a size that has disk."
                );
                // An update of a service that has refused its size has said so already.
                if plan.risks.iter().any(|risk| risk.name == RiskKind::EphemeralData && risk.message.contains(&names)) {
                    continue;
                }
                if is_new_manifest {
                    plan.risks.push(RiskKind::EphemeralData.because(message).advise(Advice::ChooseSize));
                    continue;
                }
                RemarkKind::SizeWithoutDisk.saying(message)
            }
            SizeFinding::DefaultNotOffered => RemarkKind::SizeGuessed.saying(format!(
                "{names} {has} no stated size and `{default}` is not on offer, so {it_gets} the cheapest, `{size}`."
            )),
            SizeFinding::ChosenForItsDisk => RemarkKind::SizeChosen
                .saying(format!("{names} {keeps} data, so {it_gets} `{size}`, the cheapest size known to have disk.")),
            SizeFinding::ChosenAsItMayHaveDisk => RemarkKind::SizeGuessed.saying(format!(
                "{names} {keeps} data and {has} no stated size, and no size on offer is known to have disk, so \
                 {it_gets} the cheapest that may have, `{size}`, in place of `{default}`."
            )),
        };
        plan.remarks.push(if remark.is_warning { remark.advise(Advice::ChooseSize) } else { remark });
    }
}

/// The services' quoted names, by what there is to say of them and by their size.
fn services_by_finding(
    wanted: &WantedApp,
    app_leases: &AppLeases,
    network: &Network,
    plan: &Plan,
) -> IndexMap<(SizeFinding, String), Vec<String>> {
    let spec = &wanted.spec;
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for service in spec.services() {
        let mut compute = plan.lease_items.iter().filter(|item| item.kind == ItemKind::Compute);
        let Some(item) = compute.find(|item| item.service_name == service.name) else { continue };
        let is_stated = spec.has_stated_size() || service.size.is_some();
        let is_kept = plan.existing_lease.is_some()
            || running_sku(app_leases, service.name.as_deref(), plan.lease_items.len()).is_some();
        let finding = match (keeps_data(wanted, &service), network.has_disk(&item.sku)) {
            (true, Some(false)) => SizeFinding::HasDataButNoDisk,
            _ if is_stated || is_kept || item.sku.name == spec.size() => continue,
            (false, _) => SizeFinding::DefaultNotOffered,
            (true, Some(true)) => SizeFinding::ChosenForItsDisk,
            (true, None) => SizeFinding::ChosenAsItMayHaveDisk,
        };
        let name = clean(service.name.as_deref().unwrap_or(Service::SINGLE_NAME));
        groups.entry((finding, clean(&item.sku.name))).or_default().push(format!("`{name}`"));
    }
    groups
}
