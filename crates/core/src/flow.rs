//! What every flow but a deploy has in common.

use purser_protocol::{LeaseUuid, chain::Lease};

use crate::{
    Advice, Error, ErrorKind, Failure, FlowHooks, Options, Progress, Purser,
    call::{Call, observe},
    session::Session,
};

/// Runs a flow's body with its [`Call`], and tells the hooks of its result.
macro_rules! run_flow {
    ($purser:expr, $hooks:expr, $options:expr, |$call:ident| $body:expr) => {{
        let sink = |event: &$crate::Progress| $hooks.on_progress(event);
        let $call = $crate::call::Call::new(&*$purser.clock, $options, &sink)?;
        let outcome: Result<_, $crate::Error> = Box::pin(async { $body }).await;
        let result = outcome.map_err(|error| $call.conclude(error))?;
        $crate::call::observe(|| $hooks.on_complete(&result));
        Ok(result)
    }};
}
pub(crate) use run_flow;

/// Tells the hooks of a failed verification or read.
pub(crate) fn reported<R>(hooks: &dyn FlowHooks<R>, error: Error) -> Error {
    if !matches!(error.kind(), ErrorKind::Interrupted(_)) {
        observe(|| hooks.on_failure(&Failure { reason: error.to_string() }));
    }
    error
}

impl Purser {
    /// A session for a read that has no hooks.
    pub(crate) async fn quiet_session(&self) -> Result<Session<'_>, Error> {
        Session::open(self, &Call::new(&*self.clock, &Options::default(), &|_: &Progress| {})?).await
    }

    pub(crate) async fn existing_lease(&self, uuid: LeaseUuid) -> Result<Lease, Error> {
        self.chain.lease(uuid).await?.ok_or_else(|| {
            let message = format!("there is no lease {uuid} on {}", self.network.describe());
            Error::new(ErrorKind::Missing, message)
                .with_lease(uuid)
                .hint("check the id and the network")
                .advise(Advice::ListApps)
        })
    }
}

impl Session<'_> {
    pub(crate) async fn own_lease(&self, uuid: LeaseUuid) -> Result<Lease, Error> {
        let lease = self.existing_lease(uuid).await?;
        if lease.tenant != *self.tenant() {
            let message = format!("lease {uuid} belongs to {}, not to this wallet", lease.tenant);
            return Err(Error::invalid(message).with_lease(uuid));
        }
        Ok(lease)
    }
}
