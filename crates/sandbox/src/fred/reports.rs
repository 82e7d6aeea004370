//! The routes that only read.

use purser_protocol::{
    Request, Response,
    proto::billing::{Lease, LeaseState},
};
use serde_json::{Map, Value, json};

use super::{
    Fred,
    containers::service_name,
    routes::{Reply, is_uuid, out_of_reach, refusal},
    workload::{Status, Workload},
};
use crate::{
    Fault,
    chain::billing::{Of, is_live, state_name},
    front,
    time::{self, rfc3339},
    world::World,
};

const BACKEND: &str = "docker-1";
const RESTORE_HINT: &str = "to restore before retained_until: create a fresh PENDING lease of matching shape (the items \
    above), then POST /v1/leases/{new_lease_uuid}/restore with from_lease_uuid set to this lease's UUID";

impl World<'_> {
    pub(super) fn health(&self, fred: Fred, is_backend_down: bool) -> Response {
        let uuid = &self.genesis.providers[fred as usize];
        let healthy = json!({"status": "healthy"});
        let unhealthy = json!({"status": "unhealthy", "message": "backend health check failed"});
        let mut checks = Map::new();
        checks.insert(format!("backend:{BACKEND}"), if is_backend_down { unhealthy } else { healthy.clone() });
        for name in ["chain", "payload_store", "placement_inventory", "placement_store", "token_tracker"] {
            if fred == Fred::Second || name != "placement_inventory" {
                checks.insert(name.to_owned(), healthy.clone());
            }
        }
        let state = self.state();
        let starting = state
            .leases(Of::Provider(uuid), LeaseState::Pending)
            .filter(|lease| in_flight(lease, &self.workload(&lease.uuid)));
        front::json(
            200,
            &json!({
                "status": if is_backend_down { "degraded" } else { "healthy" },
                "provider_uuid": uuid,
                "checks": checks,
                "stats": {"in_flight_provisions": starting.count()},
            }),
        )
    }

    pub(super) fn workloads(&self, fred: Fred, request: &Request, is_backend_down: bool) -> Reply {
        let uuids: Vec<_> =
            request.url.query_pairs().filter(|(name, _)| name == "lease_uuid").map(|(_, uuid)| uuid).collect();
        if uuids.is_empty() {
            return Err(refusal(400, "lease_uuid query parameter required"));
        } else if uuids.len() > 100 {
            return Err(refusal(400, "too many lease_uuid values (max 100)"));
        } else if !uuids.iter().all(|uuid| is_uuid(uuid)) {
            return Err(refusal(400, "invalid lease_uuid"));
        } else if is_backend_down {
            let warning = format!("backend {BACKEND:?} unavailable");
            return Ok(front::json(200, &json!({"workloads": {}, "warnings": [warning]})));
        }
        let entry = |uuid: &str| {
            let lease = self.state().lease(uuid).filter(|lease| self.fred_of(lease) == fred)?;
            let workload = self.workload(uuid);
            if workload.is_torn_down() {
                return None;
            }
            let app = self.app(&lease, &workload.adopted_manifest().or(workload.stored)?);
            let items = lease.items.iter().map(|item| {
                let service = app.services.iter().find(|(service, _)| service.name == service_name(item));
                object([
                    ("service_name", json!(service_name(item))),
                    ("sku", json!(item.sku_uuid)),
                    ("image", json!(service.map(|(service, _)| untagged(&service.image)))),
                    ("count", json!(item.quantity)),
                ])
            });
            let entry = json!({
                "status": workload.status?,
                "created_at": rfc3339(time::from_proto(&lease.created_at)),
                "backend_name": BACKEND,
                "items": Value::from_iter(items),
            });
            Some((uuid.to_owned(), entry))
        };
        let workloads = Map::from_iter(uuids.iter().filter_map(|uuid| entry(uuid)));
        Ok(front::json(200, &json!({"workloads": workloads, "warnings": []})))
    }

    pub(super) fn lease_status(&self, lease: &Lease, is_backend_down: bool) -> Response {
        let workload = self.workload(&lease.uuid);
        let fields = [
            ("state", json!(state_name(lease.state()))),
            ("requires_payload", json!(!lease.meta_hash.is_empty())),
            ("meta_hash_hex", json!((!lease.meta_hash.is_empty()).then(|| hex::encode(&lease.meta_hash)))),
            ("payload_received", json!(workload.stored.is_some())),
            ("provisioning_started", json!(in_flight(lease, &workload))),
        ];
        if is_backend_down {
            return about(lease, fields);
        }
        let count = shown_fail_count(&workload);
        let progress =
            [("provision_status", json!(workload.status)), ("fail_count", json!((count > 0).then_some(count)))];
        about(lease, fields.into_iter().chain(progress).chain(self.condition(lease, &workload)))
    }

    pub(super) fn provision_status(&self, lease: &Lease) -> Reply {
        let workload = self.workload(&lease.uuid);
        let status = workload.status.ok_or_else(|| refusal(404, "provision not found"))?;
        let fields = [("status", json!(status)), ("fail_count", json!(shown_fail_count(&workload)))];
        Ok(about(lease, fields.into_iter().chain(self.condition(lease, &workload))))
    }

    /// The fields that `/status` and `/provision` share.
    fn condition(&self, lease: &Lease, workload: &Workload) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        let is_retained = workload.status == Some(Status::Retained);
        if !is_retained && let Some(failure) = &workload.failure {
            fields.extend([("reason", json!(failure.reason)), ("message", json!(failure.message))]);
        }
        if self.fred_of(lease) == Fred::Second && workload.status.is_some() && is_live(lease) {
            let verdict = if self.is_beyond_retrying(lease, workload) { "exhausted" } else { "retry" };
            let length = workload.streak.map_or(0, |(_, length)| length);
            fields.push(("terminal_budget", json!({"verdict": verdict, "consecutive_failures": length})));
        }
        if is_retained && let Some(until) = workload.retained_until {
            let items = lease.items.iter().map(|item| {
                object([
                    ("sku", json!(item.sku_uuid)),
                    ("quantity", json!(item.quantity)),
                    ("service_name", json!(service_name(item))),
                    ("custom_domain", json!(Some(&item.custom_domain).filter(|domain| !domain.is_empty()))),
                ])
            });
            fields.extend([
                ("retained_until", json!(rfc3339(until))),
                ("items", items.collect()),
                ("restore_hint", json!(RESTORE_HINT)),
            ]);
        }
        fields
    }

    pub(super) fn logs(&mut self, lease: &Lease, request: &Request) -> Reply {
        let tail = tail(request)?;
        let workload = self.workload(&lease.uuid);
        let logs = match (&workload.running, workload.failure.clone()) {
            (Some(_), _) if self.is_out_of_reach(&lease.uuid) => return Err(out_of_reach()),
            (Some(manifest), failure) => {
                let failed = failure
                    .filter(|_| self.fred_of(lease) == Fred::Second)
                    .into_iter()
                    .flat_map(|failure| failure.logs);
                // The output of real containers is added once this transaction is over.
                let is_simulated = self.run(&lease.uuid).is_none();
                let live = self.app(lease, manifest).simulated_logs(|_| false).into_iter().filter(|_| is_simulated);
                live.chain(failed.map(|(name, text)| (format!("failed/{name}"), text))).collect()
            }
            (None, _) if workload.is_ready() => self.last_simulated_words(lease, &workload),
            (None, Some(failure)) => {
                let withheld = self.now < self.sweep_after(failure.at) && self.faults.bite(Fault::WithheldLogs);
                if withheld { Vec::new() } else { failure.logs }
            }
            (None, None) if workload.status.is_some() && !workload.is_torn_down() => Vec::new(),
            (None, None) => return Err(refusal(404, "logs not found")),
        };
        let end = |text: &str| {
            let lines = text.split_inclusive('\n');
            lines.clone().skip(lines.count().saturating_sub(tail)).collect::<String>()
        };
        Ok(about(lease, [("logs", logs.into_iter().map(|(name, text)| (name, end(&text))).collect())]))
    }
}

