//! `open`.

use purser_core::{Error, ErrorKind};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Doctor, Status};
use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::AppArgument, text::Screen};

/// Gives an app's web address, which a host that has a browser then opens.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Open {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

/// Where a browser can reach an app.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebAddress {
    /// The app's lease.
    pub lease_uuid: LeaseUuid,
    /// Its first address.
    pub url: String,
}

impl Operation for Open {
    const DECLARATION: &Declaration = &Declaration {
        name: "web_address",
        command: "open",
        other_commands: &["browse", "url"],
        title: "Get an app's address",
        summary: "Open an app's address in a browser",
        description: "Gives the address at which a browser can reach a deployed app.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("Open this folder's app", "open"), ("Open an app by its name", "open hello")],
    };

    type Output = WebAddress;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lease_uuid = self.app.find(context).await?;
        let status = context.purser.reader(&context.hooks()).glance(lease_uuid).await?.status;
        if let Some(url) = status.urls.first() {
            return Ok(WebAddress { lease_uuid, url: url.clone() });
        }
        let app = context.app(lease_uuid);
        let doctor = format!("{} says why", context.command_on::<Doctor>(lease_uuid));
        let (message, hint) = match status.unknown_because {
            Some(cause) => (format!("the address of {app} is unknown: {cause}"), "try again later".to_owned()),
            None if !status.running => (format!("{app} has no address, because it is not running"), doctor),
            None => (
                format!("{app} has no web address"),
                format!("{} shows its ports", context.command_on::<Status>(lease_uuid)),
            ),
        };
        Err(Error::new(ErrorKind::QueryFailed, message).hint(hint).into())
    }

    fn text(&self, address: &Self::Output, _: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        screen.data(&address.url);
        screen
    }

    fn links(address: &Self::Output) -> Vec<String> {
        vec![address.url.clone()]
    }
}
