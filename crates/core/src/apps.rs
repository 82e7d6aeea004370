//! The wallet's leases, by the names of their apps.
//!
//! The chain holds no names. The journal knows those that were deployed from here; for the rest the
//! provider is asked for the manifest, whose label has the name.

use std::{collections::HashMap, sync::PoisonError};

use futures_util::{future::join_all, try_join};
use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, ProviderUuid,
    chain::{Lease, LeaseState, Provider, Sku},
    manifest,
    provider::Release,
    text::{clean, clean_to, nearest},
};
use serde::Serialize;

use crate::{
    Cost, Error, ErrorKind, Purser, Selection,
    plan::count,
    session::Session,
    spec::{APP_LABEL, AppName},
};

/// A lease and the app that it runs. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct App {
    /// Its name, if it has one that could be learnt.
    pub name: Option<AppName>,
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// The lease's state.
    pub lease_state: LeaseState,
    /// Who runs it.
    pub provider_uuid: ProviderUuid,
    /// The SKU of each item, by name.
    pub sizes: Vec<String>,
    /// What an hour of it costs.
    pub per_hour: Vec<Coin>,
    /// The domains of its items.
    pub custom_domains: Vec<String>,
    /// When the lease was created.
    pub created_at: Timestamp,
}

impl App {
    pub(crate) fn new(lease: &Lease, name: Option<AppName>, skus: &[Sku]) -> Self {
        let size = |uuid| {
            skus.iter().find(|sku| sku.sku_uuid == uuid).map_or_else(|| uuid.to_string(), |sku| clean(&sku.name))
        };
        let hourly = lease.items.iter().map(|item| {
            Coin::new(&(&item.locked_price.amount * item.quantity) * 3600, item.locked_price.denom.clone())
        });
        let domains = lease.items.iter().filter_map(|item| item.custom_domain.as_deref());
        Self {
            name,
            lease_uuid: lease.uuid,
            lease_state: lease.state,
            provider_uuid: lease.provider_uuid,
            sizes: lease.items.iter().map(|item| size(item.sku_uuid)).collect(),
            per_hour: Cost::sum(hourly),
            custom_domains: domains.map(|domain| clean_to(domain, 253)).collect(),
            created_at: lease.created_at,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Identity {
    Known(Option<AppName>),
    Unknown,
}

impl Identity {
    pub(crate) fn name(&self) -> Option<&AppName> {
        if let Self::Known(name) = self { name.as_ref() } else { None }
    }
}

impl Purser {
    /// The wallet's pending and active leases, oldest first.
    pub async fn apps(&self) -> Result<Vec<App>, Error> {
        let session = self.quiet_session().await?;
        session.list(self.open_leases(session.tenant())).await
    }

    /// Every lease that the wallet has had, oldest first.
    pub async fn all_apps(&self) -> Result<Vec<App>, Error> {
        let session = self.quiet_session().await?;
        session.list(async { Ok(self.chain.leases(session.tenant(), None).await?.value) }).await
    }

    /// The lease that a lease id or an app's name stands for: its open one, else the last that was deployed from here.
    ///
    /// While a deploy of that name may yet create a lease, there is no answer.
    pub async fn find_app(&self, name_or_id: &str) -> Result<LeaseUuid, Error> {
        let wanted = name_or_id.trim();
        if let Ok(lease) = wanted.parse() {
            return Ok(lease);
        }
        let apps = self.apps().await?;
        let is_wanted = |name: Option<&AppName>| name.is_some_and(|name| name.as_str() == wanted);
        match apps.iter().filter(|app| is_wanted(app.name.as_ref())).collect::<Vec<_>>()[..] {
            [app] => return Ok(app.lease_uuid),
            [] => {}
            ref several => {
                let error = Error::invalid(format!("{} open leases are named `{}`:", several.len(), clean(wanted)));
                return Err(several
                    .iter()
                    .map(|app| app.lease_uuid)
                    .fold(error, Error::note)
                    .hint("give the lease's id"));
            }
        }
        let history = self.history().await?;
        let mut open = history.iter().filter(|entry| entry.outcome.is_none() && entry.lease_uuid.is_none());
        if let Some(entry) = open.find(|entry| is_wanted(entry.name.as_ref())) {
            let message = format!("a deploy of `{wanted}` is unfinished, and may yet create its lease");
            return Err(Error::new(ErrorKind::TransactionUnknown, message)
                .hint("let it end or resume it, then try again")
                .left_open(&entry.operation_id));
        }
        let past =
            history.iter().rev().filter(|entry| is_wanted(entry.name.as_ref())).find_map(|entry| entry.lease_uuid);
        past.ok_or_else(|| {
            let guess = nearest(wanted, apps.iter().filter_map(|app| Some(app.name.as_ref()?.as_str())));
            let guess = guess.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            let error =
                Error::new(ErrorKind::Missing, format!("this wallet has no app named `{}`{guess}", clean(wanted)));
            match apps.iter().filter(|app| app.name.is_none()).count() {
                0 => error,
                nameless => {
                    error.note(format!("It has {} with no known name; use a lease's id.", count(nameless, "lease")))
                }
            }
        })
    }
}

impl Session<'_> {
    async fn list(&self, leases: impl Future<Output = Result<Vec<Lease>, Error>>) -> Result<Vec<App>, Error> {
        let catalog = async { Ok(try_join!(self.chain.skus(false), self.chain.providers(false))?) };
        let (_, leases, (skus, providers)) = try_join!(self.node_status(), leases, catalog)?;
        let identities = self.identify(&leases, &providers).await?;
        let name = |lease: &Lease| identities.get(&lease.uuid).and_then(Identity::name).cloned();
        Ok(leases.iter().map(|lease| App::new(lease, name(lease), &skus)).collect())
    }

    pub(crate) async fn identify(
        &self,
        leases: &[Lease],
        providers: &[Provider],
    ) -> Result<HashMap<LeaseUuid, Identity>, Error> {
        /// A provider allows a tenant ten requests at once.
        const AT_ONCE: usize = 4;
        let mut identities = HashMap::new();
        if leases.is_empty() {
            return Ok(identities);
        }
        let operations = self.records(Selection::All).await?.operations;
        let deployed: HashMap<_, _> = operations
            .iter()
            .filter_map(|operation| operation.deployment())
            .map(|found| (found.meta_hash, &found.name))
            .collect();
        let mut strangers = Vec::new();
        for lease in leases {
            let learnt = || self.names.lock().unwrap_or_else(PoisonError::into_inner).get(&lease.uuid).cloned();
            let name = lease
                .meta_hash
                .map_or(Some(None), |hash| deployed.get(&hash).map(|&name| name.clone()).or_else(learnt));
            if name.is_none() && lease.state == LeaseState::Active {
                strangers.push(lease);
            }
            identities.insert(lease.uuid, name.map_or(Identity::Unknown, Identity::Known));
        }
        for batch in strangers.chunks(AT_ONCE) {
            let mut questions = Vec::new();
            for lease in batch {
                questions.push(self.ask_name(lease, providers));
            }
            for (lease, name) in join_all(questions).await.into_iter().flatten() {
                self.names.lock().unwrap_or_else(PoisonError::into_inner).insert(lease, name.clone());
                identities.insert(lease, Identity::Known(name));
            }
        }
        Ok(identities)
    }

    async fn ask_name(&self, lease: &Lease, providers: &[Provider]) -> Option<(LeaseUuid, Option<AppName>)> {
        let provider = providers.iter().find(|provider| provider.provider_uuid == lease.provider_uuid)?;
        let releases = self.provider_at(&provider.api_url).ok()?.releases(lease.uuid).await.ok()?;
        Some((lease.uuid, labelled(&releases)?))
    }
}

/// The name in the latest manifest, if there is a manifest.
pub(crate) fn labelled(releases: &[Release]) -> Option<Option<AppName>> {
    let manifest = releases.iter().rev().find_map(Release::manifest)?;
    Some(manifest::label(&manifest, APP_LABEL).and_then(|name| name.parse().ok()))
}
