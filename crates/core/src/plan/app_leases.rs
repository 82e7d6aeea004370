//! The open leases that are this app already, and what is to become of each.

use std::collections::HashMap;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{
    items,
    observed::{LeaseHoldings, LeaseIdentity, ProviderReleases, Snapshot},
    wanted::WantedApp,
};
use crate::{
    journal::MoveRole,
    model::{PlannedItem, Volumes},
};

#[derive(Default)]
pub(crate) struct AppLeases {
    pub(crate) kept: Option<KeptLease>,
    /// Leases of the same name that end once the kept one, or else a new one, runs.
    pub(crate) replaced: Vec<ReplacedLease>,
    /// Leases of which nobody can say which app they are.
    pub(crate) unknown: Vec<Lease>,
}

/// A lease that has the wanted services, sizes and replicas, which are fixed for its life.
pub(crate) struct KeptLease {
    pub(crate) lease: Lease,
    pub(crate) items: Vec<PlannedItem>,
    /// The manifest that it was created for, if that is the wanted one.
    pub(crate) first_manifest: Option<String>,
    /// Asked of the provider if it is active and has a name.
    pub(crate) deployed: Option<ProviderReleases>,
    pub(crate) holdings: Option<LeaseHoldings>,
}

pub(crate) struct ReplacedLease {
    pub(crate) lease: Lease,
    pub(crate) is_sized_as_wanted: bool,
    /// What it runs, or ran before it was held for a move, if its provider says.
    pub(crate) manifest: Option<Vec<u8>>,
    /// The number of its last good release.
    pub(crate) release: Option<u64>,
    /// Absent while it is pending.
    pub(crate) holdings: Option<LeaseHoldings>,
    pub(crate) deployed: Option<ProviderReleases>,
    pub(crate) role: Option<MoveRole>,
    /// The volumes that go to the new lease. They are not among `holdings`.
    pub(crate) carried: Volumes,
    /// What it alone has, if it is held for a lease on which the app has failed to start.
    pub(crate) left_behind: Option<LeaseHoldings>,
}

impl ReplacedLease {
    /// A lease whose provider has not been asked about it.
    pub(crate) fn new(lease: &Lease) -> Self {
        Self {
            lease: lease.clone(),
            is_sized_as_wanted: false,
            manifest: None,
            release: None,
            holdings: None,
            deployed: None,
            role: None,
            carried: Volumes::new(),
            left_behind: None,
        }
    }
}

impl AppLeases {
    /// A named app is deployed once. An unnamed spec may be deployed again beside a running copy, but a
    /// copy that is still pending, or that appeared after the approval, is the same work done elsewhere.
    ///
    /// None of `unfit` is kept, whatever its sizes.
    pub(crate) fn of(
        wanted: &WantedApp,
        seen: &Snapshot,
        identities: &HashMap<LeaseUuid, LeaseIdentity>,
        unfit: &[LeaseUuid],
    ) -> Self {
        let forms = wanted.first_manifests();
        let first_manifest =
            |lease: &Lease| forms.iter().find(|(hash, _)| lease.meta_hash == Some(*hash)).map(|(_, manifest)| manifest);
        let is_twin = |lease: &Lease| first_manifest(lease).is_some();
        let is_new = |lease: &Lease| wanted.known_twins.as_ref().is_some_and(|known| !known.contains(&lease.uuid));
        let is_this_app = |lease: &&Lease| match &wanted.name {
            Some(name) => is_twin(lease) || identities.get(&lease.uuid).and_then(LeaseIdentity::name) == Some(name),
            None => is_twin(lease) && (lease.state == LeaseState::Pending || is_new(lease)),
        };
        let (ours, others): (Vec<_>, Vec<_>) = seen.leases.iter().partition(is_this_app);
        // A pending lease takes only the manifest that it was made for. Of the rest, the oldest has the data.
        let usable = ours.iter().filter(|lease| lease.state == LeaseState::Active || is_twin(lease));
        let kept = usable
            .filter(|lease| !unfit.contains(&lease.uuid))
            .filter_map(|&lease| Some((lease, items::recognise(wanted, lease, seen).filter(|all| !all.is_empty())?)))
            .min_by_key(|(lease, _)| wanted.name.is_some() && lease.state != LeaseState::Active)
            .map(|(lease, items)| KeptLease {
                lease: lease.clone(),
                items,
                first_manifest: first_manifest(lease).cloned(),
                deployed: None,
                holdings: None,
            });
        let is_replaced =
            |lease: &&Lease| wanted.name.is_some() && kept.as_ref().is_none_or(|kept| kept.lease.uuid != lease.uuid);
        let predecessor = |lease: &Lease| ReplacedLease {
            is_sized_as_wanted: !unfit.contains(&lease.uuid) && items::recognise(wanted, lease, seen).is_some(),
            ..ReplacedLease::new(lease)
        };
        let unknown = others.into_iter().filter(|lease| identities.get(&lease.uuid) == Some(&LeaseIdentity::Unknown));
        Self {
            replaced: ours.into_iter().filter(is_replaced).map(predecessor).collect(),
            unknown: unknown.cloned().collect(),
            kept,
        }
    }

    /// What the app's leases run, as far as their providers have said.
    pub(crate) fn running_manifests(&self) -> Vec<Vec<u8>> {
        let kept = self.kept.iter().filter_map(|kept| Some(kept.deployed.as_ref()?.good()?.1));
        kept.chain(self.replaced.iter().filter_map(|old| old.manifest.clone())).collect()
    }

    pub(crate) fn replaces(&self, lease: LeaseUuid) -> bool {
        self.replaced.iter().any(|old| old.lease.uuid == lease)
    }
}
