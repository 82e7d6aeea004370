//! Ending an app by its name: every lease that it has, and any that an interrupted deploy would still start.

use std::time::Duration;

use purser_protocol::{
    chain::{Lease, LeaseState},
    provider::LeaseStatus,
};

use super::CloseResult;
use crate::{
    Advice, Error, ErrorKind, FlowHooks, Options, Progress, Purser, Selection,
    flow::run_flow,
    identity::Identity,
    money::{MAX_CHANGES, keeps_changing},
    session::Session,
    spec::AppName,
};

/// How long a lease from another machine is given to start, and so to show which app it is.
const START_WAIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(1);

/// The wallet's open leases, as they bear on one name. Both lists are oldest first.
struct Namesakes {
    own: Vec<Lease>,
    unidentified: Vec<Lease>,
}

impl Purser {
    /// Ends every lease of the app with this name, asking about each. Given a lease's id, it is [`Purser::close_lease`].
    ///
    /// An app has two leases while it is being replaced. The result is that of the oldest. Once this has succeeded,
    /// resuming an interrupted deploy does not bring the app back.
    pub async fn close_app(
        &self,
        name_or_id: &str,
        hooks: &dyn FlowHooks<CloseResult>,
        options: &Options,
    ) -> Result<CloseResult, Error> {
        run_flow!(self, hooks, options, |call| {
            let session = Session::open(self, &call).await?;
            match (name_or_id.trim().parse(), name_or_id.trim().parse()) {
                (Ok(lease), _) => session.close(lease, None, hooks).await,
                (_, Ok(name)) => Box::pin(session.close_by_name(&name, hooks)).await,
                _ => session.close(call.race(session.find_lease(name_or_id)).await?, None, hooks).await,
            }
        })
    }
}

impl Session<'_> {
    async fn close_by_name(&self, name: &AppName, hooks: &dyn FlowHooks<CloseResult>) -> Result<CloseResult, Error> {
        self.settle_deploys_of(name).await?;
        let (mut first, mut deadline) = (None::<CloseResult>, None);
        let mut closes = 0;
        loop {
            let looked = self.call.race(Box::pin(self.namesakes(name))).await;
            let Namesakes { own, unidentified } = looked.map_err(|error| after(first.as_ref(), error))?;
            // The oldest has the data, so a refusal of that risk comes before anything is ended.
            if let Some(lease) = own.into_iter().next() {
                closes += 1;
                if closes > MAX_CHANGES {
                    return Err(after(first.as_ref(), keeps_changing()));
                }
                let closed = Box::pin(self.close(lease.uuid, Some(name.clone()), hooks)).await;
                let closed = closed.map_err(|error| after(first.as_ref(), error))?;
                match first {
                    None => first = Some(closed),
                    Some(_) => {
                        self.notice(closed.to_string());
                        // The name must go on leading to the lease that had the data, for a restore.
                        self.keep_names([(lease.uuid, None)].into()).await;
                    }
                }
                continue;
            }
            let Some(closed) = &first else {
                let lease = self.call.race(self.find_lease(name.as_str())).await?;
                return Box::pin(self.close(lease, Some(name.clone()), hooks)).await;
            };
            // Any of them may be the other half of a replacement that another machine began.
            let Some(stranger) = self.first_that_may_run(unidentified).await else {
                return Ok(closed.clone());
            };
            let is_first_wait = deadline.is_none();
            if stranger.state != LeaseState::Pending
                || self.clock.elapsed() >= *deadline.get_or_insert(self.clock.elapsed() + START_WAIT)
            {
                let message = format!(
                    "{name} may still have a lease: the provider of lease {} has not said which app that is",
                    stranger.uuid
                );
                let error = Error::new(ErrorKind::QueryFailed, message)
                    .hint("try again when it answers, or close that lease by its id")
                    .advise(Advice::RunAgainLater)
                    .advise(Advice::close(stranger.uuid));
                return Err(after(first.as_ref(), error));
            }
            if is_first_wait {
                let reason = format!("lease {}, made elsewhere, to start and show which app it is", stranger.uuid);
                self.call.emit(Progress::Waiting { reason });
            }
            self.call.pause(POLL).await.map_err(|error| after(first.as_ref(), error))?;
        }
    }

    /// Learns what each interrupted deploy of the app has paid for, without sending its transaction again.
    async fn settle_deploys_of(&self, name: &AppName) -> Result<(), Error> {
        for found in self.records(Selection::Open).await?.operations {
            if found.name() == Some(name)
                && found.deployment().is_some()
                && let Some((mut operation, _held)) = self.take_over(&found).await?
            {
                self.settle_all().await?;
                Box::pin(self.reopen(&mut operation)).await?;
            }
        }
        Ok(())
    }

    async fn namesakes(&self, name: &AppName) -> Result<Namesakes, Error> {
        let seen = self.observe(None).await?;
        let identities = self.identify(&seen.leases, &seen.providers).await?;
        let open = self.records(Selection::Open).await?.operations;
        let deployments = open
            .iter()
            .filter(|operation| operation.name() == Some(name))
            .filter_map(|operation| operation.deployment());
        let replaced: Vec<_> =
            deployments.flat_map(|found| &found.succession).flat_map(|found| &found.leases).collect();
        let mut namesakes = Namesakes { own: Vec::new(), unidentified: Vec::new() };
        for lease in seen.leases {
            match identities.get(&lease.uuid) {
                found if found.and_then(Identity::name) == Some(name) || replaced.contains(&&lease.uuid) => {
                    namesakes.own.push(lease)
                }
                Some(Identity::Unknown) => namesakes.unidentified.push(lease),
                _ => {}
            }
        }
        Ok(namesakes)
    }

    /// A pending successor that has no manifest yet is never started: its machine first finds that the app is down.
    async fn first_that_may_run(&self, leases: Vec<Lease>) -> Option<Lease> {
        for lease in leases {
            let is_idle = |status: LeaseStatus| !status.payload_received && status.state != LeaseState::Active;
            if lease.state != LeaseState::Pending || !self.provider_status_of(&lease).await.is_some_and(is_idle) {
                return Some(lease);
            }
        }
        None
    }
}

/// Gives an error the evidence of the lease that was ended before it.
fn after(first: Option<&CloseResult>, error: Error) -> Error {
    match first {
        None => error,
        Some(closed) => {
            let lease = error.lease().unwrap_or(closed.lease_uuid);
            error
                .after_payment(format!("Before that, {closed}."))
                .with_receipt(closed.receipt.clone())
                .with_lease(lease)
        }
    }
}
