//! What was deployed on a lease, and when.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    provider::Release,
    secrets::Scrubber,
    text::{clean, clean_to},
};
use serde::Serialize;

use crate::{
    model::{Client, Difference, Error, ProviderDeadline, quiet_session},
    plan::{correct_undone_jobs, image_of, manifest_differences, scrubber_for, services_of},
};

/// A lease's releases, as its provider lists them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Releases {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// Oldest first. A provider lists none for a lease that has not started or has ended.
    pub releases: Vec<AppRelease>,
}

/// One deploy, update, rollback or restart. Its text is safe to print, and holds no variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppRelease {
    /// The provider's number for it, from 1.
    pub number: u64,
    /// When it was made, if the provider says.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub created_at: Option<Timestamp>,
    /// What became of it.
    pub outcome: ReleaseOutcome,
    /// Each service's image; empty if the provider does not show the manifest.
    pub images: IndexMap<String, String>,
    /// How it differs from the last release before it that worked. That is empty for a restart, and absent if there is
    /// nothing to compare it with.
    pub differences: Option<Vec<Difference>>,
    /// Why it failed.
    pub failure: Option<String>,
}

/// What became of an [`AppRelease`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReleaseOutcome {
    /// The provider is still starting it.
    Deploying,
    /// It is the one that the lease runs.
    Active,
    /// It worked, and a later one took its place.
    Superseded,
    /// It did not start.
    Failed,
    /// The provider has a word for it that purser does not know.
    Unknown,
}

pub(crate) async fn read_releases(client: &Client, lease: LeaseUuid) -> Result<Releases, Error> {
    let session = quiet_session(client).await?;
    let url = session.provider_url(&session.own_lease(lease).await?).await?;
    let provider = client.provider_for(&url, lease).await?;
    let listed = ProviderDeadline::new(&*client.clock, &session.call, &url).wait(provider.releases(lease)).await;
    let mut listed = listed.map_err(|error| Error::from(error).with_lease(lease))?;
    correct_undone_jobs(&mut listed);
    let scrubber = scrubber_for(&session, &provider, lease, &listed).await;

    let mut releases = Vec::new();
    let mut last_good_manifest = None;
    for release in &listed {
        let described = describe(release, last_good_manifest.as_deref(), &scrubber);
        if matches!(described.outcome, ReleaseOutcome::Active | ReleaseOutcome::Superseded) {
            last_good_manifest = release.manifest();
        }
        releases.push(described);
    }
    Ok(Releases { lease_uuid: lease, releases })
}

fn describe(release: &Release, last_good_manifest: Option<&[u8]>, scrubber: &Scrubber) -> AppRelease {
    let outcome = match release.status.as_str() {
        "deploying" => ReleaseOutcome::Deploying,
        "active" => ReleaseOutcome::Active,
        "superseded" => ReleaseOutcome::Superseded,
        "failed" => ReleaseOutcome::Failed,
        _ => ReleaseOutcome::Unknown,
    };
    let manifest = release.manifest();
    let services = manifest.as_deref().and_then(services_of).unwrap_or_default();
    let failure = [&release.message, &release.reason].into_iter().flatten().find(|text| !text.is_empty());
    AppRelease {
        number: release.version,
        created_at: release.created_at,
        outcome,
        images: services.iter().map(|service| (clean(&service.name), image_of(service))).collect(),
        differences: last_good_manifest.zip(manifest.as_deref()).map(|(old, new)| manifest_differences(old, new)),
        failure: failure.map(|text| clean_to(&scrubber.scrub(text), 300)),
    }
}