/// A provider's record of retained data says nothing of how the lease fared.
fn shown_fail_count(workload: &Workload) -> u32 {
    if workload.status == Some(Status::Retained) { 0 } else { workload.fail_count }
}

/// How many lines of each log are asked for.
pub(super) fn tail(request: &Request) -> Result<usize, Response> {
    let tail = request.url.query_pairs().find(|(name, value)| name == "tail" && !value.is_empty());
    match tail.map_or(Ok(100), |(_, tail)| tail.parse()) {
        Ok(tail @ 1..=10_000) => Ok(tail),
        Ok(10_001..) => Err(refusal(400, "tail must not exceed 10000")),
        _ => Err(refusal(400, "tail must be a positive integer")),
    }
}

/// An image as it was spelled, without its tag and digest.
fn untagged(image: &str) -> &str {
    let name = image.split_once('@').map_or(image, |(name, _)| name);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

/// From the start of provisioning until the provider's verdict is on the chain.
fn in_flight(lease: &Lease, workload: &Workload) -> bool {
    workload.status == Some(Status::Provisioning) || workload.status.is_some() && lease.state() == LeaseState::Pending
}

/// A reply with a lease's three ids, then these fields.
pub(super) fn about(lease: &Lease, fields: impl IntoIterator<Item = (&'static str, Value)>) -> Response {
    let ids = [("lease_uuid", &lease.uuid), ("tenant", &lease.tenant), ("provider_uuid", &lease.provider_uuid)];
    front::json(200, &object(ids.map(|(name, id)| (name, json!(id))).into_iter().chain(fields)))
}

/// An object of the fields that are not null.
pub(super) fn object(fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
