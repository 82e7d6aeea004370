//! Getting the lease: by paying for it, or by learning what an interrupted payment did.

use purser_protocol::{LeaseUuid, chain::Fee, text::clean_to};

use super::{
    DeployContext,
    planning::{PlanAudience, observe_and_plan},
};
use crate::{
    flows::single_transaction::conclude_unspent,
    journal::{
        Deployment, Operation, TransactionAttempt, TransactionFate, conclude_failed_operation, conclude_operation,
        write_operation,
    },
    model::{Error, ErrorKind, Outcome, Progress, Receipt, Session, TransactionPurpose},
    money::{
        Approved, CarriedOut, NextTransaction, Quote, TransactionResult, failed_in_block_error, fee_is_within,
        fee_with_margin, send_transaction, settle_operation,
    },
    plan::{PreparedPlan, WantedApp},
};

/// A lease that is ours to start.
pub(crate) struct PaidLease {
    pub(crate) lease: LeaseUuid,
    /// Absent if the lease was there already, or its transaction cannot be found.
    pub(super) receipt: Option<Receipt>,
    /// Whether it was created a moment ago, and so has all of its pending time left.
    pub(super) is_fresh: bool,
    pub(super) claim_fee: ClaimFee,
    /// Whether it was to replace another, and somebody has since set out to end it.
    pub(super) is_called_off: bool,
}

/// An approval pays for one claim of its domain, however often the deploy is resumed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClaimFee {
    Unspent,
    /// The lease has held the domain. If it no longer does, somebody chose that.
    Used,
    /// It was paid, or may have been, for a claim that is not known to have worked.
    Lost,
}

impl ClaimFee {
    fn of(deployment: &Deployment, attempts: &[TransactionAttempt]) -> Self {
        let mut claims = attempts.iter().filter(|attempt| attempt.purpose == TransactionPurpose::SetItemCustomDomain);
        match claims.rfind(|attempt| attempt.may_have_paid()) {
            None if deployment.claim.as_ref().is_some_and(|claim| claim.was_held) => Self::Used,
            None => Self::Unspent,
            Some(attempt) if attempt.receipt().is_some() => Self::Used,
            Some(_) => Self::Lost,
        }
    }
}

impl PaidLease {
    /// A lease that was there before the plan.
    pub(super) fn existing(lease: LeaseUuid, deployment: &Deployment) -> Self {
        Self { lease, receipt: None, is_fresh: false, claim_fee: ClaimFee::of(deployment, &[]), is_called_off: false }
    }
}

/// Pays for an approved plan's lease, unless it has one already.
pub(super) async fn pay_for_plan(
    deploy: &DeployContext<'_>,
    operation: &mut Operation,
    approved: &Approved<PreparedPlan>,
) -> Result<CarriedOut<PaidLease>, Error> {
    let session = &deploy.session;
    if let Some(lease) = approved.plan.existing_lease {
        if !operation.is_recorded
            && let Err(error) = write_operation(session, operation).await
        {
            return Err(conclude_failed_operation(session, operation, error.into()).await);
        }
        return Ok(CarriedOut::Done(PaidLease::existing(lease, &approved.deployment)));
    }
    let pinned =
        WantedApp { pick: Some(approved.anchor), fund: approved.plan.funding.clone(), ..approved.wanted.clone() };
    let prepare = || async {
        Ok(match observe_and_plan(deploy, &pinned, PlanAudience::Signer, approved.trial.as_ref()).await? {
            Ok((now, Some(quote))) if approved.covers(&now) => {
                lease_creation(approved, &approved.plan.fees.create_lease, quote)
            }
            Ok(_) => NextTransaction::Stop(()),
            Err(height) => NextTransaction::Stale(height),
        })
    };
    purchase_lease(session, operation, &approved.deployment, prepare).await
}

/// An approval's ceiling includes the fees of later transactions, so the lease's own is held to `shown_fee` too.
pub(super) fn lease_creation<T>(approved: &Approved<T>, shown_fee: &Fee, quote: Quote) -> NextTransaction<()> {
    if !fee_is_within(&fee_with_margin(shown_fee), &quote.draft.fee) {
        return NextTransaction::Stop(());
    }
    approved.allow(TransactionPurpose::CreateLease, quote).map_or(NextTransaction::Stop(()), NextTransaction::Send)
}

/// Sends the transaction that creates a lease, unless `prepare` finds that it is no longer what was approved.
pub(super) async fn purchase_lease<F>(
    session: &Session<'_>,
    operation: &mut Operation,
    deployment: &Deployment,
    prepare: impl Fn() -> F,
) -> Result<CarriedOut<PaidLease>, Error>
where
    F: Future<Output = Result<NextTransaction<()>, Error>>,
{
    let claim_fee = ClaimFee::of(deployment, &[]);
    let attempt = match send_transaction(session, operation, prepare).await {
        Ok(TransactionResult::Spent(attempt)) => attempt,
        Ok(TransactionResult::Stopped(())) => {
            if conclude_operation(session, operation, Outcome::Dropped, Some("the plan changed".to_owned())).await {
                return Ok(CarriedOut::Outdated);
            }
            // Resuming could send what it signed, so no second approval is taken beside it.
            let error = Error::new(ErrorKind::JournalFailed, "the plan changed, and the journal could not say so");
            return Err(error.hint("check the journal's disk, then deploy again").left_open(&operation.id));
        }
        Err(error) => return Err(conclude_failed_operation(session, operation, error).await),
    };
    let lease = match &attempt.fate {
        TransactionFate::Committed { lease, .. } => {
            let unusable = |error: Error| error.with_receipt(attempt.receipt()).left_open(&operation.id);
            Some(parse_lease(lease.as_deref()).map_err(unusable)?)
        }
        _ => lease_of_attempt(session, deployment, &attempt).await?,
    };
    let Some(lease) = lease else {
        return Err(conclude_failed_operation(session, operation, failed_in_block_error(session, &attempt)).await);
    };
    record_lease(session, operation, lease, attempt.receipt().is_some()).await;
    Ok(CarriedOut::Done(PaidLease {
        lease,
        receipt: attempt.receipt(),
        is_fresh: true,
        claim_fee,
        is_called_off: false,
    }))
}

