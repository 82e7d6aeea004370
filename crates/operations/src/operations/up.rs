//! `up`.

use purser_core::{Action, Options, UpResult};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Deployed, Plan, deployed::running};
#[cfg(not(target_arch = "wasm32"))]
use crate::building::BuildingHost;
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation, WarningHost,
    arguments::{DescribedApp, Wait, headline},
    text::Screen,
};

/// Creates a named app, or updates it to match its description.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Up {
    #[command(flatten)]
    #[serde(flatten)]
    plan: Plan,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for Up {
    const DECLARATION: &Declaration = &Declaration {
        name: "up",
        command: "up",
        other_commands: &["deploy", "apply", "launch", "create", "update"],
        title: "Deploy or update an app",
        summary: "Create, update or replace an app: show the plan, ask, and wait until it runs",
        description: "Makes a named container app run on the Manifest Network, a hosting service paid in tokens, and \
            returns its public URLs. The app is a Docker Compose file or a spec, whose images must be public. A \
            Compose `build` or a lone Dockerfile is built and published. The first call rents a machine (a lease), which is billed until it is closed. \
            Later calls with the same name apply changes, or do nothing if there are none. The user is shown the price \
            and any risk, and asked first. If the call is cut short, call again: nothing is paid for twice.",
        effect: Effect::Changes { spends: true, destroys: true, is_idempotent: true },
        journal: JournalUse::Kept,
        examples: &[
            ("Deploy this folder's Compose file, or update the app to match it", "up"),
            ("Run one image", "up --image nginxinc/nginx-unprivileged:1.27 --port 8080 --name hello"),
            ("Put one Compose file over another", "up -f compose.yaml -f compose.prod.yaml"),
            ("Update the app although only an image's tag has moved", "up --pull"),
        ],
    };

    type Output = Deployed<UpResult>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.plan.add_to(self.wait.options(context)?, context)?;
        let up = deploy(&self.plan, self.plan.source.read(context).await?, &options, context).await?;
        let lease = up.result.lease_uuid;
        Ok(match up.credit_runs_out_at {
            Some(at) => Deployed { app: up, credit_runs_out_at: Some(at) },
            None => Deployed::new(up, lease, context).await,
        })
    }

    fn text(&self, Deployed { app: up, credit_runs_out_at }: &Self::Output, context: &Context<'_>) -> Screen {
        let sentence = match up.action {
            Action::Unchanged => format!("{} is unchanged, and running", up.name),
            Action::Updated => format!("{} is updated, and running", up.name),
            Action::Replaced => format!("{} is replaced, and running", up.name),
            _ => format!("{} is running", up.name),
        };
        running(sentence, &up.result, *credit_runs_out_at, context)
    }

    fn headline(&self) -> String {
        headline("Deploy", self.plan.source.name.as_deref())
    }

    fn stated_funding(&self) -> Vec<String> {
        self.plan.fund.clone()
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.app.result.urls.clone()
    }
}

/// Builds what the app needs, and makes it run.
#[cfg_attr(target_arch = "wasm32", allow(unused_variables))]
pub(super) async fn deploy(
    plan: &Plan,
    app: DescribedApp,
    options: &Options,
    context: &Context<'_>,
) -> Result<UpResult, Failure> {
    let DescribedApp { name, spec, for_the_approver } = app;
    let host = WarningHost::new(context.host, for_the_approver);
    let hooks = &host;
    #[cfg(not(target_arch = "wasm32"))]
    let builder = plan.builder(context, Up::DECLARATION.effect);
    #[cfg(not(target_arch = "wasm32"))]
    let (spec, hooks) = (builder.resolve(spec).await?, &BuildingHost { host: hooks, builder: &builder });
    let up = context.purser.up(name.clone(), spec, hooks, options).await.map_err(|error| {
        if let Some(lease) = error.lease()
            && host.has_seen_sole_lease()
            && error.sent() == Some(true)
        {
            context.learn_found_name(lease, name);
        }
        context.locate(error)
    })?;
    context.learn_found_name(up.result.lease_uuid, up.name.clone());
    Ok(up)
}
