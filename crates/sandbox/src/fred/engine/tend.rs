//! Keeping the engine in line with the stored state, around each request.

use std::{
    convert::Infallible,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use purser_protocol::{Clock, Request, Response};
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep, timeout},
};

use super::{
    Engine, Trouble,
    duties::Duty,
    launch, logs,
    site::{GROUP, PROVIDER_GRACE_SECONDS, Site},
    within,
};
use crate::{Options, Sandbox, SandboxError};

/// How often containers are checked for having died.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a request waits for the engine.
const PATIENCE: Duration = Duration::from_secs(25);
/// How long an engine that failed is left alone.
pub(super) const RESPITE: Duration = Duration::from_secs(5);

pub(crate) struct Tender {
    site: Arc<Site>,
    pace: Mutex<Pace>,
    /// Whether [`Sandbox::keep_tending`] does the work, so that no request need wait for it.
    has_keeper: AtomicBool,
    has_news: Notify,
}

#[derive(Default)]
struct Pace {
    next_look: Option<Instant>,
    next_try: Option<Instant>,
}

impl Sandbox {
    /// Like [`Self::open`], but the providers run each new lease's containers in `engine`.
    ///
    /// The containers outlive the handle. They are started, checked and removed while some handle with this engine
    /// answers requests, on a Tokio runtime with real time and I/O.
    pub fn open_with_engine(
        dir: impl AsRef<Path>,
        clock: Arc<dyn Clock>,
        mut options: Options,
        engine: Engine,
    ) -> Result<Self, SandboxError> {
        options.engine = Some(engine.socket.clone());
        let sandbox = Self::open(&dir, clock, options)?;
        let site = Arc::new(Site::open(dir.as_ref(), engine)?);
        let (pace, has_keeper, has_news) = Default::default();
        sandbox.tender().get_or_init(|| Tender { site, pace, has_keeper, has_news });
        Ok(sandbox)
    }

    /// Looks after the containers between requests, as a server should. Requests then no longer wait for that work.
    pub async fn keep_tending(&self) -> Infallible {
        let Some(tender) = self.tender().get() else { return std::future::pending().await };
        tender.has_keeper.store(true, Ordering::Relaxed);
        loop {
            tender.tend(self, false).await;
            _ = timeout(LOOK_EVERY, tender.has_news.notified()).await;
            // A busy server's requests share a round.
            sleep(Duration::from_millis(100)).await;
        }
    }
}

impl Tender {
    pub(super) fn engine(&self) -> &Engine {
        &self.site.engine
    }

    /// A short command is all the time that unfinished work may get, so its first request waits for that.
    pub(crate) async fn before(&self, sandbox: &Sandbox) {
        if !self.has_keeper.load(Ordering::Relaxed) {
            self.tend(sandbox, true).await;
        }
    }

    /// Acts on what a request has changed, and completes its reply.
    pub(crate) async fn after(&self, sandbox: &Sandbox, request: &Request, reply: Option<&mut Response>) {
        if self.has_keeper.load(Ordering::Relaxed) {
            self.has_news.notify_one();
        } else {
            self.tend(sandbox, false).await;
        }
        if let Some(reply) = reply {
            logs::complete(&self.site, sandbox, request, reply).await;
        }
    }

    async fn tend(&self, sandbox: &Sandbox, waits_for_launches: bool) {
        let mut pace = self.pace.lock().await;
        // The request itself reports a store that cannot be used.
        let Ok(duties) = sandbox.with(|world| world.duties(&self.site)) else { return };
        let mut launches = Vec::new();
        let mut outcome = duties
            .iter()
            .filter(|duty| duty.is_launching)
            .try_for_each(|duty| launch::spawn(&self.site, sandbox, duty).map(|launch| launches.extend(launch)));
        if waits_for_launches {
            _ = timeout(PATIENCE, futures_util::future::join_all(launches)).await;
        }
        if pace.next_try.is_some_and(|time| Instant::now() < time) {
            return;
        } else if outcome.is_ok() {
            let limit = PATIENCE + Duration::from_secs(PROVIDER_GRACE_SECONDS.into());
            outcome = within(limit, self.check(sandbox, &duties, &mut pace)).await;
        }
        if let (Err(trouble), None) = (&outcome, pace.next_try) {
            self.site.engine.say(format!("the containers could not be checked or removed, for now: {trouble}"));
        }
        pace.next_try = outcome.is_err().then(|| Instant::now() + RESPITE);
    }

    async fn check(&self, sandbox: &Sandbox, duties: &[Duty], pace: &mut Pace) -> Result<(), Trouble> {
        let mut has_surplus =
            !self.site.has_collected.load(Ordering::Relaxed) || duties.iter().any(|duty| duty.has_surplus);
        if pace.next_look.is_none_or(|time| Instant::now() >= time) {
            has_surplus |= self.notice_deaths(sandbox, duties).await?;
            pace.next_look = Some(Instant::now() + LOOK_EVERY);
        }
        if has_surplus {
            self.site.collect(sandbox).await?;
        }
        Ok(())
    }

    /// Says whether there were any.
    async fn notice_deaths(&self, sandbox: &Sandbox, duties: &[Duty]) -> Result<bool, Trouble> {
        if duties.iter().all(|duty| duty.steady.is_empty()) {
            return Ok(false);
        }
        let listed = self.site.containers().await?;
        let mut any = false;
        for duty in duties {
            let own = || listed.iter().filter(|container| container.label(GROUP) == duty.groups.lease);
            let runs = |id: &str| own().any(|container| container.id == id && container.is_running);
            if !duty.steady.iter().all(|container| runs(&container.id)) {
                let logs = self.site.last_words(&duty.groups.lease).await?;
                sandbox.with(|world| world.died(duty, logs))?;
                any = true;
            }
        }
        Ok(any)
    }
}
