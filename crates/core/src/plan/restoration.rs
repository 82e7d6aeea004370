//! What restoring a closed lease would do and cost.

use std::collections::HashMap;

use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, MetaHash,
    chain::{Fee, Lease},
    manifest::FredPolicy,
    text::clean,
};

use super::{
    funding::{FundingPlan, describe_purchase},
    observed::{LeaseIdentity, Snapshot},
    readiness::{PlanDemand, evaluate_readiness},
    replacement::plan_succession,
    risks,
};
use crate::{
    journal::{Deployment, DomainMove},
    model::{
        Advice, Cost, DenomMap, Error, ErrorKind, ItemKind, Network, PlannedItem, Prompt, Remark, RemarkKind, Risk,
        RiskKind, describe_alternatives, describe_runway, first_to_run_out, spec::AppName, successor_in_reason,
    },
    money::{describe_fee, describe_fee_ceiling, fee_with_margin},
};

/// A closed lease, and what is known of its app.
pub(crate) struct RetainedLease {
    pub(crate) lease: Lease,
    pub(crate) name: Option<AppName>,
    /// Empty if the provider does not show it. It is never uploaded: the provider restores its own copy.
    pub(crate) manifest: String,
    pub(crate) provider_url: String,
    pub(crate) policy: FredPolicy,
}

/// The hash of the lease that restores this one. No manifest has it, so no client can start that lease empty.
pub(crate) fn restore_hash(source: LeaseUuid) -> MetaHash {
    MetaHash::of(format!("purser restores lease {source}").as_bytes())
}

pub(crate) struct PlannedRestore {
    pub(crate) deployment: Deployment,
    lines: Vec<String>,
    /// The short form of `lines`.
    summary: Vec<String>,
    remarks: Vec<Remark>,
    risks: Vec<Risk>,
}

impl PlannedRestore {
    pub(crate) fn new(
        old: &RetainedLease,
        until: Option<Timestamp>,
        fund: &[Coin],
        seen: &Snapshot,
        identities: &HashMap<LeaseUuid, LeaseIdentity>,
        denoms: &DenomMap,
    ) -> Result<Self, Error> {
        let RetainedLease { lease, name, .. } = old;
        let is_namesake = |open: &&Lease| {
            open.meta_hash == Some(restore_hash(lease.uuid))
                || open.meta_hash == lease.meta_hash && (name.is_some() || open.created_at > lease.created_at)
                || name.is_some() && identities.get(&open.uuid).and_then(LeaseIdentity::name) == name.as_ref()
        };
        if let Some(open) = seen.leases.iter().find(is_namesake) {
            let error =
                Error::new(ErrorKind::AppExists, format!("this app has the {} lease {}", open.state, open.uuid));
            return Err(error
                .with_lease(open.uuid)
                .hint("close that one first: an app has one lease")
                .advise(Advice::close(open.uuid)));
        }
        let items = items_of(lease, seen)?;
        let sku = &items.first().ok_or_else(|| Error::invalid(format!("lease {} has no items", lease.uuid)))?.sku;
        let moves = lease.items.iter().filter_map(|item| {
            let domain = item.custom_domain.as_ref()?.parse().ok()?;
            let service = item.service_name.clone();
            Some(DomainMove { domain, from: lease.uuid, from_service: service.clone(), to_service: service })
        });
        let moves: Vec<_> = moves.collect();
        let cost = Cost::of(&items);
        let funding = FundingPlan::plan(&cost, &[], fund, 2 + (moves.len() + seen.leases.len()) as u64, seen, denoms)?;
        let demand = PlanDemand { sku, cost: &cost, funding: &funding, creates_lease: true, sends_anything: true };
        let readiness = evaluate_readiness(&demand, seen, denoms);
        readiness.require()?;

        let app = name.as_ref().map_or("the app".to_owned(), ToString::to_string);
        let until = until.map(|until| format!(", which its provider keeps until {until:.0}")).unwrap_or_default();
        let mut lines = vec![format!("Restore {app} in a new lease, on the data of lease {}{until}.", lease.uuid)];
        lines.push(format!("It gets a new address, and costs {}.", cost.describe(denoms)));
        lines.extend(describe_purchase(&funding.purchase, denoms));
        lines.extend(funding.after.iter().filter_map(|line| {
            Some(format!(
                "The {} credit then lasts {}.",
                denoms.symbol(&line.denom),
                describe_runway(line.runway_seconds?)
            ))
        }));
        let domains: Vec<_> =
            moves.iter().map(|step| format!("{} is set again, if it is still free.", step.domain)).collect();
        lines.extend(domains.clone());

        let subject = name.as_ref().map_or_else(|| format!("lease {}", lease.uuid), ToString::to_string);
        let monthly = denoms.format_all(&cost.for_hours(720));
        let mut summary =
            vec![format!("Restore {subject} on its retained data, at a new address. It costs {monthly} a month.")];
        summary.extend(describe_purchase(&funding.purchase, denoms));
        let runs_out_at = first_to_run_out(&funding.after, seen.wallet.time);
        summary.extend(runs_out_at.map(|at| format!("Credit lasts until {}.", at.strftime("%-d %B %Y"))));
        summary.extend(domains);

        let mut remarks = readiness.remarks.clone();
        if name.is_none() && !seen.leases.is_empty() {
            let message = "Its name is not known here, so check that no open lease is this app already.";
            remarks.push(RemarkKind::NameUnknown.saying(message).advise(Advice::ListApps));
        }
        let mut risks = risks::of_neighbours(&items, seen.leases.iter(), old.policy);
        if let Some(successor) = lease.reason.as_deref().and_then(successor_in_reason) {
            let message =
                format!("The app moved on to lease {successor}, and this data lacks all that was written there.");
            risks.push(RiskKind::DataLoss.because(message).advise(Advice::restore(successor)));
        }
        let unknown = seen.leases.iter().filter(|open| identities.get(&open.uuid) == Some(&LeaseIdentity::Unknown));
        if name.is_some() {
            risks.extend(unknown.map(risks::unidentified));
        }

        let manifest = old.manifest.clone();
        let url = old.provider_url.clone();
        let fresh = Deployment::new(name.clone(), manifest, items, lease.provider_uuid, url, seen.wallet.time);
        let deployment = Deployment {
            meta_hash: restore_hash(lease.uuid),
            funding: funding.purchase,
            earlier_twins: seen.leases.iter().map(|open| open.uuid).chain([lease.uuid]).collect(),
            succession: (!moves.is_empty()).then(|| plan_succession(Vec::new(), moves, seen)),
            restores: Some(lease.uuid),
            ..fresh
        };
        Ok(Self { deployment, lines, summary, remarks, risks })
    }

