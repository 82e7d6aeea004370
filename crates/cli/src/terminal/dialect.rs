//! How a hint names a command or a flag in a terminal.

use purser_operations::{Argument, Chore, Dialect, Suggestion};

use super::Terminal;
use crate::wiring::NetworkName;

impl Terminal<'_> {
    /// A command to suggest, on the same network and as the same account as this one.
    pub(crate) fn command_line(&self, words: &str) -> String {
        format!("`purser {words}{}{}`", self.account_flag, self.network_flag)
    }

    /// One for the wallet. An account's wallet may be on another machine, with another default network.
    fn wallet_command_line(&self, words: &str) -> String {
        match (self.purser.acting_account(), NetworkName::of_public_chain(&self.purser.network().chain_id)) {
            (Some(_), Some(name)) => format!("`purser {words} --network {name}`"),
            _ => format!("`purser {words}{}`", self.network_flag),
        }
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
            Chore::AskFaucet | Chore::FundAccount(..) | Chore::UseSeparateAccount | Chore::ListAccounts => {
                chore.with_program(|words| self.wallet_command_line(words))
            }
            _ => chore.with_program(|words| self.command_line(words)),
        })
    }
}
