//! A session's task between turns. It lives while the session has a warm agent, a queued prompt or a reader.

use std::{path::PathBuf, sync::Arc};

use futures_util::future::OptionFuture;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::{
    Command, Done, Overview, Sessions, Submission, Taken, TurnRequest, closing::local_turn, log::Log, permission,
    queue, record::Record, turn::Turn, warm::WarmAgent,
};
use crate::{
    agent::{Launch, Runner, Signal},
    attachment::{Attachment, AttachmentLabel},
    event::{Event, Failure, FailureCode, Outcome, Status},
    ids::{SessionId, TurnId},
    refusal::{Code, Refusal},
    store::{Idempotency, StoreError},
};

const TITLE_CHARACTERS: usize = 80;

pub(super) async fn run(sessions: Arc<Sessions>, id: SessionId, inbox: mpsc::UnboundedReceiver<Command>) {
    let mut task = Task { sessions, id, inbox, log: None, warm: None };
    let Err(error) = task.serve().await else { return };
    task.sessions.note_loss(&task.id);
    if let Some(warm) = task.warm.take() {
        warm.agent.stop().await;
    }
    // The next command starts a new task, which carries on from what was stored.
    task.inbox.close();
    while let Ok(command) = task.inbox.try_recv() {
        command.refuse(error.clone().into());
    }
}

struct Task {
    sessions: Arc<Sessions>,
    id: SessionId,
    inbox: mpsc::UnboundedReceiver<Command>,
    /// `None` until the session's first turn.
    log: Option<Log>,
    warm: Option<WarmAgent>,
}

/// What a turn's first events say, and what is stored with them.
struct Opening<'a> {
    turn_id: TurnId,
    request: &'a TurnRequest,
    attachments: Vec<AttachmentLabel>,
    cwd: String,
    model: Option<String>,
    idempotency: Option<Idempotency>,
}

/// A turn that may begin.
struct Admitted {
    runner: Runner,
    cwd: PathBuf,
    attachments: Vec<Attachment>,
    permit: OwnedSemaphorePermit,
}

