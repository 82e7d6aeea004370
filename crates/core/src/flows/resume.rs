//! Finishing what the journal has open.
//!
//! Resuming sends bytes that were already signed, carries a paid lease through to a running app, and sees an
//! update through to its release or to the last good manifest.
//! It never signs an operation's first transaction anew, since the approval may be long past.

use serde::Serialize;

use super::{
    deploy::{DeployContext, Launched, resume_deploy},
    domain_address::resume_following,
    maintenance::resume_rollout,
    single_transaction::resume_transaction,
};
use crate::{
    journal::{Operation, OperationPurpose, read_records, take_over_operation, unfinished_operations, write_operation},
    model::{
        Advice, Call, Client, DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, OperationId, Options, Outcome,
        Progress, Prompt, RiskKind, Selection, Session, quiet_session, run_observer,
    },
    money::{ask_for_approval, settle_leftover_transactions},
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

pub(crate) async fn resume_operations(
    client: &Client,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<Vec<Resumed>, Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let session = Session::open(client, &call).await?;
    let mut resumed = Vec::new();
    for found in unfinished_operations(&session).await? {
        let mut taken = match take_over_operation(&session, &found).await {
            Ok(Some(taken)) => taken,
            Ok(None) => {
                session.notice(format!("operation {} is in another process's hands", found.id));
                continue;
            }
            Err(error) => {
                let error = error.left_open(&found.id);
                resumed.push(describe_resumed(&session, found, Err(error)));
                continue;
            }
        };
        let finished = Box::pin(finish_operation(&session, &mut taken.operation, hooks, options)).await;
        if let Ok(Some(result)) = &finished {
            call.emit(Progress::SuccessRendered { result: result.clone() });
            run_observer(|| hooks.on_complete(result));
        }
        resumed.push(describe_resumed(&session, taken.operation, finished));
    }
    Box::pin(settle_leftover_transactions(&session)).await;
    Ok(resumed)
}

pub(crate) async fn resume_prompt(client: &Client) -> Result<Option<Prompt>, Error> {
    let session = quiet_session(client).await?;
    let mut interrupted = String::new();
    let mut running = String::new();
    for operation in read_records(&session, Selection::Open).await?.operations {
        let is_held = client.journal.try_lock(&session.scope, &operation.lock).await?.is_none();
        *(if is_held { &mut running } else { &mut interrupted }) +=
            &format!("  {}\n", operation.describe(&client.network.denoms));
    }
    let network = client.network.describe();
    let mut text = String::new();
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

/// Gives the running app, if the operation was to start one and has.
async fn finish_operation(
    session: &Session<'_>,
    operation: &mut Operation,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<Option<DeployResult>, Error> {
    match operation.purpose {
        OperationPurpose::Deploy(_) => {
            let deploy = DeployContext::new(session.clone(), hooks, options);
            Box::pin(resume_deploy(&deploy, operation)).await?.map(Launched::into_result).transpose()
        }
        OperationPurpose::Rollout(_) => {
            let released = Box::pin(resume_rollout(session, operation, options.ready_timeout, true)).await?;
            Ok(released.map(|released| released.result))
        }
        OperationPurpose::SetDomain { updates_address: true, .. } => {
            Box::pin(resume_transaction(session, operation)).await?;
            Box::pin(resume_following(session, operation, options.ready_timeout)).await.map(|()| None)
        }
        OperationPurpose::Payment(_) => Box::pin(resume_transaction(session, operation)).await.map(|_| None),
        OperationPurpose::SetDomain { .. } | OperationPurpose::Close | OperationPurpose::Fund(_) => {
            Box::pin(resume_transaction(session, operation)).await.map(|_| None)
        }
    }
}

fn describe_resumed(
    session: &Session<'_>,
    operation: Operation,
    finished: Result<Option<DeployResult>, Error>,
) -> Resumed {
    Resumed {
        description: operation.describe(&session.network.denoms),
        operation_id: operation.id,
        outcome: operation.outcome,
        result: finished.clone().ok().flatten(),
        error: finished.err(),
    }
}

pub(crate) async fn abandon_operation(
    session: &Session<'_>,
    id: &OperationId,
    hooks: &dyn FlowHooks<()>,
) -> Result<(), Error> {
    let open = read_records(session, Selection::Open).await?.operations;
    let Some(found) = open.iter().find(|operation| operation.id == *id) else {
        return Err(Error::new(ErrorKind::Missing, format!("no operation {id} is open"))
            .hint("see the history for ids")
            .advise(Advice::SeeHistory));
    };
    let Some(taken) = take_over_operation(session, found).await? else {
        return Err(Error::invalid(format!("operation {id} is in another process's hands")));
    };
    let risk = RiskKind::Abandon.because(
        "Its payment may have been made, and any lease stays open. Check your credit and leases before repeating it.",
    );
    let summary =
        format!("Abandon operation {id}, which set out to {}.", taken.operation.describe(&session.network.denoms));
    let prompt = Prompt::free(format!("{summary}\n{risk}"), summary, vec![risk]);
    let approved = ask_for_approval(session, hooks, taken, prompt).await?;
    let mut operation = approved.operation.clone();
    operation.conclude(Outcome::Abandoned, None);
    Ok(write_operation(session, &mut operation).await?)
}
