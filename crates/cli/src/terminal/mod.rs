//! The host that is a person at a terminal, or the flags that they passed.

mod advice;
pub(crate) mod ask;
mod deploy;
mod edit;
mod names;
mod progress;
mod signals;

use async_trait::async_trait;
pub(crate) use deploy::DeployHost;
use progress::Reporter;
pub(crate) use progress::Verbosity;
use purser_core::{
    DenomMap, Error, ErrorKind, FlowHooks, Network, Options, Policy, Progress, Prompt, Recovery, Risk, RiskKind,
};
use purser_protocol::Coin;
use signals::Stop;

use crate::{Globals, failure::Failure, output};

/// Who answers a flow's questions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Approver {
    Person,
    Flags,
    Nobody,
}

pub(crate) struct Terminal {
    approver: Approver,
    policy: Policy,
    accepted: Vec<RiskKind>,
    recoveries: Vec<Recovery>,
    is_mainnet: bool,
    has_faucet: bool,
    denoms: DenomMap,
    reporter: Reporter,
    stop: Stop,
    names: names::Names,
    /// How this network is named in a command that a message suggests.
    network_flag: String,
}

impl Terminal {
    pub(crate) fn new(globals: &Globals, network: &Network) -> Self {
        Self {
            approver: match (globals.yes, ask::has_terminal()) {
                (true, _) => Approver::Flags,
                (false, true) => Approver::Person,
                (false, false) => Approver::Nobody,
            },
            policy: globals.accept_risk.iter().copied().fold(Policy::approve(), Policy::accept_risk),
            accepted: globals.accept_risk.clone(),
            recoveries: Vec::new(),
            is_mainnet: network.is_mainnet,
            has_faucet: network.faucet_url.is_some(),
            denoms: network.denoms.clone(),
            reporter: Reporter::new(),
            stop: Stop::default(),
            names: names::Names::default(),
            network_flag: globals.network.map(|name| format!(" --network {name}")).unwrap_or_default(),
        }
    }

    /// Lets `--yes` buy an amount that the command line states.
    pub(crate) fn funding(self, amount: Coin) -> Self {
        Self { policy: self.policy.fund_up_to(amount), ..self }
    }

    pub(crate) fn recovering(self, choices: Vec<Recovery>) -> Self {
        Self { policy: self.policy.recover_by(choices.clone()), recoveries: choices, ..self }
    }

    /// Options whose call Ctrl-C stops, once [`Terminal::run`] runs it.
    pub(crate) fn options(&self) -> Options {
        Options::default().abort(self.stop.abort())
    }

    /// Runs a flow to its end. The outer error is a second Ctrl-C, which does not wait for that.
    pub(crate) async fn run<T>(&self, flow: impl Future<Output = T>) -> Result<T, Failure> {
        let outcome = self.stop.watch(flow, &self.reporter).await;
        self.reporter.pause();
        outcome.ok_or_else(|| signals::left_early(self.reporter.has_sent(), &self.command("resume")))
    }

    /// Runs a flow whose error needs only the usual advice.
    pub(crate) async fn finish<T>(&self, flow: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        self.run(flow).await?.map_err(|error| self.explain(error))
    }

    /// Runs a read that may show what it waits for. It has nothing to finish, so Ctrl-C just ends the process.
    pub(crate) async fn read<T>(&self, read: impl Future<Output = T>) -> T {
        let outcome = read.await;
        self.reporter.pause();
        outcome
    }

    /// Waits, within [`Terminal::run`]. It answers false, at once, after Ctrl-C.
    pub(crate) async fn rest(&self, time: std::time::Duration) -> bool {
        self.stop.unless_stopped(tokio::time::sleep(time)).await.is_some()
    }

    /// The answer when no person is asked. A refusal names every flag that is missing.
    fn judge_by_flags(&self, verdict: Result<(), Error>, risks: &[Risk], funding: &[Coin]) -> Result<(), Error> {
        let refusal = match (verdict, self.approver) {
            (Ok(()), Approver::Flags) => return Ok(()),
            (Err(error), _) if *error.kind() != ErrorKind::ApprovalNeeded => return Err(error),
            (Err(error), Approver::Flags) => error,
            _ => Error::new(ErrorKind::ApprovalNeeded, "this needs approval, and there is no terminal to ask on"),
        };
        let yes = (self.approver != Approver::Flags).then(|| "--yes".to_owned());
        let risks = self.unaccepted(risks).map(|risk| format!("--accept-risk {}", risk.name));
        let fund = funding.iter().map(|coin| format!("--fund {}", self.denoms.format(coin).replace(' ', "")));
        let flags = distinct(yes.into_iter().chain(risks).chain(fund));
        Err(refusal.hint(format!("to approve it, run it again with {}", flags.join(" "))))
    }

    fn unaccepted<'a>(&'a self, risks: &'a [Risk]) -> impl Iterator<Item = &'a Risk> {
        risks.iter().filter(|risk| !self.accepted.contains(&risk.name))
    }

    /// After a first yes, real money or a risk takes a second one, typed in full.
    async fn insist(&self, prompt: &Prompt) -> bool {
        let risks = self.unaccepted(&prompt.risks).map(|risk| format!("accepts the risk `{}`", risk.name));
        let spends = self.is_mainnet && !prompt.fee_ceiling.is_empty();
        let stakes = distinct(spends.then(|| "spends real money".to_owned()).into_iter().chain(risks));
        if stakes.is_empty() {
            return true;
        }
        let answer = self.ask(&format!("This {}. Type yes to go on: ", stakes.join(" and "))).await;
        answer.is_some_and(|answer| answer.eq_ignore_ascii_case("yes"))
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

/// A plan can raise one kind of risk several times, with others between.
fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    texts.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

#[async_trait]
impl<R> FlowHooks<R> for Terminal {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.reporter.pause();
        output::say(format!("\n{}\n", progress::highlighted(&prompt.text)));
        if self.approver != Approver::Person {
            let verdict = FlowHooks::<R>::on_confirm(&self.policy, prompt).await.map(drop);
            // `credit fund` states its amount as an argument.
            let mut purchase = prompt.clone();
            purchase.risks.clear();
            let is_stated = FlowHooks::<R>::on_confirm(&self.policy, &purchase).await.is_ok();
            let funding = if is_stated { &[][..] } else { &prompt.funding };
            return self.judge_by_flags(verdict, &prompt.risks, funding).map(|()| true);
        }
        Ok(self.choose("Go ahead? [y]es, [N]o: ", &["yes", "no"]).await == Some("yes") && self.insist(prompt).await)
    }

    fn on_progress(&self, event: &Progress) {
        self.reporter.show(event);
    }
}
