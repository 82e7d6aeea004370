//! Whether a lease that is kept needs another manifest.

use purser_protocol::manifest::{FredPolicy, ImageRef, MAX_UPDATE_BYTES};

use super::{
    app_leases::KeptLease,
    manifest_diff::{manifest_differences, services_of},
    observed::{LeaseHoldings, ProviderReleases, no_release_error},
    wanted::{WantedApp, WantedImage},
};
use crate::model::{
    Advice, DeployedImage, Difference, Error, ErrorKind, ImageRecord, ImageRecordsToWrite, Remark, RemarkKind, Risk,
    RiskKind, ServiceData, Sign, Subject, launcher::Refusal,
};

/// What every new release means for an app.
pub(crate) const RECREATED: &str =
    "The containers are recreated: the app is down meanwhile, and only images' VOLUMEs last, on sizes with disk.";

pub(crate) struct PlannedUpdate {
    /// What the provider showed when the plan was made.
    pub(crate) deployed: ProviderReleases,
    /// Whether it was planned in the belief that its failure could not be the lease's last.
    pub(crate) needs_spare_failure: bool,
    /// Whether it does nothing but follow tags.
    pub(crate) is_pull: bool,
    /// Whether it sends the spec's manifest, as opposed to the one that runs.
    pub(super) is_changed: bool,
    pub(super) manifest: String,
    pub(super) differences: Vec<Difference>,
    pub(super) remarks: Vec<Remark>,
    pub(super) data: Vec<ServiceData>,
    /// The services whose data may not follow them to their new image.
    endangered_services: Vec<String>,
    pub(super) risks: Vec<Risk>,
}

/// A service's image as it runs, and as the spec would have it.
struct ImageStep {
    service: String,
    running: DeployedImage,
    wanted: String,
    shown: String,
    /// What the wanted name stands for now, if its registry has said.
    sighted: Option<ImageRecord>,
    /// The `VOLUME`s that it would then have.
    volumes: Option<Vec<String>>,
}

impl ImageStep {
    fn all(running: &[u8], wanted: &WantedApp) -> Vec<Self> {
        let running = services_of(running).unwrap_or_default();
        let mut steps = Vec::new();
        for image in wanted.images() {
            if let Some(found) = running.iter().find(|found| found.name == image.service) {
                let sighted = wanted.image_record(&image);
                let volumes = wanted.image_as_run(&image).map(|image| image.volumes);
                let WantedImage { service, name, shown, .. } = image;
                steps.push(Self { service, running: DeployedImage::of(found), wanted: name, shown, sighted, volumes });
            }
        }
        steps
    }

    fn keeps_its_name(&self) -> bool {
        self.running.name == self.wanted
    }

    fn has_moved(&self) -> bool {
        self.running.has_moved_to(self.sighted.as_ref())
    }

    /// A derived `VOLUME` goes when the spec no longer names it, although the image's name and build stay.
    fn drops_a_volume(&self) -> bool {
        let both = self.running.record.as_ref().zip(self.volumes.as_ref());
        both.is_some_and(|(running, wanted)| running.volumes.iter().any(|volume| !wanted.contains(volume)))
    }

    /// Most other tags are pushed once, or name a major version, within which an image keeps its `VOLUME`s.
    fn is_latest(&self) -> bool {
        self.wanted.parse::<ImageRef>().is_ok_and(|image| image.tag().is_none_or(|tag| tag == "latest"))
    }

    /// Whether nobody can say if the tag still stands for the image that runs.
    fn may_have_moved(&self) -> bool {
        self.keeps_its_name()
            && !self.running.names_a_digest()
            && (self.running.record.is_none() || self.sighted.is_none())
    }
}

impl PlannedUpdate {
    pub(super) fn of(kept: &KeptLease, wanted: &WantedApp) -> Result<Option<Self>, Error> {
        let Some(deployed) = &kept.deployed else { return Ok(None) };
        let Some(((_, running), holdings)) = deployed.good().zip(kept.holdings.as_ref()) else {
            let is_first_manifest = kept.first_manifest.is_some();
            return if is_first_manifest {
                Ok(None)
            } else {
                Err(no_release_error(kept.lease.uuid, ErrorKind::AppExists))
            };
        };
        let steps = ImageStep::all(&running, wanted);
        let is_pulled = wanted.pulls && steps.iter().any(|step| step.has_moved() || step.may_have_moved());
        let is_rebuilt = steps.iter().any(|step| wanted.spec.build_state(&step.service).is_some() && step.has_moved());
        let is_pulled = is_pulled || is_rebuilt;
        let is_edited = !manifest_differences(&running, wanted.plain_manifest().as_bytes()).is_empty();
        // An update of a service that has its volumes looks for no disk, so it is what lets such a service start.
        let refused = deployed.failed_job.as_ref().filter(|failure| failure.refusal == Some(Refusal::NoDisk));
        let is_changed = is_pulled || is_edited || refused.is_some();
        let mut update = Self {
            deployed: deployed.clone(),
            needs_spare_failure: false,
            is_pull: is_pulled && !is_edited,
            is_changed,
            manifest: String::from_utf8_lossy(&running).into_owned(),
            differences: Vec::new(),
            remarks: vec![RemarkKind::ContainersRecreated.saying(RECREATED)],
            data: Vec::new(),
            endangered_services: Vec::new(),
            risks: Vec::new(),
        };
        if is_changed {
            update.take_images(&steps, holdings, wanted)?;
            update.differences.splice(..0, manifest_differences(&running, update.manifest.as_bytes()));
            if let Some(refused) = refused {
                let message = format!(
                    "The size of `{}` has no disk, so its data is lost at each restart or update.",
                    refused.name
                );
                update.risks.push(RiskKind::EphemeralData.because(message).advise(Advice::ChooseSize));
                update.differences.push(Difference::of_service(Sign::Changed, &refused.name, Subject::Hold));
            }
        } else if deployed.gains_by_good_manifest() {
            update.send_again("An update has failed since, so this manifest is sent again.");
        } else if deployed.lacks_stored_manifest() {
            update.send_again("The provider could not start this restored app again, so its manifest is sent once.");
        } else {
            return Ok(None);
        }
        if is_changed && running.len() > MAX_UPDATE_BYTES {
            let doubt = "The present manifest is too large for an update, so it cannot be put back if this one fails.";
            match deployed.policy == FredPolicy::V0_13 && holdings.may_hold_data() {
                true => update
                    .risks
                    .push(RiskKind::DataLoss.because(format!("{doubt} The provider would then close the lease."))),
                false => update.remarks.push(RemarkKind::NoWayBack.saying(doubt)),
            }
        }
        let stakes = deployed.stakes_of_release(update.manifest.as_bytes(), is_changed, holdings.may_hold_data())?;
        update.needs_spare_failure = stakes.needs_spare_failure;
        update.data = holdings.data_after_update(&update.endangered_services);
        update.remarks.extend(stakes.warning);
        update.risks.extend(stakes.risk);
        Ok(Some(update))
    }

