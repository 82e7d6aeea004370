//! What an operation is.

use purser_protocol::Shared;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Context, Failure, text::Screen};

/// One thing that purser does. The implementing type holds its arguments.
///
/// A field's comment is both its `--help` and its description in a schema, so it must suit every host.
pub trait Operation: clap::Args + clap::FromArgMatches + DeserializeOwned + JsonSchema + Shared + 'static {
    /// Its names and its effect.
    const DECLARATION: &'static Declaration;

    /// What it gives. The JSON form is the same in every host.
    type Output: Serialize + JsonSchema + Sendable;

    /// Does it. Questions and progress go to the context's host.
    fn run(&self, context: &Context<'_>) -> impl Future<Output = Result<Self::Output, Failure>> + Sendable;

    /// The result as a person reads it.
    fn text(&self, output: &Self::Output, context: &Context<'_>) -> Screen;

    /// What this call sets out to do, such as "Restart blog". It repeats no argument but a well-formed name.
    fn headline(&self) -> String {
        Self::DECLARATION.title.to_owned()
    }

    /// The amounts of credit that the arguments ask for. A host that approves by rule may buy this much and no more.
    fn stated_funding(&self) -> Vec<String> {
        Vec::new()
    }

    /// The addresses in a result that a browser can open.
    fn links(_output: &Self::Output) -> Vec<String> {
        Vec::new()
    }

    /// What went wrong although there is a result, as when only some of the work could be finished.
    fn trouble(_output: &Self::Output, _context: &Context<'_>) -> Option<Failure> {
        None
    }
}

/// What every host needs to know of an operation before it runs one.
#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    /// Its name where a program calls it, such as `set_domain`.
    pub name: &'static str,
    /// Its words on a command line, such as `domain set`.
    pub command: &'static str,
    /// What other tools call it. Whoever types one of these is led to `command`.
    pub other_commands: &'static [&'static str],
    /// A few words, such as "Restart an app".
    pub title: &'static str,
    /// One line, for a list of commands.
    pub summary: &'static str,
    /// What it does, for a reader who knows nothing of Manifest.
    pub description: &'static str,
    /// What it may change.
    pub effect: Effect,
    /// What it needs of the journal.
    pub journal: JournalUse,
    /// A purpose, and the command line that serves it, without the program's name.
    pub examples: &'static [(&'static str, &'static str)],
}

/// What an operation may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. It asks for no approval, and can be dropped at any moment.
    Reads,
    /// It asks first, and once it has begun it must be told to stop and never dropped.
    Changes {
        /// Whether it may pay a fee or buy credit.
        spends: bool,
        /// Whether it may end an app or take the place of what an app runs.
        destroys: bool,
        /// Whether a second call, after one that succeeded, changes nothing more.
        is_idempotent: bool,
    },
}

/// What an operation needs of the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalUse {
    /// It works without one.
    Unused,
    /// It reads or writes it.
    Kept,
    /// It ends an app, which is billed until then, so a host that can set a damaged journal aside does so first.
    KeptDespiteDamage,
}

/// Something that a host does for each operation, such as adding a command or a tool.
pub trait Visitor {
    /// Called once for each operation, in the order in which they are listed to users.
    fn visit<O: Operation>(&mut self);
}

/// `Send`, except on WebAssembly, whose hosts have one thread and values that are bound to it.
#[cfg(not(target_arch = "wasm32"))]
pub trait Sendable: Send {}
#[cfg(not(target_arch = "wasm32"))]
impl<T: Send> Sendable for T {}

/// `Send`, except on WebAssembly, whose hosts have one thread and values that are bound to it.
#[cfg(target_arch = "wasm32")]
pub trait Sendable {}
#[cfg(target_arch = "wasm32")]
impl<T> Sendable for T {}
