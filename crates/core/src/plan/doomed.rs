//! Manifests that a provider takes, and that then cost a failure or can never be changed.

use purser_protocol::manifest::{Format, FredPolicy, MAX_UPDATE_BYTES, Problem, Service, child_path, read_as_fred};

use super::{ItemKind, PlannedItem};

/// What Linux lets one argument, or one `NAME=value`, hold.
const MAX_STRING_BYTES: usize = 131_071;

/// Why this manifest should not be sent, although it passes the provider's own rules.
pub(super) fn problems(manifest: &str, items: &[PlannedItem], policy: FredPolicy) -> Vec<Problem> {
    let Ok(parsed) = read_as_fred(manifest.as_bytes(), FredPolicy::V0_13) else { return Vec::new() };
    let mut problems = Vec::new();
    if manifest.len() > MAX_UPDATE_BYTES {
        let message = format!(
            "the manifest has {} bytes, and one over {MAX_UPDATE_BYTES} can never be sent as an update; move large values \
             into the image",
            manifest.len()
        );
        problems.push(Problem::new("", message));
    }
    for service in &parsed.services {
        let path = if parsed.format == Format::Stack { child_path("services", &service.name) } else { String::new() };
        problems.extend(unstartable(service, &path));
    }
    problems.extend(colliding_replicas(items, policy));
    problems
}

fn unstartable(service: &Service, path: &str) -> Vec<Problem> {
    let mut strings = Vec::new();
    for (name, value) in &service.env {
        strings.push((child_path(&child_path(path, "env"), name), name.len() + 1 + value.len(), value));
    }
    for (field, arguments) in [("command", &service.command), ("args", &service.args)] {
        for (index, argument) in arguments.iter().enumerate() {
            strings.push((format!("{}[{index}]", child_path(path, field)), argument.len(), argument));
        }
    }
    let problem = |(path, length, text): (String, usize, &String)| {
        if text.contains('\0') {
            Some(Problem::new(
                path,
                "no container can start with a NUL character here; encode the value, as with base64",
            ))
        } else if length > MAX_STRING_BYTES {
            let message = format!(
                "has {length} bytes, and no container can start with over {MAX_STRING_BYTES}; split it, or put it in the image"
            );
            Some(Problem::new(path, message))
        } else {
            None
        }
    };
    strings.into_iter().filter_map(problem).collect()
}

/// The replicas of `web` are called `web-0`, `web-1` and so on. On v0.13 a service of one replica has its own name too.
fn colliding_replicas(items: &[PlannedItem], policy: FredPolicy) -> Vec<Problem> {
    let compute = items.iter().filter(|item| item.kind == ItemKind::Compute);
    let services: Vec<_> = compute.filter_map(|item| Some((item.service_name.as_deref()?, item.quantity))).collect();
    let mut problems = Vec::new();
    for &(name, _) in services.iter().filter(|(_, quantity)| *quantity == 1 || policy != FredPolicy::V0_13) {
        let Some((parent, number)) = name.rsplit_once('-') else { continue };
        let Some(index) = number.parse::<u64>().ok().filter(|index| index.to_string() == number) else { continue };
        if services.iter().any(|&(other, replicas)| other == parent && replicas > 1 && index < replicas) {
            let message = format!(
                "a replica of `{parent}` has this name too, and only one of them would run; rename the service"
            );
            problems.push(Problem::new(child_path("services", name), message));
        }
    }
    problems
}
