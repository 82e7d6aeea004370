//! The routes that a device offers to programs on its own computer. Whoever serves them must guard them.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request,
    body::Frame,
    header::{self, HeaderValue},
};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Device, Events, Response, cards::ShownCards};
use crate::{MachineId, Reply, keys::is_secret, wire::RequestHead};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_HEAD_BYTES: usize = 4096;
/// An answer is parsed whole.
const MAX_ANSWER_BYTES: usize = 1 << 20;

type HttpResponse = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

#[derive(Deserialize)]
struct Keyed {
    #[serde(alias = "idempotencyKey")]
    idempotency_key: String,
}

impl Device {
    /// Answers `/roster` and `/machines`, and passes anything else to a machine: the one that `/machines/ID/` names at
    /// the start of the path, or else the most recently paired. Whoever sends `approval_key` approves as this device.
    pub async fn serve(&self, request: Request<Bytes>, approval_key: &SecretString) -> HttpResponse {
        match self.route(request, approval_key).await.unwrap_or_else(Response::Whole) {
            Response::Whole(reply) => {
                reply.into_response().map(|body| body.map_err(|never| match never {}).boxed_unsync())
            }
            Response::Stream(events) => event_stream(events, self.cards.clone()),
        }
    }

    async fn route(&self, request: Request<Bytes>, approval_key: &SecretString) -> Result<Response, Reply> {
        let (parts, mut body) = request.into_parts();
        // A body may come from a file that an editor saved.
        if body.starts_with(BYTE_ORDER_MARK) {
            body = body.slice(BYTE_ORDER_MARK.len()..);
        }
        let (method, path) = (parts.method.as_str(), parts.uri.path());
        let machines = self.machines();
        let presences = || machines.iter().map(|machine| machine.presence().borrow().clone());
        let whole = |document| Ok(Response::Whole(Reply::json(200, &document)));
        match (method, path) {
            ("GET", "/machines") => return whole(json!({"machines": presences().collect::<Vec<_>>()})),
            ("GET", "/roster") => {
                return whole(json!({"agents": presences().flat_map(|it| it.about.agents).collect::<Vec<_>>()}));
            }
            _ => {}
        }
        let (machine, path) = match path.strip_prefix("/machines/") {
            None => (machines.first(), path),
            Some(rest) => {
                let (id, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (machines.iter().find(|machine| machine.id().to_string() == id), path)
            }
        };
        let machine = machine.ok_or_else(|| {
            Reply::refusal(404, "MACHINE_NOT_FOUND", "there is no such machine; GET /machines lists them")
        })?;
        if (method, path) == ("DELETE", "") {
            self.forget(machine.id()).map_err(|error| Reply::refusal(500, "STORAGE_FAILED", error.to_string()))?;
            return Ok(Response::Whole(Reply::EMPTY));
        }

        let header = |name| parts.headers.get(name).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        let key_in_body = || serde_json::from_slice::<Keyed>(&body).ok().map(|keyed| keyed.idempotency_key);
        let head = RequestHead {
            method: method.to_owned(),
            path: parts.uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}")),
            last_event_id: header("last-event-id"),
            once: header("idempotency-key").or_else(key_in_body),
        };
        if json!(head).to_string().len() > MAX_HEAD_BYTES {
            return Err(Reply::invalid("the path, `Last-Event-ID` or the idempotency key is too long"));
        }
        if method == "POST" && path.ends_with("/respond") {
            body = exchange_key_for_digest(&self.cards, machine.id(), &body, approval_key)?;
        }
        if holds(&body, approval_key) {
            return Err(Reply::invalid(
                "this holds the approval key, which no agent may see; send it only as `approval_key`",
            ));
        }
        let response = machine.request(head, body).await;
        if let Response::Whole(reply) = &response {
            self.cards.note_snapshot(machine.id(), reply);
        }
        Ok(response)
    }
}

/// A digest is what approves, so one is passed on only with the key.
fn exchange_key_for_digest(
    cards: &ShownCards,
    machine: MachineId,
    body: &[u8],
    approval_key: &SecretString,
) -> Result<Bytes, Reply> {
    if body.len() > MAX_ANSWER_BYTES {
        return Err(Reply::refusal(413, "BODY_TOO_LARGE", "an answer can be 1 MiB"));
    }
    let Ok(Value::Object(mut answer)) = serde_json::from_slice(body) else {
        return Err(Reply::invalid("the body must be a JSON object"));
    };
    let named_card = answer.shift_remove("card_digest").filter(|digest| !digest.is_null());
    let offered = [answer.shift_remove("approval_key"), answer.shift_remove("approvalKey")];
    let Some(offered) = offered.into_iter().flatten().find(|key| !key.is_null()) else {
        return Ok(Value::Object(answer).to_string().into());
    };
    if !is_secret(offered.as_str().unwrap_or_default().as_bytes(), approval_key) {
        return Err(Reply::forbidden("`approval_key` is not the one that this computer printed when it connected"));
    }
    if let Some(id) = answer.shift_remove("requestId") {
        answer.entry("request_id").or_insert(id);
    }
    // Some clients send the key with every answer, and a device that only drives can give those that approve nothing.
    let digest = match named_card {
        _ if answer.get("decision").is_some_and(|decision| decision == "deny") => None,
        Some(digest) => Some(digest),
        None => cards.digest(machine, answer.get("request_id").unwrap_or(&Value::Null))?.map(Value::from),
    };
    answer.extend(digest.map(|digest| ("card_digest".to_owned(), digest)));
    Ok(Value::Object(answer).to_string().into())
}

fn holds(body: &[u8], secret: &SecretString) -> bool {
    let secret = secrecy::ExposeSecret::expose_secret(secret).as_bytes();
    // The time taken must not tell how much of a guess was right.
    let is_same = |window: &[u8]| window.iter().zip(secret).fold(0, |sum, (one, other)| sum | (one ^ other)) == 0;
    !secret.is_empty() && body.windows(secret.len()).any(is_same)
}

fn event_stream(events: Events, cards: Arc<ShownCards>) -> HttpResponse {
    let frames = stream::try_unfold((events, cards), |(mut events, cards)| async move {
        let bytes = events.next().await.map_err(|_| io::Error::other("the machine would not go on"))?;
        cards.note_events(events.machine.id(), bytes.as_deref().unwrap_or_default());
        Ok::<_, io::Error>(bytes.map(|bytes| (Frame::data(bytes), (events, cards))))
    });
    let mut response = hyper::Response::new(StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream; charset=utf-8"));
    response
}
