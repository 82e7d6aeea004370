//! Finishing what the journal has open.
//!
//! Resuming sends bytes that were already signed, carries a paid lease through to a running app, and sees an
//! update through to its release or to the last good manifest.
//! It never signs an operation's first transaction anew, since the approval may be long past.

use serde::Serialize;

use crate::{
    Advice, DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, Lock, OperationId, Options, Outcome, Progress,
    Prompt, Purser, RiskKind, Selection,
    call::{Call, observe},
    deploy::{Deploy, Launched},
    flow::run_flow,
    records::{Operation, Purpose},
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
                    let launched = Box::pin(Deploy::new(session.clone(), hooks, options).resume(&mut operation)).await;
                    launched.and_then(|launched| launched.map(Launched::into_result).transpose())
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

    /// What [`Purser::resume`] would take up, for a host that asks first; `None` if nothing is open.
    ///
    /// It lists running operations too, apart: one may be interrupted between the answer and the resuming.
    #[doc(hidden)]
    pub async fn resume_prompt(&self) -> Result<Option<Prompt>, Error> {
        let session = self.quiet_session().await?;
        let (mut interrupted, mut running) = (String::new(), String::new());
        for operation in session.records(Selection::Open).await?.operations {
            let is_held = self.journal.try_lock(&session.scope, &operation.lock).await?.is_none();
            *(if is_held { &mut running } else { &mut interrupted }) +=
                &format!("  {}\n", operation.describe(&self.network.denoms));
        }
        let (network, mut text) = (self.network.describe(), String::new());
        if !interrupted.is_empty() {
            text += &format!("Finish what was approved and then interrupted on {network}:\n{interrupted}");
        }
        if !running.is_empty() {
            text += &format!("Still running on {network}, and taken up only if it stops unfinished:\n{running}");
        }
        if text.is_empty() {
            return Ok(None);
        }
        text += "This spends no more than was approved then.";
        Ok(Some(Prompt::free(text.clone(), text, Vec::new())))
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
            return Err(Error::new(ErrorKind::Missing, format!("no operation {id} is open"))
                .hint("see the history for ids")
                .advise(Advice::SeeHistory));
        };
        let Some((mut operation, _held)) = self.take_over(found).await? else {
            return Err(Error::invalid(format!("operation {id} is in another process's hands")));
        };
        let risk = RiskKind::Abandon.because(
            "Its payment may have been made, and any lease stays open. Check your credit and leases before repeating it.",
        );
        let summary = format!("Abandon operation {id}, which set out to {}.", operation.describe(&self.network.denoms));
        let prompt = Prompt::free(format!("{summary}\n{risk}"), summary, vec![risk]);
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
}
