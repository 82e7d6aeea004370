//! From what was read to what it means.

use jiff::SignedDuration;
use purser_protocol::{
    chain::LeaseState,
    manifest::Service,
    provider::Release,
    text::{clean, clean_to},
};

use super::{
    Finding, Severity, Topic,
    diagnosis::{diagnosis, last_failure},
    examine::Examination,
};
use crate::{
    flows::{AddressReply, PortCheck},
    model::{
        ASK_LATER, BUY_CREDIT, CREDIT_RUNS_OUT, DenomMap, Remedy, count_of, describe_runway, may_leave_logs,
        seconds_between,
    },
    plan::{
        AppCondition, FailureBudget, FailureOutlook, ProviderView, SWEEP_SECONDS, describe_failure_count,
        describe_stopped,
    },
};

pub(super) fn all(seen: &Examination, denoms: &DenomMap) -> Vec<Finding> {
    let mut findings = vec![diagnosis(seen), lease(seen), provider(seen)];
    findings.extend(containers(seen));
    findings.extend(seen.ports.iter().filter_map(|check| address(check, seen)));
    findings.extend([failures(seen), logs(seen), release(seen)].into_iter().flatten());
    if !seen.lease.state.is_terminal() {
        findings.extend(credit(seen, denoms));
        findings.extend(domains(seen));
    }
    findings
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
    Finding::new(Topic::Lease, Severity::Note, message)
}

fn provider(seen: &Examination) -> Finding {
    let fault = match (&seen.health, &seen.viewed) {
        (Some(Ok(health)), _) => {
            return match health.complaint() {
                None => Finding::new(Topic::Provider, Severity::Note, "It is healthy."),
                Some(complaint) => {
                    Finding::new(Topic::Provider, Severity::Warning, format!("It says that it is {complaint}."))
                }
            };
        }
        (Some(Err(fault)), _) | (None, Err(fault)) => fault.as_str(),
        (None, Ok(_)) => "it was not asked",
    };
    Finding::new(Topic::Provider, Severity::Warning, format!("Its health is unknown: {fault}."))
}

fn containers(seen: &Examination) -> Option<Finding> {
    let say = |severity, message: String| Finding::new(Topic::Containers, severity, message);
    let view = match &seen.viewed {
        Ok(view) => view,
        Err(fault) => return Some(say(Severity::Warning, format!("Their status is unknown: {fault}."))),
    };
    let status = view.provision.as_ref()?;
    if let AppCondition::Stopped { services, .. } = view.condition() {
        let message = format!("The provider still calls them {status}, but {}.", describe_stopped(&services));
        return Some(say(Severity::Error, message));
    }
    let Some((why, remedy)) = last_failure(seen) else {
        return Some(say(Severity::Note, format!("Their status is {status}.")));
    };
    let severity = if seen.is_running() { Severity::Warning } else { Severity::Error };
    Some(
        say(severity, format!("Their status is {status}. The last failure was {why}."))
            .with_remedy(&remedy, seen.lease.uuid),
    )
}

