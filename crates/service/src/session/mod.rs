//! Sessions. Each one in use has a task that alone changes it, and everything else sends that task commands.

mod closing;
mod excerpt;
mod handover;
mod jobs;
mod log;
mod permission;
mod progress;
mod reader;
mod record;
mod task;
mod turn;

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

pub(crate) use self::{
    jobs::{Call, WatchedJob},
    reader::Reader,
    record::{Overview, Snapshot},
};
use self::{log::Head, record::Record};
use crate::{
    agent::Runner,
    config::Limits,
    event::{Answers, Decision, PermissionMode},
    ids::{EventId, Kind, RequestId, SessionId, TurnId},
    job::ToolAccess,
    refusal::Refusal,
    service::Background,
    store::{Store, StoreError},
};

const PRUNE_EVERY: Duration = Duration::from_secs(3600);

pub(crate) struct Sessions {
    pub(crate) store: Store,
    pub(crate) tool_access: Option<ToolAccess>,
    limits: Limits,
    working_folder: PathBuf,
    background: Background,
    turns: Arc<Semaphore>,
    /// A command is sent, and a task leaves, only under this lock. So no command is left in the inbox of one that left.
    inboxes: Mutex<HashMap<SessionId, mpsc::UnboundedSender<Command>>>,
    /// One for each idle agent, oldest first. Dropping it retires the agent.
    idle_agents: Mutex<VecDeque<oneshot::Sender<Infallible>>>,
}

/// A turn, as a client asked for it.
pub(crate) struct TurnRequest {
    pub(crate) prompt: String,
    pub(crate) kind: Kind,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) model: Option<String>,
    pub(crate) permission_mode: PermissionMode,
}

/// A client's reply to a request, not yet checked against it.
pub(crate) struct Response {
    pub(crate) request_id: RequestId,
    pub(crate) decision: Option<Decision>,
    pub(crate) answers: Answers,
    /// It came with the approval key.
    pub(crate) has_key: bool,
}

pub(crate) struct Started {
    pub(crate) turn_id: TurnId,
    /// The last event before this turn.
    pub(crate) after: EventId,
}

type Done<T> = oneshot::Sender<Result<T, Refusal>>;

enum Command {
    Execute(Box<(TurnRequest, Runner)>, Done<Started>),
    Call(Box<Call>, Done<WatchedJob>),
    Respond(Response, Done<()>),
    Interrupt(Done<Snapshot>),
    Snapshot(Done<Snapshot>),
    Watch(Done<watch::Receiver<Head>>),
    Delete { unless_used_since: Option<Timestamp>, done: Done<()> },
}

impl Command {
    fn refuse(self, refusal: Refusal) {
        match self {
            Self::Execute(_, done) => drop(done.send(Err(refusal))),
            Self::Call(_, done) => drop(done.send(Err(refusal))),
            Self::Respond(_, done) | Self::Delete { done, .. } => drop(done.send(Err(refusal))),
            Self::Interrupt(done) | Self::Snapshot(done) => drop(done.send(Err(refusal))),
            Self::Watch(done) => drop(done.send(Err(refusal))),
        }
    }
}

