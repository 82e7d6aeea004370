//! Calling an app by its name, in results and in the commands that they suggest.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use purser_core::spec::AppName;
use purser_protocol::LeaseUuid;

use super::Terminal;

#[derive(Default)]
pub(super) struct Names(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_lease: IndexMap<LeaseUuid, AppName>,
    /// The lease that the user's own word led to. Any other may share its name with a second lease.
    found_by_name: Option<LeaseUuid>,
}

impl Terminal {
    pub(crate) fn learn_name(&self, lease: LeaseUuid, name: Option<AppName>) {
        self.known().by_lease.extend(name.map(|name| (lease, name)));
    }

    pub(crate) fn learn_found_name(&self, lease: LeaseUuid, name: AppName) {
        self.learn_name(lease, Some(name));
        self.known().found_by_name = Some(lease);
    }

    /// The app's name, or else `lease ID`.
    pub(crate) fn app(&self, lease: LeaseUuid) -> String {
        self.known().by_lease.get(&lease).map_or_else(|| format!("lease {lease}"), ToString::to_string)
    }

    /// A command that acts on this very lease.
    pub(crate) fn command_on(&self, verb: &str, lease: LeaseUuid) -> String {
        let is_found_by_name = self.known().found_by_name == Some(lease);
        let app = if is_found_by_name { self.app(lease) } else { lease.to_string() };
        self.command(&format!("{verb} {app}"))
    }

    /// What a sentence calls the app after such a command.
    pub(super) fn app_or_it(&self, lease: LeaseUuid) -> String {
        self.known().by_lease.get(&lease).map_or_else(|| "it".to_owned(), ToString::to_string)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.names.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
