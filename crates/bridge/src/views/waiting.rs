//! The plans that MCP clients have left waiting. It needs neither the network nor the wallet.

use purser_mcp::WaitingPlans;
use serde_json::{Value, json};

use super::in_words;

pub(super) async fn document(plans: WaitingPlans) -> Option<Value> {
    Some(match tokio::task::spawn_blocking(move || plans.list()).await.ok()? {
        Ok(listing) => json!({"plans": listing.plans, "problem": listing.unreadable.first().map(in_words)}),
        Err(failure) => json!({"plans": [], "problem": in_words(&failure)}),
    })
}
