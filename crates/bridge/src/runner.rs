//! Running one call as a job.

use std::pin::pin;

use purser_core::Abort;
use purser_mcp::{Caller, Connection};
use purser_operations::{
    Answer, Call, Dialect, Failure,
    text::{Detail, View},
};
use purser_service::job::Job;

use crate::{folders::FolderRules, host::CardHost, unfinished_work::AskingAboutUnfinishedWork};

/// What every job of the service shares.
pub(crate) struct Runner {
    pub(crate) connection: Connection,
    pub(crate) folders: FolderRules,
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
        let host = CardHost::new(job, View { network: purser.network(), dialect, detail }, call.describe());
        let folder = self.folders.folder_at(job.folder());
        let abort = Abort::new();
        let caller = Caller { host: &host, dialect, detail, folder: &folder, abort: abort.clone() };
        let guarded = AskingAboutUnfinishedWork { call, host: &host };
        let mut work = pin!(self.connection.answer(&guarded, caller));
        tokio::select! {
            biased;
            () = job.stopped() => {
                abort.abort();
                work.await
            }
            outcome = &mut work => outcome,
        }
    }
}
