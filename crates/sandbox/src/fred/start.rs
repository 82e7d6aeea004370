//! Starting a lease's containers, simulated or real, and what follows from the outcome.

use purser_protocol::proto::billing::{Lease, LeaseState};
use serde::{Deserialize, Serialize};

use super::{
    Fred,
    domains::domains_of,
    run::Launch,
    workload::{Failure, Images, Job, ManifestId, ReleaseStatus, Status, Workload},
};
use crate::{Fault, StartCause, history::Happening, world::World};

pub(super) const EXITED: &str = "ContainerExited";
const RESTART_FAILED: &str = "RestartFailed";

/// How a start of containers fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StartFailure {
    /// An image cannot be pulled, or is refused.
    Pull,
    /// A container cannot be made.
    Creation,
    /// A container exits.
    Exit,
    /// A health check fails.
    Unhealthy,
    /// A health check stays undecided.
    Timeout,
}

impl StartFailure {
    /// Reason and message. Fred v0.13 has one reason for every failure but a pull's.
    fn words(self, fred: Fred) -> (&'static str, &'static str) {
        let newer = |reason| if fred == Fred::First { EXITED } else { reason };
        match self {
            Self::Pull => ("ImagePullFailed", "image pull failed"),
            Self::Creation => (newer("ContainerStartFailed"), "container creation failed"),
            Self::Exit => (EXITED, "container exited during startup"),
            Self::Unhealthy => (newer("HealthCheckFailed"), "container reported unhealthy"),
            Self::Timeout => (newer("HealthCheckFailed"), "callback timeout"),
        }
    }
}

/// A start that failed.
pub(super) struct Death {
    pub(super) cause: StartFailure,
    pub(super) logs: Vec<(String, String)>,
}

/// Where a start takes its images from, which decides whether it follows a tag that has moved.
pub(super) enum ImageSource {
    Registry,
    /// What the provider's host last pulled under that name, for any lease.
    Host,
    /// What this lease last ran. A service without such a record falls back on the host.
    Pinned(Images),
}

