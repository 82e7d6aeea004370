//! One turn, from getting an agent ready to the turn's single end.
//!
//! Only a completed turn leaves its agent running. After any other end the process and all that it started are
//! stopped, so nothing late can reach the next turn, which resumes the agent's session in a new process.

use std::{mem, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, MissedTickBehavior, interval, sleep_until},
};

use super::{
    Command, Sessions, TurnRequest,
    closing::{ForAgent, TurnState},
    handover::Handover,
    log::Log,
    permission,
    record::AgentMemory,
};
use crate::{
    agent::{Agent, Launch, Reply, Signal},
    attachment::Attachment,
    event::{Decision, Event, Failure, FailureCode, Interruption, NoticeCode, Outcome},
    ids::NativeId,
    store::StoreError,
};

/// How long an interrupted agent has to end its turn and save its session.
const WIND_DOWN: Duration = Duration::from_secs(2);
const FOLDER_CHECK: Duration = Duration::from_secs(1);

pub(super) struct Turn<'a> {
    sessions: &'a Sessions,
    log: &'a mut Log,
    order: TurnRequest,
    /// Until the agent has been given them.
    attachments: Vec<Attachment>,
    launch: Arc<Launch>,
    phase: Phase,
    turn_state: TurnState,
}

#[derive(Clone, Copy)]
enum Phase {
    Starting { deadline: Instant },
    Working,
    Interrupting { deadline: Instant, reason: Interruption },
}

/// `Some` once the agent's part in the turn is over.
type Step = Result<Option<Outcome>, StoreError>;

impl<'a> Turn<'a> {
    pub(super) fn new(
        sessions: &'a Sessions,
        log: &'a mut Log,
        order: TurnRequest,
        attachments: Vec<Attachment>,
        launch: Launch,
    ) -> Self {
        let turn_state = TurnState::new(launch.cwd.clone());
        Self { sessions, log, order, attachments, launch: Arc::new(launch), phase: Phase::Working, turn_state }
    }

    /// Returns the agent if it can take another turn.
    pub(super) async fn run(
        mut self,
        mut agent: Option<Agent>,
        inbox: &mut mpsc::UnboundedReceiver<Command>,
        permit: OwnedSemaphorePermit,
    ) -> Result<Option<Agent>, StoreError> {
        let mut outcome = self.attempt(&mut agent, inbox).await;
        if let Ok(Outcome::Failed(failure)) = &outcome
            && self.failed_to_resume(failure)
        {
            let memory = self.forget(failure);
            self.log.progress.stop(agent.take()).await;
            outcome = self.attempt(&mut agent, inbox).await;
            // It cannot start afresh either, so the fault was not in its session: a mistyped model, perhaps.
            if matches!(self.phase, Phase::Starting { .. }) {
                self.log.record.memories.extend(memory.map(|memory| (self.order.kind.clone(), memory)));
            }
        }
        let outcome = outcome.map(|outcome| self.explain(outcome));
        if !matches!(outcome, Ok(Outcome::Completed)) {
            self.log.progress.stop(agent.take()).await;
        }
        permission::decline_all(agent.as_mut(), &mut self.log.progress);
        let ended = match outcome {
            Ok(outcome) => self.close(outcome, &mut agent, inbox, permit).await,
            Err(error) => Err(error),
        };
        if let Some(agent) = agent.take_if(|_| ended.is_err()) {
            agent.stop().await;
        }
        ended.map(|()| agent)
    }

