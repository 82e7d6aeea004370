//! What a provider runs for a lease. The chain keeps only the first manifest's hash, so it cannot say.

use std::time::Duration;

use futures_util::{join, try_join};
use purser_protocol::{
    LeaseUuid,
    manifest::FredPolicy,
    provider::{LeaseStatus, ProviderClient, ProviderError, ProvisionStatus, Release},
};

use super::{apps::known_app_name, diskless::remember_diskless_size, launcher_report::read_failed_job_of};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    model::{Advice, AppValues, Error, ErrorKind, MoveMark, Progress, ProviderDeadline, Session, launcher::FailedJob},
    plan::{manifest_diff::is_same_manifest, undo_mark::UndoMark},
};

#[derive(Clone)]
pub(crate) struct ProviderReleases {
    pub(crate) status: LeaseStatus,
    pub(crate) releases: Vec<Release>,
    pub(crate) policy: FredPolicy,
    /// Present if the provider calls the app ready, and its launcher holds it back.
    pub(crate) failed_job: Option<FailedJob>,
}

pub(crate) async fn read_provider_releases(
    session: &Session<'_>,
    provider_url: &str,
    lease: LeaseUuid,
) -> Result<ProviderReleases, Error> {
    let provider = session.provider_at(provider_url)?;
    let patience = ProviderDeadline::new(&*session.clock, &session.call, provider_url);
    let read = patience.wait(ProviderReleases::read(&provider, lease, FredPolicy::default()));
    let (policy, read) = join!(session.fred_policy(provider_url), read);
    let fault = match read {
        Ok(deployed) => {
            Box::pin(remember_diskless_size(session, lease, deployed.failed_job.as_ref())).await;
            return Ok(ProviderReleases { policy, ..deployed });
        }
        Err(ProviderError::Signer(error)) => return Err(error.into()),
        Err(fault) => fault,
    };
    let of_app = Box::pin(known_app_name(session, lease)).await.map(|name| format!(" of `{name}`")).unwrap_or_default();
    Err(Error::new(ErrorKind::Unconfirmed, format!("what lease {lease}{of_app} runs is unknown: {fault}"))
        .note("It was left as it is.")
        .having_sent_nothing()
        .with_lease(lease)
        .hint("troubleshoot the lease, or try again later")
        .advise(Advice::RunAgainLater)
        .caused_by(fault))
}

impl ProviderReleases {
    pub(crate) async fn read(
        provider: &ProviderClient,
        lease: LeaseUuid,
        policy: FredPolicy,
    ) -> Result<Self, ProviderError> {
        let (mut releases, status) = try_join!(provider.releases(lease), provider.status(lease))?;
        correct_undone_jobs(&mut releases);
        let mut now = Self { status, releases, policy, failed_job: None };
        if now.is_ready() {
            now.failed_job = Box::pin(read_failed_job_of(provider, lease, &now.releases)).await?;
        }
        // An update whose job has failed is undone as any failed update is. A first release has nothing to go back to,
        // and nor has the first after a move: it may have served for days before its job ran again.
        let good = now.good().filter(|_| now.failed_job.is_some());
        let before = worked(&now.releases).nth(1);
        if let Some(((version, manifest), (_, before))) = good.zip(before)
            && !is_same_manifest(&manifest, &before)
            && MoveMark::of(&before).is_none()
        {
            set_failed(&mut now.releases, version);
        }
        Ok(now)
    }

    /// The latest release, if it is an update whose job has failed.
    pub(crate) fn update_with_failed_job(&self) -> Option<u64> {
        let has_failed = self.failed_job.is_some() && self.good().is_some_and(|(good, _)| good < self.latest());
        has_failed.then(|| self.latest())
    }

    /// The latest release's number; 0 if there is none.
    pub(crate) fn latest(&self) -> u64 {
        self.releases.iter().map(|release| release.version).max().unwrap_or_default()
    }

    pub(crate) fn good(&self) -> Option<(u64, Vec<u8>)> {
        last_good_release(&self.releases)
    }

