//! The tokens with which agents reach the tools. One opens a single route, for one session, while its process lives.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::sync::watch;
use uuid::Uuid;

use super::{Standing, Tools};
use crate::{
    http::{TOOLS_ROUTE, is_secret},
    ids::{JobId, SessionId},
    session::lock,
};

/// How many of an agent's latest jobs it can ask about.
const REMEMBERED_JOBS: usize = 32;

/// The tools, and who may call them.
pub(crate) struct Toolshed {
    pub(crate) tools: Arc<dyn Tools>,
    url: String,
    relay: Vec<String>,
    passes: Mutex<Vec<Weak<Pass>>>,
}

/// Dropping it revokes its token.
pub(crate) struct Pass {
    pub(crate) attachment: Attachment,
    holder: Arc<Holder>,
}

/// What a driver tells its agent.
#[derive(Clone)]
pub(crate) struct Attachment {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) token: SecretString,
    /// The command that relays standard input to `url`. May be empty.
    pub(crate) relay: Vec<String>,
}

/// The agent that a token was given to.
pub(crate) struct Holder {
    pub(crate) session: SessionId,
    jobs: Mutex<VecDeque<Begun>>,
}

struct Begun {
    id: JobId,
    /// Kept only while the job runs.
    call: Option<(String, Map<String, Value>)>,
    standing: watch::Receiver<Standing>,
}

impl Toolshed {
    pub(crate) fn new(tools: Arc<dyn Tools>, service_url: &str, relay: Vec<String>) -> Self {
        Self { tools, url: format!("{service_url}{TOOLS_ROUTE}"), relay, passes: Mutex::default() }
    }

    pub(crate) fn issue(&self, session: SessionId) -> Arc<Pass> {
        let (name, token) = (self.tools.name().to_owned(), Uuid::new_v4().simple().to_string().into());
        let attachment = Attachment { name, url: self.url.clone(), token, relay: self.relay.clone() };
        let pass = Arc::new(Pass { attachment, holder: Arc::new(Holder { session, jobs: Mutex::default() }) });
        let mut passes = lock(&self.passes);
        passes.retain(|pass| pass.strong_count() > 0);
        passes.push(Arc::downgrade(&pass));
        pass
    }

    pub(crate) fn holder(&self, token: &[u8]) -> Option<Arc<Holder>> {
        let passes = lock(&self.passes);
        let pass = passes.iter().filter_map(Weak::upgrade).find(|pass| is_secret(token, &pass.attachment.token))?;
        Some(pass.holder.clone())
    }
}

impl Attachment {
    pub(crate) fn authorization(&self) -> String {
        format!("Bearer {}", self.token.expose_secret())
    }
}

impl Holder {
    pub(crate) fn remember(&self, id: JobId, call: (String, Map<String, Value>), standing: watch::Receiver<Standing>) {
        let mut jobs = lock(&self.jobs);
        jobs.iter_mut().filter(|job| job.has_ended()).for_each(|job| job.call = None);
        if jobs.len() >= REMEMBERED_JOBS
            && let Some(oldest) = jobs.iter().position(Begun::has_ended)
        {
            jobs.remove(oldest);
        }
        jobs.push_back(Begun { id, call: Some(call), standing });
    }

    pub(crate) fn job(&self, id: &JobId) -> Option<watch::Receiver<Standing>> {
        lock(&self.jobs).iter().find(|job| job.id == *id).map(|job| job.standing.clone())
    }

    /// The job that is already running this very call.
    pub(crate) fn running(&self, call: &(String, Map<String, Value>)) -> Option<(JobId, watch::Receiver<Standing>)> {
        let jobs = lock(&self.jobs);
        let same = jobs.iter().find(|job| !job.has_ended() && job.call.as_ref() == Some(call))?;
        Some((same.id.clone(), same.standing.clone()))
    }
}

impl Begun {
    fn has_ended(&self) -> bool {
        self.standing.has_changed().is_err()
    }
}
