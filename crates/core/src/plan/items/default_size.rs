//! The size of a service for which none is stated: the one that it runs on, else the cheapest that suits it.

use purser_protocol::{
    Amount, Denom, ProviderUuid, SkuUuid,
    chain::{Lease, LeaseState, Sku},
    manifest::Service,
    text::clean,
};

use super::{UnsizedItem, by_name, is_size};
use crate::{
    model::{
        Error, ErrorKind, Network, PWR,
        spec::{AppSpec, KnownImage, ServiceView},
    },
    plan::{app_leases::AppLeases, observed::Snapshot, wanted::WantedApp},
};

/// Whether a service needs disk.
pub(crate) fn keeps_data(wanted: &WantedApp, service: &ServiceView) -> bool {
    let known = service.image.parse().ok().and_then(|image| KnownImage::of(&image));
    let name = service.name.as_deref().unwrap_or(Service::SINGLE_NAME);
    !service.volumes.is_empty() || !wanted.image_volumes(name).is_empty() || known.is_some_and(KnownImage::keeps_data)
}

/// The SKU that a service has in the lease which is to be replaced. `service_count` is that of the new lease.
pub(crate) fn running_sku(app_leases: &AppLeases, service: Option<&str>, service_count: usize) -> Option<SkuUuid> {
    let name = service.unwrap_or(Service::SINGLE_NAME);
    match &running_lease(app_leases)?.items[..] {
        // An app's only service is still that service under a new name.
        [only] if service_count == 1 => Some(only.sku_uuid),
        items => {
            let namesake =
                items.iter().find(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME) == name);
            namesake.map(|item| item.sku_uuid)
        }
    }
}

fn running_lease(app_leases: &AppLeases) -> Option<&Lease> {
    app_leases.replaced.iter().map(|old| &old.lease).min_by_key(|lease| lease.state != LeaseState::Active)
}

pub(super) struct DefaultSizes<'a> {
    /// Its size is the one that a service gets when nothing speaks against it.
    pub(super) spec: &'a AppSpec,
    /// The provider that the spec names, or whose SKU it names by its id.
    pub(super) stated_provider: Option<ProviderUuid>,
    pub(super) slots: &'a [UnsizedItem],
    pub(super) offered: &'a [&'a Sku],
    pub(super) seen: &'a Snapshot,
    pub(super) app_leases: &'a AppLeases,
    pub(super) network: &'a Network,
}

impl<'a> DefaultSizes<'a> {
    /// The SKU that decides the provider. An app stays with its provider unless a stated size is not offered there.
    pub(super) fn anchor(&self) -> Result<&'a Sku, Error> {
        let stated: Vec<_> = self.slots.iter().filter_map(|slot| slot.size.as_deref()).collect();
        let offers_stated_sizes = |provider: &ProviderUuid| {
            stated
                .iter()
                .all(|size| self.offered.iter().any(|sku| is_size(sku, size) && sku.provider_uuid == *provider))
        };
        let running = running_lease(self.app_leases).map(|lease| lease.provider_uuid).filter(offers_stated_sizes);
        let provider = self.stated_provider.or(running);
        if let Some(size) = stated.first() {
            return by_name(self.offered, size, provider, &self.network.denoms);
        }
        // Fewer sizes suit a service with data, so such a service chooses the provider.
        let first = self.slots.iter().min_by_key(|slot| !slot.keeps_data).ok_or_else(nothing_on_offer)?;
        self.choose(first, provider, None)
    }

    /// A slot's SKU, from the provider of `anchor`.
    pub(super) fn beside(&self, anchor: &'a Sku, slot: &UnsizedItem) -> Result<&'a Sku, Error> {
        self.choose(slot, Some(anchor.provider_uuid), Some(anchor))
    }

    fn choose(
        &self,
        slot: &UnsizedItem,
        provider: Option<ProviderUuid>,
        anchor: Option<&'a Sku>,
    ) -> Result<&'a Sku, Error> {
        let mut choices = self.offered.to_vec();
        choices.retain(|sku| provider.is_none_or(|uuid| uuid == sku.provider_uuid));
        if let Some(running) = running_sku(self.app_leases, slot.service_name.as_deref(), self.slots.len()) {
            return self.keep(running, slot, &choices);
        }
        let best = choices.iter().copied().min_by_key(|sku| self.rank(sku, slot)).ok_or_else(nothing_on_offer)?;
        if best.name != self.spec.size() {
            return Ok(best);
        }
        // Anyone can offer a size under the default's name, so where several do, the user chooses among them.
        choices.retain(|sku| !slot.keeps_data || self.network.has_disk(sku) == self.network.has_disk(best));
        match anchor {
            Some(anchor) if anchor.name == best.name && choices.contains(&anchor) => Ok(anchor),
            _ => by_name(&choices, &best.name, provider, &self.network.denoms),
        }
    }

    /// The running SKU, or its namesake. Any other size could be too small for the service, or dearer than was meant.
    fn keep(&self, running: SkuUuid, slot: &UnsizedItem, choices: &[&'a Sku]) -> Result<&'a Sku, Error> {
        let name = self.seen.sku(running).map_or_else(|| running.to_string(), |sku| sku.name.clone());
        let same = choices.iter().find(|sku| sku.sku_uuid == running);
        if let Some(sku) = same.or_else(|| choices.iter().find(|sku| sku.name == name)) {
            return Ok(sku);
        }
        let service = clean(slot.service_name.as_deref().unwrap_or(Service::SINGLE_NAME));
        let size = clean(&name);
        let message = format!("`{service}` runs on `{size}`, which is not on offer for the app's new lease");
        Err(Error::new(ErrorKind::UnknownSize(size), message).hint("state a size for it, from the catalog"))
    }

    fn rank(&self, sku: &'a Sku, slot: &UnsizedItem) -> Rank<'a> {
        let disk = match self.network.has_disk(sku) {
            _ if !slot.keeps_data => Disk::Unneeded,
            Some(true) => Disk::Present,
            None => Disk::Unknown,
            Some(false) => Disk::Absent,
        };
        let price = sku.price.as_ref().zip(sku.billing_unit);
        Rank {
            is_for_storage: sku.name.to_ascii_lowercase().contains("storage"),
            disk,
            is_unusual: disk != Disk::Present && sku.name != self.spec.size(),
            is_unpriced: price.is_none(),
            is_in_other_token: price.is_none_or(|(price, _)| price.denom.as_str() != PWR),
            token: price.map(|(price, _)| &price.denom),
            per_day: price.map(|(price, unit)| &price.amount * unit.per_day()),
        }
    }
}

/// The least is chosen, and an earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    /// Such a size is meant for a lease's `storage` item, and not for running a service.
    is_for_storage: bool,
    disk: Disk,
    /// The usual default wins over a cheaper size, except among sizes that are chosen for their disk.
    is_unusual: bool,
    is_unpriced: bool,
    /// Prices in two tokens cannot be compared, and hosting is usually billed in PWR.
    is_in_other_token: bool,
    token: Option<&'a Denom>,
    per_day: Option<Amount>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Disk {
    Unneeded,
    Present,
    Unknown,
    Absent,
}

fn nothing_on_offer() -> Error {
    Error::new(ErrorKind::UnknownSize(String::new()), "no size is on offer for this app")
        .hint("check the network, and any provider that the app names, against the catalog")
}
