//! What it means to put a new lease in the place of old ones.

use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseItem, LeaseState},
    manifest::{FredPolicy, Service},
    text::{clean, clean_to},
};

use super::{
    app_leases::ReplacedLease,
    claim::{DARK, domain_difference, domain_released},
    manifest_diff::manifest_differences,
    observed::Snapshot,
    risks::shared_names,
    wanted::WantedApp,
};
use crate::{
    journal::{DomainMove, ReplacementPremise, Succession},
    model::{
        Cost, DAY, Difference, ItemKind, PlannedItem, Remark, RemarkKind, Risk, RiskKind, ServiceData, Sign, Subject,
    },
};

/// The fees of a handover are approved as this many ordinary messages for each lease and each domain.
/// That leaves room to send a transaction again if it fails in a block.
const MESSAGES_EACH: u64 = 4;

#[derive(Default)]
pub(super) struct PlannedReplacement {
    pub(super) succession: Option<Succession>,
    pub(super) differences: Vec<Difference>,
    pub(super) remarks: Vec<Remark>,
    pub(super) data: Vec<ServiceData>,
    pub(super) risks: Vec<Risk>,
}

impl PlannedReplacement {
    /// `kept` is the successor, if it has been paid for already.
    pub(super) fn of(
        old: &[ReplacedLease],
        kept: Option<&Lease>,
        items: &[PlannedItem],
        wanted: &WantedApp,
        seen: &Snapshot,
        policy: FredPolicy,
    ) -> Self {
        let mut replacement = Self::default();
        let Some(first) = old.first() else { return replacement };
        replacement.differences = of_items(&first.lease, items, seen);
        let manifest = wanted.manifest();
        replacement
            .differences
            .extend(first.manifest.iter().flat_map(|was| manifest_differences(was, manifest.as_bytes())));
        let mut moves = Vec::new();
        let mut premises = Vec::new();
        for predecessor in old {
            let risk = replacement.describe(predecessor, kept, items, policy);
            let lease = predecessor.lease.uuid;
            let release = predecessor.release;
            premises.push(ReplacementPremise { lease, release, is_loss_accepted: risk.is_some() });
            replacement.risks.extend(risk);
            for item in &predecessor.lease.items {
                replacement.carry_domain(predecessor.lease.uuid, item, kept, items, wanted, &mut moves);
            }
        }
        replacement.succession = Some(plan_succession(premises, moves, seen));
        replacement
    }

    /// Adds the warnings about one old lease, and gives the risk of ending it.
    fn describe(
        &mut self,
        old: &ReplacedLease,
        kept: Option<&Lease>,
        items: &[PlannedItem],
        policy: FredPolicy,
    ) -> Option<Risk> {
        let uuid = old.lease.uuid;
        let holdings = if old.lease.state == LeaseState::Pending { None } else { old.holdings.as_ref() };
        let Some(holdings) = holdings else {
            let message = format!("Lease {uuid}, which has this name and has not started, is ended.");
            self.remarks.push(RemarkKind::LeaseReplaced.saying(message));
            return None;
        };
        let successor = match kept {
            Some(kept) => format!("Lease {} is kept, and gets no data from the other", kept.uuid),
            None => "The new lease starts empty, at a new address".to_owned(),
        };
        let message = format!("{successor}. Once it runs, lease {uuid} is closed; until then both are billed.");
        self.remarks.push(RemarkKind::LeaseReplaced.saying(message));
        self.data.extend(holdings.data_after_ending());
        let shared = shared_names(items, &old.lease, policy);
        let subject = if kept.is_some() { format!("lease {uuid}") } else { "the old lease".to_owned() };
        let stake = match holdings.at_stake(subject) {
            Some(stake) => stake,
            // No replacement makes such a pair, so nothing says which of them is the spare one.
            None if old.is_sized_as_wanted => {
                format!(
                    "Lease {uuid} has the same name and sizes as the one that is kept, and either may hold the data."
                )
            }
            None => {
                let message = shared.map(|names| format!("The old and the new lease share the service names {names}."));
                self.remarks.extend(message.map(|message| RemarkKind::ServiceNamesShared.saying(message)));
                return None;
            }
        };
        let reach = shared.map(|names| {
            format!(" While both run they share the service names {names}, so the new lease can reach and change the old one's data.")
        });
        let way_out = "Nothing is carried over: export the data first, or keep the sizes and services.";
        Some(RiskKind::DataLoss.because(format!("{stake}{} {way_out}", reach.unwrap_or_default())))
    }

