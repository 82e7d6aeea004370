//! Why there is no image.

/// A failure to read, build, scan or push. Its text is safe to print, and holds no secret that purser knows of.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct BuildError {
    /// What went wrong. The first line stands alone.
    pub message: String,
    /// What to do next.
    pub hint: String,
}

impl BuildError {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

/// Runs work that blocks on another thread, so that a server goes on answering.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, BuildError> + Send + 'static,
) -> Result<T, BuildError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| BuildError::new("reading a build's files stopped unexpectedly", "try again"))?
}
