//! The last look before paying: what will run, and who can reach it.

use purser_protocol::{
    manifest::{Service, shown_key},
    text::clean_to,
};

use super::{funding::describe_purchase, prepared::PreparedPlan};
use crate::{
    journal::ReplacementPremise,
    model::{Network, PlannedPort, RemarkKind, describe_alternatives, spec::AppSpec},
    money::fee_with_margin,
};

pub(super) fn render(spec: &AppSpec, prepared: &PreparedPlan, network: &Network) -> String {
    let plan = &prepared.plan;
    let denoms = &network.denoms;
    let mut lines = vec![format!("This will run on {}:", network.describe())];
    for (service, planned) in spec.services().into_iter().zip(&plan.services) {
        lines.push(format!("  {}: {}", planned.name, clean_to(&planned.image, 128)));
        for PlannedPort { port, protocol, is_https } in &planned.ports {
            let plain = format!("a plain {} port", protocol.to_uppercase());
            let exposure = if *is_https { format!("HTTPS, and also {plain}") } else { plain };
            lines.push(format!("    port {port}/{protocol} is public: {exposure}"));
        }
        lines.extend(planned.private_ports.iter().map(|port| format!("    port {port} is private to your apps")));
        for (label, mut keys) in [("variables", service.env_keys), ("labels", service.label_keys)] {
            keys.sort();
            if !keys.is_empty() {
                lines.push(format!(
                    "    {label}: {}",
                    keys.iter().map(|key| shown_key(key)).collect::<Vec<_>>().join(", ")
                ));
            }
        }
    }
    if let Some(claim) = prepared.deployment.claim.as_ref()
        && plan.fees.set_domain.is_some()
    {
        let service = claim.service.as_deref().unwrap_or(Service::SINGLE_NAME);
        lines.push(format!(
            "{} is claimed for {service} in a second transaction, which can fail after the lease is paid for.",
            claim.domain
        ));
        if network.is_mainnet {
            lines.push("The claim lasts until you clear it or close the lease.".to_owned());
        }
    }
    lines.extend(describe_purchase(&plan.funding, denoms));
    if !plan.fees.create_lease.coins.is_empty() {
        lines.push(format!(
            "The fee comes to at most {}.",
            denoms.format_all(&fee_with_margin(&plan.fees.create_lease))
        ));
    }
    if let Some(claim) = prepared.deployment.claim.as_ref()
        && plan.fees.set_domain.is_some()
    {
        lines.push(format!(
            "The domain's own fee comes to at most {}.",
            describe_alternatives(&claim.fee_ceiling, denoms)
        ));
    }
    if let Some(succession) = &prepared.deployment.succession {
        lines.extend(succession.moves.iter().map(|step| format!("Once it runs, {} moves to it.", step.domain)));
        let moving = plan.remarks.iter().filter(|remark| remark.kind == RemarkKind::DataMoves);
        lines.extend(moving.map(|remark| remark.message.clone()));
        for ReplacementPremise { lease, role, .. } in &succession.premises {
            let data = if role.is_none() { ", with its data" } else { "" };
            lines.push(format!("Then lease {lease} is ended for good{data}."));
        }
        if !succession.leases.is_empty() {
            lines
                .push("If the old lease changes before then, it is kept and the replacement is called off.".to_owned());
        }
        lines.push(format!(
            "The fees for that come to at most {}.",
            describe_alternatives(&succession.fee_ceiling, denoms)
        ));
    }
    if let Some(lease) = plan.existing_lease
        && prepared.update.is_some()
    {
        lines.push(format!(
            "It takes the place of what lease {lease} runs. If it fails, the last good manifest is put back."
        ));
    }
    lines.join("\n")
}
