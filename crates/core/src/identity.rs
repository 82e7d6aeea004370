//! Which app a lease runs.
//!
//! The chain holds no names. The journal knows those that were deployed from here; for the rest the
//! provider is asked for the manifest, whose label has the name.

use std::{collections::HashMap, sync::PoisonError};

use futures_util::future::join_all;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Provider},
    manifest,
    provider::Release,
};

use crate::{
    Error, Selection,
    session::Session,
    spec::{APP_LABEL, AppName},
};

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

impl Session<'_> {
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
            // A provider shows no name for a closed lease, so the app that was restored may have one.
            .filter(|found| found.name.is_some() || found.restores.is_none())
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
