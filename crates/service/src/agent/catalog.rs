//! Which kinds of agent can run now. `PATH` is searched on every request, so installing one needs no restart.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use schemars::JsonSchema;
use serde::Serialize;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{
    claude, codex,
    driver::Model,
    probe::{Findings, Probe},
};
use crate::{
    StartError,
    attachment::AttachmentKind,
    config::{AgentSettings, Protocol},
    ids::Kind,
    job::LocalAgent,
    service::Background,
};

/// How long after a program is first seen a listing may wait to learn its version.
const FIRST_LOOK: Duration = Duration::from_millis(250);

pub(crate) struct Catalog {
    definitions: BTreeMap<Kind, Arc<Definition>>,
    local: BTreeMap<Kind, Arc<dyn LocalAgent>>,
    surroundings: Arc<Surroundings>,
    working_folder: PathBuf,
    patience: Duration,
    background: Background,
    examined: Mutex<HashMap<Kind, Examined>>,
}

/// What takes a turn.
pub(crate) enum Runner {
    Process(Program),
    Local(Arc<dyn LocalAgent>),
}

/// A kind of agent whose program was found.
#[derive(Clone, PartialEq)]
pub(crate) struct Program {
    pub(super) path: PathBuf,
    /// Changes when the program is upgraded.
    modified: Option<SystemTime>,
    pub(super) definition: Arc<Definition>,
    pub(super) surroundings: Arc<Surroundings>,
}

#[derive(PartialEq)]
pub(super) struct Definition {
    program: String,
    pub(super) arguments: Vec<String>,
    pub(super) protocol: Protocol,
    pub(super) model: Option<String>,
    pub(super) asking_mode: Option<String>,
    pub(super) env: BTreeMap<String, String>,
}

/// What every agent's process gets.
#[derive(PartialEq)]
pub(crate) struct Surroundings {
    /// The identity of the store, with which processes are marked.
    pub(crate) owner: String,
    pub(crate) environment: BTreeMap<OsString, OsString>,
    pub(crate) max_line_bytes: usize,
    /// Each process holds a copy, so the number of copies says how many share the budget for reading.
    pub(crate) readers: Arc<()>,
}

/// An installed kind of agent.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Capability {
    kind: Kind,
    /// Null if the agent has not said.
    version: Option<String>,
    /// Whether it has a credential, which may still be a bad one. Null if the agent has not said.
    logged_in: Option<bool>,
    /// The agent is being asked for its version, login state and models at this moment.
    probing: bool,
    /// Null for a kind that runs inside the service.
    protocol: Option<Protocol>,
    /// The models that the agent itself lists. Absent until it has answered. It may know others too.
    #[serde(skip_serializing_if = "Option::is_none")]
    models: Option<Vec<Model>>,
    /// What it takes with a prompt. Absent until it has answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    attachments: Option<Vec<AttachmentKind>>,
}

struct Examined {
    program: Program,
    first_seen: Instant,
    findings: watch::Receiver<Findings>,
}

impl Runner {
    /// The model for a turn that asked for `wanted`.
    pub(crate) fn model(&self, wanted: &Option<String>) -> Option<String> {
        match self {
            Self::Process(program) => wanted.clone().or_else(|| program.definition.model.clone()),
            Self::Local(_) => None,
        }
    }
}

impl Catalog {
    pub(crate) fn new(
        mut configured: BTreeMap<Kind, AgentSettings>,
        surroundings: Surroundings,
        working_folder: PathBuf,
        patience: Duration,
        background: Background,
    ) -> Result<Self, StartError> {
        for (command, protocol) in
            [(&["claude"][..], Protocol::Claude), (&["codex"], Protocol::Codex), (&["gemini", "--acp"], Protocol::Acp)]
        {
            let settings = configured.entry(Kind::built_in(command[0])).or_default();
            settings.command.get_or_insert_with(|| command.iter().map(|&word| word.to_owned()).collect());
            settings.protocol.get_or_insert(protocol);
        }
        let mut definitions = BTreeMap::new();
        for (kind, AgentSettings { command, protocol, model, asking_mode, env }) in configured {
            let mut words = command.into_iter().flatten();
            let program = words.next().filter(|program| !program.is_empty());
            let program = program.ok_or_else(|| StartError::NoCommand { kind: kind.to_string() })?;
            let protocol = protocol.unwrap_or(Protocol::Acp);
            let arguments = words.collect();
            definitions.insert(kind, Arc::new(Definition { program, arguments, protocol, model, asking_mode, env }));
        }
        let surroundings = Arc::new(surroundings);
        let (local, examined) = Default::default();
        Ok(Self { definitions, local, surroundings, working_folder, patience, background, examined })
    }

