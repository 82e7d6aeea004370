//! How a hint names a function or an option in JavaScript.

use purser_operations::{Argument, Chore, Dialect, Suggestion};
use serde_json::Value;

use crate::names::camel_case;

pub(crate) struct JavaScript;

impl Dialect for JavaScript {
    fn command(&self, suggestion: &Suggestion) -> String {
        let function = camel_case(suggestion.declaration.name);
        let entry = |(key, value): (String, Value)| format!("{}: {value}", camel_case(&key));
        let entries: Vec<_> = suggestion.json().into_iter().map(entry).collect();
        if entries.is_empty() {
            format!("`{function}()`")
        } else {
            format!("`{function}({{ {} }})`", entries.join(", "))
        }
    }

    fn argument(&self, argument: &Argument) -> String {
        let key = camel_case(argument.name);
        match &argument.value {
            Some(value) => format!("`{key}: {}`", Value::from(value.as_str())),
            None => format!("`{key}`"),
        }
    }

    fn chore(&self, chore: &Chore) -> Option<String> {
        let advice = match chore {
            Chore::MakeWallet => "pass a `signer` in the options",
            Chore::AcceptRisk(risk) => return Some(format!("`acceptRisks: [\"{risk}\"]` accepts it")),
            Chore::SkipImageCheck => "`imageCheck: false` skips this check",
            Chore::ChangeNode => "`network.rpcUrl` names the node",
            Chore::ChangeGasPrice => "`network.gasPrice` sets the price",
            Chore::ChangeGasLimit => "`network.maxGas` sets the limit",
            Chore::ChangeLimits => "limits are in the option `limits`",
            Chore::SetJournalAside => {
                "restore it from a backup; or stop what uses it, wait two minutes for any transaction to land or \
                 expire, move it aside whole, and check the wallet's leases"
            }
            Chore::FundAccount(..) | Chore::ListAccounts => {
                return Some(chore.with_program(|words| format!("`purser {words}` in a terminal")));
            }
            Chore::UseSeparateAccount => "`purser account new` in a terminal sets one up, and `accountKey` acts as it",
            // The command line has a wallet and a journal of its own, so it cannot do these for a program.
            Chore::AskFaucet | Chore::Abandon(_) => return None,
        };
        Some(advice.to_owned())
    }
}
