//! Results and errors as JavaScript values.

use js_sys::{Array, JSON, Reflect};
use purser_core::{CloseResult, DeployResult, DomainResult, Error, Report, Resumed, UpResult};
use serde::Serialize;
use serde_json::json;
use wasm_bindgen::JsValue;

use crate::host::Host;

/// The core's advice is a command, which knows only the command line's journal.
const DAMAGED_JOURNAL: &str = "restore it from a backup; or stop what uses it, wait two minutes for any transaction to \
    land or expire, move it aside whole, and check the wallet's leases";

/// A value's JSON form.
pub(crate) fn plain(value: &impl Serialize) -> JsValue {
    serde_json::to_string(value).ok().and_then(|text| JSON::parse(&text).ok()).unwrap_or_default()
}

/// What a flow returns: its JSON form, with real `Error`s where it holds any.
pub(crate) trait Outbound: Serialize + Sized {
    fn to_js(&self, _host: &Host) -> JsValue {
        plain(self)
    }
}

impl Outbound for DeployResult {}
impl Outbound for UpResult {}
impl Outbound for DomainResult {}
impl Outbound for Report {}

impl Outbound for CloseResult {
    fn to_js(&self, host: &Host) -> JsValue {
        let result = plain(self);
        if let Some(reconciliation) = &self.reconciliation {
            host.reconcile(&result, reconciliation.error().to_js(host));
        }
        result
    }
}

impl Outbound for Vec<Resumed> {
    fn to_js(&self, host: &Host) -> JsValue {
        let each = self.iter().map(|resumed| {
            let value = plain(resumed);
            if let Some(error) = &resumed.error {
                drop(Reflect::set(&value, &"error".into(), &error.to_js(host)));
            }
            value
        });
        each.collect::<Array>().into()
    }
}

impl Outbound for Error {
    fn to_js(&self, host: &Host) -> JsValue {
        let mut parts = json!(self);
        parts["hint"] = if self.is_journal_damaged() { Some(DAMAGED_JOURNAL) } else { self.next_step() }.into();
        parts["retryable"] = self.is_retryable().into();
        let reconciled = self.reconciliation().map(|found| found.error().to_js(host));
        host.error(plain(&parts), cause_of(self, host), reconciled.unwrap_or_default())
    }
}

/// The chain of causes, which ends with whatever the host's own code threw.
fn cause_of(error: &dyn std::error::Error, host: &Host) -> JsValue {
    let Some(source) = error.source() else { return host.thrown_behind(&error.to_string()) };
    if let Some(ours) = source.downcast_ref::<Error>() {
        return ours.to_js(host);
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
