//! Whether the wallet and its credit are up to a plan.

use purser_protocol::{Coin, chain::Sku, text::clean};

use super::{account_readiness::judge_account, funding::FundingPlan, observed::Snapshot};
use crate::model::{
    Advice, CREDIT_RUNS_OUT, Cost, CreditLine, Credits, DenomMap, ListedProblem, ProblemKind, Readiness,
    ReadinessStatus, Remark, RemarkKind, Shortfall, SkuQuote, SuggestedAction, count_of, describe_runway,
};

/// Under this many of a denom's smallest unit, a wallet is nearly out of gas.
const LOW_GAS: u64 = 50_000;

/// What a plan asks of the wallet.
pub(crate) struct PlanDemand<'a> {
    pub(super) sku: &'a Sku,
    pub(super) cost: &'a Cost,
    pub(super) funding: &'a FundingPlan,
    pub(super) creates_lease: bool,
    pub(super) sends_anything: bool,
}

pub(super) fn evaluate_readiness(demand: &PlanDemand, seen: &Snapshot, denoms: &DenomMap) -> Readiness {
    use SuggestedAction::*;
    let PlanDemand { sku, cost, funding, .. } = demand;
    let available = seen.credit_lines().into_iter().map(|line| line.available());
    let available: Vec<_> = available.filter(|coin| !coin.amount.is_zero()).collect();
    let mut readiness = Readiness {
        status: ReadinessStatus::Ok,
        remarks: Vec::new(),
        problems: Vec::new(),
        reasons: Vec::new(),
        suggested_actions: Vec::new(),
        wallet_balances: if seen.wallet.sponsored.is_some() { Vec::new() } else { seen.wallet.balances.clone() },
        credits: seen.credit.as_ref().map(|_| Credits { available_balances: available }),
        sku: sku.price.is_some().then(|| SkuQuote { name: sku.name.clone(), price: sku.price.clone() }),
        shortfalls: funding.unaffordable.clone(),
    };
    if demand.creates_lease && !seen.provider(sku.provider_uuid).is_some_and(|provider| provider.active) {
        let reason = format!("`{}` is not on offer: its provider takes no new leases.", clean(&sku.name));
        readiness.block(ListedProblem::new(ProblemKind::SizeNotOffered, clean(&sku.name), reason), &[PickDifferentSku]);
    }
    let fee = seen.wallet.ample_fee(1, &[]);
    let gas = Coin::new(seen.wallet.spare(&fee.denom, &[]), fee.denom.clone());
    if let Some(account) = &seen.wallet.sponsored {
        judge_account(&mut readiness, account, demand, seen, denoms);
    } else if demand.sends_anything && gas.amount.is_zero() {
        let tokens: Vec<_> = seen.wallet.ample_fees(1).iter().map(|fee| denoms.symbol(&fee.denom)).collect();
        let reason = format!("The wallet has no {} to pay fees with.", tokens.join(" or "));
        let problem = ListedProblem::new(ProblemKind::NoTokensForFees, denoms.symbol(&fee.denom), reason);
        readiness.block(problem, &[RequestFaucet, TopupWallet]);
        readiness.shortfalls.push(seen.wallet.shortfall(fee));
    } else if gas.amount < LOW_GAS.into() {
        let reason = format!("The wallet has only {} for fees.", denoms.format(&gas));
        let advice = Advice::FundWallet { address: seen.wallet.address.clone() };
        readiness.warn(RemarkKind::FewTokensForFees.saying(reason).advise(advice), &[TopupWallet]);
    }
    if seen.credit.is_none() && seen.wallet.sponsored.is_none() {
        readiness.warn(RemarkKind::CreditNeeded.saying("The wallet has no credit account yet."), &[FundCredit]);
    }
    for after in &funding.after {
        let Some(remark) = credit_finding(after, demand, seen, denoms) else { continue };
        // A reason is read by itself, while a remark stands beside the plan's cost.
        let reason = match remark.kind {
            RemarkKind::CreditLow => format!("{} This one costs {}.", remark.message, cost.describe(denoms)),
            _ => remark.message.clone(),
        };
        readiness.add(reason, remark, &[FundCredit]);
    }
    for Shortfall { needed, held } in funding.unaffordable.iter().filter(|_| seen.wallet.sponsored.is_none()) {
        let token = denoms.symbol(&needed.denom);
        let needed = denoms.format(needed);
        let held = denoms.format(held);
        let reason = format!(
            "Buying the credit, with enough kept for fees and for closing leases, takes {needed}; \
             the wallet holds {held}."
        );
        readiness.block(ListedProblem::new(ProblemKind::CreditUnaffordable, token, reason), &[TopupWallet]);
    }
    if cost.unpriced > 0 {
        let reason = format!("{} unpriced: the cost and the runway are incomplete.", count_of(cost.unpriced, "item"));
        readiness.warn(RemarkKind::Unpriced.saying(reason).advise(Advice::ChooseSize), &[]);
    }
    readiness
}

fn credit_finding(after: &CreditLine, demand: &PlanDemand, seen: &Snapshot, denoms: &DenomMap) -> Option<Remark> {
    let symbol = denoms.symbol(&after.denom);
    let is_bought = demand.funding.purchase.iter().any(|coin| coin.denom == after.denom);
    let is_missing = seen.credit_line(&after.denom).balance.is_zero();
    if after.is_low() && (is_bought || !is_missing) {
        let runway = describe_runway(after.runway_seconds?);
        let advice = match &demand.funding.offer[..] {
            [] => Advice::BuyCredit,
            offer => Advice::FundWith { amounts: offer.to_vec() },
        };
        let message = format!("The {symbol} credit lasts {runway}; then {CREDIT_RUNS_OUT}.");
        return Some(RemarkKind::CreditLow.saying(message).advise(advice));
    }
    let held: Vec<_> = seen.credit.as_ref()?.balances.iter().take(5).map(|coin| denoms.symbol(&coin.denom)).collect();
    let held = if held.is_empty() { String::new() } else { format!(", only in {}", held.join(", ")) };
    let none = format!("There is no credit in {symbol}{held}.");
    match (is_missing, is_bought) {
        (true, true) => Some(RemarkKind::CreditNeeded.saying(none)),
        (true, false) => Some(RemarkKind::CreditLow.saying(none).advise(Advice::BuyCredit)),
        (false, true) if !demand.funding.least.is_empty() => {
            Some(RemarkKind::CreditNeeded.saying(format!("The {symbol} credit is too little for a new lease.")))
        }
        (false, _) => None,
    }
}
