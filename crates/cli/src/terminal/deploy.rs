//! The terminal's part in a deploy.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use purser_core::{
    DenomMap, DeployHooks, Error, ErrorKind, PartialFailure, Plan, Progress, Prompt, Purser, Recovery, RecoveryOption,
    Verdict, spec::AppSpec,
};
use purser_protocol::{Coin, SkuUuid, chain::Sku};
use tokio::sync::Mutex;

use super::{Approver, Terminal, edit::Draft, progress::highlighted};
use crate::{commands::catalog, failure::Failure, output, source::Source};

pub(crate) struct DeployHost<'a> {
    terminal: &'a Terminal,
    purser: &'a Purser,
    /// Resuming has none.
    draft: Mutex<Option<Draft>>,
    /// Whether a choice among the offers for the app's own size was asked for, and not made.
    has_open_choice: AtomicBool,
}

impl<'a> DeployHost<'a> {
    pub(crate) fn new(terminal: &'a Terminal, purser: &'a Purser) -> Self {
        Self { terminal, purser, draft: Mutex::default(), has_open_choice: AtomicBool::new(false) }
    }

    pub(crate) fn editing(self, spec: AppSpec, source: Source) -> Self {
        Self { draft: Mutex::new(Some(Draft { spec, source })), ..self }
    }

    /// The spec as last edited.
    pub(crate) async fn spec(&self) -> Option<AppSpec> {
        self.draft.lock().await.as_ref().map(|draft| draft.spec.clone())
    }

    /// Says where in the spec, as last edited, an error lies.
    pub(crate) fn explain(self, error: Error) -> Failure {
        let mut failure = self.terminal.explain(error.clone());
        if matches!(error.kind(), ErrorKind::AmbiguousSize(..)) && self.has_open_choice.into_inner() {
            failure = failure.hint("or pass one of those skuUuid values as --size");
        }
        match self.draft.into_inner() {
            Some(draft) => draft.source.locate(&error, failure),
            None => failure,
        }
    }

    fn denoms(&self) -> &DenomMap {
        &self.purser.network().denoms
    }

    async fn choose_offer(&self, candidates: &[Sku]) -> Option<SkuUuid> {
        if self.terminal.approver != Approver::Person {
            return None;
        }
        self.terminal.reporter.pause();
        output::say("\nSeveral offers have that name:");
        let choices = catalog::choices(candidates, self.denoms());
        self.terminal.pick("Which one? (Enter cancels): ", &choices).await.map(|index| candidates[index].sku_uuid)
    }

    async fn ask_amounts(&self) -> Option<Vec<Coin>> {
        let answer = self.terminal.ask("How much credit, such as 5 PWR? ").await.filter(|answer| !answer.is_empty())?;
        let amounts = answer.split('+').map(|amount| self.denoms().parse(amount.trim()));
        amounts.collect::<Result<_, _>>().inspect_err(|error| Failure::from(error.clone()).print()).ok()
    }

    async fn ask_about(&self, plan: &Plan) -> Result<Verdict, Error> {
        let validity = plan.require_valid_manifest();
        let (question, words): (_, &[_]) = match (&validity, plan.funding_offer.is_empty()) {
            (Err(_), _) => ("This cannot be deployed. [e]dit, [Q]uit: ".to_owned(), &["edit", "quit", "no"]),
            (Ok(()), true) if plan.funding.is_empty() => {
                ("Deploy? [y]es, [e]dit, [N]o: ".to_owned(), &["yes", "edit", "no"])
            }
            (Ok(()), true) => {
                let amount = self.denoms().format_all(&plan.funding);
                let question = format!("Buy {amount} of credit and deploy? [y]es, another [a]mount, [e]dit, [N]o: ");
                (question, &["yes", "amount", "edit", "no"])
            }
            (Ok(()), false) => {
                let offer = self.denoms().format_all(&plan.funding_offer);
                (format!("Deploy? [y]es, [f]und {offer} too, [e]dit, [N]o: "), &["yes", "fund", "edit", "no"])
            }
        };
        loop {
            match self.terminal.choose(&question, words).await {
                Some("yes") => return Ok(Verdict::Confirm),
                Some("fund") => return Ok(Verdict::Fund(plan.funding_offer.clone())),
                Some("amount") => {
                    if let Some(amounts) = self.ask_amounts().await {
                        return Ok(Verdict::Fund(amounts));
                    }
                }
                Some("edit") => {
                    if let Some(draft) = &mut *self.draft.lock().await
                        && let Some(verdict) = draft.edit(self.terminal, self.purser).await
                    {
                        return Ok(verdict);
                    }
                }
                _ => return validity.map(|()| Verdict::Cancel),
            }
        }
    }
}

#[async_trait]
impl DeployHooks for DeployHost<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        let terminal = self.terminal;
        terminal.reporter.pause();
        output::say(format!("\n{}\n", highlighted(&plan.text)));
        if plan.require_valid_manifest().is_ok() {
            output::say(format!("{}\n", plan.recap));
        }
        if terminal.approver == Approver::Person {
            return self.ask_about(plan).await;
        }
        terminal.judge_by_flags(terminal.policy.on_plan(plan).await.map(drop), &plan.risks, &plan.funding)?;
        Ok(Verdict::Confirm)
    }

    /// The recap was shown with the plan, so only what is grave is asked again.
    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        match self.terminal.approver {
            Approver::Person => Ok(self.terminal.insist(recap).await),
            _ => DeployHooks::on_confirm(&self.terminal.policy, recap).await,
        }
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let choice = self.choose_offer(candidates).await;
        self.has_open_choice.store(choice.is_none(), Ordering::Relaxed);
        Ok(choice)
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let written = self.terminal.policy.on_failure(failure, options).await?;
        if written.is_none() && !self.terminal.recoveries.is_empty() {
            self.terminal.reporter.pause();
            let caution = if failure.may_be_running { "; a lease whose app may be running is not ended" } else { "" };
            output::warn(format!("no choice of --recover applies here{caution}"));
        }
        if written.is_some() || self.terminal.approver != Approver::Person {
            return Ok(written);
        }
        self.terminal.reporter.pause();
        output::say(format!("\n{}\n", failure.reason));
        let choices: Vec<_> =
            options.iter().map(|option| format!("{}: {}", option.label, option.description)).collect();
        let choice = self.terminal.pick("What now? (Enter leaves it to be resumed): ", &choices).await;
        Ok(choice.map(|index| options[index].id))
    }

    fn on_progress(&self, event: &Progress) {
        self.terminal.reporter.show(event);
    }
}
