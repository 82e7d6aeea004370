//! What the caller decides before the service starts.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    ids::Kind,
    job::{LocalAgent, Tools},
    views::Views,
};

/// The contract's port.
pub const DEFAULT_PORT: u16 = 8790;

/// Everything the service needs. It reads no environment variable and no configuration file itself.
#[non_exhaustive]
pub struct Config {
    /// The folder for the event log. One service at a time can use it.
    pub data: PathBuf,
    /// Where agents work when a session names no folder. Must be absolute.
    pub working_folder: PathBuf,
    /// The port on 127.0.0.1, or 0 for any free one. The default is 8790.
    pub port: u16,
    /// When set, every request must carry it as a bearer token, and any user of the machine may send one.
    /// Otherwise only this process's user may call. Where the system cannot tell who calls, the service makes a token.
    pub token: Option<SecretString>,
    /// What `/respond` accepts as `approval_key`. The default is random.
    pub approval_key: SecretString,
    /// All the variables that agents get, less any that holds the token or the approval key. Its `PATH` is where they are looked for.
    pub environment: BTreeMap<OsString, OsString>,
    /// Limits and extra kinds of agent.
    pub settings: Settings,
    /// Kinds that run inside the service, by name. One that `settings` also names is left out.
    pub local_agents: BTreeMap<&'static str, Arc<dyn LocalAgent>>,
    /// Attached to every agent that has a process.
    pub tools: Option<Arc<dyn Tools>>,
    /// What `GET /views/...` answers with.
    pub views: Option<Arc<dyn Views>>,
    /// A command that calls [`crate::relay::run`] with the address that is added as its last argument.
    /// Without one, an ACP agent that cannot use MCP over HTTP gets no tools.
    pub relay: Vec<String>,
}

impl Config {
    /// The default port and limits, no token and an empty environment.
    pub fn new(data: PathBuf, working_folder: PathBuf) -> Self {
        Self {
            data,
            working_folder,
            port: DEFAULT_PORT,
            token: None,
            approval_key: random_secret(),
            environment: BTreeMap::new(),
            settings: Settings::default(),
            local_agents: BTreeMap::new(),
            tools: None,
            views: None,
            relay: Vec::new(),
        }
    }
}

pub(crate) fn random_secret() -> SecretString {
    Uuid::new_v4().simple().to_string().into()
}

/// The `[service]` and `[agents.KIND]` tables of a configuration file. Other tables are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(rename = "service")]
    pub(crate) limits: Limits,
    pub(crate) agents: BTreeMap<Kind, AgentSettings>,
}

impl Settings {
    /// Overrides how many turns may run at once.
    pub fn set_max_concurrent_turns(&mut self, turns: NonZeroU32) {
        self.limits.max_concurrent_turns = turns;
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub(crate) max_concurrent_turns: NonZeroU32,
    pub(crate) max_streams: NonZeroU32,
    pub(crate) max_body_bytes: NonZeroUsize,
    /// Codex repeats a prompt's images in one line, so this should stay under two thirds of `max_line_bytes`.
    pub(crate) max_attachment_bytes: usize,
    pub(crate) max_line_bytes: NonZeroUsize,
    pub(crate) max_queued_prompts: usize,
    pub(crate) max_idle_agents: usize,
    pub(crate) idle_seconds: Seconds,
    pub(crate) startup_seconds: Seconds,
    pub(crate) heartbeat_seconds: Seconds,
    pub(crate) keep_days: NonZeroU32,
    pub(crate) keep_sessions: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |value| NonZeroU32::new(value).expect("defaults are not zero");
        let size = |value| NonZeroUsize::new(value).expect("defaults are not zero");
        Self {
            max_concurrent_turns: count(16),
            max_streams: count(512),
            max_body_bytes: size(1 << 20),
            max_attachment_bytes: 10 << 20,
            max_line_bytes: size(32 << 20),
            max_queued_prompts: 32,
            max_idle_agents: 8,
            idle_seconds: Seconds(count(600)),
            startup_seconds: Seconds(count(60)),
            heartbeat_seconds: Seconds(count(15)),
            keep_days: count(30),
            keep_sessions: count(1000),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(crate) struct Seconds(NonZeroU32);

impl Seconds {
    pub(crate) fn duration(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AgentSettings {
    pub(crate) command: Option<Vec<String>>,
    pub(crate) protocol: Option<Protocol>,
    pub(crate) model: Option<String>,
    pub(crate) asking_mode: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
}

/// How the service talks to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Protocol {
    Acp,
    Claude,
    Codex,
}
