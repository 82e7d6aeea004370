//! The calls of a client without forms. Each is left as a waiting plan, and the model polls it as a job.

use std::{
    path::PathBuf,
    pin::pin,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use purser_core::{Abort, ErrorKind};
use purser_operations::{Failure, argument_schema, read_arguments, text::Detail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::{Server, preview::PreviewHost, run::Wanted};
use crate::{
    AskingAboutUnfinishedWork, Caller, PlanId, Tool, ToolCall, ToolDialect, WaitingPlans,
    waiting::{Outcome, Proposal, Record, Stage, Status},
};

pub(super) const WAIT: &str = "wait_for_job";
/// Some clients cut a call short after half a minute.
const PATIENCE: Duration = Duration::from_secs(25);
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// Where a server leaves plans, and how a person gets to them.
pub struct PlanHandover {
    /// The store.
    pub plans: WaitingPlans,
    /// The server's working folder, from which whoever answers will read the app's files.
    pub working_folder: PathBuf,
    /// What the person types before a plan's id, such as `purser approve`.
    pub command: String,
}

/// A tool's result, or what goes with `isError`.
pub(super) type Reply = Result<Value, Value>;

/// The calls that this server has left and not seen end. The store cannot tell, since their arguments are sealed.
#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<(Wanted, PlanId)>>);

#[derive(Deserialize, JsonSchema)]
struct WaitForJob {
    /// The job_id that the tool returned.
    job_id: String,
    /// How long to wait. The default is 25.
    #[schemars(range(max = 25))]
    timeout_seconds: Option<u64>,
}

impl Jobs {
    /// Runs a call as far as its first question, and leaves it there. One that asks nothing gives its result.
    pub(super) async fn propose(
        &self,
        server: &Server,
        tool: &'static Tool,
        wanted: &Wanted,
        client: Option<String>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Reply, Failure> {
        if let Some(reply) = self.join(server, wanted) {
            return Ok(reply);
        }
        let call = match tool.read(&wanted.arguments)? {
            ToolCall::Pending(call) => call,
            ToolCall::Answered(answer) => return Ok(Ok(tool.result(answer.document))),
        };
        let purser = server.connection.purser()?;
        let host = PreviewHost::new(&purser.network().denoms);
        let dialect = ToolDialect(tool);
        let abort = Abort::new();
        let detail = Detail::BriefWithSources;
        let caller = Caller { host: &host, dialect: &dialect, detail, folder: &server.folder, abort: abort.clone() };
        let guarded = AskingAboutUnfinishedWork(&*call);
        let mut preview = pin!(server.connection.answer(&guarded, caller));
        let (outcome, is_slow) = tokio::select! {
            outcome = &mut preview => (outcome, false),
            () = cancelled => {
                abort.abort();
                (preview.await, false)
            }
            // It may be waiting for the lock of a plan that the person has open.
            () = sleep(PATIENCE) => {
                abort.abort();
                (preview.await, true)
            }
        };
        let failure = match outcome {
            Ok(answer) => return answer.trouble.map_or_else(|| Ok(Ok(tool.result(answer.document))), Err),
            Err(failure) => failure,
        };
        let preview = match (host.question(), failure.error().kind()) {
            (Some(question), _) => question.to_owned(),
            (None, ErrorKind::Interrupted(_)) if is_slow => {
                "Planning is slow, so only the user will see the plan.".into()
            }
            (None, ErrorKind::WalletFailed) => format!("Only the user will see the plan: {}", failure.message()),
            (None, _) => return Err(failure),
        };
        let proposal = Proposal {
            tool: tool.name(),
            arguments: &wanted.arguments,
            title: host.title().unwrap_or_else(|| call.describe()),
            client,
            folder: &server.handover.working_folder,
            lifetime: server.patience,
            keyfile: server.connection.present_keyfile(),
        };
        let record = WaitingPlans::record_of(proposal, &purser).await?;
        // The same call may have been made twice at once.
        if let Some(reply) = self.join(server, wanted) {
            return Ok(reply);
        }
        let id = server.handover.plans.leave(&record)?;
        self.calls().push((wanted.clone(), id));
        Ok(report(server, id, record).map(|mut job| {
            job["shown"] = preview.into();
            job
        }))
    }

    /// How the job of this very call stands, unless there is none or it has ended.
    fn join(&self, server: &Server, wanted: &Wanted) -> Option<Reply> {
        let mut open = Vec::new();
        let mut joined = None;
        let mut calls = self.calls();
        for (call, id) in calls.iter() {
            let record = server.handover.plans.find(*id).ok().flatten();
            if let Some(record) = record.filter(|record| !matches!(record.stage, Stage::Ended(_))) {
                open.push(*id);
                if call == wanted {
                    joined = Some(report(server, *id, record));
                }
            }
        }
        calls.retain(|(_, id)| open.contains(id));
        joined
    }

    fn calls(&self) -> MutexGuard<'_, Vec<(Wanted, PlanId)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `wait_for_job`. It also knows the jobs of an earlier server, since a client may start its servers again at any time.
pub(super) async fn wait(server: &Server, arguments: &Map<String, Value>) -> Result<Reply, Failure> {
    let WaitForJob { job_id, timeout_seconds } = read_arguments(arguments)?;
    let unknown = || Failure::bad_input("`job_id` is not a recent job").hint("look at the present state instead");
    let id = job_id.parse().map_err(|_| unknown())?;
    let deadline = Instant::now() + timeout_seconds.map_or(PATIENCE, Duration::from_secs);
    loop {
        let record = server.handover.plans.find(id)?.ok_or_else(unknown)?;
        if matches!(record.stage, Stage::Ended(_)) || Instant::now() >= deadline {
            return Ok(report(server, id, record));
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

fn report(server: &Server, id: PlanId, record: Record) -> Reply {
    let waiting = |next: String| json!({"status": "waiting_for_approval", "job_id": id, "next": next});
    match record.stage {
        Stage::Waiting(_) => {
            let mut job = waiting(format!(
                "Nothing has been sent, and only the user can approve this. Tell them to run `{} {id}` in a terminal of \
                 their own, or to answer it under Apps in purser's console. Do not run that yourself, and do not try \
                 another way. Then call {WAIT}. If they take long, end your reply: it still goes ahead once they approve.",
                server.handover.command
            ));
            job["expires_at"] = format!("{:.0}", record.expires_at).into();
            Ok(job)
        }
        Stage::AskingAgain => Ok(waiting(format!("The user is being asked a further question. Call {WAIT}."))),
        Stage::Running => Ok(json!({"status": "running", "job_id": id, "next": format!("Call {WAIT}.")})),
        Stage::Ended(Outcome { status: status @ Status::Succeeded, document }) => {
            Ok(json!({"status": status, "job_id": id, "result": document}))
        }
        Stage::Ended(Outcome { status, document }) => {
            let mut envelope = document.as_object().cloned().unwrap_or_default();
            envelope.extend([("status".to_owned(), json!(status)), ("job_id".to_owned(), json!(id))]);
            Err(envelope.into())
        }
    }
}

/// The entry of `tools/list` for `wait_for_job`.
pub(super) fn wait_tool() -> Value {
    let description = format!(
        "Waits up to {} seconds for a job that another of these tools began, then says how it stands: \
         waiting_for_approval or running (call again), or succeeded, declined, expired, failed or interrupted (final). \
         `result` is the result of the tool that began it.",
        PATIENCE.as_secs()
    );
    json!({
        "name": WAIT,
        "title": "Wait for a job",
        "description": description,
        "inputSchema": argument_schema::<WaitForJob>(),
        "annotations": {"readOnlyHint": true, "idempotentHint": true, "openWorldHint": false},
        "_meta": {"manifest": {"v": 1, "broadcasts": false, "estimable": false}},
    })
}
