//! The methods that only read.

use std::ops::ControlFlow;

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, Shared, chain::LeaseState};

use super::Purser;
use crate::{
    journal::HistoryEntry,
    model::{Call, Error, FlowHooks, Options, Progress, address_only_session, quiet_session, spec::AppName},
    plan::{App, CreditReport, find_lease_of_app, known_app_name, list_apps},
    reads::{
        AppStatus, Catalog, Inspector, LogEvent, LogQuery, Logs, Reader, Releases, Report, Survey, credit_runs_out_at,
        follow_logs, glance_at_lease, list_statuses, read_catalog, read_history, read_log_tails, read_own_credit,
        read_releases, read_survey, troubleshoot_lease,
    },
};

impl Purser {
    /// The wallet's pending and active leases, oldest first.
    pub async fn apps(&self) -> Result<Vec<App>, Error> {
        list_apps(&quiet_session(&self.client).await?, false).await
    }

    /// Every lease that the wallet has had, oldest first.
    pub async fn all_apps(&self) -> Result<Vec<App>, Error> {
        list_apps(&quiet_session(&self.client).await?, true).await
    }

    /// The lease that a lease id or an app's name stands for: its open one, else the last that this machine knew.
    ///
    /// There is no answer while a deploy of that name may yet create a lease. Nor is there one if the name has no
    /// open lease that is known, while the name of another open lease cannot be learnt.
    pub async fn find_app(&self, name_or_id: &str) -> Result<LeaseUuid, Error> {
        match name_or_id.trim().parse() {
            Ok(lease) => Ok(lease),
            Err(_) => find_lease_of_app(&quiet_session(&self.client).await?, name_or_id).await,
        }
    }

    /// The name of a lease's app, if this machine knows it. It makes no request.
    #[doc(hidden)]
    pub async fn known_name(&self, lease: LeaseUuid) -> Option<AppName> {
        known_app_name(&quiet_session(&self.client).await.ok()?, lease).await
    }

    /// The condition, addresses, cost and credit of each pending or active lease, oldest first.
    ///
    /// A provider that does not answer within 15 s leaves only its own apps' condition unknown.
    pub async fn statuses(&self) -> Result<Vec<AppStatus>, Error> {
        list_statuses(&quiet_session(&self.client).await?, false).await
    }

    /// The same for every lease that the wallet has had.
    pub async fn all_statuses(&self) -> Result<Vec<AppStatus>, Error> {
        list_statuses(&quiet_session(&self.client).await?, true).await
    }

    /// The wallet's open leases, or all that it has had. Providers are asked about the `chosen` ones, and no others.
    #[doc(hidden)]
    pub async fn survey(&self, with_ended: bool, chosen: &[LeaseUuid]) -> Result<Survey, Error> {
        Box::pin(read_survey(&quiet_session(&self.client).await?, with_ended, chosen)).await
    }

    /// Examines a lease on the chain and at its provider. It never asks and never sends a transaction.
    ///
    /// What cannot be read is reported as such; only a lease that cannot be read, or a node that is out of date, is an
    /// error. Without the lease's own wallet, the provider tells nothing but its health.
    pub async fn troubleshoot_deployment(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<Report>,
        options: &Options,
    ) -> Result<Report, Error> {
        troubleshoot_lease(&self.client, lease, hooks, options).await
    }

    /// An app's condition and addresses.
    pub async fn status(&self, lease: LeaseUuid) -> Result<AppStatus, Error> {
        let call = Call::new(&*self.client.clock, &Options::default(), &|_: &Progress| {})?;
        Ok(glance_at_lease(&self.client, lease, &call).await?.status)
    }

    /// The end of each container's log. It is empty if the provider has none.
    pub async fn logs(&self, lease: LeaseUuid, query: &LogQuery) -> Result<Logs, Error> {
        read_log_tails(&self.client, lease, query).await
    }

    /// Gives `sink` the end of each container's log and then every new line, once. Where lines may have been
    /// missed, a [`LogEvent::Notice`] says so.
    ///
    /// It outlasts faults of the network. It ends with the lease's last state when the lease does, with `None`
    /// when `sink` breaks, and with an error when the options interrupt it.
    pub async fn follow_logs(
        &self,
        lease: LeaseUuid,
        query: &LogQuery,
        sink: impl FnMut(LogEvent) -> ControlFlow<()> + Shared,
        options: &Options,
    ) -> Result<Option<LeaseState>, Error> {
        follow_logs(&self.client, lease, query, sink, options).await
    }

    /// What was deployed on one of the wallet's leases, and when.
    pub async fn releases(&self, lease: LeaseUuid) -> Result<Releases, Error> {
        read_releases(&self.client, lease).await
    }

    /// This wallet's operations on this chain, oldest first. It makes no request.
    pub async fn history(&self) -> Result<Vec<HistoryEntry>, Error> {
        read_history(&self.client).await
    }

    /// The wallet's balances, its credit and how long that lasts.
    pub async fn credit(&self) -> Result<CreditReport, Error> {
        read_own_credit(&address_only_session(&self.client).await?).await
    }

    /// When the credit that pays for one of the wallet's open leases runs out.
    ///
    /// It is for the end of a deploy that has worked, so a node that fails or is slow only makes it `None`.
    #[doc(hidden)]
    pub async fn credit_runs_out_at(&self, lease: LeaseUuid) -> Option<Timestamp> {
        credit_runs_out_at(&self.client, lease).await
    }

    /// What can be leased now. This needs no wallet.
    pub async fn catalog(&self) -> Result<Catalog, Error> {
        read_catalog(&self.client).await
    }

    /// A reader, once the node is seen to be up to date with the configured chain.
    #[doc(hidden)]
    pub async fn inspect(&self) -> Result<Inspector<'_>, Error> {
        Inspector::open(&self.client).await
    }

    /// A reader whose waits these hooks hear of.
    #[doc(hidden)]
    pub fn reader<'a>(&'a self, hooks: &'a dyn FlowHooks<()>) -> Reader<'a> {
        Reader::new(&self.client, hooks)
    }
}
