//! Learning which apps the wallet has, before another is planned.

use std::{collections::HashMap, time::Duration};

use futures_util::join;
use purser_protocol::{
    LeaseUuid, MetaHash,
    chain::{Lease, LeaseState},
};

use super::{
    DeployContext,
    moving::review_held_leases,
    planning::PlanAudience,
    values::{ValuesReview, recall_paid_values, settle_values},
};
use crate::{
    model::{
        Error, FRESH, Image, ImageLookups, Progress, Session, seconds_between,
        spec::{AppSpec, BuildState},
    },
    plan::{
        AppLeases, KnownLeaseFacts, LOOK_LASTS, MoveReview, ReplacedLease, Snapshot, WantedApp, fit_launchers,
        gather_holdings, guard_disks, identify_leases, inherit_project, plan_arrival, read_provider_releases,
        read_settled_releases, recall_diskless_sizes, take_snapshot,
    },
};

/// How long after its creation a pending lease is still expected to start. After that it is a risk.
const START_SECONDS: u64 = 120;
const MAX_WAITS: usize = 32;
const POLL: Duration = Duration::from_millis(500);

/// All that a plan is made from.
pub(crate) struct PlanInputs {
    pub(crate) wanted: WantedApp,
    pub(crate) seen: Snapshot,
    pub(crate) app_leases: AppLeases,
    pub(crate) values_review: ValuesReview,
    pub(crate) move_review: MoveReview,
}

/// A pending lease from another machine may be this app with another manifest, and a provider shows a
/// manifest only once its lease is active. So a named app waits for such a lease.
///
/// It also gives what is wanted, with what the registries say of its images.
pub(super) async fn gather_plan_inputs(
    deploy: &DeployContext<'_>,
    wanted: &WantedApp,
    audience: PlanAudience,
) -> Result<PlanInputs, Error> {
    let session = &deploy.session;
    wanted.spec.require_images()?;
    let mut awaited = Vec::new();
    let mut unfit = Vec::new();
    let mut wanted = wanted.clone();
    recall_paid_values(deploy, &mut wanted).await?;
    recall_diskless_sizes(session).await;
    loop {
        let observed =
            async { (Box::pin(take_snapshot(session, wanted.spec.custom_domain())).await, session.clock.elapsed()) };
        let ((seen, seen_at), image_lookups) = join!(observed, Box::pin(look_up_wanted_images(deploy, &wanted)));
        let mut seen = seen?;
        wanted.image_lookups = Some(image_lookups);
        guard_disks(session, &mut wanted, &seen, &AppLeases::default());
        Box::pin(fit_launchers(session, &mut wanted, &[])).await;
        let identities = match wanted.name {
            Some(_) => identify_leases(session, &seen.leases, &seen.providers).await?,
            None => HashMap::new(),
        };
        let mut app_leases = AppLeases::of(&wanted, &seen, &identities, &unfit);
        let left = |lease: &Lease| START_SECONDS.saturating_sub(seconds_between(lease.created_at, seen.wallet.time));
        // Nobody else is about to start the lease that this machine has paid for.
        let paid_hash = wanted.paid_manifest.as_ref().map(|manifest| MetaHash::of(manifest.as_bytes()));
        let unknown = if app_leases.kept.is_none() { &app_leases.unknown[..] } else { &[] };
        let newcomer = unknown
            .iter()
            .chain(app_leases.replaced.iter().map(|old| &old.lease))
            .filter(|lease| paid_hash.is_none() || lease.meta_hash != paid_hash)
            .find(|lease| lease.state == LeaseState::Pending && left(lease) > 0 && !awaited.contains(&lease.uuid));
        let may_wait = audience != PlanAudience::Reader && awaited.len() < MAX_WAITS;
        let lease_to_await = if may_wait { newcomer } else { None };
        let Some(lease) = lease_to_await else {
            if wanted.name.is_some() {
                Box::pin(ask_providers_about_app(deploy, &mut app_leases, &seen, &wanted, audience)).await?;
                app_leases.assign_roles()?;
                if let Some(lease) = app_leases.unfit_kept_lease(&wanted)? {
                    unfit.push(lease);
                    continue;
                }
                Box::pin(inherit_project(session, &mut wanted, &app_leases)).await?;
            }
            let values_review = Box::pin(settle_values(deploy, &mut wanted, &app_leases, &seen, audience)).await?;
            let mut move_review = MoveReview::default();
            Box::pin(review_held_leases(session, &app_leases, wanted.start_from.as_ref(), &mut move_review)).await?;
            wanted.arrival = None;
            if wanted.name.is_some() || wanted.awaits_address() {
                guard_disks(session, &mut wanted, &seen, &app_leases);
                Box::pin(fit_launchers(session, &mut wanted, &app_leases.running_manifests())).await;
            }
            wanted.arrival = plan_arrival(session, &wanted, &mut app_leases, &seen, &mut move_review)?;
            if wanted.arrival.is_some() {
                Box::pin(fit_launchers(session, &mut wanted, &app_leases.running_manifests())).await;
                // Another machine may have paid for this very lease. Its hash can be told only now.
                let manifest = wanted.manifest();
                let hash = Some(MetaHash::of(manifest.as_bytes()));
                if paid_hash != hash && app_leases.unknown.iter().any(|lease| lease.meta_hash == hash) {
                    wanted.paid_manifest = Some(manifest);
                    continue;
                }
            }
            if app_leases.kept.is_none() && session.clock.elapsed() >= seen_at + LOOK_LASTS {
                let later = Box::pin(take_snapshot(session, wanted.spec.custom_domain())).await?;
                let states =
                    |seen: &Snapshot| seen.leases.iter().map(|lease| (lease.uuid, lease.state)).collect::<Vec<_>>();
                // With other leases the older look stands, and is found out of date before anything is signed.
                if states(&later) == states(&seen) && later.wallet.next_sequence() == seen.wallet.next_sequence() {
                    seen = later;
                }
            }
            return Ok(PlanInputs { wanted, seen, app_leases, values_review, move_review });
        };
        awaited.push(lease.uuid);
        await_start(deploy, lease.uuid, Duration::from_secs(left(lease))).await?;
    }
}

