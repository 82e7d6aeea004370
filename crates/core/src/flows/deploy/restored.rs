//! A restore's own steps, from its paid lease to an app that will survive a crash.

use std::time::Duration;

use purser_protocol::{
    LeaseUuid,
    chain::LeaseState,
    provider::{ProviderError, ProvisionStatus},
    retry,
};

use super::{
    addressed::as_failed_start,
    launch::{LeaseLaunch, RunningLease},
};
use crate::{
    flows::{maintenance::roll_out, outcome::read_connection},
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{Advice, AppValues, CALLED_OFF, Error, ErrorKind, Step, successor_in_reason},
    money::Approved,
    plan::read_settled_releases,
};

const RETRIES: u32 = 4;

impl LeaseLaunch<'_> {
    /// A provider routes a domain at once only if the lease has it before it starts.
    pub(super) async fn set_domains_before_restore(&mut self) -> Result<(), Error> {
        let Some(succession) = self.deployment.succession.clone() else { return Ok(()) };
        match self.hand_over(&succession).await {
            // The data matters more than the domain, which is tried again once the app runs.
            Err(error) if error.unfinished().is_none() && !matches!(error.kind(), ErrorKind::Interrupted(_)) => {
                self.deploy.session.notice(format!("the domain is not yet set: {error}"));
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    /// Takes the place of the upload.
    pub(super) async fn adopt_volumes(&self, from: LeaseUuid) -> Result<(), Error> {
        let session = &self.deploy.session;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        for attempt in 0.. {
            let Err(fault) = provider.restore(self.lease, from).await else { break };
            if fault.reason() == Some("target_has_payload") {
                return Err(started_empty(self.lease, from).caused_by(fault));
            }
            // An earlier request may have worked, and the data is then no longer the old lease's to give.
            let status = provider.without_retries().status(self.lease).await.ok();
            if status.as_ref().is_some_and(|now| now.provision_status.is_some() || now.state != LeaseState::Pending) {
                break;
            }
            if status.is_some() && is_refusal(&fault, attempt) {
                return Err(Error::new(ErrorKind::NotRetained, format!("the restore was refused: {fault}"))
                    .note("The new lease is not billed, and expires by itself.")
                    .caused_by(fault));
            } else if attempt == RETRIES {
                let message = format!("the restore may not have reached the provider: {fault}");
                return Err(Error::from(fault).wrap(ErrorKind::Partial(Step::Upload), message));
            }
            session.clock.sleep(retry::backoff(&*session.clock, attempt, fault.retry_after())).await;
        }
        session.notice(format!("the provider is restoring the data of lease {from}"));
        Ok(())
    }

    /// Checks that the running app has the data, and gives Fred v0.13 the manifest that it needs after a crash.
    pub(super) async fn secure_restored_app(
        &mut self,
        from: LeaseUuid,
        running: &mut RunningLease,
    ) -> Result<(), Error> {
        let session = &self.deploy.session.clone();
        let url = &self.deployment.provider_url.clone();
        session.call.race(self.require_data_of(from)).await?;
        let now = session.call.race(read_settled_releases(session, url, self.lease, self.deploy.ready_timeout)).await?;
        let Some((_, manifest)) = now.good() else { return Ok(()) };
        if now.awaited_data().is_some() {
            let message = format!("lease {from} was closed before a move had brought it the app's data");
            return Err(Error::new(ErrorKind::NotRetained, message)
                .hint(format!("close lease {}, and restore the app's other lease or its backup", self.lease))
                .advise(Advice::close(self.lease))
                .advise(Advice::RestoreBackup));
        }
        if now.is_held_as_new_lease() {
            let message = format!("the data is restored but stays held, since lease {from} was closed during a move");
            return Err(Error::new(ErrorKind::Partial(Step::Poll), message)
                .hint("deploy the app to start it on this data")
                .advise(Advice::Deploy));
        }
        // The provider has started the closed lease's manifest, which has that lease's address.
        self.deployment.uses_address = AppValues::of(&manifest).is_ok_and(|values| values.address_service.is_some());
        if let Some(successor) = now.held_for() {
            // The plan had a risk only if the chain says that the data moved on.
            let is_accepted = session.own_lease(from).await?.reason.as_deref().and_then(successor_in_reason).is_some();
            if !is_accepted && session.own_lease(successor).await?.reason.as_deref() != Some(CALLED_OFF) {
                let message =
                    format!("the data is restored but stays held, since lease {successor} may have later writes");
                return Err(Error::new(ErrorKind::Partial(Step::Poll), message)
                    .hint(format!("close lease {}, and restore that one; or deploy to start on this data", self.lease))
                    .advise(Advice::close(self.lease))
                    .advise(Advice::restore(successor))
                    .advise(Advice::Deploy));
            }
            // The address follows the end of the hold, which brings back the services that had stand-ins.
            self.deployment.ends_hold = true;
            return Ok(());
        }
        let is_updated = self.deployment.uses_address && self.send_address(running).await.map_err(as_failed_start)?;
        if is_updated || !now.lacks_stored_manifest() {
            return Ok(());
        }
        session
            .notice("sending the manifest once, without which the provider would close the lease at its first crash");
        let name = self.deployment.name.clone();
        let manifest = String::from_utf8_lossy(&manifest).into_owned();
        let rollout = Rollout::new(
            RolloutKind::Restart,
            name,
            url,
            manifest,
            ReleaseCommand::update(&*session.clock, now.latest()),
        );
        let mut operation = rollout.into_operation(&*session.clock, &self.operation.lock, Some(self.lease));
        let approved = Approved::recorded_in(self.operation, &[])?;
        match roll_out(session, &approved, &mut operation, self.deploy.ready_timeout).await {
            Ok(_) => {
                running.connection = read_connection(session, &session.provider_at(url)?, self.lease).await;
                Ok(())
            }
            Err(error) if operation.outcome.is_none() => Err(error),
            Err(error) => {
                let message = format!("the data is restored, but the app may not survive a crash: {}", error.message());
                Err(error
                    .wrap(ErrorKind::Partial(Step::Poll), message)
                    .hint("restart the app, which sends its manifest")
                    .advise(Advice::restart(self.lease)))
            }
        }
    }

    /// A source that is still retained has given its data to nobody.
    async fn require_data_of(&self, from: LeaseUuid) -> Result<(), Error> {
        let session = &self.deploy.session;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        for _ in 0..RETRIES {
            if provider.provision(from).await?.is_none_or(|source| source.status != ProvisionStatus::Retained) {
                return Ok(());
            }
            session.clock.sleep(Duration::from_secs(2)).await;
        }
        Err(started_empty(self.lease, from))
    }
}

fn started_empty(lease: LeaseUuid, from: LeaseUuid) -> Error {
    Error::new(
        ErrorKind::NotRetained,
        format!("lease {lease} was started empty by another client, so nothing was restored"),
    )
    .note(format!("The provider still has the data of lease {from}."))
    .hint(format!("close lease {lease}, then restore lease {from} again"))
    .advise(Advice::close(lease))
    .advise(Advice::restore(from))
}

/// A provider whose node lags does not know the new lease yet, and says so with a 404 too.
fn is_refusal(fault: &ProviderError, attempt: u32) -> bool {
    matches!(fault.status(), Some(400 | 410 | 422)) || (fault.is_absent() && attempt == RETRIES)
}
