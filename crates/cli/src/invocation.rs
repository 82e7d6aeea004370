//! What every command starts from.

use purser_core::Purser;
use serde::Serialize;

use crate::{
    Globals,
    failure::Failure,
    home::Home,
    output,
    wiring::{self, Identity, Records},
};

pub(crate) struct Invocation {
    pub(crate) home: Home,
    pub(crate) globals: Globals,
}

impl Invocation {
    pub(crate) fn connect(&self, records: Records) -> Result<Purser, Failure> {
        wiring::connect(&self.home, &self.globals, records)
    }

    pub(crate) fn connect_as(&self, identity: Identity, records: Records) -> Result<Purser, Failure> {
        wiring::connect_as(identity, &self.home, &self.globals, records)
    }

    /// Prints a command's result, as JSON or for a person. Empty text prints nothing.
    pub(crate) fn print(&self, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.globals.json {
            return output::json(document);
        }
        let text = text();
        if text.is_empty() { Ok(()) } else { output::data(text) }
    }
}
