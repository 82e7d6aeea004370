//! Reading the parts of a request, with refusals in the service's own shape.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::request::Parts,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;

use super::Api;
use crate::{
    ids::{SessionId, TurnId},
    refusal::{Code, Refusal},
};

const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// A body that arrived in time and within the limit.
pub(super) struct WholeBody(pub(super) Bytes);

impl FromRequest<Arc<Api>> for WholeBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Refusal> {
        let limit = api.limits.max_body_bytes.get();
        read_body(request, limit).await?.map(Self).ok_or_else(|| body_too_large(limit))
    }
}

/// `None` if it is over the limit.
pub(super) async fn read_body(request: Request, limit: usize) -> Result<Option<Bytes>, Refusal> {
    match timeout(BODY_PATIENCE, Limited::new(request.into_body(), limit).collect()).await {
        Ok(Ok(body)) => Ok(Some(body.to_bytes())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Ok(None),
        Ok(Err(error)) => Err(Refusal::invalid(format!("the body could not be read: {error}"))),
        Err(_) => {
            let message = format!("the body did not arrive within {} s", BODY_PATIENCE.as_secs());
            Err(Refusal::new(Code::RequestTimeout, message))
        }
    }
}

pub(super) fn body_too_large(limit: usize) -> Refusal {
    let message = format!("the body is over the limit of {limit} bytes; put long input in a file and name it");
    Refusal::new(Code::BodyTooLarge, message).details(json!({"limit": limit}))
}

pub(super) struct JsonBody<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Refusal> {
        parse_body(&WholeBody::from_request(request, api).await?.0).map(Self)
    }
}

pub(super) fn parse_body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::invalid("the body must be a JSON object, in UTF-8"));
    }
    let mut parser = serde_json::Deserializer::from_slice(json);
    let invalid = |error: &dyn std::fmt::Display| Refusal::invalid(format!("the body is not valid: {error}"));
    let body = serde_path_to_error::deserialize(&mut parser).map_err(|error| invalid(&error))?;
    parser.end().map_err(|error| invalid(&error))?;
    Ok(body)
}

pub(super) struct Parameters<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(|error| Refusal::invalid(error.body_text()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for SessionId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| id).map_err(|_| Refusal::new(Code::SessionNotFound, "no session can have that id"))
    }
}

/// A session, and a prompt in its queue.
pub(super) struct QueuePlace(pub(super) SessionId, pub(super) TurnId);

impl<S: Send + Sync> FromRequestParts<S> for QueuePlace {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let ids = Path::from_request_parts(parts, state).await;
        let impossible = |_| Refusal::new(Code::PromptNotQueued, "no session and turn can have those ids");
        ids.map(|Path((session, turn))| Self(session, turn)).map_err(impossible)
    }
}
