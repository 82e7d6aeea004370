//! `resume --abandon`.

use purser_core::{OperationId, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, text::Screen};

/// Gives up on an operation whose outcome cannot be learnt.
///
/// That loses track of a payment, which no model should propose. So it is not in the list, and only the terminal has it.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Abandon {
    /// The operation's id
    pub id: String,
}

/// An operation that was given up.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Abandoned {
    operation_id: OperationId,
    outcome: Outcome,
}

impl Operation for Abandon {
    const DECLARATION: &Declaration = &Declaration {
        name: "abandon",
        command: "resume --abandon",
        other_commands: &[],
        title: "Give up on an operation",
        summary: "Give up on an operation whose outcome cannot be learnt. This is a risk",
        description: "Closes the record of an open operation without learning what became of it.",
        effect: Effect::Changes { spends: false, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[],
    };

    type Output = Abandoned;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let operation_id = OperationId::from(self.id.as_str());
        context.purser.abandon(&operation_id, &context.hooks(), &context.options).await?;
        Ok(Abandoned { operation_id, outcome: Outcome::Abandoned })
    }

    fn text(&self, abandoned: &Self::Output, _: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        screen.data(format!("Operation {} is abandoned.", abandoned.operation_id));
        screen
    }
}
