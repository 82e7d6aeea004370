//! `restore`.

use purser_core::{DeployResult, ErrorKind, Options, spec::AppName};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Deployed, Plan, deployed::running, plan::with_funding, up::deploy};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, ClosedAppSource, OneOrMany, Wait, one_or_many},
    text::Screen,
};

/// Starts an app on data that its provider has retained, or on a snapshot from its backup.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Restore {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    /// The id of a snapshot to start from. A running app's present data is backed up first
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    source: ClosedAppSource,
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
    /// The closed lease whose retained data it runs on. Absent if the data came from the backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_lease_uuid: Option<LeaseUuid>,
}

impl Operation for Restore {
    const DECLARATION: &Declaration = &Declaration {
        name: "restore",
        command: "restore",
        other_commands: &[],
        title: "Bring an app back with its data",
        summary: "Start a closed app again with its data, or take an app back to a snapshot",
        description: "Starts a closed app again on a new lease (a new rental, billed until it is closed), with the data \
            that its provider has kept. If that has kept none, it uses the app's files and the last snapshot in its \
            backup. With `from`, the app starts on that snapshot, also if it runs now. It costs a fee, and the user \
            is asked first.",
        effect: Effect::Changes { spends: true, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[
            ("Bring back an app that ran out of credit", "restore blog --fund 5PWR"),
            ("Go back to a snapshot that `backup ls` lists", "restore blog --from 4f2a91c0"),
        ],
    };

    type Output = Deployed<RestoredApp>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = with_funding(self.wait.options(context)?, &self.fund, context)?;
        let options = match &self.from {
            Some(id) => options.snapshot(id),
            None => options.last_snapshot(),
        };
        let app = match self.restore_without_files(&options, context).await {
            Err(failure) if needs_files(&failure) => {
                let result = Box::pin(self.restore_from_files(failure, &options, context)).await?;
                RestoredApp { result, source_lease_uuid: None }
            }
            outcome => outcome?,
        };
        let lease = app.result.lease_uuid;
        context.recall_name(lease).await;
        Ok(Deployed::new(app, lease, context).await)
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

impl Restore {
    async fn restore_without_files(&self, options: &Options, context: &Context<'_>) -> Result<RestoredApp, Failure> {
        if self.from.is_some() {
            let app = self.app.name_or_id(context).await?;
            let result = context.purser.move_app(&app, &context.hooks(), options).await?;
            return Ok(RestoredApp { result, source_lease_uuid: None });
        }
        let source = self.app.find(context).await?;
        let result = context.purser.restore(source, &context.hooks(), options).await?;
        Ok(RestoredApp { result, source_lease_uuid: Some(source) })
    }

    /// Nobody shows what a closed lease ran, so its files say that. `failure` stands if they are not at hand.
    async fn restore_from_files(
        &self,
        failure: Failure,
        options: &Options,
        context: &Context<'_>,
    ) -> Result<DeployResult, Failure> {
        let app = self.app.name_or_id(context).await?;
        let name = if app.parse::<LeaseUuid>().is_ok() { None } else { app.parse::<AppName>().ok() };
        let Some(name) = name else { return Err(failure) };
        let Some(source) = self.source.of_app(&name, context).await else {
            return Err(failure.hint("if the app has a backup, restore it in the folder with its files"));
        };
        let described = source.read(context).await?;
        if !described.spec.has_backups() {
            return Err(failure);
        }
        let options = context.purser.allow_repository(&described.spec, &context.hooks(), options).await?;
        Ok(deploy(&Plan::of(source), described, &options, context).await?.result)
    }
}

/// Whether the app has no lease that runs it or whose data is retained, and nothing has been paid for.
fn needs_files(failure: &Failure) -> bool {
    let error = failure.error();
    let is_closed = match error.kind() {
        ErrorKind::NotRetained => error.receipt().is_none() && error.lease().is_some(),
        ErrorKind::Missing => error.details().get("in_service") == Some(&false.into()),
        _ => false,
    };
    is_closed && error.unfinished().is_none()
}
