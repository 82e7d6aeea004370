//! What is known of an app's repository, and what a plan says of its backups.

use std::sync::{Arc, Mutex, PoisonError};

use purser_protocol::{
    manifest::Service,
    text::{clean, clean_to},
};

use super::{items::keeps_data, wanted::WantedApp};
use crate::model::{
    BackupRecord, BackupSnapshot, Difference, MAX_LOCATION_LETTERS, Plan, RemarkKind, Repository, Sign, Subject,
    describe_interval, list_briefly,
};

/// What one look at the app's repository has shown.
#[derive(Clone, Default)]
pub(crate) struct RepositoryLook {
    /// Oldest first.
    pub(crate) snapshots: Vec<BackupSnapshot>,
    /// `None` if it was not asked.
    pub(crate) exists: Option<bool>,
    /// Whether it is to be asked once the plan is approved.
    pub(crate) is_deferred: bool,
}

/// The last look of one call. Clones share it, since a look takes a second and a deploy plans several times.
#[derive(Clone, Default)]
pub(crate) struct LastRepositoryLook(Arc<Mutex<Option<(Repository, RepositoryLook)>>>);

impl LastRepositoryLook {
    pub(crate) fn get(&self, repository: &Repository) -> Option<RepositoryLook> {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.as_ref().filter(|(seen, _)| seen == repository).map(|(_, look)| look.clone())
    }

    pub(crate) fn set(&self, repository: Repository, look: RepositoryLook) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((repository, look));
    }
}

/// For a plan that sends the spec's manifest.
pub(crate) fn review_backups(wanted: &WantedApp, plan: &mut Plan) {
    let record = wanted.values.as_ref().and_then(|values| values.backup.as_ref());
    let mut with_data = wanted.spec.services();
    with_data.retain(|service| keeps_data(wanted, service));
    let names = |has_replicas: Option<bool>| -> Vec<_> {
        let chosen = with_data.iter().filter(|service| has_replicas.is_none_or(|has| has == (service.replicas > 1)));
        chosen.map(|service| clean(service.name.as_deref().unwrap_or(Service::SINGLE_NAME))).collect()
    };
    let Some(record) = record else {
        let services = list_briefly(&names(None));
        let remark = match wanted.spec.backup() {
            Some(_) => RemarkKind::Backup.saying("No snapshots are taken here, since the containers are simulated."),
            None if with_data.is_empty() || wanted.name.is_none() => return,
            None => {
                let key = if wanted.spec.is_stack() { "x-purser.backup" } else { "backup" };
                RemarkKind::NoBackup
                    .saying(format!("The data of {services} has no backup. Name a bucket under `{key}`."))
            }
        };
        return plan.remarks.push(remark);
    };
    let location = match wanted.values.as_ref().and_then(|values| values.repository()?.rclone_servers().pop()) {
        Some(server) => format!("{} on {server}", record.location),
        None => record.location.clone(),
    };
    match &wanted.repository_look {
        Some(RepositoryLook { exists: Some(false), .. }) => plan.remarks.push(RemarkKind::RepositoryCreated.saying(format!(
            "A new repository is created at {location}. If the app has snapshots already, `repository` is mistyped."
        ))),
        Some(RepositoryLook { is_deferred: true, .. }) => plan.remarks.push(RemarkKind::RepositoryCreated.saying(format!(
            "The app's data and secrets are backed up to {location}, which is checked after approval, and created if it \
             is missing."
        ))),
        _ => {}
    }
    if !names(Some(true)).is_empty() {
        plan.remarks.push(RemarkKind::NoBackup.saying(format!(
            "The data of {} has no backup, since each replica has volumes of its own. Keep one replica, or keep the \
             data in another service.",
            list_briefly(&names(Some(true)))
        )));
    }
    // A build's `VOLUME`s are not known before it is built, and a database's image may have none.
    let backed_up = wanted.launchers.backed_up_volumes();
    let mut unsaved = names(Some(false));
    unsaved.retain(|name| wanted.launchers.has_fitted(name) && !backed_up.contains_key(name));
    if !unsaved.is_empty() {
        let services = list_briefly(&unsaved);
        let message =
            format!("The data of {services} has no backup, since it is in no volume. Name its folder as one.");
        plan.remarks.push(RemarkKind::NoBackup.saying(message));
    }
    if !backed_up.is_empty() {
        let services = list_briefly(&Vec::from_iter(backed_up.into_keys()));
        plan.remarks.push(
            RemarkKind::Backup.saying(format!("Snapshots of {services} go to {location}: {}.", schedule(record))),
        );
    }
}

fn schedule(record: &BackupRecord) -> String {
    format!("every {}, {} kept", describe_interval(record.every_seconds), record.keep)
}

pub(super) fn backup_difference(before: Option<&BackupRecord>, after: Option<&BackupRecord>) -> Option<Difference> {
    let location = |record: &BackupRecord| clean_to(&record.location, MAX_LOCATION_LETTERS);
    let changed = Difference::of_app(Sign::Changed, Subject::Backup);
    match (before, after) {
        _ if before == after => None,
        (Some(old), Some(new)) if old.location != new.location => {
            Some(changed.with_values(location(old), location(new)))
        }
        (Some(old), Some(new)) if schedule(old) != schedule(new) => {
            Some(changed.with_values(schedule(old), schedule(new)))
        }
        (Some(_), Some(_)) => Some(changed),
        (Some(old), None) => Some(Difference { sign: Sign::Removed, before: Some(location(old)), ..changed }),
        (None, new) => Some(Difference { sign: Sign::Added, after: new.map(location), ..changed }),
    }
}
