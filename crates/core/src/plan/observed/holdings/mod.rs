//! Whether a lease holds data. Closing, replacing and updating all ask here, and when in doubt there is data.

mod carrying;
mod image_change;

use futures_util::join;
use indexmap::{IndexMap, IndexSet};
use purser_protocol::{
    chain::{Lease, Sku},
    manifest::Service,
    text::clean,
};

pub(crate) use carrying::carried_data;

use super::releases::last_good_release;
use crate::{
    journal::search_records,
    model::{
        DataFate, DeployedImage, JournalSearch, ProviderDeadline, RECENT, STORAGE, ServiceData, Session,
        spec::{APP_LABEL, AppName, AppSpec},
    },
    plan::manifest_diff::{named_volumes, services_of},
};

/// How many of a service's paths a sentence lists.
const MAX_LISTED: usize = 8;

/// What is known of the data on one lease.
#[derive(Clone)]
pub(crate) struct LeaseHoldings {
    /// The app, as its manifest names it.
    pub(crate) name: Option<AppName>,
    services: IndexMap<String, ServiceHoldings>,
    has_storage_item: bool,
    /// Another machine may have changed the app, so nothing that is kept here can stand in for the provider's word.
    is_provider_silent: bool,
}

#[derive(Clone, Default)]
struct ServiceHoldings {
    /// The paths that a file, the journal or a manifest expects to persist.
    named: IndexSet<String>,
    /// The `VOLUME`s of its image, if they are known.
    image_volumes: Option<IndexSet<String>>,
    has_disk: Option<bool>,
}

/// What a caller has learnt of a lease already.
pub(crate) struct KnownLeaseFacts<'a> {
    /// The last good manifest, if the provider has shown one.
    pub(crate) manifest: Option<&'a [u8]>,
    /// The app's spec as it is now.
    pub(crate) file: Option<&'a AppSpec>,
    pub(crate) skus: &'a [Sku],
}

/// Gathers what the file, the journal, the saved manifest, the provider's manifest and the images say.
pub(crate) async fn gather_holdings(
    session: &Session<'_>,
    lease: &Lease,
    KnownLeaseFacts { manifest, file, skus }: KnownLeaseFacts<'_>,
) -> LeaseHoldings {
    let mut running = manifest.and_then(services_of);
    let mut holdings = LeaseHoldings {
        name: running.iter().flatten().find_map(|service| service.labels.get(APP_LABEL)?.parse().ok()),
        services: IndexMap::new(),
        has_storage_item: has_storage_item(lease),
        is_provider_silent: running.is_none(),
    };
    for item in lease.items.iter().take(lease.items.len() - usize::from(holdings.has_storage_item)) {
        let sku = skus.iter().find(|sku| sku.sku_uuid == item.sku_uuid);
        let has_disk = sku.and_then(|sku| session.network.has_disk(sku));
        let name = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
        holdings.services.insert(name.to_owned(), ServiceHoldings { has_disk, ..Default::default() });
    }
    for service in file.map(AppSpec::services).unwrap_or_default() {
        holdings.expect(service.name.as_deref().unwrap_or(Service::SINGLE_NAME), service.volumes);
    }
    // Only a named app's manifest says which paths its spec named.
    if holdings.name.is_none() {
        let search = JournalSearch::OutlinesOf(vec![lease.uuid]);
        let operations = search_records(session, search).await.unwrap_or_default().operations;
        for operation in operations.iter().filter(|operation| operation.lease == Some(lease.uuid)) {
            for (service, path) in operation.deployment().into_iter().flat_map(|found| &found.volumes) {
                holdings.expect(service, [path.clone()]);
            }
        }
    }
    if let (None, Some(store)) = (&running, &session.manifests) {
        running = store.load(lease.uuid).await.and_then(|saved| services_of(saved.manifest_json.as_bytes()));
    }
    let running = running.unwrap_or_default();
    let images: Vec<_> = running.iter().map(DeployedImage::of).collect();
    let loose: Vec<_> = images.iter().filter(|image| !image.is_pinned).map(|image| image.name.as_str()).collect();
    let image_lookups = session.look_up_images(loose, RECENT).await;
    for (service, image) in running.iter().zip(&images) {
        holdings.expect(&service.name, named_volumes(service));
        // Fred v0.13 pulls a tag again after a crash, so the lease may run the recorded image or the present one.
        let recorded = image.record.as_ref().map(|record| &record.volumes[..]);
        let present = if image.is_pinned { None } else { image_lookups.volumes(&image.name) };
        if let Some(found) = holdings.services.get_mut(&service.name)
            && recorded.or(present).is_some()
        {
            found.image_volumes = Some(recorded.into_iter().chain(present).flatten().cloned().collect());
        }
    }
    holdings
}

