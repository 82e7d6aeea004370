//! `purser watch`.

mod settings;

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use indexmap::IndexSet;
use jiff::SignedDuration;
use purser_core::{ErrorKind, Purser, WatchEvent, WatchEventKind, WatchHooks, WatchReport};
use purser_operations::{Context, operations::Doctor, text::credit_line};
use settings::{Period, Settings};

use crate::{
    failure::Failure,
    invocation::Invocation,
    output,
    terminal::{Terminal, ask},
    wiring::Records,
};

/// A provider looks over its leases this often, too.
const EVERY: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Make one pass, as from cron, and exit with status 1 if a person is needed
    #[arg(long)]
    once: bool,
    /// How long to wait between passes [default: config.toml, else 5m]
    #[arg(long, value_name = "DURATION", value_parser = Period::parse, conflicts_with = "once")]
    every: Option<Period>,
    /// Also watch the wallet's accounts [default: config.toml]
    #[arg(long)]
    accounts: bool,
}

pub(super) async fn run(
    Arguments { once, every, accounts }: Arguments,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let mut settings = Settings::read(&invocation.home)?;
    settings.accounts |= accounts;
    let purser = invocation.connect(Records::Kept)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    let every = every.or(settings.every).map_or(EVERY, |period| period.0);
    let notifier = Notifier { settings, json: invocation.globals.json, once, undelivered: Mutex::default() };
    if once {
        single_pass(&purser, &terminal, &notifier).await
    } else {
        terminal.run(keep_watch(&purser, &terminal, &notifier, every)).await?
    }
}

async fn single_pass(purser: &Purser, terminal: &Terminal<'_>, notifier: &Notifier) -> Result<(), Failure> {
    let report =
        terminal.finish(purser.watch_once(&notifier.settings.policy(), notifier, &terminal.context().options)).await?;
    let failure = if report.needs_person {
        let standing = report.alerts.iter().filter(|alert| !report.news.contains(alert));
        let lines = standing.map(|alert| format!("\nStill so: {}", alert.message));
        let failure = Failure::failed("PERSON_NEEDED", format!("a person is needed{}", lines.collect::<String>()));
        hints(&report, &terminal.context()).into_iter().fold(failure, Failure::hint)
    } else if !notifier.undelivered().is_empty() {
        Failure::failed("OUTPUT_FAILED", "the news was not delivered").hint("correct `command` under `[watch]`")
    } else if notifier.json {
        return output::json(&report);
    } else {
        // Cron mails whatever is printed.
        if ask::has_terminal() {
            output::say(format!("Nothing needs a person. {}", summary(&report, purser)));
        }
        return Ok(());
    };
    Err(failure.detail("report", report))
}

/// The command that saves each app that can be saved, and the one that examines the first app in trouble.
fn hints(report: &WatchReport, context: &Context<'_>) -> IndexSet<String> {
    let mut hints = IndexSet::new();
    let mut first = None;
    for event in report.alerts.iter().chain(&report.news).filter(|event| event.needs_person) {
        let Some(lease) = event.lease_uuid else { continue };
        if let Some(name) = &event.account {
            hints.insert(format!("`--account {name}` makes any command act on that account's apps"));
            continue;
        }
        context.learn_name(lease, event.name.clone());
        hints.extend(event.rescue.and_then(|rescue| context.rescue(rescue, lease)));
        first = first.or(Some(lease));
    }
    if let Some(lease) = first {
        hints.insert(format!(
            "{} checks {} and says what to do",
            context.command_on::<Doctor>(lease),
            context.app(lease)
        ));
    }
    hints
}

async fn keep_watch(
    purser: &Purser,
    terminal: &Terminal<'_>,
    notifier: &Notifier,
    every: Duration,
) -> Result<(), Failure> {
    let policy = notifier.settings.policy();
    let context = terminal.context();
    let mut has_begun = false;
    loop {
        match purser.watch_once(&policy, notifier, &context.options).await {
            Ok(report) if !has_begun => {
                let buys =
                    if notifier.settings.tops_up() { "buying credit as config.toml says" } else { "buying no credit" };
                let every = SignedDuration::try_from(every).unwrap_or_default();
                output::say(format!("Watching every {every:#}, and {buys}. {}", summary(&report, purser)));
                let standing = report.alerts.iter().filter(|alert| !report.news.contains(alert));
                standing.for_each(|alert| output::warn(&alert.message));
                has_begun = true;
            }
            Ok(_) => {}
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted(_)) && error.unfinished().is_none() => {
                return Ok(());
            }
            Err(error) if !has_begun || error.unfinished().is_some() => {
                return Err(context.explain(error).await.into());
            }
            Err(error) => Failure::from(context.explain(error).await).print(),
        }
        if !terminal.rest(every).await {
            return Ok(());
        }
    }
}

fn summary(report: &WatchReport, purser: &Purser) -> String {
    if report.apps.is_empty() && report.alerts.iter().any(|alert| alert.kind == WatchEventKind::Unreachable) {
        return "The state of the apps is unknown.".to_owned();
    }
    let running = report.apps.iter().filter(|app| app.running).count();
    let drawn_on = report.credit.iter().filter(|line| line.runway_seconds.is_some());
    let credit = drawn_on.map(|line| format!(" Credit: {}.", credit_line(line, &purser.network().denoms)));
    let unknown = match report.apps.iter().filter(|app| app.unknown_because.is_some()).count() {
        0 => String::new(),
        unknown => format!(", and {unknown} unknown"),
    };
    format!("Apps running: {running} of {}{unknown}.{}", report.apps.len(), credit.collect::<String>())
}

/// Prints the news, and hands it to the configured command.
struct Notifier {
    settings: Settings,
    json: bool,
    once: bool,
    /// What is printed already, and will come again because the command did not take it.
    undelivered: Mutex<Vec<WatchEvent>>,
}

impl Notifier {
    fn undelivered(&self) -> Vec<WatchEvent> {
        self.undelivered.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn print(&self, event: &WatchEvent) -> Result<(), Failure> {
        match (self.json, self.once) {
            (true, true) => Ok(()),
            (true, false) => output::json(event),
            (false, _) => {
                let label = if event.needs_person { "alert" } else { "note" };
                output::data(format!("{:.0} {label}: {}", event.at, event.message))
            }
        }
    }
}

#[async_trait]
impl WatchHooks for Notifier {
    async fn on_news(&self, report: &WatchReport) -> bool {
        let printed = self.undelivered();
        let mut unprinted = report.news.iter().filter(|event| !printed.contains(event));
        let is_printed = unprinted.try_for_each(|event| self.print(event)).inspect_err(Failure::print).is_ok();
        let is_delivered = match &self.settings.command {
            Some(command) => {
                let outcome = crate::user_command::run(command, "the watch", &[], report).await;
                outcome.inspect_err(|fault| output::warn(format!("{fault}; the next pass tries again"))).is_ok()
            }
            None => is_printed,
        };
        // The wallet and each of its accounts report apart.
        let account = report.news.first().and_then(|event| event.account.as_ref());
        let mut undelivered = self.undelivered.lock().unwrap_or_else(PoisonError::into_inner);
        undelivered.retain(|event| event.account.as_ref() != account);
        if !is_delivered {
            undelivered.extend(report.news.clone());
        }
        is_delivered
    }
}
