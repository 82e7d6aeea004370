//! The wallet's leases, by the names of their apps.

use std::collections::HashMap;

use futures_util::try_join;
use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, ProviderUuid,
    chain::{Lease, LeaseState, Provider, Sku},
    text::{clean, clean_to, nearest},
};
use serde::Serialize;

use crate::{Cost, Error, ErrorKind, Purser, identity::Identity, plan::count, session::Session, spec::AppName};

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

impl Purser {
    /// The wallet's pending and active leases, oldest first.
    pub async fn apps(&self) -> Result<Vec<App>, Error> {
        Ok(self.quiet_session().await?.listing(false).await?.apps)
    }

    /// Every lease that the wallet has had, oldest first.
    pub async fn all_apps(&self) -> Result<Vec<App>, Error> {
        Ok(self.quiet_session().await?.listing(true).await?.apps)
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

/// The wallet's apps, and what they were learnt from.
pub(crate) struct Listing {
    pub(crate) apps: Vec<App>,
    /// In the order of `apps`.
    pub(crate) leases: Vec<Lease>,
    pub(crate) providers: Vec<Provider>,
    /// The chain's.
    pub(crate) time: Timestamp,
}

impl Session<'_> {
    pub(crate) async fn listing(&self, with_ended: bool) -> Result<Listing, Error> {
        let leases = async {
            match with_ended {
                true => Ok(self.chain.leases(self.tenant(), None).await?.value),
                false => self.open_leases(self.tenant()).await,
            }
        };
        let catalog = async { Ok(try_join!(self.chain.skus(false), self.chain.providers(false))?) };
        let (status, leases, (skus, providers)) = try_join!(self.node_status(), leases, catalog)?;
        let identities = self.identify(&leases, &providers).await?;
        let skus: HashMap<_, _> = skus.into_iter().map(|sku| (sku.sku_uuid, sku)).collect();
        let app = |lease: &Lease| {
            let own: Vec<_> = lease.items.iter().filter_map(|item| skus.get(&item.sku_uuid)).cloned().collect();
            App::new(lease, identities.get(&lease.uuid).and_then(Identity::name).cloned(), &own)
        };
        Ok(Listing { apps: leases.iter().map(app).collect(), leases, providers, time: status.time })
    }
}