    pub(crate) fn warn(&mut self, warning: Option<Remark>) {
        self.remarks.extend(warning);
    }

    pub(crate) fn prompt(&self, fee: &Fee, network: &Network) -> Prompt {
        let denoms = &network.denoms;
        let mut lines = self.lines.clone();
        let mut fee_ceiling = fee_with_margin(fee);
        lines.extend(self.remarks.iter().map(ToString::to_string));
        lines.push(describe_fee(fee, network));
        if let Some(succession) = &self.deployment.succession {
            lines.push(format!(
                "Setting the domain costs at most {}.",
                describe_alternatives(&succession.fee_ceiling, denoms)
            ));
            fee_ceiling = Cost::sum(fee_ceiling.into_iter().chain(succession.fee_ceiling.clone()));
        }
        lines.extend(self.risks.iter().map(ToString::to_string));
        let risks = self.risks.clone();
        let funding = self.deployment.funding.clone();
        let mut likely_ceiling = fee_ceiling.clone();
        likely_ceiling.retain(|most| fee.coins.iter().any(|coin| coin.denom == most.denom));
        let mut summary = self.summary.clone();
        summary.push(describe_fee_ceiling(&likely_ceiling, network));
        summary.extend(self.remarks.iter().filter(|remark| remark.is_warning).map(ToString::to_string));
        Prompt { text: lines.join("\n"), summary: summary.join("\n"), risks, funding, fee_ceiling, payouts: Vec::new() }
    }

    /// Whether an approval of this covers a later one, fee apart.
    pub(crate) fn covers(&self, later: &Self) -> bool {
        self.deployment.covers(&later.deployment) && later.risks.iter().all(|risk| self.risks.contains(risk))
    }
}

/// The same sizes, services and replicas, at today's prices.
pub(super) fn items_of(lease: &Lease, seen: &Snapshot) -> Result<Vec<PlannedItem>, Error> {
    let item = |item: &purser_protocol::chain::LeaseItem| {
        let found = seen.sku(item.sku_uuid);
        let sku = found.filter(|sku| sku.active).cloned().ok_or_else(|| {
            let size = found.map_or_else(|| item.sku_uuid.to_string(), |sku| clean(&sku.name));
            Error::new(ErrorKind::UnknownSize(size.clone()), format!("the size `{size}` is no longer on offer"))
                .hint("ask the provider to offer it again, before the retained data expires")
        })?;
        Ok(PlannedItem {
            kind: ItemKind::Compute,
            sku,
            quantity: item.quantity,
            service_name: item.service_name.clone(),
        })
    };
    lease.items.iter().map(item).collect()
}
