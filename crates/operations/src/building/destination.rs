//! Where a build goes, and what it is called there.

use std::path::PathBuf;

use purser_core::{
    BuildDestination, BuildSettings, Derivation, Error, ErrorKind, Purser, image_repository,
    spec::{AppSpec, BUILD_TAG_PREFIX},
};
use purser_images::{BuildError, Engine};

use super::failed;

/// The sandbox's providers, like real ones, take only names on docker.io and ghcr.io. This one lies among Docker's own
/// images, where nobody else can publish something for the sandbox to pull in place of a build that has been removed.
const LOCAL_REPOSITORY: &str = "purser-build";

#[derive(Clone)]
pub(super) enum Destination {
    /// Its whole name, such as `docker.io/me/shop`.
    Repository(String),
    /// The engine at this socket, or else this machine's usual one.
    Engine(Option<PathBuf>),
}

impl Destination {
    pub(super) fn choose(settings: &BuildSettings, spec: &AppSpec) -> Result<Self, Error> {
        let repository = spec.origin().provenance.registry.as_ref().or(settings.repository.as_ref());
        let (message, hint) = match (&settings.destination, repository) {
            (BuildDestination::SandboxEngine(socket), _) => return Ok(Self::Engine(Some(socket.clone()))),
            (BuildDestination::ServedSandbox, None) => return Ok(Self::Engine(None)),
            (BuildDestination::SimulatedSandbox, _) => (
                "this app is built from source, and the sandbox has no container engine to build it in",
                "start Docker, or Podman's API with `systemctl --user start podman.socket`, and leave \
                 PURSER_SANDBOX_CONTAINERS unset",
            ),
            (BuildDestination::Registry, None) => (
                "this app is built from source, and no repository is named to push its image to",
                "run `docker login ghcr.io`, and add `x-purser: {registry: ghcr.io/YOU/APP}` to the Compose file; \
                 PURSER_REGISTRY, or `registry` in config.toml, does the same",
            ),
            (_, Some(written)) => match image_repository(written) {
                Some(repository) => return Ok(Self::Repository(repository)),
                None => (
                    "PURSER_REGISTRY, or `registry` in config.toml, is not a repository",
                    "write one in lower case and with no tag, such as `ghcr.io/me/shop`",
                ),
            },
        };
        Err(Error::new(ErrorKind::InvalidInput, message).hint(hint))
    }

    /// The name that a manifest gives the build with this key.
    pub(super) fn image_name(&self, key: &str) -> String {
        match self {
            Self::Repository(repository) => format!("{repository}:{BUILD_TAG_PREFIX}{key}"),
            Self::Engine(_) => format!("{LOCAL_REPOSITORY}:{key}"),
        }
    }

    pub(super) fn derived_name(&self, derivation: &Derivation) -> String {
        match self {
            Self::Repository(repository) => derivation.name_in(repository),
            Self::Engine(_) => derivation.name_in(LOCAL_REPOSITORY),
        }
    }

    pub(super) async fn engine(&self, purser: &Purser) -> Result<Engine, Error> {
        let chosen = purser.build_settings().and_then(|settings| settings.builder.as_deref()).map(str::parse);
        let invalid = |BuildError { message, hint }| Error::new(ErrorKind::InvalidInput, message).hint(hint);
        let socket = match self {
            Self::Engine(socket) => socket.as_deref(),
            Self::Repository(_) => None,
        };
        Engine::find(chosen.transpose().map_err(invalid)?, socket).await.map_err(failed)
    }
}

/// The name under which an engine keeps the build with this key. Podman would file a shorter one under `localhost`.
pub(super) fn local_name(key: &str) -> String {
    format!("docker.io/library/{LOCAL_REPOSITORY}:{key}")
}
