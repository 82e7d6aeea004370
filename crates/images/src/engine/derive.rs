//! Building an image that adds a layer of purser's own to another.

use std::fs;

use super::{Engine, Freshness, Program, ScannedImage, process};
use crate::{BuildError, ImageConfiguration, Secrets};

impl Engine {
    /// Builds a Dockerfile with an empty context, unless there is an image of this name already.
    ///
    /// It needs no scan before it is pushed: its base is public, and it can copy nothing from this machine.
    pub async fn derive(&self, dockerfile: &str, name: &str) -> Result<ScannedImage, BuildError> {
        if self.image(name).await.is_none() {
            let context = tempfile::tempdir()
                .and_then(|folder| fs::write(folder.path().join("Dockerfile"), dockerfile).map(|()| folder));
            let context = context.map_err(|error| {
                BuildError::new(format!("cannot write its Dockerfile: {error}"), "set TMPDIR to a folder that has room")
            })?;
            let mut command = self.build_command(name, Freshness::default());
            // Another of the user's builders would not see a base that is only in this engine.
            if self.program == Program::Docker && self.socket.is_some() {
                command.arg("--builder=default");
            }
            command.arg(context.path());
            let finished = process::run(command, &Secrets::default(), &drop).await;
            let finished = finished.map_err(|error| self.cannot_run(&error))?;
            if !finished.is_success {
                self.require_buildx().await?;
                let hint = "check that the engine can pull that image and busybox:musl, and can run linux/amd64";
                return Err(BuildError::new(format!("the build failed:\n{}", finished.last_lines), hint));
            }
        }
        let id = self.image(name).await.ok_or_else(|| self.lost_image())?;
        Ok(ScannedImage { configuration: ImageConfiguration { digest: id.0.clone(), ..Default::default() }, id })
    }
}
