//! What a restart or a rollback would do, as the question that is asked first.

use purser_protocol::{
    chain::Lease,
    manifest::{self, FredPolicy},
    provider::ProvisionStatus,
    text::clean_to,
};

use crate::{
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{Advice, DeployedImage, Error, ErrorKind, FRESH, Prompt, Session, describe_differences},
    plan::{
        ImageReview, KnownLeaseFacts, LeaseHoldings, ProviderReleases, RECREATED, WantedImage, gather_holdings,
        journal_warning, manifest_differences, name_in_releases, no_release_error, review_image_access, services_of,
    },
};

pub(super) struct ProposedRelease {
    pub(super) rollout: Rollout,
    pub(super) prompt: Prompt,
}

pub(super) async fn propose_release(
    session: &Session<'_>,
    kind: RolloutKind,
    lease: &Lease,
    provider_url: &str,
    now: &ProviderReleases,
) -> Result<ProposedRelease, Error> {
    let uuid = lease.uuid;
    let now = &with_unnoticed_crash(session, now, lease, provider_url).await;
    let (current, running) = now.good().ok_or_else(|| no_release_error(uuid, ErrorKind::InvalidInput))?;
    if kind == RolloutKind::Rollback && !now.has_just_failed() {
        now.require_no_move(uuid)?;
    }
    let previous = if kind == RolloutKind::Rollback && !now.has_just_failed() { now.previous() } else { None };
    // A plain restart would leave a failed manifest stored.
    let is_mending = previous.is_none() && now.needs_good_manifest();
    if kind == RolloutKind::Rollback && previous.is_none() && !is_mending {
        let error = Error::invalid("the app has no earlier release to go back to").with_lease(uuid);
        return Err(error.hint("to change the app, change its file and deploy it").advise(Advice::Deploy));
    }
    let (version, target) = previous.unwrap_or_else(|| (current, running.clone()));
    let target = String::from_utf8(target).ok().filter(|text| manifest::is_well_formed(text.as_bytes()));
    let mut target = target.ok_or_else(|| {
        Error::new(ErrorKind::QueryFailed, format!("the provider's copy of release {version} is not a manifest"))
    })?;
    let name = name_in_releases(&now.releases).flatten();
    let headline = |app: String| match kind {
        RolloutKind::Restart => format!("Restart {app}, on {}.", session.network.describe()),
        _ => format!("Roll {app} back to release {version}, on {}.", session.network.describe()),
    };
    let (app, app_with_id) = match &name {
        Some(name) => (name.to_string(), format!("{name} (lease {uuid})")),
        None => (format!("lease {uuid}"), format!("lease {uuid}")),
    };
    let differences = manifest_differences(&running, target.as_bytes());
    let changes = describe_differences(&differences);
    let mut lines = vec![headline(app_with_id)];
    let mut summary = vec![headline(app)];
    lines.extend(changes.iter().map(|change| format!("  {change}")));
    summary.extend(differences.iter().map(|difference| format!("  {difference}")));
    if is_mending {
        let why = "The last update failed, so the last good manifest is sent again.";
        lines.push(why.to_owned());
        summary.push(why.to_owned());
    }
    lines.push(format!("{RECREATED} There is no fee."));
    summary.push("All services restart. The cost stays the same, and there is no fee.".to_owned());

    let is_change = version != current;
    let mut review = ImageReview::default();
    let mut holdings = None;
    // A crashed app is waiting, so its restart asks no registry anything.
    if is_change || (now.is_ready() && now.is_on_last_chance()) {
        let skus = session.chain.skus(false).await.unwrap_or_default();
        holdings = Some(
            gather_holdings(session, lease, KnownLeaseFacts { manifest: Some(&running), file: None, skus: &skus })
                .await,
        );
    }
    if let Some(holdings) = holdings.as_ref()
        && is_change
    {
        let data = "Data in volumes stays as it is: it does not go back.";
        lines.push(data.to_owned());
        if holdings.may_hold_data() {
            summary.push(data.to_owned());
        }
        if now.policy != FredPolicy::V0_13 {
            target = session.as_recorded(target).await;
        }
        review = review_changed_images(session, &running, target.as_bytes(), holdings).await;
        review.error.take().map_or(Ok(()), Err)?;
    }
    let may_hold_data = holdings.as_ref().is_none_or(LeaseHoldings::may_hold_data);
    let stakes = now.stakes_of_release(target.as_bytes(), is_change, may_hold_data)?;
    review.risks.extend(stakes.risk);
    let remarks: Vec<_> = review.remarks.into_iter().chain(stakes.warning).chain(journal_warning(session)).collect();
    lines.extend(remarks.iter().map(ToString::to_string));
    summary.extend(remarks.iter().filter(|remark| remark.is_warning).map(ToString::to_string));
    lines.extend(review.risks.iter().map(ToString::to_string));
    let command = ReleaseCommand {
        sends_manifest: kind != RolloutKind::Restart || is_mending || now.lacks_stored_manifest(),
        // A restart is the cure for a crash that comes meanwhile.
        needs_spare_failure: stakes.needs_spare_failure && is_change,
        is_undo: is_mending,
        ..ReleaseCommand::update(&*session.clock, now.latest())
    };
    let rollout = Rollout { changes, ..Rollout::new(kind, name, provider_url, target, command) };
    Ok(ProposedRelease { rollout, prompt: Prompt::free(lines.join("\n"), summary.join("\n"), review.risks) })
}

/// A provider may call an app ready until its next sweep, although a container has exited. That crash is about
/// to be counted, and on a lease's last chance a restart is then no risk but the only cure.
async fn with_unnoticed_crash(
    session: &Session<'_>,
    now: &ProviderReleases,
    lease: &Lease,
    provider_url: &str,
) -> ProviderReleases {
    let mut now = now.clone();
    if now.is_ready()
        && now.is_on_last_chance()
        && let Ok(provider) = session.provider_at(provider_url)
        && let Ok(Some(connection)) = provider.connection(lease.uuid).await
        && !connection.stopped_services().is_empty()
    {
        now.status.provision_status = Some(ProvisionStatus::Failed);
        now.status.record.fail_count = now.status.record.fail_count.saturating_add(1);
    }
    now
}

/// Judges each image that a release changes.
pub(super) async fn review_changed_images(
    session: &Session<'_>,
    running: &[u8],
    target: &[u8],
    holdings: &LeaseHoldings,
) -> ImageReview {
    let running = services_of(running).unwrap_or_default();
    let mut images = Vec::new();
    let mut records = Vec::new();
    for service in services_of(target).unwrap_or_default() {
        let image = DeployedImage::of(&service);
        let present = running.iter().find(|found| found.name == service.name).map(DeployedImage::of);
        if present.is_none_or(|present| present.name != image.name || present.has_moved_to(image.record.as_ref())) {
            let shown = clean_to(&image.name, 400);
            images.push(WantedImage { service: service.name, name: service.image, shown, is_withheld: false });
            records.push(image.record);
        }
    }
    let names: Vec<_> = images.iter().map(|image| image.name.as_str()).collect();
    let image_lookups = session.look_up_images(names, FRESH).await;
    let mut review = review_image_access(session, &images, &image_lookups);
    for (image, record) in images.iter().zip(&records) {
        let volumes = record.as_ref().map(|record| &record.volumes[..]).or(image_lookups.volumes(&image.name));
        review.risks.extend(holdings.risk_of_image(&image.service, &image.shown, volumes));
    }
    review
}
