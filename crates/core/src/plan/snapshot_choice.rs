//! Which snapshots an app starts from, and which secrets go with them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    AppValues, BackupSnapshot, Error, ErrorKind, Remark, RemarkKind, SecretName, SecretValue, SnapshotChoice,
    find_snapshot,
};

/// What an app is asked to start from.
#[derive(Clone, Default)]
pub(crate) struct ChosenSnapshots {
    pub(crate) snapshots: Vec<BackupSnapshot>,
    /// The app's secrets, as those snapshots have them.
    pub(crate) secrets: BTreeMap<SecretName, SecretValue>,
}

/// The newest of each service.
///
/// A held lease may take its cold snapshot again long after its successor has moved on, so only the first counts.
pub(crate) fn last_snapshots(all: &[BackupSnapshot]) -> Vec<BackupSnapshot> {
    let mut holds = BTreeSet::new();
    let mut last = BTreeMap::new();
    for snapshot in all {
        if snapshot.tag.as_ref().is_none_or(|tag| holds.insert((tag, &snapshot.service))) {
            last.insert(&snapshot.service, snapshot);
        }
    }
    last.into_values().cloned().collect()
}

/// One for each service. Beside a named snapshot, the others are those of the same hold, or else the nearest in time.
pub(crate) fn choose_snapshots(all: &[BackupSnapshot], choice: &SnapshotChoice) -> Result<Vec<BackupSnapshot>, Error> {
    if all.is_empty() {
        return Err(Error::new(ErrorKind::NotRetained, "the backup has no snapshot of this app")
            .note("Each wallet and each app name has a repository of its own.")
            .hint("check the repository's address, the app's name and the wallet"));
    }
    let SnapshotChoice::Named(start) = choice else { return Ok(last_snapshots(all)) };
    let named = find_snapshot(all, start)?;
    let distance = |other: &&BackupSnapshot| {
        let is_of_same_hold = other.tag.is_some() && other.tag == named.tag;
        (other.id != named.id, !is_of_same_hold, other.taken_at.duration_since(named.taken_at).abs())
    };
    let services: BTreeSet<_> = all.iter().map(|snapshot| &snapshot.service).collect();
    let nearest = |service: &String| all.iter().filter(|other| other.service == *service).min_by_key(distance);
    Ok(services.into_iter().filter_map(nearest).cloned().collect())
}

impl ChosenSnapshots {
    /// Gives the secrets of the restored services the values that they had then, since a database keeps its password in
    /// its data. The backup's own credentials stay. `None` if that changes nothing.
    pub(crate) fn give_secrets_to(&self, values: &mut AppValues) -> Option<Remark> {
        let mut changed = Vec::new();
        for (name, value) in &self.secrets {
            let users = values.services_using(name.as_str());
            let is_of_data = self.snapshots.iter().any(|snapshot| users.contains(snapshot.service.as_str()));
            let is_credential = values.is_credential(name.as_str());
            if is_of_data && !is_credential && values.secret(name.as_str()).as_ref() != Some(value) {
                values.insert_secret(name.clone(), value.clone());
                changed.push(name.to_string());
            }
        }
        let message = format!("These secrets go back to their values of that time: {}.", changed.join(", "));
        (!changed.is_empty()).then(|| RemarkKind::DataMoves.saying(message))
    }
}
