//! Custom domains. Containers are given theirs as they are made, so a later change waits for a sweep to make them anew.

use purser_protocol::proto::billing::Lease;

use super::{
    containers::service_name,
    workload::{Domains, Workload},
};
use crate::{StartCause, world::World};

/// Those that the chain has.
pub(super) fn domains_of(lease: &Lease) -> Domains {
    let items = lease.items.iter().filter(|item| !item.custom_domain.is_empty());
    items.map(|item| (service_name(item).to_owned(), item.custom_domain.clone())).collect()
}

impl World<'_> {
    pub(super) fn plan_domains(&mut self, lease: &Lease, workload: &Workload) {
        if self.has_stale_domains(lease, workload) {
            self.plan_sweep(lease);
        }
    }

    pub(super) fn attach_domains(&mut self, lease: &Lease, workload: &mut Workload) {
        if self.has_stale_domains(lease, workload)
            && let Some(manifest) = workload.adopted_manifest()
        {
            self.end_streak_if_stable(workload);
            workload.attaching = Some(domains_of(lease));
            self.begin_release(lease, workload, &manifest, StartCause::Domain);
        }
    }

    pub(crate) fn routed_domains(&self, lease: &Lease, workload: &Workload) -> Vec<String> {
        let Some(manifest) = &workload.running else { return Vec::new() };
        if workload.domains.is_empty() || !self.has_ingress(lease) {
            return Vec::new();
        }
        let services = self.app(lease, manifest).services.into_iter();
        let public = services.filter(|(service, _)| service.ingress_port().is_some());
        public.filter_map(|(service, _)| workload.domains.get(&service.name).cloned()).collect()
    }

    fn has_stale_domains(&self, lease: &Lease, workload: &Workload) -> bool {
        workload.status.is_some() && workload.domains != domains_of(lease) && self.has_ingress(lease)
    }

    /// Real containers are run as by a provider that has none.
    fn has_ingress(&self, lease: &Lease) -> bool {
        self.run(&lease.uuid).is_none()
    }
}
