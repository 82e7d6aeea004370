//! `down`.

use purser_core::{CloseResult, StopOutcome, spec::AppName};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::headline, text::Screen};

/// Ends an app. It destroys data, so the app is always named and never taken from the folder.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Down {
    /// The app's name, or its lease's id
    app: String,
}

impl Operation for Down {
    const DECLARATION: &Declaration = &Declaration {
        name: "down",
        command: "down",
        other_commands: &["destroy", "delete", "remove", "rm", "close", "stop"],
        title: "End an app",
        summary: "End an app and stop paying for it",
        description: "Ends a deployed app for good and stops its billing. Its containers and stored data are \
            destroyed. It costs a fee, and the user is asked first. For a lease that has ended, it does nothing.",
        effect: Effect::Changes { spends: true, destroys: true, is_idempotent: true },
        journal: JournalUse::KeptDespiteDamage,
        examples: &[("End an app, after a question", "down hello")],
    };

    type Output = CloseResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let app = self.app.trim();
        let closed = context.purser.close_app(app, &context.hooks(), &context.options).await;
        closed.map_err(|error| {
            if let (Some(lease), Ok(name), Err(_)) = (error.lease(), app.parse::<AppName>(), app.parse::<LeaseUuid>()) {
                context.learn_found_name(lease, name);
            }
            error.into()
        })
    }

    fn text(&self, closed: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        screen.data(match (&closed.name, closed.outcome) {
            (Some(name), StopOutcome::AlreadyInactive) if !context.is_verbose() => {
                format!("{name} is already {}, and is not billed.", closed.final_state)
            }
            (Some(name), _) if !context.is_verbose() => format!("{name} is closed, and no longer billed."),
            _ => format!("The {closed}."),
        });
        screen
    }

    fn headline(&self) -> String {
        headline("End", Some(&self.app))
    }
}
