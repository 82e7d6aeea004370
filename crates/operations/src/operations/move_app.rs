//! `move`.

use purser_core::DeployResult;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Deployed, deployed::running, plan::with_funding};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, OneOrMany, Wait, one_or_many},
    text::Screen,
};

/// Moves an app, with its data, to a new lease of the same sizes.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MoveApp {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    /// Credit to buy with the new lease, such as 5PWR. It is not refundable
    #[arg(long, value_name = "AMOUNT")]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    fund: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for MoveApp {
    const DECLARATION: &Declaration = &Declaration {
        name: "move",
        command: "move",
        other_commands: &["migrate"],
        title: "Move an app to a fresh lease",
        summary: "Move an app, with its data, to a fresh lease that has had no failures",
        description: "Moves a running app, unchanged, to a new lease (a new rental), and closes the old one. Use it \
            when a lease is low on failures. The data goes through the app's backup, and the app is down meanwhile. \
            To change sizes or the provider, deploy the app instead. It costs fees, and the user is asked first.",
        effect: Effect::Changes { spends: true, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Give an app a lease with no failures", "move blog")],
    };

    type Output = Deployed<DeployResult>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = with_funding(self.wait.options(context)?, &self.fund, context)?;
        let app = self.app.name_or_id(context).await?;
        let result = context.purser.move_app(&app, &context.hooks(), &options).await?;
        let lease = result.lease_uuid;
        context.recall_name(lease).await;
        Ok(Deployed::new(result, lease, context).await)
    }

    fn text(&self, Deployed { app, credit_runs_out_at }: &Self::Output, context: &Context<'_>) -> Screen {
        running(format!("{} has moved, and is running", context.app(app.lease_uuid)), app, *credit_runs_out_at, context)
    }

    fn headline(&self) -> String {
        self.app.headline("Move")
    }

    fn stated_funding(&self) -> Vec<String> {
        self.fund.clone()
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.app.urls.clone()
    }
}