/// Settles an interrupted deploy's transactions. `None` if there is no lease to start; its record is then closed.
///
/// A lease is never paid for anew here: the approval may be long past.
pub(crate) async fn reopen_deploy(
    session: &Session<'_>,
    operation: &mut Operation,
) -> Result<Option<PaidLease>, Error> {
    let attempts = settle_operation(session, operation).await?;
    let is_called_off = attempts.iter().any(|attempt| attempt.purpose.is_teardown())
        || operation.deployment().is_some_and(|deployment| deployment.is_called_off);
    // A replacement stays open until its app has one lease again.
    if is_called_off && !operation.deployment().is_some_and(Deployment::replaces_any) {
        let note = "a recovery set out to end its lease; if that is still open, close it".to_owned();
        session.notice(&note);
        conclude_operation(session, operation, Outcome::Cancelled, Some(note)).await;
        return Ok(None);
    }
    let creation = (attempts.iter())
        .filter(|attempt| attempt.purpose == TransactionPurpose::CreateLease && attempt.may_count())
        .max_by_key(|attempt| attempt.receipt().is_some());
    let mut lease = operation.lease;
    if let (None, Some(attempt), Some(deployment)) = (lease, creation, operation.deployment()) {
        let given = if let TransactionFate::Committed { lease, .. } = &attempt.fate { lease.as_deref() } else { None };
        lease = match parse_lease(given) {
            Ok(lease) => Some(lease),
            Err(_) => lease_of_attempt(session, deployment, attempt).await?,
        };
    }
    let Some(lease) = lease else {
        conclude_unspent(session, operation, &attempts).await;
        return Ok(None);
    };
    session.call.emit(Progress::DeployAppBroadcast { lease_uuid: Some(lease) });
    let receipt = creation.and_then(TransactionAttempt::receipt);
    if operation.lease.is_none() {
        record_lease(session, operation, lease, receipt.is_some()).await;
    }
    let claim_fee = operation.deployment().map_or(ClaimFee::Used, |found| ClaimFee::of(found, &attempts));
    Ok(Some(PaidLease { lease, receipt, is_fresh: false, claim_fee, is_called_off }))
}

async fn record_lease(session: &Session<'_>, operation: &mut Operation, lease: LeaseUuid, has_receipt: bool) {
    operation.lease = Some(lease);
    // Another client of the key may have made the same lease in place of ours, without buying anything.
    if !has_receipt && operation.deployment().is_some_and(|deployment| !deployment.funding.is_empty()) {
        let doubt = "the lease was found, but the node cannot show the purchase that went with it: check the credit";
        session.notice(doubt);
        operation.note = Some(doubt.to_owned());
    }
    session.call.emit(Progress::LeaseCreated { lease_uuid: lease });
    // The transaction's own record leads to the lease, so the deploy need not stop for this.
    if let Err(error) = write_operation(session, operation).await {
        session.notice(format!("the lease could not be put in the journal: {error}"));
    }
}

/// Judges a transaction from the leases, all of which stay on the chain for good.
async fn lease_of_attempt(
    session: &Session<'_>,
    deployment: &Deployment,
    attempt: &TransactionAttempt,
) -> Result<Option<LeaseUuid>, Error> {
    let leases = session.chain.leases(session.tenant(), None).await.map_err(|error| {
        Error::from(error)
            .note(format!("Transaction {} may have created a lease.", attempt.hash))
            .with_submission(attempt.submission())
            .left_open(&attempt.operation)
    })?;
    let later = leases.value.iter().filter(|lease| lease.created_at >= deployment.planned_at);
    let mut twins =
        later.filter(|lease| deployment.describes(lease) && !deployment.earlier_twins.contains(&lease.uuid));
    // Ours took the next sequence, so any other open twin came after it.
    let ours = twins.clone().find(|lease| !lease.state.is_terminal()).or_else(|| twins.next_back());
    Ok(ours.map(|lease| lease.uuid))
}

fn parse_lease(given: Option<&str>) -> Result<LeaseUuid, Error> {
    given.and_then(|text| text.parse().ok()).ok_or_else(|| {
        let message = "the lease was paid for, but the node's receipt gives no usable id for it";
        Error::new(ErrorKind::VerificationFailed, message)
            .partial()
            .detail("rejected_lease_uuid", given.map(|text| clean_to(text, 49)))
            .hint("resume, which finds the lease among the wallet's; do not deploy again")
    })
}
