//! From a paid lease to a running app. A step that is already done is skipped, so resuming is the same path.

use futures_util::try_join;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    manifest::{Domain, Service},
    provider::{Connection, ProviderError},
    retry,
};

use super::{
    DeployContext,
    handover::HandoverOutcome,
    launched::Launched,
    pay::{ClaimFee, PaidLease},
};
use crate::{
    flows::{
        domain::{DomainChange, propose_domain, verify_domain},
        outcome::{StartedApp, result_of_started_app},
    },
    journal::{Deployment, Operation, conclude_operation},
    model::{
        Advice, DeployResult, Error, ErrorCircumstance, ErrorKind, Outcome, Progress, Receipt, Step, seconds_between,
    },
    money::send_within,
};

const UPLOAD_RETRIES: u32 = 4;
/// A provider needs five seconds to see a container survive, and a block or two to say so.
const SHORTEST_START_SECONDS: u64 = 15;

/// One lease on its way to running.
pub(super) struct LeaseLaunch<'a> {
    pub(super) deploy: DeployContext<'a>,
    pub(super) operation: &'a mut Operation,
    pub(super) deployment: Deployment,
    pub(super) lease: LeaseUuid,
    pub(super) receipt: Option<Receipt>,
    pub(super) is_fresh: bool,
    pub(super) claim_fee: ClaimFee,
    /// Whether the provider may have the manifest, although no upload is known to have worked.
    pub(super) may_be_uploaded: bool,
    /// Whether it was to replace another lease, and somebody has since set out to end it.
    pub(super) is_called_off: bool,
    /// When this process last saw that the lease of a move has never run its app, unless it has started it since.
    pub(super) seen_unstarted_at: Option<Timestamp>,
    /// The lease's latest release when all that its failed start wrote had been saved, so that it may be closed.
    pub(super) saved_release: Option<u64>,
    /// Why the replacement is to be called off, once that is found.
    pub(super) objection: Option<String>,
}

/// A failure, and the step that it stopped.
pub(super) type FailedStep = (Step, Error);

pub(super) struct RunningLease {
    pub(super) lease: Lease,
    pub(super) connection: Option<Connection>,
}

pub(super) async fn launch_lease(
    deploy: &DeployContext<'_>,
    operation: &mut Operation,
    deployment: Deployment,
    PaidLease { lease, receipt, is_fresh, claim_fee, is_called_off }: PaidLease,
) -> Result<Launched, Error> {
    let deploy = deploy.clone();
    let may_be_uploaded = !is_fresh;
    let mut launch = LeaseLaunch {
        deploy,
        operation,
        deployment,
        lease,
        receipt,
        is_fresh,
        claim_fee,
        may_be_uploaded,
        is_called_off,
        seen_unstarted_at: None,
        saved_release: None,
        objection: None,
    };
    match Box::pin(launch.start()).await {
        Ok(running) => Ok(Launched::Running(launch.succeed(running).await)),
        Err((step, error)) => {
            if Box::pin(launch.has_move_begun()).await {
                return Err(Box::pin(launch.fail_move(step, error)).await);
            }
            let recovered = match launch.objection {
                Some(_) => Err(error),
                None => Box::pin(launch.recover(step, error)).await,
            };
            // A recovery starts the app again, and can meet an objection too.
            match launch.objection.take() {
                Some(why) => Err(Box::pin(launch.call_off(&why)).await),
                None => recovered,
            }
        }
    }
}

