//! How a hint names the prompt to send to the `manifest` kind.

use purser_operations::{Argument, Chore, Dialect, Suggestion};

pub(crate) struct PromptDialect;

impl Dialect for PromptDialect {
    fn command(&self, suggestion: &Suggestion) -> String {
        format!("`{}`", suggestion.words())
    }

    fn argument(&self, argument: &Argument) -> String {
        format!("`{}`", argument.words())
    }

    fn chore(&self, chore: &Chore) -> Option<String> {
        match chore {
            // Approving a card accepts its risks.
            Chore::AcceptRisk(_) => None,
            _ => Some(chore.with_program(|words| format!("`purser {words}` in a terminal"))),
        }
    }
}
