//! Starting a new lease on the retained data of one that has ended.

use std::collections::BTreeMap;

use purser_protocol::{
    Request, Response,
    proto::billing::{Lease, LeaseState},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Fred,
    containers::service_name,
    domains::domains_of,
    routes::{Reply, backend_failure, is_uuid, json_body, out_of_reach, refusal},
    workload::{Job, Status, Workload},
};
use crate::{Fault, front, history::Happening, world::World};

impl World<'_> {
    pub(super) fn restore(&mut self, lease: &Lease, request: &Request, is_backend_down: bool) -> Reply {
        let fred = self.fred_of(lease);
        let conflict = |error: &str, reason: &str| self.reasoned_refusal(lease, 409, error, reason);
        if fred == Fred::Second && self.is_billing_only(lease) {
            return Err(self.billing_only_refusal(lease));
        } else if lease.state() != LeaseState::Pending {
            return Err(conflict(
                "lease is not pending; only a fresh lease can be restored into",
                "target_not_pending",
            ));
        }
        let from = source_uuid(request)?;
        let mut workload = self.workload(&lease.uuid);
        if fred == Fred::Second && workload.uploaded.is_some() {
            return Err(conflict("lease already has a payload", "target_has_payload"));
        } else if !workload.is_torn_down() {
            return Err(conflict("lease is already being provisioned or restored", "target_busy"));
        } else if is_backend_down {
            return Err(backend_failure());
        }
        let (source, mut retained) = self.retained_for(lease, &from)?;
        self.check_fit(&source, &retained, lease)?;
        if retained.is_claimed {
            return Err(conflict("lease not in a restorable state", "source_busy"));
        } else if self.faults.bite(Fault::ProviderFull) {
            return Err(refusal(503, "insufficient resources to restore"));
        } else if self.is_out_of_reach(&from) {
            return Err(out_of_reach());
        }
        self.hand_over(&from, lease);
        retained.is_claimed = true;
        self.save_workload(&from, &retained);
        workload.adopted = retained.adopted_manifest();
        workload.images = retained.images;
        workload.is_promised_retention = retained.is_promised_retention || self.options.retention;
        workload.domains = domains_of(lease);
        workload.restoring = Some(from);
        workload.status = Some(Status::Restarting);
        workload.job = Some((self.now + self.options.start_time, Job::FinishStart));
        self.save_workload(&lease.uuid, &workload);
        Ok(front::json(202, &json!({"status": Status::Provisioning})))
    }

    /// A source that still runs, is still being stopped, or is another tenant's or provider's reads as absent.
    fn retained_for(&self, lease: &Lease, from: &str) -> Result<(Lease, Workload), Response> {
        let absent = || refusal(404, "no retained data found for that lease");
        let source = self.state().lease(from).ok_or_else(absent)?;
        let retained = self.workload(from);
        let is_own = source.tenant == lease.tenant && source.provider_uuid == lease.provider_uuid;
        let is_barred = self.fred_of(lease) == Fred::Second && source.state() == LeaseState::Rejected;
        if is_own && !is_barred && retained.status == Some(Status::Retained) {
            Ok((source, retained))
        } else {
            Err(absent())
        }
    }

    /// The services and their quantities must be the same. The sizes may differ, if all data gets a disk.
    fn check_fit(&self, source: &Lease, retained: &Workload, lease: &Lease) -> Result<(), Response> {
        let mismatch = |detail| Err(refusal(400, &format!("validation error: restore items shape mismatch{detail}")));
        let old = quantities(source);
        let new = quantities(lease);
        if old.len() != new.len() {
            return mismatch(format!(": retained has {} services, request has {}", old.len(), new.len()));
        }
        for (service, quantity) in &old {
            let asked = new.get(service).copied().unwrap_or_default();
            if asked != *quantity {
                return mismatch(format!(" for service {service:?}: retained quantity {quantity}, request {asked}"));
            }
        }
        let lacks_disk = |service: &&str| self.is_stateful(source, retained, service) && !self.has_disk(lease, service);
        let Some(service) = old.into_keys().find(lacks_disk) else { return Ok(()) };
        let error = format!(
            "retained data exceeds the requested smaller tier: service {service:?}: cannot restore stateful data into \
             an ephemeral (disk_mb=0) tier"
        );
        Err(refusal(422, &error))
    }

    /// The restored containers have started, so the data is this lease's for good.
    pub(super) fn finish_restore(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(from) = workload.restoring.take() else { return };
        let retained = self.workload(&from);
        workload.stateful.clone_from(&retained.stateful);
        workload.predates_volumes = retained.predates_volumes;
        self.save_workload(&from, &retained.forgotten());
        self.note(&from, Happening::RestoredInto(lease.uuid.clone()));
        self.note(&lease.uuid, Happening::RestoredFrom(from));
    }

    /// Leaves the data of a restore that has not succeeded with its source.
    pub(super) fn call_off_restore(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(from) = workload.restoring.take() else { return };
        workload.adopted = None;
        workload.images.clear();
        self.end_run(lease, workload);
        self.save_workload(&from, &Workload { is_claimed: false, ..self.workload(&from) });
    }
}

fn source_uuid(request: &Request) -> Result<String, Response> {
    #[derive(Deserialize)]
    struct Body {
        from_lease_uuid: Option<String>,
    }
    let from = json_body::<Body>(request)?.from_lease_uuid.unwrap_or_default();
    if from.is_empty() {
        Err(refusal(400, "from_lease_uuid is required"))
    } else if !is_uuid(&from) {
        Err(refusal(400, "from_lease_uuid is not a valid UUID"))
    } else {
        Ok(from)
    }
}

fn quantities(lease: &Lease) -> BTreeMap<&str, u64> {
    let mut quantities = BTreeMap::<_, u64>::new();
    for item in &lease.items {
        let quantity = quantities.entry(service_name(item)).or_default();
        *quantity = quantity.saturating_add(item.quantity);
    }
    quantities
}
