//! What a provider runs for a lease. The chain keeps only the first manifest's hash, so it cannot say.

use futures_util::{join, try_join};
use purser_protocol::{
    LeaseUuid,
    manifest::FredPolicy,
    provider::{LeaseStatus, ProviderClient, ProviderError, ProvisionStatus, Release},
};

use crate::{Advice, Error, ErrorKind, patience::Patience, plan::is_same_manifest, session::Session};

#[derive(Clone)]
pub(crate) struct Deployed {
    pub(crate) status: LeaseStatus,
    pub(crate) releases: Vec<Release>,
    pub(crate) policy: FredPolicy,
}

impl Session<'_> {
    pub(crate) async fn deployed(&self, provider_url: &str, lease: LeaseUuid) -> Result<Deployed, Error> {
        let provider = self.provider_at(provider_url)?;
        let patience = Patience::new(&*self.clock, &self.call, provider_url);
        let read = patience.wait(Deployed::read(&provider, lease, FredPolicy::default()));
        let (policy, read) = join!(self.fred_policy(provider_url), read);
        let fault = match read {
            Ok(deployed) => return Ok(Deployed { policy, ..deployed }),
            Err(ProviderError::Signer(error)) => return Err(error.into()),
            Err(fault) => fault,
        };
        let of_app = Box::pin(self.known_name(lease)).await.map(|name| format!(" of `{name}`")).unwrap_or_default();
        Err(Error::new(ErrorKind::Unconfirmed, format!("what lease {lease}{of_app} runs is unknown: {fault}"))
            .note("It was left as it is.")
            .having_sent_nothing()
            .with_lease(lease)
            .hint("troubleshoot the lease, or try again later")
            .advise(Advice::RunAgainLater)
            .caused_by(fault))
    }
}

impl Deployed {
    pub(super) async fn read(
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
        last_good(&self.releases)
    }

    /// The latest release that worked with another manifest than the last good one.
    pub(super) fn previous(&self) -> Option<(u64, Vec<u8>)> {
        let (_, current) = self.good()?;
        worked(&self.releases).find(|(_, manifest)| !is_same_manifest(manifest, &current))
    }

    pub(super) fn is_ready(&self) -> bool {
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
pub(crate) fn last_good(releases: &[Release]) -> Option<(u64, Vec<u8>)> {
    worked(releases).next()
}

/// Latest first.
fn worked(releases: &[Release]) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let good = releases.iter().rev().filter(|release| matches!(&*release.status, "active" | "superseded"));
    good.filter_map(|release| Some((release.version, release.manifest()?)))
}
