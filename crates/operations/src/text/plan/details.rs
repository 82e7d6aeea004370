//! The ids, hashes and figures behind a plan.

use purser_core::{Network, Plan};
use purser_protocol::text::clean;

use crate::text::{Screen, Tone, credit_line};

pub(super) fn add(screen: &mut Screen, plan: &Plan, network: &Network) {
    let denoms = &network.denoms;
    let mut rows = vec![("Chain", clean(&network.chain_id))];
    rows.extend(plan.existing_lease.map(|lease| ("Lease", lease.to_string())));
    rows.extend(plan.replaces.iter().map(|lease| ("Ends", format!("lease {lease}"))));
    rows.extend(plan.provider_uuid.map(|provider| ("Provider", provider.to_string())));
    for item in &plan.lease_items {
        let service = item.service_name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let (size, price) = (clean(&item.sku.name), denoms.price_of(&item.sku));
        rows.push(("Size", format!("{service}{} x {size} at {price}, SKU {}", item.quantity, item.sku.sku_uuid)));
    }
    rows.extend(plan.meta_hash.map(|hash| ("Manifest", hash.to_string())));
    rows.extend(
        plan.manifest_validation.as_ref().map(|found| ("Rules", found.fred_compatibility.version().to_owned())),
    );
    for (label, names) in [("Files", &plan.files), ("Read", &plan.variables), ("Variables", &plan.summary.env_keys)] {
        if !names.is_empty() {
            rows.push((label, names.join(", ")));
        }
    }
    let fee = &plan.fees.create_lease;
    if !fee.coins.is_empty() {
        rows.push(("Fee", format!("{} for the lease, as simulated ({} gas)", denoms.format_all(&fee.coins), fee.gas)));
    }
    rows.extend(plan.credit.iter().map(|line| ("Credit", credit_line(line, denoms))));
    rows.into_iter().for_each(|(label, text)| screen.row(Tone::Faint, format!("  {label:<10}"), text));
}
