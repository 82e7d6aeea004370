//! `resume`.

use purser_core::{Error, ErrorKind, Outcome, Resumed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::describe_outcome;
use crate::{
    Chore, Context, Declaration, Effect, Ending, Failure, JournalUse, Operation, arguments::Wait, text::Screen,
};

/// Finishes what was interrupted.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Resume {
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

/// What became of each operation that was open.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ResumedOperations {
    /// Oldest first.
    pub operations: Vec<Resumed>,
    /// Whether another process has work open, which was left to it.
    #[serde(skip)]
    is_any_in_other_hands: bool,
}

impl Operation for Resume {
    const DECLARATION: &Declaration = &Declaration {
        name: "resume",
        command: "resume",
        other_commands: &["continue", "retry"],
        title: "Finish interrupted work",
        summary: "Finish what was interrupted",
        description: "Finishes every deploy, update, close or purchase that the user approved and that was then cut \
            short. It pays for nothing twice. An entry with no `outcome` is still unfinished, and its `error` says why.",
        effect: Effect::Changes { spends: true, destroys: true, is_idempotent: true },
        journal: JournalUse::Kept,
        examples: &[("Finish what a crash or Ctrl-C left open", "resume")],
    };

    type Output = ResumedOperations;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.wait.options(context)?;
        if context.asks_before_resuming && !is_anything_approved(context).await? {
            return Ok(ResumedOperations { operations: Vec::new(), is_any_in_other_hands: false });
        }
        let operations = context.purser.resume(context.host, &options).await?;
        for lease in operations.iter().filter_map(|resumed| resumed.error.as_ref()?.lease()) {
            context.recall_name(lease).await;
        }
        let is_any_in_other_hands = operations.is_empty() && context.purser.resume_prompt().await?.is_some();
        Ok(ResumedOperations { operations, is_any_in_other_hands })
    }

    fn text(&self, output: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if output.operations.is_empty() && !output.is_any_in_other_hands {
            screen.say("There is nothing to resume.");
        }
        for Resumed { operation_id, description, outcome, result, error, .. } in &output.operations {
            let id = if context.is_verbose() { format!("{operation_id}: ") } else { String::new() };
            screen.data(format!("{id}{description}: {}", describe_outcome(*outcome)));
            if let Some(result) = result {
                result.urls.iter().for_each(|url| screen.data(format!("  {url}")));
                result.warnings.iter().for_each(|warning| screen.warn(warning));
            }
            if matches!((outcome, error), (Some(Outcome::Dropped | Outcome::Failed), None)) {
                screen.warn("that attempt had no effect; if you still want it, run it again");
            }
        }
        screen
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.operations.iter().flat_map(|resumed| &resumed.result).flat_map(|result| result.urls.clone()).collect()
    }

    fn trouble(output: &Self::Output, context: &Context<'_>) -> Option<Failure> {
        let troubled = output.operations.iter().filter(|resumed| match resumed.outcome {
            Some(Outcome::Done) => false,
            outcome => outcome.is_none() || resumed.error.is_some(),
        });
        // One that is still open matters more than one that failed.
        let worst = troubled.min_by_key(|resumed| resumed.outcome.is_some())?;
        Some(failure_of(worst, context).detail("operations", output))
    }
}

/// Asks until the answer is about what is open now, since more may be interrupted while a question waits.
async fn is_anything_approved(context: &Context<'_>) -> Result<bool, Error> {
    let mut approved = None;
    loop {
        let Some(prompt) = context.purser.resume_prompt().await? else { return Ok(false) };
        if approved.as_ref() == Some(&prompt) {
            return Ok(true);
        }
        if !context.unless_aborted(context.host.on_question(&prompt)).await?? {
            return Err(Error::new(ErrorKind::Declined, "declined; the interrupted work stays as it is"));
        }
        approved = Some(prompt);
    }
}

fn failure_of(resumed: &Resumed, context: &Context<'_>) -> Failure {
    let id = &resumed.operation_id;
    let error = resumed.error.clone().unwrap_or_else(|| {
        Error::new(ErrorKind::JournalFailed, format!("the record of operation {id} could not be closed"))
    });
    let has_lease = error.lease().is_some();
    let failure = context.advise(error.into());
    if resumed.outcome.is_some() {
        return failure.with_ending(Ending::Failed);
    }
    let failure = failure.with_ending(Ending::Unfinished);
    match context.dialect.chore(&Chore::Abandon(id.clone())) {
        Some(abandon) if !has_lease => failure.hint(abandon),
        _ => failure,
    }
}
