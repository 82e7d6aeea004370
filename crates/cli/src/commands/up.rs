//! `purser up`.

use std::time::Duration;

use purser_core::{Action, DeployResult, Error, Options, Purser, Recovery, describe_credit_ending};
use serde::Serialize;
use serde_json::json;

use super::{Context, plan};
use crate::{
    failure::Failure,
    output,
    terminal::{DeployHost, Terminal},
    wiring::Records,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    plan: plan::Arguments,
    #[command(flatten)]
    launch: Launch,
}

/// How a paid lease is seen through to a running app.
#[derive(clap::Args)]
pub(super) struct Launch {
    #[command(flatten)]
    wait: Wait,
    /// If the lease is paid for but the app does not start, take the first of these that applies
    #[arg(long, value_name = "CHOICE", value_enum, value_delimiter = ',')]
    recover: Vec<Choice>,
}

#[derive(clap::Args)]
pub(super) struct Wait {
    /// How long to wait for the app to start, such as 90s or 15m
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    wait: Duration,
}

impl Wait {
    pub(super) fn options(&self, terminal: &Terminal) -> Options {
        terminal.options().ready_timeout(self.wait)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    RetrySetDomain,
    SalvageWithoutDomain,
    CancelLease,
    CloseLease,
}

impl Launch {
    pub(super) fn apply(&self, terminal: Terminal) -> (Terminal, Options) {
        let choices = self.recover.iter().map(|choice| match choice {
            Choice::RetrySetDomain => Recovery::RetrySetDomain,
            Choice::SalvageWithoutDomain => Recovery::SalvageWithoutDomain,
            Choice::CancelLease => Recovery::CancelLease,
            Choice::CloseLease => Recovery::CloseLease,
        });
        let options = self.wait.options(&terminal);
        (terminal.recovering(choices.collect()), options)
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = crate::duration::parse(text).filter(|span| !span.is_zero() && *span <= Duration::from_hours(24));
    span.ok_or("give a number and a unit, such as 90s or 15m, of at most 24h")
}

pub(super) async fn run(Arguments { plan, launch }: Arguments, context: &Context) -> Result<(), Failure> {
    let (name, spec, source) = plan.source.load()?;
    let (purser, terminal) = context.connect(Records::Kept)?;
    let funding = plan::amounts(&plan.fund, &purser)?;
    let (terminal, options) = launch.apply(funding.iter().cloned().fold(terminal, Terminal::funding));
    let options = funding.into_iter().fold(plan.pull.apply(options), Options::fund);
    let host = DeployHost::new(&terminal, &purser).editing(spec.clone(), source);
    let mut outcome = terminal.run(purser.up(name.clone(), spec, &host, &options)).await?;
    if outcome.as_ref().is_err_and(Error::is_complete)
        && let Some(spec) = host.spec().await
    {
        // The app runs as asked, and a recovery's error does not carry the whole result.
        outcome = terminal.run(purser.up(name, spec, &host, &options)).await?;
        outcome.iter_mut().for_each(|up| up.action = Action::Created);
    }
    if let Some(lease) = outcome.as_ref().err().and_then(Error::lease) {
        terminal.learn_name(lease, purser.known_name(lease).await);
    }
    let up = outcome.map_err(|error| host.explain(error))?;

    let (name, result) = (&up.name, &up.result);
    output::say(match up.action {
        Action::Unchanged => format!("\n{name} is unchanged, and running as lease {}.", result.lease_uuid),
        Action::Updated => format!("\n{name} is updated, and running as lease {}.", result.lease_uuid),
        Action::Replaced => format!("\n{name} is replaced, and running as lease {}.", result.lease_uuid),
        _ => format!("\n{name} is running as lease {}.", result.lease_uuid),
    });
    if result.urls.is_empty() && result.tcp_addresses.is_empty() {
        output::say(format!(
            "It has no HTTPS address; {} shows its ports.",
            terminal.command(&format!("status {name}"))
        ));
    }
    conclude(&up, result, &purser, context).await
}

/// Prints the result of a deploy, with what speaks against its addresses and the date on which its credit runs out.
pub(super) async fn conclude(
    document: &impl Serialize,
    result: &DeployResult,
    purser: &Purser,
    context: &Context,
) -> Result<(), Failure> {
    result.warnings.iter().for_each(output::warn);
    let mut document = json!(document);
    if let Some(at) = purser.credit_runs_out_at(result.lease_uuid).await {
        output::say(describe_credit_ending(at));
        document["creditRunsOutAt"] = json!(at);
    }
    context.print(&document, || addresses(result))
}

pub(super) fn addresses(result: &DeployResult) -> String {
    [&result.urls[..], &result.tcp_addresses].concat().join("\n")
}
