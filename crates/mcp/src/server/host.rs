//! The host whose questions are forms. It hands them to whichever request is waiting on its call.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use purser_core::{
    DenomMap, DeployHooks, Error, ErrorKind, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};
use rmcp::model::LoggingLevel;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::forms::{self, Form, Stakes};
use crate::{Failure, Output, Toolbox, arguments::invalid};

pub(super) enum Event {
    Progress(Box<Progress>),
    Log(LoggingLevel, Value),
    Question(Form, oneshot::Sender<Answer>),
    Done(Result<Output, Failure>),
}

/// A form's fields, or why there are none.
pub(super) type Answer = Result<Value, Dismissal>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Dismissal {
    Decline,
    Cancel,
    Timeout,
    /// The request was cancelled, or the client has gone.
    ConnectionClosed,
    Unknown,
}

impl Dismissal {
    pub(super) fn read(mut result: Value) -> Answer {
        match result["action"].as_str() {
            Some("accept") => Ok(result["content"].take()),
            Some("decline") => Err(Self::Decline),
            Some("cancel") => Err(Self::Cancel),
            _ => Err(Self::Unknown),
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Decline => "the form was declined",
            Self::Cancel => "the form was closed",
            Self::Timeout => "the form was not answered in time",
            Self::ConnectionClosed => "the call ended before the form was answered",
            Self::Unknown => "the client could not show the form",
        }
    }
}

pub(super) struct Host {
    toolbox: Arc<Toolbox>,
    events: mpsc::UnboundedSender<Event>,
    /// What the plan's form has had a yes to, which the recap after it does not ask again.
    accepted: Mutex<Stakes>,
    has_unoffered_choice: AtomicBool,
}

impl Host {
    pub(super) fn new(toolbox: Arc<Toolbox>, events: mpsc::UnboundedSender<Event>) -> Self {
        Self { toolbox, events, accepted: Mutex::default(), has_unoffered_choice: AtomicBool::new(false) }
    }

    /// Reports the end of the call, after whatever a client that stopped listening must still hear.
    pub(super) fn finish(&self, mut outcome: Result<Output, Failure>) {
        if let Err(Failure { error, envelope }) = &mut outcome {
            match error.kind() {
                ErrorKind::Interrupted(_) if error.is_partial() || error.unfinished().is_some() => {
                    let mut data = json!({"kind": "deploy_cancelled_after_broadcast", "code": error.code()});
                    data.as_object_mut().into_iter().for_each(|data| data.extend(error.details()));
                    self.send(Event::Log(LoggingLevel::Warning, data));
                }
                ErrorKind::Interrupted(_) | ErrorKind::Recovered(_) => {}
                ErrorKind::Declined | ErrorKind::ApprovalNeeded | ErrorKind::InvalidInput => {}
                _ => self
                    .send(Event::Log(LoggingLevel::Error, json!({"kind": "failure", "reason": envelope["message"]}))),
            }
            // The flow's own failure has the evidence, and is kept; only the blame moves.
            if self.has_unoffered_choice.load(Ordering::Relaxed) {
                envelope["code"] = "INVALID_CONFIG".into();
            }
        }
        self.send(Event::Done(outcome));
    }

    fn send(&self, event: Event) {
        // With nobody listening, the flow has been told to stop, and the journal has the rest.
        _ = self.events.send(event);
    }

    fn denoms(&self) -> Result<DenomMap, Error> {
        Ok(self.toolbox.purser()?.network().denoms.clone())
    }

    async fn put(&self, form: Form) -> Answer {
        let (sender, answer) = oneshot::channel();
        self.send(Event::Question(form, sender));
        answer.await.unwrap_or(Err(Dismissal::ConnectionClosed))
    }

    fn warn_of_silence(&self, dismissal: Dismissal, callback: &str, default: &str) {
        let data = json!({
            "kind": "elicit_timeout",
            "callback": callback,
            "dismissed_action": dismissal,
            "applied_default": default,
            "reason": dismissal.reason(),
        });
        self.send(Event::Log(LoggingLevel::Warning, data));
    }

    /// Asks a question that comes before any payment, where anything but an answer ends the flow.
    async fn ask(&self, form: Form, callback: &str, default: &str) -> Result<Value, Error> {
        self.put(form).await.map_err(|dismissal| {
            if !matches!(dismissal, Dismissal::Decline | Dismissal::Cancel) {
                self.warn_of_silence(dismissal, callback, default);
            }
            Error::new(ErrorKind::Declined, format!("{}; nothing was sent", dismissal.reason()))
        })
    }
}

#[async_trait]
impl DeployHooks for Host {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        let (denoms, stakes) = (self.denoms()?, Stakes { risks: plan.risks.clone(), funding: plan.funding.clone() });
        let answer = self.ask(Form::plan(plan, &stakes, &denoms), "onPlan", "cancel").await?;
        let verdict = forms::verdict(&answer)?;
        if matches!(verdict, Verdict::Confirm) {
            stakes.require_consent(&answer, &denoms)?;
            *self.accepted.lock().unwrap_or_else(PoisonError::into_inner) = stakes;
        }
        Ok(verdict)
    }

    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        let accepted = std::mem::take(&mut *self.accepted.lock().unwrap_or_else(PoisonError::into_inner));
        let stakes = Stakes {
            risks: prompt.risks.iter().filter(|risk| !accepted.risks.contains(risk)).cloned().collect(),
            funding: if prompt.funding == accepted.funding { Vec::new() } else { prompt.funding.clone() },
        };
        let denoms = self.denoms()?;
        let answer = self.ask(Form::confirm(&prompt.text, &stakes, &denoms), "onConfirm", "no").await?;
        if answer["verdict"] != "yes" {
            return Ok(false);
        }
        stakes.require_consent(&answer, &denoms).map(|()| true)
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        forms::sku(&self.ask(Form::sku(candidates, &self.denoms()?), "onResolveSku", "cancel").await?).map(Some)
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let dismissal = match self.put(Form::recovery(&failure.reason, options)).await {
            Ok(answer) => {
                let choice = forms::recovery(&answer, options);
                self.has_unoffered_choice.store(choice.is_none(), Ordering::Relaxed);
                return choice.map(Some).ok_or_else(|| invalid("the form's `choice` was not on offer"));
            }
            Err(dismissal) => dismissal,
        };
        // Salvaging gives the domain up. A call that was cut short must lose nothing, so it is left to be repeated.
        let is_salvaged = dismissal != Dismissal::ConnectionClosed
            && options.iter().any(|option| option.id == Recovery::SalvageWithoutDomain);
        let data = json!({
            "kind": "recovery_dismissed",
            "dismissed_action": dismissal,
            "applied_default": if is_salvaged { "salvage_without_domain" } else { "leave_to_resume" },
            "lease_uuid": failure.lease_uuid,
            "reason": dismissal.reason(),
        });
        self.send(Event::Log(LoggingLevel::Warning, data));
        Ok(is_salvaged.then_some(Recovery::SalvageWithoutDomain))
    }

    fn on_progress(&self, event: &Progress) {
        self.send(Event::Progress(Box::new(event.clone())));
    }
}
