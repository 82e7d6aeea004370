//! What a provider's reasons mean for the user.

use purser_protocol::{
    provider::FailureRecord,
    text::{clean, clean_to},
};

use super::remedy::{ASK_LATER, AdviceForLease, BUY_CREDIT, CHOOSE_SIZE, CLOSE, DEPLOY, RESTART, Remedy, SEE_LOGS};

pub(crate) const PULL_FAILED: &str = "ImagePullFailed";
pub(crate) const NO_CREDIT: &str = "credit exhausted";
pub(crate) const STORAGE_LOST: &str = "backend storage lost";
/// Fred v0.14 reports an image that it refuses to admit as one that it could not pull.
const PULL_REMEDY: &str = "correct the image's name and tag; it must be public. If it is, a Fred v0.14 provider may have \
    refused it for its size, its labels, or a `VOLUME` that is `/tmp`, lies inside another or ends in a slash";

/// The last failure in words, and what to do about it.
pub(crate) fn describe_failure(record: &FailureRecord) -> Option<(String, Remedy)> {
    let reason = record.reason.as_deref().filter(|reason| !reason.is_empty())?;
    let (text, steps) = failure_remedy(reason);
    let message = record.message.as_deref().filter(|message| !message.is_empty());
    let message = message.map(|message| format!(" ({})", clean_to(message, 300))).unwrap_or_default();
    Some((format!("{}{message}", clean(reason)), Remedy::new(text, steps)))
}

/// What to do about the reason that a provider gives for a failure.
pub(crate) fn failure_remedy(reason: &str) -> (&'static str, &'static [AdviceForLease]) {
    match reason {
        "ContainerExited" => (
            "read the logs; fix the command or configuration, or take a larger size if it ran out of memory",
            &[SEE_LOGS],
        ),
        PULL_FAILED => (PULL_REMEDY, &[]),
        "Internal" => ("restart the app; if this recurs, use another provider", &[RESTART]),
        "RestartFailed" => ("check the logs, then restart again", &[SEE_LOGS, RESTART]),
        "UpdateFailed" => {
            ("correct the app and deploy it again; do not close the lease, which may run the old version", &[DEPLOY])
        }
        "RestoreFailed" => ("restore into a new lease before the retained data expires", &[]),
        "VolumeCleanupExhausted" | "CleanupFailed" => {
            ("there is nothing for you to fix; give the operator the lease's id", &[])
        }
        "HealthCheckFailed" => ("fix the health check, or lengthen its `start_period`", &[]),
        "ContainerStartFailed" => ("fix the entrypoint (`command`)", &[]),
        "VolumeDeletePending" | "VolumeDeletionInProgress" => {
            ("wait: the provider is still deleting old volumes", &[ASK_LATER])
        }
        "BackendStorageLost" => {
            ("the data is gone; make sure that the lease is closed, and deploy again", &[CLOSE, DEPLOY])
        }
        _ => ("read the logs; if there are none, the container never started", &[SEE_LOGS]),
    }
}

/// Whether there was a failure that may have left logs. An image that was never pulled wrote none.
pub(crate) fn may_leave_logs(record: &FailureRecord) -> bool {
    record.reason.as_deref().is_some_and(|reason| !["", PULL_FAILED].contains(&reason))
}

/// What to do about the reason that the chain gives for a lease's end.
pub(crate) fn rejection_remedy(reason: &str) -> Option<Remedy> {
    let (text, steps): (_, &[AdviceForLease]) = match reason {
        "invalid manifest" | "validation error" => {
            ("the provider gives no detail; check the spec under this provider's policy, and remove any `storage`", &[])
        }
        "image not allowed" => {
            ("use an image from a registry that the provider allows, by default docker.io or ghcr.io", &[])
        }
        "invalid SKU" => ("choose another size: the provider does not run this one", &[CHOOSE_SIZE]),
        "image pull failed" => (PULL_REMEDY, &[]),
        "container exited during startup" => ("read the logs, fix the app and deploy again", &[SEE_LOGS, DEPLOY]),
        "container reported unhealthy" => {
            ("fix the health check, or lengthen its `start_period`, and deploy again", &[DEPLOY])
        }
        "callback timeout" => ("the start took too long; use a smaller image or another provider", &[]),
        NO_CREDIT => ("buy credit, then deploy again", &[BUY_CREDIT, DEPLOY]),
        STORAGE_LOST => ("the provider has lost the app's data; deploy again, and load your own backup", &[DEPLOY]),
        _ if kept_failing(reason) => {
            ("the app kept failing; read the logs, fix it and deploy again", &[SEE_LOGS, DEPLOY])
        }
        _ => return None,
    };
    Some(Remedy::new(text, steps))
}

/// What to do about the cause alone, for a closed lease whose app should be restored rather than deployed.
pub(crate) fn cause_remedy(reason: &str) -> Option<Remedy> {
    match reason {
        NO_CREDIT => Some(Remedy::new("buy credit", &[BUY_CREDIT])),
        _ if kept_failing(reason) => {
            Some(Remedy::new("the app kept failing, so find the cause in its logs", &[SEE_LOGS]))
        }
        _ => None,
    }
}

/// The words of Fred v0.13 and of v0.14.
fn kept_failing(reason: &str) -> bool {
    reason.starts_with("provision failed") || reason == "workload failed repeatedly"
}
