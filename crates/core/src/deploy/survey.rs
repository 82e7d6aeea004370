//! Learning which apps the wallet has, before another is planned.

use std::{collections::HashMap, time::Duration};

use futures_util::join;
use purser_protocol::{
    LeaseUuid, MetaHash,
    chain::{Lease, LeaseState},
};

use super::{Deploy, planning::Audience};
use crate::{
    Error, Progress,
    holdings::Known,
    images::{FRESH, Sightings},
    plan::{Standing, Wanted},
    runway::seconds_between,
    snapshot::{LOOK_LASTS, Snapshot},
};

/// How long after its creation a pending lease is still expected to start. After that it is a risk.
const START_SECONDS: u64 = 120;
const MAX_WAITS: usize = 32;
const POLL: Duration = Duration::from_millis(500);

/// All that a plan is made from.
pub(super) struct Survey {
    pub(super) wanted: Wanted,
    pub(super) seen: Snapshot,
    pub(super) standing: Standing,
}

impl Deploy<'_> {
    /// A pending lease from another machine may be this app with another manifest, and a provider shows a
    /// manifest only once its lease is active. So a named app waits for such a lease.
    ///
    /// It also gives what is wanted, with what the registries say of its images.
    pub(super) async fn survey(&self, wanted: &Wanted, audience: Audience) -> Result<Survey, Error> {
        let session = &self.session;
        let (mut awaited, mut wanted) = (Vec::new(), wanted.clone());
        loop {
            let observed =
                async { (Box::pin(session.observe(wanted.spec.custom_domain())).await, session.clock.elapsed()) };
            let ((seen, seen_at), sightings) = join!(observed, Box::pin(self.sight(&wanted)));
            let mut seen = seen?;
            wanted.sightings = Some(sightings);
            let identities = match wanted.name {
                Some(_) => session.identify(&seen.leases, &seen.providers).await?,
                None => HashMap::new(),
            };
            let mut standing = Standing::of(&wanted, &seen, &identities);
            let left =
                |lease: &Lease| START_SECONDS.saturating_sub(seconds_between(lease.created_at, seen.wallet.time));
            // Nobody else is about to start the lease that this machine has paid for.
            let paid_hash = wanted.paid_manifest.as_ref().map(|manifest| MetaHash::of(manifest.as_bytes()));
            let unknown = standing.unknown.iter().filter(|_| standing.kept.is_none());
            let newcomer = unknown
                .chain(standing.replaced.iter().map(|old| &old.lease))
                .filter(|lease| paid_hash.is_none() || lease.meta_hash != paid_hash)
                .find(|lease| lease.state == LeaseState::Pending && left(lease) > 0 && !awaited.contains(&lease.uuid));
            let Some(lease) = newcomer.filter(|_| audience != Audience::Reader && awaited.len() < MAX_WAITS) else {
                if wanted.name.is_some() {
                    Box::pin(self.ask_providers(&mut standing, &seen, &wanted, audience)).await?;
                    Box::pin(session.inherit_project(&mut wanted, &standing)).await?;
                }
                if standing.kept.is_none() && session.clock.elapsed() >= seen_at + LOOK_LASTS {
                    let later = Box::pin(session.observe(wanted.spec.custom_domain())).await?;
                    let states =
                        |seen: &Snapshot| seen.leases.iter().map(|lease| (lease.uuid, lease.state)).collect::<Vec<_>>();
                    // With other leases the older look stands, and is found out of date before anything is signed.
                    if states(&later) == states(&seen) && later.wallet.next_sequence() == seen.wallet.next_sequence() {
                        seen = later;
                    }
                }
                return Ok(Survey { wanted, seen, standing });
            };
            awaited.push(lease.uuid);
            self.await_start(lease.uuid, Duration::from_secs(left(lease))).await?;
        }
    }

    async fn sight(&self, wanted: &Wanted) -> Sightings {
        if let Some(sightings) = &wanted.sightings {
            return sightings.clone();
        }
        let mut images = wanted.images();
        images.retain(|image| wanted.is_approved || !image.is_withheld);
        let names: Vec<_> = images.iter().map(|image| image.name.as_str()).collect();
        self.session.sight(names, if wanted.pulls { Duration::ZERO } else { FRESH }).await
    }

    /// Learns what the app's active leases run and hold. Only one that is to be kept needs its provider to answer.
    async fn ask_providers(
        &self,
        standing: &mut Standing,
        seen: &Snapshot,
        wanted: &Wanted,
        audience: Audience,
    ) -> Result<(), Error> {
        let (session, file, skus) = (&self.session, Some(&wanted.spec), &seen.skus[..]);
        let url = |lease: &Lease| seen.provider(lease.provider_uuid).map_or("", |provider| &provider.api_url);
        if let Some(kept) = standing.kept.as_mut().filter(|kept| kept.lease.state == LeaseState::Active) {
            let patience = if audience == Audience::User { self.ready_timeout } else { Duration::ZERO };
            let deployed = session.settled(url(&kept.lease), kept.lease.uuid, patience).await?;
            if let Some((_, manifest)) = deployed.good() {
                kept.holdings =
                    Some(session.holdings(&kept.lease, Known { manifest: Some(&manifest), file, skus }).await);
            }
            kept.deployed = Some(deployed);
        }
        for old in standing.replaced.iter_mut().filter(|old| old.lease.state == LeaseState::Active) {
            let deployed = session.deployed(url(&old.lease), old.lease.uuid).await;
            (old.release, old.manifest) = deployed.ok().and_then(|deployed| deployed.good()).unzip();
            old.holdings =
                Some(session.holdings(&old.lease, Known { manifest: old.manifest.as_deref(), file, skus }).await);
        }
        Ok(())
    }

    async fn await_start(&self, lease: LeaseUuid, limit: Duration) -> Result<(), Error> {
        let session = &self.session;
        let reason = format!("lease {lease}, made elsewhere, to start and show which app it is");
        session.call.emit(Progress::Waiting { reason });
        let deadline = session.clock.elapsed() + limit;
        while session.clock.elapsed() < deadline {
            session.call.pause(POLL).await?;
            if session.chain.lease(lease).await?.is_some_and(|lease| lease.state != LeaseState::Pending) {
                break;
            }
        }
        Ok(())
    }
}
