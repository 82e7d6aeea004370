//! Calling an app by its name, in results and in the commands that they suggest.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use purser_core::spec::AppName;
use purser_protocol::LeaseUuid;

use crate::{Context, Operation, Suggestion};

/// The names that one call has learnt.
#[derive(Default)]
pub(crate) struct Names(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_lease: IndexMap<LeaseUuid, AppName>,
    /// The lease that a name is known to lead to. Any other may share its name with a second lease.
    found_by_name: Option<LeaseUuid>,
}

impl Names {
    /// An operation on this very lease.
    pub(crate) fn suggest<O: Operation>(&self, lease: LeaseUuid) -> Suggestion {
        let is_found_by_name = self.known().found_by_name == Some(lease);
        let app = match self.name_of(lease) {
            Some(name) if is_found_by_name => name.to_string(),
            _ => lease.to_string(),
        };
        Suggestion::of::<O>().value("app", app)
    }

    /// What a sentence calls the app after a command that names it.
    pub(crate) fn name_or_it(&self, lease: LeaseUuid) -> String {
        self.name_of(lease).map_or_else(|| "it".to_owned(), |name| name.to_string())
    }

    fn name_of(&self, lease: LeaseUuid) -> Option<AppName> {
        self.known().by_lease.get(&lease).cloned()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context<'_> {
    /// Lets text call this lease's app by its name.
    pub fn learn_name(&self, lease: LeaseUuid, name: Option<AppName>) {
        self.names.known().by_lease.extend(name.map(|name| (lease, name)));
    }

    /// Lets suggested commands use the name too.
    pub(crate) fn learn_found_name(&self, lease: LeaseUuid, name: AppName) {
        self.learn_name(lease, Some(name));
        self.names.known().found_by_name = Some(lease);
    }

    /// Learns the name from the journal, which takes no request.
    pub(crate) async fn recall_name(&self, lease: LeaseUuid) {
        if self.names.name_of(lease).is_none() {
            self.learn_name(lease, self.purser.known_name(lease).await);
        }
    }

    /// The app's name, or else `lease ID`.
    pub fn app(&self, lease: LeaseUuid) -> String {
        self.names.name_of(lease).map_or_else(|| format!("lease {lease}"), |name| name.to_string())
    }

    /// How this host's user runs an operation on this very lease.
    pub fn command_on<O: Operation>(&self, lease: LeaseUuid) -> String {
        self.dialect.command(&self.names.suggest::<O>(lease))
    }

    /// How this host's user runs an operation with no arguments.
    pub fn command<O: Operation>(&self) -> String {
        self.dialect.command(&Suggestion::of::<O>())
    }
}
