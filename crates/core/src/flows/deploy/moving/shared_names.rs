//! The last step of a move on Fred v0.13, where a service's name leads to its namesakes in all of a wallet's leases.

use purser_protocol::manifest::FredPolicy;

use crate::{
    flows::{
        deploy::{
            launch::{FailedStep, LeaseLaunch, RunningLease},
            restore::await_teardown,
        },
        maintenance::roll_out,
    },
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{Advice, Arrival, Error, ErrorKind, Step},
    money::Approved,
};

impl LeaseLaunch<'_> {
    /// A program such as nginx looks a name up only when it starts, and would go on trying the old lease's containers.
    pub(in crate::flows::deploy) async fn forget_old_names(
        &mut self,
        running: &mut RunningLease,
    ) -> Result<(), FailedStep> {
        let deployment = &self.deployment;
        let premises = deployment.succession.iter().flat_map(|succession| &succession.premises);
        if deployment.items.len() < 2 || premises.clone().all(|premise| premise.role.is_none()) {
            return Ok(());
        }
        let restarted = async {
            if Box::pin(self.restart_once()).await? {
                *running = self.wait().await?;
            }
            Ok::<_, Error>(())
        };
        restarted.await.map_err(|error| match error.kind() {
            ErrorKind::ReleaseFailed => {
                let message = format!("the app has moved, but its restart failed: {}", error.message());
                (Step::Poll, error.wrap(ErrorKind::Partial(Step::Poll), message).advise(Advice::restart(self.lease)))
            }
            _ => (Step::Poll, error),
        })
    }

    /// Answers whether it took a restart. Any release since the app's start has had the same effect.
    async fn restart_once(&self) -> Result<bool, Error> {
        let session = &self.deploy.session;
        let url = &self.deployment.provider_url;
        if session.fred_policy(url).await != FredPolicy::V0_13 {
            return Ok(false);
        }
        let source = self.read_lease_in_move(self.lease, url.clone()).await?.now.last_arrival();
        let Some(source) = source.as_ref().and_then(Arrival::source_lease) else { return Ok(false) };
        let old = session.own_lease(source).await?;
        let is_replaced = self.deployment.succession.iter().any(|succession| succession.leases.contains(&source));
        if old.provider_uuid != self.deployment.provider_uuid || !is_replaced {
            return Ok(false);
        }
        session.call.race(Box::pin(await_teardown(session, &old, url, self.deploy.ready_timeout))).await?;
        let new = self.read_lease_in_move(self.lease, url.clone()).await?;
        let before = new.now.as_of(new.now.latest().saturating_sub(1));
        if before.awaited_data().is_none() {
            return Ok(false);
        }
        session.notice("restarting the app, so that its services forget the old lease");
        let command =
            ReleaseCommand { sends_manifest: false, ..ReleaseCommand::update(&*session.clock, new.now.latest()) };
        let manifest = String::from_utf8_lossy(&new.manifest).into_owned();
        let rollout = Rollout::new(RolloutKind::Restart, self.deployment.name.clone(), url, manifest, command);
        let mut operation = rollout.into_operation(&*session.clock, &self.operation.lock, Some(self.lease));
        let approved = Approved::recorded_in(self.operation, &[])?;
        Box::pin(roll_out(session, &approved, &mut operation, self.deploy.ready_timeout)).await.map(|_| true)
    }
}
