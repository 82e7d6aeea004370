//! Learning from an app's logs that a job has failed. Its provider calls such an app ready.

use indexmap::IndexMap;
use purser_protocol::{
    manifest::{
        FredPolicy, Service, is_dns_label,
        launcher::{STEPS, WISHES},
        read_as_fred,
    },
    secrets::Scrubber,
    text::clean_to,
};

use super::{shell::quoted, steps::MARK_DIGITS, wishes::Wishes};
use crate::model::{CHOOSE_SIZE, DEPLOY, Error, RESTART, Remedy};

const LINE_START: &str = "purser: the job ";
const SHOWN_LINES: usize = 20;
const MAX_LINE: usize = 400;

/// Why a service has not started on its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    NoDisk,
    LittleMemory,
}

/// A job that has ended with an error, or a service that has refused its size. Nothing that waits for it has started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FailedJob {
    /// A valid name of a service.
    pub(crate) name: String,
    /// Absent if only a service that waits for it has told of the failure. `name` is then that of the job's service.
    pub(crate) status: Option<u8>,
    /// What it printed last, without secrets.
    pub(crate) last_lines: Vec<String>,
    /// Present if it is no job. `name` is then the service's.
    pub(crate) refusal: Option<Refusal>,
}

/// A launcher's line about a failed job, which may be a fake until its mark is found in the manifest.
struct Claim<'a> {
    name: &'a str,
    status: Option<u8>,
    refusal: Option<Refusal>,
    mark: &'a str,
}

impl<'a> Claim<'a> {
    /// The job may have left its last line unfinished, so this one need not stand alone.
    fn read(line: &'a str) -> Option<Self> {
        let (said, mark) = split_at_mark(line)?;
        let refusal = match said.strip_prefix("purser: not started, because its size has ") {
            Some("no disk") => Some(Refusal::NoDisk),
            Some("too little memory") => Some(Refusal::LittleMemory),
            _ => None,
        };
        if refusal.is_some() {
            return Some(Self { name: "", status: None, refusal, mark });
        }
        let (name, status) = match said.strip_prefix("purser: not started, because a job in ") {
            Some(rest) => (rest.strip_suffix(" has failed")?, None),
            None => {
                let (name, status) = said.rsplit_once(LINE_START)?.1.split_once(" failed with status ")?;
                (name, Some(status.parse().ok()?))
            }
        };
        is_dns_label(name).then_some(Self { name, status, refusal, mark })
    }
}

/// What stands before a line's last mark, and the mark. Podman can join the program's output to the end of the line.
pub(super) fn split_at_mark(line: &str) -> Option<(&str, &str)> {
    line.rmatch_indices(" [").find_map(|(at, opening)| {
        let (mark, rest) = line[at + opening.len()..].split_at_checked(MARK_DIGITS)?;
        (rest.starts_with(']') && mark.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some((&line[..at], mark))
    })
}

/// Whether the launcher of this container, such as `web/0`, ends its lines with this mark.
pub(super) fn is_launchers_mark(mark: &str, container: &str, services: &[Service]) -> bool {
    let service = services.iter().find(|service| container.split('/').next() == Some(&service.name));
    let is_mark = mark.len() == MARK_DIGITS && mark.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_mark && service.and_then(|service| service.env.get(STEPS)).is_some_and(|steps| steps.contains(&quoted(mark)))
}

pub(crate) fn runs_jobs(manifest: &[u8]) -> bool {
    if !String::from_utf8_lossy(manifest).contains(WISHES) {
        return false;
    }
    let services = read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services);
    services.unwrap_or_default().iter().any(|service| Wishes::of(service).runs_jobs())
}

/// Whether a service of this manifest looks at its size before it starts.
pub(crate) fn may_refuse(manifest: &[u8]) -> bool {
    let text = String::from_utf8_lossy(manifest);
    ["require_disk '", "require_memory '"].iter().any(|step| text.contains(step))
}

