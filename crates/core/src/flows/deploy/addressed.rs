//! The step of a launch that gives a running lease's app its address. The deploy's own approval covers it.

use purser_protocol::LeaseUuid;

use super::launch::{FailedStep, LeaseLaunch, RunningLease};
use crate::{
    flows::{
        address::{AddressedLease, follow_address},
        outcome::read_connection,
    },
    journal::Deployment,
    model::{AppValues, Error, ErrorKind, Session, Step},
    money::Approved,
    plan::{read_provider_releases, read_settled_releases},
};

impl LeaseLaunch<'_> {
    /// A successor must run the app itself before the old lease is ended. One that awaits a domain has that already.
    pub(super) async fn start_held_successor(&mut self, running: &mut RunningLease) -> Result<(), FailedStep> {
        if !self.deployment.uses_address || !self.deployment.replaces_any() {
            return Ok(());
        }
        let session = self.deploy.session.clone();
        let started = async {
            let read =
                read_settled_releases(&session, &self.deployment.provider_url, self.lease, self.deploy.ready_timeout);
            let manifest = session.call.race(read).await?.good().map(|(_, manifest)| manifest).unwrap_or_default();
            if AppValues::of(&manifest)?.awaits_address() {
                self.send_address(running).await?;
            }
            Ok::<_, Error>(())
        };
        started.await.map_err(|error| {
            if *error.kind() != ErrorKind::ReleaseFailed {
                return (Step::Poll, error);
            }
            session.notice(error.to_string());
            (Step::Poll, self.stop_to_call_off("the app did not start at its new address".to_owned()))
        })
    }

    /// The last step, once the lease has every domain that it will get.
    pub(super) async fn give_app_its_address(&mut self, running: &mut RunningLease) -> Result<(), FailedStep> {
        if !self.deployment.uses_address || !self.operation.is_recorded {
            return Ok(());
        }
        let given = async {
            if self.deployment.claim.is_some() {
                running.lease = self.deploy.session.existing_lease(self.lease).await?;
            }
            self.send_address(running).await
        };
        given.await.map(drop).map_err(|error| (Step::Poll, as_failed_start(error)))
    }

    /// Answers whether the app needed an update.
    pub(super) async fn send_address(&mut self, running: &mut RunningLease) -> Result<bool, Error> {
        let session = &self.deploy.session;
        let provider_url = &self.deployment.provider_url;
        let approved = Approved::recorded_in(self.operation, &[])?;
        let lease = &running.lease;
        let target =
            AddressedLease { lease, provider_url, lock: &self.operation.lock, patience: self.deploy.ready_timeout };
        let Some(manifest) = Box::pin(follow_address(session, &approved, target)).await? else { return Ok(false) };
        running.connection = read_connection(session, &session.provider_at(provider_url)?, self.lease).await;
        self.deployment.manifest = manifest;
        Ok(true)
    }
}

/// Resuming would not cure it, so it ends the operation as any failed start does.
pub(super) fn as_failed_start(error: Error) -> Error {
    if *error.kind() != ErrorKind::ReleaseFailed {
        return error;
    }
    let message = format!("the app did not start with its address: {}", error.message());
    error
        .wrap(ErrorKind::Partial(Step::Poll), message)
        .note("Services that were held back for the address stay so, and run nothing until the next deploy.")
}

/// Whether the provider shows that no release but the held one has worked, so that nothing can have been stored.
pub(super) async fn has_only_been_held(session: &Session<'_>, deployment: &Deployment, lease: LeaseUuid) -> bool {
    if !deployment.uses_address {
        return false;
    }
    let Ok(now) = read_provider_releases(session, &deployment.provider_url, lease).await else { return false };
    let is_held = |manifest: Vec<u8>| AppValues::of(&manifest).is_ok_and(|values| values.awaits_address());
    let mut others = now.releases.iter().filter(|release| release.status != "failed");
    now.good().is_some() && others.all(|release| release.manifest().is_some_and(is_held))
}
