//! From a spec's sizes to the SKUs that are leased.

mod default_size;

use std::collections::BTreeSet;

use purser_protocol::{
    Coin, ProviderUuid, SkuUuid,
    chain::{BillingUnit, Lease, LeaseItem, Sku},
    text::{REDACTED, clean, nearest},
};

use default_size::DefaultSizes;
pub(crate) use default_size::{keeps_data, running_sku};

use super::{app_leases::AppLeases, observed::Snapshot, wanted::WantedApp};
use crate::model::{Client, DAY, DenomMap, Error, ErrorCircumstance, ErrorKind, ItemKind, PlannedItem, STORAGE};

/// An item before its SKU is known.
struct UnsizedItem {
    kind: ItemKind,
    /// `None` for the spec's own size.
    size: Option<String>,
    quantity: u64,
    service_name: Option<String>,
    keeps_data: bool,
}

fn slots(wanted: &WantedApp) -> Vec<UnsizedItem> {
    let compute = wanted.spec.services().into_iter().map(|service| UnsizedItem {
        kind: ItemKind::Compute,
        keeps_data: keeps_data(wanted, &service),
        size: service.size,
        quantity: service.replicas,
        service_name: service.name,
    });
    let storage = |size: &str| UnsizedItem {
        kind: ItemKind::Storage,
        size: Some(size.into()),
        quantity: 1,
        service_name: None,
        keeps_data: false,
    };
    compute.chain(wanted.spec.storage().map(storage)).collect()
}

/// The SKU that decides the provider, and the items.
pub(super) fn resolve(
    wanted: &WantedApp,
    seen: &Snapshot,
    app_leases: &AppLeases,
    client: &Client,
) -> Result<(Sku, Vec<PlannedItem>), Error> {
    find_skus(wanted, seen, app_leases, client).map_err(|error| match error.kind() {
        // A size that is on offer has a public name. Any other may be a secret that a model wants to see quoted.
        ErrorKind::UnknownSize(_) if wanted.spec.origin().provenance.has_withheld_size => {
            let message = "the app's sizes, of which a variable gives at least one, are not on offer from one provider";
            Error::new(ErrorKind::UnknownSize(REDACTED.to_owned()), message).hint("choose them from the catalog")
        }
        _ => error,
    })
}

fn find_skus(
    wanted: &WantedApp,
    seen: &Snapshot,
    app_leases: &AppLeases,
    client: &Client,
) -> Result<(Sku, Vec<PlannedItem>), Error> {
    let spec = &wanted.spec;
    let denoms = &client.network.denoms;
    let mut offered: Vec<_> = seen.skus.iter().filter(|sku| sku.active).collect();
    // A provider that takes no leases is no choice beside one that does. Alone, it blocks the plan with that reason.
    let takes_leases = |sku: &Sku| seen.provider(sku.provider_uuid).is_some_and(|provider| provider.active);
    let is_pinned = spec.sku_uuid().is_some() || spec.provider_uuid().is_some();
    let would_do = |sku: &Sku| !spec.has_stated_size() || is_size(sku, spec.size());
    if !is_pinned && offered.iter().any(|sku| would_do(sku) && takes_leases(sku)) {
        offered.retain(|sku| takes_leases(sku));
    }
    let slots = slots(wanted);
    // A size that is given by its id is on offer from one provider only, and all sizes must come from one.
    let sizes = slots.iter().map(|slot| slot.size.as_deref().unwrap_or(spec.size()));
    let mut ids = sizes.filter_map(|size| size.parse::<SkuUuid>().ok());
    let stated_provider = spec.provider_uuid().or_else(|| Some(seen.sku(ids.next()?)?.provider_uuid));
    let defaults = DefaultSizes {
        stated_provider,
        spec,
        slots: &slots,
        offered: &offered,
        seen,
        app_leases,
        network: &client.network,
    };
    let anchor = match spec.sku_uuid().or(wanted.pick) {
        Some(uuid) => by_uuid(&offered, uuid, spec.provider_uuid())?,
        None if spec.has_stated_size() => by_name(&offered, spec.size(), stated_provider, denoms)?,
        None => defaults.anchor()?,
    };
    let provider = anchor.provider_uuid;
    let mut items = Vec::new();
    for slot @ UnsizedItem { kind, size, quantity, service_name, .. } in &slots {
        let sku = match size {
            None if spec.has_stated_size() => anchor,
            None => defaults.beside(anchor, slot)?,
            Some(size) if !spec.has_stated_size() && is_size(anchor, size) => anchor,
            Some(size) => by_name(&offered, size, Some(provider), denoms).map_err(|error| {
                match kind {
                    ItemKind::Compute => error.detail("selection", "service").detail("service", service_name),
                    ItemKind::Storage => error
                        .detail("selection", "storage")
                        .detail("phase", if wanted.is_edited { "post_edit" } else { "initial" })
                        .detail("storage", clean(size))
                        .detail("providerUuid", provider),
                }
                .with_circumstance(ErrorCircumstance::SecondarySize)
            })?,
        };
        items.push(PlannedItem {
            kind: *kind,
            sku: sku.clone(),
            quantity: *quantity,
            service_name: service_name.clone(),
        });
    }
    if spec.storage().is_some() && items.iter().any(|item| item.service_name.as_deref() == Some(STORAGE)) {
        let error = Error::invalid("a service named `storage` would clash with the storage item of the same name");
        return Err(error.hint("rename the service, or remove `storage` from the spec"));
    }
    Ok((anchor.clone(), items))
}

