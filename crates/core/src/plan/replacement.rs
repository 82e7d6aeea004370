//! What it means to put a new lease in the place of old ones.

use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseItem, LeaseState},
    manifest::{Domain, FredPolicy, Service},
    text::{clean, clean_to},
};

use super::{
    app_leases::ReplacedLease,
    claim::{DARK, domain_difference, domain_released},
    manifest_diff::manifest_differences,
    observed::{Snapshot, carried_data},
    risks::shared_names,
};
use crate::{
    journal::{DomainMove, MoveRole, ReplacementPremise, Succession},
    model::{
        Advice, AppValues, Arrival, Cost, DAY, Difference, ItemKind, PlannedItem, Remark, RemarkKind, Risk, RiskKind,
        ServiceData, Sign, Subject,
    },
};

/// The fees of a handover are approved as this many ordinary messages for each lease and each domain.
/// That leaves room to send a transaction again if it fails in a block.
const MESSAGES_EACH: u64 = 4;

const NEEDS_BACKUP: &str =
    "To take it along, give `x-purser.backup` a `repository` and its `credentials`, and deploy again.";
const NEEDS_PLACE: &str = "A volume goes along only if both leases have it at the same path, in a service of the same \
    name with one replica and a size that has disk.";

#[derive(Default)]
pub(super) struct PlannedReplacement {
    pub(super) succession: Option<Succession>,
    pub(super) differences: Vec<Difference>,
    pub(super) remarks: Vec<Remark>,
    pub(super) data: Vec<ServiceData>,
    pub(super) risks: Vec<Risk>,
}

/// The lease that takes the others' place.
#[derive(Clone, Copy)]
pub(super) struct Successor<'a> {
    /// Present if it has been paid for already.
    pub(super) kept: Option<&'a Lease>,
    pub(super) items: &'a [PlannedItem],
    pub(super) manifest: &'a [u8],
    /// The domain that a spec names, with its service.
    pub(super) domain: Option<(&'a Domain, Option<&'a str>)>,
    pub(super) policy: FredPolicy,
}

impl PlannedReplacement {
    pub(super) fn of(old: &[ReplacedLease], successor: Successor<'_>, seen: &Snapshot) -> Self {
        let mut replacement = Self::default();
        let Some(first) = old.first() else { return replacement };
        replacement.differences = of_items(&first.lease, successor.items, seen);
        let changes = first.manifest.iter().flat_map(|was| manifest_differences(was, successor.manifest));
        replacement.differences.extend(changes);
        let mut moves = Vec::new();
        let mut premises = Vec::new();
        for predecessor in old {
            let risk = replacement.describe(predecessor, successor);
            let lease = predecessor.lease.uuid;
            let release = predecessor.release;
            premises.push(ReplacementPremise {
                lease,
                release,
                is_loss_accepted: risk.is_some(),
                role: predecessor.role,
            });
            replacement.risks.extend(risk);
            for item in &predecessor.lease.items {
                replacement.carry_domain(predecessor.lease.uuid, item, successor, &mut moves);
            }
        }
        replacement.succession = Some(plan_succession(premises, moves, seen));
        replacement
    }

    /// Adds the warnings about one old lease, and gives the risk of ending it.
    fn describe(&mut self, old: &ReplacedLease, successor: Successor<'_>) -> Option<Risk> {
        let Successor { kept, items, policy, manifest, .. } = successor;
        let uuid = old.lease.uuid;
        if let Some(role) = old.role {
            return self.describe_lease_in_move(old, role);
        }
        let holdings = if old.lease.state == LeaseState::Pending { None } else { old.holdings.as_ref() };
        let Some(holdings) = holdings else {
            let message = format!("Lease {uuid}, which has this name and has not started, is ended.");
            self.remarks.push(RemarkKind::LeaseReplaced.saying(message));
            return None;
        };
        let successor = match kept {
            _ if Arrival::of(manifest).is_some() => "The new lease gets no data from the old one".to_owned(),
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
        let has_backup = AppValues::of(manifest).is_ok_and(|values| values.backup.is_some());
        let way_out = match (has_backup, holdings.is_provider_silent()) {
            (false, _) => NEEDS_BACKUP,
            (true, false) => NEEDS_PLACE,
            (true, true) => "Try again when it answers, or start the app on one of its snapshots.",
        };
        let risk = RiskKind::DataLoss.because(format!("{stake}{} {way_out}", reach.unwrap_or_default()));
        Some(if has_backup && holdings.is_provider_silent() { risk.advise(Advice::RestoreSnapshot) } else { risk })
    }

    fn describe_lease_in_move(&mut self, old: &ReplacedLease, role: MoveRole) -> Option<Risk> {
        let uuid = old.lease.uuid;
        self.remarks.push(RemarkKind::LeaseReplaced.saying(match role {
            MoveRole::Source => format!("Once the new lease runs, lease {uuid} is closed; until then both are billed."),
            MoveRole::Superseded => format!("Lease {uuid} is closed, since its data has moved."),
            MoveRole::Spare => format!("Lease {uuid} is closed. It has this name, and has never run the app."),
        }));
        let left = match role {
            MoveRole::Source => old.holdings.as_ref()?,
            MoveRole::Superseded => old.left_behind.as_ref()?,
            MoveRole::Spare => return None,
        };
        self.data.extend(carried_data(&old.carried).chain(left.data_after_ending()));
        Some(RiskKind::DataLoss.because(format!("{} {NEEDS_PLACE}", left.at_stake("the old lease")?)))
    }

    /// A domain goes to the service that the spec names for it, else to the one of the same name, if that has none.
    fn carry_domain(
        &mut self,
        from: LeaseUuid,
        item: &LeaseItem,
        Successor { kept, items, domain, .. }: Successor<'_>,
        moves: &mut Vec<DomainMove>,
    ) {
        let Some(held) = item.custom_domain.as_deref() else { return };
        let named = domain.map(|(domain, service)| (domain, service.map(str::to_owned)));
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
    let fee_ceiling = seen.wallet.ample_fees(MESSAGES_EACH * (leases.len() + moves.len()).max(1) as u64);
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
