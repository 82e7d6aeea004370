//! The console: the files of `console/`, embedded. They hold no secret, so they need no token.

use axum::{
    Router,
    response::{IntoResponse, Response},
    routing::get,
};

/// Only the console's own files run, load or are reached, no string can become markup, and no page can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [
            ("/", include_str!("../../console/index.html")),
            $((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*
        ]
    };
}

/// Each one's route and content.
static FILES: &[(&str, &str)] = &files![
    "api.js",
    "cards/card.js",
    "cards/permission.js",
    "cards/plan.js",
    "cards/question.js",
    "composer.js",
    "conversation.js",
    "dom.js",
    "icon.svg",
    "literal.js",
    "main.js",
    "markdown/blocks.js",
    "markdown/prose.js",
    "markdown/render.js",
    "placeholders.js",
    "scroller.js",
    "sidebar.js",
    "styles/base.css",
    "styles/cards.css",
    "styles/frame.css",
    "styles/turn.css",
    "tab.js",
    "turn.js",
    "work.js",
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(path, content)| router.route(path, get(async move || file(path, content))))
}

pub(super) fn serves(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

fn file(path: &str, content: &'static str) -> Response {
    let media_type = match path.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        ("content-type", media_type),
        ("content-security-policy", POLICY),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "no-referrer"),
        // Looking up a link's host would tell its owner whatever an agent wrote in it.
        ("x-dns-prefetch-control", "off"),
        ("cross-origin-opener-policy", "same-origin"),
    ];
    (headers, content).into_response()
}
