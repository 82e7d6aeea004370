//! The first finding: whether the app runs, and if not, why and what to do.

use purser_protocol::{chain::LeaseState, manifest::FredPolicy, text::clean_to};

use super::{Finding, Severity, Topic, examine::Examination};
use crate::{
    flows::AddressReply,
    model::{
        ASK_LATER, Advice, CLOSE, DEPLOY, NO_CREDIT, RESTART, RESUME, Remedy, SEE_LOGS, cause_remedy, describe_failure,
        may_leave_logs, rejection_remedy, usual_death,
    },
    plan::{AppCondition, FailureBudget, FailureOutlook, HELD_BACK, Retention, describe_stopped, remedy_for_held_app},
};

pub(super) fn diagnosis(seen: &Examination) -> Finding {
    let Diagnosis { severity, message, remedy } = match seen.lease.state {
        LeaseState::Active => of_active_lease(seen),
        LeaseState::Pending => of_pending_lease(seen),
        state if state.is_terminal() => of_ended_lease(seen),
        _ => warning("The lease is in a state that purser does not know.", Remedy::new("ask again", &[ASK_LATER])),
    };
    let mut finding = Finding::new(Topic::Diagnosis, severity, message);
    if let Some(remedy) = remedy {
        finding = finding.with_remedy(&remedy, seen.lease.uuid);
    }
    if let AppCondition::Stopped { services, .. } = AppCondition::of(&seen.viewed)
        && let [stopped] = &services[..]
    {
        for step in &mut finding.advice {
            if let Advice::SeeLogs { service, .. } = step {
                *service = Some(stopped.clone());
            }
        }
    }
    finding
}

struct Diagnosis {
    severity: Severity,
    message: String,
    remedy: Option<Remedy>,
}

fn warning(message: impl Into<String>, remedy: Remedy) -> Diagnosis {
    Diagnosis { severity: Severity::Warning, message: message.into(), remedy: Some(remedy) }
}

fn error(message: impl Into<String>, remedy: Remedy) -> Diagnosis {
    Diagnosis { severity: Severity::Error, message: message.into(), remedy: Some(remedy) }
}

/// The last failure in words, and what to do about it. Where the logs show the exact change, that is the remedy.
pub(super) fn last_failure(seen: &Examination) -> Option<(String, Remedy)> {
    let (failure, general_remedy) = describe_failure(seen.record()?)?;
    Some((failure, exact_remedy(seen).unwrap_or(general_remedy)))
}

fn exact_remedy(seen: &Examination) -> Option<Remedy> {
    let has_died = seen.record().is_some_and(may_leave_logs) && seen.lease.reason.as_deref() != Some(NO_CREDIT);
    if !has_died {
        return None;
    }
    Some(Remedy::new(usual_death(&seen.logs(), seen.is_running())?, &[]))
}

fn of_active_lease(seen: &Examination) -> Diagnosis {
    let condition = AppCondition::of(&seen.viewed);
    let label = condition.label();
    let read_the_logs = || Remedy::new("read the logs", &[SEE_LOGS]);
    let (why, remedy) = last_failure(seen).unwrap_or_else(|| ("no reason given".to_owned(), read_the_logs()));
    let (message, remedy) = match condition {
        AppCondition::Running => return of_running_app(seen),
        AppCondition::Unknown(fault) => {
            let message = format!("The lease is active and billed, but whether the app runs is unknown: {fault}.");
            let remedy = "ask again later, since the app may well be serving; do not close the lease on this evidence";
            return warning(message, Remedy::new(remedy, &[ASK_LATER]));
        }
        AppCondition::JobFailed(job) => {
            let message = format!("The app is billed, but {}. Nothing that waits for it runs.", job.describe());
            return error(message, job.remedy());
        }
        AppCondition::CrashLoop(restarts) => {
            let remedy = usual_death(&seen.logs(), false).map_or_else(read_the_logs, |exact| Remedy::new(exact, &[]));
            return error(format!("The app is billed, and keeps crashing: {}.", restarts.describe()), remedy);
        }
        AppCondition::Held => return error(format!("The app is billed, but {HELD_BACK}."), remedy_for_held_app()),
        AppCondition::Absent => {
            let message = "The app is billed, not running: the provider shows no containers for it.";
            let remedy = "ask again in five minutes; if nothing has changed, close the lease and deploy again";
            return error(message, Remedy::new(remedy, &[ASK_LATER, CLOSE, DEPLOY]));
        }
        AppCondition::Changing(status) if last_failure(seen).is_none() => {
            return warning(format!("The app is {status}."), Remedy::new("wait, and ask again", &[ASK_LATER]));
        }
        AppCondition::Changing(status) => return warning(format!("The app is {status}, after {why}."), remedy),
        AppCondition::Unpulled if holds_an_unpullable_update(seen) => {
            let message = "The last update's image could not be pulled. The old version may still be serving, but the \
                           provider keeps trying the new one, which takes it down and in the end closes the lease.";
            let remedy = "`restart` the app now, which sends the last manifest that worked; do not close the lease";
            (message.to_owned(), Remedy::new(remedy, &[RESTART]))
        }
        AppCondition::Unpulled => (format!("The app is billed, and its image could not be pulled: {why}."), remedy),
        AppCondition::Stopped { services, .. } => {
            (format!("The app is {label}: {}.", describe_stopped(&services)), read_the_logs())
        }
        AppCondition::Failed(status) => (format!("The app is {label}: it is {status}, after {why}."), remedy),
    };
    with_deadline(message, remedy, seen)
}

