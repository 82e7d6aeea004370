//! purser's operations as Model Context Protocol tools.
//!
//! The [`toolbox`] lists the tools, and a [`Tool`] reads a call's arguments; neither knows a transport. A [`Server`] puts
//! them on a byte stream, where an operation's questions become elicitation forms. Nothing here reads the environment.
//!
//! Every operation is a tool with no code here. Only the tools that keep the names and shapes of the TypeScript servers
//! are written out, in `upstream/`.

mod connection;
mod dialect;
mod envelope;
mod reading_host;
mod result_schema;
mod server;
mod tool;
pub mod toolbox;
mod upstream;

pub use connection::{Caller, Connection};
pub use dialect::ToolDialect;
pub use envelope::envelope;
pub use server::Server;
pub use tool::{Tool, ToolCall};
