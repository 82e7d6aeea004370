//! A spec's services, with the sizes that were found for them.

use indexmap::IndexSet;
use purser_protocol::{
    manifest::{Port, Service, path_segments},
    text::{clean, clean_to},
};

use super::wanted::WantedApp;
use crate::model::{
    ItemKind, PlannedItem, PlannedPort, PlannedService, launcher::ServiceLaunch, may_speak_http, spec::ServiceView,
};

/// A registry chooses an image's `VOLUME`s, so there can be any number.
const MAX_DATA_FOLDERS: usize = 16;

pub(super) fn planned_services(wanted: &WantedApp, items: &[PlannedItem]) -> Vec<PlannedService> {
    let launches = ServiceLaunch::all(&wanted.plain_manifest());
    let planned = |service: ServiceView| {
        let item = items.iter().find(|item| item.kind == ItemKind::Compute && item.service_name == service.name)?;
        let name = service.name.as_deref().unwrap_or(Service::SINGLE_NAME);
        let has_domain = service.name.as_deref() == wanted.spec.service_name();
        let folders = service.volumes.iter().cloned().chain(wanted.image_volumes(name));
        let folders: IndexSet<_> = folders.map(|folder| format!("/{}", path_segments(&folder).join("/"))).collect();
        let mounts =
            launches.iter().filter(|launch| launch.service.name == name).flat_map(|launch| launch.wishes.mounts());
        Some(PlannedService {
            files: mounts.map(|(path, _)| clean_to(path, 400)).collect(),
            name: clean(name),
            image: clean_to(&service.image, 400),
            size: clean(&item.sku.name),
            replicas: item.quantity,
            ports: service.ports.iter().filter_map(|key| planned_port(&service, key)).collect(),
            private_ports: service.expose.iter().map(|port| clean(port)).collect(),
            domain: if has_domain { wanted.spec.custom_domain().map(ToString::to_string) } else { None },
            data_folders: folders.iter().take(MAX_DATA_FOLDERS).map(|folder| clean_to(folder, 400)).collect(),
        })
    };
    wanted.spec.services().into_iter().filter_map(planned).collect()
}

fn planned_port(service: &ServiceView, key: &str) -> Option<PlannedPort> {
    let port = Port::parse(key, false)?;
    // Fred routes one TCP port of every service, whether or not any is marked `ingress`.
    let is_routed = service.ingress_port.as_deref() == Some(key);
    let is_https = is_routed && may_speak_http(Some(&service.image), port.number);
    Some(PlannedPort { port: port.number, protocol: port.protocol.as_str().to_owned(), is_https })
}
