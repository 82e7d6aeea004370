//! Which of a lease's paths persist, and the record of their loss.

use std::collections::BTreeSet;

use purser_protocol::{manifest::clean_path, proto::billing::Lease};

use super::{
    containers::service_name,
    workload::{Images, Workload},
};
use crate::{LossCause, Volume, history::Happening, world::World};

impl World<'_> {
    pub(super) fn has_disk(&self, lease: &Lease, service: &str) -> bool {
        let item = lease.items.iter().find(|item| service_name(item) == service);
        item.is_some_and(|item| self.offer(&item.sku_uuid).disk)
    }

    /// Whether a service has files on the provider's disk. Those of a `VOLUME` that its image has dropped stay there.
    pub(super) fn is_stateful(&self, lease: &Lease, workload: &Workload, service: &str) -> bool {
        let may_be = workload.predates_volumes && workload.active_manifest().is_some() && self.has_disk(lease, service);
        may_be || workload.stateful.contains(service)
    }

    pub(super) fn has_files_on_disk(&self, lease: &Lease, workload: &Workload) -> bool {
        lease.items.iter().any(|item| self.is_stateful(lease, workload, service_name(item)))
    }

    /// Whether the app has data that its containers can reach.
    pub(crate) fn holds_data(&self, lease: &Lease, workload: &Workload) -> bool {
        let is_unrecorded = workload.predates_volumes && workload.images.is_empty();
        let has_volumes = !self.volumes(lease, &workload.images).is_empty();
        let has_data = if is_unrecorded { self.has_files_on_disk(lease, workload) } else { has_volumes };
        has_data && workload.restoring.is_none() && !workload.is_torn_down()
    }

    /// Gives a lease the volumes of the images that it now runs, and lists them.
    pub(super) fn mount_volumes(&mut self, lease: &Lease, workload: &mut Workload, images: Images) -> BTreeSet<Volume> {
        let mounted = self.volumes(lease, &images);
        let dropped = &self.volumes(lease, &workload.images) - &mounted;
        self.note_loss(lease, LossCause::Update, dropped);
        workload.stateful.extend(mounted.iter().map(|volume| volume.service.clone()));
        workload.images = images;
        mounted
    }

    pub(super) fn destroy_data(&mut self, lease: &Lease, workload: &mut Workload, cause: LossCause) {
        self.note_loss(lease, cause, self.volumes(lease, &workload.images));
        workload.images.clear();
        workload.stateful.clear();
        workload.predates_volumes = false;
    }

    /// On a size without disk, a `VOLUME` is a tmpfs.
    fn volumes(&self, lease: &Lease, images: &Images) -> BTreeSet<Volume> {
        let mut volumes = BTreeSet::new();
        for (service, image) in images {
            if !image.volumes.is_empty() && self.has_disk(lease, service) {
                volumes.extend(
                    image.volumes.iter().map(|path| Volume { service: service.clone(), path: clean_path(path) }),
                );
            }
        }
        volumes
    }

    fn note_loss(&mut self, lease: &Lease, cause: LossCause, volumes: BTreeSet<Volume>) {
        if !volumes.is_empty() {
            self.note(&lease.uuid, Happening::Lost(cause, volumes.into_iter().collect()));
        }
    }
}
