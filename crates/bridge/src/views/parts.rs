//! The operations that the views run on one app, and what of each result the page gets.

use std::{sync::Arc, time::Duration};

use purser_core::{Abort, Policy};
use purser_mcp::Caller;
use purser_operations::{from_json, text::Detail};
use purser_protocol::LeaseUuid;
use serde_json::{Map, Value, json};

use super::{Readings, in_words};
use crate::dialect::PromptDialect;

const LOG_LINES: u32 = 500;
const MINUTE: Duration = Duration::from_secs(60);

/// An operation that only reads.
pub(super) struct Part {
    pub(super) operation: &'static str,
    /// Nothing else of its result leaves the service.
    keys: &'static [&'static str],
    /// The most that it asks of the provider.
    requests: u32,
    pub(super) lasts: Duration,
}

pub(super) const LOGS: Part = Part { operation: "logs", keys: &["logs"], requests: 2, lasts: Duration::from_secs(1) };
pub(super) const DIAGNOSIS: Part =
    Part { operation: "doctor", keys: &["findings", "rescue"], requests: 6, lasts: MINUTE };
pub(super) const RELEASES: Part = Part { operation: "releases", keys: &["releases"], requests: 1, lasts: MINUTE };
pub(super) const SECRETS: Part = Part { operation: "list_secrets", keys: &["secrets"], requests: 3, lasts: MINUTE };
pub(super) const BACKUP: Part =
    Part { operation: "status", keys: &["backup", "running", "warnings"], requests: 5, lasts: MINUTE };
pub(super) const SNAPSHOTS: Part = Part { operation: "list_backups", keys: &["snapshots"], requests: 3, lasts: MINUTE };

pub(super) async fn read(readings: Arc<Readings>, part: &'static Part, lease: LeaseUuid) -> Result<Value, String> {
    let mut arguments = Map::from_iter([("app".to_owned(), json!(lease))]);
    if part.operation == LOGS.operation {
        arguments.insert("tail".to_owned(), LOG_LINES.into());
    }
    let call = from_json(part.operation, &arguments).map_err(|failure| in_words(&failure))?;
    readings.pace.allow(part.requests).await;
    let runner = &readings.runner;
    let folder = runner.folders.folder_at(runner.folders.service_folder());
    // The connection lets no question of a read reach its host.
    let host = Policy::approve();
    let caller =
        Caller { host: &host, dialect: &PromptDialect, detail: Detail::Brief, folder: &folder, abort: Abort::new() };
    let mut answer = runner.connection.answer(&*call, caller).await.map_err(|failure| in_words(&failure))?;
    Ok(part.keys.iter().map(|&key| (key, answer.document[key].take())).collect())
}

#[cfg(test)]
mod tests {
    use purser_operations::{Effect, operations::declarations};

    use super::*;

    #[test]
    fn every_part_is_an_operation_that_only_reads() {
        for part in [LOGS, DIAGNOSIS, RELEASES, SECRETS, BACKUP, SNAPSHOTS] {
            let declaration = declarations().into_iter().find(|declaration| declaration.name == part.operation);
            assert_eq!(declaration.map(|declaration| declaration.effect), Some(Effect::Reads), "{}", part.operation);
        }
    }
}
