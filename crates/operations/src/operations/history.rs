//! `history`.

use purser_core::{DenomMap, HistoryEntry, Outcome};
use purser_protocol::text::clean_to;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Resume;
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    text::{Screen, minute, or_dash, variant_name},
};

/// Lists what this machine has done with the wallet.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct History {}

impl Operation for History {
    const DECLARATION: &Declaration = &Declaration {
        name: "history",
        command: "history",
        other_commands: &[],
        title: "List past operations",
        summary: "List past operations, each with its app, its change and its outcome",
        description: "Lists the deploys, updates, closes and purchases that this machine has made with the wallet, \
            oldest first, each with its fees and its outcome.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See what was sent from this machine", "history")],
    };

    type Output = Vec<HistoryEntry>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        Ok(context.purser.history().await?)
    }

    fn text(&self, history: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        let rows: Vec<_> = history.iter().map(|entry| row(entry, context)).collect();
        if !rows.is_empty() {
            screen.log(["TIME (UTC)", "APP", "OUTCOME", "CHANGE"], rows);
        }
        if history.is_empty() {
            screen.say("The journal has nothing for this wallet on this network.");
        } else if history.iter().any(|entry| entry.outcome.is_none()) {
            screen.gap();
            screen.say(format!("{} finishes what is open.", context.command::<Resume>()));
        }
        screen
    }
}

fn row(entry: &HistoryEntry, context: &Context<'_>) -> [String; 4] {
    let mut lines = vec![entry.description.clone()];
    lines.extend(entry.changes.iter().cloned());
    if context.is_verbose() {
        lines.extend(details(entry, context.denoms()));
    } else if entry.outcome.is_none() {
        // Giving it up takes its id.
        lines.push(format!("operation {}", entry.operation_id));
    }
    if context.is_verbose() || entry.outcome != Some(Outcome::Done) {
        lines.extend(entry.note.iter().map(|note| clean_to(note, 512)));
    }
    [minute(entry.started_at), or_dash(entry.name.as_ref()), describe_outcome(entry.outcome), lines.join("\n")]
}

fn details(entry: &HistoryEntry, denoms: &DenomMap) -> Vec<String> {
    let mut lines = vec![format!("operation {}", entry.operation_id)];
    lines.extend(entry.lease_uuid.map(|lease| format!("lease {lease}")));
    for transaction in &entry.transactions {
        let purpose = variant_name(transaction.purpose);
        let height = transaction.height.map(|height| format!(" at height {height}")).unwrap_or_default();
        let fee = denoms.format_all(&transaction.fee);
        lines.push(format!("{purpose}: {}{height}, fee {fee}", variant_name(transaction.outcome)));
        lines.push(transaction.transaction_hash.to_string());
    }
    lines
}

pub(super) fn describe_outcome(outcome: Option<Outcome>) -> String {
    outcome.map_or("OPEN".to_owned(), variant_name)
}
