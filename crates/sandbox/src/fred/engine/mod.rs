//! Real containers, in Docker or Podman.
//!
//! The stored state says what should exist, and labels say what does. Nothing depends on a process's memory, so
//! whichever handle comes next finishes what a killed one began.

mod collect;
mod container;
mod duties;
mod health;
mod image;
mod launch;
mod layout;
mod local;
mod logs;
mod pull;
mod site;
mod tend;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use bollard::{API_DEFAULT_VERSION, Docker};
pub(crate) use tend::Tender;

/// Longer than the longest grace period that a container can have.
const REQUEST_SECONDS: u64 = 180;
const PING: Duration = Duration::from_secs(5);

/// A Docker or Podman that has answered on its socket. See [`Sandbox::open_with_engine`](crate::Sandbox).
#[derive(Clone)]
#[must_use]
pub struct Engine {
    docker: Docker,
    socket: String,
    listener: Arc<dyn Fn(&str) + Send + Sync>,
    remedy: fn(&str, &str) -> Option<String>,
}

/// Why an engine cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the container engine at {} cannot be used: {cause}", socket.display())]
pub struct EngineError {
    socket: PathBuf,
    cause: String,
}

impl Engine {
    /// The engine at a Unix socket or a Windows named pipe. This blocks for up to five seconds while it is asked.
    pub fn connect(socket: impl AsRef<Path>) -> Result<Self, EngineError> {
        let socket = socket.as_ref();
        let unusable = |cause: String| EngineError { socket: socket.to_owned(), cause };
        // A lease remembers its engine by this path, and links lead to one socket by several.
        let path = if cfg!(unix) { fs::canonicalize(socket) } else { Ok(socket.to_owned()) };
        let path = path.map_err(|error| unusable(error.to_string()))?;
        let path = path.to_str().ok_or_else(|| unusable("its path is not UTF-8".to_owned()))?;
        let docker = Docker::connect_with_socket(path, REQUEST_SECONDS, API_DEFAULT_VERSION)
            .map_err(|error| unusable(Trouble::from(error).to_string()))?;
        // The caller may be inside a runtime, whose own thread cannot run a second one.
        let ping = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(within(PING, async { Ok(docker.ping().await?) }))
        };
        let answer = thread::scope(|scope| scope.spawn(ping).join());
        answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|why| unusable(why.to_string()))?;
        Ok(Self { docker, socket: path.to_owned(), listener: Arc::new(|_| {}), remedy: |_, _| None })
    }

    /// Where it listens.
    pub fn socket(&self) -> &Path {
        Path::new(&self.socket)
    }

    /// Tells `listener` what a provider's API would not: a pull's progress, or why the engine failed. Each call is
    /// one line, with no control characters.
    pub fn on_notice(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Adds a hint to the notices about a failed update whose logs the provider withholds. `remedy` is given each
    /// container's name and log.
    pub fn with_remedies(self, remedy: fn(&str, &str) -> Option<String>) -> Self {
        Self { remedy, ..self }
    }

    fn say(&self, notice: impl AsRef<str>) {
        (self.listener)(&purser_protocol::text::clean_to(notice.as_ref(), 500));
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.socket).finish()
    }
}

/// Why a request to the engine came to nothing.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Refused(String),
    /// There was no answer. That says nothing about any container, so the work is tried again.
    #[error("{0}")]
    Unreachable(String),
}

impl From<bollard::errors::Error> for Trouble {
    fn from(error: bollard::errors::Error) -> Self {
        use bollard::errors::Error::{DockerResponseServerError, DockerStreamError};
        match error {
            DockerResponseServerError { status_code: 404, message } => Self::Absent(message),
            DockerResponseServerError { message, .. } | DockerStreamError { error: message } => Self::Refused(message),
            error => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl From<crate::SandboxError> for Trouble {
    fn from(error: crate::SandboxError) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// The engine's answer, or `None` if it has no such thing.
fn found<T>(answer: Result<T, impl Into<Trouble>>) -> Result<Option<T>, Trouble> {
    match answer.map_err(Into::into) {
        Err(Trouble::Absent(_)) => Ok(None),
        answer => answer.map(Some),
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Trouble>>) -> Result<T, Trouble> {
    let late = |_| Trouble::Unreachable(format!("no answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
