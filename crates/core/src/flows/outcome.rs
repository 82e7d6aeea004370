//! What there is to say of an app once it has started, or failed to.

use std::time::Duration;

use futures_util::join;
use purser_protocol::{
    LeaseUuid, MetaHash,
    chain::{Lease, LeaseState},
    manifest::{Domain, FredPolicy, read_as_fred},
    provider::{Connection, FailureRecord, ProviderClient},
    text::clean_to,
};

use super::reachability::{PortCheck, check_ports};
use crate::{
    model::{
        DeployResult, Error, Progress, ProviderDeadline, SavedManifest, Session, database_addresses, database_urls,
        describe_failure, may_leave_logs, usual_death, web_urls,
    },
    plan::{SHOWN_LOG_LINES, read_logs, tidy_logs},
};

/// A provider calls an app ready once it has stayed up for five seconds, which may be before it listens.
const TIME_TO_LISTEN: Duration = Duration::from_secs(5);

/// An app that runs.
pub(crate) struct StartedApp<'a> {
    pub(crate) lease: &'a Lease,
    /// Empty if it is not known.
    pub(crate) manifest: &'a str,
    /// The first item's, if it is known without asking.
    pub(crate) size: Option<String>,
    /// With its service.
    pub(crate) domain: Option<(Domain, Option<String>)>,
}

/// Whose logs explain a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhoseLogs {
    All,
    /// The others are those of the containers that it did not replace.
    OfFailedRelease,
}

/// The app runs whether or not its address can be had.
pub(super) async fn read_connection(
    session: &Session<'_>,
    provider: &ProviderClient,
    lease: LeaseUuid,
) -> Option<Connection> {
    for _ in 0..3 {
        match provider.connection(lease).await {
            Ok(Some(connection)) => return Some(connection),
            // Other processes with this key may have just used the same single-use tokens.
            Err(error) if error.status() != Some(401) => break,
            _ => session.clock.sleep(Duration::from_millis(500 + session.clock.random() % 2000)).await,
        }
    }
    session.notice("the app runs, but the provider did not give its address; ask for its status later");
    None
}

/// Saves a copy of the manifest on the way.
pub(super) async fn result_of_started_app(
    session: &Session<'_>,
    landed: StartedApp<'_>,
    connection: Option<&Connection>,
) -> DeployResult {
    DeployResult {
        lease_uuid: landed.lease.uuid,
        provider_uuid: landed.lease.provider_uuid,
        lease_state: landed.lease.state,
        urls: connection.map(web_urls).unwrap_or_default(),
        tcp_addresses: connection.map(database_addresses).unwrap_or_default(),
        database_urls: connection.map(database_urls).unwrap_or_default(),
        warnings: address_warnings(session, landed.manifest, connection).await,
        custom_domain: landed.domain.as_ref().map(|(domain, _)| domain.clone()),
        manifest_path: save_manifest(session, landed).await.unwrap_or_default(),
    }
}

/// The app runs whatever comes of this, so an interruption only ends the check.
async fn address_warnings(session: &Session<'_>, manifest: &str, connection: Option<&Connection>) -> Vec<String> {
    let Some(connection) = connection else { return Vec::new() };
    let check = async { Ok::<_, Error>(check_ports(session, manifest.as_bytes(), connection, TIME_TO_LISTEN).await) };
    session.call.race(Box::pin(check)).await.unwrap_or_default().iter().filter_map(PortCheck::warning).collect()
}

/// A provider keeps the logs of a rejected lease, but not its manifest. Without a copy, its secrets would show there.
async fn save_if_rejected(session: &Session<'_>, lease: LeaseUuid, manifest: &str) {
    if session.manifests.is_some()
        && let Ok(Some(lease)) = session.call.race(session.chain.without_retries().lease(lease)).await
        && lease.state == LeaseState::Rejected
    {
        save_manifest(session, StartedApp { lease: &lease, manifest, size: None, domain: None }).await;
    }
}

