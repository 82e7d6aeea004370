//! `plan`.

use purser_core::Options;
use schemars::JsonSchema;
use serde::Deserialize;

#[cfg(not(target_arch = "wasm32"))]
use crate::building::{BuildWishes, Builder};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppSource, DescribedApp, OneOrMany, one_or_many},
    text::{Screen, plan_screen},
};

/// Shows what [`Up`](super::Up) would do and cost.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default)]
pub struct Plan {
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) source: AppSource,
    /// Credit to buy with a new lease, such as 5PWR. It is not refundable. Without it, the plan proposes what is needed
    #[arg(long, value_name = "AMOUNT")]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(super) fund: Vec<String>,
    /// Update the app if an image's tag has moved, although nothing else has changed
    #[arg(long)]
    pull: bool,
    /// Build the images again, with no cache, although their files are unchanged
    #[arg(long)]
    #[cfg_attr(target_arch = "wasm32", allow(dead_code))]
    rebuild: bool,
}

impl Plan {
    pub(super) fn of(source: AppSource) -> Self {
        Self { source, ..Self::default() }
    }

    pub(super) fn add_to(&self, options: Options, context: &Context<'_>) -> Result<Options, Failure> {
        let options = with_funding(options, &self.fund, context)?;
        Ok(if self.pull { options.pull() } else { options })
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn builder<'a>(&self, context: &'a Context<'a>, effect: Effect) -> Builder<'a> {
        Builder::new(
            context,
            BuildWishes { rebuilds: self.rebuild, pulls: self.pull, may_ask: effect != Effect::Reads },
        )
    }
}

pub(super) fn with_funding(options: Options, amounts: &[String], context: &Context<'_>) -> Result<Options, Failure> {
    amounts.iter().try_fold(options, |options, amount| Ok(options.fund(context.denoms().parse(amount)?)))
}

impl Operation for Plan {
    const DECLARATION: &Declaration = &Declaration {
        name: "plan",
        command: "plan",
        other_commands: &["preview", "diff"],
        title: "Price an app",
        summary: "Show what `up` would do and cost, and send nothing",
        description: "Shows what `up` would do with the same arguments: the price, the fees, how long the credit \
            would last, warnings and risks. It spends nothing and asks nothing. `text` is the plan for a person.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See what a larger size would cost", "plan compose.yaml --size docker-small")],
    };

    type Output = purser_core::Plan;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.add_to(context.options.clone(), context)?;
        let DescribedApp { name, spec, .. } = self.source.read(context).await?;
        #[cfg(not(target_arch = "wasm32"))]
        let spec = self.builder(context, Self::DECLARATION.effect).resolve(spec).await?;
        let planned = context.purser.plan(Some(name), spec, context.host, &options).await;
        let plan = planned.map_err(|error| context.locate(error))?;
        plan.require_valid_manifest().map_err(|error| context.locate(error))?;
        Ok(plan)
    }

    fn text(&self, plan: &Self::Output, context: &Context<'_>) -> Screen {
        plan_screen(plan, context.view()).into_data()
    }
}
