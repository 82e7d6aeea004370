//! The programs that can build, and finding one that works.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use purser_protocol::text::clean;

use super::{Engine, process};
use crate::{BuildError, Secrets, platform};

/// An engine in a virtual machine may have to wake first.
const PATIENCE: Duration = Duration::from_secs(60);

/// A program that builds images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `docker`, with its `buildx` plugin.
    Docker,
    /// `podman`.
    Podman,
    /// `buildah`, which has no engine that the sandbox could run an image in.
    Buildah,
}

impl Program {
    const ALL: [Self; 3] = [Self::Docker, Self::Podman, Self::Buildah];

    fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Buildah => "buildah",
        }
    }

    /// A relative folder on `PATH` is passed over, since it could be the project's own.
    fn locate(self) -> Option<PathBuf> {
        let is_program = |path: &PathBuf| path.metadata().is_ok_and(|metadata| platform::is_program(&metadata));
        let folders = env::var_os("PATH")?;
        let folders = env::split_paths(&folders).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(self.name()).with_extension(env::consts::EXE_EXTENSION)).find(is_program)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Program {
    type Err = BuildError;

    fn from_str(text: &str) -> Result<Self, BuildError> {
        Self::ALL.into_iter().find(|program| program.name() == text).ok_or_else(|| {
            let message = format!("`{}` is not a builder that purser knows", clean(text));
            BuildError::new(message, "set PURSER_BUILDER to docker, podman or buildah, or unset it")
        })
    }
}

impl Engine {
    /// The chosen program, or else the first on `PATH` that works. With a socket, it builds in the engine there.
    pub async fn find(chosen: Option<Program>, socket: Option<&Path>) -> Result<Self, BuildError> {
        let programs = match (chosen, socket) {
            (Some(Program::Buildah) | None, Some(socket)) if socket.to_string_lossy().contains("podman") => {
                vec![Program::Podman, Program::Docker]
            }
            (Some(Program::Buildah) | None, Some(_)) => vec![Program::Docker, Program::Podman],
            (Some(program), _) => vec![program],
            (None, None) => Program::ALL.to_vec(),
        };
        let located: Vec<_> = programs.iter().filter_map(|&program| Some((program, program.locate()?))).collect();
        let mut first_fault = None;
        for (index, (program, path)) in located.iter().cloned().enumerate() {
            let engine = Self { program, path, socket: socket.map(Path::to_owned) };
            // Asking for buildx is slow, and a build that fails asks too. It matters now only if there is another choice.
            let has_buildx = async { if index + 1 < located.len() { engine.require_buildx().await } else { Ok(()) } };
            let (works, has_buildx) = tokio::join!(engine.require_working(), has_buildx);
            match works.and(has_buildx) {
                Ok(()) => return Ok(engine),
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        Err(first_fault.unwrap_or_else(|| {
            let names: Vec<_> = programs.iter().map(|program| program.name()).collect();
            BuildError::new(
                format!("there is nothing to build with: PATH has no {}", names.join(" or ")),
                "install Docker with its buildx plugin, or Podman; or push the image elsewhere and name it as `image`",
            )
        }))
    }

    async fn require_working(&self) -> Result<(), BuildError> {
        let program = self.program;
        let secrets = Secrets::default();
        // Podman's `version` asks the package manager about each of its helpers, which is slow.
        let question: &[_] = if program == Program::Podman { &["images", "--quiet", "none"] } else { &["version"] };
        let why = match tokio::time::timeout(PATIENCE, process::run(self.command(question), &secrets, &drop)).await {
            Ok(Ok(finished)) if finished.is_success => None,
            Ok(Ok(finished)) => Some(finished.last_lines.lines().last().unwrap_or("it failed").to_owned()),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some(format!("no answer within {} s", PATIENCE.as_secs())),
        };
        if let Some(why) = why {
            let hint =
                format!("start its engine, so that `{program} version` works, or choose another with PURSER_BUILDER");
            return Err(BuildError::new(format!("{program} cannot be used: {why}"), hint));
        }
        Ok(())
    }

    pub(super) async fn require_buildx(&self) -> Result<(), BuildError> {
        if self.program == Program::Docker && process::answer(self.command(&["buildx", "version"])).await.is_none() {
            let hint = "install the package docker-buildx or docker-buildx-plugin, or Podman";
            return Err(BuildError::new("docker cannot be used: it has no buildx plugin", hint));
        }
        Ok(())
    }
}
