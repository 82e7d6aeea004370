//! The variables whose values come from the deployed app: its secrets and its address.
//!
//! They are not known while the files are read, so each stands as a mark, whatever the environment or a file says.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use purser_core::{
    SecretName,
    spec::{is_address_variable, mark_of},
};
use purser_protocol::secrets::marks_as_secret;

#[derive(Default)]
pub(crate) struct Supplied {
    secrets: SecretNames,
    /// The values that env files give these variables, which are for development.
    ignored_values: RefCell<BTreeMap<String, BTreeSet<String>>>,
    /// The defaults in `${NAME:-default}`, which are for development too.
    ignored_defaults: RefCell<BTreeMap<String, BTreeSet<String>>>,
    /// Those that stand where they cannot be filled in.
    misplaced: RefCell<BTreeSet<String>>,
}

#[derive(Default)]
pub(crate) enum SecretNames {
    /// The files have not been read yet.
    #[default]
    Unknown,
    Declared(BTreeSet<SecretName>),
    /// Every name that sounds like a secret's, to see where each would go.
    Likely,
}

impl Supplied {
    pub(crate) fn new(secrets: SecretNames) -> Self {
        Self { secrets, ..Self::default() }
    }

    pub(crate) fn are_secrets_unknown(&self) -> bool {
        matches!(self.secrets, SecretNames::Unknown)
    }

    pub(crate) fn is_survey(&self) -> bool {
        matches!(self.secrets, SecretNames::Likely)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        is_address_variable(name)
            || match &self.secrets {
                SecretNames::Unknown => false,
                SecretNames::Declared(names) => names.contains(name),
                SecretNames::Likely => sounds_secret(name) && name.parse::<SecretName>().is_ok(),
            }
    }

    pub(crate) fn mark(&self, name: &str) -> Option<String> {
        self.has(name).then(|| mark_of(name))
    }

    pub(crate) fn ignore_value(&self, name: &str, value: String) {
        self.ignored_values.borrow_mut().entry(name.to_owned()).or_default().insert(value);
    }

    pub(crate) fn ignored_values(&self, name: &str) -> BTreeSet<String> {
        self.ignored_values.borrow().get(name).cloned().unwrap_or_default()
    }

    pub(crate) fn ignore_default(&self, name: &str, default: &str) {
        if self.has(name) && !default.contains('$') {
            self.ignored_defaults.borrow_mut().entry(name.to_owned()).or_default().insert(default.to_owned());
        }
    }

    /// What Docker Compose would give the variable: a value of an env file or the environment, or else a default.
    pub(crate) fn development_values(&self, name: &str, of_environment: Option<&String>) -> BTreeSet<String> {
        let mut values = self.ignored_values(name);
        values.extend(of_environment.cloned());
        if values.iter().all(String::is_empty) {
            values.extend(self.ignored_defaults.borrow().get(name).cloned().unwrap_or_default());
        }
        values.retain(|value| !value.is_empty());
        values
    }

    pub(crate) fn note_misplaced(&self, name: &str) {
        self.misplaced.borrow_mut().insert(name.to_owned());
    }

    pub(crate) fn is_misplaced(&self, name: &str) -> bool {
        self.misplaced.borrow().contains(name)
    }
}

/// The last word decides, since `TOKEN_EXPIRY` and `PASSWORD_FILE` are only about a secret.
pub(crate) fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let last = name.trim_end_matches("_BASE").rsplit('_').next().unwrap_or_default();
    marks_as_secret(last, "made-up-value") && !name.contains("PUBLIC") && !name.contains("PUBLISHABLE")
}
