//! Failures of the sandbox itself, as opposed to the refusals that it acts out.

use std::path::PathBuf;

/// Why the sandbox could not be opened, or a control had no effect.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// The state cannot be read or written.
    #[error("cannot use the sandbox's state in {}: {cause}", path.display())]
    #[non_exhaustive]
    Storage {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: String,
    },
    /// The file does not hold what the sandbox wrote.
    #[error("the sandbox's state in {} is damaged ({cause}); `purser sandbox reset` starts afresh", path.display())]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A later release wrote the state.
    #[error("{} has format {found}, and this purser reads up to {supported}; upgrade purser", path.display())]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format.
        found: u32,
        /// The newest format that this release knows.
        supported: u32,
    },
    /// Another process replaced the chain that this handle was opened on.
    #[error("the sandbox was reset while this command ran; run it again")]
    Reset,
    /// The system gave no random bytes for the wallet.
    #[error("cannot make the sandbox's wallet: {0}")]
    Entropy(String),
    /// The container engine did not do as it was asked.
    #[error("the container engine at {} failed: {cause}", socket.display())]
    #[non_exhaustive]
    Engine {
        /// Where it listens.
        socket: PathBuf,
        /// What it said.
        cause: String,
    },
    /// A control was asked for something that the network's rules do not allow.
    #[error("the sandbox refused: {0}")]
    Refused(String),
}
