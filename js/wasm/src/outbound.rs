//! Results and errors as JavaScript values.

use std::any::Any;

use js_sys::{JSON, Reflect};
use purser_core::{CloseResult, Error};
use purser_operations::{Context, Failure, operations::ResumedOperations};
use serde::Serialize;
use serde_json::json;
use wasm_bindgen::JsValue;

use crate::host::Host;

/// A value's JSON form.
pub(crate) fn plain(value: &impl Serialize) -> JsValue {
    serde_json::to_string(value).ok().and_then(|text| JSON::parse(&text).ok()).unwrap_or_default()
}

/// A flow's result in its JSON form. The evidence of a teardown is a real `Error`.
pub(crate) fn result_to_js(result: &(impl Serialize + 'static), host: &Host) -> JsValue {
    let value = plain(result);
    if let Some(CloseResult { reconciliation: Some(reconciliation), .. }) = (result as &dyn Any).downcast_ref() {
        host.reconcile(&value, error_to_js(reconciliation.error(), host));
    }
    value
}

/// An operation's result. Each error that `resume` lists is a real `Error` too, with its hint.
pub(crate) async fn output_to_js(output: &(impl Serialize + 'static), context: &Context<'_>, host: &Host) -> JsValue {
    let value = result_to_js(output, host);
    if let Some(resumed) = (output as &dyn Any).downcast_ref::<ResumedOperations>() {
        put_errors_in(&value, resumed, context, host).await;
    }
    value
}

async fn put_errors_in(list: &JsValue, resumed: &ResumedOperations, context: &Context<'_>, host: &Host) {
    for (index, operation) in (0..).zip(&resumed.operations) {
        if let (Some(error), Ok(entry)) = (&operation.error, Reflect::get_u32(list, index)) {
            let failure = context.explain(error.clone()).await;
            drop(Reflect::set(&entry, &"error".into(), &failure_to_js(&failure, host)));
        }
    }
}

/// A `PurserError`.
pub(crate) fn failure_to_js(failure: &Failure, host: &Host) -> JsValue {
    let error = failure.error();
    let hint = if failure.hints().is_empty() { None } else { Some(failure.hints().join("; ")) };
    let parts = json!({
        "code": error.code(),
        "message": failure.message(),
        "details": failure.details(),
        "hint": hint,
        "retryable": error.is_retryable(),
    });
    let reconciled = error.reconciliation().map(|found| error_to_js(found.error(), host));
    host.error(plain(&parts), cause_of(error, host), reconciled.unwrap_or_default())
}

fn error_to_js(error: &Error, host: &Host) -> JsValue {
    failure_to_js(&error.clone().into(), host)
}

/// The chain of causes, which ends with whatever the host's own code threw.
fn cause_of(error: &dyn std::error::Error, host: &Host) -> JsValue {
    let Some(source) = error.source() else { return host.thrown_behind(&error.to_string()) };
    if let Some(ours) = source.downcast_ref::<Error>() {
        return error_to_js(ours, host);
    }
    let (message, cause) = (source.to_string(), cause_of(source, host));
    if !cause.is_undefined() && error.to_string().contains(&message) {
        return cause;
    }
    let link = js_sys::Error::new(&message);
    if !cause.is_undefined() {
        link.set_cause(&cause);
    }
    link.into()
}
