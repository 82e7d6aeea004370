//! From a paid lease to a running app. A step that is already done is skipped, so resuming is the same path.

use futures_util::try_join;
use purser_protocol::{
    LeaseUuid, TransportFault,
    chain::{Lease, LeaseState},
    manifest::Service,
    provider::{Connection, ProviderError},
    retry,
};

use super::{
    Deploy, DeployResult,
    pay::{ClaimFee, Paid},
};
use crate::{
    Error, ErrorKind, Outcome, Progress, Receipt, SavedManifest, Step,
    domain::DomainChange,
    records::{Deployment, Operation},
    runway::seconds_between,
};

const UPLOAD_RETRIES: u32 = 4;
/// A provider needs five seconds to see a container survive, and a block or two to say so.
const SHORTEST_START_SECONDS: u64 = 15;

/// One lease on its way to running.
pub(super) struct Launch<'a> {
    pub(super) deploy: Deploy<'a>,
    pub(super) operation: &'a mut Operation,
    pub(super) deployment: Deployment,
    pub(super) lease: LeaseUuid,
    pub(super) receipt: Option<Receipt>,
    pub(super) is_fresh: bool,
    pub(super) claim_fee: ClaimFee,
    /// Whether the provider may have the manifest, although no upload is known to have worked.
    pub(super) may_be_uploaded: bool,
}

/// A failure, and the step that it stopped.
pub(super) type Setback = (Step, Error);

pub(super) struct Running {
    pub(super) lease: Lease,
    pub(super) connection: Option<Connection>,
}

impl Deploy<'_> {
    pub(super) async fn launch(
        &self,
        operation: &mut Operation,
        deployment: Deployment,
        Paid { lease, receipt, is_fresh, claim_fee }: Paid,
    ) -> Result<DeployResult, Error> {
        let (deploy, may_be_uploaded) = (self.clone(), !is_fresh);
        let mut launch = Launch { deploy, operation, deployment, lease, receipt, is_fresh, claim_fee, may_be_uploaded };
        match Box::pin(launch.start()).await {
            Ok(running) => Ok(launch.succeed(running).await),
            Err((step, error)) => Box::pin(launch.recover(step, error)).await,
        }
    }
}

