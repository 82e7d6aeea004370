//! From what was read to what it means.

use jiff::SignedDuration;
use purser_protocol::{
    chain::LeaseState,
    manifest::{FredPolicy, Service},
    provider::{ProvisionStatus, Release},
    text::{clean, clean_to},
};

use super::{
    Examination, Finding, Severity, Topic, describe_failure, may_leave_logs, rejection_remedy,
    remedies::{NO_CREDIT, PULL_FAILED},
    usual_death,
};
use crate::{DenomMap, describe_runway, plan::count, runway::seconds_between};

/// How often a provider looks over its leases; only then does it collect the logs of a failed start.
const SWEEP_SECONDS: u64 = 300;
const FAILURES_ALLOWED: u64 = 3;

pub(super) fn all(seen: &Examination, denoms: &DenomMap) -> Vec<Finding> {
    let mut findings = vec![diagnosis(seen), lease(seen), provider(seen)];
    findings.extend([containers(seen), failures(seen), logs(seen), release(seen)].into_iter().flatten());
    // The exact change takes the place of general advice, unless it was the credit that ran out.
    let has_died = seen.record().is_some_and(may_leave_logs) && seen.lease.reason.as_deref() != Some(NO_CREDIT);
    if let Some(remedy) = usual_death(&seen.logs(), seen.is_running()).filter(|_| has_died) {
        let about_death = findings.iter_mut().filter(|it| matches!(it.topic, Topic::Diagnosis | Topic::Containers));
        about_death.filter(|it| it.severity > Severity::Note).for_each(|it| it.remedy = Some(remedy.clone()));
    }
    if !seen.lease.state.is_terminal() {
        findings.extend(credit(seen, denoms));
        findings.extend(domains(seen));
    }
    findings
}

fn finding(topic: Topic, severity: Severity, message: impl Into<String>) -> Finding {
    Finding { topic, severity, message: message.into(), remedy: None }
}

