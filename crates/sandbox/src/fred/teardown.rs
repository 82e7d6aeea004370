//! The end of a lease's containers, and the retention or destruction of its data.

use purser_protocol::proto::billing::{Lease, LeaseState};

use super::{
    Fred,
    run::Holding,
    workload::{Job, Status, Workload},
};
use crate::{
    Ending, LossCause,
    time::{DAY, Nanos, SECOND},
    world::World,
};

const RETENTION: Nanos = 90 * DAY;
const DIAGNOSTICS: Nanos = 7 * DAY;

impl World<'_> {
    pub(crate) fn set_retention(&mut self, fred: Fred, is_on: bool) {
        self.store.save(&retention_key(fred), &is_on);
    }

    fn retains(&self, lease: &Lease, workload: &Workload) -> bool {
        let fred = self.fred_of(lease);
        let by_default = fred == Fred::Second || self.options.retention || workload.is_promised_retention;
        self.store.load(&retention_key(fred)).unwrap_or(by_default)
    }

    /// Begins to remove an ended lease's containers. The fate of its data is settled now, and shown once they are gone.
    pub(super) fn tear_down(&mut self, lease: &Lease) {
        let mut workload = self.workload(&lease.uuid);
        if workload.is_torn_down() {
            return;
        } else if self.is_backend_down(lease) {
            return self.plan_sweep(lease);
        }
        self.call_off_restore(lease, &mut workload);
        self.end_run(lease, &workload);
        self.stop_containers(lease, &mut workload);
        workload.stored = None;
        if self.retains(lease, &workload) && self.has_files_on_disk(lease, &workload) {
            workload.retained_until = Some(self.now - self.now % SECOND + RETENTION);
        } else {
            let ending = self.history(&lease.uuid).ending.unwrap_or(Ending::Provider);
            self.destroy_data(lease, &mut workload, LossCause::Ended(ending));
        }
        if lease.state() == LeaseState::Closed && workload.status.is_some() {
            workload.status = Some(Status::Deprovisioning);
            workload.job = Some((self.now + self.options.stop_time, Job::FinishStop));
        } else {
            self.finish_teardown(lease, &mut workload);
        }
        self.save_workload(&lease.uuid, &workload);
    }

    /// A lease without retained data leaves its last failure readable for a while.
    pub(super) fn finish_teardown(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(until) = workload.retained_until else {
            workload.status = workload.failure.as_ref().map(|_| Status::Failed);
            workload.job = Some((self.now + DIAGNOSTICS, Job::Forget));
            return;
        };
        // Real containers write to their volumes until the engine has stopped them, so no restore may begin before.
        if self.run(&lease.uuid).is_some_and(|run| self.reaches(&run) && run.held == Holding::Containers) {
            workload.status = Some(Status::Deprovisioning);
            workload.job = Some((self.present + SECOND, Job::FinishStop));
        } else {
            workload.status = Some(Status::Retained);
            workload.job = Some((until, Job::Forget));
        }
    }

    pub(super) fn forget(&mut self, lease: &Lease, workload: &mut Workload) {
        if workload.is_claimed {
            workload.job = Some((self.sweep_after(self.now), Job::Forget));
        } else {
            self.destroy_data(lease, workload, LossCause::RetentionExpired);
            *workload = std::mem::take(workload).forgotten();
        }
    }

    pub(crate) fn drop_workload(&mut self, lease: &Lease) {
        let mut workload = self.workload(&lease.uuid);
        self.call_off_restore(lease, &mut workload);
        self.stop_containers(lease, &mut workload);
        self.destroy_data(lease, &mut workload, LossCause::WorkloadDropped);
        self.save_workload(&lease.uuid, &workload.forgotten());
    }
}

fn retention_key(fred: Fred) -> String {
    format!("retention{}", fred.path())
}
