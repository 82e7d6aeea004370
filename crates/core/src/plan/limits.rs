//! Holding a whole plan to the limits, before any of it is asked about.

use purser_protocol::chain::{Lease, LeaseState};

use super::observed::Snapshot;
use crate::{
    model::{Error, Plan, Session},
    money::{LimitedSpending, check_limits},
};

/// Fails if a plan could not be carried out to its end: its later transactions have no quote yet, and taking
/// up a pending lease has none at all.
pub(crate) async fn check_plan_limits(session: &Session<'_>, plan: &Plan, seen: &Snapshot) -> Result<(), Error> {
    let is_taken_up = |lease: &Lease| Some(lease.uuid) == plan.existing_lease && lease.state == LeaseState::Pending;
    let apps = seen.leases.iter().any(is_taken_up).then(|| plan.cost.for_hours(24)).into_iter().collect();
    // The ceiling names each token that could pay a later fee; the one that pays the first will be tried first.
    let payer = plan.fees.create_lease.coins.first().map(|coin| &coin.denom);
    let mut fees = plan.fees.ceiling.clone();
    let sets_domain = plan.fees.set_domain.is_some() || (plan.custom_domain.is_some() && !plan.replaces.is_empty());
    fees.retain(|fee| sets_domain && Some(&fee.denom) == payer);
    let limited = LimitedSpending { apps, only_ends: fees.is_empty(), ..LimitedSpending::default() };
    check_limits(session, &limited, &fees, seen.wallet.next_sequence()).await.map(drop)
}