    /// A domain goes to the service that the spec names for it, else to the one of the same name, if that has none.
    fn carry_domain(
        &mut self,
        from: LeaseUuid,
        item: &LeaseItem,
        kept: Option<&Lease>,
        items: &[PlannedItem],
        wanted: &WantedApp,
        moves: &mut Vec<DomainMove>,
    ) {
        let Some(held) = item.custom_domain.as_deref() else { return };
        let named = wanted.spec.custom_domain().map(|domain| (domain, wanted.spec.service_name().map(str::to_owned)));
        let is_free = |service: &Option<String>| {
            let mut theirs = kept.iter().flat_map(|lease| &lease.items);
            named.as_ref().is_none_or(|(_, claimed)| claimed != service)
                && moves.iter().all(|earlier| earlier.to_service != *service)
                && !theirs.any(|item| item.service_name == *service && item.custom_domain.is_some())
        };
        let to_service = match &named {
            Some((domain, service)) if domain.as_str() == held => Some(service.clone()),
            // Beside an unnamed storage item, the chain attaches no domain.
            _ => (items.iter().map(|new| new.service_name.clone()))
                .find(|service| name_of(service) == name_of(&item.service_name) && is_free(service))
                .filter(|service| service.is_some() || items.iter().all(|new| new.kind == ItemKind::Compute)),
        };
        match to_service.zip(held.parse().ok()) {
            Some((to_service, domain)) => {
                let message =
                    format!("{domain} moves to the new lease, and its DNS record must then be changed. {DARK}");
                self.remarks.push(RemarkKind::DomainMoves.saying(message));
                moves.push(DomainMove { domain, from, from_service: item.service_name.clone(), to_service });
            }
            None => {
                let held = clean_to(held, 253);
                self.differences.push(domain_difference(Sign::Removed, item.service_name.as_deref(), &held));
                self.remarks.push(domain_released(&held));
            }
        }
    }
}

pub(super) fn plan_succession(
    premises: Vec<ReplacementPremise>,
    moves: Vec<DomainMove>,
    seen: &Snapshot,
) -> Succession {
    let leases: Vec<_> = premises.iter().map(|premise| premise.lease).collect();
    let fee_ceiling = seen.wallet.ample_fees(MESSAGES_EACH * (leases.len() + moves.len()) as u64);
    Succession { leases, premises, moves, fee_ceiling }
}

/// What these leases cost in a day.
pub(super) fn daily_cost<'a>(leases: impl Iterator<Item = &'a Lease>) -> Vec<Coin> {
    Cost::sum(
        leases
            .flat_map(|lease| &lease.items)
            .map(|item| Coin::new(&(&item.locked_price.amount * item.quantity) * DAY, item.locked_price.denom.clone())),
    )
}

fn name_of(service: &Option<String>) -> &str {
    service.as_deref().unwrap_or(Service::SINGLE_NAME)
}

fn of_items(old: &Lease, items: &[PlannedItem], seen: &Snapshot) -> Vec<Difference> {
    let mut found = Vec::new();
    if let Some(new) = items.first().map(|item| item.sku.provider_uuid).filter(|uuid| *uuid != old.provider_uuid) {
        found.push(Difference::of_app(Sign::Changed, Subject::Provider).with_values(old.provider_uuid, new));
    }
    for new in items.iter().filter(|item| item.kind == ItemKind::Compute) {
        let service = name_of(&new.service_name);
        let Some(was) = old.items.iter().find(|item| name_of(&item.service_name) == service) else { continue };
        let changed = |subject| Difference::of_service(Sign::Changed, service, subject);
        let old_size = seen.sku(was.sku_uuid).map_or_else(|| was.sku_uuid.to_string(), |sku| clean(&sku.name));
        let new_size = clean(&new.sku.name);
        if old_size != new_size {
            found.push(changed(Subject::Size).with_values(old_size, new_size));
        } else if was.sku_uuid != new.sku.sku_uuid && new.sku.provider_uuid == old.provider_uuid {
            found.push(changed(Subject::Size).with_values(was.sku_uuid, new.sku.sku_uuid));
        }
        if was.quantity != new.quantity {
            found.push(changed(Subject::Replicas).with_values(was.quantity, new.quantity));
        }
    }
    found
}
