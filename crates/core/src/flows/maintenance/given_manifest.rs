//! Updating a lease with a manifest that the caller has written, as upstream's `update_app` does.

use std::collections::BTreeSet;

use purser_protocol::{
    LeaseUuid,
    manifest::{self, Service},
    text::clean,
};
use serde_json::Value;

use super::{
    LockedLease, ReleaseResult,
    proposal::{ProposedRelease, review_changed_images},
    read_active_lease,
};
use crate::{
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{
        Advice, AppValues, Error, ErrorKind, FlowHooks, Options, Prompt, Session, describe_differences,
        launcher::{derived_images_in, has_launcher, is_launcher_variable, services_in},
        problems_of_manifest,
        spec::{APP_LABEL, PROJECT_LABEL, VOLUMES_LABEL},
    },
    money::{Answer, Approved, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out, ask_for_approval},
    plan::{
        KnownLeaseFacts, RECREATED, gather_holdings, journal_warning, manifest_differences, name_in_releases,
        no_release_error, read_provider_releases, services_of,
    },
};

const OWN_LABELS: &str = "purser.";
/// What says which app this is and what it keeps. An update carries these over.
const KEPT_LABELS: [&str; 3] = [APP_LABEL, PROJECT_LABEL, VOLUMES_LABEL];
const UNSUPERVISED: &str = "warning: A program that dies will no longer be restarted inside its container, so each \
    crash will count against the lease. Deploying the app from a spec keeps that.";

pub(crate) async fn update_with_manifest(
    session: &Session<'_>,
    uuid: LeaseUuid,
    manifest: &str,
    hooks: &dyn FlowHooks<ReleaseResult>,
    options: &Options,
) -> Result<ReleaseResult, Error> {
    let call = &session.call;
    let lease = call.race(read_active_lease(session, uuid, RolloutKind::Update)).await?;
    let provider_url = call.race(session.provider_url(&lease)).await?;
    let now = call.race(read_provider_releases(session, &provider_url, uuid)).await?;
    require_none(manifest::validate(manifest.as_bytes(), now.policy))?;
    let target = LockedLease::take(session, lease, provider_url, &now, options.ready_timeout).await?;
    target.finish_earlier_rollouts(None).await?;
    ask_and_carry_out(session, &mut GivenManifest { target, hooks, manifest }).await
}

/// An update of an active lease.
struct GivenManifest<'a> {
    target: LockedLease<'a>,
    hooks: &'a dyn FlowHooks<ReleaseResult>,
    manifest: &'a str,
}

impl GivenManifest<'_> {
    async fn look(&self) -> Result<ProposedRelease, Error> {
        let LockedLease { session, lease, provider_url, .. } = &self.target;
        let now = self.target.settled_releases().await?;
        now.require_no_move(lease.uuid)?;
        let (_, running) = now.good().ok_or_else(|| no_release_error(lease.uuid, ErrorKind::InvalidInput))?;
        let target = in_place_of(&running, self.manifest)?;

        let skus = session.chain.skus(false).await.unwrap_or_default();
        let facts = KnownLeaseFacts { manifest: Some(&running), file: None, skus: &skus };
        let holdings = gather_holdings(session, lease, facts).await;
        let mut review = review_changed_images(session, &running, target.as_bytes(), &holdings).await;
        review.error.take().map_or(Ok(()), Err)?;
        let stakes = now.stakes_of_release(target.as_bytes(), true, holdings.may_hold_data())?;
        review.risks.extend(stakes.risk);

        let name = name_in_releases(&now.releases).flatten();
        let app = name.as_ref().map_or_else(|| format!("lease {}", lease.uuid), ToString::to_string);
        let differences = manifest_differences(&running, target.as_bytes());
        let mut lines = vec![format!("Update {app}, on {}.", session.network.describe())];
        lines.extend(differences.iter().map(|difference| format!("  {difference}")));
        lines.push(format!("{RECREATED} The cost stays the same, and there is no fee."));
        lines.extend(has_launcher(&running).then(|| UNSUPERVISED.to_owned()));
        let remarks = review.remarks.into_iter().chain(stakes.warning).chain(journal_warning(session));
        lines.extend(remarks.filter(|remark| remark.is_warning).map(|remark| remark.to_string()));
        let summary = lines.join("\n");
        lines.extend(review.risks.iter().map(ToString::to_string));

        let command = ReleaseCommand {
            needs_spare_failure: stakes.needs_spare_failure,
            ..ReleaseCommand::update(&*session.clock, now.latest())
        };
        let changes = describe_differences(&differences);
        let rollout = Rollout { changes, ..Rollout::new(RolloutKind::Update, name, provider_url, target, command) };
        Ok(ProposedRelease { rollout, prompt: Prompt::free(lines.join("\n"), summary, review.risks) })
    }
}

