//! A session's task between turns. It lives while the session has a warm agent or a reader.

use std::{
    convert::Infallible,
    future,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::FutureExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc, oneshot},
    time::{Instant, sleep_until},
};

use super::{
    Command, Done, Overview, Sessions, Started, TurnRequest,
    closing::local_turn,
    log::Log,
    record::Record,
    turn::{Turn, not_pending},
};
use crate::{
    agent::{Agent, Launch, Runner},
    event::{Event, Status},
    ids::{SessionId, TurnId},
    refusal::{Code, Refusal},
    store::StoreError,
};

const TITLE_CHARACTERS: usize = 80;

pub(super) async fn run(sessions: Arc<Sessions>, id: SessionId, mut inbox: mpsc::UnboundedReceiver<Command>) {
    let log = match Log::load(&sessions, &id).await {
        Ok(log) => log,
        Err(error) => return give_up(&mut inbox, &error),
    };
    let mut task = Task { sessions, id, inbox, log, warm: None };
    let served = task.serve().await;
    task.retire().await;
    if let Err(error) = served {
        give_up(&mut task.inbox, &error);
    }
}

/// The next command starts a new task, which carries on from what was stored.
fn give_up(inbox: &mut mpsc::UnboundedReceiver<Command>, error: &StoreError) {
    inbox.close();
    while let Ok(command) = inbox.try_recv() {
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

struct WarmAgent {
    agent: Agent,
    until: Instant,
    place: oneshot::Receiver<Infallible>,
}

impl Task {
    async fn serve(&mut self) -> Result<(), StoreError> {
        loop {
            let cold = self.warm.is_none();
            tokio::select! {
                biased;
                () = self.sessions.background.stopping.cancelled() => return Ok(()),
                () = spent(&mut self.warm) => self.retire().await,
                Some(command) = self.inbox.recv() => self.obey(command).await?,
                () = unread(&self.log), if cold => {
                    if self.sessions.release(&self.id, &self.inbox) {
                        return Ok(());
                    }
                }
            }
        }
    }

    async fn obey(&mut self, command: Command) -> Result<(), StoreError> {
        match (command, &mut self.log) {
            (Command::Execute(order, done), _) => self.execute(*order, done).await?,
            (command, None) => command.refuse(Refusal::no_session(&self.id)),
            (Command::Snapshot(done), Some(log)) => drop(done.send(Ok(log.snapshot().await?))),
            (Command::Watch(done), Some(log)) => drop(done.send(Ok(log.head.subscribe()))),
            (Command::Respond(response, done), _) => drop(done.send(Err(not_pending(&response.request_id)))),
            (command @ Command::Call(..), _) => command.refuse(Refusal::out_of_turn()),
            (command @ Command::Interrupt(_), _) => {
                command.refuse(Refusal::new(Code::SessionNotRunning, "this session has no turn to interrupt"));
            }
            (Command::Delete { unless_used_since, done }, Some(log)) => {
                if unless_used_since.is_none_or(|since| log.record.overview.updated_at < since) {
                    self.sessions.store.delete(&self.id).await?;
                    log.head.send_modify(|head| head.deleted = true);
                    self.log = None;
                    self.retire().await;
                }
                let _ = done.send(Ok(()));
            }
        }
        Ok(())
    }

    async fn execute(&mut self, (order, runner): (TurnRequest, Runner), done: Done<Started>) -> Result<(), StoreError> {
        let (cwd, permit) = match self.admit(&order) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let _ = done.send(Err(refusal));
                return Ok(());
            }
        };
        let model = match &runner {
            Runner::Process(program) => order.model.clone().or_else(|| program.default_model()),
            Runner::Local(_) => None,
        };
        let mut log = self.open_turn(&order, &cwd, model.clone());
        if let Err(error) = log.save().await {
            let _ = done.send(Err(error.clone().into()));
            return Err(error);
        }
        let _ = done.send(Ok(Started { turn_id: log.record.overview.turn_id.clone(), after: log.record.turn_after }));

        let launch = match runner {
            Runner::Process(program) => Launch::new(program, cwd, model),
            Runner::Local(agent) => {
                self.retire().await;
                local_turn(&self.sessions, &mut log, (agent, order.prompt, cwd), &mut self.inbox, permit).await?;
                self.log = Some(log);
                return Ok(());
            }
        };
        let reusable =
            |warm: &mut WarmAgent| *warm.agent.launch == launch && warm.agent.next().now_or_never().is_none();
        let agent = self.warm.take_if(reusable).map(|warm| warm.agent);
        self.retire().await;
        let agent = Turn::new(&self.sessions, &mut log, order, launch).run(agent, &mut self.inbox, permit).await?;
        let until = Instant::now() + self.sessions.limits.idle_seconds.duration();
        self.warm = agent.map(|agent| WarmAgent { agent, until, place: self.sessions.idle_place() });
        self.log = Some(log);
        Ok(())
    }

    /// The turn's folder, and its place among those that run at once.
    fn admit(&self, order: &TurnRequest) -> Result<(PathBuf, OwnedSemaphorePermit), Refusal> {
        let earlier = self.log.as_ref().map(|log| PathBuf::from(&log.record.overview.cwd));
        let wanted = order.cwd.clone().or(earlier).unwrap_or_else(|| self.sessions.working_folder.clone());
        let cwd = self.sessions.working_folder.join(&wanted).canonicalize().ok().filter(|cwd| cwd.is_dir());
        let cwd = cwd.ok_or_else(|| {
            let tilde = if wanted.starts_with("~") { ", where `~` is not expanded" } else { "" };
            Refusal::invalid(format!("{wanted:?} is not a folder; name one in `cwd`{tilde}"))
        })?;
        let permit = self.sessions.turns.clone().try_acquire_owned().map_err(|_| {
            let limit = self.sessions.limits.max_concurrent_turns;
            let message =
                format!("the limit of {limit} concurrent turns is reached; wait for one to end, or interrupt it");
            Refusal::new(Code::TooManyTurns, message).details(json!({"limit": limit}))
        })?;
        Ok((cwd, permit))
    }

    fn open_turn(&mut self, order: &TurnRequest, cwd: &Path, model: Option<String>) -> Log {
        let (agent, cwd, now) = (&order.kind, cwd.to_string_lossy().into_owned(), Timestamp::now());
        let earlier = self.log.as_ref().map(|log| &log.record.overview);
        let title = || order.prompt.trim().lines().take(1).flat_map(str::chars).take(TITLE_CHARACTERS).collect();
        let overview = Overview {
            session_id: self.id.clone(),
            status: Status::Running,
            agent: agent.clone(),
            turn_id: TurnId::random(),
            turns: earlier.map_or(1, |earlier| earlier.turns + 1),
            title: earlier.map_or_else(title, |earlier| earlier.title.clone()),
            cwd: cwd.clone(),
            created_at: earlier.map_or(now, |earlier| earlier.created_at),
            updated_at: now,
        };
        let mut record = Record {
            overview,
            result: None,
            error: None,
            turn_after: Default::default(),
            memories: Default::default(),
        };
        let mut log = match self.log.take() {
            Some(mut log) => {
                record.turn_after = log.last_id();
                log.record = Record { memories: log.record.memories, ..record };
                log
            }
            None => Log::new(self.sessions.clone(), record),
        };
        let permission_mode = order.permission_mode;
        log.progress.add(Event::Init { agent_session_id: self.id.clone(), agent: agent.clone() });
        log.progress.add(Event::ThreadStart { agent: agent.clone(), cwd, model, permission_mode });
        log.progress.add(Event::UserPromptSubmit { prompt: order.prompt.clone() });
        log
    }

    async fn retire(&mut self) {
        if let Some(warm) = self.warm.take() {
            warm.agent.stop().await;
        }
    }
}

/// Resolves when the idle agent should go. One that speaks out of turn goes too, lest its words land in the next.
async fn spent(warm: &mut Option<WarmAgent>) {
    let Some(WarmAgent { agent, until, place }) = warm else { return future::pending().await };
    tokio::select! {
        _ = agent.next() => {}
        _ = place => {}
        () = sleep_until(*until) => {}
    }
}

/// Resolves when the session has no reader.
async fn unread(log: &Option<Log>) {
    if let Some(log) = log {
        log.head.closed().await;
    }
}
