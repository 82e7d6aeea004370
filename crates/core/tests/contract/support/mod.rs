//! A sandbox with a client wired to it, a scripted host, and a few assertions.

mod host;
mod marked;
mod wire;
mod world;

use std::{fmt::Display, time::Duration};

pub(crate) use host::{Hook, Host};
pub(crate) use marked::{Marked, running_variable, variables_at_starts};
use purser_core::{Error, spec::AppSpec};
use purser_protocol::Coin;
use purser_sandbox::{MFX, PWR};
use serde_json::Value;
pub(crate) use serde_json::json;
pub(crate) use wire::{BROADCAST, UPLOAD, Wire};
pub(crate) use world::{Shelf, World};

pub(crate) const TOKEN: u64 = 1_000_000;
pub(crate) const DOMAIN: &str = "app.example.com";

pub(crate) fn pwr(amount: u64) -> Coin {
    Coin::new(amount, PWR)
}

pub(crate) fn mfx(amount: u64) -> Coin {
    Coin::new(amount, MFX)
}

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// One container on `docker-nano`.
pub(crate) fn web() -> AppSpec {
    flat(json!({}))
}

/// [`web`] with these keys added or replaced.
pub(crate) fn flat(changes: Value) -> AppSpec {
    merged(json!({"image": "nginx:1.27", "port": 80, "size": "docker-nano"}), changes)
}

/// The services `web` and `db` on `docker-nano`, with these keys added or replaced.
pub(crate) fn stack(changes: Value) -> AppSpec {
    let services = json!({
        "web": {"image": "nginx:1.27", "ports": {"80/tcp": {}}},
        "db": {"image": "postgres:17", "expose": ["5432"]},
    });
    merged(json!({"size": "docker-nano", "services": services}), changes)
}

fn merged(mut spec: Value, changes: Value) -> AppSpec {
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    AppSpec::from_value(spec).unwrap()
}

#[track_caller]
pub(crate) fn assert_says(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

#[track_caller]
pub(crate) fn assert_omits(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(!text.contains(part), "{part:?} should not be in:\n{text}");
    }
}

/// Checks an error's JSON form. A `null` stands for a detail that must be absent.
#[track_caller]
pub(crate) fn assert_fails(error: &Error, code: &str, details: Value) {
    let found = json!(error);
    assert_eq!(found["code"], code, "{found:#}");
    for (key, value) in details.as_object().unwrap() {
        assert_eq!(found["details"].get(key), Some(value).filter(|value| !value.is_null()), "`{key}` in {found:#}");
    }
}

/// The messages of what led to an error, outermost first.
pub(crate) fn causes(error: &Error) -> String {
    let chain = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