    /// Ends the turn once the jobs that the agent began are done.
    async fn close(
        mut self,
        outcome: Outcome,
        agent: &mut Option<Agent>,
        inbox: &mut mpsc::UnboundedReceiver<Command>,
        permit: OwnedSemaphorePermit,
    ) -> Result<(), StoreError> {
        let (jobs, progress) = (&mut self.turn_state.jobs, &mut self.log.progress);
        jobs.drop_unannounced();
        if outcome != Outcome::Completed {
            jobs.stop_asking(progress);
        }
        progress.outlasted_agent = !jobs.is_empty();
        let interruption = if let Phase::Interrupting { reason, .. } = self.phase { Some(reason) } else { None };
        let interruption = self.turn_state.await_jobs(self.sessions, self.log, inbox, interruption).await?;
        let outcome = interruption.map_or(outcome, Outcome::Interrupted);
        self.log.progress.stop(agent.take_if(|_| outcome != Outcome::Completed)).await;
        self.turn_state.end_turn(self.log, outcome, permit).await
    }

    async fn attempt(
        &mut self,
        agent: &mut Option<Agent>,
        inbox: &mut mpsc::UnboundedReceiver<Command>,
    ) -> Result<Outcome, StoreError> {
        let agent = match agent {
            Some(warm) => match self.prompt(warm).await? {
                Some(outcome) => return Ok(outcome),
                None => warm,
            },
            None => {
                let resume = self.memory().map(|memory| memory.native_id.clone());
                let deadline = Instant::now() + self.sessions.limits.startup_seconds.duration();
                self.phase = Phase::Starting { deadline };
                let session = &self.log.record.overview.session_id;
                let token = self.sessions.tool_access.as_ref().map(|access| access.issue(session.clone()));
                match Agent::start(self.launch.clone(), resume, token) {
                    Ok(started) => agent.insert(started),
                    Err(failure) => return Ok(Outcome::Failed(failure)),
                }
            }
        };
        let mut folder_check = interval(FOLDER_CHECK);
        folder_check.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let stopping = self.sessions.background.stopping.cancelled();
        tokio::pin!(stopping);
        loop {
            self.log.append().await?;
            let interrupting = matches!(self.phase, Phase::Interrupting { .. });
            let outcome = tokio::select! {
                written = self.log.written() => written.map(|()| None)?,
                signal = agent.next() => self.hear_all(agent, signal).await?,
                note = self.turn_state.jobs.next() => {
                    self.turn_state.jobs.hear(note, &mut self.log.progress);
                    None
                }
                Some(command) = inbox.recv() => self.obey(agent, command).await?,
                () = &mut stopping, if !interrupting => self.interrupt(agent, Interruption::Shutdown),
                () = overdue(self.phase) => Some(self.give_up_on(agent)),
                _ = folder_check.tick() => self.launch.check_folder().err().map(Outcome::Failed),
            };
            if let Some(outcome) = outcome {
                // Stopping the agent can take a second, and its last words need not wait for that.
                return self.log.flush().await.map(|()| outcome);
            }
        }
    }

    /// Takes everything that has already been read, so that it is stored as one batch.
    async fn hear_all(&mut self, agent: &mut Agent, first: Signal) -> Step {
        let mut next = Some(first);
        while let Some(signal) = next {
            match signal {
                Signal::Event(event) => self.log.progress.add(event),
                Signal::End(outcome) => return Ok(Some(outcome)),
                Signal::Hello { logged_in: Some(false), .. } => {
                    let message = format!("{} is not logged in; log in with its own command", self.order.kind);
                    return Ok(Some(Outcome::Failed(Failure::new(FailureCode::AuthenticationFailed, message))));
                }
                Signal::Hello { .. } => agent.open(),
                Signal::Ready if matches!(self.phase, Phase::Starting { .. }) => {
                    if let Some(outcome) = self.prompt(agent).await? {
                        return Ok(Some(outcome));
                    }
                }
                Signal::Ready | Signal::Models(_) => {}
                Signal::Native(id) => self.remember(id).await?,
                Signal::Request(request, _) if matches!(self.phase, Phase::Interrupting { .. }) => {
                    agent.reply(request.request_id, Reply::decided(Decision::Deny));
                }
                Signal::Request(request, reach) => {
                    permission::put(request, &reach, self.order.permission_mode, agent, self.log).await?;
                }
            }
            next = agent.try_next();
        }
        Ok(None)
    }