    /// The latest release that worked with another manifest than the last good one, as it would run now.
    pub(crate) fn previous(&self) -> Option<(u64, Vec<u8>)> {
        let (_, current) = self.good()?;
        let values = AppValues::of(&current).unwrap_or_default();
        let carried = |(version, manifest)| Some((version, values.carry_back_to(manifest)?));
        let in_service = worked(&self.releases).filter(|(_, manifest)| MoveMark::of(manifest).is_none());
        let reachable = in_service.take_while(|(_, manifest)| !values.is_out_of_reach_of(manifest));
        reachable.filter_map(carried).find(|(_, manifest)| !is_same_manifest(manifest, &current))
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status.provision_status == Some(ProvisionStatus::Ready) && self.failed_job.is_none()
    }

    /// Whether the provider is at work on the containers, and so takes no command.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.status.provision_status, Some(ProvisionStatus::Changing(_)))
    }

    /// The releases up to this one, beside the present status.
    pub(crate) fn as_of(&self, version: u64) -> Self {
        let releases = self.releases.iter().filter(|release| release.version <= version).cloned().collect();
        Self { status: self.status.clone(), releases, policy: self.policy, failed_job: None }
    }

    /// Whether an update has failed, nothing has worked since, and the provider does not mend that by itself.
    ///
    /// Fred v0.13 then keeps the failed manifest, and starts that one after a crash.
    /// A newer provider keeps the good one, but after a failed pull calls the app failed until its next sweep.
    pub(crate) fn has_just_failed(&self) -> bool {
        (self.policy == FredPolicy::V0_13 || !self.is_ready())
            && self.good().is_some_and(|(version, good)| self.has_other_manifest_failed_since(version, &good))
    }

    /// Whether an update has failed, and no later release is known to have put that right.
    ///
    /// A restart, such as the one that applies a domain, adds a release of the good manifest and stores nothing. An
    /// undo that has no [`UndoMark`] looks the same, so it counts as a restart.
    pub(crate) fn needs_good_manifest(&self) -> bool {
        if self.policy != FredPolicy::V0_13 || self.releases.iter().all(|release| release.status != "failed") {
            return self.has_just_failed();
        }
        let Some((_, good)) = self.good() else { return false };
        let last_update = worked(&self.releases).take_while(|(_, manifest)| is_copy(manifest, &good)).last();
        last_update.is_some_and(|(version, _)| self.has_other_manifest_failed_since(version, &good))
    }

    /// Whether sending the good manifest again can do more good than harm.
    ///
    /// On its last chance, a lease whose app runs is closed after the next crash whichever manifest is stored. Sending
    /// one could then only spend the last failure.
    pub(crate) fn gains_by_good_manifest(&self) -> bool {
        self.has_just_failed() || (self.needs_good_manifest() && !(self.is_ready() && self.is_on_last_chance()))
    }

    /// Whether sending this manifest would change nothing but undo a failed update.
    pub(crate) fn is_undone_by(&self, manifest: &[u8]) -> bool {
        self.needs_good_manifest() && self.good().is_some_and(|(_, good)| is_same_manifest(&good, manifest))
    }

    /// Whether a release only repeats the one that had last worked, as a restart does.
    pub(crate) fn may_be_restart(&self, release: &Release) -> bool {
        let before = worked(&self.releases).find(|(version, _)| *version < release.version);
        before.zip(release.manifest()).is_some_and(|((_, before), manifest)| is_copy(&manifest, &before))
    }

    /// The good update, later than release `after`, that no longer runs only because an undo landed after it.
    pub(crate) fn release_buried_by_undo(&self, after: u64) -> Option<(u64, Vec<u8>)> {
        #[cfg(test)]
        if Sabotage::OverlookBuriedUpdate.is_on() {
            return None;
        }
        let (_, good) = self.good()?;
        let mut later = worked(&self.releases).take_while(|(version, _)| *version > after);
        let last_chosen = later.find(|(_, manifest)| UndoMark::in_manifest(manifest).is_none());
        last_chosen.filter(|(_, manifest)| !is_same_manifest(manifest, &good))
    }

    fn has_other_manifest_failed_since(&self, version: u64, good: &[u8]) -> bool {
        let mut since = self.releases.iter().filter(|release| release.version > version && release.status == "failed");
        since.any(|release| release.manifest().is_none_or(|manifest| !is_same_manifest(&manifest, good)))
    }

    /// Whether Fred v0.13 has no manifest from which to start the app after a crash, as is so after a restore.
    pub(crate) fn lacks_stored_manifest(&self) -> bool {
        // A provider that cannot read its store says the same, so the releases must agree that no update came.
        let Some((_, good)) = self.good() else { return false };
        self.policy == FredPolicy::V0_13
            && !self.status.payload_received
            && self.releases.iter().filter_map(Release::manifest).all(|manifest| is_same_manifest(&manifest, &good))
    }

    /// Whether it has been given another manifest since this release, or may have been.
    pub(crate) fn has_changed_since(&self, release: u64) -> bool {
        let then = self.releases.iter().find(|found| found.version == release).and_then(Release::manifest);
        let Some(then) = then else { return true };
        let mut later = self.releases.iter().filter(|found| found.version > release && found.status != "failed");
        later.any(|found| found.manifest().is_none_or(|manifest| !is_same_manifest(&manifest, &then)))
    }
}

