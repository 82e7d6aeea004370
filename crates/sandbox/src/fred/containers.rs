//! Whether a provider takes a manifest, and which containers it makes of it.

use std::collections::HashMap;

use purser_protocol::{
    manifest::{self, ImageRef, Service},
    proto::billing::{Lease, LeaseItem},
};

use super::{Fred, workload::ManifestId};
use crate::world::World;

#[derive(Default)]
pub(super) struct App {
    /// In the order of their names, each with its number of replicas.
    pub(super) services: Vec<(Service, u64)>,
    /// The service and index of each container that is never made.
    shadowed: Vec<(String, u64)>,
}

/// Why a manifest is refused: all that the chain is told, and the detail that only an update's sender gets.
pub(super) struct Invalid {
    pub(super) reason: &'static str,
    pub(super) detail: String,
}

impl World<'_> {
    /// The app of a manifest that the provider has accepted.
    pub(super) fn app(&self, lease: &Lease, manifest: &ManifestId) -> App {
        App::read(self.fred_of(lease), lease, &self.manifest_bytes(manifest), |_| true).unwrap_or_default()
    }

    /// The app of a manifest, or why the provider refuses it.
    pub(super) fn admit_app(&self, lease: &Lease, bytes: &[u8]) -> Result<App, Invalid> {
        let further = &self.options.further_registries;
        App::read(self.fred_of(lease), lease, bytes, |image| {
            image.is_on_default_registry() || further.iter().any(|host| host == image.registry())
        })
    }
}

impl App {
    fn read(fred: Fred, lease: &Lease, bytes: &[u8], is_allowed: impl Fn(&ImageRef) -> bool) -> Result<Self, Invalid> {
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
        if let Some(image) = manifest.services.iter().filter_map(image).find(|image| !is_allowed(image)) {
            let detail = format!("image from registry {:?} is not allowed", image.registry());
            return Err(Invalid { reason: "image not allowed", detail });
        }
        let shadowed = shadowed(items);
        if let (Fred::Second, [(service, _), ..]) = (fred, shadowed.as_slice()) {
            return Err(invalid(format!("service {service:?} and another have a replica's name in common")));
        }
        services.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(Self { services, shadowed })
    }

    /// The indexes of a service's containers.
    pub(super) fn replicas(&self, service: &Service, count: u64) -> impl Iterator<Item = u64> {
        let is_made = |index: &u64| !self.shadowed.iter().any(|(name, lost)| *name == service.name && lost == index);
        (0..count).filter(is_made)
    }
}

/// Fred files the second replica of `web` as `web-1`, where a service of that name goes too. In v0.13 the later item's
/// container takes the earlier one's place, and nothing fails.
fn shadowed(items: &[LeaseItem]) -> Vec<(String, u64)> {
    let mut filed = HashMap::new();
    let mut shadowed = Vec::new();
    for item in items {
        let service = service_name(item);
        for index in 0..item.quantity {
            let name = if item.quantity > 1 { format!("{service}-{index}") } else { service.to_owned() };
            shadowed.extend(filed.insert(name, (service.to_owned(), index)));
        }
    }
    shadowed
}

pub(super) fn service_name(item: &LeaseItem) -> &str {
    if item.service_name.is_empty() { Service::SINGLE_NAME } else { &item.service_name }
}

pub(super) fn image(service: &Service) -> Option<ImageRef> {
    service.image.parse().ok()
}