impl Launch<'_> {
    pub(super) async fn start(&mut self) -> Result<Running, Setback> {
        let first = if self.deployment.claim.is_some() { Step::SetDomain } else { Step::Upload };
        let lease = self.check_lease().await.map_err(|error| (first, error))?;
        let is_pending = lease.state == LeaseState::Pending;
        let is_late = is_pending && !self.is_fresh && self.is_about_to_expire(&lease).await;
        if !is_late {
            Box::pin(self.claim_domain(&lease)).await?;
            // A billing-only SKU is acknowledged at once, and only the upload's refusal shows it.
            if is_pending || self.is_fresh {
                let call = self.deploy.session.call.clone();
                call.race(self.upload()).await.map_err(|error| (Step::Upload, error))?;
            }
        }
        let running = self.wait().await.map_err(|error| (Step::Poll, error))?;
        // This makes a claim that was put off, or finds that one was undone during the wait.
        Box::pin(self.claim_domain(&running.lease)).await?;
        Ok(running)
    }

    /// Whether the lease was active already, so that this call has nothing to send or to resume.
    pub(super) fn only_looks(&self) -> bool {
        self.deployment.is_adopted && !self.operation.is_recorded
    }

    /// Reads the lease, and refuses one that is not what was approved. Billing starts only after the upload.
    async fn check_lease(&self) -> Result<Lease, Error> {
        let session = &self.deploy.session;
        let found = session.call.race(session.chain.lease(self.lease)).await?;
        let Some(lease) = found.filter(|lease| lease.tenant == *session.tenant() && self.deployment.describes(lease))
        else {
            let message = format!("the node does not show lease {} as the one that was paid for", self.lease);
            return Err(Error::new(ErrorKind::VerificationFailed, message));
        };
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

    async fn claim_domain(&mut self, lease: &Lease) -> Result<(), Setback> {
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
                return Err((Step::SetDomain, error.hint("deploy again to approve another")));
            }
        }
        let claimed = async {
            let sent =
                session.send_within(self.operation, &claim.fee_ceiling, || session.propose_domain(&change)).await?;
            session.verify_domain(&change, sent.attempt()).await
        };
        claimed.await.map_err(|error| (Step::SetDomain, error))?;
        self.claim_fee = ClaimFee::Used;
        Ok(())
    }

    async fn upload(&mut self) -> Result<(), Error> {
        let session = &self.deploy.session;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        for attempt in 0.. {
            let Err(error) = provider.upload(self.lease, self.deployment.manifest.as_bytes()).await else { break };
            // A 404 may be a lagging provider or a lease that has moved on; a 409, a repeat or a failing store.
            let is_unclear = error.is_transient() || matches!(error.status(), Some(404 | 409));
            self.may_be_uploaded |= may_have_arrived(&error);
            if is_unclear && let Ok(status) = provider.without_retries().status(self.lease).await {
                if status.payload_received || status.state == LeaseState::Active {
                    break;
                } else if status.state.is_terminal() {
                    return Ok(());
                }
                self.may_be_uploaded = false;
            }
            if !is_unclear || attempt == UPLOAD_RETRIES {
                return Err(upload_failed(error));
            }
            session.clock.sleep(retry::backoff(&*session.clock, attempt, error.retry_after())).await;
        }
        session.call.emit(Progress::ManifestUploaded { lease_uuid: self.lease });
        Ok(())
    }

    pub(super) async fn succeed(&mut self, running: Running) -> DeployResult {
        let (session, deployment) = (&self.deploy.session, &self.deployment);
        let manifest_path = self.save_manifest(&running.lease).await;
        session.conclude(self.operation, Outcome::Done, None).await;
        session.call.emit(Progress::AppReadyConfirmed { lease_uuid: self.lease });
        let connection = running.connection.unwrap_or_default();
        if let Some(claim) = &deployment.claim
            && let Some(target) = connection.dns_target(claim.service.as_deref().unwrap_or(Service::SINGLE_NAME))
        {
            session.notice(format!("{} needs a DNS record: CNAME {target}", claim.domain));
        }
        DeployResult {
            lease_uuid: self.lease,
            provider_uuid: deployment.provider_uuid,
            lease_state: running.lease.state,
            urls: connection.urls(),
            custom_domain: deployment.claim.as_ref().map(|claim| claim.domain.clone()),
            manifest_path,
        }
    }

    pub(super) async fn save_manifest(&self, lease: &Lease) -> String {
        let (session, deployment) = (&self.deploy.session, &self.deployment);
        let Some(store) = &session.manifests else { return String::new() };
        let saved = SavedManifest {
            schema_version: 3,
            lease_uuid: self.lease,
            deployed_at_iso: format!("{:.3}", lease.created_at),
            deployed_at_unix: lease.created_at.as_second(),
            chain_id: session.network.chain_id.clone(),
            image: deployment.image.clone(),
            size: deployment.items.first().map(|item| item.sku.name.clone()).unwrap_or_default(),
            meta_hash_hex: deployment.meta_hash,
            format: if deployment.is_stack { "stack" } else { "single" }.to_owned(),
            manifest_json: deployment.manifest.clone(),
            custom_domain: deployment.claim.as_ref().map(|claim| claim.domain.to_string()),
            custom_domain_service_name: deployment.claim.as_ref().and_then(|claim| claim.service.clone()),
        };
        match store.save(&saved).await {
            Ok(path) => {
                session.call.emit(Progress::ManifestSaved { lease_uuid: self.lease, manifest_path: path.clone() });
                path
            }
            Err(error) => {
                session.notice(format!("no copy of the manifest was saved: {error}"));
                String::new()
            }
        }
    }
}

fn may_have_arrived(error: &ProviderError) -> bool {
    use TransportFault::{Blocked, Refused, UnknownHost};
    match error {
        ProviderError::Transport(error) => !matches!(error.fault, Refused | UnknownHost | Blocked),
        ProviderError::Malformed => true,
        _ => matches!(error.status(), Some(408 | 409 | 500..)),
    }
}

fn upload_failed(error: ProviderError) -> Error {
    let message = format!("the manifest could not be uploaded: {error}");
    let is_billing_only = message.contains("billing-only");
    let error = Error::from(error).wrap(ErrorKind::Partial(Step::Upload), message);
    if !is_billing_only {
        return error;
    }
    error.detail("billing_only", true).hint("close the lease: this size runs no app, and it is being billed")
}
