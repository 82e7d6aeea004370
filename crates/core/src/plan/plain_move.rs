//! What it would do and cost to move a running app to a new lease of the same sizes.

use purser_protocol::{Coin, LeaseUuid, MetaHash, chain::Fee};

use super::{
    app_leases::{AppLeases, ReplacedLease},
    funding::{FundingPlan, describe_purchase},
    moves::{MoveReview, new_arrival, places_on_disk, review_arrival},
    observed::{ProviderReleases, Snapshot},
    readiness::{PlanDemand, evaluate_readiness},
    replacement::{PlannedReplacement, Successor, daily_cost},
    restoration::items_of,
    risks,
    snapshot_choice::ChosenSnapshots,
};
use crate::{
    journal::{Deployment, MoveRole},
    model::{
        AppValues, BackupSnapshot, Client, Cost, Error, ErrorKind, Network, Prompt, Remark, RemarkKind, Risk,
        SnapshotChoice,
        launcher::{backed_up_volumes, services_with_launcher},
        manifest_awaiting_data,
        spec::AppName,
    },
    money::{describe_fee_ceiling, fee_with_margin},
    plan::undo_mark::UndoMark,
};

pub(crate) struct MoveWishes<'a> {
    pub(crate) name: &'a AppName,
    pub(crate) choice: Option<&'a SnapshotChoice>,
    pub(crate) chosen: ChosenSnapshots,
    /// All that the app's repository has.
    pub(crate) snapshots: Vec<BackupSnapshot>,
    pub(crate) fund: &'a [Coin],
}

pub(crate) struct PlannedMove {
    pub(crate) deployment: Deployment,
    /// The new lease, if an interrupted move has paid for it.
    pub(crate) existing_lease: Option<LeaseUuid>,
    lines: Vec<String>,
    remarks: Vec<Remark>,
    risks: Vec<Risk>,
}

impl PlannedMove {
    /// All of the app's leases are among those that `app_leases` replaces, and one of them serves.
    pub(crate) fn new(
        client: &Client,
        wishes: MoveWishes<'_>,
        mut app_leases: AppLeases,
        seen: &Snapshot,
        mut review: MoveReview,
    ) -> Result<Self, Error> {
        let denoms = &client.network.denoms;
        let begun = take_lease_of_earlier_move(&mut app_leases, wishes.choice);
        let model = begun.as_ref().or_else(|| app_leases.serving().next());
        let running = model.and_then(|model| {
            let deployed = model.deployed.as_ref()?;
            Some((
                model.lease.clone(),
                deployed.last_in_service().or_else(|| deployed.good())?.1,
                deployed.awaited_data(),
            ))
        });
        let (lease, running, awaited) =
            running.ok_or_else(|| Error::new(ErrorKind::Missing, "the app does not run"))?;
        let items = items_of(&lease, seen)?;
        let places = places_on_disk(client, backed_up_volumes(&running), &items);
        let mut manifest = UndoMark::removed_from(&String::from_utf8_lossy(&running));
        let arrival = match &begun {
            Some(_) => {
                app_leases.take_source(&places, awaited.iter().flat_map(|arrival| arrival.chosen.keys()).collect());
                awaited
            }
            None => {
                let mut values = AppValues::of(&running)?;
                if let Some(remark) = wishes.chosen.give_secrets_to(&mut values) {
                    review.remarks.push(remark);
                    manifest = values.refill(manifest.as_bytes())?;
                }
                let arrival = new_arrival(&mut app_leases, &places, &wishes.chosen.snapshots, &mut review)?;
                // With no data to bring, a held start still keeps the app from running at the old lease's address.
                let needs_hold = values.address.is_some_and(|address| address.lease.is_some());
                match &arrival {
                    Some(arrival) => manifest = manifest_awaiting_data(manifest.as_bytes(), arrival, &[])?,
                    None if needs_hold => manifest = awaiting_address(&manifest)?,
                    None => {}
                }
                arrival
            }
        };
        if let Some(arrival) = &arrival {
            review_arrival(arrival, &app_leases, &wishes.snapshots, &mut review)?;
        }

        let url = seen.provider(lease.provider_uuid).map(|provider| provider.api_url.clone()).unwrap_or_default();
        let policy = client.known_fred_policy(&url);
        let kept = begun.as_ref().map(|begun| &begun.lease);
        let successor = Successor { kept, items: &items, manifest: manifest.as_bytes(), domain: None, policy };
        let replacement = PlannedReplacement::of(&app_leases.replaced, successor, seen);
        let cost = Cost::of(&items);
        let ending = daily_cost(app_leases.replaced.iter().map(|old| &old.lease));
        let moves = replacement.succession.as_ref().map_or(0, |succession| succession.moves.len());
        let funding = match kept {
            Some(_) => FundingPlan::none(&cost, &ending, seen),
            None => {
                FundingPlan::plan(&cost, &ending, wishes.fund, 2 + (moves + seen.leases.len()) as u64, seen, denoms)?
            }
        };
        let sku = &items.first().ok_or_else(|| Error::invalid(format!("lease {} has no items", lease.uuid)))?.sku;
        let demand =
            PlanDemand { sku, cost: &cost, funding: &funding, creates_lease: kept.is_none(), sends_anything: true };
        let readiness = evaluate_readiness(&demand, seen, denoms);
        readiness.require()?;

        let (name, network) = (wishes.name, client.network.describe());
        let mut lines = vec![match (kept, wishes.choice) {
            (Some(kept), _) => format!("Finish moving {name} to lease {}, on {network}.", kept.uuid),
            (None, Some(_)) => format!("Restore {name} from its backup, in a new lease on {network}."),
            (None, None) => format!("Move {name} to a new lease, on {network}."),
        }];
        let monthly = denoms.format_all(&cost.for_hours(720));
        lines.push(format!("It gets a new address, and costs {monthly} a month. Its old lease is then closed."));
        lines.extend(describe_purchase(&funding.purchase, denoms));
        let mut risks = [replacement.risks, review.risks].concat();
        if kept.is_none() {
            risks.extend(app_leases.unknown.iter().map(risks::unidentified));
        }
        let is_held = begun.iter().flat_map(|begun| &begun.deployed).any(ProviderReleases::is_held_as_new_lease);
        let twins = seen.leases.iter().filter(|open| open.meta_hash == Some(MetaHash::of(manifest.as_bytes())));
        let deployment = Deployment {
            funding: funding.purchase,
            earlier_twins: twins.map(|twin| twin.uuid).collect(),
            is_adopted: kept.is_some(),
            succession: replacement.succession,
            uses_address: AppValues::of(&running)?.address_service.is_some(),
            brings_data: arrival.is_some() || is_held,
            ..Deployment::new(Some(name.clone()), manifest, items, lease.provider_uuid, url, seen.wallet.time)
        };
        let remarks = [review.remarks, replacement.remarks, readiness.remarks].concat();
        Ok(Self { deployment, existing_lease: kept.map(|kept| kept.uuid), lines, remarks, risks })
    }

