//! `blank-variable`: a value that the running app has would be lost, because its source is not set here.

use indexmap::IndexSet;
use purser_protocol::{
    manifest::{Service, shown_key},
    text::clean,
};

use super::services_of;
use crate::model::{
    Risk, RiskKind,
    spec::{AppSpec, Gap, GapPlace},
};

/// How many names one message lists.
const MAX_LISTED: usize = 8;

pub(super) fn risks(spec: &AppSpec, running: &[Service]) -> Vec<Risk> {
    let sources = &spec.origin().provenance.services;
    if running.is_empty() || sources.values().all(|source| source.gaps.is_empty() && source.absent_env_files.is_empty())
    {
        return Vec::new();
    }
    let mut risks = Vec::new();
    let services = services_of(spec);
    for new in &services {
        let Some(old) = predecessor(new, &services, running) else { continue };
        let Some(source) = sources.get(&new.name) else { continue };
        let service = clean(&new.name);

        let losses: Vec<_> = source.gaps.iter().filter(|gap| is_loss(gap, old, new)).collect();
        if !losses.is_empty() {
            let places = list(losses.iter().map(|gap| describe(&gap.place)));
            let unset = list(losses.iter().map(|gap| match &gap.source {
                Some(name) => format!("`{name}`"),
                None => "a word after a `$`".to_owned(),
            }));
            risks.push(RiskKind::BlankVariable.because(format!(
                "`{service}` would lose a value that it has now in {places}. Not set here: {unset}. \
                 Set that as it was, or set it to nothing if a blank is meant."
            )));
        }

        let removed = old.env.iter().filter(|(name, value)| !value.is_empty() && !new.env.contains_key(*name));
        let removed = list(removed.map(|(name, _)| format!("`{}`", shown_key(name))));
        if !source.absent_env_files.is_empty() && !removed.is_empty() {
            let files = list(source.absent_env_files.iter().map(|file| format!("`{file}`")));
            risks.push(RiskKind::BlankVariable.because(format!(
                "`{service}` would lose {removed}, which may have come from an env file that is missing here: {files}. \
                 Put that file back, or make an empty one if the loss is meant."
            )));
        }
    }
    risks
}

/// The running service of this name. For a new name, it is the removed service that has the most variables in common.
fn predecessor<'a>(new: &Service, services: &[Service], running: &'a [Service]) -> Option<&'a Service> {
    if let Some(old) = running.iter().find(|old| old.name == new.name) {
        return Some(old);
    }
    let removed = running.iter().filter(|old| services.iter().all(|service| service.name != old.name));
    let shared_variables = |old: &Service| old.env.keys().filter(|name| new.env.contains_key(*name)).count();
    removed.filter(|old| old.image == new.image || shared_variables(old) > 0).max_by_key(|old| shared_variables(old))
}

fn is_loss(gap: &Gap, old: &Service, new: &Service) -> bool {
    let before = text_at(&gap.place, old);
    let after = text_at(&gap.place, new);
    if before.is_empty() || before == after {
        return false;
    }
    // An optional variable may never have had a value, so an edit beside it is no loss.
    !gap.is_optional || lacks_one_piece(&after, &before)
}

/// Whether `shorter` is `longer` with one stretch taken out.
fn lacks_one_piece(shorter: &str, longer: &str) -> bool {
    let start = shorter.bytes().zip(longer.bytes()).take_while(|(one, other)| one == other).count();
    shorter.len() < longer.len() && longer.as_bytes().ends_with(&shorter.as_bytes()[start..])
}

fn text_at(place: &GapPlace, service: &Service) -> String {
    match place {
        GapPlace::Variable(name) => service.env.get(name).cloned().unwrap_or_default(),
        GapPlace::Entrypoint => service.command.join(" "),
        GapPlace::Command => service.args.join(" "),
        GapPlace::HealthCheck => service.health_check.as_ref().map(|check| check.test.join(" ")).unwrap_or_default(),
    }
}

fn describe(place: &GapPlace) -> String {
    match place {
        GapPlace::Variable(name) => format!("`{}`", shown_key(name)),
        GapPlace::Entrypoint => "its entrypoint".to_owned(),
        GapPlace::Command => "its command".to_owned(),
        GapPlace::HealthCheck => "its health check".to_owned(),
    }
}

fn list(entries: impl Iterator<Item = String>) -> String {
    let entries: IndexSet<_> = entries.collect();
    let mut shown: Vec<_> = entries.iter().take(MAX_LISTED).cloned().collect();
    if entries.len() > MAX_LISTED {
        shown.push(format!("and {} more", entries.len() - MAX_LISTED));
    }
    shown.join(", ")
}
