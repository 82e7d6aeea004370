//! Learning from an app's logs why a snapshot or a restore has failed. What has been saved, only the repository says.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    manifest::{FredPolicy, read_as_fred},
    secrets::Scrubber,
    text::{clean, clean_to},
};

use super::job_report::{is_launchers_mark, split_at_mark};
use crate::model::{Error, ErrorKind};

const TASK_DONE: &str = "the task is done";
const TASK_FAILED: &str = "the task failed: ";
const SNAPSHOT_FAILED: &str = "the snapshot failed at ";
const PRUNED: &str = "old snapshots are removed";
const PRUNE_FAILED: &str = "old snapshots were not removed: ";

/// How far a service is with the snapshot or the restore that its manifest asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TaskReport {
    Working,
    Done,
    /// For this reason, which is safe to print.
    Failed(String),
}

impl TaskReport {
    /// Those of the services that have not ended their `task`, or an error if one says that it has failed.
    ///
    /// `logs` are as a provider gives them, by container, and `manifest` is what it runs.
    pub(crate) fn still_working<'a>(
        logs: &IndexMap<String, String>,
        manifest: &[u8],
        services: Vec<&'a String>,
        task: &str,
    ) -> Result<Vec<&'a String>, Error> {
        let mut working = Vec::new();
        for service in services {
            match Self::find(logs, manifest, service) {
                Self::Done => {}
                Self::Working => working.push(service),
                Self::Failed(reason) => {
                    let message = format!("the {task} of `{}` failed: {reason}", clean(service));
                    return Err(Error::new(ErrorKind::ReleaseFailed, message));
                }
            }
        }
        Ok(working)
    }

    fn find(logs: &IndexMap<String, String>, manifest: &[u8], service: &str) -> Self {
        let report = |said: &str| match said.strip_prefix(TASK_FAILED) {
            Some(reason) => Some(Self::Failed(fit_to_show(reason, manifest))),
            None => (said == TASK_DONE).then_some(Self::Done),
        };
        launchers_lines(logs, manifest, service).into_iter().rev().find_map(report).unwrap_or(Self::Working)
    }

    /// The line with which a service of this manifest would end its task.
    #[cfg(test)]
    pub(crate) fn line_for(manifest: &[u8], service: &str, outcome: Result<(), &str>) -> String {
        let services = read_as_fred(manifest, FredPolicy::V0_13).unwrap().services;
        let steps = &services.iter().find(|it| it.name == service).unwrap().env["PURSER_STEPS"];
        let mark = steps.split("purser_mark='").nth(1).unwrap().split('\'').next().unwrap();
        match outcome {
            Ok(()) => format!("purser: {TASK_DONE} [{mark}]"),
            Err(reason) => format!("purser: {TASK_FAILED}{reason} [{mark}]"),
        }
    }
}

/// When and why a service's last attempt at a snapshot failed, if its log still shows one that did.
pub(crate) fn last_failed_snapshot(
    logs: &IndexMap<String, String>,
    manifest: &[u8],
    service: &str,
) -> Option<(Timestamp, String)> {
    let lines = launchers_lines(logs, manifest, service);
    let last = lines.into_iter().rfind(|said| said.starts_with(SNAPSHOT_FAILED) || said.ends_with(" is saved"))?;
    let (time, reason) = last.strip_prefix(SNAPSHOT_FAILED)?.split_once(": ")?;
    Some((time.parse().ok()?, fit_to_show(reason, manifest)))
}

/// Why a service last failed to remove old snapshots, unless it has removed some since.
pub(crate) fn last_failed_prune(logs: &IndexMap<String, String>, manifest: &[u8], service: &str) -> Option<String> {
    let lines = launchers_lines(logs, manifest, service);
    let last = lines.into_iter().rfind(|said| said.starts_with(PRUNE_FAILED) || *said == PRUNED)?;
    Some(fit_to_show(last.strip_prefix(PRUNE_FAILED)?, manifest))
}

/// What the service's launcher has said, without its name and its mark. Its line may follow an unfinished one.
fn launchers_lines<'a>(logs: &'a IndexMap<String, String>, manifest: &[u8], service: &str) -> Vec<&'a str> {
    let container = format!("{service}/0");
    let services = read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services).unwrap_or_default();
    let said = |line: &'a str| {
        let (said, mark) = split_at_mark(line.split_once("purser: ")?.1)?;
        is_launchers_mark(mark, &container, &services).then_some(said)
    };
    logs.get(&container).into_iter().flat_map(|log| log.lines()).filter_map(said).collect()
}

fn fit_to_show(reason: &str, manifest: &[u8]) -> String {
    clean_to(Scrubber::new([manifest]).scrub(reason).trim_end_matches(['.', ' ']), 400)
}
