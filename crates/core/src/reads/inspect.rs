//! The chain's and providers' own records, for a host that shows them as they are.

use std::time::Duration;

use purser_protocol::{
    Address, LeaseUuid,
    chain::{CreditAccount, Lease, LeaseState, Provider, TxResult},
    proto::sku,
    provider::{Connection, FailureRecord, Health, LeaseStatus, ProviderClient, Provision, ProvisionStatus, Release},
};

use crate::{
    model::{
        Advice, Client, Error, ErrorKind, ProviderDeadline, Receipt, Remedy, SEE_LOGS, Session, describe_failure,
        failure_remedy, quiet_session,
    },
    plan::{CreditReport, read_credit_report, scrub_record},
};

/// Reads, and nothing else. The text in its answers is a stranger's: clean it before showing it.
#[derive(Clone, Copy)]
pub struct Inspector<'a>(&'a Client);

/// One of the wallet's leases, at its provider.
pub struct HostedLease<'a> {
    session: Session<'a>,
    uuid: LeaseUuid,
    provider: Provider,
    client: ProviderClient,
}

impl<'a> Inspector<'a> {
    pub(crate) async fn open(client: &'a Client) -> Result<Self, Error> {
        client.node_status().await?;
        Ok(Self(client))
    }

    /// A lease that exists.
    pub async fn lease(self, uuid: LeaseUuid) -> Result<Lease, Error> {
        self.0.existing_lease(uuid).await
    }

    /// A tenant's leases in one state, or in any.
    pub async fn leases(self, tenant: &Address, state: Option<LeaseState>) -> Result<Vec<Lease>, Error> {
        Ok(self.0.chain.leases(tenant, state).await?.value)
    }

    /// The SKUs.
    pub async fn skus(self, active_only: bool) -> Result<Vec<sku::Sku>, Error> {
        Ok(self.0.chain.sku_records(active_only).await?)
    }

    /// The providers.
    pub async fn providers(self, active_only: bool) -> Result<Vec<sku::Provider>, Error> {
        Ok(self.0.chain.provider_records(active_only).await?)
    }

    /// A provider's opinion of itself.
    pub async fn health(self, api_url: &str) -> Result<Health, Error> {
        Ok(self.0.provider_at(api_url)?.health().await?)
    }

    /// What its block says of a transaction.
    pub async fn transaction(self, receipt: &Receipt) -> Result<Option<TxResult>, Error> {
        Ok(self.0.chain.transaction_in_block(receipt.transaction_hash, receipt.height).await?)
    }

    /// A tenant's balances and runway, and its credit account if it has one.
    pub async fn credit(self, tenant: &Address) -> Result<(CreditReport, Option<CreditAccount>), Error> {
        futures_util::try_join!(read_credit_report(self.0, tenant), async {
            Ok(self.0.chain.credit_account(tenant).await?)
        })
    }

    /// A lease at its provider, which answers only the lease's own wallet.
    pub async fn hosted(self, uuid: LeaseUuid) -> Result<HostedLease<'a>, Error> {
        let session = quiet_session(self.0).await?;
        let lease = session.own_lease(uuid).await?;
        let provider = self.0.chain.provider(lease.provider_uuid).await?.ok_or_else(|| {
            Error::new(ErrorKind::Missing, format!("the chain has no provider {}", lease.provider_uuid))
        })?;
        Ok(HostedLease { session, uuid, client: self.0.provider_for(&provider.api_url, uuid).await?, provider })
    }
}

impl HostedLease<'_> {
    /// The provider.
    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    /// The state of its containers, if it has any.
    pub async fn provision(&self) -> Result<Option<Provision>, Error> {
        let read = async {
            let mut provision = self.client.provision(self.uuid).await?;
            if let Some(provision) = &mut provision {
                scrub_record(&self.session, &self.client, self.uuid, &mut provision.record).await;
            }
            Ok(provision)
        };
        Ok(self.patience().wait(read).await?)
    }

    /// Where it can be reached, if it runs.
    pub async fn connection(&self) -> Result<Option<Connection>, Error> {
        Ok(self.patience().wait(self.client.connection(self.uuid)).await?)
    }

    /// Its releases, oldest first. Their manifests hold the values of variables.
    pub async fn releases(&self) -> Result<Vec<Release>, Error> {
        Ok(self.patience().wait(self.client.releases(self.uuid)).await?)
    }

    /// What to do about the failure in a record, if it has one.
    pub fn remedy(record: &FailureRecord) -> Option<&'static str> {
        let reason = record.reason.as_deref().filter(|reason| !reason.is_empty())?;
        Some(failure_remedy(reason).0)
    }

    /// Looks every `interval` until the app is ready, has failed or has ended, or until `timeout` has passed.
    pub async fn until_ready(&self, timeout: Duration, interval: Duration) -> Result<LeaseStatus, Error> {
        let clock = &self.session.clock;
        let uuid = self.uuid;
        let deadline = clock.elapsed() + timeout;
        loop {
            let last = match self.patience().wait(self.client.without_retries().status(uuid)).await {
                Ok(mut status) => {
                    scrub_record(&self.session, &self.client, uuid, &mut status.record).await;
                    match self.judge(&status)? {
                        true if self.has_stopped_container().await => "a container has exited".to_owned(),
                        true => return Ok(status),
                        false => format!("it is {}", status.state),
                    }
                }
                Err(error) if error.is_transient() || error.is_absent() => {
                    self.require_open(self.session.existing_lease(uuid).await?.state)?;
                    error.to_string()
                }
                Err(error) => return Err(Error::from(error).with_lease(uuid)),
            };
            let left = deadline.saturating_sub(clock.elapsed());
            if left.is_zero() {
                let message = format!("lease {uuid} was not ready within {} s: {last}", timeout.as_secs());
                return Err(Error::new(ErrorKind::Unconfirmed, message)
                    .with_lease(uuid)
                    .hint("wait again, or troubleshoot the lease; do not deploy a second one"));
            }
            clock.sleep(interval.min(left)).await;
        }
    }

    async fn has_stopped_container(&self) -> bool {
        let connection = self.patience().wait(self.client.connection(self.uuid)).await;
        connection.ok().flatten().is_some_and(|connection| !connection.stopped_services().is_empty())
    }

    fn patience(&self) -> ProviderDeadline<'_> {
        ProviderDeadline::new(&*self.session.clock, &self.session.call, &self.provider.api_url)
    }

    /// Whether the app is ready; an error if it will not become so.
    fn judge(&self, status: &LeaseStatus) -> Result<bool, Error> {
        self.require_open(status.state)?;
        if status.provision_status == Some(ProvisionStatus::Failed) {
            let (what, remedy) = describe_failure(&status.record)
                .unwrap_or_else(|| ("no reason".to_owned(), Remedy::new("read the logs", &[SEE_LOGS])));
            let message = format!("the app of lease {} has failed: {what}", self.uuid);
            return Err(Error::new(ErrorKind::QueryFailed, message)
                .with_lease(self.uuid)
                .with_remedy(&remedy, self.uuid));
        }
        Ok(status.state == LeaseState::Active && status.provision_status == Some(ProvisionStatus::Ready))
    }

    fn require_open(&self, state: LeaseState) -> Result<(), Error> {
        if !state.is_terminal() {
            return Ok(());
        }
        let error = Error::new(ErrorKind::LeaseEnded(state), format!("lease {} is {state}", self.uuid));
        Err(error
            .with_lease(self.uuid)
            .hint("troubleshoot the lease to learn why")
            .advise(Advice::see_doctor(self.uuid)))
    }
}
