//! Which of a lease's data a move can take along.

use purser_protocol::{chain::Lease, manifest::Service, text::clean};

use super::{LeaseHoldings, ServiceHoldings};
use crate::model::{
    DataFate, ServiceData, Volumes,
    launcher::{data_volumes, is_under},
};

impl LeaseHoldings {
    /// The volumes that are among `places`, which are those that the new lease backs up and has a disk for.
    ///
    /// Holding a service recreates its container, which empties a volume in memory. Replicas each have a volume of
    /// their own, and a container cannot tell which replica it is.
    pub(crate) fn volumes_to_carry(&self, lease: &Lease, places: &Volumes) -> Volumes {
        let mut carried = Volumes::new();
        for item in lease.items.iter().filter(|item| item.quantity == 1 && !self.is_provider_silent) {
            let name = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
            let Some((service, places)) = self.services.get(name).zip(places.get(name)) else { continue };
            let mut paths = data_volumes(service.image_volumes.iter().flatten());
            paths.retain(|path| places.contains(path));
            if service.has_disk != Some(false) && !paths.is_empty() {
                carried.insert(name.to_owned(), paths);
            }
        }
        carried
    }

    pub(crate) fn is_known_to_have_disk(&self, service: &str) -> bool {
        self.services.get(service).is_some_and(|service| service.has_disk == Some(true))
    }

    /// What is left behind when these volumes are carried.
    pub(crate) fn without(&self, carried: &Volumes, places: &Volumes) -> Self {
        let mut rest = self.clone();
        for (name, ServiceHoldings { named, image_volumes, .. }) in &mut rest.services {
            let Some(volumes) = image_volumes else { continue };
            let is_in = |path: &str, folders: &[String]| folders.iter().any(|folder| is_under(path, folder));
            let carried = carried.get(name).map_or(&[][..], Vec::as_slice);
            let places = places.get(name).map_or(&[][..], Vec::as_slice);
            volumes.retain(|path| !is_in(path, carried) && !data_volumes([path].into_iter()).is_empty());
            // A path that a file names holds nothing unless it lies in a volume.
            let left = Vec::from_iter(volumes.iter().cloned());
            named.retain(|path| is_in(path, &left) || !is_in(path, places));
        }
        rest
    }
}

pub(crate) fn carried_data(carried: &Volumes) -> impl Iterator<Item = ServiceData> {
    carried.iter().map(|(service, paths)| ServiceData {
        service: clean(service),
        folders: paths.iter().map(|path| clean(path)).collect(),
        fate: DataFate::Kept,
    })
}