async fn look_up_wanted_images(deploy: &DeployContext<'_>, wanted: &WantedApp) -> ImageLookups {
    if let Some(image_lookups) = &wanted.image_lookups {
        return image_lookups.clone();
    }
    let mut images = wanted.images();
    images.retain(|image| wanted.is_approved || !image.is_withheld);
    let mut names = Vec::new();
    let mut builds = Vec::new();
    for image in &images {
        match wanted.spec.build_state(&image.service) {
            Some(BuildState::Unpublished(facts) | BuildState::Published(facts)) => {
                builds.push((image.name.clone(), Ok(Image::of_build(facts))));
            }
            Some(BuildState::InEngine(local)) => builds.push((image.name.clone(), Ok(Image::of_local(local.clone())))),
            Some(BuildState::Deferred { .. }) => {}
            None => names.push(image.name.as_str()),
        }
    }
    let mut image_lookups =
        deploy.session.look_up_images(names, if wanted.pulls { Duration::ZERO } else { FRESH }).await;
    image_lookups.0.extend(builds);
    image_lookups
}

/// Learns what the app's active leases run and hold. Only one that is to be kept needs its provider to answer.
async fn ask_providers_about_app(
    deploy: &DeployContext<'_>,
    app_leases: &mut AppLeases,
    seen: &Snapshot,
    wanted: &WantedApp,
    audience: PlanAudience,
) -> Result<(), Error> {
    let session = &deploy.session;
    let file = Some(&wanted.spec);
    let skus = &seen.skus[..];
    let url = |lease: &Lease| seen.provider(lease.provider_uuid).map_or("", |provider| &provider.api_url);
    if let Some(kept) = app_leases.kept.as_mut().filter(|kept| kept.lease.state == LeaseState::Active) {
        let patience = if audience == PlanAudience::User { deploy.ready_timeout } else { Duration::ZERO };
        let deployed = read_settled_releases(session, url(&kept.lease), kept.lease.uuid, patience).await?;
        if let Some((_, manifest)) = deployed.good() {
            kept.holdings = Some(
                gather_holdings(session, &kept.lease, KnownLeaseFacts { manifest: Some(&manifest), file, skus }).await,
            );
        }
        kept.deployed = Some(deployed);
    }
    for old in app_leases.replaced.iter_mut().filter(|old| old.lease.state == LeaseState::Active) {
        ask_provider_about_replaced_lease(session, old, seen, file).await;
    }
    Ok(())
}

pub(super) async fn ask_provider_about_replaced_lease(
    session: &Session<'_>,
    old: &mut ReplacedLease,
    seen: &Snapshot,
    file: Option<&AppSpec>,
) {
    let url = seen.provider(old.lease.provider_uuid).map_or("", |provider| &provider.api_url);
    old.deployed = read_provider_releases(session, url, old.lease.uuid).await.ok();
    old.release = old.deployed.as_ref().and_then(|deployed| Some(deployed.good()?.0));
    old.manifest = old.deployed.as_ref().and_then(|deployed| Some(deployed.last_in_service().or(deployed.good())?.1));
    let known = KnownLeaseFacts { manifest: old.manifest.as_deref(), file, skus: &seen.skus };
    old.holdings = Some(gather_holdings(session, &old.lease, known).await);
}

async fn await_start(deploy: &DeployContext<'_>, lease: LeaseUuid, limit: Duration) -> Result<(), Error> {
    let session = &deploy.session;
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
