//! What a device may put in a prompt or an answer.
//!
//! A body is read and written again, so the service sees exactly the fields that were checked, each of them once.

use std::collections::BTreeMap;

use bytes::Bytes;
use secrecy::ExposeSecret;
use serde_json::{Value, json, value::RawValue};

use super::{Running, devices::Device, pairing};
use crate::{Reply, Scope, wire::card_digest};

/// A JSON object whose values are not parsed, since an attachment is large.
pub(super) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub(super) fn read(body: &'a [u8]) -> Result<Self, Reply> {
        serde_json::from_slice(body).map(Self).map_err(|_| Reply::invalid("the body must be a JSON object"))
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// Every value but null under this name, however it is spelt: services take `camelCase`, and some ignore case.
    fn spelt_like(&self, name: &'static str) -> impl Iterator<Item = &'a RawValue> {
        let letters = |name: &str| name.replace(['_', '-'], "").to_uppercase();
        let named = self.0.iter().filter(move |(key, _)| letters(key) == letters(name));
        named.map(|(_, value)| *value).filter(|value| value.get() != "null")
    }

    pub(super) fn has(&self, name: &'static str) -> bool {
        self.spelt_like(name).next().is_some()
    }

    pub(super) fn write(&self) -> Bytes {
        serde_json::to_vec(&self.0).unwrap_or_default().into()
    }
}

pub(super) fn check_prompt(fields: &Fields<'_>, allow_all: bool) -> Result<(), Reply> {
    let asks_first = |mode: &RawValue| {
        serde_json::from_str::<String>(mode.get()).is_ok_and(|mode| ["ask", "accept_edits"].contains(&mode.as_str()))
    };
    if allow_all || fields.spelt_like("permission_mode").all(asks_first) {
        return Ok(());
    }
    Err(Reply::forbidden(
        "from a device, `permission_mode` can be only ask or accept_edits, unless the machine's config.toml has \
         `allow_all = true` under [remote]",
    ))
}

/// Gives the body for the service, with the approval key if this is an approval that the device may give.
pub(super) async fn check_answer(
    running: &Running,
    device: &Device,
    session: &str,
    body: &[u8],
) -> Result<Bytes, Reply> {
    let mut fields = Fields::read(body)?;
    if fields.has("approval_key") {
        return Err(Reply::forbidden("a device approves with `card_digest`, never with the approval key"));
    }
    if !fields.has("card_digest") {
        return Ok(fields.write());
    }
    if device.scope < Scope::Approve {
        let scope = device.scope;
        return Err(Reply::forbidden(format!("this device was paired to {scope}, so it can decline but not approve")));
    }
    let key = running.state.options.approval_key.as_ref();
    let key = key.ok_or_else(|| Reply::forbidden("the machine's adapter does not have its service's approval key"))?;

    let request_id = fields.text("request_id").ok_or_else(|| Reply::invalid("`request_id` must be text"))?;
    if fields.spelt_like("request_id").count() > 1 {
        return Err(Reply::invalid("name the request once, as `request_id`"));
    }
    let snapshot = running.service.read(session).await?;
    let mut pending = snapshot["pending_requests"].as_array().into_iter().flatten();
    let request: &Value = pending
        .find(|request| request["request_id"] == *request_id)
        .ok_or_else(|| Reply::refusal(409, "REQUEST_NOT_PENDING", "that request is not waiting for an answer"))?;
    if fields.text("card_digest") != Some(card_digest(request)) {
        return Err(Reply::forbidden("the card that was approved is not the one that the machine has; reload it"));
    }
    pairing::check_signature(&running.state, device).await.map_err(|problem| problem.with_status(403))?;
    // Unlocking the wallet can take as long as a person does.
    if !running.state.devices.is_paired(&device.id) {
        return Err(Reply::forbidden("this device has been revoked"));
    }

    let key = RawValue::from_string(json!(key.expose_secret()).to_string()).expect("a string is JSON");
    fields.0.remove("card_digest");
    let mut fields = Fields(fields.0);
    fields.0.insert("approval_key".to_owned(), &key);
    Ok(fields.write())
}
