//! Manifests that a provider takes, and that then cost a failure or can never be changed.

use purser_protocol::manifest::{Format, FredPolicy, MAX_UPDATE_BYTES, Problem, Service, child_path, read_as_fred};

use crate::model::spec::AppSpec;

/// What Linux lets one argument, or one `NAME=value`, hold.
const MAX_STRING_BYTES: usize = 131_071;

impl AppSpec {
    /// Why no new lease should be made for this spec, although its manifest passes the provider's own rules.
    #[doc(hidden)]
    pub fn problems_at_start(&self, policy: FredPolicy) -> Vec<Problem> {
        [problems_of_manifest(&self.manifest_json(self.name())), colliding_replicas(self, policy)].concat()
    }
}

/// Why this manifest should not be sent, although it passes the provider's own rules.
pub(crate) fn problems_of_manifest(manifest: &str) -> Vec<Problem> {
    let Ok(parsed) = read_as_fred(manifest.as_bytes(), FredPolicy::V0_13) else { return Vec::new() };
    let mut problems = Vec::new();
    if manifest.len() > MAX_UPDATE_BYTES {
        let fault = format!(
            "the manifest has {} bytes, and one over {MAX_UPDATE_BYTES} can never be sent as an update",
            manifest.len()
        );
        problems.push(Problem::with_remedy("", &fault, "move large values into the image"));
    }
    for service in &parsed.services {
        let path = if parsed.format == Format::Stack { child_path("services", &service.name) } else { String::new() };
        problems.extend(unstartable(service, &path));
    }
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
            let fault = "no container can start with a NUL character here";
            Some(Problem::with_remedy(path, fault, "encode the value, as with base64"))
        } else if length > MAX_STRING_BYTES {
            let fault = format!("has {length} bytes, and no container can start with over {MAX_STRING_BYTES}");
            Some(Problem::with_remedy(path, &fault, "split it, or put it in the image"))
        } else {
            None
        }
    };
    strings.into_iter().filter_map(problem).collect()
}

/// The replicas of `web` are called `web-0`, `web-1` and so on. On v0.13 a service of one replica has its own name too.
pub(crate) fn colliding_replicas(spec: &AppSpec, policy: FredPolicy) -> Vec<Problem> {
    let services = spec.services();
    let services: Vec<_> =
        services.iter().filter_map(|service| Some((service.name.as_deref()?, service.replicas))).collect();
    let mut problems = Vec::new();
    for &(name, _) in services.iter().filter(|(_, quantity)| *quantity == 1 || policy != FredPolicy::V0_13) {
        let Some((parent, number)) = name.rsplit_once('-') else { continue };
        let Some(index) = number.parse::<u64>().ok().filter(|index| index.to_string() == number) else { continue };
        if services.iter().any(|&(other, replicas)| other == parent && replicas > 1 && index < replicas) {
            let fault = format!("a replica of `{parent}` has this name too, and only one of them would run");
            problems.push(Problem::with_remedy(child_path("services", name), &fault, "rename the service"));
        }
    }
    problems
}
