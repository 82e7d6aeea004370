//! `purser history`.

use purser_core::{DenomMap, HistoryEntry, Outcome};
use purser_protocol::text::clean_to;
use serde::Serialize;

use super::{Context, denoms};
use crate::{failure::Failure, output, wiring::Records};

pub(super) async fn run(context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let history = purser.history().await.map_err(|error| terminal.explain(error))?;
    let text = || history.iter().map(|entry| render(entry, denoms(&purser))).collect::<Vec<_>>().join("\n\n");
    context.print(&history, text)?;
    if history.is_empty() {
        output::say("The journal has nothing for this wallet on this network.");
    } else if history.iter().any(|entry| entry.outcome.is_none()) {
        output::say(format!("\n{} finishes what is open.", terminal.command("resume")));
    }
    Ok(())
}

fn render(entry: &HistoryEntry, denoms: &DenomMap) -> String {
    let HistoryEntry { operation_id, started_at, description, .. } = entry;
    let mut lines = vec![format!("{started_at:.0}  {operation_id}  {description}: {}", describe(entry.outcome))];
    let lease = entry.lease_uuid.filter(|lease| !description.contains(&lease.to_string()));
    let name = entry.name.as_ref().filter(|name| !description.split(' ').any(|word| word == name.as_str()));
    let of_app = name.map(|name| format!(" of {name}")).unwrap_or_default();
    lines.extend(lease.map(|lease| format!("  lease {lease}{of_app}")));
    for transaction in &entry.transactions {
        let (purpose, outcome) = (words(transaction.purpose), words(transaction.outcome));
        let height = transaction.height.map(|height| format!(" at height {height}")).unwrap_or_default();
        lines.push(format!("  {purpose}: {outcome}{height}, fee {}", denoms.format_all(&transaction.fee)));
        lines.push(format!("    {}", transaction.transaction_hash));
    }
    lines.extend(entry.note.iter().map(|note| format!("  {}", clean_to(note, 512))));
    lines.join("\n")
}

pub(super) fn describe(outcome: Option<Outcome>) -> String {
    outcome.map_or("OPEN".to_owned(), words)
}

/// A variant by the name that it has in JSON.
fn words(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace(['_', '-'], " ")
}
