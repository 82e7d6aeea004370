//! Gathering the manifests whose secrets a lease's logs and failures may quote.

use purser_protocol::{
    LeaseUuid,
    provider::{FailureRecord, ProviderClient, Release},
    secrets::Scrubber,
};

use crate::{
    journal::read_records,
    model::{Selection, Session},
};

/// A log can outlive the release that wrote it, so the secrets of every release are hidden.
///
/// A provider shows no release of a lease that is starting or has ended. This machine's own copies stand in:
/// the saved one, which `provider` has from `Client::provider_for`, and the journal's.
pub(crate) async fn scrubber_for(
    session: &Session<'_>,
    provider: &ProviderClient,
    lease: LeaseUuid,
    releases: &[Release],
) -> Scrubber {
    let mut provider = provider.clone();
    let open = read_records(session, Selection::Open).await.unwrap_or_default().operations;
    for operation in open.iter().filter(|operation| operation.lease == Some(lease)) {
        let deployed = operation.deployment().map(|deployment| &deployment.manifest);
        if let Some(manifest) = deployed.or(operation.rollout().map(|rollout| &rollout.manifest)) {
            provider = provider.hiding(manifest.as_bytes());
        }
    }
    provider.scrubber(releases)
}

/// If the secrets cannot be learnt, the message is dropped. The reason beside it says much the same.
pub(crate) async fn scrub_record(
    session: &Session<'_>,
    provider: &ProviderClient,
    lease: LeaseUuid,
    record: &mut FailureRecord,
) {
    let Some(message) = record.message.take() else { return };
    if let Ok(releases) = provider.releases(lease).await {
        record.message = Some(scrubber_for(session, provider, lease, &releases).await.scrub(&message));
    }
}
