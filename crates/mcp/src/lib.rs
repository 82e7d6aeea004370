//! purser's operations as Model Context Protocol tools.
//!
//! The [`toolbox`] lists the tools, and a [`Tool`] reads a call's arguments; neither knows a transport. A [`Server`] puts
//! them on a byte stream, where an operation's questions become elicitation forms. For a client without forms it
//! leaves the call among the [`WaitingPlans`]. Nothing here reads the environment.
//!
//! Every operation is a tool with no code here. Only the tools that keep the names and shapes of the TypeScript servers
//! are written out, in `upstream/`.

// A deploy's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod connection;
mod dialect;
mod envelope;
mod reading_host;
mod result_schema;
mod server;
mod tool;
pub mod toolbox;
mod unfinished_work;
mod upstream;
mod waiting;

pub use connection::{Caller, Connected, Connection};
pub use dialect::ToolDialect;
pub use envelope::envelope;
pub use server::{PlanHandover, Server};
pub use tool::{Tool, ToolCall};
pub use unfinished_work::AskingAboutUnfinishedWork;
pub use waiting::{Claim, KeyfileMark, Listing, PlanId, WaitingPlan, WaitingPlans};