impl WorkToApprove for GivenManifest<'_> {
    type Proposal = ProposedRelease;
    type Output = ReleaseResult;

    async fn propose(&mut self) -> Result<Proposed<ProposedRelease, ReleaseResult>, Error> {
        self.target.session.call.race(Box::pin(self.look())).await.map(Proposed::Ask)
    }

    async fn ask(&mut self, proposal: ProposedRelease) -> Result<Answer<ProposedRelease>, Error> {
        let prompt = proposal.prompt.clone();
        ask_for_approval(self.target.session, self.hooks, proposal, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<ProposedRelease>) -> Result<CarriedOut<ReleaseResult>, Error> {
        self.target.roll_out(&approved, approved.rollout.clone()).await
    }
}

/// The given manifest with the running one's identity, unless sending it would lose something that it cannot hold.
fn in_place_of(running: &[u8], given: &str) -> Result<String, Error> {
    let services = services_of(running).unwrap_or_default();
    let uses_launcher = |service: &Service| service.env.keys().any(|name| is_launcher_variable(name));
    if AppValues::of(running)? != AppValues::default()
        || services.iter().any(uses_launcher)
        || !derived_images_in(running).is_empty()
    {
        let message =
            "this app has secrets, files, jobs or volumes of purser's making, which a bare manifest would lose";
        return Err(Error::invalid(message).hint("change it from its files").advise(Advice::Deploy));
    }
    let mut document: Value = serde_json::from_str(given).map_err(|_| Error::invalid("the manifest is not JSON"))?;
    let mut names = BTreeSet::new();
    for (name, service) in services_in(&mut document) {
        // The launcher's variables say what a service ran before it was wrapped, so they could hide a change.
        if service["env"].as_object().is_some_and(|env| env.keys().any(|name| is_launcher_variable(name))) {
            return Err(Error::invalid("the manifest has the variables of purser's launcher, which are reserved")
                .hint("give the app's own image, command and variables"));
        }
        if let Some(labels) = service.get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|key, _| !key.starts_with(OWN_LABELS));
        }
        let labels = services.iter().filter(|running| running.name == name).flat_map(|running| &running.labels);
        for (key, value) in labels.filter(|(key, _)| KEPT_LABELS.contains(&key.as_str())) {
            service["labels"][key] = value.as_str().into();
        }
        names.insert(name);
    }
    if !services.is_empty() && names != services.iter().map(|service| service.name.clone()).collect() {
        let fixed: Vec<_> = services.iter().map(|service| clean(&service.name)).collect();
        return Err(Error::invalid(format!("a lease's services are fixed, and this one has {}", fixed.join(", ")))
            .hint("keep those, or deploy a new lease"));
    }
    let target = document.to_string();
    require_none(problems_of_manifest(&target))?;
    Ok(target)
}

fn require_none(problems: Vec<manifest::Problem>) -> Result<(), Error> {
    if problems.is_empty() {
        return Ok(());
    }
    let listed: String = problems.iter().map(|problem| format!("\n{problem}")).collect();
    Err(Error::new(ErrorKind::InvalidManifest(problems), format!("the provider could not run this manifest:{listed}")))
}
