//! One `tools/call` request: relaying its call's events, in the way of the client's revision.

use std::sync::PoisonError;

use purser_core::{Error, ErrorKind, Progress};
use rmcp::{
    ErrorData, RoleServer, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
        InputRequiredResult, LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam,
    },
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::{Value, json};

use super::{
    NAME, Session, convert,
    forms::Form,
    host::{Dismissal, Event, FormAnswer},
    jobs,
    run::{Run, Wanted},
};
use crate::{envelope, toolbox};

/// The key of the one question in an `input_required` result.
const QUESTION: &str = "form";

pub(super) struct Request<'a> {
    session: &'a Session,
    context: RequestContext<RoleServer>,
    /// Whether the revision is one in which a server may send requests of its own.
    is_older: bool,
}

impl<'a> Request<'a> {
    pub(super) fn new(session: &'a Session, context: RequestContext<RoleServer>) -> Self {
        let is_older = context.protocol_version().is_none_or(|version| version.has_initialize());
        Self { session, context, is_older }
    }

    pub(super) async fn answer(&self, parameters: CallToolRequestParams) -> Result<CallToolResponse, ErrorData> {
        let Session { server, parked, .. } = self.session;
        let wanted = Wanted { tool: parameters.name.into_owned(), arguments: parameters.arguments.unwrap_or_default() };
        let refuse = |failure| Ok(result(Err(envelope(&wanted.tool, &wanted.arguments, &failure))));
        if wanted.tool == jobs::WAIT {
            return jobs::wait(server, &wanted.arguments).await.map_or_else(refuse, |reply| Ok(result(reply)));
        }
        let tool = match toolbox::find(&wanted.tool) {
            Ok(tool) => tool,
            Err(failure) => return refuse(failure),
        };
        if tool.asks_first() && !shows_forms(&self.context) {
            let client = self.context.client_info().map(|client| client.title.unwrap_or(client.name));
            let proposing = self.session.jobs.propose(server, tool, &wanted, client, self.context.ct.cancelled());
            return Box::pin(proposing).await.map_or_else(refuse, |reply| Ok(result(reply)));
        }
        let answer = parameters.input_responses.and_then(|mut answers| answers.remove(QUESTION)).map(Dismissal::read);
        let waiting = parameters.request_state.and_then(|handle| parked.take(&handle, &wanted));
        let run = match (waiting, answer) {
            (Some((run, question)), Some(answer)) => {
                _ = question.send(answer);
                run
            }
            (None, Some(Err(_))) => return refuse(Error::new(ErrorKind::Declined, "the form was dismissed").into()),
            // A yes to a question that has lapsed approves nothing, so the question is put again.
            _ => {
                parked.give_up(|other| *other == wanted);
                Run::start(server, tool, wanted)
            }
        };
        self.follow(run).await
    }

    async fn follow(&self, mut run: Run) -> Result<CallToolResponse, ErrorData> {
        let Session { server, parked, .. } = self.session;
        loop {
            let event = tokio::select! {
                biased;
                () = self.context.ct.cancelled(), if !run.abort.is_aborted() => {
                    run.abort.abort();
                    continue;
                }
                event = run.events.recv() => event,
            };
            match event
                .ok_or_else(|| ErrorData::internal_error("the tool stopped; `resume` finishes its work", None))?
            {
                Event::Done(outcome) => return Ok(result(outcome)),
                Event::Log(level, data) => self.log(level, data).await,
                Event::Progress(event) => {
                    // Nothing tells us that a client has walked away from a form, whose call still holds its lock.
                    if matches!(*event, Progress::Waiting { .. }) && !run.has_asked {
                        parked.give_up(|_| true);
                    }
                    self.progress(run.steps, &event).await;
                    run.steps += 1;
                }
                Event::Question(..) if run.abort.is_aborted() => {}
                Event::Question(form, question) => {
                    run.has_asked = true;
                    if !self.is_older {
                        let requests = convert(json!({QUESTION: elicitation(&form)}))?;
                        let handle = parked.park(run, question, server.patience);
                        return Ok(InputRequiredResult::new(Some(requests), Some(handle)).into());
                    }
                    _ = question.send(self.elicit(&form).await?);
                }
            }
        }
    }

    async fn elicit(&self, form: &Form) -> Result<FormAnswer, ErrorData> {
        let peer = &self.context.peer;
        let options = PeerRequestOptions::with_timeout(self.session.server.patience);
        let Ok(sent) = peer.send_request_with_option(convert(elicitation(form))?, options).await else {
            return Ok(Err(Dismissal::ConnectionClosed));
        };
        let id = sent.id.clone();
        Ok(tokio::select! {
            biased;
            () = self.context.ct.cancelled() => {
                _ = peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await;
                Err(Dismissal::ConnectionClosed)
            }
            reply = sent.await_response() => match reply {
                Ok(reply) => Dismissal::read(json!(reply)),
                Err(ServiceError::Timeout { .. }) => Err(Dismissal::Timeout),
                Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => Err(Dismissal::ConnectionClosed),
                Err(_) => Err(Dismissal::Unknown),
            },
        })
    }

    /// A notification that cannot be delivered must not stop a flow.
    async fn progress(&self, step: u32, event: &Progress) {
        let (event, context) = (json!(event), &self.context);
        if let Some(token) = context.meta.get_progress_token() {
            let notification = ProgressNotificationParam::new(token, step.into()).with_message(event.to_string());
            _ = context.peer.notify_progress(notification).await;
        }
        self.log(LoggingLevel::Info, json!({"kind": "progress", "event": event})).await;
    }

    async fn log(&self, level: LoggingLevel, data: Value) {
        let of_session = || *self.session.level.lock().unwrap_or_else(PoisonError::into_inner);
        let least = self.context.meta.log_level().or_else(|| self.is_older.then(of_session));
        if least.is_some_and(|least| level as u8 >= least as u8) {
            let notification = LoggingMessageNotificationParam::new(level, data).with_logger(NAME);
            _ = self.context.peer.notify_logging_message(notification).await;
        }
    }
}

pub(super) fn shows_forms(context: &RequestContext<RoleServer>) -> bool {
    let capability = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    capability.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

fn elicitation(form: &Form) -> Value {
    json!({"method": "elicitation/create", "params": form.parameters()})
}

fn result(outcome: Result<Value, Value>) -> CallToolResponse {
    match outcome {
        Ok(content) => CallToolResult::structured(content).into(),
        Err(envelope) => CallToolResult::error(vec![ContentBlock::text(envelope.to_string())]).into(),
    }
}
