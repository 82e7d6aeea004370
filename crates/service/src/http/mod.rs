//! The HTTP face of the service. It only translates.

mod bodies;
mod connections;
mod console;
mod extract;
pub(crate) mod gateway;
mod guard;
mod openapi;
mod owner;
mod routes;
pub(crate) mod rpc_message;
mod socket;
mod submission;
mod tools;

use std::sync::Arc;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use secrecy::SecretString;
use tokio::sync::Semaphore;

pub(crate) use self::{
    connections::Connections,
    guard::{holds, is_secret},
    owner::can_tell_owner,
    routes::router,
    tools::TOOLS_ROUTE,
};
use crate::{
    config::Limits,
    refusal::{Code, Refusal},
    session::Sessions,
    views::Views,
};

pub(crate) struct Api {
    pub(crate) sessions: Arc<Sessions>,
    limits: Limits,
    streams: Arc<Semaphore>,
    pub(crate) token: Option<SecretString>,
    approval_key: SecretString,
    views: Option<Arc<dyn Views>>,
}

impl Api {
    pub(crate) fn new(
        sessions: Arc<Sessions>,
        limits: Limits,
        token: Option<SecretString>,
        approval_key: SecretString,
        views: Option<Arc<dyn Views>>,
    ) -> Self {
        let streams = Arc::new(Semaphore::new(limits.max_streams.get() as usize));
        Self { sessions, limits, streams, token, approval_key, views }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.code {
            Code::InvalidRequest | Code::UnknownAgent | Code::UnsupportedAttachment | Code::InvalidEventId => {
                StatusCode::BAD_REQUEST
            }
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::SessionNotFound | Code::PromptNotQueued | Code::RouteNotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Code::SessionAlreadyRunning | Code::SessionNotRunning | Code::RequestNotPending | Code::PromptWithdrawn => {
                StatusCode::CONFLICT
            }
            Code::IdempotencyKeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::StorageFailed => StatusCode::INTERNAL_SERVER_ERROR,
            Code::TooManyTurns | Code::TooManyStreams | Code::TooManyQueuedPrompts | Code::ShuttingDown => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        let mut response = (status, Json(bodies::Refused { error: self })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
