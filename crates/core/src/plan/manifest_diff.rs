//! How one manifest differs from another, without any value that may be secret.

use indexmap::IndexMap;
use purser_protocol::{
    manifest::{FredPolicy, Service, read_as_fred, shown_key},
    secrets::VALUES_LABEL,
    text::{clean, clean_to},
};

use super::values::add_secret_differences;
use crate::model::{
    DeployedImage, Difference, IMAGE_LABEL, Sign, Subject,
    launcher::{Wishes, is_launcher_variable, unwrapped},
    spec::{PROJECT_LABEL, UNDO_LABEL, VOLUMES_LABEL, shown_image},
};

/// The services of a manifest that a provider of any version would run, as they are without the launcher.
pub(crate) fn services_of(manifest: &[u8]) -> Option<Vec<Service>> {
    Some(read_as_fred(&unwrapped(manifest), FredPolicy::V0_13).ok()?.services)
}

/// Whether a provider would run the same thing. The order of keys, and defaults written out, make no difference.
pub(crate) fn is_same_manifest(old: &[u8], new: &[u8]) -> bool {
    old == new || manifest_differences(old, new).is_empty()
}

/// The paths that a service's spec expected to persist.
pub(super) fn named_volumes(service: &Service) -> Vec<String> {
    service.labels.get(VOLUMES_LABEL).into_iter().flat_map(|paths| paths.split(':')).map(str::to_owned).collect()
}

pub(crate) fn manifest_differences(old: &[u8], new: &[u8]) -> Vec<Difference> {
    let (Some(before), Some(after)) = (services_of(old), services_of(new)) else {
        return if old == new { Vec::new() } else { vec![Difference::of_app(Sign::Changed, Subject::Manifest)] };
    };
    let mut found = Vec::new();
    for service in before.iter().filter(|old| after.iter().all(|new| new.name != old.name)) {
        let removed = Difference::of_service(Sign::Removed, &service.name, Subject::Service);
        found.push(Difference { before: Some(image_of(service)), ..removed });
    }
    for service in &after {
        match before.iter().find(|old| old.name == service.name) {
            Some(old) => found.extend(of_service(old, service)),
            None => found.push(Difference::added_service(&service.name, image_of(service))),
        }
    }
    add_secret_differences(&before, &after, &mut found);
    found
}

/// An image's name as a [`Difference`] holds it.
pub(super) fn image_for_display(name: &str) -> String {
    clean_to(&shown_image(name), 160)
}

pub(crate) fn image_of(service: &Service) -> String {
    image_for_display(&DeployedImage::of(service).name)
}

fn of_image(old: &Service, new: &Service) -> Option<Difference> {
    let was = DeployedImage::of(old);
    let now = DeployedImage::of(new);
    let changed = |subject| Difference::of_service(Sign::Changed, &new.name, subject);
    if was.name != now.name {
        return Some(changed(Subject::Image).with_values(image_of(old), image_of(new)));
    }
    if !was.has_moved_to(now.record.as_ref()) {
        return None;
    }
    let short_digest = |image: &DeployedImage| {
        let digest = image.record.as_ref().map_or("", |record| record.digest.trim_start_matches("sha256:"));
        clean(&digest.chars().take(12).collect::<String>())
    };
    Some(changed(Subject::Build).with_key(image_of(new)).with_values(short_digest(&was), short_digest(&now)))
}

/// The labels that are not purser's own records.
fn labels(service: &Service) -> IndexMap<String, String> {
    let mut labels = service.labels.clone();
    labels.retain(|key, _| {
        ![PROJECT_LABEL, IMAGE_LABEL, UNDO_LABEL, VALUES_LABEL, VOLUMES_LABEL].contains(&key.as_str())
    });
    labels
}

/// The variables that are not the launcher's.
fn variables(service: &Service) -> IndexMap<String, String> {
    let mut variables = service.env.clone();
    variables.retain(|name, _| !is_launcher_variable(name));
    variables
}

fn of_service(old: &Service, new: &Service) -> Vec<Difference> {
    let name = &new.name;
    let ports = |service: &Service| {
        let each =
            service.ports.iter().map(|port| (format!("{}/{}", port.number, port.protocol.as_str()), port.ingress));
        each.collect::<IndexMap<_, _>>()
    };
    let set = |entries: &[String]| entries.iter().map(|entry| (entry.clone(), ())).collect::<IndexMap<_, _>>();
    let mut found = Vec::from_iter(of_image(old, new));
    found.extend(of_map(name, Subject::Variable, &variables(old), &variables(new)));
    found.extend(of_map(name, Subject::Port, &ports(old), &ports(new)));
    found.extend(of_map(name, Subject::PrivatePort, &set(&old.expose), &set(&new.expose)));
    found.extend(of_map(name, Subject::Volume, &set(&named_volumes(old)), &set(&named_volumes(new))));
    found.extend(of_map(name, Subject::Tmpfs, &set(&old.tmpfs), &set(&new.tmpfs)));
    found.extend(of_map(name, Subject::Label, &labels(old), &labels(new)));
    found.extend(of_map(name, Subject::Dependency, &old.depends_on, &new.depends_on));
    let wished = Wishes::of(old);
    let wishes = Wishes::of(new);
    found.extend(of_map(
        name,
        Subject::File,
        &wished.files.clone().into_iter().collect(),
        &wishes.files.clone().into_iter().collect(),
    ));
    // Jobs run in their order, so a place in it counts.
    let jobs = |wishes: &Wishes| wishes.jobs.iter().cloned().enumerate().map(|job| (job.1.name.clone(), job)).collect();
    found.extend(of_map(name, Subject::Job, &jobs(&wished), &jobs(&wishes)));
    // A command line or a health check can hold a password, so these are given without their values.
    let others = [
        (Subject::Entrypoint, old.command != new.command),
        (Subject::Arguments, old.args != new.args),
        (Subject::User, old.user != new.user),
        (Subject::HealthCheck, old.health_check != new.health_check),
        (Subject::StopGracePeriod, old.stop_grace_period != new.stop_grace_period),
        (Subject::Init, old.init != new.init),
        (Subject::WorkingFolder, wished.working_dir != wishes.working_dir),
        (Subject::Job, wished.job != wishes.job),
        (Subject::Hold, wished.hold() != wishes.hold()),
        (Subject::Supervision, wished.supervise != wishes.supervise),
    ];
    for (subject, differs) in others {
        if differs {
            found.push(Difference::of_service(Sign::Changed, name, subject));
        }
    }
    found
}

fn of_map<V: PartialEq>(
    service: &str,
    subject: Subject,
    old: &IndexMap<String, V>,
    new: &IndexMap<String, V>,
) -> Vec<Difference> {
    let added = new.keys().filter(|key| !old.contains_key(*key)).map(|key| (Sign::Added, key));
    let changed = new.iter().filter(|(key, value)| old.get(*key).is_some_and(|was| was != *value));
    let changed = changed.map(|(key, _)| (Sign::Changed, key));
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (Sign::Removed, key));
    let shown = |key: &str| if subject == Subject::File { clean_to(key, 400) } else { shown_key(key) };
    let keys = added.chain(changed).chain(removed);
    keys.map(|(sign, key)| Difference::of_service(sign, service, subject).with_key(shown(key))).collect()
}
