//! Finishing what the journal has open.
//!
//! Resuming sends bytes that were already signed, carries a paid lease through to a running app, and sees an
//! update through to its release or to the last good manifest.
//! It never signs an operation's first transaction anew, since the approval may be long past.

use purser_protocol::LeaseUuid;
use serde::Serialize;

use crate::{
    DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, Lock, OperationId, Options, Outcome, Progress, Prompt,
    Purser, Receipt, RiskKind, Selection,
    call::{Call, observe},
    deploy::Deploy,
    domain::DomainChange,
    flow::run_flow,
    records::{Attempt, Operation, Purpose},
    session::Session,
};

/// What became of one open operation.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resumed {
    /// The operation.
    pub operation_id: OperationId,
    /// What it set out to do.
    pub description: String,
    /// How it ended; absent if it is still open.
    pub outcome: Option<Outcome>,
    /// The running app, if it was a deploy or a change to an app that succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<DeployResult>,
    /// Why it failed, or is still open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Purser {
    /// Finishes each open operation, skipping those that another process is working on.
    ///
    /// Of the hooks, only `on_failure` is asked anything: the rest was approved before.
    pub async fn resume(&self, hooks: &dyn DeployHooks, options: &Options) -> Result<Vec<Resumed>, Error> {
        let sink = |event: &Progress| hooks.on_progress(event);
        let call = Call::new(&*self.clock, options, &sink)?;
        let session = Session::open(self, &call).await?;
        let mut resumed = Vec::new();
        for found in session.unfinished().await? {
            let (mut operation, _held) = match session.take_over(&found).await {
                Ok(Some(taken)) => taken,
                Ok(None) => {
                    session.notice(format!("operation {} is in another process's hands", found.id));
                    continue;
                }
                Err(error) => {
                    let error = error.left_open(&found.id);
                    resumed.push(session.resumed(found, Err(error)));
                    continue;
                }
            };
            let finished = match operation.purpose {
                Purpose::Deploy(_) => {
                    Box::pin(Deploy::new(session.clone(), hooks, options).resume(&mut operation)).await
                }
                Purpose::Rollout(_) => {
                    let rolled_out = Box::pin(session.roll_out(&mut operation, options.ready_timeout)).await;
                    rolled_out.map(|done| done.map(|done| done.result))
                }
                _ => Box::pin(session.resume_transaction(&mut operation)).await.map(|_| None),
            };
            if let Ok(Some(result)) = &finished {
                call.emit(Progress::SuccessRendered { result: result.clone() });
                observe(|| hooks.on_complete(result));
            }
            resumed.push(session.resumed(operation, finished));
        }
        Box::pin(session.settle_leftovers()).await;
        Ok(resumed)
    }

    /// Closes the record of an open operation without learning what became of it. That is a risk.
    pub async fn abandon(&self, id: &OperationId, hooks: &dyn FlowHooks<()>, options: &Options) -> Result<(), Error> {
        run_flow!(self, hooks, options, |call| Session::open(self, &call).await?.abandon_operation(id, hooks).await)
    }
}

