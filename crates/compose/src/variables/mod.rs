//! The variables that a Compose file can read.

mod dotenv;
mod interpolate;
mod supplied;

use std::{collections::HashMap, path::Path, rc::Rc};

use purser_protocol::text::clean;

pub(crate) use dotenv::{Syntax, Variable, parse};
pub(crate) use interpolate::{Expanded, Lookup, Unset, expand};
pub(crate) use supplied::{SecretNames, Supplied, sounds_secret};

use crate::{
    disk::{self, ChosenBy, Entry, Text},
    import::Import,
};

/// The secrets of purser itself. A provider can read a manifest, so no file may put these in one.
pub(crate) const WITHHELD: [&str; 4] =
    ["COSMOS_MNEMONIC", "MANIFEST_KEY_PASSWORD", "PURSER_ACCOUNT_KEY", "PURSER_APPROVAL_KEY"];

/// How the names of purser's own settings start. The MCP server takes them from the `.env` that an app may share.
pub(crate) const OWN_PREFIXES: [&str; 3] = ["COSMOS_", "MANIFEST_", "PURSER_"];

/// Compose sets this itself, to the app's name.
pub(crate) const PROJECT_NAME: &str = "COMPOSE_PROJECT_NAME";

/// The request's variables, then those of each outer project's files, then those of its own.
#[derive(Default)]
pub(crate) struct Scope {
    outer: Option<Rc<Scope>>,
    own: HashMap<String, String>,
}

impl Scope {
    /// The value, whose name then counts as read.
    pub(crate) fn get(&self, import: &Import, name: &str) -> Option<String> {
        self.peek(import, name).inspect(|_| import.used_variable(clean(name)))
    }

    pub(crate) fn peek(&self, import: &Import, name: &str) -> Option<String> {
        let outer = match &self.outer {
            _ if WITHHELD.contains(&name) => return None,
            _ if import.supplied.has(name) => return import.supplied.mark(name),
            Some(outer) => outer.peek(import, name),
            None => import.request.variables.get(name).cloned(),
        };
        outer.or_else(|| self.own.get(name).cloned())
    }

    /// A variable that configures Compose, of which a blank one is unset.
    pub(crate) fn setting(&self, import: &Import, name: &str) -> Option<String> {
        self.get(import, name).filter(|value| !value.trim().is_empty())
    }

    pub(crate) fn with(self: Rc<Self>, own: HashMap<String, String>) -> Rc<Self> {
        Rc::new(Self { outer: Some(self), own })
    }

    /// Adds files of variables, of which later ones override earlier ones.
    pub(crate) fn with_files(self: Rc<Self>, import: &Import, files: impl IntoIterator<Item = Text>) -> Rc<Self> {
        let mut own = HashMap::new();
        for file in files {
            let variables =
                parse(import, &file, Syntax::Compose, &|name| self.get(import, name), &|name| own.get(name).cloned());
            own.extend(variables.into_iter().filter_map(|variable| Some((variable.name, variable.value?))));
        }
        self.with(own)
    }

    /// Adds a folder's `.env`, if it has one.
    pub(crate) fn with_dotenv(self: Rc<Self>, import: &Import, folder: &Path) -> Rc<Self> {
        let path = folder.join(".env");
        // Python's virtual environments are often called so.
        let exists = !matches!(disk::entry(import.request, &path), Entry::Absent | Entry::Folder)
            && !disk::is_withheld(&import.request.for_variables(), &path);
        self.with_files(import, exists.then(|| import.read_variables_or_report(&path, ChosenBy::File)).flatten())
    }
}

pub(crate) fn withheld(name: &str) -> String {
    format!("`{name}` is a secret of purser's own, which no provider may see; give the app a variable of another name")
}
