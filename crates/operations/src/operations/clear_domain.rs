//! `domain clear`.

use purser_core::{DomainArgs, DomainResult};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::AppArgument, text::Screen};

/// Releases an app's domain.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct ClearDomain {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    /// Which service, if several have a domain
    #[arg(long)]
    service: Option<String>,
}

impl Operation for ClearDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "clear_domain",
        command: "domain clear",
        other_commands: &[],
        title: "Release a custom domain",
        summary: "Release an app's domain",
        description: "Releases a deployed app's custom domain. It costs a fee, and the user is asked first.",
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: true },
        journal: JournalUse::Kept,
        examples: &[("Give the domain up", "domain clear blog --service web")],
    };

    type Output = DomainResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let change =
            DomainArgs::Clear { lease_uuid: self.app.find(context).await?, service_name: self.service.clone() };
        Ok(context.purser.manage_domain(change, &context.hooks(), &context.options).await?)
    }

    fn text(&self, result: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if let DomainResult::Clear(state) = result {
            screen.data(format!("The domain of {} is cleared.", context.app(state.lease_uuid)));
        }
        screen
    }

    fn headline(&self) -> String {
        self.app.headline("Clear the domain of")
    }
}
