//! The option `timeout`, for an operation.
//!
//! A flow keeps to its own timeout. An operation also reads outside any flow, as when it finds an app by its name.

use std::{pin::pin, time::Duration};

use futures_util::future::{Either, LocalBoxFuture, select};
use purser_core::{Error, ErrorKind, Interruption};
use purser_operations::Failure;
use purser_protocol::Clock;
use wasm_bindgen::JsValue;

use crate::settings::Settings;

/// Lets a flow that began with the call end by its own timeout, for which it has more exact words.
const GRACE: Duration = Duration::from_millis(50);

/// The work may be a payment, so when its time is up it is told to stop, and is never dropped.
pub(crate) async fn limit(
    work: LocalBoxFuture<'_, Result<JsValue, Failure>>,
    settings: &Settings,
) -> Result<JsValue, Failure> {
    let Some(timeout) = settings.timeout else { return work.await };
    match select(work, pin!(Clock::sleep(&settings.host, timeout + GRACE))).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right((_, work)) if settings.abort.is_aborted() => work.await,
        Either::Right((_, work)) => {
            settings.abort.abort();
            work.await.map_err(blame_the_timeout)
        }
    }
}

fn blame_the_timeout(failure: Failure) -> Failure {
    let error = failure.error();
    if *error.kind() != ErrorKind::Interrupted(Interruption::Aborted) {
        return failure;
    }
    let has_evidence = error.sent().is_some() || error.lease().is_some() || error.unfinished().is_some();
    if has_evidence {
        failure.detail("reason", Interruption::Timeout)
    } else {
        Error::from(Interruption::Timeout).into()
    }
}