async fn save_manifest(
    session: &Session<'_>,
    StartedApp { lease, manifest, size, domain }: StartedApp<'_>,
) -> Option<String> {
    let store = session.manifests.as_ref()?;
    let parsed = read_as_fred(manifest.as_bytes(), FredPolicy::V0_13).ok()?;
    let size = match size {
        Some(size) => Some(size),
        None => session.chain.sku(lease.items.first()?.sku_uuid).await.ok().flatten().map(|sku| sku.name),
    };
    let saved = SavedManifest {
        schema_version: 3,
        lease_uuid: lease.uuid,
        deployed_at_iso: format!("{:.3}", lease.created_at),
        deployed_at_unix: lease.created_at.as_second(),
        chain_id: session.network.chain_id.clone(),
        image: clean_to(&parsed.services.first()?.image, 1024),
        size: size.unwrap_or_default(),
        meta_hash_hex: MetaHash::of(manifest.as_bytes()),
        format: parsed.format.as_str().to_owned(),
        manifest_json: manifest.to_owned(),
        custom_domain: domain.as_ref().map(|(domain, _)| domain.to_string()),
        custom_domain_service_name: domain.and_then(|(_, service)| service),
    };
    let path = store.save(&saved).await;
    let path = path.inspect_err(|error| session.notice(format!("no copy of the manifest was saved: {error}"))).ok()?;
    session.call.emit(Progress::ManifestSaved { lease_uuid: lease.uuid, manifest_path: path.clone() });
    Some(path)
}

/// Adds the provider's account of a failure, and the end of the logs. `known` stands in if it has none.
pub(super) async fn explain_failure(
    session: &Session<'_>,
    provider_url: &str,
    lease: LeaseUuid,
    manifest: &str,
    mut error: Error,
    known: Option<FailureRecord>,
    whose: WhoseLogs,
) -> Error {
    save_if_rejected(session, lease, manifest).await;
    let Ok(provider) = session.provider_for(provider_url, lease).await else { return error };
    let provider = provider.hiding(manifest.as_bytes()).without_retries();
    let patience = ProviderDeadline::new(&*session.clock, &session.call, provider_url);
    let read = async {
        Ok::<_, Error>(join!(
            patience.wait(provider.provision(lease)),
            patience.wait(read_logs(&provider, lease, SHOWN_LOG_LINES)),
            patience.wait(provider.releases(lease))
        ))
    };
    let Ok((provision, tail, releases)) = session.call.race(Box::pin(read)).await else { return error };
    // With neither this manifest nor the provider's copies, the secrets in the logs could not be hidden.
    let knows_secrets = releases.is_ok() || !manifest.is_empty();
    let scrubber = provider.scrubber(&releases.unwrap_or_default());
    let record = provision.ok().flatten().map(|provision| provision.record);
    let mut record = record.filter(|record| record.reason.is_some()).or(known);
    if let Some(record) = &mut record {
        record.message =
            if knows_secrets { record.message.as_deref().map(|message| scrubber.scrub(message)) } else { None };
    }
    let Some((failure, remedy)) = record.as_ref().and_then(describe_failure) else { return error };
    error = error
        .note(format!("The provider reports {failure}."))
        .detail("provider_failure", failure)
        .with_remedy(&remedy, lease);
    if !knows_secrets {
        return error;
    }
    let mut raw_logs = tail.map(|tail| tail.logs).unwrap_or_default();
    raw_logs.retain(|container, _| whose == WhoseLogs::All || container.starts_with("failed/"));
    let logs = tidy_logs(raw_logs, &scrubber);
    if logs.is_empty() {
        let delay = "It has no logs to show; after a failed start they can take five minutes to appear.";
        return if whose == WhoseLogs::All && record.as_ref().is_some_and(may_leave_logs) {
            error.note(delay)
        } else {
            error
        };
    }
    for (container, text) in &logs {
        error = text.lines().fold(error, |error, line| error.note(format!("{container} | {line}")));
    }
    if let Some(remedy) = usual_death(&logs, false)
        && record.as_ref().is_some_and(may_leave_logs)
    {
        error = error.hint(remedy);
    }
    error.detail("logs", logs)
}