    fn send_again(&mut self, why: &str) {
        self.differences.push(Difference::of_app(Sign::Changed, Subject::StoredManifest));
        self.remarks.push(RemarkKind::ManifestSentAgain.saying(why));
    }

    fn judge_image(&mut self, step: &ImageStep, holdings: &LeaseHoldings, volumes: Option<&[String]>) {
        if let Some(risk) = holdings.risk_of_image(&step.service, &step.shown, volumes) {
            self.risks.push(risk);
            self.endangered_services.push(step.service.clone());
        }
    }

    /// Writes the spec's manifest with the records of its images, and judges each image that changes.
    fn take_images(&mut self, steps: &[ImageStep], holdings: &LeaseHoldings, wanted: &WantedApp) -> Result<(), Error> {
        // Fred v0.14 may keep the image that a tag first stood for, so there only a digest is sure to be followed.
        let keeps_first_image = self.deployed.policy != FredPolicy::V0_13;
        let mut stamps = ImageRecordsToWrite::default();
        for step in steps {
            let is_pulled_blindly = wanted.pulls && step.may_have_moved();
            let volumes = step.volumes.as_deref();
            if is_pulled_blindly {
                if keeps_first_image && step.sighted.is_none() {
                    let message = format!(
                        "{} could not be read, and this provider follows a moved tag only by its digest",
                        step.shown
                    );
                    return Err(Error::invalid(message)
                        .hint("try again when the registry answers, or name the digest")
                        .advise(Advice::RunAgainLater));
                }
                let pulled = Difference::of_service(Sign::Changed, &step.service, Subject::Build);
                self.differences.push(pulled.with_key(&step.shown));
                let holdings = match step.running.record {
                    Some(_) => holdings.clone(),
                    None => holdings.clone().without_image_of(&step.service),
                };
                self.judge_image(step, &holdings, volumes);
            } else if !step.keeps_its_name() || step.has_moved() || step.drops_a_volume() {
                self.judge_image(step, holdings, volumes);
            }
            // Fred v0.13 pulls at every update, and with no record nothing says what the build that runs declares.
            if !wanted.pulls
                && !keeps_first_image
                && step.may_have_moved()
                && step.running.record.is_none()
                && step.is_latest()
                && holdings.has_volume(&step.service)
            {
                let unknown = holdings.clone().without_image_of(&step.service);
                self.judge_image(step, &unknown, volumes);
            }
            let carried = if step.keeps_its_name() && !is_pulled_blindly { step.running.record.clone() } else { None };
            let is_unsure_of_data =
                step.sighted.is_none() && carried.as_ref().is_some_and(|record| !record.volumes.is_empty());
            let needs_digest = is_pulled_blindly || is_unsure_of_data || step.has_moved() || step.running.is_pinned;
            let is_pinned =
                wanted.is_pinned_build(&step.service) || (keeps_first_image && step.keeps_its_name() && needs_digest);
            stamps.add(&step.service, step.sighted.clone().or(carried), is_pinned);
        }
        self.manifest = wanted.launchers.wrap(stamps.apply(wanted.plain_manifest()));
        Ok(())
    }
}

/// What to tell of the tags of an app that is otherwise as its spec says.
pub(super) fn unfollowed_tags(kept: &KeptLease, wanted: &WantedApp) -> Vec<Remark> {
    let Some((_, running)) = kept.deployed.as_ref().and_then(ProviderReleases::good) else { return Vec::new() };
    let mut remarks = Vec::new();
    for step in ImageStep::all(&running, wanted) {
        let tag = &step.shown;
        let remark = if step.has_moved() {
            RemarkKind::TagMoved
                .saying(format!("The tag {tag} has moved since it was deployed. A pull deploys the new build."))
        } else if step.may_have_moved() && step.is_latest() {
            RemarkKind::TagUnchecked
                .saying(format!("Whether the tag {tag} has moved is not known. A pull fetches it again."))
        } else {
            continue;
        };
        let remark = remark.advise(Advice::Pull);
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
    remarks
}
