//! `purser plan`.

use purser_core::{Options, Purser};
use purser_protocol::Coin;

use super::{Context, denoms};
use crate::{failure::Failure, output, source, terminal::DeployHost, wiring::Records};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) source: source::Arguments,
    /// Buy this much credit, such as 5PWR, in the same transaction as the lease. Credit is not refundable
    #[arg(long, value_name = "AMOUNT")]
    pub(super) fund: Vec<String>,
    #[command(flatten)]
    pub(super) pull: Pull,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Pull {
    /// Update the app if an image's tag has moved, although the file is the same
    #[arg(long)]
    pull: bool,
}

impl Pull {
    pub(super) fn apply(&self, options: Options) -> Options {
        if self.pull { options.pull() } else { options }
    }
}

pub(super) async fn run(Arguments { source, fund, pull }: Arguments, context: &Context) -> Result<(), Failure> {
    let (name, spec, source) = source.load()?;
    let (purser, terminal) = context.connect(Records::Kept)?;
    let options = amounts(&fund, &purser)?.into_iter().fold(pull.apply(terminal.options()), Options::fund);
    let host = DeployHost::new(&terminal, &purser).editing(spec.clone(), source);
    let plan = match terminal.run(purser.plan(Some(name), spec, &host, &options)).await? {
        Ok(plan) => plan,
        Err(error) => return Err(host.explain(error)),
    };
    if let Err(error) = plan.require_valid_manifest() {
        output::say(format!("{}\n", plan.text));
        return Err(host.explain(error));
    }
    context.print(&plan, || format!("{}\n\n{}", plan.text, plan.recap))
}

pub(super) fn amounts(texts: &[String], purser: &Purser) -> Result<Vec<Coin>, Failure> {
    texts.iter().map(|text| Ok(denoms(purser).parse(text)?)).collect()
}
