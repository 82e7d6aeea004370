//! Closing the record of an operation that is one transaction: a close, a change of domain or a purchase.

use purser_protocol::LeaseUuid;

use crate::{
    Advice, Error, ErrorKind, Lock, Outcome, Receipt, Selection,
    domain::DomainChange,
    records::{Attempt, Operation, Purpose},
    session::Session,
};

impl Session<'_> {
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
                .hint("resume with a node that has them, or check the credit and abandon the operation")
                .advise(Advice::UseAnotherNode)
                .advise(Advice::Abandon { operation_id: operation.id.clone() }));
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
