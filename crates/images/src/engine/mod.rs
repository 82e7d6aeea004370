//! Building and pushing with the user's own program.

mod arguments;
mod derive;
mod describe;
mod process;
mod program;
mod receiver;
mod run;
mod scanning;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use purser_protocol::manifest::ImageRef;
use tokio::process::Command;

pub use self::{process::Report, program::Program};
use crate::{BuildError, ImageConfiguration, Inputs, Secrets};

/// The families of variables that hold purser's own secrets. An engine gets none of them.
const PRIVATE_PREFIXES: [&str; 3] = ["COSMOS_", "MANIFEST_", "PURSER_"];
/// What engines and registries say when a push lacks a login, or the right to write.
const SIGNS_OF_NO_LOGIN: [&str; 7] = [
    "unauthorized",
    "authentication required",
    "authorization failed",
    "denied",
    "no basic auth credentials",
    "insufficient_scope",
    "forbidden",
];

/// A program that is known to work.
#[derive(Clone, Debug)]
pub struct Engine {
    program: Program,
    path: PathBuf,
    socket: Option<PathBuf>,
}

/// An engine's name for one image, which no later build can take over.
#[derive(Clone, Debug)]
pub struct ImageId(String);

impl ImageId {
    /// Its first 12 hex digits, as an engine lists it.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

/// An image in which no secret was found. Only such an image can be pushed.
#[derive(Clone, Debug)]
pub struct ScannedImage {
    id: ImageId,
    configuration: ImageConfiguration,
}

impl ScannedImage {
    /// What it declares.
    pub fn configuration(&self) -> &ImageConfiguration {
        &self.configuration
    }
}

/// What a build may not take from the engine's store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Freshness {
    /// Every step runs again.
    pub skips_cache: bool,
    /// Base images are pulled again.
    pub pulls_bases: bool,
}

impl Engine {
    /// Which program it is.
    pub fn program(&self) -> Program {
        self.program
    }

    /// The image that it has under this name.
    pub async fn image(&self, name: &str) -> Option<ImageId> {
        let command = match self.program {
            Program::Buildah => self.command(&["inspect", "--type=image", "--format={{.FromImageID}}", name]),
            _ => self.command(&["image", "inspect", "--format={{.Id}}", name]),
        };
        let id = process::answer(command).await?;
        let digits = id.strip_prefix("sha256:").unwrap_or(&id);
        (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| ImageId(digits.to_owned()))
    }

    /// Builds for linux/amd64. The image gets `name`, which must have a tag, only if it was made from these inputs.
    pub async fn build(
        &self,
        inputs: &Inputs,
        name: &str,
        freshness: Freshness,
        secrets: &Secrets,
        report: Report<'_>,
    ) -> Result<ImageId, BuildError> {
        let copy = if inputs.needs_copy { Some(inputs.copy().await?) } else { None };
        let unchecked_name = format!("{name}-unchecked-{}", std::process::id());
        let mut command = self.build_command(&unchecked_name, freshness);
        command.args(inputs.recipe.target.iter().map(|target| format!("--target={target}")));
        arguments::add_to(&mut command, &inputs.recipe.arguments)?;
        match &copy {
            Some(copy) => command.arg("--file").args([&copy.dockerfile, &copy.context]),
            None => command.arg("--file").args([&inputs.recipe.dockerfile, &inputs.recipe.context]),
        };
        let finished = process::run(command, secrets, report).await.map_err(|error| self.cannot_run(&error))?;
        if !finished.is_success {
            self.require_buildx().await?;
            let hint = match finished.last_lines.to_ascii_lowercase().contains("exec format error") {
                true => "providers run linux/amd64, so install QEMU's emulation of it (the package qemu-user-static)",
                false => "correct the Dockerfile or the files that it copies, and try again",
            };
            return Err(BuildError::new(format!("the build failed:\n{}", finished.last_lines), hint));
        }
        let named = async {
            let id = self.image(&unchecked_name).await.ok_or_else(|| self.lost_image())?;
            if copy.is_none() {
                inputs.require_unchanged().await?;
            }
            self.tag(&id, name).await.map(|()| id)
        };
        let named = named.await;
        self.forget_name(&unchecked_name).await;
        named
    }

