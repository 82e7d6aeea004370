//! Getting an image out of the engine to search it.
//!
//! `save` gives every layer, at about a second for each 80 MB. A push gives only those that the registry lacks, so an
//! image that is mostly known to be clean is pushed to a [`Receiver`] in this process.

use std::{
    collections::HashSet,
    fs::File,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Stdio,
    time::Duration,
};

use sha2::{Digest, Sha256};
use tokio::{net::TcpListener, time::timeout};

use super::{
    Engine, ImageId, Program, ScannedImage, process,
    receiver::{REPOSITORY, Receiver},
};
use crate::{
    BuildError, ImageConfiguration, Inputs, Secrets,
    error::run_blocking,
    scan::{CleanLayers, scan_archive, scan_uploads},
};

/// A push compresses what it sends, which takes about this many times as long as saving it.
const COST_OF_COMPRESSING: u64 = 4;
/// For the configuration, and the headers of the layers' files.
const SPARE_UPLOAD_BYTES: u64 = 64 << 20;
/// An engine in a virtual machine has another loopback, and may go on trying it.
const FIRST_REQUEST_PATIENCE: Duration = Duration::from_secs(2);

impl Engine {
    /// Fails if a layer or the history holds a secret. Layers that are found clean are noted in the folder `memory`.
    pub async fn scan(
        &self,
        id: ImageId,
        inputs: &Inputs,
        secrets: &Secrets,
        memory: &Path,
    ) -> Result<ScannedImage, BuildError> {
        // Opening the memory stretches the secrets, which takes about as long as the engine's answer.
        let (folder, wanted) = (memory.to_owned(), secrets.clone());
        let opening = run_blocking(move || Ok(CleanLayers::new(&folder, &wanted)));
        let (clean, size_and_layers) = tokio::join!(opening, self.size_and_layers(&id));
        let clean = clean?;
        let configuration = match self.scan_new_layers(&id, size_and_layers, inputs, secrets, &clean).await {
            Some(outcome) => outcome?,
            None => self.scan_all_layers(&id, inputs, secrets, clean).await?,
        };
        Ok(ScannedImage { id, configuration })
    }

    async fn size_and_layers(&self, id: &ImageId) -> Option<(u64, Vec<String>)> {
        // Elsewhere than on Linux, every engine is in a virtual machine, and so must give all layers anyway.
        if !cfg!(target_os = "linux") || self.program == Program::Buildah {
            return None;
        }
        let inspect = self.command(&["image", "inspect", "--format=[{{json .Size}},{{json .RootFS.Layers}}]", &id.0]);
        serde_json::from_str(&process::answer(inspect).await?).ok()
    }

    async fn scan_all_layers(
        &self,
        id: &ImageId,
        inputs: &Inputs,
        secrets: &Secrets,
        clean: CleanLayers,
    ) -> Result<ImageConfiguration, BuildError> {
        let mut command = match self.program {
            Program::Buildah => self.command(&["push", "--quiet", &id.0, "docker-archive:/dev/stdout"]),
            _ => self.command(&["save", &id.0]),
        };
        let cannot_run = |error: io::Error| self.cannot_run(&error);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
        let (archive, complaints) = child.stdout.take().zip(child.stderr.take()).ok_or_else(|| self.lost_image())?;
        let archive = crate::platform::blocking_reader(archive).map_err(cannot_run)?;
        let (wanted, own_files) = (secrets.clone(), inputs.own_files.clone());
        let scanning = run_blocking(move || scan_archive(archive, &wanted, &own_files, &clean));
        let (scanned, complaints) = tokio::join!(scanning, process::read_lines(complaints, secrets, &drop));
        let is_saved = child.wait().await.map_err(cannot_run)?.success();
        match scanned {
            Ok(configuration) if is_saved => Ok(configuration),
            Ok(_) => Err(self.lost_image()),
            Err(error) if is_saved => Err(error),
            Err(BuildError { message, hint }) => {
                Err(BuildError::new(format!("{message}\n{}", complaints.unwrap_or_default()).trim_end(), hint))
            }
        }
    }

    /// `None` if that would save no time, or the engine did not hand them all over.
    async fn scan_new_layers(
        &self,
        id: &ImageId,
        size_and_layers: Option<(u64, Vec<String>)>,
        inputs: &Inputs,
        secrets: &Secrets,
        clean: &CleanLayers,
    ) -> Option<Result<ImageConfiguration, BuildError>> {
        let (bytes, layers) = size_and_layers?;
        let configuration_digest = format!("sha256:{}", id.0);
        let mut missing = HashSet::from([configuration_digest.clone()]);
        let mut new_bytes = bytes;
        for layer in layers {
            match clean.size_if_clean(&layer, &inputs.own_files) {
                Some(layer_bytes) => new_bytes = new_bytes.saturating_sub(layer_bytes),
                None => _ = missing.insert(layer),
            }
        }
        if new_bytes > bytes / COST_OF_COMPRESSING {
            return None;
        }
        let uploads = self.receive(id, clean.folder(), missing, bytes.saturating_add(SPARE_UPLOAD_BYTES)).await?;
        let (secrets, own_files, clean) = (secrets.clone(), inputs.own_files.clone(), clean.clone());
        let scanning = move || scan_uploads(uploads, &configuration_digest, &secrets, &own_files, &clean).transpose();
        run_blocking(scanning).await.transpose()
    }

    async fn receive(&self, id: &ImageId, folder: &Path, missing: HashSet<String>, room: u64) -> Option<Vec<File>> {
        let addresses = [usual_port(folder), 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let listener = TcpListener::bind(&addresses[..]).await.ok()?;
        let name = format!("{}/{REPOSITORY}:{}", listener.local_addr().ok()?, id.short());
        let push = match self.program {
            Program::Docker => {
                self.tag(id, &name).await.ok()?;
                self.command(&["push", "--quiet", &name])
            }
            _ => self.command(&["push", "--quiet", "--tls-verify=false", &id.0, &format!("docker://{name}")]),
        };
        let receiver = Receiver::new(folder, missing, room);
        let is_pushed = tokio::select! {
            answer = process::answer(push) => answer.is_some(),
            Err(_) = timeout(FIRST_REQUEST_PATIENCE, receiver.first_request.notified()) => false,
            () = receiver.clone().serve(listener) => false,
        };
        if self.program == Program::Docker {
            self.forget_name(&name).await;
        }
        if is_pushed { Some(receiver.take_uploads().await) } else { None }
    }
}

/// Docker asks whether a small layer is present only where it has pushed that layer before, so the address should last.
/// These ports lie below those that Linux hands out.
fn usual_port(folder: &Path) -> u16 {
    let hash = Sha256::digest(folder.as_os_str().as_encoded_bytes());
    20_000 + u16::from_be_bytes([hash[0], hash[1]]) % 10_000
}