impl Session<'_> {
    fn resumed(&self, operation: Operation, finished: Result<Option<DeployResult>, Error>) -> Resumed {
        Resumed {
            description: operation.describe(&self.network.denoms),
            operation_id: operation.id,
            outcome: operation.outcome,
            result: finished.clone().ok().flatten(),
            error: finished.err(),
        }
    }

    async fn abandon_operation(&self, id: &OperationId, hooks: &dyn FlowHooks<()>) -> Result<(), Error> {
        let open = self.records(Selection::Open).await?.operations;
        let Some(found) = open.iter().find(|operation| operation.id == *id) else {
            return Err(
                Error::new(ErrorKind::Missing, format!("no operation {id} is open")).hint("see the history for ids")
            );
        };
        let Some((mut operation, _held)) = self.take_over(found).await? else {
            return Err(Error::invalid(format!("operation {id} is in another process's hands")));
        };
        let risk = RiskKind::Abandon.because(
            "Its payment may have been made, and any lease stays open. Check your credit and leases before repeating it.",
        );
        let text =
            format!("Abandon operation {id}, which set out to {}.\n{risk}", operation.describe(&self.network.denoms));
        let prompt = Prompt { text, risks: vec![risk], funding: Vec::new(), fee_ceiling: Vec::new() };
        if !self.call.race(hooks.on_confirm(&prompt)).await? {
            return Err(Error::declined());
        }
        operation.conclude(Outcome::Abandoned, None);
        Ok(self.write_operation(&mut operation).await?)
    }

    /// An open operation with its lock, unless another process holds it or has just finished it.
    pub(crate) async fn take_over(&self, found: &Operation) -> Result<Option<(Operation, Lock)>, Error> {
        let Some(held) = self.journal.try_lock(&self.scope, &found.lock).await? else { return Ok(None) };
        let open = self.records(Selection::Open).await?.operations;
        Ok(open.into_iter().find(|operation| operation.id == found.id).map(|operation| (operation, held)))
    }

    /// Takes the lock for changing a lease, and finishes any change to it that was interrupted.
    pub(crate) async fn lock_lease(&self, lease: LeaseUuid) -> Result<(String, Lock), Error> {
        let name = format!("lease:{lease}");
        let held = self.lock(&name, "another change to this lease").await?;
        for mut earlier in self.records(Selection::Open).await?.operations {
            if earlier.lock == name {
                self.resume_transaction(&mut earlier).await?;
            }
        }
        self.settle_changes().await?;
        self.chain.require_height(self.last_change(&[lease]).await);
        Ok((name, held))
    }

    /// Finishes an operation that is one transaction, and gives its receipt if that was found.
    pub(crate) async fn resume_transaction(&self, operation: &mut Operation) -> Result<Option<Receipt>, Error> {
        let attempts = self.settle_operation(operation).await?;
        self.judge(operation, &attempts).await
    }

    /// Closes the record of such an operation, from its settled transactions or else from the chain's state.
    pub(crate) async fn judge(
        &self,
        operation: &mut Operation,
        attempts: &[Attempt],
    ) -> Result<Option<Receipt>, Error> {
        let receipt = attempts.iter().find_map(Attempt::receipt);
        let is_done = match attempts.iter().find(|attempt| attempt.may_count()) {
            _ if receipt.is_some() => true,
            Some(attempt) => self.has_taken_effect(operation).await.map_err(|error| {
                error
                    .note(format!("Transaction {} may have taken effect.", attempt.hash))
                    .with_submission(attempt.submission())
                    .left_open(&operation.id)
            })?,
            None => false,
        };
        if is_done {
            self.conclude(operation, Outcome::Done, None).await;
        } else {
            self.conclude_unspent(operation, attempts).await;
        }
        Ok(receipt)
    }

    async fn has_taken_effect(&self, operation: &Operation) -> Result<bool, Error> {
        let Some(uuid) = operation.lease else {
            let message = "the node no longer has the blocks that would show whether the credit was bought";
            return Err(Error::new(ErrorKind::TransactionUnknown, message)
                .hint("resume with a node that has them, or check the credit and abandon the operation"));
        };
        let lease = self.existing_lease(uuid).await?;
        Ok(match &operation.purpose {
            Purpose::SetDomain { service, domain } => {
                DomainChange { lease: uuid, service: service.clone(), domain: domain.clone() }.is_shown_by(&lease)
            }
            _ => lease.state.is_terminal(),
        })
    }

    /// Closes the record of an operation none of whose transactions took effect.
    pub(crate) async fn conclude_unspent(&self, operation: &mut Operation, attempts: &[Attempt]) {
        let (outcome, note) = match attempts.iter().find(|attempt| attempt.may_have_paid()) {
            None => (Outcome::Dropped, "its transaction did not take effect, and no longer can".to_owned()),
            Some(attempt) => (Outcome::Failed, self.failed_in_block(attempt).to_string().replace('\n', " ")),
        };
        self.notice(format!("operation {} is over: {note}", operation.id));
        self.conclude(operation, outcome, Some(note)).await;
    }
}
