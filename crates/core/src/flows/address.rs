//! Keeping the address that an app's containers are given equal to the one that its lease has.

use std::time::Duration;

use purser_protocol::{
    chain::Lease,
    provider::{Connection, Release},
    text::clean,
};

use super::{maintenance::roll_out, outcome::read_connection};
use crate::{
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{Advice, AppAddress, AppValues, Error, ErrorKind, Session, describe_differences},
    money::Approved,
    plan::{ProviderReleases, is_same_manifest, manifest_differences, name_in_releases, read_settled_releases},
};

/// Another client may come between, and a provider that gives no names may move the port at each update.
const MAX_UPDATES: usize = 2;
/// Where the sandbox publishes real containers. It keeps their ports from one release to the next.
const LOOPBACK: &str = "127.0.0.1";

/// A lease whose app is to be given its address, under a lock that the caller holds.
pub(super) struct AddressedLease<'a> {
    pub(super) lease: &'a Lease,
    pub(super) provider_url: &'a str,
    pub(super) lock: &'a str,
    pub(super) patience: Duration,
}

/// Updates the app if it has another address than its lease, or none. Gives the manifest that was sent.
pub(super) async fn follow_address<T>(
    session: &Session<'_>,
    approved: &Approved<T>,
    AddressedLease { lease, provider_url, lock, patience }: AddressedLease<'_>,
) -> Result<Option<String>, Error> {
    let mut sent = None;
    for updates in 0.. {
        let now = session.call.race(read_settled_releases(session, provider_url, lease.uuid, patience)).await?;
        let Some((_, running)) = now.good() else { break };
        let Some(manifest) = session.call.race(readdressed(session, lease, provider_url, &now)).await? else { break };
        let is_the_same =
            |release: &&Release| release.manifest().is_some_and(|found| is_same_manifest(&found, manifest.as_bytes()));
        // Sending it again would only bring the lease one failure nearer to its end.
        if now.releases.iter().rfind(is_the_same).is_some_and(|release| release.status == "failed") {
            return Err(Error::new(ErrorKind::ReleaseFailed, "the update that gives the app its address has failed")
                .hint("correct the app, and deploy it again")
                .advise(Advice::Deploy));
        }
        if updates == MAX_UPDATES {
            return Err(no_lasting_address("changes it at every update"));
        }
        session.notice("giving the app its address");
        let changes = describe_differences(&manifest_differences(&running, manifest.as_bytes()));
        let name = name_in_releases(&now.releases).flatten();
        let command = ReleaseCommand::update(&*session.clock, now.latest());
        let rollout = Rollout::new(RolloutKind::Update, name, provider_url, manifest.clone(), command);
        let mut operation = Rollout { changes, ..rollout }.into_operation(&*session.clock, lock, Some(lease.uuid));
        // Whether it worked or was overtaken, the next look shows what runs.
        let _ = Box::pin(roll_out(session, approved, &mut operation, patience)).await?;
        sent = Some(manifest);
    }
    Ok(sent)
}

/// The running manifest with the lease's address. `None` if it has that already, or uses no address.
pub(super) async fn readdressed(
    session: &Session<'_>,
    lease: &Lease,
    provider_url: &str,
    now: &ProviderReleases,
) -> Result<Option<String>, Error> {
    let Some((_, running)) = now.good() else { return Ok(None) };
    let values = AppValues::of(&running)?;
    let Some(service) = &values.address_service else { return Ok(None) };
    let address = read_address(session, lease, provider_url, service, now).await?.ok_or_else(address_unknown)?;
    if values.address.as_ref().is_some_and(|given| given.url == address.url) {
        return Ok(None);
    }
    values.with_address(address).refill(&running).map(Some)
}

/// The custom domain of a service, else its provider's name for it. A provider tells that only while the app runs.
pub(super) async fn read_address(
    session: &Session<'_>,
    lease: &Lease,
    provider_url: &str,
    service: &str,
    now: &ProviderReleases,
) -> Result<Option<AppAddress>, Error> {
    if let Some(domain) = domain_of(lease, service) {
        return Ok(Some(AppAddress::of_domain(domain)));
    }
    let records = now.releases.iter().rev().filter_map(|release| AppValues::of(&release.manifest()?).ok());
    let addresses = records.filter(|values| values.address_service.as_deref() == Some(service));
    let learnt = addresses.filter_map(|values| values.address).find(|address| address.lease == Some(lease.uuid));
    if !now.is_ready() || learnt.as_ref().is_some_and(|address| address.host != LOOPBACK) {
        return Ok(learnt);
    }
    let provider = session.provider_at(provider_url)?;
    let connection = read_connection(session, &provider, lease.uuid).await.ok_or_else(address_unknown)?;
    let address = address_in(&connection, service);
    let (url, host) = address.ok_or_else(|| no_lasting_address(&format!("has no name for `{}`", clean(service))))?;
    Ok(Some(AppAddress { url, host, lease: Some(lease.uuid) }))
}

pub(super) fn domain_of<'l>(lease: &'l Lease, service: &str) -> Option<&'l str> {
    lease.items.iter().find(|item| item.service_name.as_deref() == Some(service))?.custom_domain.as_deref()
}

fn address_in(connection: &Connection, service: &str) -> Option<(String, String)> {
    if let Some(name) = connection.dns_target(service) {
        return Some((format!("https://{name}"), name));
    }
    let port = connection.web_addresses(|_, _| true).into_iter().find(|address| address.service == service)?;
    (connection.host == LOOPBACK).then(|| (port.url.trim_end_matches('/').to_owned(), LOOPBACK.to_owned()))
}

fn address_unknown() -> Error {
    Error::new(ErrorKind::Unconfirmed, "the app needs its address, and the provider did not give it")
        .hint("try again in a few minutes")
        .advise(Advice::RunAgainLater)
}

fn no_lasting_address(fault: &str) -> Error {
    Error::new(ErrorKind::ReleaseFailed, format!("the app needs a lasting address, and its provider {fault}"))
        .hint("choose a size from a provider that gives apps an HTTPS name, or do without `${PURSER_URL}`")
}
