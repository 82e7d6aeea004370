//! A flow's questions as approvals. Their words come from the flow, and never from the agent that called it.

use purser_core::{
    Action, Network, PartialFailure, Plan, Prompt, Recovery, RecoveryOption, Risk, describe_runway, spec::AppName,
};
use purser_mcp::Tool;
use purser_protocol::{Coin, LeaseUuid, chain::Sku, text::clean};
use purser_service::job::{self, Approval, ApprovalChoice, ApprovalKind, CostRow};
use serde_json::{Map, Value, json};

pub(crate) const APPROVE: &str = "approve";
pub(crate) const ADD_CREDIT: &str = "add_credit";

/// What a call sets out to do. Of the arguments it has only an app's name or id, and only if that is well formed.
pub(crate) fn title(tool: &Tool, arguments: &Map<String, Value>) -> String {
    let (verb, key) = match (tool.name(), arguments.get("action").and_then(Value::as_str)) {
        ("up", _) => ("Deploy", "name"),
        ("close_lease_orchestrated", _) => ("End", "lease_uuid"),
        ("restart_app", _) => ("Restart", "lease_uuid"),
        ("rollback_app", _) => ("Roll back", "lease_uuid"),
        ("restore_app", _) => ("Restore", "source_lease_uuid"),
        ("manage_domain_orchestrated", Some("set")) => ("Set the domain of", "lease_uuid"),
        ("manage_domain_orchestrated", _) => ("Clear the domain of", "lease_uuid"),
        _ => return json!(tool)["title"].as_str().unwrap_or(tool.name()).to_owned(),
    };
    let is_app = |app: &&str| app.parse::<LeaseUuid>().is_ok() || app.parse::<AppName>().is_ok();
    format!("{verb} {}", arguments.get(key).and_then(Value::as_str).filter(is_app).unwrap_or("an app"))
}

pub(crate) fn plan(plan: &Plan, network: &Network) -> Approval {
    let denoms = &network.denoms;
    let app = plan.name.as_ref().map_or("an app", AppName::as_str);
    let verb = match plan.action {
        Action::Updated => "Update",
        Action::Replaced => "Replace",
        _ => "Deploy",
    };
    // What was read and what would change decide an approval as much as the recap, so they are not left in the text.
    let changes = plan.changes.iter().map(|change| format!("Change: {change}"));
    let files = (!plan.files.is_empty()).then(|| format!("Read from {}.", plan.files.join(", ")));
    let summary = changes.chain([plan.recap.clone()]).chain(files).collect::<Vec<_>>().join("\n");
    let mut card = blank(ApprovalKind::Plan, format!("{verb} {app}"), &summary, network);
    stake(&mut card, &plan.risks, &plan.funding, &plan.fees.ceiling, network);
    (card.text, card.warnings) = (plan.text.clone(), plan.warnings.clone());
    if !plan.cost.totals.is_empty() {
        let row = |(label, hours)| CostRow::new(label, denoms.format_all(&plan.cost.for_hours(hours)));
        card.costs.extend([("Per hour", 1), ("Per month (30 days)", 720)].map(row));
    }
    if plan.cost.unpriced > 0 {
        card.costs.push(CostRow::new("Items with no known price", plan.cost.unpriced.to_string()));
    }
    if !plan.fees.create_lease.coins.is_empty() {
        card.costs.push(CostRow::new("Fee, once", denoms.format_all(&plan.fees.create_lease.coins)));
    }
    let runway = plan.credit.iter().filter_map(|line| line.runway_seconds).min();
    card.costs.extend(runway.map(|seconds| CostRow::new("Credit lasts", describe_runway(seconds))));
    if !plan.funding_offer.is_empty() {
        let mut choice =
            ApprovalChoice::new(ADD_CREDIT, format!("Add {} of credit", denoms.format_all(&plan.funding_offer)));
        choice.description = "Shows a new plan that also buys this credit, which is not refundable.".to_owned();
        card.choices.push(choice);
    }
    card
}

pub(crate) fn confirm(title: &str, prompt: &Prompt, network: &Network) -> Approval {
    // The card has a place of its own for risks.
    let is_risk = |line: &str| prompt.risks.iter().any(|risk| risk.to_string() == line);
    let summary = prompt.text.lines().filter(|line| !is_risk(line)).collect::<Vec<_>>().join("\n");
    let mut card = blank(ApprovalKind::Confirm, title.to_owned(), &summary, network);
    stake(&mut card, &prompt.risks, &prompt.funding, &prompt.fee_ceiling, network);
    card
}

pub(crate) fn recovery(failure: &PartialFailure, options: &[RecoveryOption], network: &Network) -> Approval {
    let summary = format!("{}\nDeclining leaves the lease as it is, to be resumed.", failure.reason);
    let mut card = blank(ApprovalKind::Recovery, "Recover the unfinished deploy".to_owned(), &summary, network);
    if failure.may_be_running {
        card.warnings.push("The app may be running. Ending its lease would destroy it and its data.".to_owned());
    }
    card.choices.extend(options.iter().map(|option| {
        let mut choice = ApprovalChoice::new(json!(option.id).as_str().unwrap_or_default(), &option.label);
        choice.description.clone_from(&option.description);
        choice.destructive = !matches!(option.id, Recovery::RetrySetDomain | Recovery::SalvageWithoutDomain);
        choice
    }));
    card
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
    (card.network, card.real_money) = (clean(&network.chain_id), network.is_mainnet);
    card
}

/// Adds the choice to approve, and what that costs and accepts.
fn stake(card: &mut Approval, risks: &[Risk], funding: &[Coin], fee_ceiling: &[Coin], network: &Network) {
    let shown = |coins: &[Coin]| (!coins.is_empty()).then(|| network.denoms.format_all(coins));
    (card.credit, card.fee_ceiling) = (shown(funding), shown(fee_ceiling));
    card.risks = risks.iter().map(|risk| job::Risk::new(risk.name.to_string(), &risk.message)).collect();
    let mut approve = ApprovalChoice::new(APPROVE, "Approve");
    approve.destructive = !risks.is_empty();
    card.choices.push(approve);
}