fn address(check: &PortCheck, seen: &Examination) -> Option<Finding> {
    let say = |severity, message: String| Finding::new(Topic::Address, severity, message);
    match (check.problem(), &check.reply) {
        (Some((problem, remedy)), AddressReply::Unanswered(_)) => {
            Some(say(Severity::Error, sentence(&problem)).with_remedy(&remedy, seen.lease.uuid))
        }
        (Some((problem, remedy)), _) => {
            Some(say(Severity::Warning, sentence(&problem)).with_remedy(&remedy, seen.lease.uuid))
        }
        (None, AddressReply::Answered(what)) => Some(say(Severity::Note, format!("{what}."))),
        (None, AddressReply::Unreached(what)) => Some(say(Severity::Warning, format!("{what}."))),
        (None, _) => None,
    }
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

fn failures(seen: &Examination) -> Option<Finding> {
    if seen.lease.state != LeaseState::Active {
        return None;
    }
    let view = seen.view()?;
    let budget = FailureBudget::of(view, seen.now)?;
    // What follows a crash is in the diagnosis.
    if budget.outlook == FailureOutlook::LastFailure {
        let (message, remedy) = budget.describe()?;
        return Some(Finding::new(Topic::Failures, Severity::Warning, message).with_remedy(&remedy, seen.lease.uuid));
    }
    let (message, needs_attention) = describe_failure_count(view, &budget);
    Some(Finding::new(Topic::Failures, if needs_attention { Severity::Warning } else { Severity::Note }, message))
}

fn logs(seen: &Examination) -> Option<Finding> {
    let say = |severity, message: String| Some(Finding::new(Topic::Logs, severity, message));
    match seen.logs.as_ref()? {
        Err(fault) => say(Severity::Warning, format!("They could not be read: {fault}.")),
        Ok(logs) if !logs.is_empty() => None,
        Ok(_) => {
            let has_failed = seen.record().is_some_and(may_leave_logs);
            let failed_at = seen.lease.ended_at.unwrap_or(seen.now);
            // A provider collects the logs of a failed start only at its next sweep.
            let wait = SWEEP_SECONDS.saturating_sub(seconds_between(failed_at, seen.now));
            if !has_failed || seen.is_running() || wait == 0 {
                return say(Severity::Note, "There are none.".into());
            }
            let then = seen.now.saturating_add(SignedDuration::from_secs(wait as i64)).ok()?;
            let message = "There are none yet: a provider collects them up to five minutes after a failed start.";
            let remedy = Remedy::new(format!("ask again in {}, at {then:.0}", minutes(wait)), &[ASK_LATER]);
            Some(say(Severity::Warning, message.into())?.with_remedy(&remedy, seen.lease.uuid))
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
    Some(Finding::new(
        Topic::Release,
        if seen.last_release_failed() { Severity::Warning } else { Severity::Note },
        message,
    ))
}

fn credit(seen: &Examination, denoms: &DenomMap) -> Vec<Finding> {
    let Some(lines) = &seen.credit else {
        return vec![Finding::new(Topic::Credit, Severity::Warning, "It could not be read.")];
    };
    let each = lines.iter().map(|line| {
        let runway = describe_runway(line.runway_seconds.unwrap_or(u64::MAX));
        let left = denoms.format(&line.left());
        let message =
            format!("{left} is left, which lasts {runway} for all of the wallet's apps. Then {CREDIT_RUNS_OUT}.");
        match line.is_low() {
            true => Finding::new(Topic::Credit, Severity::Warning, message)
                .with_remedy(&Remedy::new("buy credit", &[BUY_CREDIT]), seen.lease.uuid),
            false => Finding::new(Topic::Credit, Severity::Note, message),
        }
    });
    each.collect()
}

fn domains(seen: &Examination) -> impl Iterator<Item = Finding> {
    seen.lease.items.iter().filter_map(|item| {
        let domain = clean_to(item.custom_domain.as_deref()?, 253);
        let service = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
        let Some(connection) = seen.view().and_then(ProviderView::connection) else {
            let message = format!("{domain} needs a CNAME to the service's own name, known once it runs.");
            return Some(Finding::new(Topic::Domain, Severity::Note, message));
        };
        let (severity, message, remedy) = match connection.dns_target(service) {
            Some(target) => (
                Severity::Note,
                format!("{domain} needs a DNS record: CNAME {target}"),
                "make that record and wait a few minutes; for a bare domain, use an A record with that name's address",
            ),
            None => (
                Severity::Warning,
                format!("{domain} cannot be served: its service has no public name."),
                "the service needs a TCP port, and the provider needs ingress",
            ),
        };
        Some(Finding::new(Topic::Domain, severity, message).with_remedy(&Remedy::new(remedy, &[]), seen.lease.uuid))
    })
}

fn minutes(seconds: u64) -> String {
    count_of(usize::try_from(seconds.div_ceil(60)).unwrap_or(usize::MAX), "minute")
}
