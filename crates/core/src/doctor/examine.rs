//! Reading all that is known of a lease. Any source but the lease itself may fail.

use futures_util::{future::OptionFuture, join};
use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Provider},
    manifest::FredPolicy,
    provider::{Connection, FailureRecord, Health, LeaseStatus, ProviderError, Provision, ProvisionStatus, Release},
};

use super::logs;
use crate::{App, CreditLine, Error, Purser};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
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
    pub(super) policy: FredPolicy,
    pub(super) health: Result<Health, String>,
    /// An error says why the provider's view is unknown; `None` is the provider saying that it has no such lease.
    pub(super) status: Result<Option<LeaseStatus>, String>,
    pub(super) provision: Option<Provision>,
    pub(super) connection: Option<Connection>,
    pub(super) raw_logs: Option<Result<IndexMap<String, String>, String>>,
    pub(super) releases: Vec<Release>,
}

impl Examination {
    pub(super) fn provision_status(&self) -> Option<&ProvisionStatus> {
        let reported = self.status.as_ref().ok().and_then(|status| status.as_ref()?.provision_status.as_ref());
        reported.or(self.provision.as_ref().map(|provision| &provision.status))
    }

    pub(super) fn record(&self) -> Option<&FailureRecord> {
        let reported = self.status.as_ref().ok().and_then(|status| Some(&status.as_ref()?.record));
        self.provision.as_ref().map(|provision| &provision.record).or(reported)
    }

    pub(super) fn is_running(&self) -> bool {
        self.lease.state == LeaseState::Active && self.provision_status() == Some(&ProvisionStatus::Ready)
    }

    pub(super) fn last_release_failed(&self) -> bool {
        self.releases.last().is_some_and(|release| release.status == "failed")
    }

    pub(super) fn logs(&self) -> IndexMap<String, String> {
        let manifest = self.releases.iter().rev().find_map(Release::manifest).unwrap_or_default();
        logs::tidy(self.raw_logs.clone().and_then(Result::ok).unwrap_or_default(), &manifest)
    }
}

impl Purser {
    pub(super) async fn examine(&self, uuid: LeaseUuid, depth: Depth) -> Result<Examination, Error> {
        let lease = self.existing_lease(uuid).await?;
        let chain = &self.chain;
        let params = OptionFuture::from((lease.state == LeaseState::Pending).then(|| chain.billing_params()));
        let (status, provider, skus, credit, params) = join!(
            chain.status(),
            chain.provider(lease.provider_uuid),
            chain.skus(false),
            self.credit_of(&lease.tenant),
            params
        );
        let provider = provider.ok().flatten();
        let is_charged = |line: &CreditLine| lease.items.iter().any(|item| item.locked_price.denom == line.denom);
        let mut seen = Examination {
            app: App::new(&lease, None, &skus.unwrap_or_default()),
            now: status.map_or_else(|_| self.clock.now(), |status| status.time),
            pending_timeout: params.and_then(Result::ok).map(|params| params.pending_timeout),
            credit: credit.ok().map(|report| report.credit.into_iter().filter(is_charged).collect()),
            policy: FredPolicy::default(),
            health: Err(String::new()),
            status: Err(String::new()),
            provision: None,
            connection: None,
            raw_logs: None,
            releases: Vec::new(),
            lease,
        };
        if let Err(fault) = Box::pin(self.ask_provider(&mut seen, provider.as_ref(), depth)).await {
            seen.status = Err(fault.clone());
            seen.health = seen.health.map_err(|own| if own.is_empty() { fault } else { own });
        }
        Ok(seen)
    }

    async fn ask_provider(
        &self,
        seen: &mut Examination,
        provider: Option<&Provider>,
        depth: Depth,
    ) -> Result<(), String> {
        let provider = provider.ok_or("the provider's address could not be read from the chain")?;
        let session = self.quiet_session().await;
        if let Some(session) = session.as_ref().ok().filter(|session| *session.tenant() == seen.lease.tenant) {
            let known = session.identify(std::slice::from_ref(&seen.lease), &[]).await.unwrap_or_default();
            seen.app.name = known.values().find_map(|identity| identity.name().cloned());
        }
        let client = self.provider_at(&provider.api_url).map_err(|error| error.to_string())?;
        let health = self.provider_health(&provider.api_url).await;
        seen.policy = self.known_fred_policy(&provider.api_url);
        // Each further request would wait out its own deadline.
        let is_unreachable = matches!(health, Err(ProviderError::Transport(_)));
        seen.health = health.map_err(|error| error.to_string());
        if let (true, Err(fault)) = (is_unreachable, &seen.health) {
            return Err(fault.clone());
        }
        let session = session.map_err(|error| format!("the provider answers only the lease's own wallet ({error})"))?;
        if *session.tenant() != seen.lease.tenant {
            return Err("the provider answers only the lease's own wallet".to_owned());
        }
        let (uuid, is_full) = (seen.lease.uuid, depth == Depth::Full);
        let (status, provision, connection, logs, releases) = join!(
            client.status(uuid),
            OptionFuture::from(is_full.then(|| client.provision(uuid))),
            OptionFuture::from((seen.lease.state == LeaseState::Active).then(|| client.connection(uuid))),
            OptionFuture::from(is_full.then(|| client.logs(uuid, logs::TAIL))),
            OptionFuture::from((is_full || seen.app.name.is_none()).then(|| client.releases(uuid))),
        );
        seen.status = match status {
            Err(error) if error.is_absent() => Ok(None),
            status => status.map(Some).map_err(|error| error.to_string()),
        };
        seen.provision = provision.and_then(Result::ok).flatten();
        seen.connection = connection.and_then(Result::ok).flatten();
        seen.raw_logs = logs.map(|logs| logs.map(Option::unwrap_or_default).map_err(|error| error.to_string()));
        seen.releases = releases.and_then(Result::ok).unwrap_or_default();
        seen.app.name = seen.app.name.take().or_else(|| crate::identity::labelled(&seen.releases).flatten());
        Ok(())
    }
}
