//! One sandbox's part of an engine: the labels and names of its things, and the locks on them.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use bollard::{
    errors::Error,
    models::ContainerInspectResponse,
    query_parameters::{ListContainersOptions, RemoveContainerOptions, StopContainerOptions},
};
use tokio::sync::OnceCell;

use super::{Engine, Trouble, found};
use crate::{SandboxError, chain::sha256};

/// Which sandbox made it. Nothing without this label is ever touched.
const OWNER: &str = "purser.sandbox";
/// For people who look at the engine.
const FOLDER: &str = "purser.sandbox.folder";
/// What a thing belongs to, and is removed with: a lease, its data or a network.
pub(super) const GROUP: &str = "purser.sandbox.group";
pub(super) const LAUNCH: &str = "purser.sandbox.launch";
/// `service/index`. It is empty on a container that only gives access to files, and never runs.
pub(super) const INSTANCE: &str = "purser.sandbox.instance";
pub(super) const GRACE: &str = "purser.sandbox.grace";
/// The time that a provider gives a container to stop, where it does not go by the manifest.
pub(super) const PROVIDER_GRACE_SECONDS: u8 = 30;

pub(super) type Labels = HashMap<String, String>;

pub(super) struct Site {
    pub(super) engine: Engine,
    folder: PathBuf,
    owner: String,
    is_podman: OnceCell<bool>,
    /// Whether this handle's last collection ran to its end. Until one has, a killed process may have left anything.
    pub(super) has_collected: AtomicBool,
}

/// One of this sandbox's containers, as the engine lists it.
pub(super) struct Listed {
    pub(super) id: String,
    pub(super) is_running: bool,
    labels: Labels,
}

impl Listed {
    pub(super) fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

impl Site {
    pub(super) fn open(dir: &Path, engine: Engine) -> Result<Self, SandboxError> {
        let unusable = |error: io::Error| SandboxError::Storage { path: dir.to_owned(), cause: error.to_string() };
        let folder = fs::canonicalize(dir).map_err(unusable)?;
        // The token tells apart machines that share an engine, and the path tells a folder from its copy.
        let token = token(&folder.join("engine")).map_err(unusable)?;
        let owner = short_hash([&token, folder.as_os_str().as_encoded_bytes()].concat());
        Ok(Self { engine, folder, owner, is_podman: OnceCell::new(), has_collected: AtomicBool::new(false) })
    }

    /// The name of a group, given all that makes it unique within this sandbox.
    pub(super) fn group(&self, identity: &str) -> String {
        format!("purser-{}", short_hash(format!("{}/{identity}", self.owner)))
    }

    pub(super) fn labels(&self, group: &str) -> Labels {
        let labels = [(OWNER, &*self.owner), (FOLDER, &self.folder.to_string_lossy()), (GROUP, group)];
        labels.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub(super) fn filter(&self) -> Option<HashMap<String, Vec<String>>> {
        Some([("label".to_owned(), vec![format!("{OWNER}={}", self.owner)])].into())
    }

    /// The group of a thing that is ours. An engine that ignored the filter must not cost anyone their data.
    pub(super) fn group_of<'l>(&self, labels: &'l Labels) -> Option<&'l String> {
        labels.get(GROUP).filter(|_| labels.get(OWNER) == Some(&self.owner))
    }

    pub(super) async fn containers(&self) -> Result<Vec<Listed>, Trouble> {
        let options = ListContainersOptions { all: true, filters: self.filter(), ..Default::default() };
        let listed = settled(|| self.engine.docker.list_containers(Some(options.clone()))).await?;
        let listed = listed.into_iter().filter_map(|container| {
            let labels = container.labels.filter(|labels| self.group_of(labels).is_some())?;
            // An image that is committed from one of ours hands its labels on, but not the container's name.
            let is_named = container
                .names
                .iter()
                .flatten()
                .any(|name| labels.get(GROUP).is_some_and(|group| name.contains(group)));
            if !is_named && labels.get(INSTANCE).is_some_and(|instance| !instance.is_empty()) {
                return None;
            }
            let is_running = container.state.is_some_and(|state| ["running", "paused"].contains(&state.as_ref()));
            Some(Listed { id: container.id?, is_running, labels })
        });
        Ok(listed.collect())
    }

    pub(super) async fn inspect(&self, container: &str) -> Result<Option<ContainerInspectResponse>, Trouble> {
        found(settled(|| self.engine.docker.inspect_container(container, None)).await)
    }

    /// Gives a container this many seconds to stop, or else its own grace period, then removes it.
    pub(super) async fn retire(&self, container: &Listed, seconds: Option<i32>) -> Result<(), Trouble> {
        if container.is_running {
            let options = StopContainerOptions { t: seconds.or(container.label(GRACE).parse().ok()), signal: None };
            // Whatever stands in the way of stopping it, the removal overcomes or reports.
            _ = self.engine.docker.stop_container(&container.id, Some(options)).await;
        }
        self.remove(&container.id).await
    }

    pub(super) async fn remove(&self, container: &str) -> Result<(), Trouble> {
        let docker = &self.engine.docker;
        // Podman would wait out the grace period even when forced.
        _ = docker.kill_container(container, None).await;
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let mut tries = 0;
        loop {
            match found(docker.remove_container(container, Some(options.clone())).await) {
                // Another process may be removing it too.
                Err(Trouble::Refused(_)) if tries < 10 => tokio::time::sleep(Duration::from_millis(300)).await,
                outcome => return outcome.map(drop),
            }
            tries += 1;
        }
    }

    pub(super) async fn is_podman(&self) -> Result<bool, Trouble> {
        let ask = || async {
            let components = self.engine.docker.version().await?.components.unwrap_or_default();
            Ok(components.iter().any(|component| component.name.starts_with("Podman")))
        };
        self.is_podman.get_or_try_init(ask).await.copied()
    }

    /// A lock that dies with its holder, unless another has it.
    pub(super) fn try_lock(&self, name: &str) -> Result<Option<File>, Trouble> {
        let file = File::create(self.lock_path(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Held while anything is made, and while a volume or a network is removed.
    ///
    /// So no network is removed on the strength of an older state. Nor does a volume go just before its container is
    /// made, for the engine would make it again without our labels.
    pub(super) async fn lock_making(&self) -> Result<File, Trouble> {
        loop {
            if let Some(lock) = self.try_lock("making")? {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub(super) fn lock_path(&self, name: &str) -> PathBuf {
        self.folder.join("engine").join(format!("{name}.lock"))
    }
}

/// Podman's containers pass through states that Docker's API lacks, such as `stopped`. This waits those out.
async fn settled<T, F: Future<Output = Result<T, Error>>>(ask: impl Fn() -> F) -> Result<T, Error> {
    for _ in 0..50 {
        match ask().await {
            Err(Error::JsonDataError { .. }) => tokio::time::sleep(Duration::from_millis(200)).await,
            answer => return answer,
        }
    }
    ask().await
}

/// Random bytes that last as long as the folder. They are outside the store, so that a reset keeps them.
fn token(dir: &Path) -> io::Result<Vec<u8>> {
    fs::create_dir_all(dir)?;
    let mut file = File::options().read(true).append(true).create(true).open(dir.join("owner"))?;
    file.lock()?;
    let mut token = Vec::new();
    if file.read_to_end(&mut token)? == 0 {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        token = hex::encode(random).into_bytes();
        file.write_all(&token)?;
        file.sync_all()?;
    }
    Ok(token)
}

pub(super) fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&sha256(bytes.as_ref())[..6])
}
