//! Which app a lease runs.
//!
//! The chain holds no names. The journal knows those that were deployed from here; for the rest the
//! provider is asked for the manifest, whose label has the name. What it says is kept beside the journal.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures_util::future::select;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Provider},
    manifest,
    provider::Release,
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Selection,
    memo::Memo,
    patience::AtProvider,
    session::Session,
    spec::{APP_LABEL, AppName},
};

/// Once a wanted app is found, other providers get this long to show a second lease of that name.
const GRACE: Duration = Duration::from_secs(1);
/// A wallet has at most a hundred open leases, by default. The oldest names go first.
const MAX_LEARNT_NAMES: usize = 2000;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Identity {
    Known(Option<AppName>),
    Unknown,
}

/// What providers have said that leases are called. They say nothing once a lease has ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LearntNames(pub(crate) BTreeMap<LeaseUuid, Option<AppName>>);

impl Memo for LearntNames {
    const NAME: &str = "names";
    const VERSION: u64 = 1;
}

impl Identity {
    pub(crate) fn name(&self) -> Option<&AppName> {
        if let Self::Known(name) = self { name.as_ref() } else { None }
    }
}

impl Session<'_> {
    /// Each lease's identity. Without `providers`, only what this machine knows already.
    pub(crate) async fn identify(
        &self,
        leases: &[Lease],
        providers: &[Provider],
    ) -> Result<HashMap<LeaseUuid, Identity>, Error> {
        self.identify_until_found(leases, providers, None).await
    }

    /// The same, without waiting long for other leases' names once one is known to have the `wanted` one.
    pub(crate) async fn identify_until_found(
        &self,
        leases: &[Lease],
        providers: &[Provider],
        wanted: Option<&AppName>,
    ) -> Result<HashMap<LeaseUuid, Identity>, Error> {
        let mut identities = self.recorded_identities(leases).await?;
        let is_stranger =
            |lease: &&Lease| lease.state == LeaseState::Active && identities[&lease.uuid] == Identity::Unknown;
        let strangers: Vec<_> = leases.iter().filter(is_stranger).cloned().collect();
        if strangers.is_empty() || providers.is_empty() {
            return Ok(identities);
        }
        let is_recorded = wanted.is_some() && identities.values().any(|identity| identity.name() == wanted);
        let learnt = Box::pin(self.ask_names(strangers, providers, wanted, is_recorded)).await;
        identities.extend(learnt.iter().map(|(&lease, name)| (lease, Identity::Known(name.clone()))));
        self.keep_names(learnt).await;
        Ok(identities)
    }

    async fn recorded_identities(&self, leases: &[Lease]) -> Result<HashMap<LeaseUuid, Identity>, Error> {
        let mut identities = HashMap::new();
        if leases.is_empty() {
            return Ok(identities);
        }
        let operations = self.records(Selection::All).await?.operations;
        let deployed: HashMap<_, _> = operations
            .iter()
            .filter_map(|operation| operation.deployment())
            // A provider shows no name for a closed lease, so the app that was restored may have one.
            .filter(|found| found.name.is_some() || found.restores.is_none())
            .map(|found| (found.meta_hash, &found.name))
            .collect();
        let mut strangers = Vec::new();
        for lease in leases {
            match lease.meta_hash.map(|hash| deployed.get(&hash)) {
                None => _ = identities.insert(lease.uuid, Identity::Known(None)),
                Some(Some(&name)) => _ = identities.insert(lease.uuid, Identity::Known(name.clone())),
                Some(None) => strangers.push(lease.uuid),
            }
        }
        if !strangers.is_empty() {
            let LearntNames(mut learnt) = self.learnt_names().await;
            for lease in strangers {
                identities.insert(lease, learnt.remove(&lease).map_or(Identity::Unknown, Identity::Known));
            }
        }
        Ok(identities)
    }

    async fn ask_names(
        &self,
        strangers: Vec<Lease>,
        providers: &[Provider],
        wanted: Option<&AppName>,
        is_recorded: bool,
    ) -> BTreeMap<LeaseUuid, Option<AppName>> {
        // The asking may be cut short, so each name is put here as it arrives.
        let learnt = &Mutex::new(BTreeMap::new());
        let asking = self.ask_about_each(strangers, providers, |AtProvider { lease, client, .. }| async move {
            if let Some(name) = labelled(&client.releases(lease.uuid).await?) {
                learnt.lock().unwrap_or_else(PoisonError::into_inner).insert(lease.uuid, name);
            }
            Ok(())
        });
        let is_found = || {
            let learnt = learnt.lock().unwrap_or_else(PoisonError::into_inner);
            is_recorded || learnt.values().flatten().any(|name| Some(name) == wanted)
        };
        let found = async {
            self.clock.sleep(GRACE).await;
            while !is_found() {
                self.clock.sleep(GRACE).await;
            }
        };
        select(pin!(asking), pin!(found)).await;
        learnt.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Names that cannot be read are asked for again.
    pub(crate) async fn learnt_names(&self) -> LearntNames {
        self.recall().await.unwrap_or_default()
    }

    /// Names that cannot be written, or that another process writes over, are asked for again.
    pub(crate) async fn keep_names(&self, names: BTreeMap<LeaseUuid, Option<AppName>>) {
        if names.is_empty() {
            return;
        }
        let LearntNames(mut all) = self.learnt_names().await;
        all.extend(names);
        while all.len() > MAX_LEARNT_NAMES {
            all.pop_first();
        }
        drop(self.remember(&LearntNames(all)).await);
    }
}

/// The name in the latest manifest, if there is a manifest.
pub(crate) fn labelled(releases: &[Release]) -> Option<Option<AppName>> {
    let manifest = releases.iter().rev().find_map(Release::manifest)?;
    Some(manifest::label(&manifest, APP_LABEL).and_then(|name| name.parse().ok()))
}
