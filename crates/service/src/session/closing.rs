//! The part of a turn that no agent's process has a share in: it lasts as long as its jobs, and then ends.

use std::{future, path::PathBuf, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, sleep_until},
};

use super::{
    Command, Done, Sessions, Snapshot,
    jobs::Jobs,
    log::Log,
    permission::{self, Answered},
    queue,
};
use crate::{
    agent::Reply,
    event::{Event, Failure, FailureCode, Interruption, Outcome},
    ids::RequestId,
    job::{JobState, JobStatus, LocalAgent},
    refusal::Refusal,
    store::StoreError,
};

/// How long a stopped job has to learn what became of what it had sent.
const WIND_DOWN: Duration = Duration::from_secs(20);
/// The same when the service stops, which whoever stops it will not wait long for.
const LAST_WIND_DOWN: Duration = Duration::from_secs(3);

/// What every turn has, whoever takes it.
pub(super) struct TurnState {
    pub(super) jobs: Jobs,
    /// Clients that asked for an interrupt, and hear back when the turn has ended.
    interrupters: Vec<Done<Snapshot>>,
}

/// What is left of a command for an agent.
pub(super) enum ForAgent {
    Reply(RequestId, Reply),
    Interrupt,
}

/// A turn of a kind that runs inside the service.
pub(super) async fn local_turn(
    sessions: &Sessions,
    log: &mut Log,
    (agent, prompt, cwd): (Arc<dyn LocalAgent>, String, PathBuf),
    inbox: &mut mpsc::UnboundedReceiver<Command>,
    permit: OwnedSemaphorePermit,
) -> Result<(), StoreError> {
    let mut turn_state = TurnState::new(cwd);
    let (_, state) = turn_state.jobs.begin(|job| async move { agent.run(prompt, job).await });
    let interruption = turn_state.await_jobs(sessions, log, inbox, None).await?;
    let mut outcome = interruption.map_or(Outcome::Completed, Outcome::Interrupted);
    if let JobState::Finished(report) = state.borrow().clone() {
        if report.status == JobStatus::Failed {
            outcome = Outcome::Failed(Failure::new(FailureCode::AgentFailed, report.message));
        } else if !report.reply.is_empty() {
            log.progress.add(Event::TextDelta { text: report.reply });
        }
    }
    turn_state.end_turn(log, outcome, permit).await
}

impl TurnState {
    pub(super) fn new(cwd: PathBuf) -> Self {
        Self { jobs: Jobs::new(cwd), interrupters: Vec::new() }
    }

    /// `takes_calls` is false once the agent's reply is over or interrupted.
    pub(super) async fn obey(
        &mut self,
        log: &mut Log,
        command: Command,
        takes_calls: bool,
    ) -> Result<Option<ForAgent>, StoreError> {
        match command {
            Command::Snapshot(done) => drop(done.send(Ok(log.snapshot().await?))),
            Command::Watch(done) => drop(done.send(Ok(log.head.subscribe()))),
            Command::Call(call, done) if takes_calls => drop(done.send(self.jobs.call(*call))),
            Command::Call(..) => command.refuse(Refusal::out_of_turn()),
            Command::Respond(response, done) => match permission::respond(log, response, done).await? {
                Some(Answered { job: Some(job), reply, .. }) => {
                    self.jobs.answer(&job, reply.answers.first().map(|(_, answer)| answer.labels().concat()));
                }
                Some(Answered { request_id, reply, .. }) => return Ok(Some(ForAgent::Reply(request_id, reply))),
                None => {}
            },
            Command::Interrupt(done) => {
                self.interrupters.push(done);
                return Ok(Some(ForAgent::Interrupt));
            }
            Command::Execute(submission, done) => drop(done.send(queue::take_for_later(log, *submission).await)),
            Command::ListQueue(done) => drop(done.send(Ok(log.queue.clone().into()))),
            Command::Withdraw(turn_id, done) => drop(done.send(queue::withdraw(log, &turn_id).await)),
            Command::Delete { .. } => command.refuse(queue::busy(log, "wait for its end, or interrupt it")),
        }
        Ok(None)
    }

    /// Serves clients until no job is left. Returns why the turn was interrupted, before or meanwhile.
    pub(super) async fn await_jobs(
        &mut self,
        sessions: &Sessions,
        log: &mut Log,
        inbox: &mut mpsc::UnboundedReceiver<Command>,
        mut interruption: Option<Interruption>,
    ) -> Result<Option<Interruption>, StoreError> {
        let (mut deadline, mut is_stopping) = (None::<Instant>, false);
        while !self.jobs.is_empty() {
            if interruption.is_some() {
                self.jobs.stop_all(&mut log.progress);
                deadline.get_or_insert_with(|| Instant::now() + WIND_DOWN);
            }
            log.flush().await?;
            tokio::select! {
                note = self.jobs.next() => self.jobs.hear(note, &mut log.progress),
                Some(command) = inbox.recv() => {
                    if let Some(ForAgent::Interrupt) = self.obey(log, command, false).await? {
                        interruption.get_or_insert(Interruption::Requested);
                    }
                }
                () = sessions.background.stopping.cancelled(), if !is_stopping => {
                    interruption.get_or_insert(Interruption::Shutdown);
                    (deadline, is_stopping) = (Some(Instant::now() + LAST_WIND_DOWN), true);
                }
                () = overdue(deadline) => self.jobs.drop_all(&mut log.progress),
            }
        }
        Ok(interruption)
    }

    pub(super) async fn end_turn(
        self,
        log: &mut Log,
        outcome: Outcome,
        permit: OwnedSemaphorePermit,
    ) -> Result<(), StoreError> {
        // A client that sees the end must find room for its next turn.
        drop(permit);
        log.end_turn(outcome).await?;
        for done in self.interrupters {
            let _ = done.send(Ok(log.snapshot().await?));
        }
        Ok(())
    }
}

async fn overdue(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}