    /// Pushes with the engine's own login.
    ///
    /// The image also gets a tag of its own. A rebuild moves `name`, a registry may delete an image that has no tag, and
    /// a provider pulls again whenever it starts an app.
    pub async fn push(&self, image: &ScannedImage, name: &ImageRef, report: Report<'_>) -> Result<(), BuildError> {
        let digits: String = image.configuration.digest.trim_start_matches("sha256:").chars().take(24).collect();
        let lasting_name = format!("{}/{}:image-{digits}", name.registry(), name.path());
        let moving_name = name.to_string();
        if self.program == Program::Docker {
            tokio::try_join!(self.tag(&image.id, &lasting_name), self.tag(&image.id, &moving_name))?;
        }
        self.push_as(&image.id, &lasting_name, name, report).await?;
        self.push_as(&image.id, &moving_name, name, &drop).await
    }

    /// Docker pushes only by a name that the image has.
    async fn push_as(&self, id: &ImageId, name: &str, place: &ImageRef, report: Report<'_>) -> Result<(), BuildError> {
        let command = match self.program {
            Program::Docker => self.command(&["push", name]),
            _ => self.command(&["push", &id.0, &format!("docker://{name}")]),
        };
        let finished = process::run(command, &Secrets::default(), report).await;
        let finished = finished.map_err(|error| self.cannot_run(&error))?;
        if finished.is_success {
            return Ok(());
        }
        Err(push_failure(self.program, place, finished.last_lines.lines().last().unwrap_or("it gave no reason")))
    }

    /// Gives an image one more name.
    pub async fn tag(&self, id: &ImageId, name: &str) -> Result<(), BuildError> {
        process::answer(self.command(&["tag", &id.0, name])).await.map(drop).ok_or_else(|| self.lost_image())
    }

    /// Takes a name from its image. That only tidies up, so Docker is not waited for. Podman rewrites the image's whole
    /// list of names, and would lose one that is added meanwhile.
    async fn forget_name(&self, name: &str) {
        let mut command = self.command(&["rmi", name]);
        match self.program {
            Program::Docker => _ = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(false).spawn(),
            _ => _ = process::answer(command).await,
        }
    }

    fn build_command(&self, name: &str, freshness: Freshness) -> Command {
        let mut command = match self.program {
            Program::Docker => self.command(&["buildx", "build", "--load", "--progress=plain"]),
            // OCI's format has no place for HEALTHCHECK or SHELL, and would be converted as the image is saved.
            _ => self.command(&["build", "--format=docker", "--layers"]),
        };
        // An attestation would be pushed beside the image without having been scanned.
        command.env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1");
        command.args(["--platform=linux/amd64", "--tag", name]);
        if freshness.skips_cache {
            command.arg("--no-cache");
        }
        if freshness.pulls_bases {
            command.arg(if self.program == Program::Docker { "--pull" } else { "--pull-always" });
        }
        command
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.path);
        for (name, _) in std::env::vars_os() {
            if PRIVATE_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                command.env_remove(name);
            }
        }
        match (&self.socket, self.program) {
            (Some(socket), Program::Docker) => {
                _ = command.env("DOCKER_HOST", address(socket)).env_remove("DOCKER_CONTEXT")
            }
            (Some(socket), _) => _ = command.arg("--url").arg(address(socket)),
            (None, _) => {}
        }
        command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    fn cannot_run(&self, error: &io::Error) -> BuildError {
        let program = self.program;
        BuildError::new(format!("{program} could not be run: {error}"), format!("check that `{program} version` works"))
    }

    fn lost_image(&self) -> BuildError {
        let message = format!("{} cannot give the image that it built", self.program);
        BuildError::new(message, "check that its disk has room, and try again")
    }
}

fn address(socket: &Path) -> OsString {
    let mut address = OsString::from(crate::platform::SOCKET_SCHEME);
    address.push(socket);
    address
}

fn push_failure(program: Program, place: &ImageRef, reason: &str) -> BuildError {
    let registry = place.registry();
    let repository = format!("{registry}/{}", place.path());
    let lowered = reason.to_ascii_lowercase();
    if !SIGNS_OF_NO_LOGIN.iter().any(|sign| lowered.contains(sign)) {
        let hint = format!("check that {registry} can be reached and has that repository, and try again");
        return BuildError::new(format!("the push to {repository} failed:\n{reason}"), hint);
    }
    let password = if registry == "ghcr.io" { ", with a token that has `write:packages` as the password" } else { "" };
    BuildError::new(
        format!("{program} has no login that may push to {repository}:\n{reason}"),
        format!("run `{program} login {registry}` as a user who may write there{password}, and try again"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_push_names_the_login_and_any_other_failure_does_not() {
        let place = "ghcr.io/me/shop:build-1".parse().unwrap();
        let hint = |reason| push_failure(Program::Docker, &place, reason).hint;
        assert!(hint("denied: permission_denied").starts_with("run `docker login ghcr.io`"));
        assert!(hint("dial tcp: i/o timeout").starts_with("check that ghcr.io can be reached"));
    }
}
