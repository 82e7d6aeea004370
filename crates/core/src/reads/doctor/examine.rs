//! Reading all that is known of a lease. Any source but the chain may fail.

use std::time::Duration;

use futures_util::{future::OptionFuture, join};
use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Provider},
    provider::{FailureRecord, Health, ProviderError, Release},
    secrets::Scrubber,
};

use crate::{
    flows::{PortCheck, check_ports},
    model::{Call, Client, CreditLine, Error, LeaseAtProvider, ProviderDeadline, Session},
    plan::{
        App, AppCondition, ProviderView, ProviderViewOrFault, SHOWN_LOG_LINES, identify_leases, last_good_release,
        name_in_releases, read_credit_report, read_logs, read_provider_view, scrubber_for, store_learnt_names,
        tidy_logs,
    },
    reads::status::AppStatus,
};

const NOT_ITS_WALLET: &str = "the provider answers only the lease's own wallet";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExaminationDepth {
    Glance,
    Full,
}

pub(super) struct Examination {
    pub(super) lease: Lease,
    pub(super) app: App,
    /// The chain's time.
    pub(super) now: Timestamp,
    pub(super) pending_timeout: Option<u64>,
    /// The credit in the denoms that the lease is charged in.
    pub(super) credit: Option<Vec<CreditLine>>,
    pub(super) viewed: ProviderViewOrFault,
    /// Absent if the provider has no usable address.
    pub(super) health: Option<Result<Health, String>>,
    /// Fit to show. They are read, and ports are checked, only in a full examination.
    pub(super) logs: Option<Result<IndexMap<String, String>, String>>,
    pub(super) releases: Vec<Release>,
    pub(super) ports: Vec<PortCheck>,
}

impl Examination {
    pub(super) fn view(&self) -> Option<&ProviderView> {
        self.viewed.as_ref().ok()
    }

    pub(super) fn record(&self) -> Option<&FailureRecord> {
        Some(&self.view()?.record)
    }

    pub(super) fn is_running(&self) -> bool {
        self.lease.state == LeaseState::Active && AppCondition::of(&self.viewed) == AppCondition::Running
    }

    pub(super) fn last_release_failed(&self) -> bool {
        self.releases.last().is_some_and(|release| release.status == "failed")
    }

    pub(super) fn logs(&self) -> IndexMap<String, String> {
        self.logs.clone().and_then(Result::ok).unwrap_or_default()
    }

    pub(super) fn status(&self) -> AppStatus {
        let credit = self.credit.clone().unwrap_or_default();
        AppStatus::new(self.app.clone(), &self.lease, Some(&self.viewed), credit, self.now)
    }
}

pub(super) async fn examine_lease(
    client: &Client,
    uuid: LeaseUuid,
    depth: ExaminationDepth,
    call: &Call<'_>,
) -> Result<Examination, Error> {
    // A stale node lacks the newer leases, so its staleness is the error that counts.
    let (node, lease) = join!(client.node_status(), client.existing_lease(uuid));
    let now = node?.time;
    let lease = lease?;
    let chain = &client.chain;
    let params = OptionFuture::from((lease.state == LeaseState::Pending).then(|| chain.billing_params()));
    let (provider, skus, credit, params) = join!(
        chain.provider(lease.provider_uuid),
        chain.skus(false),
        read_credit_report(client, &lease.tenant),
        params
    );
    let mut credit = credit.ok().map(|report| report.credit);
    credit.iter_mut().for_each(|lines| lines.retain(|line| line.pays_for(&lease)));
    let mut seen = Examination {
        app: App::new(&lease, None, &skus.unwrap_or_default()),
        now,
        pending_timeout: params.and_then(Result::ok).map(|params| params.pending_timeout),
        credit,
        viewed: Err(String::new()),
        health: None,
        logs: None,
        releases: Vec::new(),
        ports: Vec::new(),
        lease,
    };
    let session = match Session::open(client, call).await {
        Ok(session) if *session.tenant() == seen.lease.tenant => Ok(session),
        Ok(_) => Err(NOT_ITS_WALLET.to_owned()),
        Err(error) => Err(format!("{NOT_ITS_WALLET} ({error})")),
    };
    if let Ok(session) = &session {
        let known = identify_leases(session, std::slice::from_ref(&seen.lease), &[]).await.unwrap_or_default();
        seen.app.name = known.values().find_map(|identity| identity.name().cloned());
    }
    let provider = provider.ok().flatten();
    if let Err(fault) = Box::pin(ask_provider(client, &mut seen, provider, session, depth, call)).await {
        seen.viewed = Err(fault);
    }
    // The chain shows the provider's reason to anyone, but a report may be passed on.
    if let Some(reason) = &mut seen.lease.reason {
        let manifest = client.saved_manifest_of(uuid).await;
        *reason = Scrubber::new(manifest).scrub(reason);
    }
    if depth == ExaminationDepth::Full
        && seen.is_running()
        && let Some(connection) = seen.view().and_then(ProviderView::connection)
        && let Some((_, manifest)) = last_good_release(&seen.releases)
    {
        seen.ports = Box::pin(check_ports(client, &manifest, connection, Duration::ZERO)).await;
    }
    Ok(seen)
}

async fn ask_provider(
    client: &Client,
    seen: &mut Examination,
    provider: Option<Provider>,
    session: Result<Session<'_>, String>,
    depth: ExaminationDepth,
    call: &Call<'_>,
) -> Result<(), String> {
    let url = provider.ok_or("the provider's address could not be read from the chain")?.api_url;
    let uuid = seen.lease.uuid;
    let provider = client.provider_for(&url, uuid).await.map_err(|error| error.to_string())?;
    let patience = ProviderDeadline::new(&*client.clock, call, &url);
    let health = patience.wait(client.provider_health(&url)).await;
    seen.health = Some(health.clone().map_err(|error| error.to_string()));
    // Each further request would meet the same.
    if let Err(error @ ProviderError::Transport(_)) = health {
        return Err(error.to_string());
    }
    let session = session?;
    let is_full = depth == ExaminationDepth::Full;
    let at = LeaseAtProvider { lease: seen.lease.clone(), url: url.clone(), client: provider.clone() };
    let (view, logs, releases) = join!(
        patience.wait(read_provider_view(&session, at)),
        OptionFuture::from(is_full.then(|| patience.wait(read_logs(&provider, uuid, SHOWN_LOG_LINES)))),
        OptionFuture::from((is_full || seen.app.name.is_none()).then(|| patience.wait(provider.releases(uuid)))),
    );
    seen.viewed = view.map_err(|error| error.to_string());
    let releases = releases.unwrap_or(Ok(Vec::new()));
    seen.logs = match (logs, &releases) {
        (None, _) => None,
        (Some(Err(error)), _) => Some(Err(error.to_string())),
        (Some(Ok(_)), Err(error)) => Some(Err(format!("the secrets to hide in them are unknown, as {error}"))),
        (Some(Ok(tail)), Ok(releases)) => {
            Some(Ok(tidy_logs(tail.logs, &scrubber_for(&session, &provider, uuid, releases).await)))
        }
    };
    seen.releases = releases.unwrap_or_default();
    if seen.app.name.is_none()
        && let Some(name) = name_in_releases(&seen.releases)
    {
        seen.app.name.clone_from(&name);
        store_learnt_names(&session, [(uuid, name)].into()).await;
    }
    Ok(())
}
