//! Answering, as an ordinary job, a plan that an MCP client without forms has left waiting.

use purser_core::Abort;
use purser_mcp::{Caller, Connected, PlanId, WaitingPlans};
use purser_operations::{
    Answer, Failure,
    text::{Detail, View},
};
use purser_service::job::Job;

use crate::{host::CardHost, runner::Runner};

pub(crate) async fn answer(runner: &Runner, id: Option<PlanId>, job: &Job) -> Result<Answer, Failure> {
    let id = id.map_or_else(|| only_plan(&runner.waiting_plans), Ok)?;
    let mut claim = runner.waiting_plans.claim(id).await?;
    let plan = claim.plan();
    job.announce(format!("{}, for {}", plan.title, plan.client));
    let Connected { purser, keyfile } = runner.connection.connected()?;
    let call = claim.open(&purser, keyfile.as_ref()).await?;

    let dialect = claim.dialect();
    let detail = Detail::BriefWithSources;
    let view = View { network: purser.network(), account: purser.acting_account(), dialect: &dialect, detail };
    let cards = CardHost::new(job, view, call.describe());
    let host = claim.watching(&cards);
    let path = claim.folder().canonicalize().unwrap_or_else(|_| claim.folder().to_owned());
    let folder = runner.folders.folder_at(&path);
    let abort = Abort::new();
    let caller = Caller { host: &host, dialect: &dialect, detail, folder: &folder, abort: abort.clone() };
    let outcome = runner.run_until_stopped(&*call, caller, job).await;
    if let Err(failure) = claim.conclude(&outcome, abort.is_aborted()) {
        job.progress(format!("The agent will not learn the outcome: {}", failure.message()), failure.document());
    }
    outcome
}

fn only_plan(plans: &WaitingPlans) -> Result<PlanId, Failure> {
    match &plans.list()?.plans[..] {
        [] => Err(Failure::bad_input("no plan is waiting")),
        [only] => Ok(only.id),
        several => {
            let hints =
                several.iter().map(|plan| format!("`approve {}`: {}, for {}", plan.id, plan.title, plan.client));
            Err(hints.fold(Failure::bad_input("several plans are waiting"), Failure::hint))
        }
    }
}