/// Calls those releases failed whose successor says that a job failed in them.
pub(crate) fn correct_undone_jobs(releases: &mut [Release]) {
    let named: Vec<_> = releases.iter().map(|release| UndoMark::failed_job_before(&release.manifest()?)).collect();
    for index in 1..releases.len() {
        // A restart or a restore copies the mark, so it counts only where it is new, straight after that release.
        let version = releases[index - 1].version;
        if named[index] == Some(version) && named[index - 1] != named[index] {
            set_failed(releases, version);
        }
    }
}

fn set_failed(releases: &mut [Release], version: u64) {
    for release in releases.iter_mut().filter(|release| release.version == version) {
        "failed".clone_into(&mut release.status);
        release.message = Some("a job failed".to_owned());
    }
}

/// The number and manifest of the latest release that worked.
pub(crate) fn last_good_release(releases: &[Release]) -> Option<(u64, Vec<u8>)> {
    worked(releases).next()
}

/// Whether a restart could have made one manifest from the other. A provider writes it out anew, with every label.
fn is_copy(one: &[u8], other: &[u8]) -> bool {
    one == other || (is_same_manifest(one, other) && UndoMark::in_manifest(one) == UndoMark::in_manifest(other))
}

/// Latest first.
pub(super) fn worked(releases: &[Release]) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let good = releases.iter().rev().filter(|release| has_worked(release));
    good.filter_map(|release| Some((release.version, release.manifest()?)))
}

pub(super) fn has_worked(release: &Release) -> bool {
    matches!(&*release.status, "active" | "superseded")
}

/// What a lease runs, once any change that is under way has ended or `patience` has run out.
pub(crate) async fn read_settled_releases(
    session: &Session<'_>,
    url: &str,
    lease: LeaseUuid,
    patience: Duration,
) -> Result<ProviderReleases, Error> {
    let deadline = session.clock.elapsed() + patience;
    let mut now = read_provider_releases(session, url, lease).await?;
    if now.is_busy() && !patience.is_zero() {
        session.call.emit(Progress::Waiting { reason: format!("a change to lease {lease} to end") });
    }
    while now.is_busy() && session.clock.elapsed() < deadline {
        session.clock.sleep(Duration::from_secs(1)).await;
        now = read_provider_releases(session, url, lease).await?;
    }
    Ok(now)
}

pub(crate) fn no_release_error(lease: LeaseUuid, kind: ErrorKind) -> Error {
    Error::new(kind, format!("lease {lease} is billed, but its provider shows no manifest that has run on it"))
        .with_lease(lease)
        .hint("try again in a few minutes; if it stays so, close the lease and deploy again")
        .advise(Advice::RunAgainLater)
        .advise(Advice::close(lease))
}