    async fn obey(&mut self, agent: &mut Agent, command: Command) -> Step {
        match self.turn_state.obey(self.log, command, matches!(self.phase, Phase::Working)).await? {
            Some(ForAgent::Reply(request_id, reply)) => agent.reply(request_id, reply),
            Some(ForAgent::Interrupt) => return Ok(self.interrupt(agent, Interruption::Requested)),
            None => {}
        }
        Ok(None)
    }

    async fn prompt(&mut self, agent: &mut Agent) -> Step {
        let (overview, seen) = (&self.log.record.overview, self.memory().map_or(0, |memory| memory.seen));
        let prompt = match Handover::gather(&self.sessions.store, &overview.session_id, seen, overview.turns).await? {
            Some(handover) => {
                let (event, prompt) = handover.before(&self.order.prompt);
                self.log.progress.add(event);
                prompt
            }
            None => self.order.prompt.clone(),
        };
        self.phase = Phase::Working;
        Ok(agent.prompt(prompt, mem::take(&mut self.attachments)).err().map(Outcome::Failed))
    }

    fn interrupt(&mut self, agent: &mut Agent, reason: Interruption) -> Option<Outcome> {
        match self.phase {
            Phase::Starting { .. } => return Some(Outcome::Interrupted(reason)),
            Phase::Working => {
                self.log.progress.expire_agent_requests();
                self.turn_state.jobs.stop_all(&mut self.log.progress);
                agent.interrupt();
                self.phase = Phase::Interrupting { deadline: Instant::now() + WIND_DOWN, reason };
            }
            Phase::Interrupting { .. } => {}
        }
        None
    }

    fn give_up_on(&self, agent: &Agent) -> Outcome {
        if let Phase::Interrupting { reason, .. } = self.phase {
            return Outcome::Interrupted(reason);
        }
        let (kind, seconds) = (&self.order.kind, self.sessions.limits.startup_seconds.duration().as_secs());
        let message = format!(
            "{kind} was not ready within {seconds} s; run it once in a terminal to see what it waits for.{}",
            agent.last_words()
        );
        Outcome::Failed(Failure::new(FailureCode::StartupTimeout, message))
    }

    /// However an agent reacts to an interrupt or to losing its folder, that is why its turn ended.
    fn explain(&self, outcome: Outcome) -> Outcome {
        match (self.phase, outcome) {
            (Phase::Interrupting { reason, .. }, _) => Outcome::Interrupted(reason),
            (_, Outcome::Failed(failure)) => Outcome::Failed(self.launch.check_folder().err().unwrap_or(failure)),
            (_, outcome) => outcome,
        }
    }

    fn memory(&self) -> Option<&AgentMemory> {
        self.log.record.memories.get(&self.order.kind)
    }

    async fn remember(&mut self, native_id: NativeId) -> Result<(), StoreError> {
        if self.memory().is_some_and(|memory| memory.native_id == native_id) {
            return Ok(());
        }
        let seen = self.memory().map_or(0, |memory| memory.seen);
        self.log.record.memories.insert(self.order.kind.clone(), AgentMemory { native_id, seen });
        self.log.save().await
    }

    fn failed_to_resume(&self, failure: &Failure) -> bool {
        matches!(self.phase, Phase::Starting { .. })
            && matches!(failure.code, FailureCode::AgentFailed | FailureCode::AgentExited)
            && self.memory().is_some()
    }

    fn forget(&mut self, failure: &Failure) -> Option<AgentMemory> {
        let kind = &self.order.kind;
        let message = format!("{kind} could not resume, so it starts afresh from the transcript: {}", failure.message);
        self.log.progress.add(Event::Notice { code: NoticeCode::ResumeFailed, message });
        self.log.record.memories.remove(kind)
    }
}

async fn overdue(phase: Phase) {
    match phase {
        Phase::Starting { deadline } | Phase::Interrupting { deadline, .. } => sleep_until(deadline).await,
        Phase::Working => std::future::pending().await,
    }
}
