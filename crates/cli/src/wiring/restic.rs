//! The restic that reaches apps' repositories: the one on `PATH`, or else its image in the user's container engine.

use std::{env, ffi::OsString, path::PathBuf};

use async_trait::async_trait;
use purser_core::{BuildDestination, BuildSettings, RESTIC_IMAGE, ResticOutput, ResticProgram, ResticRun};
use purser_images::Engine;
use purser_native::ResticCommand;
use tokio::sync::OnceCell;

/// What restic needs for its cache, a proxy and a private authority. Any other could send it elsewhere.
const INHERITED: [&str; 11] = [
    "HOME",
    "XDG_CACHE_HOME",
    "LOCALAPPDATA",
    "SYSTEMROOT",
    "TEMP",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
];

pub(super) struct AnyRestic {
    builder: Option<String>,
    socket: Option<PathBuf>,
    found: OnceCell<Found>,
}

enum Found {
    OnPath(ResticCommand),
    InEngine(Engine),
}

impl AnyRestic {
    /// It looks for nothing until it is needed.
    pub(super) fn new(settings: &BuildSettings) -> Self {
        let socket = match &settings.destination {
            BuildDestination::SandboxEngine(socket) => Some(socket.clone()),
            _ => None,
        };
        Self { builder: settings.builder.clone(), socket, found: OnceCell::new() }
    }

    async fn find(&self) -> Result<Found, String> {
        // A relative folder on `PATH` could be the project's own.
        let folders = env::var_os("PATH").unwrap_or_default();
        let path =
            env::join_paths(env::split_paths(&folders).filter(|folder| folder.is_absolute())).unwrap_or_default();
        let is_inherited = |name: &OsString| INHERITED.iter().any(|inherited| name.eq_ignore_ascii_case(inherited));
        let variables = env::vars_os().filter(|(name, _)| is_inherited(name));
        let installed = ResticCommand::new("restic", variables.chain([("PATH".into(), path.clone())]));
        if !path.is_empty() && installed.works().await {
            return Ok(Found::OnPath(installed));
        }
        let chosen = self.builder.as_deref().and_then(|builder| builder.parse().ok());
        Engine::find(chosen, self.socket.as_deref()).await.map(Found::InEngine).map_err(|_| nowhere())
    }
}

fn nowhere() -> String {
    "PATH has none of version 0.17 or later, and no Docker or Podman works to run it in".to_owned()
}

#[async_trait]
impl ResticProgram for AnyRestic {
    async fn run(&self, run: &ResticRun<'_>) -> Result<ResticOutput, String> {
        let engine = match self.found.get_or_try_init(|| self.find()).await? {
            Found::OnPath(installed) => return installed.run(run).await,
            Found::InEngine(_) if !run.key_files.is_empty() => {
                return Err(
                    "PATH has none of version 0.17 or later, and one in a container gets no key file".to_owned()
                );
            }
            Found::InEngine(engine) => engine,
        };
        let name = format!("purser-restic-{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let variables: Vec<_> = run.variables.iter().map(|(name, _)| name.as_str()).collect();
        let command = engine.run_command(&name, RESTIC_IMAGE, &variables).ok_or_else(nowhere)?;
        let ended = ResticCommand::run_as(command, run).await.map_err(|error| error.to_string())?;
        match ended.status {
            None => engine.remove_container(&name).await,
            // These are the engine's own.
            Some(125..=127) => {
                let said = ended.errors.lines().rfind(|line| line.contains("rror")).unwrap_or_default();
                return Err(format!("PATH has none, and {} could not run {RESTIC_IMAGE}: {said}", engine.program()));
            }
            Some(_) => {}
        }
        Ok(ended)
    }
}
