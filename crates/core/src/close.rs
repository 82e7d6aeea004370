//! Ending a lease.

use std::{fmt, sync::OnceLock};

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Message},
    manifest::Service,
    text::{clean, clean_to},
};
use serde::Serialize;

use crate::{
    Error, ErrorKind, FlowHooks, Options, Outcome, Purser, Receipt, Reconciliation, RiskKind, Selection,
    TransactionPurpose,
    flow::{reported, run_flow},
    maintenance::last_good,
    money::{Look, Proposal, Transacted},
    plan::{STORAGE, describe_volumes, volumes_of},
    records::{Operation, Purpose},
    session::Session,
};

/// A recovery's choice approves a fee of up to this many ordinary messages; closing costs more with each item.
const RECOVERY_FEE: u64 = 4;

/// A lease that has ended.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CloseResult {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// The state that it ended in.
    pub final_state: LeaseState,
    /// Why our own transaction failed, if the lease ended regardless.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciliation: Option<Reconciliation>,
    /// What ended it.
    #[serde(skip)]
    pub outcome: StopOutcome,
    /// Our transaction, if that ended it.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
    #[serde(skip)]
    rejection_reason: Option<String>,
}

/// What ended a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopOutcome {
    /// It was active, and we closed it.
    Stopped,
    /// It was pending, and we cancelled it.
    Cancelled,
    /// It was found ended.
    AlreadyInactive,
}

impl CloseResult {
    fn found(lease: &Lease, reconciliation: Option<Reconciliation>) -> Self {
        let reason = lease.reason.as_deref().filter(|_| lease.state == LeaseState::Rejected);
        Self {
            lease_uuid: lease.uuid,
            final_state: lease.state,
            reconciliation,
            outcome: StopOutcome::AlreadyInactive,
            receipt: None,
            rejection_reason: reason.map(|reason| clean_to(reason, 256)),
        }
    }

    /// Gives an error the evidence of this teardown.
    pub(crate) fn attach(&self, error: Error) -> Error {
        error
            .with_lease(self.lease_uuid)
            .with_receipt(self.receipt.clone())
            .with_reconciliation(self.reconciliation.clone())
            .detail("stop_outcome", self.outcome)
            .detail("lease_state", self.final_state)
            .detail("rejection_reason", &self.rejection_reason)
    }
}

impl fmt::Display for CloseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome {
            StopOutcome::Stopped => write!(f, "lease {} is closed", self.lease_uuid),
            StopOutcome::Cancelled => write!(f, "lease {} is cancelled", self.lease_uuid),
            StopOutcome::AlreadyInactive => write!(f, "lease {} is already {}", self.lease_uuid, self.final_state),
        }
    }
}

impl Purser {
    /// Closes an active lease or cancels a pending one, for good. For one that has ended, nothing is asked or sent.
    pub async fn close_lease(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<CloseResult>,
        options: &Options,
    ) -> Result<CloseResult, Error> {
        run_flow!(self, hooks, options, |call| Session::open(self, &call).await?.close(lease, hooks).await)
    }
}

