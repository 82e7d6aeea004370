//! The list of tools: each operation, under upstream's name and shape if it has one, and upstream's other tools.

use std::sync::LazyLock;

use purser_operations::{Failure, Operation, Visitor, operations};
use purser_protocol::text::{clean, nearest};

use crate::{Tool, upstream};

static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let mut listing = Listing { derived: Vec::new(), upstream: upstream::tools() };
    operations::visit_all(&mut listing);
    listing.derived.into_iter().chain(listing.upstream).collect()
});

struct Listing {
    derived: Vec<Tool>,
    upstream: Vec<Tool>,
}

impl Visitor for Listing {
    fn visit<O: Operation>(&mut self) {
        if !self.upstream.iter().any(|tool| tool.serves(O::DECLARATION)) {
            self.derived.push(Tool::of_operation::<O>());
        }
    }
}

/// Every tool.
pub fn tools() -> &'static [Tool] {
    &TOOLS
}

/// The tool of this name.
pub fn find(name: &str) -> Result<&'static Tool, Failure> {
    tools().iter().find(|tool| tool.name() == name).ok_or_else(|| {
        let failure = Failure::bad_input(format!("there is no tool `{}`", clean(name)));
        match meant_by(name) {
            Some(meant) => failure.hint(format!("did you mean `{meant}`?")),
            None => failure.hint("list the tools"),
        }
    })
}

/// A model that has read of the terminal may call an operation by the name that it has there.
fn meant_by(name: &str) -> Option<&'static str> {
    let mut declarations = operations::declarations().into_iter();
    match declarations.find(|operation| operation.name == name || operation.command == name) {
        Some(operation) => tools().iter().find(|tool| tool.serves(operation)).map(Tool::name),
        None => nearest(name, tools().iter().map(Tool::name)),
    }
}
