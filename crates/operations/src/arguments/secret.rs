//! Which secret of which app an operation is about.

use purser_core::{SecretName, spec::AppName};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;

use super::AppArgument;
use crate::{Context, Failure};

/// An app and one of its secrets. A command that has these must allow a missing positional argument.
#[derive(clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
pub struct SecretArgument {
    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) app: AppArgument,
    /// The secret's name, such as STRIPE_KEY
    name: String,
}

impl SecretArgument {
    /// The app's lease and the secret's name. People type `NAME VALUE` here, so no error repeats what was typed.
    pub async fn find(&self, context: &Context<'_>) -> Result<(LeaseUuid, SecretName), Failure> {
        let is_app = |app: &str| app.parse::<LeaseUuid>().is_ok() || app.parse::<AppName>().is_ok();
        if self.name.contains('=') || self.app.app.as_deref().is_some_and(|app| !is_app(app.trim())) {
            return Err(Failure::bad_input(
                "this takes a secret's name, after the app's if one is named, and no value",
            )
            .hint("leave the value out: a command line is kept in your shell's history, and shown to other users"));
        }
        let name = self.name.parse::<SecretName>()?;
        Ok((self.app.find(context).await?, name))
    }
}
