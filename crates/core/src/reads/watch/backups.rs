//! What a pass makes of each app's backups.

use purser_protocol::LeaseUuid;

use super::{
    WatchPass,
    apps::subject,
    event::{WatchEvent, WatchEventKind},
    memory::WatchProblem,
};
use crate::reads::{
    backups::{BackupState, may_have_backups, read_backup_status},
    overview::Overview,
    status::describe_with_remedy,
};

impl WatchPass<'_> {
    pub(super) async fn note_backups(&mut self, overview: &mut Overview) {
        for app in &mut overview.apps {
            let lease = app.status.app.lease_uuid;
            let provider = overview.providers.iter().find(|it| it.provider_uuid == app.status.app.provider_uuid);
            let read = match provider.filter(|_| app.viewed.as_ref().is_some_and(may_have_backups)) {
                Some(provider) => {
                    self.session.call.race(read_backup_status(self.session, lease, &provider.api_url)).await.ok()
                }
                None => app.status.running.then_some(None),
            };
            // A provider's silence, and an app that does not run, are alerts of their own.
            let Some(backup) = read else {
                self.unchecked.push(key_of(lease));
                continue;
            };
            app.status.add_backup(backup.clone());
            let Some(backup) = backup else { continue };
            let Some((what, why, remedy)) = backup.trouble() else { continue };
            let kind = match backup.state {
                BackupState::Failed => WatchEventKind::BackupFailed,
                BackupState::Late => WatchEventKind::BackupLate,
                _ => WatchEventKind::Unreachable,
            };
            let name = app.status.app.name.as_ref();
            let headline = format!("{} has a backup that {what}", subject(lease, name));
            let message = describe_with_remedy((format!("{headline}: {why}"), remedy));
            let event = WatchEvent::alarm(self.at, kind, message).about(lease, name);
            self.troubles.push(WatchProblem { key: key_of(lease), headline, event });
        }
    }
}

pub(super) fn key_of(lease: LeaseUuid) -> String {
    format!("backup:{lease}")
}
