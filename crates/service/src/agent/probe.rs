//! Asking an installed agent for its version, login state and models, without calling its model.

use std::{path::Path, time::Duration};

use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Agent, Launch, Program, Signal, driver::Model, process::Process};
use crate::{
    attachment::AttachmentKind,
    config::Protocol,
    event::{FailureCode, Outcome},
};

/// No project's settings or hooks load here.
const NEUTRAL_FOLDER: &str = "/";
const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// Someone who is shown as logged out may be logging in now.
const FRESH_FOR: Duration = Duration::from_secs(30);
/// Logging out is rare, and starting gemini costs seconds of processor time.
const FRESH_FOR_LOGGED_IN: Duration = Duration::from_secs(300);

#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) version: Option<String>,
    pub(super) logged_in: Option<bool>,
    pub(super) models: Option<Vec<Model>>,
    pub(super) attachments: Option<Vec<AttachmentKind>>,
    /// When the probe ended. Counting from its start would keep an agent that hangs under probe for ever.
    ended: Option<Instant>,
}

impl Findings {
    pub(super) fn is_fresh(&self, now: Instant) -> bool {
        let life = if self.logged_in == Some(true) { FRESH_FOR_LOGGED_IN } else { FRESH_FOR };
        self.ended.is_some_and(|ended| now < ended + life)
    }
}

pub(super) struct Probe {
    pub(super) program: Program,
    pub(super) patience: Duration,
    pub(super) stopping: CancellationToken,
}

impl Probe {
    pub(super) async fn run(self, report: watch::Sender<Findings>) {
        let protocol = self.program.definition.protocol;
        if protocol != Protocol::Acp && report.borrow().version.is_none() {
            let version = self.output(&["--version"]).await.as_deref().and_then(version_in);
            report.send_modify(|findings| findings.version = version);
        }
        let logged_in = match protocol {
            Protocol::Claude => {
                let logged_in = self.claude_login().await;
                report.send_modify(|findings| findings.logged_in = logged_in);
                // Claude shakes hands whether it is logged in or not, so this only learns what it offers.
                self.handshake(&report).await;
                logged_in
            }
            // `codex login status` overlooks a key in the environment, and ACP has no such command.
            Protocol::Codex | Protocol::Acp => self.handshake(&report).await,
        };
        report.send_modify(|findings| (findings.logged_in, findings.ended) = (logged_in, Some(Instant::now())));
    }

    async fn claude_login(&self) -> Option<bool> {
        serde_json::from_str::<Value>(&self.output(&["auth", "status"]).await?).ok()?["loggedIn"].as_bool()
    }

    async fn handshake(&self, report: &watch::Sender<Findings>) -> Option<bool> {
        let launch = Launch::new(self.program.clone(), NEUTRAL_FOLDER.into(), None);
        let mut agent = Agent::start_probe(launch).ok()?;
        let conversation = async {
            loop {
                match agent.next().await {
                    Signal::Hello { version, logged_in, attachments } => {
                        report.send_modify(|findings| {
                            findings.version = version.or(findings.version.take());
                            findings.attachments = Some(attachments);
                        });
                        match logged_in {
                            Some(_) => return logged_in,
                            None => agent.open(),
                        }
                    }
                    Signal::Models(models) => report.send_modify(|findings| findings.models = Some(models)),
                    Signal::Ready => return Some(true),
                    Signal::End(Outcome::Failed(failure)) => {
                        return (failure.code == FailureCode::AuthenticationFailed).then_some(false);
                    }
                    _ => {}
                }
            }
        };
        let logged_in = self.bounded(conversation).await;
        agent.stop().await;
        logged_in?
    }

    async fn output(&self, arguments: &[&str]) -> Option<String> {
        let arguments: Vec<_> = arguments.iter().map(|&word| word.to_owned()).collect();
        let mut process = Process::spawn(&self.program, &arguments, &[], Path::new(NEUTRAL_FOLDER)).ok()?;
        let reading = async {
            let mut output = Vec::new();
            while output.len() < MAX_OUTPUT_BYTES && process.fill().await.is_ok() {
                std::iter::from_fn(|| process.line()).for_each(|line| output.extend(line.iter().chain(b"\n")));
            }
            String::from_utf8_lossy(&output).into_owned()
        };
        let output = self.bounded(reading).await;
        process.stop().await;
        output
    }

    async fn bounded<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stopping.run_until_cancelled(timeout(self.patience, work)).await?.ok()
    }
}

/// Vendors put their name before the number or after it.
fn version_in(output: &str) -> Option<String> {
    let is_version = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    output.split_whitespace().find(is_version).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_asked_again_sooner_unless_it_is_logged_in() {
        let ended = Instant::now();
        let fresh = |logged_in| {
            let findings = Findings { logged_in, ended: Some(ended), ..Findings::default() };
            [29, 31, 301].map(|seconds| findings.is_fresh(ended + Duration::from_secs(seconds)))
        };
        assert_eq!([None, Some(false)].map(fresh), [[true, false, false]; 2]);
        assert_eq!(fresh(Some(true)), [true, true, false]);
        assert!(!Findings::default().is_fresh(ended));
    }
}
