//! The host's callbacks as the core's hooks. A [`Policy`] answers for those that are absent.

use std::{cell::RefCell, rc::Rc};

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Derivation, DerivedImage, Error, ErrorKind, Failure, FlowHooks, PartialFailure, Plan,
    Policy, Progress, Prompt, Purser, Recovery, RecoveryOption, SecretName, SecretValue, Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    derived_images,
    host::{Host, parsed},
    outbound::{plain, result_to_js},
    settings::{Settings, invalid},
};

pub(crate) struct Callbacks {
    pub(crate) host: Host,
    purser: Rc<Purser>,
    policy: Policy,
    /// What `onPlan` last confirmed, which an absent `onConfirm` lets through.
    confirmed: RefCell<Option<Policy>>,
}

impl Callbacks {
    pub(crate) fn new(settings: &Settings, policy: Policy) -> Self {
        Self { host: settings.host.clone(), purser: settings.purser.clone(), policy, confirmed: RefCell::default() }
    }

    /// A callback's answer, or `None` if it is absent.
    async fn ask(&self, callback: &str, arguments: impl Serialize) -> Result<Option<Value>, Error> {
        if !self.host.has(callback) {
            return Ok(None);
        }
        let answer = self.host.ask(callback, plain(&arguments)).await.map_err(|thrown| {
            // What it threw may quote the spec, so that stays in `cause`.
            Error::new(ErrorKind::Declined, self.host.remember(format!("the `{callback}` callback failed"), thrown))
        })?;
        Ok(Some(parsed(&answer).unwrap_or_default()))
    }

    async fn confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        if let Some(answer) = self.ask("onConfirm", [prompt]).await? {
            return Ok(answer == "yes");
        }
        let policy = self.confirmed.borrow().clone().unwrap_or_else(|| self.policy.clone());
        DeployHooks::on_confirm(&policy, prompt).await
    }
}

#[async_trait(?Send)]
impl DeployHooks for Callbacks {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        self.confirmed.take();
        let Some(answer) = self.ask("onPlan", [plan]).await? else {
            return self.policy.on_plan(plan).await;
        };
        let verdict = Verdict::from_value(answer)?;
        if matches!(verdict, Verdict::Confirm) {
            let policy = plan.risks.iter().map(|risk| risk.name).fold(self.policy.clone(), Policy::accept_risk);
            self.confirmed.replace(Some(plan.funding.iter().cloned().fold(policy, Policy::fund_up_to)));
        }
        Ok(verdict)
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        self.confirm(recap).await
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let Some(answer) = self.ask("onResolveSku", [candidates]).await? else { return Ok(None) };
        let is_named = |sku: &&Sku| {
            answer["skuUuid"] == json!(sku.sku_uuid)
                && (answer["providerUuid"].is_null() || answer["providerUuid"] == json!(sku.provider_uuid))
        };
        let pick = candidates.iter().find(is_named).map(|sku| Some(sku.sku_uuid));
        pick.ok_or_else(|| {
            invalid("`onResolveSku` named none of the candidates").hint("answer with one's `{skuUuid, providerUuid}`")
        })
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let answer = self.ask("onFailure", (failure, options)).await?.filter(|answer| !answer.is_null());
        answer.map(|answer| answer["id"].as_str().unwrap_or_default().parse()).transpose()
    }

    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        match self.ask("onSecret", [name]).await? {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(value)) => SecretValue::new(value).map(Some),
            Some(_) => Err(invalid(format!("`onSecret` must answer with the text of {name}, or with nothing"))),
        }
    }

    async fn derive_image(&self, derivation: &Derivation) -> Result<DerivedImage, Error> {
        derived_images::derive(&self.host, &self.purser, derivation).await
    }

    fn on_progress(&self, event: &Progress) {
        self.host.tell("onProgress", plain(event));
    }

    fn on_complete(&self, result: &DeployResult) {
        self.host.tell("onComplete", plain(result));
    }
}

impl purser_operations::Host for Callbacks {}

/// Upstream's functions also tell `onComplete` and `onFailure` how they ended.
#[async_trait(?Send)]
impl<R: Serialize + 'static> FlowHooks<R> for Callbacks {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.confirm(prompt).await
    }

    fn on_progress(&self, event: &Progress) {
        DeployHooks::on_progress(self, event);
    }

    fn on_complete(&self, result: &R) {
        self.host.tell("onComplete", result_to_js(result, &self.host));
    }

    fn on_failure(&self, failure: &Failure) {
        self.host.tell("onFailure", plain(failure));
    }
}
