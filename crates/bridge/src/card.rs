//! An operation's questions as approvals. Their words come from the operation, and never from the agent that called it.

use purser_core::{
    ItemKind, Network, PartialFailure, Plan, Prompt, Recovery, RecoveryOption, Risk, describe_runway, spec::AppName,
};
use purser_operations::text::{View, plan_summary, plan_warnings, verb_of};
use purser_protocol::{Coin, chain::Sku, text::clean};
use purser_service::job::{self, Approval, ApprovalChoice, ApprovalKind, CostRow, Part};
use serde_json::json;

pub(crate) const APPROVE: &str = "approve";
pub(crate) const ADD_CREDIT: &str = "add_credit";

pub(crate) fn plan(plan: &Plan, view: View<'_>) -> Approval {
    let network = view.network;
    let title = format!("{} {}", verb_of(plan), plan.name.as_ref().map_or("an app", AppName::as_str));
    let mut card = blank(ApprovalKind::Plan, title, &plan_summary(plan).to_string(), network);
    add_approving(&mut card, &plan.risks, &plan.funding, &plan.fees.ceiling, network);
    // Only the recap has every image, port and variable's name, whether or not it changes.
    card.text = format!("{}\n\n{}", plan.text, plan.recap);
    card.warnings = plan_warnings(plan, view);
    card.parts = parts(plan);
    card.costs = costs(plan, network);
    if !plan.funding_offer.is_empty() {
        let title = format!("Add {} of credit", network.denoms.format_all(&plan.funding_offer));
        let mut choice = ApprovalChoice::new(ADD_CREDIT, title);
        choice.description = "Shows a new plan that also buys this credit, which is not refundable.".to_owned();
        card.choices.push(choice);
    }
    card
}

/// A plan's summary has only what changes, and the price depends on the rest too.
fn parts(plan: &Plan) -> Vec<Part> {
    let services = plan.services.iter().map(|it| Part::new(clean(&it.name), clean(&it.size), it.replicas));
    let storage = plan.lease_items.iter().filter(|item| item.kind == ItemKind::Storage);
    services.chain(storage.map(|item| Part::new("storage", clean(&item.sku.name), item.quantity))).collect()
}

fn costs(plan: &Plan, network: &Network) -> Vec<CostRow> {
    let denoms = &network.denoms;
    let mut rows = Vec::new();
    if !plan.cost.totals.is_empty() {
        rows.push(CostRow::new("Per hour", denoms.format_all(&plan.cost.for_hours(1))));
        rows.push(CostRow::new("Per month (30 days)", denoms.format_all(&plan.cost_per_month)));
    }
    if let Some(before) = &plan.previous_cost_per_month
        && *before != plan.cost_per_month
    {
        rows.push(CostRow::new("Per month until now", denoms.format_all(before)));
    }
    if plan.cost.unpriced > 0 {
        rows.push(CostRow::new("Items with no known price", plan.cost.unpriced.to_string()));
    }
    if let Some(account) = &plan.account {
        rows.push(CostRow::new("Account", account.name.to_string()));
        rows.push(CostRow::new("Left for fees", denoms.format_all(&account.allowance)));
    }
    let runway = plan.credit.iter().filter_map(|line| line.runway_seconds).min();
    rows.extend(runway.map(|seconds| CostRow::new("Credit lasts", describe_runway(seconds))));
    rows
}

/// A card has a place of its own for risks, which a prompt's whole text lists too. So even a verbose call gets the summary.
pub(crate) fn confirm(title: &str, prompt: &Prompt, network: &Network) -> Approval {
    let mut card = blank(ApprovalKind::Confirm, title.to_owned(), &prompt.summary, network);
    add_approving(&mut card, &prompt.risks, &prompt.funding, &prompt.fee_ceiling, network);
    card
}

/// The question before `title` goes ahead while the journal has the work in `prompt` open.
pub(crate) fn unfinished_work(title: &str, prompt: &Prompt, network: &Network) -> Approval {
    let mut card = confirm("Go on while earlier work is unfinished", prompt, network);
    card.summary =
        format!("“{title}” may finish some of this first, and asks again for anything new.\n{}", card.summary);
    card
}

pub(crate) fn recovery(failure: &PartialFailure, options: &[RecoveryOption], network: &Network) -> Approval {
    let summary = format!("{}\nDeclining leaves the lease as it is, to be resumed.", failure.reason);
    let mut card = blank(ApprovalKind::Recovery, "Recover the unfinished deploy".to_owned(), &summary, network);
    if failure.may_be_running {
        card.warnings.push("The app may be running. Ending its lease would destroy it and its data.".to_owned());
    }
    card.costs = recovery_costs(failure, network);
    // Cancelling and closing do the same, since the lease's state decides which message ends it.
    let can_cancel = options.iter().any(|option| option.id == Recovery::CancelLease);
    let distinct = options.iter().filter(|option| !(can_cancel && option.id == Recovery::CloseLease));
    card.choices.extend(distinct.map(|option| {
        let mut choice = ApprovalChoice::new(json!(option.id).as_str().unwrap_or_default(), &option.label);
        choice.description.clone_from(&option.description);
        choice.destructive = !matches!(option.id, Recovery::RetrySetDomain | Recovery::SalvageWithoutDomain);
        choice
    }));
    card
}

fn recovery_costs(failure: &PartialFailure, network: &Network) -> Vec<CostRow> {
    let rows = [
        ("Lease's fee, paid", &failure.fee_paid[..]),
        ("Credit bought, stays yours", &failure.credit_bought[..]),
        ("Per month while active", &failure.cost_per_month[..]),
        ("One more fee, usually under", failure.next_fee.as_slice()),
    ];
    let known = rows.into_iter().filter(|(_, coins)| !coins.is_empty());
    known.map(|(label, coins)| CostRow::new(label, network.denoms.format_all(coins))).collect()
}

pub(crate) fn offers(candidates: &[Sku], network: &Network) -> Approval {
    let summary = "Several providers offer a size of that name. A plan for the one that you choose comes next.";
    let mut card = blank(ApprovalKind::Choice, "Choose an offer".to_owned(), summary, network);
    card.choices.extend(candidates.iter().map(|sku| {
        let title = format!("{}, {}", clean(&sku.name), network.denoms.price_of(sku));
        let mut choice = ApprovalChoice::new(sku.sku_uuid.to_string(), title);
        choice.description = format!("From provider {}", sku.provider_uuid);
        choice
    }));
    card
}

fn blank(kind: ApprovalKind, title: String, summary: &str, network: &Network) -> Approval {
    let mut card = Approval::new(kind, title, summary);
    card.network = clean(&network.chain_id);
    card.real_money = network.is_mainnet;
    card
}

/// Adds the choice to approve, and what that costs and accepts.
fn add_approving(card: &mut Approval, risks: &[Risk], funding: &[Coin], fee_ceiling: &[Coin], network: &Network) {
    let shown = |coins: &[Coin]| (!coins.is_empty()).then(|| network.denoms.format_all(coins));
    card.credit = shown(funding);
    card.fee_ceiling = shown(fee_ceiling);
    card.risks = risks.iter().map(|risk| job::Risk::new(risk.name.to_string(), &risk.message)).collect();
    let mut approve = ApprovalChoice::new(APPROVE, "Approve");
    approve.destructive = !risks.is_empty();
    card.choices.push(approve);
}
