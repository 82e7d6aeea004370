//! Sessions. Each one in use has a task that alone changes it, and everything else sends that task commands.

mod closing;
mod handover;
mod jobs;
mod log;
mod permission;
mod progress;
mod queue;
mod reader;
mod record;
mod task;
mod turn;
mod warm;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    convert::Infallible,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

pub(crate) use self::{
    jobs::{Call, WatchedJob},
    queue::{QueuedPrompt, Submission, Taken, TurnRequest},
    reader::{Extent, Reader},
    record::{Listed, Overview, Snapshot},
};
use self::{log::Head, record::Record};
use crate::{
    agent::{Catalog, Runner},
    attachment,
    config::Limits,
    event::{Answers, Decision, Status},
    ids::{RequestId, SessionId, TurnId},
    job::ToolAccess,
    refusal::{Code, Refusal},
    service::Background,
    store::{Store, StoreError},
};

const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// The shortest and the longest wait before a session that could not be written is tried again.
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

pub(crate) struct Sessions {
    pub(crate) store: Store,
    pub(crate) catalog: Catalog,
    pub(crate) tool_access: Option<ToolAccess>,
    limits: Limits,
    working_folder: PathBuf,
    background: Background,
    turns: Arc<Semaphore>,
    /// A command is sent, and a task leaves, only under this lock. So no command is left in the inbox of one that left.
    inboxes: Mutex<HashMap<SessionId, mpsc::UnboundedSender<Command>>>,
    /// One for each idle agent, oldest first. Dropping it retires the agent.
    idle_agents: Mutex<VecDeque<oneshot::Sender<Infallible>>>,
    /// Sessions with an open request.
    asking: Mutex<HashSet<SessionId>>,
    /// Sessions whose task could not write. The store may still say that their turn is running.
    lost: Mutex<HashSet<SessionId>>,
}

/// A client's reply to a request, not yet checked against it.
pub(crate) struct Response {
    pub(crate) request_id: RequestId,
    pub(crate) decision: Option<Decision>,
    pub(crate) answers: Answers,
    /// It came with the approval key.
    pub(crate) has_key: bool,
}

type Done<T> = oneshot::Sender<Result<T, Refusal>>;

enum Command {
    Execute(Box<Submission>, Done<Taken>),
    ListQueue(Done<Vec<QueuedPrompt>>),
    Withdraw(TurnId, Done<()>),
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
            Self::ListQueue(done) => drop(done.send(Err(refusal))),
            Self::Respond(_, done) | Self::Withdraw(_, done) | Self::Delete { done, .. } => {
                drop(done.send(Err(refusal)))
            }
            Self::Interrupt(done) | Self::Snapshot(done) => drop(done.send(Err(refusal))),
            Self::Watch(done) => drop(done.send(Err(refusal))),
        }
    }
}

impl Sessions {
    pub(crate) fn new(
        store: Store,
        catalog: Catalog,
        limits: Limits,
        working_folder: PathBuf,
        tool_access: Option<ToolAccess>,
        background: Background,
    ) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(limits.max_concurrent_turns.get() as usize));
        let (inboxes, idle_agents, asking, lost) = Default::default();
        Arc::new(Self {
            store,
            catalog,
            tool_access,
            limits,
            working_folder,
            background,
            turns,
            inboxes,
            idle_agents,
            asking,
            lost,
        })
    }

    /// Returns once the turn's first events are stored, or the prompt is in the queue. Makes the session if it is new.
    pub(crate) async fn execute(self: &Arc<Self>, id: &SessionId, submission: Submission) -> Result<Taken, Refusal> {
        self.send(id, |done| Command::Execute(Box::new(submission), done)).await
    }

    pub(crate) async fn queue(self: &Arc<Self>, id: &SessionId) -> Result<Vec<QueuedPrompt>, Refusal> {
        self.send(id, Command::ListQueue).await
    }

    pub(crate) async fn withdraw(self: &Arc<Self>, id: &SessionId, turn_id: TurnId) -> Result<(), Refusal> {
        self.send(id, |done| Command::Withdraw(turn_id, done)).await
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

    pub(crate) async fn read(self: &Arc<Self>, id: SessionId, extent: Extent) -> Result<Reader, Refusal> {
        let head = self.send(&id, Command::Watch).await?;
        Reader::open(self.clone(), id, head, extent).await
    }

    pub(crate) async fn delete(self: &Arc<Self>, id: &SessionId) -> Result<(), Refusal> {
        self.send(id, |done| Command::Delete { unless_used_since: None, done }).await
    }

    pub(crate) async fn list(&self, limit: u32, offset: u32, waiting_first: bool) -> Result<Vec<Listed>, Refusal> {
        let lost = lock(&self.lost).clone();
        let first = if waiting_first { lock(&self.asking).iter().cloned().collect() } else { Vec::new() };
        let overviews = self.store.list(first, limit, offset, |record: Record| record.overview).await?;
        let asking = lock(&self.asking);
        let listed = |mut overview: Overview| {
            if overview.status == Status::Running && lost.contains(&overview.session_id) {
                overview.status = Status::Interrupted;
            }
            Listed { has_pending_requests: asking.contains(&overview.session_id), overview }
        };
        Ok(overviews.into_iter().map(listed).collect())
    }

    /// Ends the turns that the last service died in, and goes on with each queue. Loading a session does both.
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<(), StoreError> {
        for id in self.store.unfinished().await? {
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

    /// What takes a prompt, if it can.
    fn runner(&self, Submission { request, attachments, .. }: &Submission) -> Result<Runner, Refusal> {
        let runner = self.catalog.runner(&request.kind).map_err(|problem| {
            let message = format!("{problem}; GET /capabilities lists the kinds that can run");
            Refusal::new(Code::UnknownAgent, message).details(json!({"installed": self.catalog.kinds()}))
        })?;
        if let Some(taken) = self.catalog.attachments(&request.kind, &runner) {
            attachment::check_kinds(attachments, &taken).map_err(|problem| {
                Refusal::new(Code::UnsupportedAttachment, problem).details(json!({"attachments": taken}))
            })?;
        }
        Ok(runner)
    }

    /// A working folder, with no symbolic link in it.
    fn folder(&self, wanted: &Path) -> Result<PathBuf, Refusal> {
        self.working_folder.join(wanted).canonicalize().ok().filter(|cwd| cwd.is_dir()).ok_or_else(|| {
            let tilde = if wanted.starts_with("~") { ", in which `~` is not expanded" } else { "" };
            Refusal::invalid(format!("{wanted:?} is not a folder; choose another working folder{tilde}"))
                .details(json!({"field": "cwd"}))
        })
    }

    /// Loads the session again until that works, which ends its turn in the log and goes on with its queue.
    fn note_loss(self: &Arc<Self>, id: &SessionId) {
        if !lock(&self.lost).insert(id.clone()) {
            return;
        }
        let (sessions, id) = (self.clone(), id.clone());
        self.background.tasks.spawn(self.background.stopping.clone().run_until_cancelled_owned(async move {
            let [mut wait, longest] = RETRY_AFTER;
            while lock(&sessions.lost).contains(&id) {
                tokio::time::sleep(wait).await;
                wait = longest.min(2 * wait);
                // A task that loads the session says so.
                let _ = sessions.snapshot(&id).await;
            }
        }));
    }

    fn note_asking(&self, id: &SessionId, is_asking: bool) {
        let mut asking = lock(&self.asking);
        if is_asking {
            asking.insert(id.clone());
        } else {
            asking.remove(id);
        }
    }

    fn note_recovery(&self, id: &SessionId) {
        lock(&self.lost).remove(id);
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
