//! Whether a provider takes a manifest, and what its simulated containers then do.

use purser_protocol::{
    manifest::{self, ImageRef, Service},
    proto::billing::{Lease, LeaseItem},
};

use super::{
    Fred,
    workload::{Failure, ManifestId},
};
use crate::{time::Nanos, world::World};

pub(super) const PULL_FAILED: &str = "ImagePullFailed";
pub(super) const EXITED: &str = "ContainerExited";

/// A lease's services in the order of their names, each with its number of replicas.
pub(super) struct App(pub(super) Vec<(Service, u64)>);

/// Why a manifest is refused: all that the chain is told, and the detail that only an update's sender gets.
pub(super) struct Invalid {
    pub(super) reason: &'static str,
    pub(super) detail: String,
}

impl World<'_> {
    /// The app of a manifest that the provider has accepted.
    pub(super) fn app(&self, lease: &Lease, manifest: &ManifestId) -> App {
        App::read(self.fred_of(lease), lease, &self.manifest_bytes(manifest)).unwrap_or(App(Vec::new()))
    }
}

impl App {
    pub(super) fn read(fred: Fred, lease: &Lease, bytes: &[u8]) -> Result<Self, Invalid> {
        let invalid = |detail| Invalid { reason: "invalid manifest", detail };
        let first = |problems: &[manifest::Problem]| {
            problems.first().map(|problem| format!("{}: {}", problem.path, problem.message))
        };
        let manifest = manifest::read_as_fred(bytes, fred.policy())
            .map_err(|problems| invalid(first(&problems).unwrap_or_default()))?;
        let mut items = lease.items.as_slice();
        if let (Fred::Second, [compute @ .., last]) = (fred, items)
            && !compute.is_empty()
            && (last.service_name.is_empty() || last.service_name == "storage" && manifest.service("storage").is_none())
        {
            items = compute;
        }
        let mut services = Vec::new();
        for service in &manifest.services {
            let item = items
                .iter()
                .find(|item| service_name(item) == service.name)
                .ok_or_else(|| invalid(format!("manifest service {:?} has no matching lease item", service.name)))?;
            services.push((service.clone(), item.quantity));
        }
        if let Some(problem) =
            first(&manifest.check_items(items.iter().map(|item| (&*item.service_name, item.quantity))))
        {
            return Err(invalid(problem));
        }
        if let Some(image) = manifest.services.iter().filter_map(image).find(|image| !image.is_on_default_registry()) {
            let detail = format!("image from registry {:?} is not allowed", image.registry());
            return Err(Invalid { reason: "image not allowed", detail });
        }
        services.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(Self(services))
    }

    /// An image tagged `absent` cannot be pulled, and the program `false` fails as a command or a health check.
    pub(super) fn start(&self, fred: Fred, now: Nanos) -> Result<(), Failure> {
        let any = |test: fn(&Service) -> bool| self.0.iter().any(|(service, _)| test(service));
        let (reason, message, logs) =
            if any(|service| image(service).is_some_and(|image| image.tag() == Some("absent"))) {
                (PULL_FAILED, "image pull failed", Vec::new())
            } else if any(exits) {
                (EXITED, "container exited during startup", self.logs(exits))
            } else if any(is_unhealthy) {
                let reason = if fred == Fred::First { EXITED } else { "HealthCheckFailed" };
                (reason, "container reported unhealthy", self.logs(|_| false))
            } else {
                return Ok(());
            };
        Err(Failure { reason: reason.into(), message: message.into(), at: now, logs })
    }

    /// Each container's name and output, given which services have died.
    pub(super) fn logs(&self, died: fn(&Service) -> bool) -> Vec<(String, String)> {
        let line = |service: &Service| {
            let end = if died(service) { "sandbox: the process exited with status 1\n" } else { "" };
            format!("sandbox: started a simulated container of {}\n{end}", service.image)
        };
        let replicas = self.0.iter().flat_map(|(service, count)| (0..*count).map(move |index| (service, index)));
        replicas.map(|(service, index)| (format!("{}/{index}", service.name), line(service))).collect()
    }
}

pub(super) fn service_name(item: &LeaseItem) -> &str {
    if item.service_name.is_empty() { Service::SINGLE_NAME } else { &item.service_name }
}

pub(super) fn image(service: &Service) -> Option<ImageRef> {
    service.image.parse().ok()
}

fn exits(service: &Service) -> bool {
    is_false(service.command.iter().chain(&service.args).next())
}

fn is_unhealthy(service: &Service) -> bool {
    service.health_check.as_ref().is_some_and(|check| is_false(check.test.get(1)))
}

fn is_false(program: Option<&String>) -> bool {
    program.is_some_and(|program| program.rsplit('/').next() == Some("false"))
}
