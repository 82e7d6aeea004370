//! How one manifest differs from another, without any value that may be secret.

use indexmap::IndexMap;
use purser_protocol::{
    manifest::{FredPolicy, Service, read_as_fred, shown_key},
    text::{clean, clean_to},
};

use crate::{
    images::{DeployedImage, IMAGE_LABEL},
    spec::{PROJECT_LABEL, VOLUMES_LABEL, shown_image},
};

/// How many names one line lists.
const MAX_LISTED: usize = 12;

/// The services of a manifest that a provider of any version would run.
pub(crate) fn services_of(manifest: &[u8]) -> Option<Vec<Service>> {
    Some(read_as_fred(manifest, FredPolicy::V0_13).ok()?.services)
}

/// Whether a provider would run the same thing. The order of keys, and defaults written out, make no difference.
pub(crate) fn is_same_manifest(old: &[u8], new: &[u8]) -> bool {
    old == new || changes(old, new).is_empty()
}

/// The paths that a service's spec expected to persist.
pub(crate) fn named_volumes(service: &Service) -> Vec<String> {
    service.labels.get(VOLUMES_LABEL).into_iter().flat_map(|paths| paths.split(':')).map(str::to_owned).collect()
}

/// One line for each difference.
pub(crate) fn changes(old: &[u8], new: &[u8]) -> Vec<String> {
    let (Some(before), Some(after)) = (services_of(old), services_of(new)) else {
        return Vec::from_iter((old != new).then(|| "the manifest changes".to_owned()));
    };
    let named = |all: &'_ [Service], name: &str| all.iter().position(|service| service.name == name);
    let removed = before.iter().filter(|service| named(&after, &service.name).is_none());
    let mut lines: Vec<_> = removed.map(|service| format!("{}: removed", clean(&service.name))).collect();
    for service in &after {
        let found = match named(&before, &service.name) {
            Some(index) => of_service(&before[index], service),
            None => vec![format!("added, with {}", image(service))],
        };
        lines.extend(found.into_iter().map(|change| format!("{}: {change}", clean(&service.name))));
    }
    lines
}

fn image(service: &Service) -> String {
    clean_to(&shown_image(&DeployedImage::of(service).name), 160)
}

fn of_image(old: &Service, new: &Service) -> Option<String> {
    let (was, now) = (DeployedImage::of(old), DeployedImage::of(new));
    if was.name != now.name {
        return Some(format!("image {} -> {}", image(old), image(new)));
    }
    let short = |image: &DeployedImage| {
        let digest = image.record.as_ref().map_or("", |record| record.digest.trim_start_matches("sha256:"));
        clean(&digest.chars().take(12).collect::<String>())
    };
    was.has_moved_to(now.record.as_ref())
        .then(|| format!("image {}, build {} -> {}", image(new), short(&was), short(&now)))
}

/// The labels that are not purser's own records.
fn labels(service: &Service) -> IndexMap<String, String> {
    let mut labels = service.labels.clone();
    labels.retain(|key, _| key != PROJECT_LABEL && key != IMAGE_LABEL);
    labels
}

fn of_service(old: &Service, new: &Service) -> Vec<String> {
    let mut lines = Vec::from_iter(of_image(old, new));
    let ports = |service: &Service| {
        let each =
            service.ports.iter().map(|port| (format!("{}/{}", port.number, port.protocol.as_str()), port.ingress));
        each.collect::<IndexMap<_, _>>()
    };
    let set = |entries: &[String]| entries.iter().map(|entry| (entry.clone(), ())).collect::<IndexMap<_, _>>();
    lines.extend(of_map("variables", &old.env, &new.env));
    lines.extend(of_map("public ports", &ports(old), &ports(new)));
    lines.extend(of_map("private ports", &set(&old.expose), &set(&new.expose)));
    lines.extend(of_map("tmpfs", &set(&old.tmpfs), &set(&new.tmpfs)));
    lines.extend(of_map("labels", &labels(old), &labels(new)));
    lines.extend(of_map("dependencies", &old.depends_on, &new.depends_on));
    // A command line or a health check can hold a password.
    let others = [
        ("entrypoint", old.command != new.command),
        ("arguments", old.args != new.args),
        ("user", old.user != new.user),
        ("health check", old.health_check != new.health_check),
        ("stop grace period", old.stop_grace_period != new.stop_grace_period),
        ("init", old.init != new.init),
    ];
    lines.extend(others.into_iter().filter(|(_, differs)| *differs).map(|(what, _)| format!("{what} changed")));
    lines
}

fn of_map<V: PartialEq>(what: &str, old: &IndexMap<String, V>, new: &IndexMap<String, V>) -> Vec<String> {
    let added = new.keys().filter(|key| !old.contains_key(*key)).collect();
    let changed = new.iter().filter(|(key, value)| old.get(*key).is_some_and(|was| was != *value));
    let removed = old.keys().filter(|key| !new.contains_key(*key)).collect();
    let groups: [(_, Vec<_>); 3] =
        [("added", added), ("changed", changed.map(|(key, _)| key).collect()), ("removed", removed)];
    let line = |(how, keys): (&str, Vec<&String>)| {
        let listed: Vec<_> = keys.iter().take(MAX_LISTED).map(|key| shown_key(key)).collect();
        let more =
            if keys.len() > MAX_LISTED { format!(" and {} more", keys.len() - MAX_LISTED) } else { String::new() };
        format!("{what} {how}: {}{more}", listed.join(", "))
    };
    groups.into_iter().filter(|(_, keys)| !keys.is_empty()).map(line).collect()
}
