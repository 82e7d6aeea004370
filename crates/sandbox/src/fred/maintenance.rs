//! Restart and update.

use base64::prelude::*;
use purser_protocol::{
    Request, Response,
    proto::billing::{Lease, LeaseState},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Fred,
    routes::{Reply, bad_body, is_uuid, json_body, not_provisioned, out_of_reach, refusal},
    workload::{Command, ManifestId, ReleaseStatus, Status},
};
use crate::{StartCause, front, world::World};

const REMEMBERED_COMMANDS: usize = 1024;
const MAX_ERROR_BYTES: usize = 512;

impl World<'_> {
    pub(super) fn restart(&mut self, lease: &Lease, request: &Request) -> Reply {
        let key = self.idempotency_key(lease, request)?;
        self.command(lease, key, None)
    }

    pub(super) fn update(&mut self, lease: &Lease, request: &Request) -> Reply {
        #[derive(Deserialize)]
        struct Body {
            payload: Option<String>,
        }
        let key = self.idempotency_key(lease, request)?;
        let payload =
            BASE64_STANDARD.decode(json_body::<Body>(request)?.payload.unwrap_or_default()).map_err(|_| bad_body())?;
        if payload.is_empty() {
            return Err(refusal(400, "payload is required"));
        }
        self.admit_app(lease, &payload).map_err(|invalid| {
            let text = format!("validation error: {}: {}", invalid.reason, invalid.detail);
            refusal(400, &text[..text.floor_char_boundary(MAX_ERROR_BYTES)])
        })?;
        self.command(lease, key, Some(&payload))
    }

    /// Begins an update to `payload`, or without one a restart.
    fn command(&mut self, lease: &Lease, key: Option<&str>, payload: Option<&[u8]>) -> Reply {
        let (verb, status) =
            if payload.is_some() { ("update", Status::Updating) } else { ("restart", Status::Restarting) };
        let accepted = Ok(front::json(202, &json!({"status": status})));
        let conflict = || refusal(409, &format!("invalid state for {verb}"));
        let (mut workload, new) = (self.workload(&lease.uuid), payload.map(ManifestId::of));
        if let Some(earlier) = workload.commands.iter().find(|command| Some(&*command.key) == key) {
            let made = workload.releases.iter().find(|release| release.version == earlier.release + 1);
            let failed = made.is_some_and(|release| release.status == ReleaseStatus::Failed);
            return match (earlier.manifest == new, failed && new.is_some()) {
                (false, _) => Err(refusal(409, "Idempotency-Key was already used for a different command")),
                (true, true) => Err(conflict()),
                (true, false) => accepted,
            };
        } else if lease.state() != LeaseState::Active {
            return Err(refusal(409, "lease is not active"));
        } else if !matches!(workload.status.ok_or_else(not_provisioned)?, Status::Ready | Status::Failed) {
            return Err(conflict());
        } else if self.is_out_of_reach(&lease.uuid) {
            return Err(out_of_reach());
        }
        let manifest = match payload {
            Some(payload) => self.keep_manifest(payload),
            None => workload.adopted_manifest().ok_or_else(conflict)?,
        };
        // Fred v0.13 stores an update before it knows that it works, and its sweeps then start that one.
        if new.is_some() && self.fred_of(lease) == Fred::First {
            workload.stored.clone_from(&new);
        }
        if let Some(key) = key {
            workload.commands.drain(..workload.commands.len().saturating_sub(REMEMBERED_COMMANDS - 1));
            workload.commands.push(Command { key: key.to_owned(), manifest: new, release: workload.releases_made() });
        }
        workload.streak = None;
        let cause = if payload.is_some() { StartCause::Update } else { StartCause::Restart };
        self.begin_release(lease, &mut workload, &manifest, cause);
        self.save_workload(&lease.uuid, &workload);
        accepted
    }

    fn idempotency_key<'r>(&self, lease: &Lease, request: &'r Request) -> Result<Option<&'r str>, Response> {
        if self.fred_of(lease) == Fred::First {
            return Ok(None);
        }
        let keys: Vec<_> =
            request.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("idempotency-key")).collect();
        let [(_, key)] = keys[..] else { return Err(refusal(400, "Idempotency-Key header must occur exactly once")) };
        let bytes = key.as_bytes();
        let canonical = is_uuid(key)
            && bytes[14] == b'4'
            && b"89ab".contains(&bytes[19])
            && !bytes.iter().any(u8::is_ascii_uppercase);
        if canonical { Ok(Some(key)) } else { Err(refusal(400, "Idempotency-Key must be a canonical UUIDv4")) }
    }
}
