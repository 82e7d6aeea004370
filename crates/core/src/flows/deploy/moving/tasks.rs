//! Waiting for a held service to take a snapshot or to fill its volumes. Only its log tells.

use std::time::Duration;

use purser_protocol::{LeaseUuid, chain::Lease, manifest::FredPolicy, text::clean};

use super::LeaseInMove;
use crate::{
    flows::deploy::launch::LeaseLaunch,
    model::{Advice, Error, ErrorKind, Progress, launcher::TaskReport},
    plan::{ProviderReleases, SHOWN_LOG_LINES, read_logs},
};

const TASK_POLL: Duration = Duration::from_millis(500);
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// How long the provider may fail to answer.
const SILENCE: Duration = Duration::from_secs(90);
/// How many times longer than expected a task may take.
const SLOWNESS: u32 = 10;

impl LeaseLaunch<'_> {
    /// Waits until the launchers of these held services say that their `task` is done.
    pub(super) async fn await_task(
        &mut self,
        lease: &LeaseInMove,
        mut services: Vec<&String>,
        task: &str,
        expected: Duration,
    ) -> Result<(), Error> {
        let session = &self.deploy.session.clone();
        let provider = session.provider_at(&lease.provider_url)?.without_retries();
        let deadline = session.clock.elapsed() + self.deploy.ready_timeout.max(expected * SLOWNESS);
        let mut has_said_why = false;
        let mut heard_at = session.clock.elapsed();
        let mut looked_at = heard_at;
        loop {
            let read = async { Ok::<_, Error>(read_logs(&provider, lease.uuid, SHOWN_LOG_LINES).await) };
            let logs = match session.call.race(read).await? {
                Ok(tail) => {
                    heard_at = session.clock.elapsed();
                    tail.logs
                }
                Err(fault) if session.clock.elapsed() >= heard_at + SILENCE => {
                    return Err(Error::new(ErrorKind::Unconfirmed, format!("the {task} cannot be followed: {fault}")));
                }
                Err(_) => Default::default(),
            };
            services = TaskReport::still_working(&logs, &lease.manifest, services, task)?;
            let Some(service) = services.first().map(|service| clean(service)) else { return Ok(()) };
            if session.clock.elapsed() >= deadline {
                return Err(Error::new(ErrorKind::Unconfirmed, format!("the {task} of `{service}` took too long"))
                    .hint("try again, and allow a longer wait")
                    .advise(Advice::RunAgain));
            }
            if !std::mem::replace(&mut has_said_why, true) {
                session.call.emit(Progress::Waiting { reason: format!("the {task} of `{service}`") });
            }
            if session.clock.elapsed() >= looked_at + LOOK_AGAIN {
                Box::pin(self.require_unchanged(lease.uuid)).await?;
                looked_at = session.clock.elapsed();
            }
            session.call.pause(TASK_POLL).await?;
        }
    }

    /// Fails if the lease with the task has ended, or the app has been started. Silence is no reason to give up.
    async fn require_unchanged(&mut self, uuid: LeaseUuid) -> Result<(), Error> {
        let session = self.deploy.session.clone();
        let lease = session.chain.without_retries().lease(uuid).await.ok().flatten();
        if let Some(Lease { state, .. }) = lease.filter(|lease| lease.state.is_terminal()) {
            return Err(Error::new(ErrorKind::LeaseEnded(state), format!("lease {uuid} was {state}")));
        }
        let provider = session.provider_at(&self.deployment.provider_url)?.without_retries();
        let Ok(now) = ProviderReleases::read(&provider, self.lease, FredPolicy::default()).await else { return Ok(()) };
        self.take_note_of(&now);
        match now.good().is_some() && !now.is_held_as_new_lease() {
            true => Err(Error::new(ErrorKind::AppExists, "another client has started the app")),
            false => Ok(()),
        }
    }
}