impl World<'_> {
    /// Begins to start the stored manifest, in place of any containers that run.
    pub(super) fn provision(&mut self, lease: &Lease, workload: &mut Workload) {
        let Some(stored) = workload.stored.clone() else { return };
        let fred = self.fred_of(lease);
        let is_pending = lease.state() == LeaseState::Pending;
        if is_pending && self.are_leases_held() {
            return;
        } else if self.is_backend_down(lease) {
            return self.plan_sweep(lease);
        } else if let Err(invalid) = self.admit_app(lease, &self.manifest_bytes(&stored)) {
            return if is_pending { self.reject(lease, invalid.reason) } else { self.close(lease, invalid.reason) };
        } else if is_pending && self.faults.strike(Fault::ProviderFull, Some(fred)).is_some() {
            return self.plan_sweep(lease);
        }
        self.stop_containers(lease, workload);
        workload.adopted = Some(stored);
        workload.domains = domains_of(lease);
        workload.status = Some(Status::Provisioning);
        workload.job = Some((self.now + self.options.start_time, Job::FinishStart));
    }

    pub(super) fn start_containers(&mut self, lease: &Lease, workload: &mut Workload) {
        if let Some((manifest, _)) = workload.starting() {
            self.launch(lease, workload, Launch { manifest, undoes: None });
        }
    }

    pub(super) fn stop_containers(&mut self, lease: &Lease, workload: &mut Workload) {
        if workload.running.take().is_some() {
            self.note(&lease.uuid, Happening::Stopped);
        }
    }

    fn launch(&mut self, lease: &Lease, workload: &mut Workload, launch: Launch) {
        if let Some(mut run) = self.run(&lease.uuid) {
            run.order(launch);
            return self.save_run(&lease.uuid, &run);
        }
        let outcome = self.simulate_launch(lease, workload, &launch);
        self.finish_launch(lease, workload, launch, outcome);
    }

    /// Fred v0.13 pulls whenever it takes up a manifest that was sent to it, and v0.14 only for one that differs.
    pub(super) fn image_source(&self, lease: &Lease, workload: &Workload, launch: &Launch) -> ImageSource {
        let cause = workload.starting().map(|(_, cause)| cause);
        let is_sent = matches!(cause, Some(StartCause::First | StartCause::Recovery | StartCause::Update));
        let is_sent = is_sent && launch.undoes.is_none();
        match self.fred_of(lease) {
            Fred::First if is_sent => ImageSource::Registry,
            Fred::First => ImageSource::Host,
            Fred::Second if is_sent && workload.active_manifest().as_ref() != Some(&launch.manifest) => {
                ImageSource::Registry
            }
            Fred::Second => ImageSource::Pinned(workload.images.clone()),
        }
    }

    /// Acts on what became of the containers that were being started.
    pub(super) fn finish_launch(
        &mut self,
        lease: &Lease,
        workload: &mut Workload,
        Launch { manifest, undoes }: Launch,
        outcome: Result<Images, Death>,
    ) {
        let Some((_, cause)) = workload.starting() else { return };
        let cause = if undoes.is_some() { StartCause::Rollback } else { cause };
        if outcome.is_err() {
            self.note(&lease.uuid, Happening::FailedToStart { manifest: manifest.clone(), cause });
        }
        let attaching = workload.attaching.take();
        match (undoes, outcome) {
            (Some(failure), outcome) => self.finish_rollback(lease, workload, manifest, failure, outcome),
            (None, Err(death)) => self.start_failed(lease, workload, cause, death),
            (None, Ok(images)) => {
                if let Some(domains) = attaching {
                    workload.domains = domains;
                }
                self.start_succeeded(lease, workload, manifest, cause, images);
            }
        }
    }

    fn start_succeeded(
        &mut self,
        lease: &Lease,
        workload: &mut Workload,
        manifest: ManifestId,
        cause: StartCause,
        images: Images,
    ) {
        let fred = self.fred_of(lease);
        match cause {
            StartCause::Recovery if fred == Fred::Second => {}
            // Fred v0.13 leaves the release before this one `active` too.
            StartCause::First | StartCause::Recovery => {
                self.add_release(lease, workload, &manifest, cause, ReleaseStatus::Active);
            }
            StartCause::Restore => {
                self.finish_restore(lease, workload);
                self.add_release(lease, workload, &manifest, cause, ReleaseStatus::Active);
            }
            _ => workload.activate_newest_release(),
        }
        if fred == Fred::Second {
            workload.stored = Some(manifest.clone());
        }
        workload.failure = None;
        self.mark_ready(lease, workload, manifest, cause, images);
        if lease.state() == LeaseState::Pending {
            self.acknowledge(lease);
        }
    }

    fn mark_ready(
        &mut self,
        lease: &Lease,
        workload: &mut Workload,
        manifest: ManifestId,
        cause: StartCause,
        images: Images,
    ) {
        let known = images.iter().filter(|(_, image)| !image.id.is_empty());
        let ids = known.map(|(service, image)| (service.clone(), image.id.clone())).collect();
        let volumes = self.mount_volumes(lease, workload, images);
        self.note(&lease.uuid, Happening::Started { manifest: manifest.clone(), cause, images: ids, volumes });
        workload.adopted = Some(manifest.clone());
        workload.running = Some(manifest);
        workload.started_at = self.now;
        workload.status = Some(Status::Ready);
        self.plan_domains(lease, workload);
    }

    fn start_failed(&mut self, lease: &Lease, workload: &mut Workload, cause: StartCause, death: Death) {
        let fred = self.fred_of(lease);
        let (reason, message) = death.cause.words(fred);
        let mut failure = Failure { reason: reason.into(), message: message.into(), at: self.now, logs: death.logs };
        let (reason, summary) = match cause {
            StartCause::First | StartCause::Recovery => return self.give_up_start(lease, workload, failure),
            StartCause::Update if death.cause == StartFailure::Pull => {
                // Images are fetched first, so the old containers have not been touched.
                workload.fail_newest_release(reason, message);
                return match fred {
                    Fred::Second if workload.running.is_some() => stay_ready(workload, Some(failure)),
                    _ => self.mark_failed(lease, workload, failure),
                };
            }
            StartCause::Update => ("UpdateFailed", "update failed"),
            StartCause::Restore => ("RestoreFailed", "restore failed"),
            _ => (RESTART_FAILED, "restart failed"),
        };
        failure.reason = reason.into();
        if matches!(death.cause, StartFailure::Pull | StartFailure::Creation) {
            failure.message = summary.into();
        }
        if cause == StartCause::Restore {
            self.call_off_restore(lease, workload);
            failure.message += "; rollback failed";
            return self.give_up_start(lease, workload, failure);
        }
        workload.fail_newest_release(reason, summary);
        self.stop_containers(lease, workload);
        match workload.adopted_manifest() {
            Some(manifest) => self.launch(lease, workload, Launch { manifest, undoes: Some(failure) }),
            None => self.mark_failed(lease, workload, failure),
        }
    }

    fn give_up_start(&mut self, lease: &Lease, workload: &mut Workload, failure: Failure) {
        if lease.state() == LeaseState::Pending {
            self.reject(lease, &failure.message);
        }
        self.mark_failed(lease, workload, failure);
    }

    fn finish_rollback(
        &mut self,
        lease: &Lease,
        workload: &mut Workload,
        manifest: ManifestId,
        mut failure: Failure,
        outcome: Result<Images, Death>,
    ) {
        let fred = self.fred_of(lease);
        match outcome {
            Ok(images) => self.mark_ready(lease, workload, manifest, StartCause::Rollback, images),
            // Fred v0.13 does not watch the containers of a rollback start, so their exit is a failure of its own, later.
            Err(Death { cause: StartFailure::Exit, .. }) if fred == Fred::First => self.plan_sweep(lease),
            Err(_) => {
                failure.message += "; rollback failed";
                self.stop_containers(lease, workload);
                return self.mark_failed(lease, workload, failure);
            }
        }
        failure.message += "; rolled back to previous version";
        let is_forgotten = fred == Fred::First && failure.reason == RESTART_FAILED;
        stay_ready(workload, if is_forgotten { None } else { Some(failure) });
    }
}

/// Counts a failure after which the provider still calls the app `ready`.
fn stay_ready(workload: &mut Workload, shown: Option<Failure>) {
    workload.status = Some(Status::Ready);
    workload.failure = shown;
    workload.fail_count += 1;
}
