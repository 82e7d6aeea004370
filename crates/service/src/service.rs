//! Starting and stopping the whole.

use std::{
    fmt::Display,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Config, Responder,
    agent::{self, Catalog, Surroundings},
    config::random_secret,
    http,
    job::ToolAccess,
    session::Sessions,
    store::Store,
};

/// A service that is listening. It answers once [`Self::run`] is awaited.
pub struct Service {
    listener: TcpListener,
    address: SocketAddr,
    made_token: Option<SecretString>,
    api: Arc<http::Api>,
    background: Background,
    devices: Option<Arc<dyn Responder>>,
}

/// Why the service did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum StartError {
    #[error("cannot listen on 127.0.0.1:{port}: {cause}")]
    Listen { port: u16, cause: io::Error },
    #[error("another Agent Service is using {}", folder.display())]
    AlreadyRunning { folder: PathBuf },
    #[error("the sessions in {} have format {found}, which needs a newer version of this program", folder.display())]
    NewerFormat { folder: PathBuf, found: i64 },
    #[error("cannot keep sessions in {}: {cause}", folder.display())]
    Storage { folder: PathBuf, cause: String },
    #[error("[agents.{kind}] needs a program to run, such as `command = [\"program\", \"--acp\"]`")]
    NoCommand { kind: String },
}

impl StartError {
    pub(crate) fn storage(folder: &Path, cause: impl Display) -> Self {
        Self::Storage { folder: folder.to_owned(), cause: cause.to_string() }
    }
}

/// The tasks that own processes. Each ends its own when `stopping` is cancelled.
#[derive(Clone, Default)]
pub(crate) struct Background {
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Service {
    /// Opens the event log, ends whatever a killed service left running, and binds 127.0.0.1.
    ///
    /// Raises this process's limit on open files if the configured limits need more, and has glibc give large
    /// blocks of memory back to the system.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let Config {
            data,
            working_folder,
            port,
            token,
            approval_key,
            mut environment,
            settings,
            local_agents,
            tools,
            views,
            relay,
        } = config;
        let limits = settings.limits;
        #[cfg(unix)]
        make_room_for_files(&limits);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        return_large_blocks_when_freed();
        let listen = |cause| StartError::Listen { port, cause };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(listen)?;
        let address = listener.local_addr().map_err(listen)?;

        let made_token = (token.is_none() && !http::can_tell_owner()).then(random_secret);
        let token = token.or_else(|| made_token.clone());

        let store = Store::open(&data)?;
        if store.crashed() {
            agent::sweep(store.identity()).await;
        }
        for secret in token.iter().chain([&approval_key]) {
            let text = secret.expose_secret();
            environment.retain(|_, value| {
                *value != *text && *value != *format!("Bearer {text}") && !http::holds(value.as_encoded_bytes(), secret)
            });
        }
        let surroundings = Surroundings {
            owner: store.identity().to_owned(),
            environment,
            max_line_bytes: limits.max_line_bytes.get(),
            readers: Arc::default(),
        };
        let background = Background::default();
        let patience = limits.startup_seconds.duration();
        let catalog =
            Catalog::new(settings.agents, surroundings, working_folder.clone(), patience, background.clone())?
                .with_local(local_agents);
        let tool_access = tools.map(|tools| ToolAccess::new(tools, &format!("http://{address}"), relay));
        let sessions = Sessions::new(store, catalog, limits, working_folder, tool_access, background.clone());
        sessions.recover().await.map_err(|cause| StartError::storage(&data, cause))?;
        let api = Arc::new(http::Api::new(sessions, limits, token, approval_key, views));
        Ok(Self { listener, address, made_token, api, background, devices: None })
    }

    /// Where it listens, such as `http://127.0.0.1:8790`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The token that clients must send, if none was configured and this system cannot tell which user calls.
    pub fn made_token(&self) -> Option<&SecretString> {
        self.made_token.as_ref()
    }

    /// The token that clients must send, whether it was configured or made.
    pub fn token(&self) -> Option<&SecretString> {
        self.api.token.as_ref()
    }

    /// Hands `/devices`, and the routes under it, to whoever keeps this machine's paired devices.
    pub fn with_devices(self, devices: Arc<dyn Responder>) -> Self {
        Self { devices: Some(devices), ..self }
    }

    /// Serves until `stop` resolves, then ends every turn as interrupted and every process that an agent started.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { listener, api, background, devices, .. } = self;
        let connections = http::Connections::new(http::router(api.clone(), devices), api.token.is_some());
        api.sessions.catalog.warm_up();
        tokio::select! {
            () = stop => {}
            never = connections.accept(listener) => match never {},
            never = api.sessions.prune_regularly() => match never {},
        }
        background.stopping.cancel();
        background.tasks.close();
        background.tasks.wait().await;
        connections.close().await;
        api.sessions.store.close().await;
    }
}

/// An agent takes three pipes and a process handle, and a stream a socket. Some systems allow 256 files by default.
#[cfg(unix)]
fn make_room_for_files(limits: &crate::config::Limits) {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    let agents = u64::from(limits.max_concurrent_turns.get()).saturating_add(limits.max_idle_agents as u64);
    let wanted = agents.saturating_mul(4).saturating_add(u64::from(limits.max_streams.get()) + 256);
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < wanted
    {
        // If this fails, so does the turn or the connection that needs one file too many.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard);
    }
}

/// Once glibc has freed a large block, it serves blocks up to that size from its heaps, one for each thread, and keeps
/// them. A second long line from an agent would then take its memory on top of the first one's, and none would return.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "no safe wrapper of `mallopt` exists")]
fn return_large_blocks_when_freed() {
    use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};

    for (threshold, bytes) in [(M_MMAP_THRESHOLD, 1 << 20), (M_TRIM_THRESHOLD, 2 << 20)] {
        // SAFETY: it takes no pointer, and sets a number under the allocator's own lock.
        unsafe { mallopt(threshold, bytes) };
    }
}
