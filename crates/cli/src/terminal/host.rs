//! The terminal's answers to an operation's questions.

use async_trait::async_trait;
use purser_core::{
    DeployHooks, Error, ErrorKind, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, Risk, RiskKind,
    SecretName, SecretValue, Verdict,
};
use purser_operations::{
    Host,
    text::{Screen, plan_screen, question_screen, size_choice, verb_of},
};
use purser_protocol::{Coin, SkuUuid, chain::Sku};

use super::{Approver, Terminal};
use crate::{failure::Failure, output};

#[async_trait]
impl DeployHooks for Terminal<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        self.show_before_asking(&plan_screen(plan, self.context().view()));
        if self.approver == Approver::Person {
            return self.ask_about(plan).await;
        }
        self.judge_by_flags(self.policy.on_plan(plan).await.map(drop), &plan.risks, &plan.funding)?;
        Ok(Verdict::Confirm)
    }

    /// The plan has shown all that the recap says, so only what is grave is asked again.
    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        match self.approver {
            Approver::Person => Ok(self.insist(recap).await),
            _ => self.policy.on_confirm(recap).await,
        }
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        if self.approver != Approver::Person {
            return Ok(None);
        }
        self.reporter.pause();
        output::say("Several offers have that name:");
        let choices: Vec<_> = candidates.iter().map(|sku| size_choice(sku, &self.purser.network().denoms)).collect();
        Ok(self.pick("Which one? (Enter cancels): ", &choices).await.map(|index| candidates[index].sku_uuid))
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let written = self.policy.on_failure(failure, options).await?;
        if written.is_none() && !self.recoveries.is_empty() {
            self.reporter.pause();
            let caution = if failure.may_be_running { "; a lease whose app may be running is not ended" } else { "" };
            output::warn(format!("no choice of --recover applies here{caution}"));
        }
        if written.is_some() || self.approver != Approver::Person {
            return Ok(written);
        }
        let mut reason = Screen::default();
        reason.say(&failure.reason);
        self.show_before_asking(&reason);
        let choices: Vec<_> =
            options.iter().map(|option| format!("{}: {}", option.label, option.description)).collect();
        let choice = self.pick("What now? (Enter leaves it to be resumed): ", &choices).await;
        Ok(choice.map(|index| options[index].id))
    }

    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.first_value_of(name)
    }

    fn on_progress(&self, event: &Progress) {
        self.reporter.show(event, self.context().view());
    }
}

#[async_trait]
impl Host for Terminal<'_> {
    async fn read_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.new_value_of(name).map(Some)
    }

    async fn on_unfinished_work(&self, prompt: &Prompt) -> Result<bool, Error> {
        output::say("Earlier work is unfinished. This may finish some of it first, and asks again for anything new.");
        self.on_question(prompt).await
    }

    async fn on_question(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.show_before_asking(&question_screen(prompt, self.context().view()));
        if self.approver == Approver::Person {
            let is_agreed = self.choose("Go ahead? [y]es, [N]o: ", &["yes", "no"]).await == Some("yes");
            return Ok(is_agreed && self.insist(prompt).await);
        }
        let verdict = purser_core::FlowHooks::<()>::on_confirm(&self.policy, prompt).await.map(drop);
        // `credit fund` states its amount as an argument, and so needs no --fund.
        let mut purchase = prompt.clone();
        purchase.risks.clear();
        let is_stated = self.policy.on_confirm(&purchase).await.is_ok();
        let funding = if is_stated { &[][..] } else { &prompt.funding };
        self.judge_by_flags(verdict, &prompt.risks, funding).map(|()| true)
    }
}

impl Terminal<'_> {
    fn show_before_asking(&self, screen: &Screen) {
        self.reporter.pause();
        output::show_remarks(screen);
        output::say("");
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
        let risks = self.unaccepted(risks).into_iter().map(|name| format!("--accept-risk {name}"));
        let fund =
            funding.iter().map(|coin| format!("--fund {}", self.purser.network().denoms.format(coin).replace(' ', "")));
        let flags = distinct(yes.into_iter().chain(risks).chain(fund));
        Err(refusal.hint(format!("to approve it, run it again with {}", flags.join(" "))))
    }

    fn unaccepted(&self, risks: &[Risk]) -> Vec<RiskKind> {
        risks.iter().map(|risk| risk.name).filter(|name| !self.accepted.contains(name)).collect()
    }

    /// After a first yes, real money or a risk takes a second one, typed in full.
    async fn insist(&self, prompt: &Prompt) -> bool {
        let risks = self.unaccepted(&prompt.risks).into_iter().map(|name| format!("accepts the risk `{name}`"));
        let spends = self.purser.network().is_mainnet && !prompt.fee_ceiling.is_empty();
        let stakes = distinct(spends.then(|| "spends real money".to_owned()).into_iter().chain(risks));
        if stakes.is_empty() {
            return true;
        }
        let answer = self.ask(&format!("This {}. Type yes to go on: ", stakes.join(" and "))).await;
        answer.is_some_and(|answer| answer.eq_ignore_ascii_case("yes"))
    }

    async fn ask_amounts(&self) -> Option<Vec<Coin>> {
        let answer = self.ask("How much credit, such as 5 PWR? ").await.filter(|answer| !answer.is_empty())?;
        let amounts = answer.split('+').map(|amount| self.purser.network().denoms.parse(amount.trim()));
        amounts.collect::<Result<_, _>>().inspect_err(|error| Failure::from(error.clone()).print()).ok()
    }

    async fn ask_about(&self, plan: &Plan) -> Result<Verdict, Error> {
        let validity = plan.require_valid_manifest();
        let verb = verb_of(plan);
        let (question, words): (_, &[_]) = match (&validity, plan.funding_offer.is_empty()) {
            (Err(_), _) => ("This cannot be deployed. [e]dit, [Q]uit: ".to_owned(), &["edit", "quit", "no"]),
            (Ok(()), true) if plan.funding.is_empty() => {
                (format!("{verb}? [y]es, [e]dit, [N]o: "), &["yes", "edit", "no"])
            }
            (Ok(()), true) => {
                let amount = self.purser.network().denoms.format_all(&plan.funding);
                let question = format!(
                    "Buy {amount} of credit and {}? [y]es, another [a]mount, [e]dit, [N]o: ",
                    verb.to_lowercase()
                );
                (question, &["yes", "amount", "edit", "no"])
            }
            (Ok(()), false) => {
                let offer = self.purser.network().denoms.format_all(&plan.funding_offer);
                (format!("{verb}? [y]es, [f]und {offer} too, [e]dit, [N]o: "), &["yes", "fund", "edit", "no"])
            }
        };
        loop {
            match self.choose(&question, words).await {
                Some("yes") => return Ok(Verdict::Confirm),
                Some("fund") => return Ok(Verdict::Fund(plan.funding_offer.clone())),
                Some("amount") => {
                    if let Some(amounts) = self.ask_amounts().await {
                        return Ok(Verdict::Fund(amounts));
                    }
                }
                Some("edit") => {
                    if let Some(verdict) = self.edit().await {
                        return Ok(verdict);
                    }
                }
                _ => return validity.map(|()| Verdict::Cancel),
            }
        }
    }
}

/// A plan can raise one kind of risk several times, with others between.
fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    texts.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
