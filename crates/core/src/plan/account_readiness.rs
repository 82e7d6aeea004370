//! Whether an account's allowance and credit are up to a plan. Only its wallet can add to either.

use super::{observed::Snapshot, readiness::PlanDemand};
use crate::model::{
    AccountNeed, AccountStanding, Advice, DenomMap, ListedProblem, ProblemKind, Readiness, RemarkKind, Shortfall,
};

pub(super) fn judge_account(
    readiness: &mut Readiness,
    account: &AccountStanding,
    demand: &PlanDemand,
    seen: &Snapshot,
    denoms: &DenomMap,
) {
    let AccountStanding { name, wallet, allowance } = account;
    // The plan's own shortfalls are those of a wallet that would buy the credit.
    readiness.shortfalls.clear();
    let (reason, advice) = if seen.wallet.balances == *allowance {
        let reason = format!("The account {name} has {} left for fees", denoms.format_all(allowance));
        (reason, account.advice(AccountNeed::Fees))
    } else {
        let held = denoms.format_all(&seen.wallet.balances);
        (
            format!("The wallet that pays the fees of the account {name} holds {held}"),
            Advice::FundWallet { address: wallet.clone() },
        )
    };
    let fee = seen.wallet.ample_fee(1, &[]);
    if demand.sends_anything && seen.wallet.spare(&fee.denom, &[]).is_zero() {
        let problem = ListedProblem::new(ProblemKind::NoTokensForFees, denoms.symbol(&fee.denom), format!("{reason}."));
        readiness.block_for_owner(problem, advice);
        readiness.shortfalls.push(seen.wallet.shortfall(fee));
    } else if !seen.wallet.can_close_after(seen.leases.len() as u64, &[]) {
        let remark = RemarkKind::NoFeesForClosing.saying(format!("{reason}, which may not close its leases."));
        readiness.warn(remark.advise(advice), &[]);
    }
    for Shortfall { needed, .. } in &demand.funding.unaffordable {
        let reason = match demand.funding.least.iter().find(|least| least.denom == needed.denom) {
            Some(least) => {
                format!("The account {name} needs at least {} more credit to start this app.", denoms.format(least))
            }
            None => format!("The account {name} cannot buy credit, and has enough to start this app without."),
        };
        let problem = ListedProblem::new(ProblemKind::CreditUnaffordable, denoms.symbol(&needed.denom), reason);
        readiness.block_for_owner(problem, account.advice(AccountNeed::Credit));
    }
}
