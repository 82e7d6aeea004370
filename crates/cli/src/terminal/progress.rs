//! Showing a flow's steps: a line for each that is done, and on a terminal a spinner for the one in hand.

use std::{
    io::{self, IsTerminal},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use purser_core::Progress;
use purser_protocol::{chain::LeaseState, text::clean};

use crate::output;

/// What `LOG_LEVEL` asks for. Other programs read it too, so a value that is not ours means the default.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Debug,
}

impl Verbosity {
    pub(crate) fn read() -> Self {
        match crate::variables::text("LOG_LEVEL").ok().flatten().unwrap_or_default().to_ascii_lowercase().as_str() {
            "error" | "silent" => Self::Quiet,
            "debug" => Self::Debug,
            _ => Self::Normal,
        }
    }
}

pub(super) struct Reporter(Mutex<State>);

struct State {
    verbosity: Verbosity,
    start: Instant,
    spinner: Option<ProgressBar>,
    awaited: String,
    has_sent: bool,
}

impl Reporter {
    pub(super) fn new() -> Self {
        let (verbosity, start) = (Verbosity::read(), Instant::now());
        Self(Mutex::new(State { verbosity, start, spinner: None, awaited: String::new(), has_sent: false }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn show(&self, event: &Progress) {
        let mut state = self.state();
        match event {
            // The time that a person spent reading is not the network's.
            Progress::UserConfirmed => state.start = Instant::now(),
            Progress::TransactionSent { transaction_hash, .. } => {
                state.has_sent = true;
                state.done(format!("sent transaction {transaction_hash}"));
                state.spin("waiting for a block");
            }
            Progress::LeaseCreated { lease_uuid, .. } => {
                state.done(format!("created lease {lease_uuid}"));
                state.spin("sending the manifest to the provider");
            }
            Progress::ManifestUploaded { .. } => {
                state.done("the provider has the manifest");
                state.spin("waiting for the app");
            }
            Progress::ReleaseRequested { .. } => {
                state.has_sent = true;
                state.done("asked the provider for a new release");
                state.spin("waiting for the release");
            }
            Progress::PollingForReadiness { state: lease, provision_status, .. } => {
                state.wait(&match (lease, provision_status) {
                    (Some(LeaseState::Pending), Some(status)) if status == "ready" => {
                        "waiting for the provider to acknowledge the lease".to_owned()
                    }
                    (_, Some(status)) => format!("waiting for the app, which is {}", clean(status)),
                    (Some(LeaseState::Pending), None) => "waiting for the provider to start the app".to_owned(),
                    _ => "waiting for the app".to_owned(),
                });
            }
            Progress::AppReadyConfirmed { .. } => state.done("the app is running"),
            Progress::Resuming { operation_id, description, .. } => {
                state.done(format!("resuming operation {operation_id}: {description}"));
                state.spin("finding out what became of it");
            }
            Progress::Waiting { reason, .. } => state.wait(&format!("waiting for {reason}")),
            Progress::Notice { message, .. } => state.done(message),
            _ => {}
        }
    }

    /// Clears the spinner, so that other text can be printed. The next step brings it back.
    pub(super) fn pause(&self) {
        self.state().pause();
    }

    pub(super) fn stopping(&self) {
        let mut state = self.state();
        state.pause();
        // This ends the line on which the terminal showed ^C.
        output::say("");
        if state.has_sent {
            output::say("Stopping, after a short wait to learn what was paid for. Press Ctrl-C again to leave now.");
        }
    }

    pub(super) fn has_sent(&self) -> bool {
        self.state().has_sent
    }
}

impl State {
    fn done(&mut self, step: impl AsRef<str>) {
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        self.pause();
        output::say(format!("{} {}", stamp(self.start), step.as_ref()));
    }

    /// A wait that is worth a line in a log, where there is no spinner.
    fn wait(&mut self, awaited: &str) {
        if !io::stderr().is_terminal() && self.awaited != awaited {
            self.done(awaited);
            awaited.clone_into(&mut self.awaited);
        }
        self.spin(awaited);
    }

    fn spin(&mut self, awaited: &str) {
        if self.verbosity != Verbosity::Normal || !io::stderr().is_terminal() {
            return;
        }
        let start = self.start;
        let spinner = self.spinner.get_or_insert_with(|| {
            let look = ProgressStyle::with_template("{stamp} {wide_msg}").expect("the template is well formed");
            let look = look.with_key("stamp", move |_: &indicatif::ProgressState, line: &mut dyn std::fmt::Write| {
                _ = line.write_str(&stamp(start));
            });
            let spinner = ProgressBar::new_spinner().with_style(look);
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        spinner.set_message(format!("{awaited}…"));
    }

    fn pause(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

fn stamp(start: Instant) -> String {
    let tenths = start.elapsed().as_millis() / 100;
    style(format!("{:>4}.{}s", tenths / 10, tenths % 10)).for_stderr().dim().to_string()
}

/// A plan or a prompt, with its warnings and risks in colour.
pub(super) fn highlighted(text: &str) -> String {
    let lines = text.lines().map(|line| match line {
        _ if line.starts_with("warning:") => style(line).for_stderr().yellow(),
        _ if line.starts_with("risk (") => style(line).for_stderr().red(),
        _ => style(line).for_stderr(),
    });
    lines.map(|line| line.to_string()).collect::<Vec<_>>().join("\n")
}
