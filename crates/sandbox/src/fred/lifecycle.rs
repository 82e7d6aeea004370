//! What a provider does about the chain's events, and the messages that it sends the chain.

use purser_protocol::{
    TxHash,
    proto::{
        billing::{Lease, LeaseState, MsgAcknowledgeLease, MsgCloseLease, MsgRejectLease},
        pack,
    },
};

use super::{sweep, workload::Job};
use crate::{
    Ending,
    chain::{billing::Of, exec::Event},
    history::Happening,
    keys::HOUSE,
    world::World,
};

const HELD: &str = "leases-held";

impl World<'_> {
    /// Reacts to an event of the last block, which came from this transaction or from the block itself.
    pub(crate) fn notice(&mut self, event: &Event, transaction: Option<TxHash>) {
        let uuid = event.get("lease_uuid").filter(|_| event.kind.starts_with("lease_"));
        let Some(lease) = uuid.and_then(|uuid| self.state().lease(uuid)) else { return };
        if let Some(ending) = ending(event, &lease, transaction) {
            self.note(&lease.uuid, Happening::Ended(ending));
            // Fred does not stop an app on this event. Its next sweep finds containers that have no lease.
            return if event.kind == "lease_auto_closed" { self.plan_sweep(&lease) } else { self.tear_down(&lease) };
        }
        match lease.state() {
            LeaseState::Pending if self.is_billing_only(&lease) => self.acknowledge(&lease),
            // Without a hash there is no upload to wait for, and the empty manifest is invalid.
            LeaseState::Pending if lease.meta_hash.is_empty() => self.reject(&lease, "invalid manifest"),
            LeaseState::Active => {
                self.plan_withdrawal(&lease.provider_uuid);
                self.plan_domains(&lease, &self.workload(&lease.uuid));
            }
            _ => {}
        }
    }

    pub(super) fn do_job(&mut self, uuid: &str) {
        let mut workload = self.workload(uuid);
        let job = workload.job.take_if(|(due, _)| *due <= self.now);
        let (Some(lease), Some((_, job))) = (self.state().lease(uuid), job) else { return };
        match job {
            Job::Sweep => self.set_timer(self.now, &format!("{}/{uuid}", sweep::TIMER)),
            Job::FinishStart | Job::FinishRelease => self.start_containers(&lease, &mut workload),
            Job::FinishStop => self.finish_teardown(&lease, &mut workload),
            Job::Forget => self.forget(&lease, &mut workload),
        }
        self.save_workload(uuid, &workload);
    }

    /// Acknowledges a pending lease without waiting for its containers, which start now if they can.
    pub(crate) fn acknowledge_early(&mut self, uuid: &str) {
        let Some(mut lease) = self.state().lease(uuid).filter(|lease| lease.state() == LeaseState::Pending) else {
            return;
        };
        self.acknowledge(&lease);
        let mut workload = self.workload(uuid);
        let valid = workload.stored.as_ref().is_some_and(|id| self.admit_app(&lease, &self.manifest_bytes(id)).is_ok());
        if valid && workload.status.is_none() {
            lease.set_state(LeaseState::Active);
            self.provision(&lease, &mut workload);
            self.save_workload(uuid, &workload);
        }
    }

    pub(super) fn are_leases_held(&self) -> bool {
        self.store.get(HELD).is_some()
    }

    pub(crate) fn hold_leases(&mut self, held: bool) {
        self.store.set(HELD, held.then(Vec::new));
        let pending: Vec<_> = self.state().leases(Of::All, LeaseState::Pending).collect();
        for lease in pending {
            let mut workload = self.workload(&lease.uuid);
            if workload.status.is_none() {
                self.provision(&lease, &mut workload);
                self.save_workload(&lease.uuid, &workload);
            }
        }
    }

    pub(super) fn acknowledge(&mut self, lease: &Lease) {
        let (signer, sender, lease_uuids) = self.about(lease);
        self.order(signer, pack(&MsgAcknowledgeLease { sender, lease_uuids }));
    }

    pub(crate) fn reject(&mut self, lease: &Lease, reason: &str) {
        let (signer, sender, lease_uuids) = self.about(lease);
        self.order(signer, pack(&MsgRejectLease { sender, lease_uuids, reason: reason.to_owned() }));
    }

    pub(crate) fn close(&mut self, lease: &Lease, reason: &str) {
        let (signer, sender, lease_uuids) = self.about(lease);
        self.order(signer, pack(&MsgCloseLease { sender, lease_uuids, reason: reason.to_owned() }));
    }

    fn about(&self, lease: &Lease) -> (usize, String, Vec<String>) {
        let signer = self.fred_of(lease) as usize;
        (signer, HOUSE[signer].address.clone(), vec![lease.uuid.clone()])
    }
}

/// How an event ends its lease, if it does.
fn ending(event: &Event, lease: &Lease, transaction: Option<TxHash>) -> Option<Ending> {
    match (event.kind.as_str(), event.get("closed_by")) {
        ("lease_cancelled", _) | ("lease_closed", Some("tenant")) => transaction.map(Ending::Tenant),
        ("lease_auto_closed", _) | ("lease_closed", Some("credit_exhaustion")) => Some(Ending::Exhaustion),
        ("lease_closed", _) => Some(sweep::ending_for(&lease.closure_reason)),
        ("lease_rejected", _) => Some(Ending::Provider),
        ("lease_expired", _) => Some(Ending::Expiry),
        _ => None,
    }
}
