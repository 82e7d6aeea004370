//! What a plan costs, and what it does to the running app.

use purser_core::{DataFate, DenomMap, Plan, Remark, RemarkKind, Subject};

use crate::text::{Detail, Screen, Tone, credit_lasts};

const MAX_NAMED_FILES: usize = 12;

/// Whether a note says what will happen, and so belongs here although nobody can act on it.
pub(super) fn is_consequence(remark: &Remark, plan: &Plan) -> bool {
    match remark.kind {
        RemarkKind::ManifestSentAgain | RemarkKind::DomainDelayed => true,
        RemarkKind::Addition | RemarkKind::Job | RemarkKind::DerivedImage | RemarkKind::Unsupervised => true,
        RemarkKind::SecretCreated | RemarkKind::SecretKept | RemarkKind::AddressFollows => true,
        RemarkKind::DataMoves | RemarkKind::BackInService => true,
        // The old lease's provider has had a hand in where the snapshots go.
        RemarkKind::Backup => !plan.replaces.is_empty(),
        // An update's effects say, in fewer words, that its data could not be checked.
        RemarkKind::PersistenceInDoubt => plan.existing_lease.is_none() || (plan.restarts && plan.data.is_empty()),
        _ => false,
    }
}

pub(super) fn add_money(screen: &mut Screen, plan: &Plan, denoms: &DenomMap) {
    add_lines(screen, [cost(plan, denoms) + &fee(plan, denoms), credit(plan, denoms)]);
    add_lines(
        screen,
        plan.account
            .as_ref()
            .map(|account| format!("The account has {} left for fees.", denoms.format_all(&account.allowance))),
    );
}

pub(super) fn add_effects(screen: &mut Screen, plan: &Plan, detail: Detail) {
    let notes = plan.remarks.iter().filter(|remark| is_consequence(remark, plan));
    add_lines(screen, [effects(plan)]);
    add_lines(screen, notes.map(|note| note.message.clone()));
    add_lines(screen, [sources(plan, detail)]);
}

fn add_lines(screen: &mut Screen, lines: impl IntoIterator<Item = String>) {
    lines.into_iter().filter(|line| !line.is_empty()).for_each(|line| screen.row(Tone::Plain, "  ", line));
}

fn cost(plan: &Plan, denoms: &DenomMap) -> String {
    let monthly = denoms.format_all(&plan.cost_per_month);
    match &plan.previous_cost_per_month {
        _ if plan.cost.unpriced > 0 => format!("The cost is unknown, and at least {monthly} a month."),
        None => format!("It costs {monthly} a month."),
        Some(before) if *before == plan.cost_per_month => format!("Cost stays {monthly} a month."),
        Some(before) => format!("Cost goes from {} to {monthly} a month.", denoms.format_all(before)),
    }
}

fn fee(plan: &Plan, denoms: &DenomMap) -> String {
    match &plan.fees.at_most {
        Some(fee) => format!("\nThe fee is at most {}.", denoms.format(fee)),
        None => " No fee.".to_owned(),
    }
}

fn credit(plan: &Plan, denoms: &DenomMap) -> String {
    let lasts = plan.credit_lasts_until.map(|until| credit_lasts(until, &plan.credit));
    if plan.funding.is_empty() {
        return lasts.map(|lasts| format!("Credit lasts {lasts}.")).unwrap_or_default();
    }
    let purchase = format!("This buys {} of credit, which is not refundable.", denoms.format_all(&plan.funding));
    lasts.map_or(purchase.clone(), |lasts| format!("{purchase}\nCredit then lasts {lasts}."))
}

/// Data that is lost, or may be, is a risk, and is said with the risks.
fn effects(plan: &Plan) -> String {
    let mut sentences = Vec::new();
    match (plan.replaces.is_empty(), plan.existing_lease) {
        (true, _) => {}
        (false, None) if plan.remarks.iter().any(|remark| remark.kind == RemarkKind::DataMoves) => {
            sentences.push("It gets a new address, and then its old lease is ended.".to_owned())
        }
        (false, None) => {
            sentences.push("It starts empty at a new address, and then its old lease is ended.".to_owned())
        }
        (false, Some(_)) if plan.remarks.iter().any(|remark| remark.kind == RemarkKind::DataMoves) => {
            sentences.push("An interrupted move is finished.".to_owned())
        }
        (false, Some(_)) => sentences.push("Its spare lease is ended.".to_owned()),
    }
    if plan.restarts {
        sentences.push(if plan.services.len() > 1 { "All services restart." } else { "It restarts." }.to_owned());
    }
    for (fate, verdict) in
        [(DataFate::Kept, "is kept"), (DataFate::Unknown, "should be kept, but that could not be checked")]
    {
        let services: Vec<_> = plan.data.iter().filter(|data| data.fate == fate).map(|data| &*data.service).collect();
        if !services.is_empty() {
            sentences.push(format!("Data in {} {verdict}.", services.join(", ")));
        }
    }
    sentences.join(" ")
}

fn sources(plan: &Plan, detail: Detail) -> String {
    let (names_files, names_variables) = match detail {
        // One file and its `.env` is what anyone would expect.
        Detail::Brief => (plan.files.iter().filter(|file| *file != ".env").count() > 1, may_send_new_values(plan)),
        Detail::BriefWithSources => (!plan.files.is_empty(), true),
        // The details have both lists.
        Detail::Verbose => (false, false),
    };
    let mut sentences = Vec::new();
    if names_files {
        // Whoever approves a model's plan must see every file that leaves the machine.
        let (named, others) = plan.files.split_at(if detail == Detail::Brief {
            plan.files.len().min(MAX_NAMED_FILES)
        } else {
            plan.files.len()
        });
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        sentences.push(format!("It was read from {}{more}.", named.join(", ")));
    }
    if names_variables && !plan.variables.is_empty() {
        sentences.push(format!("The provider gets the values of {}.", plan.variables.join(", ")));
    }
    sentences.join(" ")
}

/// Whether a value from this machine may go somewhere that it has not gone before.
fn may_send_new_values(plan: &Plan) -> bool {
    use Subject::*;
    let holds_no_value = |subject| matches!(subject, Image | Build | Size | Replicas | Port | PrivatePort | Domain);
    plan.previous_cost_per_month.is_none() || plan.differences.iter().any(|change| !holds_no_value(change.subject))
}
