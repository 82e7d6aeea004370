//! The result of an operation that leaves an app running.

use jiff::Timestamp;
use purser_core::{DeployResult, describe_credit_ending};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Serialize;

use super::Status;
use crate::{Context, text::Screen};

/// A running app, and how long its credit lasts.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Funded{App}")]
pub struct Deployed<App> {
    /// The app.
    #[serde(flatten)]
    pub app: App,
    /// When its credit runs out, if that could be learnt. Its lease then closes, and its data is destroyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub credit_runs_out_at: Option<Timestamp>,
}

impl<App> Deployed<App> {
    pub(super) async fn new(app: App, lease: LeaseUuid, context: &Context<'_>) -> Self {
        let asked = context.unless_aborted(context.purser.credit_runs_out_at(lease)).await;
        Self { app, credit_runs_out_at: asked.ok().flatten() }
    }
}

/// `sentence` says that the app runs, without its full stop. The addresses come last, and are the only data.
pub(super) fn running(
    sentence: String,
    result: &DeployResult,
    credit_runs_out_at: Option<Timestamp>,
    context: &Context<'_>,
) -> Screen {
    let mut screen = Screen::default();
    let lease = if context.is_verbose() { format!(" Its lease is {}.", result.lease_uuid) } else { String::new() };
    screen.say(format!("{sentence}.{lease}"));
    if let Some(at) = credit_runs_out_at {
        screen.say(describe_credit_ending(at));
    }
    result.warnings.iter().for_each(|warning| screen.warn(warning));
    if !result.tcp_addresses.is_empty() {
        screen.say(format!("Public database ports: {}.", result.tcp_addresses.join(", ")));
    }
    result.urls.iter().for_each(|url| screen.data(url));
    if result.urls.is_empty() && result.tcp_addresses.is_empty() {
        let status = context.command_on::<Status>(result.lease_uuid);
        screen.say(format!("It has no web address. {status} shows its ports."));
    }
    screen
}
