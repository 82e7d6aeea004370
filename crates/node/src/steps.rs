//! A flow's progress, a line at a time.

use purser_core::Progress;
use purser_protocol::text::clean;

/// Nothing for an event that a card or the outcome already shows.
pub(crate) fn describe(event: &Progress) -> Option<String> {
    Some(match event {
        Progress::UserConfirmed => "Approved".to_owned(),
        Progress::TransactionSent { transaction_hash, .. } => format!("Sent transaction {transaction_hash}"),
        Progress::LeaseCreated { lease_uuid, .. } => format!("Created lease {lease_uuid}"),
        Progress::ReleaseRequested { .. } => "Asked the provider for the change".to_owned(),
        Progress::ManifestUploaded { .. } => "The provider has the manifest".to_owned(),
        Progress::PollingForReadiness { provision_status: Some(status), .. } => {
            format!("Waiting for the app, which is {}", clean(status))
        }
        Progress::PollingForReadiness { .. } => "Waiting for the app".to_owned(),
        Progress::AppReadyConfirmed { .. } => "The app is running".to_owned(),
        Progress::Resuming { description, .. } => format!("Resuming the attempt to {description}"),
        Progress::Waiting { reason, .. } => format!("Waiting for {reason}"),
        Progress::Notice { message, .. } => format!("Note: {}", message.replace('\n', " ")),
        _ => return None,
    })
}
