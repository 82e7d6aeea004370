//! What a provider does by itself: start, acknowledge or reject, sweep, and tear down.

use purser_protocol::proto::{
    billing::{Lease, LeaseState, MsgAcknowledgeLease, MsgCloseLease, MsgRejectLease},
    pack,
};

use super::{
    Fred,
    containers::{App, PULL_FAILED},
    run::Launch,
    workload::{Failure, Job, Release, ReleaseStatus, Status, Workload},
};
use crate::{
    Fault,
    chain::billing::Of,
    keys::HOUSE,
    time::{DAY, MINUTE, Nanos},
    world::World,
};

pub(super) const SWEEP: Nanos = 5 * MINUTE;
const RETENTION: Nanos = 90 * DAY;
const DIAGNOSTICS: Nanos = 7 * DAY;
const MAX_FAILURES: u32 = 3;
const HELD: &str = "leases-held";

impl World<'_> {
    /// Reacts to a block that named this lease.
    pub(crate) fn lease_changed(&mut self, uuid: &str) {
        let Some(lease) = self.state().lease(uuid) else { return };
        match lease.state() {
            LeaseState::Pending if self.is_billing_only(&lease) => self.acknowledge(&lease),
            // Without a hash there is no upload to wait for, and the empty manifest is invalid.
            LeaseState::Pending if lease.meta_hash.is_empty() => self.reject(&lease, "invalid manifest"),
            LeaseState::Pending => {}
            LeaseState::Active => self.plan_withdrawal(&lease.provider_uuid),
            _ => self.tear_down(&lease),
        }
    }

    pub(super) fn do_job(&mut self, uuid: &str) {
        let mut workload = self.workload(uuid);
        let job = workload.job.take_if(|(due, _)| *due <= self.now);
        let (Some(lease), Some((_, job))) = (self.state().lease(uuid), job) else { return };
        match job {
            Job::Sweep if self.is_beyond_retrying(&lease, &workload) => {
                self.close(&lease, &format!("provision failed {} times", workload.fail_count));
            }
            Job::Sweep => self.provision(&lease, &mut workload),
            Job::FinishStart | Job::FinishRelease => self.start_containers(&lease, &mut workload),
            Job::Forget => workload = Workload { uploaded: workload.uploaded, ..Workload::default() },
        }
        self.save_workload(uuid, &workload);
    }

    /// Begins to start the stored manifest, in place of any containers that run.
    pub(super) fn provision(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(stored) = &workload.stored else { return };
        if lease.state() == LeaseState::Pending {
            if self.store.get(HELD).is_some() {
                return;
            } else if let Err(invalid) = App::read(self.fred_of(lease), lease, &self.manifest_bytes(stored)) {
                return self.reject(lease, invalid.reason);
            } else if self.faults.bite(Fault::ProviderFull) {
                return self.await_sweep(workload);
            }
        }
        (workload.status, workload.running) = (Some(Status::Provisioning), None);
        workload.job = Some((self.now + self.options.start_time, Job::FinishStart));
    }

    fn start_containers(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(manifest) = workload.starting() else { return };
        if let Some(mut run) = self.run(&lease.uuid) {
            run.order(Launch { manifest: manifest.clone(), undoes: None });
            return self.save_run(&lease.uuid, &run);
        }
        let outcome = self.app(lease, manifest).start(self.fred_of(lease), self.now);
        self.finish(lease, workload, outcome);
    }

    /// Acts on what became of the containers that were being started.
    pub(super) fn finish(&mut self, lease: &Lease, workload: &mut Workload, outcome: Result<(), Failure>) {
        match workload.status {
            Some(Status::Provisioning) => self.finish_start(lease, workload, outcome),
            _ => self.finish_release(workload, outcome),
        }
    }

    fn finish_start(&mut self, lease: &Lease, workload: &mut Workload, outcome: Result<(), Failure>) {
        let Some(manifest) = workload.stored.clone() else { return };
        let pending = lease.state() == LeaseState::Pending;
        match outcome {
            Ok(()) => {
                if workload.active_manifest().as_ref() != Some(&manifest) {
                    let status = ReleaseStatus::Deploying;
                    workload.releases.push(Release { manifest, status, created_at: self.now, failure: None });
                }
                self.mark_ready(workload);
                if pending {
                    self.acknowledge(lease);
                }
            }
            Err(failure) => {
                if pending {
                    self.reject(lease, &failure.message);
                }
                self.mark_failed(workload, failure);
            }
        }
    }

    /// Ends a restart or an update.
    fn finish_release(&self, workload: &mut Workload, outcome: Result<(), Failure>) {
        let updating = workload.status == Some(Status::Updating);
        let Some(release) = workload.releases.last_mut() else { return };
        let Err(mut failure) = outcome else {
            if updating {
                workload.stored = Some(release.manifest.clone());
            }
            workload.streak = None;
            return self.mark_ready(workload);
        };
        release.status = ReleaseStatus::Failed;
        if failure.reason == PULL_FAILED {
            // The old containers have not been touched, and run on until the next sweep.
            release.failure = Some((failure.reason.clone(), failure.message.clone()));
            return self.mark_failed(workload, failure);
        }
        let (reason, message) =
            if updating { ("UpdateFailed", "update failed") } else { ("RestartFailed", "restart failed") };
        release.failure = Some((reason.into(), message.into()));
        failure.reason = reason.into();
        if workload.running.is_none() {
            return self.mark_failed(workload, failure);
        }
        failure.message += "; rolled back to previous version";
        (workload.status, workload.failure) = (Some(Status::Ready), Some(failure));
        workload.fail_count += 1;
    }

    /// The containers now run the release that was deploying, or else the active one.
    fn mark_ready(&self, workload: &mut Workload) {
        if let [earlier @ .., last] = workload.releases.as_mut_slice()
            && last.status == ReleaseStatus::Deploying
        {
            let active = earlier.iter_mut().filter(|release| release.status == ReleaseStatus::Active);
            active.for_each(|release| release.status = ReleaseStatus::Superseded);
            last.status = ReleaseStatus::Active;
        }
        (workload.running, workload.started_at) = (workload.active_manifest(), self.now);
        (workload.status, workload.failure) = (Some(Status::Ready), None);
    }

    pub(super) fn mark_failed(&self, workload: &mut Workload, failure: Failure) {
        let (since, length) = self.streak(workload).unwrap_or((self.now, 0));
        workload.streak = Some((since, length + 1));
        (workload.status, workload.failure) = (Some(Status::Failed), Some(failure));
        workload.fail_count += 1;
        self.await_sweep(workload);
    }

    fn await_sweep(&self, workload: &mut Workload) {
        workload.job = Some((self.tick_after(self.now, SWEEP), Job::Sweep));
    }

    /// A run of failures ends once the app has stayed up from one sweep to the next.
    pub(super) fn streak(&self, workload: &Workload) -> Option<(Nanos, u32)> {
        workload.streak.filter(|_| !workload.is_ready() || self.now < workload.started_at + SWEEP)
    }

    pub(super) fn is_beyond_retrying(&self, lease: &Lease, workload: &Workload) -> bool {
        let spent = match (self.fred_of(lease), workload.streak, &workload.failure) {
            (Fred::First, ..) => workload.fail_count >= MAX_FAILURES,
            (Fred::Second, Some((since, length)), Some(last)) => {
                length >= MAX_FAILURES && last.at - since >= 30 * MINUTE
            }
            (Fred::Second, ..) => false,
        };
        spent && workload.status == Some(Status::Failed)
    }

    /// Removes an ended lease's containers. Its volumes may be retained, and its last failure stays readable.
    fn tear_down(&mut self, lease: &Lease) {
        let mut workload = self.workload(&lease.uuid);
        if workload.stored.is_none() {
            return;
        }
        self.end_run(&lease.uuid, &workload);
        let retained = self.fred_of(lease) == Fred::Second
            && lease.state() == LeaseState::Closed
            && workload.active_manifest().is_some()
            && lease.items.iter().any(|item| self.offer(&item.sku_uuid).disk);
        (workload.stored, workload.running) = (None, None);
        workload.retained_until = retained.then_some(self.now + RETENTION);
        workload.status =
            if retained { Some(Status::Retained) } else { workload.failure.as_ref().map(|_| Status::Failed) };
        workload.job = Some((workload.retained_until.unwrap_or(self.now + DIAGNOSTICS), Job::Forget));
        self.save_workload(&lease.uuid, &workload);
    }

    /// Acknowledges a pending lease without waiting for its containers, which start now if they can.
    pub(crate) fn acknowledge_early(&mut self, uuid: &str) {
        let Some(mut lease) = self.state().lease(uuid).filter(|lease| lease.state() == LeaseState::Pending) else {
            return;
        };
        self.acknowledge(&lease);
        let mut workload = self.workload(uuid);
        let fred = self.fred_of(&lease);
        let valid =
            workload.stored.as_ref().is_some_and(|id| App::read(fred, &lease, &self.manifest_bytes(id)).is_ok());
        if valid && workload.status.is_none() {
            lease.set_state(LeaseState::Active);
            self.provision(&lease, &mut workload);
            self.save_workload(uuid, &workload);
        }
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

    /// Kills a ready app's containers, and says whether there were any.
    pub(crate) fn crash(&mut self, lease: &Lease) -> bool {
        let mut workload = self.workload(&lease.uuid);
        let Some(manifest) = workload.running.take().filter(|_| workload.is_ready()) else { return false };
        let logs = self.app(lease, &manifest).logs(|_| true);
        self.mark_failed(&mut workload, Failure::unexpected_exit(self.now, logs));
        self.save_workload(&lease.uuid, &workload);
        true
    }

    pub(crate) fn drop_workload(&mut self, lease: &Lease) {
        let uploaded = self.workload(&lease.uuid).uploaded;
        self.save_workload(&lease.uuid, &Workload { uploaded, ..Workload::default() });
    }

    fn acknowledge(&mut self, lease: &Lease) {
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