/// Adds what the provider's next sweep does to an app that is down.
fn with_deadline(message: String, fix: Remedy, seen: &Examination) -> Diagnosis {
    let Some(budget) = seen.view().and_then(|view| FailureBudget::of(view, seen.now)) else {
        return error(message, fix);
    };
    let Some((deadline, restart)) = budget.describe() else { return error(message, fix) };
    let remedy = match budget.outlook {
        _ if holds_an_unpullable_update(seen) => fix,
        FailureOutlook::Closure => restart.then(fix),
        _ => fix.and(restart),
    };
    error(format!("{message} {deadline}"), remedy)
}

/// Fred v0.13 stores an update before it knows that it works, and its sweeps then start that one.
fn holds_an_unpullable_update(seen: &Examination) -> bool {
    let is_unpulled =
        seen.view().is_some_and(|view| view.policy == FredPolicy::V0_13 && view.condition() == AppCondition::Unpulled);
    is_unpulled && seen.releases.len() > 1 && seen.last_release_failed()
}

fn of_running_app(seen: &Examination) -> Diagnosis {
    if seen.last_release_failed() {
        let remedy = match last_failure(seen) {
            Some((_, remedy)) => remedy,
            None => Remedy::new("read the logs, fix the manifest and update again", &[SEE_LOGS, DEPLOY]),
        };
        return warning("The app is running, but as it was before: its last release failed.", remedy);
    }
    if let Some(restarts) =
        seen.view().and_then(|view| view.launchers.restarts.iter().max_by_key(|restarts| restarts.last_at))
    {
        return warning(
            format!("The app is running, but {}.", restarts.describe()),
            Remedy::new("read the logs", &[SEE_LOGS]),
        );
    }
    for check in &seen.ports {
        if let Some((problem, remedy)) = check.problem() {
            let message = format!("The app's containers run, but {problem}.");
            return match check.reply {
                AddressReply::Unanswered(_) => error(message, remedy),
                _ => warning(message, remedy),
            };
        }
    }
    Diagnosis { severity: Severity::Note, message: "The app is running.".to_owned(), remedy: None }
}

fn of_pending_lease(seen: &Examination) -> Diagnosis {
    match &seen.viewed {
        Ok(view) if !view.has_manifest() && view.provision.is_none() => {
            let remedy = "resume the deploy, or deploy the same spec again: either finishes this lease";
            let message = "The lease is pending, and the provider has not been given its manifest.";
            error(message, Remedy::new(remedy, &[RESUME, DEPLOY]))
        }
        Ok(_) => {
            let remedy = "wait; if it stays pending, close it and deploy again, perhaps on another provider";
            let message = "The lease is pending: the provider has yet to acknowledge it.";
            warning(message, Remedy::new(remedy, &[ASK_LATER, CLOSE]))
        }
        Err(_) => {
            let remedy =
                "when the provider answers again, resume the deploy; or close the lease and use another provider";
            let message = "The lease is pending, and the provider may not have its manifest.";
            warning(message, Remedy::new(remedy, &[RESUME, CLOSE]))
        }
    }
}

fn of_ended_lease(seen: &Examination) -> Diagnosis {
    let state = seen.lease.state;
    let reason = seen.lease.reason.as_deref().map(|reason| clean_to(reason, 256));
    let message = match &reason {
        _ if state == LeaseState::Expired => "The lease expired: the provider did not start it in time.".to_owned(),
        Some(reason) => format!("The app is down, because its lease was {state}: {reason}."),
        None => format!("The app is down, because its lease was {state}."),
    };
    if let Some((data, restore)) = Retention::of(&seen.lease, &seen.viewed, seen.now).describe() {
        let remedy = match exact_remedy(seen).or(reason.as_deref().and_then(cause_remedy)) {
            Some(first) => first.and(restore),
            None => restore,
        };
        return error(format!("{message} {data}"), remedy);
    }
    let for_reason = reason.as_deref().and_then(rejection_remedy);
    let for_reason = for_reason.unwrap_or_else(|| Remedy::new("deploy again to run the app", &[DEPLOY]));
    match state {
        LeaseState::Closed => {
            error(format!("{message} The provider holds no data for it."), exact_remedy(seen).unwrap_or(for_reason))
        }
        LeaseState::Rejected => error(message, last_failure(seen).map_or(for_reason, |(_, remedy)| remedy)),
        _ => error(message, for_reason),
    }
}
