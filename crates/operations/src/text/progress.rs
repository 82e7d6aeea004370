//! A flow's progress, in words.

use purser_core::Progress;
use purser_protocol::{chain::LeaseState, manifest::Service, text::clean};

use super::{Detail, View};
use crate::advice::with_steps;

/// What to show of an event. Each text is one line, and begins in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Something is done, and perhaps the next thing has begun.
    Done {
        /// What is done.
        done: String,
        /// What is in hand now. It is soon over, so only a spinner shows it.
        next: Option<&'static str>,
    },
    /// The flow is waiting. The same wait is reported again and again.
    Waiting(String),
}

/// Nothing for an event that a plan or a result already shows.
pub fn describe_progress(event: &Progress, view: View<'_>) -> Option<Step> {
    let done = |done: String, next| Some(Step::Done { done, next });
    let either = |brief: &str, verbose: String| if view.detail == Detail::Verbose { verbose } else { brief.to_owned() };
    match event {
        Progress::TransactionSent { transaction_hash, .. } => done(
            either("sent the transaction", format!("sent transaction {transaction_hash}")),
            Some("waiting for a block"),
        ),
        Progress::LeaseCreated { lease_uuid, .. } => done(
            either("created the lease", format!("created lease {lease_uuid}")),
            Some("sending the manifest to the provider"),
        ),
        Progress::ManifestUploaded { .. } => done("the provider has the manifest".into(), Some("waiting for the app")),
        Progress::ReleaseRequested { .. } => {
            done("asked the provider for a new release".into(), Some("waiting for the release"))
        }
        Progress::PollingForReadiness { state, provision_status, services, .. } => {
            Some(Step::Waiting(match (state, provision_status) {
                (Some(LeaseState::Pending), Some(status)) if status == "ready" => {
                    "waiting for the provider to acknowledge the lease".to_owned()
                }
                (_, Some(status)) => format!("waiting for {} ({})", list_services(services), clean(status)),
                (Some(LeaseState::Pending), None) => {
                    format!("waiting for the provider to start {}", list_services(services))
                }
                _ => format!("waiting for {}", list_services(services)),
            }))
        }
        Progress::AppReadyConfirmed { .. } => done("the app is running".into(), None),
        Progress::Resuming { operation_id, description, .. } => done(
            either(
                &format!("resuming the attempt to {description}"),
                format!("resuming operation {operation_id}: {description}"),
            ),
            Some("finding out what became of it"),
        ),
        Progress::Waiting { reason, .. } => Some(Step::Waiting(format!("waiting for {reason}"))),
        Progress::Notice { message, advice, .. } => {
            done(with_steps(message, advice, view).lines().collect::<Vec<_>>().join(" "), None)
        }
        _ => None,
    }
}

fn list_services(services: &[String]) -> String {
    match services {
        [] => "the app".to_owned(),
        [only] if only == Service::SINGLE_NAME => "the app".to_owned(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}
