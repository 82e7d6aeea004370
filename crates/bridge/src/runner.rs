//! Running one call as a job.

use std::{pin::pin, sync::Arc};

use purser_core::Abort;
use purser_mcp::{AskingAboutUnfinishedWork, Caller, Connection, WaitingPlans};
use purser_operations::{
    Answer, Call, Dialect, Effect, Failure,
    text::{Detail, View},
};
use purser_service::job::Job;

use crate::{changes::Changes, folders::FolderRules, host::CardHost};

/// What every job of the service shares.
pub(crate) struct Runner {
    pub(crate) connection: Arc<Connection>,
    pub(crate) folders: FolderRules,
    pub(crate) waiting_plans: WaitingPlans,
    pub(crate) changes: Changes,
}

impl Runner {
    pub(crate) async fn run(
        &self,
        call: &dyn Call,
        dialect: &dyn Dialect,
        detail: Detail,
        job: &Job,
    ) -> Result<Answer, Failure> {
        let purser = self.connection.purser()?;
        let host = CardHost::new(
            job,
            View { network: purser.network(), account: purser.acting_account(), dialect, detail },
            call.describe(),
        );
        let folder = self.folders.folder_at(job.folder());
        let caller = Caller { host: &host, dialect, detail, folder: &folder, abort: Abort::new() };
        self.run_until_stopped(call, caller, job).await
    }

    pub(crate) async fn run_until_stopped(
        &self,
        call: &dyn Call,
        caller: Caller<'_>,
        job: &Job,
    ) -> Result<Answer, Failure> {
        let abort = caller.abort.clone();
        let guarded = AskingAboutUnfinishedWork(call);
        let mut work = pin!(self.connection.answer(&guarded, caller));
        let outcome = tokio::select! {
            biased;
            () = job.stopped() => {
                abort.abort();
                work.await
            }
            outcome = &mut work => outcome,
        };
        if call.declaration().effect != Effect::Reads {
            self.changes.note(&outcome);
        }
        outcome
    }
}
