//! The first finding: whether the app runs, and if not, why and what to do.

use purser_protocol::{chain::LeaseState, manifest::FredPolicy, text::clean_to};

use super::{
    Examination, Finding, NO_CREDIT, Severity, Topic, cause_remedy, describe_failure, may_leave_logs, rejection_remedy,
    usual_death,
};
use crate::{
    failure_budget::{FailureBudget, Outlook},
    reachability::Reply,
    retention::Retention,
    view::{Condition, describe_stopped},
};

pub(super) fn diagnosis(seen: &Examination) -> Finding {
    match seen.lease.state {
        LeaseState::Active => of_active_lease(seen),
        LeaseState::Pending => of_pending_lease(seen),
        state if state.is_terminal() => of_ended_lease(seen),
        _ => say(Severity::Warning, "The lease is in a state that purser does not know.").remedy("ask again"),
    }
}

/// The last failure in words, and what to do about it. Where the logs show the exact change, that is the remedy.
pub(super) fn last_failure(seen: &Examination) -> Option<(String, String)> {
    let (failure, general_remedy) = describe_failure(seen.record()?)?;
    Some((failure, exact_remedy(seen).unwrap_or_else(|| general_remedy.to_owned())))
}

fn exact_remedy(seen: &Examination) -> Option<String> {
    let has_died = seen.record().is_some_and(may_leave_logs) && seen.lease.reason.as_deref() != Some(NO_CREDIT);
    if has_died { usual_death(&seen.logs(), seen.is_running()) } else { None }
}

fn say(severity: Severity, message: impl Into<String>) -> Finding {
    Finding::new(Topic::Diagnosis, severity, message)
}

fn of_active_lease(seen: &Examination) -> Finding {
    let condition = Condition::of(&seen.viewed);
    let label = condition.label();
    let (why, remedy) = last_failure(seen).unwrap_or(("no reason given".to_owned(), "read the logs".to_owned()));
    let down = match condition {
        Condition::Running => return of_running_app(seen),
        Condition::Unknown(fault) => {
            let message = format!("The lease is active and billed, but whether the app runs is unknown: {fault}.");
            return say(Severity::Warning, message)
                .remedy("ask again later, since the app may well be serving; do not close the lease on this evidence");
        }
        Condition::Absent => {
            return say(Severity::Error, "The app is billed, not running: the provider shows no containers for it.")
                .remedy("ask again in five minutes; if nothing has changed, close the lease and deploy again");
        }
        Condition::Changing(status) if last_failure(seen).is_none() => {
            return say(Severity::Warning, format!("The app is {status}.")).remedy("wait, and ask again");
        }
        Condition::Changing(status) => {
            return say(Severity::Warning, format!("The app is {status}, after {why}.")).remedy(remedy);
        }
        Condition::Unpulled if holds_an_unpullable_update(seen) => say(
            Severity::Error,
            "The last update's image could not be pulled. The old version may still be serving, but the provider \
             keeps trying the new one, which takes it down and in the end closes the lease.",
        )
        .remedy("`restart` the app now, which sends the last manifest that worked; do not close the lease"),
        Condition::Unpulled => {
            say(Severity::Error, format!("The app is billed, and its image could not be pulled: {why}.")).remedy(remedy)
        }
        Condition::Stopped { services, .. } => {
            say(Severity::Error, format!("The app is {label}: {}.", describe_stopped(&services)))
                .remedy("read the logs")
        }
        Condition::Failed(status) => {
            say(Severity::Error, format!("The app is {label}: it is {status}, after {why}.")).remedy(remedy)
        }
    };
    with_deadline(down, seen)
}

/// Adds what the provider's next sweep does to an app that is down.
fn with_deadline(finding: Finding, seen: &Examination) -> Finding {
    let Some(budget) = seen.view().and_then(|view| FailureBudget::of(view, seen.now)) else { return finding };
    let Some((deadline, restart)) = budget.describe() else { return finding };
    let fix = finding.remedy.unwrap_or_default();
    let remedy = match budget.outlook {
        _ if holds_an_unpullable_update(seen) => fix,
        Outlook::Closure => format!("{restart}; then {fix}"),
        _ => format!("{fix}; {restart}"),
    };
    say(finding.severity, format!("{} {deadline}", finding.message)).remedy(remedy)
}

/// Fred v0.13 stores an update before it knows that it works, and its sweeps then start that one.
fn holds_an_unpullable_update(seen: &Examination) -> bool {
    let is_unpulled =
        seen.view().is_some_and(|view| view.policy == FredPolicy::V0_13 && view.condition() == Condition::Unpulled);
    is_unpulled && seen.releases.len() > 1 && seen.last_release_failed()
}

fn of_running_app(seen: &Examination) -> Finding {
    if seen.last_release_failed() {
        let remedy = last_failure(seen).map(|(_, remedy)| remedy);
        return say(Severity::Warning, "The app is running, but as it was before: its last release failed.")
            .remedy(remedy.as_deref().unwrap_or("read the logs, fix the manifest and update again"));
    }
    for check in &seen.ports {
        if let Some((problem, remedy)) = check.problem() {
            let severity =
                if matches!(check.reply, Reply::Unanswered(_)) { Severity::Error } else { Severity::Warning };
            return say(severity, format!("The app's containers run, but {problem}.")).remedy(remedy);
        }
    }
    say(Severity::Note, "The app is running.")
}

fn of_pending_lease(seen: &Examination) -> Finding {
    match &seen.viewed {
        Ok(view) if !view.has_manifest() && view.provision.is_none() => {
            say(Severity::Error, "The lease is pending, and the provider has not been given its manifest.")
                .remedy("resume the deploy, or deploy the same spec again: either finishes this lease")
        }
        Ok(_) => say(Severity::Warning, "The lease is pending: the provider has yet to acknowledge it.")
            .remedy("wait; if it stays pending, close it and deploy again, perhaps on another provider"),
        Err(_) => say(Severity::Warning, "The lease is pending, and the provider may not have its manifest.")
            .remedy("when the provider answers again, resume the deploy; or close the lease and use another provider"),
    }
}

fn of_ended_lease(seen: &Examination) -> Finding {
    let state = seen.lease.state;
    let reason = seen.lease.reason.as_deref().map(|reason| clean_to(reason, 256));
    let message = match &reason {
        _ if state == LeaseState::Expired => "The lease expired: the provider did not start it in time.".to_owned(),
        Some(reason) => format!("The app is down, because its lease was {state}: {reason}."),
        None => format!("The app is down, because its lease was {state}."),
    };
    if let Some((data, restore)) = Retention::of(&seen.lease, &seen.viewed, seen.now).describe() {
        let first = exact_remedy(seen).or(reason.as_deref().and_then(cause_remedy).map(str::to_owned));
        let remedy = first.map_or(restore.to_owned(), |first| format!("{first}; {restore}"));
        return say(Severity::Error, format!("{message} {data}")).remedy(remedy);
    }
    let for_reason = reason.as_deref().and_then(rejection_remedy).unwrap_or("deploy again to run the app").to_owned();
    match state {
        LeaseState::Closed => say(Severity::Error, format!("{message} The provider holds no data for it."))
            .remedy(exact_remedy(seen).unwrap_or(for_reason)),
        LeaseState::Rejected => {
            say(Severity::Error, message).remedy(last_failure(seen).map_or(for_reason, |(_, remedy)| remedy))
        }
        _ => say(Severity::Error, message).remedy(for_reason),
    }
}
