//! The tokens with which agents reach the tools. One opens a single route, for one session, while its process lives.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::sync::watch;

use super::{JobState, Tools};
use crate::{
    config::random_secret,
    http::{TOOLS_ROUTE, is_secret},
    ids::{JobId, SessionId},
    session::lock,
};

/// How many of an agent's latest jobs it can ask about.
const REMEMBERED_JOBS: usize = 32;

/// The tools, and who may call them.
pub(crate) struct ToolAccess {
    pub(crate) tools: Arc<dyn Tools>,
    url: String,
    relay: Vec<String>,
    issued: Mutex<Vec<Weak<AgentToken>>>,
}

/// Dropping it revokes its token.
pub(crate) struct AgentToken {
    pub(crate) endpoint: ToolEndpoint,
    holder: Arc<TokenHolder>,
}

/// What a driver tells its agent.
#[derive(Clone)]
pub(crate) struct ToolEndpoint {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) token: SecretString,
    /// The command that relays standard input to `url`. May be empty.
    pub(crate) relay: Vec<String>,
}

/// The agent that a token was given to.
pub(crate) struct TokenHolder {
    pub(crate) session: SessionId,
    jobs: Mutex<VecDeque<RememberedJob>>,
}

struct RememberedJob {
    id: JobId,
    /// Kept only while the job runs.
    call: Option<(String, Map<String, Value>)>,
    state: watch::Receiver<JobState>,
}

impl ToolAccess {
    pub(crate) fn new(tools: Arc<dyn Tools>, service_url: &str, relay: Vec<String>) -> Self {
        Self { tools, url: format!("{service_url}{TOOLS_ROUTE}"), relay, issued: Mutex::default() }
    }

    pub(crate) fn issue(&self, session: SessionId) -> Arc<AgentToken> {
        let (name, token) = (self.tools.name().to_owned(), random_secret());
        let endpoint = ToolEndpoint { name, url: self.url.clone(), token, relay: self.relay.clone() };
        let agent_token =
            Arc::new(AgentToken { endpoint, holder: Arc::new(TokenHolder { session, jobs: Mutex::default() }) });
        let mut issued = lock(&self.issued);
        issued.retain(|agent_token| agent_token.strong_count() > 0);
        issued.push(Arc::downgrade(&agent_token));
        agent_token
    }

    pub(crate) fn holder(&self, token: &[u8]) -> Option<Arc<TokenHolder>> {
        let issued = lock(&self.issued);
        let agent_token = issued
            .iter()
            .filter_map(Weak::upgrade)
            .find(|agent_token| is_secret(token, &agent_token.endpoint.token))?;
        Some(agent_token.holder.clone())
    }
}

impl ToolEndpoint {
    pub(crate) fn authorization(&self) -> String {
        format!("Bearer {}", self.token.expose_secret())
    }
}

impl TokenHolder {
    pub(crate) fn remember(&self, id: JobId, call: (String, Map<String, Value>), state: watch::Receiver<JobState>) {
        let mut jobs = lock(&self.jobs);
        jobs.iter_mut().filter(|job| job.has_ended()).for_each(|job| job.call = None);
        if jobs.len() >= REMEMBERED_JOBS
            && let Some(oldest) = jobs.iter().position(RememberedJob::has_ended)
        {
            jobs.remove(oldest);
        }
        jobs.push_back(RememberedJob { id, call: Some(call), state });
    }

    pub(crate) fn job(&self, id: &JobId) -> Option<watch::Receiver<JobState>> {
        lock(&self.jobs).iter().find(|job| job.id == *id).map(|job| job.state.clone())
    }

    /// The job that is already running this very call.
    pub(crate) fn running(&self, call: &(String, Map<String, Value>)) -> Option<(JobId, watch::Receiver<JobState>)> {
        let jobs = lock(&self.jobs);
        let same = jobs.iter().find(|job| !job.has_ended() && job.call.as_ref() == Some(call))?;
        Some((same.id.clone(), same.state.clone()))
    }
}

impl RememberedJob {
    fn has_ended(&self) -> bool {
        self.state.has_changed().is_err()
    }
}
