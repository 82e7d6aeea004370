//! One request of a device, and its answer.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use tokio::sync::{Semaphore, mpsc};

use super::{
    Running,
    devices::Device,
    management,
    once::Earlier,
    policy::{self, Fields},
    routes::Route,
    service::Response,
    sessions,
};
use crate::{
    Reply,
    wire::{ExchangeId, Message, PIECE_BYTES, RequestHead, ResponseHead},
};

const MAX_KEY_BYTES: usize = 256;

/// Where an answer goes. It waits for the device's credit, so events that are not read stay in the service's log.
pub(super) struct Answer {
    pub(super) id: ExchangeId,
    pub(super) messages: mpsc::Sender<Message>,
    pub(super) credit: Arc<Semaphore>,
}

enum Outcome {
    Whole(Reply),
    Stream(Response),
}

pub(super) async fn serve(
    running: Running,
    device: Arc<Device>,
    request: Result<(RequestHead, Bytes), Reply>,
    answer: Answer,
) {
    let outcome = match request {
        Ok((head, body)) => carry_out(running, device, head, body).await,
        Err(refusal) => Err(refusal),
    };
    answer.send(outcome.unwrap_or_else(Outcome::Whole)).await;
}

async fn carry_out(running: Running, device: Arc<Device>, head: RequestHead, body: Bytes) -> Result<Outcome, Reply> {
    let route = Route::find(&head)?;
    let needed = route.scope(&device.id);
    if device.scope < needed {
        let message = format!("this device was paired to {}, and this needs one that may {needed}", device.scope);
        return Err(Reply::forbidden(message));
    }
    let state = &running.state;
    let reply = match route {
        Route::Read => return read(&running, &head).await,
        Route::Sessions => Reply::json(200, &sessions::list(&running, &head.path).await?),
        Route::Roster => Reply::json(200, &json!({"agents": *state.roster.subscribe().borrow()})),
        Route::Devices => management::list(state)?,
        Route::Revoke(id) => management::revoke(state, &id)?,
        Route::Subscribe => state.subscriptions.add(&device.id, &body)?,
        Route::Unsubscribe => state.subscriptions.remove(&device.id)?,
        Route::Execute | Route::Respond(_) | Route::Interrupt | Route::Delete => {
            // It runs to its end even if the channel is cut, so that its answer is there when it is sent again.
            let task = tokio::spawn(async move { act_once(&running, &device, &route, &head, &body).await });
            task.await.unwrap_or_else(|_| Err(unknown_outcome()))?
        }
    };
    Ok(Outcome::Whole(reply))
}

async fn read(running: &Running, head: &RequestHead) -> Result<Outcome, Reply> {
    // `after` is not in the contract, and a service that ignored it would send events again.
    let query = head.path.split_once('?').map_or("", |(_, query)| query);
    let after = head.last_event_id.as_deref().or_else(|| query.split('&').find_map(|it| it.strip_prefix("after=")));
    let header = after.map(|id| ("last-event-id", id));
    let response = running.service.connect().await?.send("GET", &head.path, header, Bytes::new()).await?;
    if response.head.is_stream { Ok(Outcome::Stream(response)) } else { response.whole().await.map(Outcome::Whole) }
}

async fn act_once(
    running: &Running,
    device: &Device,
    route: &Route,
    head: &RequestHead,
    body: &[u8],
) -> Result<Reply, Reply> {
    let is_key = |key: &&str| (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
    let key = head.once.as_deref().filter(is_key);
    let key = key.ok_or_else(|| Reply::invalid(format!("a key must be one line of 1 to {MAX_KEY_BYTES} bytes")))?;
    let claim = running.state.outcomes.claim(&device.id, head, body).await;
    match claim.earlier()? {
        Some(Earlier::Answered { status, body }) => return Ok(Reply { status, body: body.into() }),
        Some(Earlier::Sent) if !is_safe_to_repeat(running, route).await? => return Err(unknown_outcome()),
        _ => {}
    }

    let (mut header, mut order) = (None, None);
    let checked = match route {
        Route::Execute => {
            let fields = Fields::read(body)?;
            policy::check_prompt(&fields, running.state.options.allow_all)?;
            header = (!fields.has("idempotency_key")).then_some(("idempotency-key", key));
            order = Some(sessions::Order::of(&fields));
            fields.write()
        }
        Route::Respond(session) => policy::check_answer(running, device, session, body).await?,
        _ => Bytes::new(),
    };
    let call = running.service.connect().await?;
    claim.note_sent().await?;
    let reply = call.send(&head.method, &head.path, header, checked).await?.whole().await?;
    claim.note_answer(&reply).await;
    if let Some(order) = order.filter(|_| reply.is_success()) {
        running.state.sessions.note(order, &reply.value());
    }
    Ok(reply)
}

/// Whether a request can be sent again when it is not known that the service got it.
async fn is_safe_to_repeat(running: &Running, route: &Route) -> Result<bool, Reply> {
    Ok(match route {
        // The contract has a second answer refused.
        Route::Respond(_) | Route::Delete => true,
        Route::Execute => match running.service.read("/openapi.json").await {
            Ok(description) => description.to_string().contains("\"idempotency_key\""),
            Err(refusal) if refusal.status >= 500 => return Err(refusal),
            Err(_) => false,
        },
        // By now it could stop a later turn.
        _ => false,
    })
}

fn unknown_outcome() -> Reply {
    let message = "the machine was cut off from its service while it passed this on, so it may have been done; \
                   look at the session before you ask anew";
    Reply::refusal(502, "OUTCOME_UNKNOWN", message)
}

impl Answer {
    async fn send(&self, outcome: Outcome) -> Option<()> {
        let last = match outcome {
            Outcome::Whole(Reply { status, body }) => {
                self.messages.send(Message::Response(self.id, ResponseHead { status, is_stream: false })).await.ok()?;
                self.send_body(body).await?;
                Message::End(self.id)
            }
            Outcome::Stream(mut response) => {
                self.messages.send(Message::Response(self.id, response.head.clone())).await.ok()?;
                loop {
                    match response.next().await {
                        Ok(Some(bytes)) => self.send_body(bytes).await?,
                        Ok(None) => break Message::End(self.id),
                        Err(_) => break Message::Cancel(self.id),
                    }
                }
            }
        };
        self.messages.send(last).await.ok()
    }

    async fn send_body(&self, mut bytes: Bytes) -> Option<()> {
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(PIECE_BYTES));
            self.credit.acquire_many(piece.len() as u32).await.ok()?.forget();
            self.messages.send(Message::Body(self.id, piece)).await.ok()?;
        }
        Some(())
    }
}
