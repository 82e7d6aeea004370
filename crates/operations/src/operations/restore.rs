//! `restore`.

use purser_core::DeployResult;
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Deployed, deployed::running, plan::with_funding};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, OneOrMany, Wait, one_or_many},
    text::Screen,
};

/// Starts a closed app again, on data that its provider has retained.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Restore {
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

/// An app that runs again on its data.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoredApp {
    /// The app, on its new lease.
    #[serde(flatten)]
    pub result: DeployResult,
    /// The lease that was asked for.
    pub source_lease_uuid: LeaseUuid,
}

impl Operation for Restore {
    const DECLARATION: &Declaration = &Declaration {
        name: "restore",
        command: "restore",
        other_commands: &[],
        title: "Bring a closed app back with its data",
        summary: "Start a closed app again, on data that its provider has retained",
        description: "Starts a closed app again on a new lease (a new rental, billed until it is closed), with the data \
            that its provider has kept. Few providers keep any, and only for a time, which the app's status shows. It \
            costs a fee, and the user is asked first.",
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Bring back an app that ran out of credit", "restore blog --fund 5PWR")],
    };

    type Output = Deployed<RestoredApp>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = with_funding(self.wait.options(context)?, &self.fund, context)?;
        let source_lease_uuid = self.app.find(context).await?;
        let result = context.purser.restore(source_lease_uuid, &context.hooks(), &options).await?;
        let lease = result.lease_uuid;
        context.recall_name(lease).await;
        Ok(Deployed::new(RestoredApp { result, source_lease_uuid }, lease, context).await)
    }

    fn text(&self, Deployed { app, credit_runs_out_at }: &Self::Output, context: &Context<'_>) -> Screen {
        let sentence = format!("{} is running on its restored data", context.app(app.result.lease_uuid));
        running(sentence, &app.result, *credit_runs_out_at, context)
    }

    fn headline(&self) -> String {
        self.app.headline("Restore")
    }

    fn stated_funding(&self) -> Vec<String> {
        self.fund.clone()
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.app.result.urls.clone()
    }
}
