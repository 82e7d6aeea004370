//! `secret ls`.

use purser_core::AppSecret;
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::AppArgument,
    text::{Screen, Table},
};

/// Lists the names of an app's secrets.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct ListSecrets {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

/// An app's secrets, without their values.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedSecrets {
    /// The app's lease.
    pub lease_uuid: LeaseUuid,
    /// In the order of their names.
    pub secrets: Vec<AppSecret>,
}

impl Operation for ListSecrets {
    const DECLARATION: &Declaration = &Declaration {
        name: "list_secrets",
        command: "secret ls",
        other_commands: &[],
        title: "List an app's secrets",
        summary: "List the names of an app's secrets, and the services that use each",
        description: "Lists the secrets that live with a running app, which its Compose file declares under \
            `x-purser.secrets` and uses as ${NAME}. Their values are never included, and a deploy does not need them.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See which secrets an app has", "secret ls shop")],
    };

    type Output = ListedSecrets;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lease_uuid = self.app.find(context).await?;
        Ok(ListedSecrets { lease_uuid, secrets: context.purser.secrets(lease_uuid).await? })
    }

    fn text(&self, listed: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if listed.secrets.is_empty() {
            let app = context.app(listed.lease_uuid);
            screen.say(format!("{app} has no secrets. A Compose file declares them under `x-purser.secrets`."));
            return screen;
        }
        let row = |secret: &AppSecret| {
            let services = if secret.services.is_empty() { "-".to_owned() } else { secret.services.join(", ") };
            vec![secret.name.to_string(), services]
        };
        screen.table(Table::new(&["NAME", "USED BY"], listed.secrets.iter().map(row)));
        screen
    }
}