/// Whether the provider has given the log of each container that runs jobs. The launcher always prints something.
pub(crate) fn shows_every_job(logs: &IndexMap<String, String>, manifest: &[u8]) -> bool {
    let services = read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services).unwrap_or_default();
    services.iter().filter(|service| Wishes::of(service).runs_jobs()).all(|service| {
        // Fred puts a remark such as `<log unavailable>` in place of a log that it cannot read.
        let is_remark = |log: &str| log.starts_with('<') && log.ends_with('>');
        logs.get(&format!("{}/0", service.name)).is_some_and(|log| !log.is_empty() && !is_remark(log))
    })
}

impl FailedJob {
    /// Whether these logs are worth holding against the manifest.
    pub(crate) fn may_be_in(logs: &IndexMap<String, String>) -> bool {
        logs.values().flat_map(|log| log.lines()).any(|line| Claim::read(line).is_some())
    }

    /// `logs` are as a provider gives them, by container, and `manifest` is what it runs.
    pub(crate) fn find(logs: &IndexMap<String, String>, manifest: &[u8]) -> Option<Self> {
        let services = read_as_fred(manifest, FredPolicy::V0_13).ok()?.services;
        let failures = logs.iter().filter_map(|(container, log)| {
            let mut claims = log.lines().filter_map(Claim::read);
            let Claim { name, status, refusal, .. } =
                claims.find(|claim| is_launchers_mark(claim.mark, container, &services))?;
            if refusal.is_some() {
                let name = container.split('/').next()?.to_owned();
                return Some(Self { name, status, last_lines: Vec::new(), refusal });
            }
            let scrubber = Scrubber::new([manifest]);
            let own_lines = log.lines().filter_map(|line| match line.rsplit_once(LINE_START) {
                Some(("", _)) => None,
                Some((unfinished, _)) => Some(unfinished),
                None => Some(line),
            });
            Some(Self {
                name: name.to_owned(),
                status,
                last_lines: own_lines.map(|line| scrubber.scrub(line)).collect(),
                refusal,
            })
        });
        failures.min_by_key(|failure| (failure.refusal.is_none(), failure.status.is_none()))
    }

    /// As in "the job `migrate` failed with status 1".
    pub(crate) fn describe(&self) -> String {
        let name = &self.name;
        match (self.refusal, self.status) {
            (Some(Refusal::NoDisk), _) => {
                format!("`{name}` did not start: its size has no disk, so its data would be lost")
            }
            (Some(Refusal::LittleMemory), _) => {
                format!("`{name}` did not start: backups need a size with 256 MiB of memory, or 320 MiB with rclone")
            }
            (None, Some(status)) => format!("the job `{name}` failed with status {status}"),
            (None, None) => format!("a job in `{name}` failed"),
        }
    }

    pub(crate) fn remedy(&self) -> Remedy {
        match self.refusal {
            Some(Refusal::NoDisk) => Remedy::new(
                "deploy again with a size that has disk, or accept the risk `ephemeral-data`",
                &[CHOOSE_SIZE, DEPLOY],
            ),
            Some(Refusal::LittleMemory) => Remedy::new("deploy again with a larger size", &[CHOOSE_SIZE, DEPLOY]),
            None => Remedy::new(
                "correct the job and deploy again, roll back, or restart the app to run it once more",
                &[DEPLOY, RESTART],
            ),
        }
    }

    pub(crate) fn add_log_to(&self, error: Error) -> Error {
        if self.refusal.is_some() {
            return error;
        }
        let lines: Vec<_> = self
            .last_lines
            .iter()
            .skip(self.last_lines.len().saturating_sub(SHOWN_LINES))
            .map(|line| if line.trim().is_empty() { String::new() } else { clean_to(line, MAX_LINE) })
            .collect();
        let error = error.note("Nothing that waits for it was started.").detail("failed_job", &self.name);
        let error = lines.iter().fold(error, |error, line| error.note(format!("{} | {line}", self.name)));
        error.detail("logs", serde_json::json!({&self.name: lines.join("\n")}))
    }
}