/// The items of an open lease, at the prices that it pays, if they are what the spec asks for.
pub(super) fn recognise(wanted: &WantedApp, lease: &Lease, seen: &Snapshot) -> Option<Vec<PlannedItem>> {
    let item = |(slot, leased): (UnsizedItem, &LeaseItem)| {
        let mut sku = seen.sku(leased.sku_uuid)?.clone();
        let unit = *sku.billing_unit.get_or_insert(BillingUnit::Hour);
        let price = &leased.locked_price;
        sku.price = Some(Coin::new(&price.amount * (DAY / unit.per_day()), price.denom.clone()));
        let service_name = if slot.kind == ItemKind::Compute { leased.service_name.clone() } else { None };
        Some(PlannedItem { kind: slot.kind, sku, quantity: leased.quantity, service_name })
    };
    // The order of services in a file means nothing. A storage item is the last in both.
    let mut slots = slots(wanted);
    let place = |slot: &UnsizedItem| lease.items.iter().position(|leased| leased.service_name == slot.service_name);
    slots.sort_by_key(|slot| (slot.kind == ItemKind::Storage, place(slot)));
    let items: Vec<_> = slots.into_iter().zip(&lease.items).map(item).collect::<Option<_>>()?;
    (items.len() == lease.items.len() && wanted.is_sized_as(&items)).then_some(items)
}

impl WantedApp {
    /// Whether these items are an answer to the spec. Any size is, for a service whose size nobody stated.
    pub(crate) fn is_sized_as(&self, items: &[PlannedItem]) -> bool {
        let spec = &self.spec;
        let slots = slots(self);
        let fits = |(slot, item): (&UnsizedItem, &PlannedItem)| {
            let is_sized = match (&slot.size, spec.sku_uuid()) {
                (Some(size), _) => is_size(&item.sku, size),
                (None, Some(uuid)) => item.sku.sku_uuid == uuid,
                (None, None) => !spec.has_stated_size() || is_size(&item.sku, spec.size()),
            };
            is_sized
                && (slot.quantity, &slot.service_name) == (item.quantity, &item.service_name)
                && spec.provider_uuid().is_none_or(|uuid| uuid == item.sku.provider_uuid)
        };
        slots.len() == items.len()
            && slots.iter().all(|slot| items.iter().any(|item| slot.kind == item.kind && fits((slot, item))))
    }
}

/// Whether a spec's size stands for this SKU, by its id or else by its name.
///
/// Anyone can name a SKU like another's id, so a size that is an id is never compared with names.
fn is_size(sku: &Sku, size: &str) -> bool {
    match size.parse::<SkuUuid>() {
        Ok(uuid) => sku.sku_uuid == uuid,
        Err(_) => sku.name == size,
    }
}

fn by_uuid<'a>(offered: &[&'a Sku], uuid: SkuUuid, provider: Option<ProviderUuid>) -> Result<&'a Sku, Error> {
    let Some(sku) = offered.iter().find(|sku| sku.sku_uuid == uuid) else {
        let error = Error::new(ErrorKind::UnknownSize(uuid.to_string()), format!("no SKU {uuid} is on offer"));
        return Err(error.hint("choose one from the catalog"));
    };
    match provider.filter(|&provider| provider != sku.provider_uuid) {
        Some(named) => Err(Error::invalid(format!("SKU {uuid} is provider {}'s, not {named}'s", sku.provider_uuid))
            .hint("remove `providerUuid`, or choose one of that provider's SKUs")),
        None => Ok(sku),
    }
}

fn by_name<'a>(
    offered: &[&'a Sku],
    size: &str,
    provider: Option<ProviderUuid>,
    denoms: &DenomMap,
) -> Result<&'a Sku, Error> {
    let in_scope = || offered.iter().copied().filter(|sku| provider.is_none_or(|uuid| uuid == sku.provider_uuid));
    let shown = clean(size);
    match in_scope().filter(|sku| is_size(sku, size)).collect::<Vec<_>>()[..] {
        [sku] => Ok(sku),
        [] => {
            let unknown = |message| Error::new(ErrorKind::UnknownSize(shown.clone()), message);
            let elsewhere = offered.iter().filter(|sku| is_size(sku, size)).map(|sku| sku.provider_uuid.to_string());
            if let (Some(provider), Some(others)) = (provider, list(elsewhere)) {
                return Err(unknown(format!("provider {provider} does not offer `{shown}`"))
                    .note(format!("It is offered by {others}."))
                    .hint("all of an app's sizes must come from one provider"));
            }
            let guess = nearest(size, in_scope().map(|sku| sku.name.as_str()));
            let guess = guess.map(|name| format!("; did you mean `{}`?", clean(name))).unwrap_or_default();
            let names = list(in_scope().map(|sku| clean(&sku.name))).unwrap_or_else(|| "nothing".to_owned());
            Err(unknown(format!("no size `{shown}` is on offer{guess}")).note(format!("On offer: {names}.")))
        }
        ref several => {
            let kind = ErrorKind::AmbiguousSize(shown.clone(), several.iter().map(|&sku| sku.clone()).collect());
            let error = Error::new(kind, format!("{} SKUs are named `{shown}`:", several.len()));
            let line = |sku: &&Sku| {
                format!("skuUuid {}, of provider {}: {}", sku.sku_uuid, sku.provider_uuid, denoms.price_of(sku))
            };
            Err(several.iter().take(20).map(line).fold(error, Error::note).hint(match provider {
                None => "set `skuUuid` or `providerUuid` in the spec",
                Some(_) => "choose another provider, or ask this one to correct its catalog",
            }))
        }
    }
}

/// Up to 20 distinct entries, sorted.
fn list(entries: impl Iterator<Item = String>) -> Option<String> {
    let entries: BTreeSet<_> = entries.collect();
    let more = if entries.len() > 20 { ", and more" } else { "" };
    (!entries.is_empty()).then(|| entries.into_iter().take(20).collect::<Vec<_>>().join(", ") + more)
}
