//! What a provider runs for a lease. The chain keeps only the first manifest's hash, so it cannot say.

use std::time::Duration;

use futures_util::{join, try_join};
use purser_protocol::{
    LeaseUuid,
    manifest::FredPolicy,
    provider::{LeaseStatus, ProviderClient, ProviderError, ProvisionStatus, Release},
};

use super::apps::known_app_name;
use crate::{
    model::{Advice, Error, ErrorKind, Progress, ProviderDeadline, Session},
    plan::manifest_diff::is_same_manifest,
};

#[derive(Clone)]
pub(crate) struct ProviderReleases {
    pub(crate) status: LeaseStatus,
    pub(crate) releases: Vec<Release>,
    pub(crate) policy: FredPolicy,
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
        Ok(deployed) => return Ok(ProviderReleases { policy, ..deployed }),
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
        let (releases, status) = try_join!(provider.releases(lease), provider.status(lease))?;
        Ok(Self { status, releases, policy })
    }

    /// The latest release's number; 0 if there is none.
    pub(crate) fn latest(&self) -> u64 {
        self.releases.iter().map(|release| release.version).max().unwrap_or_default()
    }

    pub(crate) fn good(&self) -> Option<(u64, Vec<u8>)> {
        last_good_release(&self.releases)
    }

    /// The latest release that worked with another manifest than the last good one.
    pub(crate) fn previous(&self) -> Option<(u64, Vec<u8>)> {
        let (_, current) = self.good()?;
        worked(&self.releases).find(|(_, manifest)| !is_same_manifest(manifest, &current))
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status.provision_status == Some(ProvisionStatus::Ready)
    }

    /// Whether the provider is at work on the containers, and so takes no command.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.status.provision_status, Some(ProvisionStatus::Changing(_)))
    }

    /// Whether an update has failed, and nothing has worked since.
    ///
    /// Fred v0.13 then keeps the failed manifest, and starts that one whenever it recreates the containers.
    /// A newer provider keeps the good one, but after a failed pull calls the app failed until its next sweep.
    pub(crate) fn needs_good_manifest(&self) -> bool {
        let Some((version, good)) = self.good() else { return false };
        let mut since = self.releases.iter().filter(|release| release.version > version && release.status == "failed");
        since.any(|release| release.manifest().is_none_or(|manifest| !is_same_manifest(&manifest, &good)))
            && (self.policy == FredPolicy::V0_13 || !self.is_ready())
    }

    /// Whether Fred v0.13 may still keep the manifest of this failed release, although a later release has worked.
    ///
    /// A restart, such as the one that applies a domain, adds a release of the good manifest and stores nothing.
    /// Only a release of some third manifest is known to have been an update.
    pub(crate) fn may_keep_manifest_of(&self, failed: &Release) -> bool {
        let Some((_, good_then)) = worked(&self.releases).find(|(version, _)| *version < failed.version) else {
            return false;
        };
        let is_as_before = |manifest: &[u8]| is_same_manifest(manifest, &good_then);
        let mut worked_since = worked(&self.releases).take_while(|(version, _)| *version > failed.version);
        self.policy == FredPolicy::V0_13
            && failed.manifest().is_some_and(|manifest| !is_as_before(&manifest))
            && worked_since.all(|(_, manifest)| is_as_before(&manifest))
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

/// The number and manifest of the latest release that worked.
pub(crate) fn last_good_release(releases: &[Release]) -> Option<(u64, Vec<u8>)> {
    worked(releases).next()
}

/// Latest first.
fn worked(releases: &[Release]) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let good = releases.iter().rev().filter(|release| matches!(&*release.status, "active" | "superseded"));
    good.filter_map(|release| Some((release.version, release.manifest()?)))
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