impl Finding {
    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

fn diagnosis(seen: &Examination) -> Finding {
    let say = |severity, message: String| finding(Topic::Diagnosis, severity, message);
    let failure = seen.record().and_then(describe_failure);
    let reason = seen.lease.reason.as_deref().map(|reason| clean_to(reason, 256));
    match (seen.lease.state, seen.provision_status(), &seen.status) {
        (LeaseState::Active, Some(ProvisionStatus::Ready), _) if seen.last_release_failed() => {
            say(Severity::Warning, "The app is running, but as it was before: its last release failed.".into())
                .remedy(failure.map_or("read the logs, fix the manifest and update again", |(_, remedy)| remedy))
        }
        (LeaseState::Active, Some(ProvisionStatus::Failed), _) if holds_an_unpullable_update(seen) => say(
            Severity::Error,
            "The last update's image could not be pulled. The old version may still be serving, but the provider \
             keeps trying the new one, which takes it down and in the end closes the lease."
                .into(),
        )
        .remedy("update it now with the last manifest that worked; do not close the lease"),
        (LeaseState::Active, Some(ProvisionStatus::Ready), _) => say(Severity::Note, "The app is running.".into()),
        (LeaseState::Active, None, Err(fault)) => say(
            Severity::Warning,
            format!("The lease is active and billed, but whether the app runs is unknown: {fault}."),
        )
        .remedy("ask again later; do not close the lease on this evidence"),
        (LeaseState::Active, None, _) => {
            say(Severity::Error, "The app is billed, not running: the provider shows no containers for it.".into())
                .remedy("ask again in five minutes; if nothing has changed, close the lease and deploy again")
        }
        (LeaseState::Active, Some(status @ ProvisionStatus::Changing(_)), _) if failure.is_none() => {
            say(Severity::Warning, format!("The app is {status}.")).remedy("wait, and ask again")
        }
        (LeaseState::Active, Some(status), _) => {
            let (why, remedy) = failure.unwrap_or(("no reason given".to_owned(), "read the logs"));
            say(Severity::Error, format!("The app is billed, not running: it is {status}, after {why}.")).remedy(remedy)
        }
        (LeaseState::Pending, _, Ok(Some(status))) if !status.payload_received && status.provision_status.is_none() => {
            say(Severity::Error, "The lease is pending, and the provider has not been given its manifest.".into())
                .remedy("resume the deploy, or deploy the same spec again: either finishes this lease")
        }
        (LeaseState::Pending, _, Err(_)) => {
            say(Severity::Warning, "The lease is pending, and the provider may not have its manifest.".into()).remedy(
                "when the provider answers again, resume the deploy; or close the lease and use another provider",
            )
        }
        (LeaseState::Pending, ..) => {
            say(Severity::Warning, "The lease is pending: the provider has yet to acknowledge it.".into())
                .remedy("wait; if it stays pending, close it and deploy again, perhaps on another provider")
        }
        (LeaseState::Expired, ..) => {
            say(Severity::Error, "The lease expired: the provider did not start it in time.".into())
                .remedy("deploy again")
        }
        (state, ..) if state.is_terminal() => {
            let why = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let remedy = failure.map(|(_, remedy)| remedy).filter(|_| state == LeaseState::Rejected);
            let remedy =
                remedy.or(reason.as_deref().and_then(rejection_remedy)).unwrap_or("deploy again to run the app");
            say(Severity::Error, format!("The app is down, because its lease was {state}{why}.")).remedy(remedy)
        }
        _ => say(Severity::Warning, "The lease is in a state that purser does not know.".into()).remedy("ask again"),
    }
}

/// Fred v0.13 stores an update before it knows that it works, and its sweeps then start that one.
fn holds_an_unpullable_update(seen: &Examination) -> bool {
    let could_not_pull = seen.record().is_some_and(|record| record.reason.as_deref() == Some(PULL_FAILED));
    seen.policy == FredPolicy::V0_13 && could_not_pull && seen.releases.len() > 1 && seen.last_release_failed()
}

fn lease(seen: &Examination) -> Finding {
    let lease = &seen.lease;
    let mut message = match lease.ended_at {
        Some(ended) => format!("It has been {} since {ended:.0}.", lease.state),
        None => format!("It is {}; it was created at {:.0}.", lease.state, lease.created_at),
    };
    if let Some(reason) = &lease.reason {
        message += &format!(" The reason given is: {}.", clean_to(reason, 256));
    }
    if let Some(timeout) = seen.pending_timeout {
        let left = timeout.saturating_sub(seconds_between(lease.created_at, seen.now));
        message += &format!(" It is not billed, and expires in {}.", minutes(left));
    }
    if let Some(until) = seen.record().and_then(|record| record.retained_until) {
        message += &format!(" The provider keeps its volumes until {until:.0}.");
    }
    finding(Topic::Lease, Severity::Note, message)
}

fn provider(seen: &Examination) -> Finding {
    match seen.health.as_ref().map(|health| health.complaint()) {
        Ok(None) => finding(Topic::Provider, Severity::Note, "It is healthy."),
        Ok(Some(complaint)) => finding(Topic::Provider, Severity::Warning, format!("It says that it is {complaint}.")),
        Err(fault) => finding(Topic::Provider, Severity::Warning, format!("Its health is unknown: {fault}.")),
    }
}

fn containers(seen: &Examination) -> Option<Finding> {
    let Some(status) = seen.provision_status() else {
        let fault = seen.status.as_ref().err()?;
        return Some(finding(Topic::Containers, Severity::Warning, format!("Their status is unknown: {fault}.")));
    };
    let Some((why, remedy)) = seen.record().and_then(describe_failure) else {
        return Some(finding(Topic::Containers, Severity::Note, format!("Their status is {status}.")));
    };
    let severity = if seen.is_running() { Severity::Warning } else { Severity::Error };
    Some(
        finding(Topic::Containers, severity, format!("Their status is {status}. The last failure was {why}."))
            .remedy(remedy),
    )
}

fn failures(seen: &Examination) -> Option<Finding> {
    let record = seen.record().filter(|_| seen.lease.state == LeaseState::Active)?;
    let (left, rule) = failures_left(record, seen.policy);
    let severity = if left == FAILURES_ALLOWED { Severity::Note } else { Severity::Warning };
    let left = count(usize::try_from(left).unwrap_or(0), "failure");
    let message =
        format!("{left} left before the provider closes the lease and destroys its data ({FAILURES_ALLOWED} {rule}).");
    Some(finding(Topic::Failures, severity, message))
}

/// How many more failures a provider allows a lease, and how it counts them.
pub(crate) fn failures_left(
    record: &purser_protocol::provider::FailureRecord,
    policy: FredPolicy,
) -> (u64, &'static str) {
    let (so_far, rule) = match &record.terminal_budget {
        Some(budget) => (budget.consecutive_failures, "in a row over 30 minutes"),
        None if policy == FredPolicy::V0_13 => (record.fail_count, "in all; the count never resets"),
        None => (0, "in a row over 30 minutes"),
    };
    (FAILURES_ALLOWED.saturating_sub(so_far), rule)
}

fn logs(seen: &Examination) -> Option<Finding> {
    let say = |severity, message: String| Some(finding(Topic::Logs, severity, message));
    match seen.raw_logs.as_ref()? {
        Err(fault) => say(Severity::Warning, format!("They could not be read: {fault}.")),
        Ok(_) if !seen.logs().is_empty() => None,
        Ok(_) => {
            let has_failed = seen.record().is_some_and(may_leave_logs);
            let failed_at = seen.lease.ended_at.unwrap_or(seen.now);
            let wait = SWEEP_SECONDS.saturating_sub(seconds_between(failed_at, seen.now));
            if !has_failed || seen.is_running() || wait == 0 {
                return say(Severity::Note, "There are none.".into());
            }
            let then = seen.now.saturating_add(SignedDuration::from_secs(wait as i64)).ok()?;
            let message = "There are none yet: a provider collects them up to five minutes after a failed start.";
            Some(
                say(Severity::Warning, message.into())?.remedy(format!("ask again in {}, at {then:.0}", minutes(wait))),
            )
        }
    }
}

fn release(seen: &Examination) -> Option<Finding> {
    let release = seen.releases.last()?;
    let when = release.created_at.map(|time| format!(", made at {time:.0}")).unwrap_or_default();
    let why = |release: &Release| {
        let why = release.message.as_ref().or(release.reason.as_ref());
        why.map(|why| format!(": {}", clean_to(why, 300))).unwrap_or_default()
    };
    let mut message = format!("Version {}{when}, is {}{}.", release.version, clean(&release.status), why(release));
    // After a failed update, the last release is the one that put the good manifest back.
    if let Some(failed) = seen.releases.iter().rev().nth(1).filter(|before| before.status == "failed") {
        message += &format!(" Before it, version {} failed{}.", failed.version, why(failed));
    }
    Some(finding(Topic::Release, if seen.last_release_failed() { Severity::Warning } else { Severity::Note }, message))
}

fn credit(seen: &Examination, denoms: &DenomMap) -> Vec<Finding> {
    let Some(lines) = &seen.credit else {
        return vec![finding(Topic::Credit, Severity::Warning, "It could not be read.")];
    };
    let each = lines.iter().map(|line| {
        let runway = describe_runway(line.runway_seconds.unwrap_or(u64::MAX));
        let message =
            format!("{} is left, which lasts {runway} for all of the wallet's apps.", denoms.format(&line.left()));
        match line.is_low() {
            true => finding(Topic::Credit, Severity::Warning, message)
                .remedy("buy credit, or the provider will close the lease"),
            false => finding(Topic::Credit, Severity::Note, message),
        }
    });
    each.collect()
}

fn domains(seen: &Examination) -> impl Iterator<Item = Finding> {
    seen.lease.items.iter().filter_map(|item| {
        let domain = clean_to(item.custom_domain.as_deref()?, 253);
        let service = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
        Some(match seen.connection.as_ref().map(|connection| connection.dns_target(service)) {
            Some(Some(target)) => finding(Topic::Domain, Severity::Note, format!("{domain} needs a DNS record: CNAME {target}"))
                .remedy("at the top of a zone, use an A record with that name's address; it is served minutes after it resolves"),
            Some(None) => finding(Topic::Domain, Severity::Warning, format!("{domain} cannot be served: its service has no public name."))
                .remedy("the service needs a TCP port, and the provider needs ingress"),
            None => finding(Topic::Domain, Severity::Note, format!("{domain} needs a CNAME to the service's own name, known once it runs.")),
        })
    })
}

fn minutes(seconds: u64) -> String {
    count(usize::try_from(seconds.div_ceil(60)).unwrap_or(usize::MAX), "minute")
}
