//! purser's flows as Model Context Protocol tools.
//!
//! A [`Toolbox`] lists and calls the tools and knows no transport: its questions and progress go to the
//! [`DeployHooks`](purser_core::DeployHooks) of each [`Call`]. A [`Server`] puts one on a byte stream, where
//! the questions become elicitation forms. Nothing here reads the environment.

mod arguments;
mod envelope;
mod hooks;
mod server;
mod source;
mod spec;
mod tool;
mod toolbox;
mod tools;

pub use server::Server;
pub use tokio_util::sync::CancellationToken;
pub use tool::Tool;
pub use toolbox::{Call, Failure, Output, Toolbox};
