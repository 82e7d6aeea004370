//! How a hint names a command or a flag in a terminal.

use purser_operations::{Argument, Chore, Dialect, Suggestion};

use super::Terminal;

impl Terminal<'_> {
    /// A command to suggest, on the same network as this one.
    pub(super) fn command_line(&self, words: &str) -> String {
        format!("`purser {words}{}`", self.network_flag)
    }
}

impl Dialect for Terminal<'_> {
    fn command(&self, suggestion: &Suggestion) -> String {
        self.command_line(&suggestion.words())
    }

    fn argument(&self, argument: &Argument) -> String {
        format!("`{}`", argument.words())
    }

    fn chore(&self, chore: &Chore) -> Option<String> {
        Some(match chore {
            // One wallet and one journal serve every network.
            Chore::MakeWallet | Chore::SetJournalAside => chore.with_program(|words| format!("`purser {words}`")),
            _ => chore.with_program(|words| self.command_line(words)),
        })
    }
}
