//! A host that says yes unless it is scripted otherwise, and remembers what it was shown.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Error, ErrorKind, Failure, FlowHooks, PartialFailure, Plan, Progress, Prompt, Recovery,
    RecoveryOption, SecretName, SecretValue, Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};
use serde::Serialize;
use serde_json::{Value, json};

/// The hooks that are waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    ResolveSku,
    Plan,
    Confirm,
    Failure,
}

type Action = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Host {
    verdicts: Mutex<VecDeque<Verdict>>,
    actions: Mutex<Vec<(Hook, Action)>>,
    declines: bool,
    pick: Option<SkuUuid>,
    recovery: Option<Recovery>,
    hangs_in: Option<Hook>,
    fails_in: Option<Hook>,
    observers_panic: bool,
    secret: Option<&'static str>,
    seen: Mutex<Seen>,
}

#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) asked: Vec<Hook>,
    pub(crate) plans: Vec<Plan>,
    pub(crate) prompts: Vec<Prompt>,
    pub(crate) secrets_asked: Vec<String>,
    pub(crate) candidates: Vec<Sku>,
    pub(crate) offered: Vec<Recovery>,
    pub(crate) events: Vec<Value>,
    pub(crate) failures: Vec<Value>,
    pub(crate) completions: Vec<Value>,
}

impl Host {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Gives these verdicts on the first plans.
    pub(crate) fn answering(self, verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        Self { verdicts: Mutex::new(verdicts.into_iter().collect()), ..self }
    }

    pub(crate) fn declining(self) -> Self {
        Self { declines: true, ..self }
    }

    pub(crate) fn picking(self, sku: SkuUuid) -> Self {
        Self { pick: Some(sku), ..self }
    }

    /// Gives this value for each secret that it is asked for.
    pub(crate) fn knowing(self, secret: &'static str) -> Self {
        Self { secret: Some(secret), ..self }
    }

    pub(crate) fn recovering(self, recovery: Recovery) -> Self {
        Self { recovery: Some(recovery), ..self }
    }

    /// Acts once, while this hook is being asked.
    pub(crate) fn during(self, hook: Hook, action: impl FnOnce() + Send + 'static) -> Self {
        self.actions.lock().unwrap().push((hook, Box::new(action)));
        self
    }

    pub(crate) fn hanging_in(self, hook: Hook) -> Self {
        Self { hangs_in: Some(hook), ..self }
    }

    pub(crate) fn failing_in(self, hook: Hook) -> Self {
        Self { fails_in: Some(hook), ..self }
    }

    pub(crate) fn with_panicking_observers(self) -> Self {
        Self { observers_panic: true, ..self }
    }

    pub(crate) fn seen(&self) -> Seen {
        self.notes().clone()
    }

    /// The `kind` of each progress event.
    pub(crate) fn kinds(&self) -> Vec<String> {
        self.notes().events.iter().map(|event| event["kind"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        self.notes().events.iter().filter(|event| event["kind"] == kind).cloned().collect()
    }

    fn notes(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    async fn ask(&self, hook: Hook) -> Result<(), Error> {
        self.notes().asked.push(hook);
        let due: Vec<_> = self.actions.lock().unwrap().extract_if(.., |(wanted, _)| *wanted == hook).collect();
        due.into_iter().for_each(|(_, action)| action());
        if self.hangs_in == Some(hook) {
            std::future::pending::<()>().await;
        }
        match self.fails_in == Some(hook) {
            true => Err(Error::new(ErrorKind::ApprovalNeeded, "the terminal is gone")),
            false => Ok(()),
        }
    }

    async fn confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.notes().prompts.push(prompt.clone());
        self.ask(Hook::Confirm).await.map(|()| !self.declines)
    }

    fn observe(&self, list: fn(&mut Seen) -> &mut Vec<Value>, what: impl Serialize) {
        list(&mut self.notes()).push(json!(what));
        assert!(!self.observers_panic, "this observer fails on purpose");
    }
}

#[async_trait]
impl DeployHooks for Host {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        self.notes().plans.push(plan.clone());
        self.ask(Hook::Plan).await?;
        Ok(self.verdicts.lock().unwrap().pop_front().unwrap_or(Verdict::Confirm))
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        self.confirm(recap).await
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        self.notes().candidates = candidates.to_vec();
        self.ask(Hook::ResolveSku).await.map(|()| self.pick)
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        self.notes().failures.push(json!(failure));
        self.notes().offered = options.iter().map(|option| option.id).collect();
        self.ask(Hook::Failure).await.map(|()| self.recovery)
    }

    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.notes().secrets_asked.push(name.to_string());
        self.secret.map(SecretValue::new).transpose()
    }

    fn on_progress(&self, event: &Progress) {
        self.observe(|seen| &mut seen.events, event);
    }

    fn on_complete(&self, result: &DeployResult) {
        self.observe(|seen| &mut seen.completions, result);
    }
}

#[async_trait]
impl<R: Serialize> FlowHooks<R> for Host {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.confirm(prompt).await
    }

    fn on_progress(&self, event: &Progress) {
        self.observe(|seen| &mut seen.events, event);
    }

    fn on_complete(&self, result: &R) {
        self.observe(|seen| &mut seen.completions, result);
    }

    fn on_failure(&self, failure: &Failure) {
        self.observe(|seen| &mut seen.failures, failure);
    }
}