    pub(crate) fn with_local(self, agents: BTreeMap<&'static str, Arc<dyn LocalAgent>>) -> Self {
        let named = agents.into_iter().map(|(name, agent)| (Kind::built_in(name), agent));
        Self { local: named.filter(|(kind, _)| !self.definitions.contains_key(kind)).collect(), ..self }
    }

    /// The error says why the kind cannot run.
    pub(crate) fn runner(&self, kind: &Kind) -> Result<Runner, String> {
        match self.local.get(kind) {
            Some(agent) => Ok(Runner::Local(agent.clone())),
            None => self.find(kind).map(Runner::Process),
        }
    }

    /// The attachments that a kind takes, if that is known without starting it.
    pub(crate) fn attachments(&self, kind: &Kind, runner: &Runner) -> Option<Vec<AttachmentKind>> {
        let Runner::Process(program) = runner else { return Some(Vec::new()) };
        match program.definition.protocol {
            Protocol::Claude => Some(claude::ATTACHMENTS.into()),
            Protocol::Codex => Some(codex::ATTACHMENTS.into()),
            Protocol::Acp => {
                let examined = self.examined.lock().unwrap_or_else(PoisonError::into_inner);
                let findings = &examined.get(kind).filter(|earlier| earlier.program == *program)?.findings;
                findings.borrow().attachments.clone()
            }
        }
    }

    pub(crate) fn kinds(&self) -> Vec<&Kind> {
        self.installed().map(|(kind, _)| kind).chain(self.local.keys()).collect()
    }

    fn find(&self, kind: &Kind) -> Result<Program, String> {
        let Some(definition) = self.definitions.get(kind) else {
            return Err(format!("there is no agent kind `{kind}`"));
        };
        let search_path = self.surroundings.environment.get(OsStr::new("PATH"));
        // No shell reads the settings, so a `~` in them is expanded here.
        let home = self.surroundings.environment.get(OsStr::new("HOME"));
        let program = match (home, Path::new(&definition.program).strip_prefix("~")) {
            (Some(home), Ok(rest)) => Path::new(home).join(rest),
            _ => PathBuf::from(&definition.program),
        };
        let path = which::which_in(program, search_path, &self.working_folder)
            .map_err(|_| format!("`{kind}` is not installed: the service finds no program `{}`", definition.program))?;
        let modified = fs::metadata(&path).and_then(|file| file.modified()).ok();
        Ok(Program { path, modified, definition: definition.clone(), surroundings: self.surroundings.clone() })
    }

    fn installed(&self) -> impl Iterator<Item = (&Kind, Program)> {
        self.definitions.keys().filter_map(|kind| Some((kind, self.find(kind).ok()?)))
    }

    /// Begins to probe what is installed, so that the first listing is a full one.
    pub(crate) fn warm_up(&self) {
        self.installed().for_each(|(kind, program)| drop(self.examine(kind, program)));
    }

    pub(crate) async fn capabilities(&self) -> Vec<Capability> {
        let examine = |(kind, program): (&Kind, Program)| {
            (kind.clone(), program.definition.protocol, self.examine(kind, program))
        };
        let mut listed = Vec::new();
        for (kind, protocol, (first_seen, mut findings)) in self.installed().map(examine).collect::<Vec<_>>() {
            let probing = timeout_at(first_seen + FIRST_LOOK, findings.wait_for(|_| false)).await.is_err();
            let Findings { version, logged_in, models, attachments, .. } = findings.borrow().clone();
            listed.push(Capability {
                kind,
                version,
                logged_in,
                probing,
                protocol: Some(protocol),
                models,
                attachments,
            });
        }
        // Clients that take the first kind expect a model, so these come last.
        listed.extend(self.local.iter().map(|(kind, agent)| Capability {
            kind: kind.clone(),
            version: Some(agent.version()),
            logged_in: None,
            probing: false,
            protocol: None,
            models: Some(Vec::new()),
            attachments: Some(Vec::new()),
        }));
        listed
    }

    /// When the program was first seen, and what is known of it. The channel is open while a probe runs.
    fn examine(&self, kind: &Kind, program: Program) -> (Instant, watch::Receiver<Findings>) {
        let (mut examined, now) = (self.examined.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let (first_seen, known) = match examined.get(kind).filter(|earlier| earlier.program == program) {
            Some(earlier) if earlier.findings.borrow().is_fresh(now) || earlier.findings.has_changed().is_ok() => {
                return (earlier.first_seen, earlier.findings.clone());
            }
            Some(earlier) => (earlier.first_seen, earlier.findings.borrow().clone()),
            None => (now, Findings::default()),
        };
        let (report, findings) = watch::channel(known);
        let stopping = self.background.stopping.clone();
        self.background.tasks.spawn(Probe { program: program.clone(), patience: self.patience, stopping }.run(report));
        examined.insert(kind.clone(), Examined { program, first_seen, findings: findings.clone() });
        (first_seen, findings)
    }
}
