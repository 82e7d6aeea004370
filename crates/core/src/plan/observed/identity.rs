//! Which app a lease runs.
//!
//! The chain holds no names. The journal knows those that were deployed from here; for the rest the
//! provider is asked for the manifest, whose label has the name. What it says is kept beside the journal.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures_util::future::{join_all, select};
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Provider},
    manifest,
    provider::Release,
};
use serde::{Deserialize, Serialize};

use crate::{
    journal::{SideDocument, read_side_document, search_records, write_side_document},
    model::{
        Error, JournalSearch, LeaseAtProvider, Session, ask_providers_about_each,
        spec::{APP_LABEL, AppName},
    },
};

/// Once a wanted app is found, a provider gets this long to begin to answer, since it may have a second lease of that
/// name. One that does is heard to the end, so that the next look has nothing left to ask.
const GRACE: Duration = Duration::from_secs(1);
/// A wallet has at most a hundred open leases, by default. The oldest names go first.
const MAX_LEARNT_NAMES: usize = 2000;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum LeaseIdentity {
    Known(Option<AppName>),
    Unknown,
}

/// What providers have said that leases are called. They say nothing once a lease has ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LearntNames(pub(crate) BTreeMap<LeaseUuid, Option<AppName>>);

impl SideDocument for LearntNames {
    const NAME: &str = "names";
    const VERSION: u64 = 1;
}

impl LeaseIdentity {
    pub(crate) fn name(&self) -> Option<&AppName> {
        if let Self::Known(name) = self { name.as_ref() } else { None }
    }
}

/// Each lease's identity. Without `providers`, only what this machine knows already.
pub(crate) async fn identify_leases(
    session: &Session<'_>,
    leases: &[Lease],
    providers: &[Provider],
) -> Result<HashMap<LeaseUuid, LeaseIdentity>, Error> {
    identify_leases_until_found(session, leases, providers, None).await
}

/// The same, without waiting long for a silent provider once a lease is known to have the `wanted` name.
pub(super) async fn identify_leases_until_found(
    session: &Session<'_>,
    leases: &[Lease],
    providers: &[Provider],
    wanted: Option<&AppName>,
) -> Result<HashMap<LeaseUuid, LeaseIdentity>, Error> {
    let mut identities = recorded_identities(session, leases).await?;
    let is_stranger =
        |lease: &&Lease| lease.state == LeaseState::Active && identities[&lease.uuid] == LeaseIdentity::Unknown;
    let strangers: Vec<_> = leases.iter().filter(is_stranger).cloned().collect();
    if strangers.is_empty() || providers.is_empty() {
        return Ok(identities);
    }
    let is_recorded = wanted.is_some() && identities.values().any(|identity| identity.name() == wanted);
    let learnt = Box::pin(ask_providers_for_names(session, strangers, providers, wanted, is_recorded)).await;
    identities.extend(learnt.iter().map(|(&lease, name)| (lease, LeaseIdentity::Known(name.clone()))));
    store_learnt_names(session, learnt).await;
    Ok(identities)
}

async fn recorded_identities(
    session: &Session<'_>,
    leases: &[Lease],
) -> Result<HashMap<LeaseUuid, LeaseIdentity>, Error> {
    let mut identities = HashMap::new();
    if leases.is_empty() {
        return Ok(identities);
    }
    let hashes = leases.iter().filter_map(|lease| lease.meta_hash).collect();
    let operations = search_records(session, JournalSearch::LastDeploysOf(hashes)).await?.operations;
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
            None => _ = identities.insert(lease.uuid, LeaseIdentity::Known(None)),
            Some(Some(&name)) => _ = identities.insert(lease.uuid, LeaseIdentity::Known(name.clone())),
            Some(None) => strangers.push(lease.uuid),
        }
    }
    if !strangers.is_empty() {
        let LearntNames(mut learnt) = read_learnt_names(session).await;
        for lease in strangers {
            identities.insert(lease, learnt.remove(&lease).map_or(LeaseIdentity::Unknown, LeaseIdentity::Known));
        }
    }
    Ok(identities)
}

async fn ask_providers_for_names(
    session: &Session<'_>,
    mut strangers: Vec<Lease>,
    providers: &[Provider],
    wanted: Option<&AppName>,
    is_recorded: bool,
) -> BTreeMap<LeaseUuid, Option<AppName>> {
    // The asking may be cut short, so each name is put here as it arrives.
    let learnt = &Mutex::new(BTreeMap::new());
    let ask = |LeaseAtProvider { lease, client, .. }| async move {
        if let Some(name) = name_in_releases(&client.releases(lease.uuid).await?) {
            learnt.lock().unwrap_or_else(PoisonError::into_inner).insert(lease.uuid, name);
        }
        Ok(())
    };
    let may_give_up_on = |leases: &[Lease]| {
        let learnt = learnt.lock().unwrap_or_else(PoisonError::into_inner);
        let is_found = is_recorded || learnt.values().flatten().any(|name| Some(name) == wanted);
        is_found && !leases.iter().any(|lease| learnt.contains_key(&lease.uuid))
    };
    strangers.sort_by_key(|lease| lease.provider_uuid);
    let mut rounds = Vec::new();
    for leases in strangers.chunk_by(|one, other| one.provider_uuid == other.provider_uuid) {
        let asking = ask_providers_about_each(session, leases.to_vec(), providers, ask);
        let giving_up = async move {
            session.clock.sleep(GRACE).await;
            while !may_give_up_on(leases) {
                session.clock.sleep(GRACE).await;
            }
        };
        rounds.push(async move { drop(select(Box::pin(asking), Box::pin(giving_up)).await) });
    }
    join_all(rounds).await;
    learnt.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Names that cannot be read are asked for again.
pub(crate) async fn read_learnt_names(session: &Session<'_>) -> LearntNames {
    read_side_document(session).await.unwrap_or_default()
}

/// Names that cannot be written, or that another process writes over, are asked for again.
pub(crate) async fn store_learnt_names(session: &Session<'_>, names: BTreeMap<LeaseUuid, Option<AppName>>) {
    if names.is_empty() {
        return;
    }
    let LearntNames(mut all) = read_learnt_names(session).await;
    all.extend(names);
    while all.len() > MAX_LEARNT_NAMES {
        all.pop_first();
    }
    drop(write_side_document(session, &LearntNames(all)).await);
}

/// The name in the latest manifest, if there is a manifest.
pub(crate) fn name_in_releases(releases: &[Release]) -> Option<Option<AppName>> {
    let manifest = releases.iter().rev().find_map(Release::manifest)?;
    Some(manifest::label(&manifest, APP_LABEL).and_then(|name| name.parse().ok()))
}
