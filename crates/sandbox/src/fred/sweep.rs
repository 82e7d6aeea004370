//! What a provider's periodic sweep does for a lease, and how failures add up to its closing.

use purser_protocol::proto::billing::{Lease, LeaseState};

use super::{
    Fred,
    start::EXITED,
    workload::{Failure, Status, Workload},
};
use crate::{
    Ending,
    chain::billing::is_live,
    time::{MINUTE, Nanos},
    world::World,
};

pub(super) const TIMER: &str = "sweep";
const MAX_FAILURES: u32 = 3;
/// Fred v0.14 closes a lease only for a run of exits that has lasted this long.
const FATAL_STREAK: Nanos = 30 * MINUTE;
/// Being `ready` for this long ends such a run.
const STABLE_AFTER: Nanos = 10 * MINUTE;

const FAILED_TIMES: &str = "provision failed";
const FAILED_REPEATEDLY: &str = "workload failed repeatedly";
const NO_MANIFEST: &str = "payload not available for re-provisioning";

impl World<'_> {
    /// Fred sweeps every lease. The sandbox sweeps only those with something to do, so that idle time costs nothing.
    pub(super) fn plan_sweep(&mut self, lease: &Lease) {
        self.set_timer(self.sweep_after(self.now), &format!("{TIMER}/{}", lease.uuid));
    }

    pub(super) fn sweep_after(&self, time: Nanos) -> Nanos {
        self.tick_after(time, self.options.sweep)
    }

    pub(super) fn sweep(&mut self, uuid: &str) {
        let Some(lease) = self.state().lease(uuid) else { return };
        let mut workload = self.workload(uuid);
        if workload.is_torn_down() {
            return;
        } else if self.is_backend_down(&lease) {
            return self.plan_sweep(&lease);
        } else if !is_live(&lease) {
            return self.tear_down(&lease);
        }
        match (workload.status, lease.state()) {
            (None, _) => self.provision(&lease, &mut workload),
            (Some(Status::Ready), _) if workload.running.is_none() => self.notice_simulated_exit(&lease, &mut workload),
            (Some(Status::Ready), LeaseState::Active) => self.attach_domains(&lease, &mut workload),
            (Some(Status::Failed), LeaseState::Active) => self.recover(&lease, &mut workload),
            _ => {}
        }
        self.save_workload(uuid, &workload);
    }

    fn recover(&mut self, lease: &Lease, workload: &mut Workload) {
        if self.is_beyond_retrying(lease, workload) {
            let reason = match self.fred_of(lease) {
                Fred::First => format!("{FAILED_TIMES} {} times", workload.fail_count),
                Fred::Second => FAILED_REPEATEDLY.to_owned(),
            };
            self.close(lease, &reason);
        } else if workload.stored.is_none() {
            self.close(lease, NO_MANIFEST);
        } else {
            self.provision(lease, workload);
        }
    }

    /// Kills a ready app's containers, and says whether there were any.
    pub(crate) fn crash(&mut self, lease: &Lease, is_noticed: bool) -> bool {
        let mut workload = self.workload(&lease.uuid);
        if !workload.is_ready() || workload.running.is_none() {
            return false;
        }
        self.stop_containers(lease, &mut workload);
        if is_noticed {
            self.notice_simulated_exit(lease, &mut workload);
        } else {
            self.plan_sweep(lease);
        }
        self.save_workload(&lease.uuid, &workload);
        true
    }

    fn notice_simulated_exit(&mut self, lease: &Lease, workload: &mut Workload) {
        let logs = self.last_simulated_words(lease, workload);
        self.notice_exit(lease, workload, logs);
    }

    /// A container of a ready app has ended by itself.
    pub(super) fn notice_exit(&mut self, lease: &Lease, workload: &mut Workload, logs: Vec<(String, String)>) {
        self.end_streak_if_stable(workload);
        self.stop_containers(lease, workload);
        self.mark_failed(lease, workload, Failure::unexpected_exit(self.now, logs));
    }

    /// This is called only as an app stops being `ready`. So, as on Fred, a healthy app can show an old count.
    pub(super) fn end_streak_if_stable(&self, workload: &mut Workload) {
        if self.now - workload.started_at >= STABLE_AFTER {
            workload.streak = None;
        }
    }

    pub(super) fn mark_failed(&mut self, lease: &Lease, workload: &mut Workload, failure: Failure) {
        if failure.reason == EXITED {
            let (since, length) = workload.streak.unwrap_or((self.now, 0));
            workload.streak = Some((since, length + 1));
        }
        workload.status = Some(Status::Failed);
        workload.failure = Some(failure);
        workload.fail_count += 1;
        self.plan_sweep(lease);
    }

    pub(super) fn is_beyond_retrying(&self, lease: &Lease, workload: &Workload) -> bool {
        let spent = match (self.fred_of(lease), workload.streak, &workload.failure) {
            (Fred::First, ..) => workload.fail_count >= MAX_FAILURES,
            (Fred::Second, Some((since, length)), Some(last)) => {
                last.reason == EXITED && length >= MAX_FAILURES && last.at - since >= FATAL_STREAK
            }
            (Fred::Second, ..) => false,
        };
        spent && workload.status == Some(Status::Failed)
    }
}

/// What a provider means by the reason that it gave for closing a lease.
pub(super) fn ending_for(reason: &str) -> Ending {
    if reason.starts_with(FAILED_TIMES) || reason == FAILED_REPEATEDLY {
        Ending::FailureLimit
    } else if reason == NO_MANIFEST {
        Ending::MissingManifest
    } else {
        Ending::Provider
    }
}
