//! Each of purser's operations, declared once: its arguments, its result, its effect and its text.
//!
//! A host turns its input into a [`Call`], with [`grammar`] for a command line or [`from_json`] for an object. It runs
//! the call in a [`Context`], which holds all that differs between hosts, and shows the [`Answer`] or the [`Failure`].
//!
//! To add an operation, write a file in `operations/` and name it in [`operations::visit_all`].

mod advice;
pub mod arguments;
#[cfg(not(target_arch = "wasm32"))]
mod building;
mod call;
mod context;
mod dialect;
mod failure;
#[cfg(not(target_arch = "wasm32"))]
mod folder;
pub mod grammar;
mod host;
mod json;
mod names;
mod operation;
pub mod operations;
mod templates;
pub mod text;
mod warning_host;

pub use call::{Answer, Call, perform};
pub use context::Context;
pub use dialect::{Argument, Chore, Dialect, Suggestion};
pub use failure::{Ending, Failure};
#[cfg(not(target_arch = "wasm32"))]
pub use folder::{Draft, Folder, Source, SourceSlot};
pub use host::Host;
pub use json::{argument_schema, from_json, read_arguments};
pub use operation::{Declaration, Effect, JournalUse, Operation, Sendable, Visitor};
#[cfg(not(target_arch = "wasm32"))]
pub use templates::write_template_files;
pub use templates::{Template, TemplateCard};
pub use warning_host::WarningHost;
