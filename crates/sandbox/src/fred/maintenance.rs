//! Restart, update and restore.

use std::collections::BTreeMap;

use base64::prelude::*;
use purser_protocol::{
    Request, Response,
    proto::billing::{Lease, LeaseState},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    Fred,
    containers::{App, service_name},
    routes::{Reply, body, is_uuid, not_provisioned, out_of_reach, refusal},
    workload::{Command, Job, ManifestId, Release, ReleaseStatus, Status, Workload},
};
use crate::{Fault, front, world::World};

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
            BASE64_STANDARD.decode(read::<Body>(request)?.payload.unwrap_or_default()).map_err(|_| bad_body())?;
        if payload.is_empty() {
            return Err(refusal(400, "payload is required"));
        }
        App::read(self.fred_of(lease), lease, &payload).map_err(|invalid| {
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
            let failed =
                workload.releases.get(earlier.release).is_some_and(|release| release.status == ReleaseStatus::Failed);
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
            None => workload.active_manifest().ok_or_else(conflict)?,
        };
        // Fred v0.13 stores an update before it knows that it works, and its sweeps then start that one.
        if new.is_some() && self.fred_of(lease) == Fred::First {
            workload.stored.clone_from(&new);
        }
        if let Some(key) = key {
            workload.commands.drain(..workload.commands.len().saturating_sub(REMEMBERED_COMMANDS - 1));
            workload.commands.push(Command { key: key.to_owned(), manifest: new, release: workload.releases.len() });
        }
        workload.releases.push(Release {
            manifest,
            status: ReleaseStatus::Deploying,
            created_at: self.now,
            failure: None,
        });
        workload.status = Some(status);
        workload.job = Some((self.now + self.options.start_time, Job::FinishRelease));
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

    pub(super) fn restore(&mut self, lease: &Lease, request: &Request) -> Reply {
        #[derive(Deserialize)]
        struct Body {
            from_lease_uuid: Option<String>,
        }
        let conflict = |error: &str, reason: &str| match self.fred_of(lease) {
            Fred::First => refusal(409, error),
            Fred::Second => front::json(409, &json!({"error": error, "code": 409, "reason": reason})),
        };
        let mut workload = self.workload(&lease.uuid);
        if lease.state() != LeaseState::Pending {
            return Err(conflict(
                "lease is not pending; only a fresh lease can be restored into",
                "target_not_pending",
            ));
        } else if workload.stored.is_some() {
            return Err(conflict("lease is already being provisioned or restored", "target_busy"));
        }
        let from = read::<Body>(request)?.from_lease_uuid.unwrap_or_default();
        if from.is_empty() {
            return Err(refusal(400, "from_lease_uuid is required"));
        } else if !is_uuid(&from) {
            return Err(refusal(400, "from_lease_uuid is not a valid UUID"));
        }
        let source = self
            .state()
            .lease(&from)
            .filter(|old| (&old.tenant, &old.provider_uuid) == (&lease.tenant, &lease.provider_uuid));
        let retained = self.workload(&from);
        let (Some(source), Some(manifest), Some(_)) = (source, retained.active_manifest(), retained.retained_until)
        else {
            return Err(refusal(404, "no retained data found for that lease"));
        };
        let (old, new) = (self.shape(&source), self.shape(lease));
        if !old.iter().map(|(name, item)| (name, item.0)).eq(new.iter().map(|(name, item)| (name, item.0))) {
            return Err(refusal(
                400,
                "validation error: lease items do not match the retained services and quantities",
            ));
        } else if old.values().zip(new.values()).any(|((_, had_disk), (_, has_disk))| *had_disk && !has_disk) {
            return Err(refusal(422, "retained data exceeds the requested smaller tier"));
        } else if self.faults.bite(Fault::ProviderFull) {
            return Err(refusal(503, "insufficient resources to restore"));
        } else if self.is_out_of_reach(&from) {
            return Err(out_of_reach());
        }
        self.hand_over(&from, lease);
        self.save_workload(&from, &Workload { uploaded: retained.uploaded, ..Workload::default() });
        (workload.stored, workload.status) = (Some(manifest), Some(Status::Provisioning));
        workload.job = Some((self.now + self.options.start_time, Job::FinishStart));
        self.save_workload(&lease.uuid, &workload);
        Ok(front::json(202, &json!({"status": Status::Provisioning})))
    }

    /// Each service's number of replicas, and whether it has disk.
    fn shape<'l>(&self, lease: &'l Lease) -> BTreeMap<&'l str, (u64, bool)> {
        lease.items.iter().map(|item| (service_name(item), (item.quantity, self.offer(&item.sku_uuid).disk))).collect()
    }
}

fn read<T: DeserializeOwned>(request: &Request) -> Result<T, Response> {
    let object = body(request).filter(|body| body.trim_ascii_start().starts_with(b"{"));
    object.and_then(|body| serde_json::from_slice(body).ok()).ok_or_else(bad_body)
}

fn bad_body() -> Response {
    refusal(400, "invalid request body")
}