    /// `fee` is that of the new lease, unless it has been paid.
    pub(crate) fn prompt(&self, fee: Option<&Fee>, network: &Network) -> Prompt {
        let later_fees = self.deployment.succession.iter().flat_map(|succession| succession.fee_ceiling.clone());
        let fee_ceiling = Cost::sum(fee.into_iter().flat_map(fee_with_margin).chain(later_fees));
        let mut likely_ceiling = fee_ceiling.clone();
        likely_ceiling.retain(|most| fee.is_none_or(|fee| fee.coins.iter().any(|coin| coin.denom == most.denom)));
        let (effects, remarks): (Vec<_>, Vec<_>) =
            self.remarks.iter().partition(|remark| remark.kind == RemarkKind::DataMoves);
        let mut summary = self.lines.clone();
        summary.extend(effects.iter().map(|effect| effect.message.clone()));
        summary.push(describe_fee_ceiling(&likely_ceiling, network));
        let mut lines = summary.clone();
        summary.extend(remarks.iter().filter(|remark| remark.is_warning).map(ToString::to_string));
        lines.extend(remarks.iter().map(ToString::to_string).chain(self.risks.iter().map(ToString::to_string)));
        let (risks, funding) = (self.risks.clone(), self.deployment.funding.clone());
        Prompt { text: lines.join("\n"), summary: summary.join("\n"), risks, funding, fee_ceiling, payouts: Vec::new() }
    }

    /// Whether an approval of this covers a later one, fee apart.
    pub(crate) fn covers(&self, later: &Self) -> bool {
        self.deployment.covers(&later.deployment) && later.risks.iter().all(|risk| self.risks.contains(risk))
    }
}

/// The new lease of a move that another machine began for the same data, and did not finish.
fn take_lease_of_earlier_move(app_leases: &mut AppLeases, choice: Option<&SnapshotChoice>) -> Option<ReplacedLease> {
    let has_superseded = app_leases.replaced.iter().any(|old| old.role == Some(MoveRole::Superseded));
    let is_begun = |old: &ReplacedLease| {
        let Some(deployed) = &old.deployed else { return false };
        match deployed.awaited_data() {
            Some(arrival) => app_leases.may_continue(&arrival, choice),
            None => {
                has_superseded && old.role.is_none() && deployed.last_arrival().is_some_and(|was| was.answers(choice))
            }
        }
    };
    let index = app_leases.replaced.iter().position(is_begun)?;
    Some(app_leases.replaced.remove(index))
}

fn awaiting_address(manifest: &str) -> Result<String, Error> {
    let mut values = AppValues::of(manifest.as_bytes())?;
    values.address = None;
    values.held = services_with_launcher(manifest.as_bytes());
    values.refill(manifest.as_bytes())
}