/// The same, for a caller that has asked the provider and the chain nothing yet.
pub(crate) async fn read_holdings(session: &Session<'_>, lease: &Lease) -> LeaseHoldings {
    let manifest = async {
        let url = session.provider_url(lease).await.ok()?;
        let provider = session.provider_at(&url).ok()?;
        let patience = ProviderDeadline::new(&*session.clock, &session.call, &url);
        Some(last_good_release(&patience.wait(provider.releases(lease.uuid)).await.ok()?)?.1)
    };
    let (manifest, skus) = join!(manifest, session.chain.skus(false));
    gather_holdings(
        session,
        lease,
        KnownLeaseFacts { manifest: manifest.as_deref(), file: None, skus: &skus.unwrap_or_default() },
    )
    .await
}

impl LeaseHoldings {
    /// What ending the lease destroys or may destroy, as a sentence; `None` if it is known to hold no data.
    pub(crate) fn at_stake(&self, lease: impl std::fmt::Display) -> Option<String> {
        let mut known = Vec::new();
        for (name, service) in &self.services {
            let paths: Vec<_> = service.paths().into_iter().take(MAX_LISTED).map(|path| clean(path)).collect();
            if !paths.is_empty() {
                known.push(format!("{} ({})", clean(name), paths.join(", ")));
            }
        }
        let doubtful = self.services.iter().filter(|(_, service)| service.may_hold_data());
        let doubtful: Vec<_> = doubtful.map(|(name, _)| format!("`{}`", clean(name))).collect();
        if !known.is_empty() {
            Some(format!("The data of {lease} is destroyed: {}.", known.join(", ")))
        } else if self.has_storage_item {
            Some(format!("The storage item of {lease} is destroyed, with what is stored there."))
        } else if self.is_provider_silent {
            Some(format!("The provider of {lease} did not say what it runs. Any data on it is destroyed."))
        } else if !doubtful.is_empty() {
            let services = doubtful.join(", ");
            Some(format!("The image of {services} could not be checked for volumes. Any data on {lease} is destroyed."))
        } else {
            None
        }
    }

    pub(crate) fn may_hold_data(&self) -> bool {
        self.has_storage_item || self.is_provider_silent || self.services.values().any(ServiceHoldings::may_hold_data)
    }

    /// What ending the lease does to each service that holds data, or may.
    pub(crate) fn data_after_ending(&self) -> Vec<ServiceData> {
        let mut data = Vec::new();
        for (name, service) in &self.services {
            if !service.paths().is_empty() {
                data.push(service.data(name, DataFate::Lost));
            } else if service.may_hold_data() || self.is_provider_silent {
                data.push(service.data(name, DataFate::MayBeLost));
            }
        }
        data
    }

    /// What recreating the containers does to it. `endangered` names the services whose new image is a risk.
    pub(crate) fn data_after_update(&self, endangered: &[String]) -> Vec<ServiceData> {
        let mut data = Vec::new();
        for (name, service) in &self.services {
            let has_volumes = service.image_volumes.as_ref().map(|volumes| !volumes.is_empty());
            let fate = match (service.has_disk, has_volumes) {
                _ if endangered.contains(name) => DataFate::MayBeLost,
                _ if service.paths().is_empty() => continue,
                (Some(false), _) | (_, Some(false)) => DataFate::Lost,
                (Some(true), Some(true)) => DataFate::Kept,
                (None, _) | (_, None) => DataFate::Unknown,
            };
            data.push(service.data(name, fate));
        }
        data
    }

    pub(crate) fn is_provider_silent(&self) -> bool {
        self.is_provider_silent
    }

    /// A service that the lease does not have holds nothing.
    fn expect(&mut self, service: &str, paths: impl IntoIterator<Item = String>) {
        if let Some(service) = self.services.get_mut(service) {
            service.named.extend(paths);
        }
    }
}

impl ServiceHoldings {
    fn data(&self, name: &str, fate: DataFate) -> ServiceData {
        // Only what lies under a `VOLUME` outlasts a restart, whatever else the spec expects.
        let paths = match &self.image_volumes {
            Some(volumes) if matches!(fate, DataFate::Kept | DataFate::Unknown) => volumes.iter().collect(),
            _ => self.paths(),
        };
        let folders = paths.into_iter().take(MAX_LISTED).map(|path| clean(path)).collect();
        ServiceData { service: clean(name), folders, fate }
    }

    fn paths(&self) -> IndexSet<&String> {
        self.named.iter().chain(self.image_volumes.iter().flatten()).collect()
    }

    /// Whatever an unknown image declares, nothing lasts on a size that has no disk.
    fn may_hold_data(&self) -> bool {
        !self.paths().is_empty() || (self.image_volumes.is_none() && self.has_disk != Some(false))
    }
}

/// A storage item is the last, and never the only one.
fn has_storage_item(lease: &Lease) -> bool {
    lease
        .items
        .iter()
        .skip(1)
        .next_back()
        .is_some_and(|item| item.service_name.as_deref().is_none_or(|name| name == STORAGE))
}
