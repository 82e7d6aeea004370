//! Listing, revoking and inviting devices over HTTP.

use serde::Deserialize;
use serde_json::json;

use super::{Adapter, LINK_LIFETIME, State, devices, once::failed};
use crate::{DeviceId, Reply, Scope, keys::is_secret};

#[derive(Deserialize)]
struct Invitation {
    scope: Scope,
    #[serde(default)]
    approval_key: String,
}

impl Adapter {
    /// Answers `/devices` and the routes under it, for a caller on this machine whom the service has admitted.
    pub async fn manage(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        let outcome = match (method, path.strip_prefix("/devices/")) {
            ("GET", None) => list(&self.0),
            ("POST", Some("links")) => self.invite(body).await,
            ("DELETE", Some(id)) => id.parse().map_err(Reply::invalid).and_then(|id| revoke(&self.0, &id)),
            _ => Err(Reply::refusal(405, "METHOD_NOT_ALLOWED", "this route does not take that method")),
        };
        outcome.unwrap_or_else(|refusal| refusal)
    }

    /// Agents can call the service too, so even a link that only watches takes the key.
    async fn invite(&self, body: &[u8]) -> Result<Reply, Reply> {
        let Invitation { scope, approval_key } = serde_json::from_slice(body)
            .map_err(|_| Reply::invalid("send `approval_key`, and a `scope` of watch, drive or approve"))?;
        if !self.0.options.approval_key.as_ref().is_some_and(|key| is_secret(approval_key.as_bytes(), key)) {
            return Err(Reply::forbidden("pairing takes the approval key that the service printed at its start"));
        }
        let link = self.make_link(scope).await.map_err(|problem| problem.with_status(409))?;
        let as_digits = |row: Vec<bool>| row.into_iter().map(|dark| if dark { '1' } else { '0' }).collect::<String>();
        let qr_code = link.qr_code().map(|rows| rows.into_iter().map(as_digits).collect::<Vec<_>>());
        let seconds = self.0.options.link_lifetime.min(LINK_LIFETIME).as_secs();
        Ok(Reply::json(201, &json!({"pair_link": link.expose(), "qr_code": qr_code, "seconds": seconds})))
    }
}

pub(super) fn list(state: &State) -> Result<Reply, Reply> {
    let (devices, _) = devices::list(&state.options.folder).map_err(|error| failed(&error))?;
    Ok(Reply::json(200, &json!({"devices": devices})))
}

pub(super) fn revoke(state: &State, id: &DeviceId) -> Result<Reply, Reply> {
    if !devices::revoke(&state.options.folder, id).map_err(|error| failed(&error))? {
        return Err(Reply::refusal(404, "DEVICE_NOT_FOUND", "there is no such device; GET /devices lists them"));
    }
    state.host.tell(&format!("Revoked the device {id}."));
    Ok(Reply::EMPTY)
}
