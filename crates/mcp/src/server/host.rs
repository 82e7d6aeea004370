//! The host whose questions are forms. It hands them to whichever request is waiting on its call.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use purser_core::{
    DenomMap, DeployHooks, Error, ErrorKind, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, Verdict,
};
use purser_operations::{
    Failure, Host,
    text::{Detail, Screen, View, plan_screen, question_screen},
};
use purser_protocol::{SkuUuid, chain::Sku};
use rmcp::model::LoggingLevel;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    forms::{self, Form, Stakes},
    run::Wanted,
};
use crate::{Connection, Tool, ToolDialect, envelope};

pub(super) enum Event {
    Progress(Box<Progress>),
    Log(LoggingLevel, Value),
    Question(Form, oneshot::Sender<FormAnswer>),
    /// The tool's result, or the envelope of its failure.
    Done(Result<Value, Value>),
}

/// A form's fields, or why there are none.
pub(super) type FormAnswer = Result<Value, Dismissal>;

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
    pub(super) fn read(mut result: Value) -> FormAnswer {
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

pub(super) struct FormHost {
    connection: Arc<Connection>,
    tool: &'static Tool,
    events: mpsc::UnboundedSender<Event>,
    /// What the plan's form has had a yes to, which the recap after it does not ask again.
    accepted: Mutex<Stakes>,
    has_unoffered_choice: AtomicBool,
}

impl FormHost {
    pub(super) fn new(connection: Arc<Connection>, tool: &'static Tool, events: mpsc::UnboundedSender<Event>) -> Self {
        Self { connection, tool, events, accepted: Mutex::default(), has_unoffered_choice: AtomicBool::new(false) }
    }

    /// Reports the end of the call.
    pub(super) fn finish(&self, wanted: &Wanted, outcome: Result<Value, Failure>) {
        self.send(Event::Done(outcome.map_err(|failure| {
            let mut envelope = envelope(&wanted.tool, &wanted.arguments, &failure);
            self.log_failure(failure.error(), &envelope["message"]);
            // Upstream answers a choice that was not on offer with this code. The flow's own failure is kept
            // otherwise, since it names the lease that is paid for.
            if self.has_unoffered_choice.load(Ordering::Relaxed) {
                envelope["code"] = "INVALID_CONFIG".into();
            }
            envelope
        })));
    }

    /// A client that has cancelled a call ignores its result, so only a log can tell it of a lease that exists.
    fn log_failure(&self, error: &Error, reason: &Value) {
        match error.kind() {
            ErrorKind::Interrupted(_) if error.is_partial() || error.unfinished().is_some() => {
                let mut data = json!({"kind": "deploy_cancelled_after_broadcast", "code": error.code()});
                data.as_object_mut().into_iter().for_each(|data| data.extend(error.details()));
                self.send(Event::Log(LoggingLevel::Warning, data));
            }
            ErrorKind::Interrupted(_) | ErrorKind::Recovered(_) => {}
            ErrorKind::Declined | ErrorKind::ApprovalNeeded | ErrorKind::InvalidInput => {}
            _ => self.send(Event::Log(LoggingLevel::Error, json!({"kind": "failure", "reason": reason}))),
        }
    }

    fn send(&self, event: Event) {
        // With nobody listening, the flow has been told to stop, and the journal has the rest.
        _ = self.events.send(event);
    }

    fn denoms(&self) -> Result<DenomMap, Error> {
        Ok(self.connection.purser()?.network().denoms.clone())
    }

    /// A form's message. Upstream's tools promise the library's own text, and the others show what a terminal does.
    fn message(&self, library_text: &str, screen: impl FnOnce(View<'_>) -> Screen) -> Result<String, Error> {
        if self.tool.translation.is_some() {
            return Ok(library_text.to_owned());
        }
        let purser = self.connection.purser()?;
        let view = View {
            network: purser.network(),
            account: purser.acting_account(),
            dialect: &ToolDialect(self.tool),
            detail: Detail::BriefWithSources,
        };
        Ok(screen(view).to_string())
    }

    async fn confirm(&self, message: &str, stakes: &Stakes) -> Result<bool, Error> {
        let denoms = self.denoms()?;
        let answer = self.ask(Form::confirm(message, stakes, &denoms), "onConfirm", "no").await?;
        if answer["verdict"] != "yes" {
            return Ok(false);
        }
        stakes.require_consent(&answer, &denoms).map(|()| true)
    }

    async fn put(&self, form: Form) -> FormAnswer {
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
impl DeployHooks for FormHost {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        let denoms = self.denoms()?;
        let stakes = Stakes { risks: plan.risks.clone(), funding: plan.funding.clone() };
        let message = self.message(&plan.text, |view| plan_screen(plan, view))?;
        let answer = self.ask(Form::plan(&message, &stakes, &denoms), "onPlan", "cancel").await?;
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
        self.confirm(&prompt.text, &stakes).await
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
                return choice.map(Some).ok_or_else(|| forms::invalid("the form's `choice` was not on offer"));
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

#[async_trait]
impl Host for FormHost {
    async fn on_question(&self, prompt: &Prompt) -> Result<bool, Error> {
        let message = self.message(&prompt.text, |view| question_screen(prompt, view))?;
        self.confirm(&message, &Stakes { risks: prompt.risks.clone(), funding: prompt.funding.clone() }).await
    }
}
