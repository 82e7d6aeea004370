//! The host that is a person at a terminal, or the flags that they passed.

pub(crate) mod ask;
mod dialect;
mod edit;
mod host;
mod progress;
mod secrets;
mod signals;

use progress::Reporter;
pub(crate) use progress::Verbosity;
use purser_core::{Error, Policy, Purser, Recovery, RiskKind};
use purser_operations::{Context, Folder, SourceSlot, text::Detail};
use purser_protocol::{Address, Coin};
use signals::Stop;

use crate::{Globals, failure::Failure, input, output};

/// Who answers a flow's questions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Approver {
    Person,
    Flags,
    Nobody,
}

pub(crate) struct Terminal<'a> {
    purser: &'a Purser,
    approver: Approver,
    policy: Policy,
    accepted: Vec<RiskKind>,
    recoveries: Vec<Recovery>,
    detail: Detail,
    folder: Folder,
    /// Whether a model chose the call, and so the names of its secrets.
    is_models_call: bool,
    source: SourceSlot,
    reporter: Reporter,
    stop: Stop,
    /// How this network is named in a command that a message suggests.
    network_flag: String,
    /// The same for the account.
    account_flag: String,
}

impl<'a> Terminal<'a> {
    pub(crate) fn new(purser: &'a Purser, globals: &Globals) -> Self {
        Self {
            purser,
            approver: match (globals.yes, ask::has_terminal()) {
                (true, _) => Approver::Flags,
                (false, true) => Approver::Person,
                (false, false) => Approver::Nobody,
            },
            policy: globals.accept_risk.iter().copied().fold(Policy::approve(), Policy::accept_risk),
            accepted: globals.accept_risk.clone(),
            recoveries: Vec::new(),
            detail: if globals.verbose { Detail::Verbose } else { Detail::Brief },
            folder: input::folder(),
            is_models_call: false,
            source: SourceSlot::default(),
            reporter: Reporter::new(),
            stop: Stop::default(),
            network_flag: globals.network.map(|name| format!(" --network {name}")).unwrap_or_default(),
            account_flag: match (&globals.account, purser.acting_account()) {
                (Some(name), Some(_)) => format!(" --account {name}"),
                _ => String::new(),
            },
        }
    }

    /// Lets `--yes` buy the amounts that the command line states.
    pub(crate) fn funding(self, amounts: Vec<Coin>) -> Self {
        Self { policy: amounts.into_iter().fold(self.policy, Policy::fund_up_to), ..self }
    }

    /// Lets `--yes` send the amount that the command line states, to the address that it states.
    pub(crate) fn sending(self, to: &Address, amount: &Coin) -> Self {
        Self { policy: self.policy.send_up_to(to, amount), ..self }
    }

    pub(crate) fn recovering(self, choices: Vec<Recovery>) -> Self {
        Self { policy: self.policy.recover_by(choices.clone()), recoveries: choices, ..self }
    }

    /// For a call that a model chose. Its files come from `folder`, and each is named in the plan.
    pub(crate) fn for_a_models_call(self, folder: Folder) -> Self {
        let detail = if self.detail == Detail::Verbose { Detail::Verbose } else { Detail::BriefWithSources };
        Self { folder, detail, is_models_call: true, ..self }
    }

    /// Whether Ctrl-C has been pressed.
    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.abort().is_aborted()
    }

    /// A context whose call Ctrl-C stops, once [`Terminal::run`] runs it.
    pub(crate) fn context(&self) -> Context<'_> {
        Context::new(self.purser, self, self, self.stop.abort())
            .with_detail(self.detail)
            .with_folder(&self.folder)
            .sharing_source(self.source.clone())
    }

    /// Runs work to its end. The outer error is a second Ctrl-C, which does not wait for that.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let outcome = self.stop.watch(work, &self.reporter).await;
        self.reporter.pause();
        outcome.ok_or_else(|| signals::left_early(self.reporter.has_sent(), &self.command_line("resume")))
    }

    /// Runs a flow that is no operation.
    pub(crate) async fn finish<T>(&self, flow: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        self.explained(self.run(flow).await?).await
    }

    /// Adds the command that comes next to an error.
    pub(crate) async fn explained<T>(&self, outcome: Result<T, Error>) -> Result<T, Failure> {
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(self.context().explain(error).await.into()),
        }
    }

    /// Waits, within [`Terminal::run`]. It answers false, at once, after Ctrl-C.
    pub(crate) async fn rest(&self, time: std::time::Duration) -> bool {
        self.stop.unless_stopped(tokio::time::sleep(time)).await.is_some()
    }

    /// One line from the person; none after Ctrl-C or Ctrl-D.
    async fn ask(&self, question: &str) -> Option<String> {
        self.reporter.pause();
        self.stop.unless_stopped(ask::line(question)).await.flatten()
    }

    /// Asks until the answer is one of `words`, or a first letter of one. An empty answer is none.
    async fn choose(&self, question: &str, words: &[&'static str]) -> Option<&'static str> {
        loop {
            let answer = self.ask(question).await.filter(|answer| !answer.is_empty())?.to_lowercase();
            match words.iter().find(|word| **word == answer || word[..1] == answer) {
                Some(word) => return Some(word),
                None => output::say(format!("Answer one of: {}.", words.join(", "))),
            }
        }
    }

    /// Lists `choices` and asks for the number of one. An empty answer is none.
    async fn pick(&self, question: &str, choices: &[String]) -> Option<usize> {
        self.reporter.pause();
        choices.iter().zip(1..).for_each(|(choice, number)| output::say(format!("  {number}. {choice}")));
        loop {
            let answer = self.ask(question).await.filter(|answer| !answer.is_empty())?;
            match answer.parse::<usize>() {
                Ok(number) if (1..=choices.len()).contains(&number) => return Some(number - 1),
                _ => output::say(format!("Answer with a number from 1 to {}.", choices.len())),
            }
        }
    }
}