impl Task {
    async fn serve(&mut self) -> Result<(), StoreError> {
        self.log = Log::load(&self.sessions, &self.id).await?;
        self.sessions.note_recovery(&self.id);
        // It outlasts each command, so that a queue keeps its place among those that wait for a permit.
        let mut wanted_permit = None;
        loop {
            let has_queue = self.has_queue();
            wanted_permit = has_queue
                .then(|| wanted_permit.take().unwrap_or_else(|| Box::pin(self.sessions.turns.clone().acquire_owned())));
            let is_needed = has_queue || self.warm.is_some();
            tokio::select! {
                biased;
                () = self.sessions.background.stopping.cancelled() => return self.retire().await,
                Some(permit) = OptionFuture::from(wanted_permit.as_mut()) => {
                    wanted_permit = None;
                    self.obey_waiting_commands().await?;
                    if let (Ok(permit), true) = (permit, self.has_queue()) {
                        self.run_queued(permit).await?;
                    }
                }
                Some(command) = self.inbox.recv() => self.obey(command).await?,
                signal = async { self.warm.as_mut()?.next().await }, if self.warm.is_some() => self.hear(signal).await?,
                () = unread(&self.log), if !is_needed => {
                    if self.sessions.release(&self.id, &self.inbox) {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn has_queue(&self) -> bool {
        self.log.as_ref().is_some_and(|log| !log.queue.is_empty())
    }

    /// An interrupt that came while the last turn was ending is not meant for the next, and a withdrawal is in time.
    async fn obey_waiting_commands(&mut self) -> Result<(), StoreError> {
        for _ in 0..self.inbox.len() {
            if self.has_queue()
                && let Ok(command) = self.inbox.try_recv()
            {
                self.obey(command).await?;
            }
        }
        Ok(())
    }

    /// `None` means that the warm agent's time is up.
    async fn hear(&mut self, signal: Option<Signal>) -> Result<(), StoreError> {
        let stays = match (signal, &mut self.warm, &mut self.log) {
            (Some(signal), Some(warm), Some(log)) => warm.hear(signal, log).await?,
            _ => false,
        };
        if stays { Ok(()) } else { self.retire().await }
    }

    async fn obey(&mut self, command: Command) -> Result<(), StoreError> {
        match (command, &mut self.log) {
            (Command::Execute(submission, done), Some(log)) if !log.queue.is_empty() => {
                drop(done.send(queue::take_for_later(log, *submission).await));
            }
            (Command::Execute(submission, done), None) if submission.must_exist => {
                drop(done.send(Err(Refusal::no_session(&self.id))));
            }
            (Command::Execute(submission, done), _) => self.execute(*submission, done).await?,
            (command, None) => command.refuse(Refusal::no_session(&self.id)),
            (Command::Snapshot(done), Some(log)) => drop(done.send(Ok(log.snapshot().await?))),
            (Command::Watch(done), Some(log)) => drop(done.send(Ok(log.head.subscribe()))),
            (Command::ListQueue(done), Some(log)) => drop(done.send(Ok(log.queue.clone().into()))),
            (Command::Withdraw(turn_id, done), Some(log)) => drop(done.send(queue::withdraw(log, &turn_id).await)),
            (Command::Respond(response, done), Some(log)) => {
                if let (Some(answer), Some(warm)) = (permission::respond(log, response, done).await?, &mut self.warm) {
                    warm.agent.reply(answer.request_id, answer.reply);
                }
            }
            (command @ Command::Call(..), _) => command.refuse(Refusal::out_of_turn()),
            (command @ Command::Interrupt(_), _) => {
                command.refuse(Refusal::new(Code::SessionNotRunning, "this session has no turn to interrupt"));
            }
            (Command::Delete { unless_used_since, done }, Some(log)) => {
                if unless_used_since.is_none_or(|since| log.record.overview.updated_at < since && log.queue.is_empty())
                {
                    self.delete().await?;
                }
                let _ = done.send(Ok(()));
            }
        }
        Ok(())
    }

    async fn delete(&mut self) -> Result<(), StoreError> {
        self.sessions.store.delete(&self.id).await?;
        if let Some(log) = self.log.take() {
            log.head.send_modify(|head| head.deleted = true);
            for queued in &log.queue {
                queued.forget_attachments(&self.sessions).await;
            }
        }
        self.retire().await
    }

    async fn execute(&mut self, submission: Submission, done: Done<Taken>) -> Result<(), StoreError> {
        if let Some(answer) = submission.earlier_answer(&self.sessions, &self.id).await.transpose() {
            let _ = done.send(answer);
            return Ok(());
        }
        let admitted = match self.admit(&submission) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let _ = done.send(Err(refusal));
                return Ok(());
            }
        };
        let (Submission { request, idempotency, .. }, turn_id) = (submission, TurnId::random());
        let opening = Opening {
            turn_id: turn_id.clone(),
            attachments: admitted.attachments.iter().map(|attachment| attachment.label.clone()).collect(),
            cwd: admitted.cwd.to_string_lossy().into_owned(),
            model: admitted.runner.model(&request.model),
            request: &request,
            idempotency,
        };
        let opened = self.open_turn(opening).await;
        let _ = done.send(opened.clone().map(|()| Taken { turn_id, is_queued: false }).map_err(Refusal::from));
        opened?;
        self.run_turn(request, admitted).await
    }

    fn admit(&self, submission: &Submission) -> Result<Admitted, Refusal> {
        let runner = self.sessions.runner(submission)?;
        let cwd = self.sessions.folder(&self.wanted_folder(&submission.request))?;
        let permit = self.sessions.turns.clone().try_acquire_owned().map_err(|_| {
            let limit = self.sessions.limits.max_concurrent_turns;
            let message =
                format!("the limit of {limit} concurrent turns is reached; wait for one to end, or interrupt it");
            Refusal::new(Code::TooManyTurns, message).details(json!({"limit": limit}))
        })?;
        Ok(Admitted { runner, cwd, attachments: submission.attachments.clone(), permit })
    }

    /// The prompt was accepted long ago, so whatever now stands in its way fails its turn, where its client will look.
    async fn run_queued(&mut self, permit: OwnedSemaphorePermit) -> Result<(), StoreError> {
        let Some(queued) = self.log.as_ref().and_then(|log| log.queue.front().cloned()) else { return Ok(()) };
        let (request, wanted) = (&queued.request, self.wanted_folder(&queued.request));
        let (runner, cwd) = (self.sessions.catalog.runner(&request.kind), self.sessions.folder(&wanted));
        let attachments = queued.read_attachments(&self.sessions).await;
        self.open_turn(Opening {
            turn_id: queued.turn_id.clone(),
            request,
            attachments: queued.attachments.clone(),
            cwd: cwd.as_ref().unwrap_or(&wanted).to_string_lossy().into_owned(),
            model: runner.as_ref().ok().and_then(|runner| runner.model(&request.model)),
            idempotency: None,
        })
        .await?;
        queued.forget_attachments(&self.sessions).await;
        let failure = match (runner, cwd, attachments) {
            (Ok(runner), Ok(cwd), Ok(attachments)) => {
                return self.run_turn(queued.request, Admitted { runner, cwd, attachments, permit }).await;
            }
            (Err(problem), ..) => Failure::new(FailureCode::AgentExited, problem),
            (_, Err(refusal), _) => Failure::new(FailureCode::WorkingFolderGone, refusal.message),
            (.., Err(error)) => {
                let message = format!("the prompt's attachments could not be read back: {error}; send it again");
                Failure::new(FailureCode::UnsupportedAttachment, message)
            }
        };
        drop(permit);
        match &mut self.log {
            Some(log) => log.end_turn(Outcome::Failed(failure)).await,
            None => Ok(()),
        }
    }

    fn wanted_folder(&self, request: &TurnRequest) -> PathBuf {
        let earlier = self.log.as_ref().map(|log| PathBuf::from(&log.record.overview.cwd));
        request.cwd.clone().or(earlier).unwrap_or_else(|| self.sessions.working_folder.clone())
    }

    /// Returns once the turn's first events are stored.
    async fn open_turn(&mut self, opening: Opening<'_>) -> Result<(), StoreError> {
        self.end_time_between_turns().await?;
        let Opening { turn_id, request, attachments, cwd, model, idempotency } = opening;
        let (agent, now) = (&request.kind, Timestamp::now());
        let earlier = self.log.as_ref().map(|log| &log.record.overview);
        let title = || request.prompt.trim().lines().take(1).flat_map(str::chars).take(TITLE_CHARACTERS).collect();
        let overview = Overview {
            session_id: self.id.clone(),
            status: Status::Running,
            agent: agent.clone(),
            turn_id,
            turns: earlier.map_or(1, |earlier| earlier.turns + 1),
            title: earlier.map_or_else(title, |earlier| earlier.title.clone()),
            cwd: cwd.clone(),
            created_at: earlier.map_or(now, |earlier| earlier.created_at),
            updated_at: now,
        };
        let log = self.log.get_or_insert_with(|| Log::new(self.sessions.clone(), Record::new(overview.clone())));
        let events = [
            Event::Init { agent_session_id: self.id.clone(), agent: agent.clone() },
            Event::ThreadStart { agent: agent.clone(), cwd, model, permission_mode: request.permission_mode },
            Event::UserPromptSubmit { prompt: request.prompt.clone(), attachments },
        ];
        log.begin_turn(overview, events, idempotency).await
    }

    /// Logs what the warm agent has said so far, lest it land in the next turn, and declines what it waits for.
    async fn end_time_between_turns(&mut self) -> Result<(), StoreError> {
        while let Some(warm) = &mut self.warm
            && let Ok(Some(signal)) = warm.agent.next_already_read().await
        {
            self.hear(Some(signal)).await?;
        }
        let Some(log) = &mut self.log else { return Ok(()) };
        permission::decline_all(self.warm.as_mut().map(|warm| &mut warm.agent), &mut log.progress);
        log.close_between_turns().await
    }

    async fn run_turn(&mut self, request: TurnRequest, admitted: Admitted) -> Result<(), StoreError> {
        let Admitted { runner, cwd, attachments, permit } = admitted;
        let Some(log) = &mut self.log else { return Ok(()) };
        let (model, mut agent) = (runner.model(&request.model), self.warm.take().map(|warm| warm.agent));
        let launch = match runner {
            Runner::Process(program) => Launch::new(program, cwd, model),
            Runner::Local(local) => {
                log.progress.stop(agent).await;
                return local_turn(&self.sessions, log, (local, request.prompt, cwd), &mut self.inbox, permit).await;
            }
        };
        log.progress.stop(agent.take_if(|agent| *agent.launch != launch || agent.is_gone())).await;
        let turn = Turn::new(&self.sessions, log, request, attachments, launch);
        self.warm = turn.run(agent, &mut self.inbox, permit).await?.map(|agent| WarmAgent::new(agent, &self.sessions));
        Ok(())
    }

    async fn retire(&mut self) -> Result<(), StoreError> {
        let Some(WarmAgent { agent, .. }) = self.warm.take() else { return Ok(()) };
        let ended = agent.stop().await;
        let Some(log) = &mut self.log else { return Ok(()) };
        ended.into_iter().for_each(|event| log.progress.add(event));
        log.close_between_turns().await
    }
}

/// Resolves when the session has no reader.
async fn unread(log: &Option<Log>) {
    if let Some(log) = log {
        log.head.closed().await;
    }
}
