//! Serving the console. Its files hold no secret, so they need no token.

use axum::{
    Router,
    response::{IntoResponse, Response},
    routing::get,
};
use purser_console::{FILES, File};

/// Only the console's own files run, load or are reached, no string can become markup, and no page can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, file| router.route(file.route, get(async move || respond_with(file))))
}

pub(super) fn serves(path: &str) -> bool {
    FILES.iter().any(|file| file.route == path)
}

fn respond_with(file: &File) -> Response {
    let headers = [
        ("content-type", file.media_type()),
        ("content-security-policy", POLICY),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "no-referrer"),
        // Looking up a link's host would tell its owner whatever an agent wrote in it.
        ("x-dns-prefetch-control", "off"),
        ("cross-origin-opener-policy", "same-origin"),
    ];
    (headers, file.content).into_response()
}