impl Sessions {
    pub(crate) fn new(
        store: Store,
        limits: Limits,
        working_folder: PathBuf,
        tool_access: Option<ToolAccess>,
        background: Background,
    ) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(limits.max_concurrent_turns.get() as usize));
        let (inboxes, idle_agents) = Default::default();
        Arc::new(Self { store, tool_access, limits, working_folder, background, turns, inboxes, idle_agents })
    }

    /// Returns once the turn's first events are stored. Makes the session if it is new.
    pub(crate) async fn execute(
        self: &Arc<Self>,
        id: &SessionId,
        order: TurnRequest,
        runner: Runner,
    ) -> Result<Started, Refusal> {
        self.send(id, |done| Command::Execute(Box::new((order, runner)), done)).await
    }

    /// Begins an agent's call as a job of its session's turn.
    pub(crate) async fn call(self: &Arc<Self>, call: Call) -> Result<WatchedJob, Refusal> {
        self.send(&call.holder.session.clone(), |done| Command::Call(Box::new(call), done)).await
    }

    pub(crate) async fn respond(self: &Arc<Self>, id: &SessionId, response: Response) -> Result<(), Refusal> {
        self.send(id, |done| Command::Respond(response, done)).await
    }

    /// Returns once the turn has ended.
    pub(crate) async fn interrupt(self: &Arc<Self>, id: &SessionId) -> Result<Snapshot, Refusal> {
        self.send(id, Command::Interrupt).await
    }

    pub(crate) async fn snapshot(self: &Arc<Self>, id: &SessionId) -> Result<Snapshot, Refusal> {
        self.send(id, Command::Snapshot).await
    }

    pub(crate) async fn read(self: &Arc<Self>, id: SessionId, after: EventId, follow: bool) -> Result<Reader, Refusal> {
        let head = self.send(&id, Command::Watch).await?;
        Reader::open(self.clone(), id, head, after, follow).await
    }

    pub(crate) async fn delete(self: &Arc<Self>, id: &SessionId) -> Result<(), Refusal> {
        self.send(id, |done| Command::Delete { unless_used_since: None, done }).await
    }

    pub(crate) async fn list(&self, limit: u32, offset: u32) -> Result<Vec<Overview>, Refusal> {
        Ok(self.store.list(limit, offset, |record: Record| record.overview).await?)
    }

    /// Ends the turns that the last service died in, which loading a session does.
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<(), StoreError> {
        for id in self.store.running().await? {
            // One damaged session must not keep the others closed. Asking for it reports the damage.
            let _ = self.snapshot(&id).await;
        }
        Ok(())
    }

    pub(crate) async fn prune_regularly(self: &Arc<Self>) -> Infallible {
        loop {
            let now = Timestamp::now();
            let age = SignedDuration::from_hours(24 * i64::from(self.limits.keep_days.get()));
            let cutoff = now.checked_sub(age).unwrap_or(Timestamp::MIN);
            // Whatever fails here is tried again next time.
            for id in self.store.expired(cutoff, self.limits.keep_sessions.get()).await.unwrap_or_default() {
                let _ = self.send(&id, |done| Command::Delete { unless_used_since: Some(now), done }).await;
            }
            tokio::time::sleep(PRUNE_EVERY).await;
        }
    }

    async fn send<T>(self: &Arc<Self>, id: &SessionId, command: impl FnOnce(Done<T>) -> Command) -> Result<T, Refusal> {
        if self.background.stopping.is_cancelled() {
            return Err(Refusal::shutting_down());
        }
        let (done, result) = oneshot::channel();
        {
            let mut inboxes = lock(&self.inboxes);
            if inboxes.get(id).is_none_or(mpsc::UnboundedSender::is_closed) {
                let (sender, inbox) = mpsc::unbounded_channel();
                self.background.tasks.spawn(task::run(self.clone(), id.clone(), inbox));
                inboxes.insert(id.clone(), sender);
            }
            let _ = inboxes[id].send(command(done));
        }
        // A task drops a command only when it gives up, which it does for one of two reasons.
        result.await.unwrap_or_else(|_| match self.background.stopping.is_cancelled() {
            true => Err(Refusal::shutting_down()),
            false => Err(Refusal::storage("the session could not be written")),
        })
    }

    /// Lets a session's task end, unless a command has just arrived.
    fn release(&self, id: &SessionId, inbox: &mpsc::UnboundedReceiver<Command>) -> bool {
        let mut inboxes = lock(&self.inboxes);
        inbox.is_empty() && inboxes.remove(id).is_some()
    }

    /// A place for an idle agent. It closes when too many newer ones have been given.
    fn idle_place(&self) -> oneshot::Receiver<Infallible> {
        let (keeper, place) = oneshot::channel();
        let mut idle = lock(&self.idle_agents);
        idle.retain(|keeper| !keeper.is_closed());
        idle.push_back(keeper);
        if idle.len() > self.limits.max_idle_agents {
            idle.pop_front();
        }
        place
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
