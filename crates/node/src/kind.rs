//! The `manifest` agent kind, which needs no model.

use std::sync::Arc;

use async_trait::async_trait;
use purser_core::{Error, HistoryEntry};
use purser_service::job::{Job, JobStatus, LocalAgent, Report};
use serde_json::json;

use crate::{
    card,
    grammar::{self, Order},
    node::Node,
    report,
};

/// The tools' errors are written for a model, which has other names for things.
const REWORDED: [(&str, &str); 7] = [
    ("`lease_uuid` is not a UUID, and ", ""),
    ("`source_lease_uuid` is not a UUID, and ", ""),
    ("`lease_uuid`", "APP"),
    ("`source_lease_uuid`", "APP"),
    ("list_apps", "`ls`"),
    ("browse_catalog", "`catalog`"),
    ("call again with `name`", "add --name"),
];

pub(crate) struct ManifestKind(pub(crate) Arc<Node>);

#[async_trait]
impl LocalAgent for ManifestKind {
    fn version(&self) -> String {
        env!("CARGO_PKG_VERSION").to_owned()
    }

    async fn run(&self, prompt: String, job: Job) -> Report {
        let outcome = match grammar::parse(&prompt) {
            Ok(Order::Help(text)) => Ok(report::of_output(json!({}), text)),
            Ok(Order::History) => self.history().await.inspect_err(|error| self.0.link.learn(error)),
            Ok(Order::Call(name, arguments)) => {
                if let Ok(tool) = self.0.toolbox.tool(name) {
                    job.announce(card::title(tool, &arguments));
                }
                let mut report = report::of(self.0.call(name, &arguments, &job).await);
                if report.status == JobStatus::Failed {
                    report.message = REWORDED.iter().fold(report.message, |text, (from, to)| text.replace(from, to));
                }
                Ok(report)
            }
            Err(error) => Err(error),
        };
        outcome.unwrap_or_else(|error| report::of_error(&error))
    }
}

impl ManifestKind {
    async fn history(&self) -> Result<Report, Error> {
        let history = self.0.link.purser()?.history().await?;
        let line = |entry: &HistoryEntry| {
            let outcome = json!(entry.outcome);
            format!("{:.0}  {:<10} {}", entry.started_at, outcome.as_str().unwrap_or("unfinished"), entry.description)
        };
        let text = history.iter().map(line).reduce(|text, line| text + "\n" + &line);
        Ok(report::of_output(json!({"history": history}), text.unwrap_or_else(|| "Nothing has been done yet.".into())))
    }
}
