//! Showing a flow's steps: a line for each that is done, and on a terminal a spinner for the one in hand.

use std::{
    io::{self, IsTerminal},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use purser_core::Progress;
use purser_operations::text::{Detail, Screen, Step, Tone, View, describe_progress};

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

    pub(super) fn show(&self, event: &Progress, view: View<'_>) {
        let mut state = self.state();
        match event {
            // The time that a person spent reading is not the network's.
            Progress::UserConfirmed => state.start = Instant::now(),
            Progress::TransactionSent { .. } | Progress::ReleaseRequested { .. } => state.has_sent = true,
            _ => {}
        }
        // The result follows, and says the same.
        if matches!(event, Progress::AppReadyConfirmed { .. }) && view.detail != Detail::Verbose {
            return;
        }
        match describe_progress(event, view) {
            Some(Step::Done { done, next }) => {
                state.done(done);
                next.into_iter().for_each(|awaited| state.spin(awaited));
            }
            Some(Step::Waiting(awaited)) => state.wait(&awaited),
            None => {}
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
        let mut screen = Screen::default();
        screen.row(Tone::Faint, format!("{} ", stamp(self.start)), step.as_ref());
        output::show_remarks(&screen);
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
                _ = write!(line, "{}", style(stamp(start)).for_stderr().dim());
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
    format!("{:>4}.{}s", tenths / 10, tenths % 10)
}
