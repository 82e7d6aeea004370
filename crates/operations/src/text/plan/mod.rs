//! A plan or a question, as a person reads it before answering.

mod changes;
mod consequences;
mod details;

use purser_core::{Action, Network, Plan, Prompt, Remark, RemarkKind, Risk, spec::AppName};
use purser_protocol::text::clean;

use super::{Detail, Screen, Tone, View};
use crate::advice::with_steps;

/// What changes, what that costs, and then what the reader can act on.
pub fn plan_screen(plan: &Plan, view: View<'_>) -> Screen {
    let app = plan.name.as_ref().map_or("an app", AppName::as_str);
    let network = network_name(view.network);
    let network =
        plan.account.as_ref().map_or(network.clone(), |account| format!("the account {} on {network}", account.name));
    let place = if plan.account.is_some() { "as" } else { "on" };
    let mut screen = Screen::default();
    let heading = match plan.action {
        Action::Unchanged if plan.differences.is_empty() => format!("Nothing changes in {app} {place} {network}"),
        _ => format!("{} {app} {place} {network}", verb_of(plan)),
    };
    screen.labelled(Tone::Heading, "", heading);
    screen.gap();
    changes::add(&mut screen, plan);
    screen.gap();
    consequences::add_money(&mut screen, plan, &view.network.denoms);
    consequences::add_effects(&mut screen, plan, view.detail);
    screen.gap();
    if view.detail == Detail::Verbose {
        details::add(&mut screen, plan, view.network);
        screen.gap();
        let notes = plan.remarks.iter().filter(|remark| !remark.is_warning && !is_said_above(remark, plan));
        notes.for_each(|note| screen.note(with_steps(&note.message, &note.advice, view)));
    }
    plan_warnings(plan, view).into_iter().for_each(|warning| screen.warn(warning));
    add_risks(&mut screen, &plan.risks, view);
    screen
}

/// What changes and what was read, for a host that has places of its own for money, warnings and risks.
pub fn plan_summary(plan: &Plan) -> Screen {
    let mut screen = Screen::default();
    changes::add(&mut screen, plan);
    screen.gap();
    consequences::add_effects(&mut screen, plan, Detail::BriefWithSources);
    screen
}

/// The warnings that [`plan_summary`] does not say already, each with what to type.
pub fn plan_warnings(plan: &Plan, view: View<'_>) -> Vec<String> {
    let unsaid = plan.remarks.iter().filter(|remark| remark.is_warning && !is_said_above(remark, plan));
    unsaid.map(|warning| with_steps(&warning.message, &warning.advice, view)).collect()
}

/// The question of any other change.
pub fn question_screen(prompt: &Prompt, view: View<'_>) -> Screen {
    let mut screen = Screen::default();
    if view.detail == Detail::Verbose {
        screen.say(&prompt.text);
        return screen;
    }
    screen.say(&prompt.summary);
    screen.gap();
    add_risks(&mut screen, &prompt.risks, view);
    screen
}

/// What confirming a plan does, in one word with a capital.
pub fn verb_of(plan: &Plan) -> &'static str {
    match plan.action {
        Action::Updated => "Update",
        Action::Replaced => "Replace",
        _ => "Deploy",
    }
}

fn network_name(network: &Network) -> String {
    match &network.chain_id {
        _ if network.is_mainnet => "mainnet, with real money".to_owned(),
        id if *id == Network::testnet().chain_id => "testnet".to_owned(),
        id => clean(id),
    }
}

/// Whether the list of changes, or the sentences after it, say the same.
fn is_said_above(remark: &Remark, plan: &Plan) -> bool {
    use RemarkKind::*;
    matches!(remark.kind, ContainersRecreated | LeaseReplaced | DomainReleased | CreditNeeded)
        || consequences::is_consequence(remark, plan)
}

fn add_risks(screen: &mut Screen, risks: &[Risk], view: View<'_>) {
    risks.iter().for_each(|risk| screen.risk(Some(risk.name), with_steps(&risk.message, &risk.advice, view)));
}
