//! The jobs of one turn, and their requests.

use std::{panic::AssertUnwindSafe, path::PathBuf, sync::Arc};

use futures_util::FutureExt;
use indexmap::IndexMap;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::progress::Progress;
use crate::{
    event::{Event, InputRequest, JobRequest},
    ids::{JobId, RequestId},
    job::{Job, JobMessage, JobState, JobStatus, Report, TokenHolder, Tools},
    refusal::Refusal,
};

/// Bounds how many approvals an agent can pile before a person.
const MAX_JOBS: usize = 8;

/// An agent's call of a tool.
pub(crate) struct Call {
    pub(crate) tools: Arc<dyn Tools>,
    pub(crate) holder: Arc<TokenHolder>,
    pub(crate) name: String,
    pub(crate) arguments: Map<String, Value>,
}

pub(crate) type WatchedJob = (JobId, watch::Receiver<JobState>);

pub(super) struct Jobs {
    folder: PathBuf,
    running: IndexMap<JobId, Running>,
    sender: mpsc::UnboundedSender<(JobId, JobMessage)>,
    notes: mpsc::UnboundedReceiver<(JobId, JobMessage)>,
}

struct Running {
    announced: bool,
    asking: Option<(RequestId, oneshot::Sender<String>)>,
    state: watch::Sender<JobState>,
    stop: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl Jobs {
    pub(super) fn new(folder: PathBuf) -> Self {
        let (sender, notes) = mpsc::unbounded_channel();
        Self { folder, running: IndexMap::new(), sender, notes }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn begin<F>(&mut self, work: impl FnOnce(Job) -> F) -> WatchedJob
    where
        F: Future<Output = Report> + Send + 'static,
    {
        let (id, stop) = (JobId::random(), CancellationToken::new());
        let job = Job { id: id.clone(), folder: self.folder.clone(), notes: self.sender.clone(), stop: stop.clone() };
        let work = AssertUnwindSafe(work(job.clone())).catch_unwind();
        let _task = AbortOnDropHandle::new(tokio::spawn(async move {
            let panicked = |_| Report::new(JobStatus::Failed, "the job met a bug; the service's standard error has it");
            job.note(JobMessage::Finished(work.await.unwrap_or_else(panicked)));
        }));
        let (state, watcher) = watch::channel(JobState::Working(None));
        self.running.insert(id.clone(), Running { announced: false, asking: None, state, stop, _task });
        (id, watcher)
    }

    /// A call that is repeated while its job runs joins that job, so a retry never asks twice.
    pub(super) fn call(&mut self, Call { tools, holder, name, arguments }: Call) -> Result<WatchedJob, Refusal> {
        let call = (name.clone(), arguments.clone());
        if let Some(same) = holder.running(&call) {
            return Ok(same);
        }
        if self.running.len() >= MAX_JOBS {
            return Err(Refusal::invalid(format!("{MAX_JOBS} jobs are unfinished, which is the limit; wait for one")));
        }
        let (id, state) = self.begin(|job| async move { tools.call(name, arguments, job).await });
        holder.remember(id.clone(), call, state.clone());
        Ok((id, state))
    }

    /// Cancel-safe.
    pub(super) async fn next(&mut self) -> (JobId, JobMessage) {
        self.notes.recv().await.expect("a sender is kept beside the receiver")
    }

    pub(super) fn hear(&mut self, (job_id, note): (JobId, JobMessage), progress: &mut Progress) {
        let Some(job) = self.running.get_mut(&job_id) else { return };
        match note {
            JobMessage::Started(title) => job.announce(job_id, title, progress),
            JobMessage::Progress(message, data) => {
                if job.asking.is_none() {
                    job.state.send_replace(JobState::Working(Some(message.clone())));
                }
                if job.announced {
                    progress.add(Event::JobProgress { job_id, message, data });
                }
            }
            JobMessage::Ask(..) if job.stop.is_cancelled() => {}
            JobMessage::Ask(approval, answer) => {
                job.announce(job_id.clone(), approval.title.clone(), progress);
                job.withdraw(progress);
                let (request_id, ask) = (RequestId::random(), approval.as_ask());
                job.asking = Some((request_id.clone(), answer));
                job.state.send_replace(JobState::Asking(approval.clone()));
                let job = Some(Box::new(JobRequest { job_id, needs_approval_key: true, approval: *approval }));
                progress.add(Event::InputRequest(InputRequest { request_id, ask, job }));
            }
            JobMessage::Finished(report) => self.finish(job_id, report, progress),
        }
    }

    /// Gives a job the choice that was made, or with none a refusal.
    pub(super) fn answer(&mut self, id: &JobId, choice: Option<String>) {
        let Some(job) = self.running.get_mut(id) else { return };
        job.state.send_replace(JobState::Working(None));
        if let Some(((_, answer), choice)) = job.asking.take().zip(choice) {
            let _ = answer.send(choice);
        }
    }

    pub(super) fn stop_all(&mut self, progress: &mut Progress) {
        self.running.values_mut().for_each(|job| job.stop(progress));
    }

    /// Stops the jobs that have not been approved yet, or wait for an answer.
    pub(super) fn stop_asking(&mut self, progress: &mut Progress) {
        self.running.values_mut().filter(|job| job.asking.is_some()).for_each(|job| job.stop(progress));
    }

    /// Drops the jobs that only an agent was waiting for.
    pub(super) fn drop_unannounced(&mut self) {
        self.running.retain(|_, job| job.announced);
    }

    pub(super) fn drop_all(&mut self, progress: &mut Progress) {
        for id in self.running.keys().cloned().collect::<Vec<_>>() {
            self.finish(id, cut_short(), progress);
        }
    }

    fn finish(&mut self, id: JobId, mut report: Report, progress: &mut Progress) {
        let Some(mut job) = self.running.shift_remove(&id) else { return };
        if job.stop.is_cancelled() && report.status != JobStatus::Succeeded {
            report.status = JobStatus::Interrupted;
        }
        job.withdraw(progress);
        if job.announced {
            progress.add(Event::job_finished(id, report.clone()));
        }
        job.state.send_replace(JobState::Finished(report));
    }
}

impl Running {
    fn announce(&mut self, job_id: JobId, title: String, progress: &mut Progress) {
        if !std::mem::replace(&mut self.announced, true) {
            progress.add(Event::JobStarted { job_id, title });
        }
    }

    fn stop(&mut self, progress: &mut Progress) {
        self.stop.cancel();
        self.withdraw(progress);
    }

    fn withdraw(&mut self, progress: &mut Progress) {
        if let Some((request_id, _)) = self.asking.take() {
            progress.add(Event::InputRequestExpired { request_id });
        }
    }
}

/// The end of a job that could not report its own.
pub(super) fn cut_short() -> Report {
    Report::new(JobStatus::Interrupted, "The job was cut short. Anything that was approved may be unfinished.")
}