impl Session<'_> {
    async fn close(&self, lease: LeaseUuid, hooks: &dyn FlowHooks<CloseResult>) -> Result<CloseResult, Error> {
        let (lock, _held) = self.lock_lease(lease).await?;
        let mut operation = Operation::new(&*self.clock, &lock, Purpose::Close, Some(lease));
        let (first, volumes) = (OnceLock::new(), OnceLock::new());
        let sent = self.ask_and_send(&mut operation, hooks, || self.propose_stop(lease, &first, Some(&volumes))).await;
        let mut stopped = match self.reconcile(lease, sent, first.get()).await {
            Ok(stopped) => stopped,
            Err(error) => return Err(self.give_up(&mut operation, error.with_lease(lease)).await),
        };
        self.conclude(&mut operation, Outcome::Done, Some(stopped.to_string())).await;
        if stopped.receipt.is_some() || stopped.reconciliation.is_some() {
            stopped.final_state =
                self.verify_ended(lease).await.map_err(|error| reported(hooks, stopped.attach(error)))?;
        }
        self.conclude_deploys_of(lease).await;
        Ok(stopped)
    }

    /// Ends the lease of a deploy that is being recovered, with the message that its state calls for.
    pub(crate) async fn stop_for_recovery(
        &self,
        operation: &mut Operation,
        lease: LeaseUuid,
    ) -> Result<CloseResult, Error> {
        let ceiling = self.observe_wallet().await?.ample_fees(RECOVERY_FEE);
        let first = OnceLock::new();
        let sent = self.send_within(operation, &ceiling, || self.propose_stop(lease, &first, None)).await;
        self.reconcile(lease, sent, first.get()).await
    }

    /// `first` is the state that the lease was first seen in. Only with a new question may a cancel become a close;
    /// where one is asked, `volumes` keeps what the provider said is at stake.
    async fn propose_stop(
        &self,
        uuid: LeaseUuid,
        first: &OnceLock<LeaseState>,
        volumes: Option<&OnceLock<Option<String>>>,
    ) -> Result<Look<Lease>, Error> {
        let wallet = self.observe_wallet().await?;
        let lease = self.own_lease(uuid).await?;
        if lease.state.is_terminal() {
            return Ok(Look::Done(lease));
        }
        let is_as_first_seen = *first.get_or_init(|| lease.state) == lease.state;
        let (purpose, message) = match lease.state {
            LeaseState::Pending => (TransactionPurpose::CancelLease, Message::CancelLeases(vec![uuid])),
            LeaseState::Active if volumes.is_some() || is_as_first_seen => {
                (TransactionPurpose::CloseLease, Message::CloseLeases(vec![uuid], String::new()))
            }
            state => return Err(Error::new(ErrorKind::TransactionFailed, format!("lease {uuid} is {state}"))),
        };
        let mut stakes = Vec::new();
        if let Some(volumes) = volumes.filter(|_| lease.state == LeaseState::Active) {
            if volumes.get().is_none() {
                _ = volumes.set(self.expected_volumes(&lease).await);
            }
            stakes.extend(volumes.get().into_iter().flatten().map(|all| format!("The data of {all} is destroyed.")));
            let storage = "This lease has a storage item, and what is stored there is destroyed.";
            stakes.extend(has_storage_item(&lease).then(|| storage.to_owned()));
        }
        let risks = stakes.into_iter().map(|stake| RiskKind::DataLoss.because(stake)).collect();
        Ok(Look::Send(Box::new(Proposal { wallet, purpose, message, text: describe(&lease), risks })))
    }

    /// The volumes that the app's spec named. A provider that does not answer must not keep a lease from being closed.
    async fn expected_volumes(&self, lease: &Lease) -> Option<String> {
        let provider = self.provider_at(&self.provider_url(lease).await.ok()?).ok()?;
        let (_, manifest) = last_good(&provider.releases(lease.uuid).await.ok()?)?;
        describe_volumes(&volumes_of(&manifest))
    }

    /// After a failed teardown the lease is read once more: it may have ended, or been acknowledged, meanwhile.
    async fn reconcile(
        &self,
        uuid: LeaseUuid,
        sent: Result<Transacted<Lease>, Error>,
        first: Option<&LeaseState>,
    ) -> Result<CloseResult, Error> {
        let error = match sent {
            Ok(Transacted::Stopped(lease)) => return Ok(CloseResult::found(&lease, None)),
            Ok(Transacted::Spent(attempt)) => match attempt.receipt() {
                Some(receipt) => return Ok(ended_by(uuid, attempt.purpose, receipt)),
                None => {
                    Error::new(ErrorKind::TransactionUnknown, "the node cannot show what became of the transaction")
                        .with_submission(attempt.submission())
                }
            },
            Err(error) => error,
        };
        if first.is_none() || error.kind().is_cancellation() {
            return Err(error);
        }
        let was_cancel = match error.submission() {
            Some(submission) => submission.purpose == TransactionPurpose::CancelLease,
            None => first == Some(&LeaseState::Pending),
        };
        match self.chain.lease(uuid).await {
            Ok(Some(lease)) if lease.state.is_terminal() => {
                Ok(CloseResult::found(&lease, Some(Reconciliation::of(error))))
            }
            Ok(Some(lease)) if was_cancel && lease.state == LeaseState::Active => {
                let message = format!("the provider started lease {uuid} before it could be cancelled");
                Err(Error::new(ErrorKind::TransactionFailed, message)
                    .note("It is now active and billed.")
                    .hint("close it, if you still want to end it")
                    .with_lease(uuid)
                    .with_reconciliation(Some(Reconciliation::of(error.clone())))
                    .caused_by(error))
            }
            _ => Err(error),
        }
    }

    async fn verify_ended(&self, uuid: LeaseUuid) -> Result<LeaseState, Error> {
        match self.chain.lease(uuid).await?.map(|lease| lease.state) {
            Some(state) if state.is_terminal() => Ok(state),
            found => {
                let found = found.map_or("missing".to_owned(), |state| state.to_string());
                let message = format!("lease {uuid} should have ended, but the node shows it as {found}");
                Err(Error::new(ErrorKind::VerificationFailed, message).hint("look at the lease again in a moment"))
            }
        }
    }

    /// An interrupted deploy or update has nothing left to finish. If this fails, resuming finds the same.
    async fn conclude_deploys_of(&self, lease: LeaseUuid) {
        let open = self.records(Selection::Open).await.unwrap_or_default().operations;
        let starts_app = |operation: &Operation| operation.deployment().is_some() || operation.rollout().is_some();
        for found in open.iter().filter(|operation| operation.lease == Some(lease) && starts_app(operation)) {
            if let Ok(Some((mut operation, _held))) = self.take_over(found).await {
                self.conclude(&mut operation, Outcome::Cancelled, Some("its lease was closed".to_owned())).await;
            }
        }
    }
}

pub(crate) fn has_storage_item(lease: &Lease) -> bool {
    lease.items.iter().skip(1).any(|item| item.service_name.as_deref().is_none_or(|name| name == STORAGE))
}

fn ended_by(lease_uuid: LeaseUuid, purpose: TransactionPurpose, receipt: Receipt) -> CloseResult {
    let (outcome, final_state) = match purpose {
        TransactionPurpose::CancelLease => (StopOutcome::Cancelled, LeaseState::Rejected),
        _ => (StopOutcome::Stopped, LeaseState::Closed),
    };
    CloseResult {
        lease_uuid,
        final_state,
        reconciliation: None,
        outcome,
        receipt: Some(receipt),
        rejection_reason: None,
    }
}

fn describe(lease: &Lease) -> String {
    let mut services: Vec<_> =
        lease.items.iter().map(|item| clean(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME))).collect();
    services.dedup();
    let mut lines = match lease.state {
        LeaseState::Pending => {
            vec![format!("Cancel lease {}. This is permanent. It is pending, so it holds no data.", lease.uuid)]
        }
        _ => vec![
            format!("Close lease {}. This is permanent.", lease.uuid),
            format!("Its containers ({}) are destroyed, with all data in their volumes.", services.join(", ")),
            "Providers keep no copy unless they have turned retention on.".to_owned(),
        ],
    };
    let domains = lease.items.iter().filter_map(|item| item.custom_domain.as_deref());
    lines.extend(domains.map(|domain| format!("The domain {} is released.", clean_to(domain, 253))));
    lines.push("Unused credit stays in your credit account.".to_owned());
    lines.join("\n")
}
