//! Finishing what the journal has open.
//!
//! Resuming sends bytes that were already signed, carries a paid lease through to a running app, and sees an
//! update through to its release or to the last good manifest.
//! It never signs an operation's first transaction anew, since the approval may be long past.

use serde::Serialize;

use super::{
    deploy::{DeployContext, Launched, resume_deploy},
    maintenance::roll_out,
    single_transaction::resume_transaction,
};
use crate::{
    journal::{Operation, OperationPurpose, read_records, take_over_operation, unfinished_operations, write_operation},
    model::{
        Advice, Call, Client, DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, OperationId, Options, Outcome,
        Progress, Prompt, RiskKind, Selection, Session, quiet_session, run_observer,
    },
    money::settle_leftover_transactions,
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
        let (mut operation, _held) = match take_over_operation(&session, &found).await {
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
        let finished = match operation.purpose {
            OperationPurpose::Deploy(_) => {
                let launched =
                    Box::pin(resume_deploy(&DeployContext::new(session.clone(), hooks, options), &mut operation)).await;
                launched.and_then(|launched| launched.map(Launched::into_result).transpose())
            }
            OperationPurpose::Rollout(_) => {
                let rolled_out = Box::pin(roll_out(&session, &mut operation, options.ready_timeout)).await;
                rolled_out.map(|done| done.map(|done| done.result))
            }
            _ => Box::pin(resume_transaction(&session, &mut operation)).await.map(|_| None),
        };
        if let Ok(Some(result)) = &finished {
            call.emit(Progress::SuccessRendered { result: result.clone() });
            run_observer(|| hooks.on_complete(result));
        }
        resumed.push(describe_resumed(&session, operation, finished));
    }
    Box::pin(settle_leftover_transactions(&session)).await;
    Ok(resumed)
}

pub(crate) async fn resume_prompt(client: &Client) -> Result<Option<Prompt>, Error> {
    let session = quiet_session(client).await?;
    let (mut interrupted, mut running) = (String::new(), String::new());
    for operation in read_records(&session, Selection::Open).await?.operations {
        let is_held = client.journal.try_lock(&session.scope, &operation.lock).await?.is_none();
        *(if is_held { &mut running } else { &mut interrupted }) +=
            &format!("  {}\n", operation.describe(&client.network.denoms));
    }
    let (network, mut text) = (client.network.describe(), String::new());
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
    let Some((mut operation, _held)) = take_over_operation(session, found).await? else {
        return Err(Error::invalid(format!("operation {id} is in another process's hands")));
    };
    let risk = RiskKind::Abandon.because(
        "Its payment may have been made, and any lease stays open. Check your credit and leases before repeating it.",
    );
    let summary = format!("Abandon operation {id}, which set out to {}.", operation.describe(&session.network.denoms));
    let prompt = Prompt::free(format!("{summary}\n{risk}"), summary, vec![risk]);
    if !session.call.race(hooks.on_confirm(&prompt)).await? {
        return Err(Error::declined());
    }
    operation.conclude(Outcome::Abandoned, None);
    Ok(write_operation(session, &mut operation).await?)
}
