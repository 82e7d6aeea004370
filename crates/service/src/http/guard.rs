//! Keeping out web pages and the machine's other users, or with a token every program that lacks it.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use super::{Api, TOOLS_ROUTE, connections::Peer, console};
use crate::refusal::{Code, Refusal};

/// Who may use a port.
pub(super) struct Admission {
    pub(super) token: Option<SecretString>,
    /// Whether the port has the agents' route.
    pub(super) has_tools: bool,
}

pub(super) async fn guard(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    // Agents never have the token. Their route checks their own.
    let path = request.uri().path();
    let is_for_agents = admission.has_tools && path == TOOLS_ROUTE;
    let token = admission.token.as_ref().filter(|_| !is_for_agents && !console::serves(path));
    let admitted = check_source(headers)
        .and_then(|()| if is_for_agents { Ok(()) } else { check_user(request.extensions().get()) })
        .and_then(|()| token.map_or(Ok(()), |token| check_token(headers, token)))
        .and_then(|()| check_content_type(&request));
    let mut response = match admitted {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub(crate) fn is_secret(offered: &[u8], secret: &SecretString) -> bool {
    offered.ct_eq(secret.expose_secret().as_bytes()).into()
}

/// Whether a secret is somewhere in a text. One that is short enough to be there by chance is not looked for.
pub(crate) fn holds(text: &[u8], secret: &SecretString) -> bool {
    const DISTINCT_BYTES: usize = 16;
    let secret = secret.expose_secret().as_bytes();
    let length = secret.len();
    // The time taken must not tell how much of a guess was right.
    let is_same = |window: &[u8]| window.iter().zip(secret).fold(0, |sum, (one, other)| sum | (one ^ other)) == 0;
    length >= DISTINCT_BYTES && text.windows(length).any(is_same)
}

/// An agent could ask for the key, and would get it with the answer. So would every reader of the log.
pub(super) fn keep_key_out(api: &Api, field: &str, text: &str) -> Result<(), Refusal> {
    if holds(text.as_bytes(), &api.approval_key) {
        let message =
            format!("`{field}` holds the approval key, which no agent may see; send it only as `approval_key`");
        return Err(Refusal::invalid(message));
    }
    Ok(())
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token)
}

/// A page whose name has been pointed at 127.0.0.1 has an `Origin` that matches its `Host`, so both are checked.
/// The port is free, so that the service can be reached through a tunnel.
fn check_source(headers: &HeaderMap) -> Result<(), Refusal> {
    let forbid = |message| Err(Refusal::new(Code::Forbidden, message));
    let hosts: Vec<_> = headers.get_all(header::HOST).iter().map(HeaderValue::as_bytes).collect();
    let host = match hosts[..] {
        [host] if is_loopback(host) => host,
        _ => return forbid("`Host` must be 127.0.0.1 or localhost"),
    };
    let own_origin = [b"http://", host].concat();
    // A page's images and scripts are fetched with no `Origin`.
    if headers.get_all(header::ORIGIN).iter().any(|origin| !origin.as_bytes().eq_ignore_ascii_case(&own_origin))
        || headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none")
    {
        return forbid("web pages from other origins cannot use this service");
    }
    Ok(())
}

fn is_loopback(host: &[u8]) -> bool {
    let is_own = |name: &str| ["127.0.0.1", "localhost", "[::1]"].iter().any(|own| name.eq_ignore_ascii_case(own));
    !host.contains(&b'@') && Authority::try_from(host).is_ok_and(|authority| is_own(authority.host()))
}

fn check_user(peer: Option<&Peer>) -> Result<(), Refusal> {
    if peer.is_some_and(|peer| peer.is_admitted) {
        return Ok(());
    }
    let message = "only the user who started this service may call it; to admit another user or a proxy, start it \
                   with PURSER_SERVICE_TOKEN set, and send that as `Authorization: Bearer TOKEN`";
    Err(Refusal::new(Code::Forbidden, message))
}

fn check_token(headers: &HeaderMap, token: &SecretString) -> Result<(), Refusal> {
    match bearer(headers) {
        Some(offered) if is_secret(offered, token) => Ok(()),
        _ => Err(Refusal::new(Code::Unauthorized, "send this service's token as `Authorization: Bearer TOKEN`")),
    }
}

/// A page can post a form or plain text anywhere without asking, but not JSON.
fn check_content_type(request: &Request) -> Result<(), Refusal> {
    let media_type = request
        .headers()
        .get(header::CONTENT_TYPE)
        .map(|value| value.as_bytes().split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii());
    let is_json = media_type.is_some_and(|media_type| media_type.eq_ignore_ascii_case(b"application/json"));
    // Several HTTP libraries call an empty body a form. A page's empty form has an `Origin`, and never gets here.
    let is_empty = hyper::body::Body::is_end_stream(request.body());
    if is_json || is_empty || request.method() != Method::POST {
        return Ok(());
    }
    Err(Refusal::new(Code::UnsupportedMediaType, "send the body as `Content-Type: application/json`"))
}