impl LeaseLaunch<'_> {
    pub(super) async fn start(&mut self) -> Result<RunningLease, FailedStep> {
        let first =
            if self.deployment.claim.is_some() && !self.claim_is_a_move() { Step::SetDomain } else { Step::Upload };
        let lease = self.check_lease().await.map_err(|error| (first, error))?;
        let is_pending = lease.state == LeaseState::Pending;
        let is_late = is_pending && !self.is_fresh && self.is_about_to_expire(&lease).await;
        if !is_late {
            // A domain that an old lease still serves moves only once this one runs.
            if !self.claim_is_a_move() {
                Box::pin(self.claim_domain(&lease)).await?;
            }
            if is_pending && self.deployment.restores.is_some() {
                Box::pin(self.set_domains_before_restore()).await.map_err(|error| (Step::Upload, error))?;
            }
            // A billing-only SKU is acknowledged at once, and only the upload's refusal shows it.
            if is_pending || self.is_fresh {
                let call = self.deploy.session.call.clone();
                call.race(self.upload()).await.map_err(|error| (Step::Upload, error))?;
            }
        }
        #[cfg(test)]
        Box::pin(self.sabotage_handover()).await;
        let mut running = self.wait().await.map_err(|error| (Step::Poll, error))?;
        if let Some(from) = self.deployment.restores {
            Box::pin(self.secure_restored_app(from, &mut running)).await.map_err(|error| (Step::Poll, error))?;
        }
        Box::pin(self.bring_data(&mut running)).await?;
        Box::pin(self.start_held_successor(&mut running)).await?;
        if let Some(succession) = self.deployment.succession.clone() {
            let handed_over = async {
                if let HandoverOutcome::Outdated(why) = Box::pin(self.hand_over(&succession)).await? {
                    return Err(self.stop_to_call_off(why));
                }
                self.deploy.session.existing_lease(self.lease).await
            };
            running.lease = handed_over.await.map_err(|error| (Step::Handover, error))?;
        }
        Box::pin(self.end_own_hold(&mut running)).await?;
        Box::pin(self.forget_old_names(&mut running)).await?;
        // This makes a claim that was put off, or finds that one was undone during the wait.
        Box::pin(self.claim_domain(&running.lease)).await?;
        Box::pin(self.give_app_its_address(&mut running)).await?;
        Ok(running)
    }

    /// Stops the start. The replacement is then called off, which gives the real error.
    pub(super) fn stop_to_call_off(&mut self, why: String) -> Error {
        Error::new(ErrorKind::AppExists, &*self.objection.insert(why))
    }

    fn claim_is_a_move(&self) -> bool {
        let mut moves = self.deployment.moves().iter();
        self.deployment.claim.as_ref().is_some_and(|claim| moves.any(|step| step.domain == claim.domain))
    }

    /// Whether the lease was active already, so that this call has nothing to send or to resume.
    pub(super) fn only_looks(&self) -> bool {
        self.deployment.is_adopted && !self.operation.is_recorded
    }

    /// Reads the lease, and refuses one that is not what was approved. Billing starts only after the upload.
    async fn check_lease(&mut self) -> Result<Lease, Error> {
        let session = self.deploy.session.clone();
        let found = session.call.race(session.chain.lease(self.lease)).await?;
        let Some(lease) = found.filter(|lease| lease.tenant == *session.tenant() && self.deployment.describes(lease))
        else {
            let message = format!("the node does not show lease {} as the one that was paid for", self.lease);
            return Err(Error::new(ErrorKind::VerificationFailed, message));
        };
        if let Some(why) = session.call.race(Box::pin(self.reason_to_call_off(&lease))).await? {
            return Err(self.stop_to_call_off(why));
        }
        // It is too late to call it off, so from here on it is an ordinary replacement.
        self.is_called_off = false;
        if lease.state.is_terminal() {
            return Err(self.ended(&lease).await);
        }
        let mut items = self.deployment.items.iter().zip(&lease.items);
        if lease.state == LeaseState::Pending
            && items.any(|(approved, item)| approved.is_exceeded_by(&item.locked_price))
        {
            return Err(Error::new(ErrorKind::PriceChanged, "the price rose while the lease was being created")
                .note("The app was not started, and a pending lease is not billed.")
                .hint("deploy again to see the new price and start this same lease, or close it"));
        }
        Ok(lease)
    }

    async fn is_about_to_expire(&self, lease: &Lease) -> bool {
        let session = &self.deploy.session;
        let read = async { try_join!(session.chain.billing_params(), session.chain.status()) };
        let Ok((params, now)) = session.call.race(read).await else { return false };
        let left = params.pending_timeout.saturating_sub(seconds_between(lease.created_at, now.time));
        if left < SHORTEST_START_SECONDS {
            session.notice(format!("lease {} expires in {left} s, too soon to start its app now", lease.uuid));
        }
        left < SHORTEST_START_SECONDS
    }

    async fn claim_domain(&mut self, lease: &Lease) -> Result<(), FailedStep> {
        let Some(claim) = &self.deployment.claim else { return Ok(()) };
        let change =
            DomainChange { lease: self.lease, service: claim.service.clone(), domain: Some(claim.domain.clone()) };
        if change.is_shown_by(lease) {
            self.claim_fee = ClaimFee::Used;
            return Ok(());
        }
        let session = &self.deploy.session;
        match self.claim_fee {
            ClaimFee::Unspent => {}
            ClaimFee::Used => {
                session.notice(format!("{} was taken off the lease meanwhile, and is not claimed again", claim.domain));
                self.deployment.claim = None;
                return Ok(());
            }
            ClaimFee::Lost => {
                let message = format!("the claim of {} did not work, and only one fee was approved", claim.domain);
                let error = Error::new(ErrorKind::TransactionFailed, message);
                return Err((Step::SetDomain, error.hint("deploy again to approve another").advise(Advice::Deploy)));
            }
        }
        let claimed = async {
            let sent =
                send_within(session, self.operation, &claim.fee_ceiling, || propose_domain(session, &change)).await?;
            verify_domain(session, &change, sent.attempt()).await
        };
        claimed.await.map_err(|error| (Step::SetDomain, error))?;
        self.claim_fee = ClaimFee::Used;
        Ok(())
    }

    async fn upload(&mut self) -> Result<(), Error> {
        if let Some(from) = self.deployment.restores {
            return Box::pin(self.adopt_volumes(from)).await;
        }
        let session = &self.deploy.session;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        for attempt in 0.. {
            let Err(error) = provider.upload(self.lease, self.deployment.manifest.as_bytes()).await else { break };
            if error.reason() == Some("restore_in_progress") {
                return Err(upload_failed(error).hint("wait for that restore, which gives this lease its manifest"));
            }
            // A 404 may be a lagging provider or a lease that has moved on; a 409, a repeat or a failing store.
            let is_unclear = error.is_transient() || matches!(error.status(), Some(404 | 409));
            self.may_be_uploaded |= error.may_have_arrived();
            // A proxy may refuse a request that it has passed on.
            if !error.is_billing_only()
                && let Ok(status) = provider.without_retries().status(self.lease).await
            {
                if status.payload_received || (is_unclear && status.state == LeaseState::Active) {
                    break;
                } else if status.state.is_terminal() {
                    return Ok(());
                }
                self.may_be_uploaded = false;
            }
            if !is_unclear || attempt == UPLOAD_RETRIES {
                return Err(upload_failed(error));
            }
            // One failure is often only a provider whose node is a block behind.
            if attempt == 1 {
                session.notice(format!("trying the upload again, since {error}"));
            }
            session.clock.sleep(retry::backoff(&*session.clock, attempt, error.retry_after())).await;
        }
        session.call.emit(Progress::ManifestUploaded { lease_uuid: self.lease });
        Ok(())
    }

    pub(super) async fn succeed(&mut self, running: RunningLease) -> DeployResult {
        let result = self.result(&running).await;
        let session = &self.deploy.session;
        conclude_operation(session, self.operation, Outcome::Done, None).await;
        session.call.emit(Progress::AppReadyConfirmed { lease_uuid: self.lease });
        for (domain, service) in self.domains(&running.lease) {
            let service = service.as_deref().unwrap_or(Service::SINGLE_NAME);
            if let Some(target) = running.connection.as_ref().and_then(|connection| connection.dns_target(service)) {
                session.notice(format!("{domain} needs a DNS record: CNAME {target}"));
            }
        }
        result
    }

    /// The domains that this deploy has given its lease, each with its service. The spec's is the first.
    fn domains(&self, lease: &Lease) -> Vec<(Domain, Option<String>)> {
        let claimed = self.deployment.claim.iter().map(|claim| (claim.domain.clone(), claim.service.clone()));
        let mut domains: Vec<_> = claimed.collect();
        for step in self.deployment.moves() {
            let is_held = lease.items.iter().any(|item| item.custom_domain.as_deref() == Some(step.domain.as_str()));
            if is_held && domains.iter().all(|(domain, _)| *domain != step.domain) {
                domains.push((step.domain.clone(), step.to_service.clone()));
            }
        }
        domains
    }

    pub(super) async fn result(&self, RunningLease { lease, connection }: &RunningLease) -> DeployResult {
        let deployment = &self.deployment;
        let is_reported = deployment.claim.is_some() || deployment.restores.is_some();
        let domain = if is_reported { self.domains(lease).into_iter().next() } else { None };
        let size = deployment.items.first().map(|item| item.sku.name.clone());
        let landed = StartedApp { lease, manifest: &deployment.manifest, size, domain };
        result_of_started_app(&self.deploy.session, landed, connection.as_ref()).await
    }
}

fn upload_failed(error: ProviderError) -> Error {
    let message = format!("the manifest could not be uploaded: {error}");
    let is_billing_only = error.is_billing_only();
    let error = Error::from(error).wrap(ErrorKind::Partial(Step::Upload), message);
    if !is_billing_only {
        return error;
    }
    error
        .with_circumstance(ErrorCircumstance::BillingOnly)
        .detail("billing_only", true)
        .hint("close the lease: this size runs no app, and it is being billed")
}
