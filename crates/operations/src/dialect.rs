//! How a hint names what to type, which differs from host to host.

use purser_core::{AccountNeed, OperationId, RiskKind};
use purser_protocol::{AccountName, Shared};
use serde_json::{Map, Value};

use crate::{Declaration, Operation};

/// The words of one host. Each answer is put into a sentence as it is, so it brings its own backticks.
pub trait Dialect: Shared {
    /// How to run an operation, such as `` `purser doctor blog` ``.
    fn command(&self, suggestion: &Suggestion) -> String;

    /// How to pass an argument to the operation in hand, such as `` `--size` ``.
    fn argument(&self, argument: &Argument) -> String;

    /// What to do about something that is no operation's business. Nothing, if it cannot be done in this host.
    fn chore(&self, chore: &Chore) -> Option<String> {
        Some(chore.with_program(|words| format!("`purser {words}` in a terminal")))
    }
}

/// An operation that a hint suggests, with its arguments.
#[derive(Clone, Debug)]
pub struct Suggestion {
    /// The operation.
    pub declaration: &'static Declaration,
    /// Its arguments. An app's name or id is called `app`.
    pub arguments: Vec<Argument>,
}

/// An argument in a hint.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Its key in JSON.
    pub name: &'static str,
    /// Its value, or a word in capitals that stands for one. A switch has none.
    pub value: Option<String>,
    /// Its long flag, or none if a command line gives it by its position.
    flag: Option<&'static str>,
}

/// Work that not every host can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chore {
    /// Making or importing a wallet.
    MakeWallet,
    /// Getting test tokens.
    AskFaucet,
    /// Giving an account credit or allowance.
    FundAccount(AccountName, AccountNeed),
    /// Setting up an account, and acting as it.
    UseSeparateAccount,
    /// Listing the wallet's accounts.
    ListAccounts,
    /// Raising a limit.
    ChangeLimits,
    /// Getting past a damaged journal.
    SetJournalAside,
    /// Giving up on an operation whose outcome cannot be learnt.
    Abandon(OperationId),
    /// Accepting a risk where nobody is asked.
    AcceptRisk(RiskKind),
    /// Turning the image check off.
    SkipImageCheck,
    /// Using another node.
    ChangeNode,
    /// Setting the gas price.
    ChangeGasPrice,
    /// Allowing a transaction more gas.
    ChangeGasLimit,
}

impl Suggestion {
    /// This operation, with no arguments.
    pub fn of<O: Operation>() -> Self {
        Self { declaration: O::DECLARATION, arguments: Vec::new() }
    }

    /// Adds an argument that a command line gives by its position.
    pub fn value(self, name: &'static str, value: impl Into<String>) -> Self {
        self.with(Argument { name, value: Some(value.into()), flag: None })
    }

    /// Adds an argument.
    pub fn with(mut self, argument: Argument) -> Self {
        self.arguments.push(argument);
        self
    }

    /// As a command line without the program's name, such as `ls --all`.
    pub fn words(&self) -> String {
        let arguments = self.arguments.iter().map(Argument::words);
        arguments.fold(self.declaration.command.to_owned(), |line, words| format!("{line} {words}"))
    }

    /// The arguments as an object.
    pub fn json(&self) -> Map<String, Value> {
        self.arguments.iter().map(|argument| (argument.name.to_owned(), argument.json())).collect()
    }
}

impl Argument {
    /// An argument by its name alone: a switch, or one whose value the sentence describes.
    pub fn named(name: &'static str) -> Self {
        Self { name, value: None, flag: Some(name) }
    }

    /// An argument with its value.
    pub fn set(name: &'static str, value: impl Into<String>) -> Self {
        Self { name, value: Some(value.into()), flag: Some(name) }
    }

    /// For an argument whose flag is not its key.
    pub fn with_flag(self, flag: &'static str) -> Self {
        Self { flag: Some(flag), ..self }
    }

    /// As on a command line, such as `--size docker-small`.
    pub fn words(&self) -> String {
        let flag = self.flag.map(|flag| format!("--{flag}"));
        flag.into_iter().chain(self.value.clone()).collect::<Vec<_>>().join(" ")
    }

    fn json(&self) -> Value {
        self.value.clone().map_or(Value::Bool(true), Value::from)
    }
}

impl Chore {
    /// How it is done with the `purser` program. `command` shows one of its command lines.
    pub fn with_program(&self, command: impl Fn(&str) -> String) -> String {
        match self {
            Self::MakeWallet => format!("run {}, or {}", command("wallet new"), command("wallet import")),
            Self::AskFaucet => format!("{} asks for test tokens", command("wallet faucet")),
            Self::FundAccount(name, need) => {
                let flag = if *need == AccountNeed::Credit { "--credit" } else { "--fees" };
                format!("the wallet's owner can run {}", command(&format!("account fund {name} {flag} AMOUNT")))
            }
            Self::UseSeparateAccount => {
                let new = command("account new staging --credit AMOUNT --fees AMOUNT");
                format!("{new} sets one up, and purser's flag `--account staging` acts as it")
            }
            Self::ListAccounts => format!("{} lists the accounts", command("account ls")),
            Self::ChangeLimits => "limits are under `[limits]` in config.toml".to_owned(),
            Self::AcceptRisk(risk) => format!("`--accept-risk {risk}` accepts it"),
            Self::SkipImageCheck => "purser's flag `--no-image-check` skips this check".to_owned(),
            Self::ChangeNode => "the variable COSMOS_RPC_URL names the node".to_owned(),
            Self::ChangeGasPrice => "the variable COSMOS_GAS_PRICE sets the price".to_owned(),
            Self::ChangeGasLimit => "the variable COSMOS_MAX_GAS sets the limit".to_owned(),
            Self::SetJournalAside => {
                format!("restore it from a backup, or run {}, which deletes nothing", command("journal set-aside"))
            }
            Self::Abandon(id) => {
                format!("if it can never be finished, {} closes its record", command(&format!("resume --abandon {id}")))
            }
        }
    }
}
