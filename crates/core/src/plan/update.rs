//! Whether a lease that is kept needs another manifest.

use purser_protocol::{
    manifest::{FredPolicy, ImageRef, MAX_UPDATE_BYTES},
    text::clean,
};

use super::{Risk, RiskKind, Wanted, WantedImage, changes, services_of, standing::Kept};
use crate::{
    Error, ErrorKind,
    holdings::Holdings,
    images::{DeployedImage, ImageRecord, Stamps},
    maintenance::{Deployed, no_release},
};

/// What every new release means for an app.
pub(crate) const RECREATED: &str =
    "The containers are recreated: the app is down meanwhile, and only images' VOLUMEs last, on sizes with disk.";

pub(crate) struct Update {
    /// What the provider showed when the plan was made.
    pub(crate) deployed: Deployed,
    /// Whether it was planned in the belief that its failure could not be the lease's last.
    pub(crate) needs_spare_failure: bool,
    /// Whether it does nothing but follow tags.
    pub(crate) is_pull: bool,
    pub(super) manifest: String,
    pub(super) changes: Vec<String>,
    pub(super) warnings: Vec<String>,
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
}

impl ImageStep {
    fn all(running: &[u8], wanted: &Wanted) -> Vec<Self> {
        let (running, mut steps) = (services_of(running).unwrap_or_default(), Vec::new());
        for WantedImage { service, name, shown, .. } in wanted.images() {
            if let Some(found) = running.iter().find(|found| found.name == service) {
                let sighted = wanted.sightings.as_ref().and_then(|sightings| sightings.record(&name));
                steps.push(Self { service, running: DeployedImage::of(found), wanted: name, shown, sighted });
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

impl Update {
    pub(super) fn of(kept: &Kept, wanted: &Wanted) -> Result<Option<Self>, Error> {
        let Some(deployed) = &kept.deployed else { return Ok(None) };
        let Some(((_, running), holdings)) = deployed.good().zip(kept.holdings.as_ref()) else {
            let is_first_manifest = kept.first_manifest.is_some();
            return if is_first_manifest { Ok(None) } else { Err(no_release(kept.lease.uuid, ErrorKind::AppExists)) };
        };
        let steps = ImageStep::all(&running, wanted);
        let is_pulled = wanted.pulls && steps.iter().any(|step| step.has_moved() || step.may_have_moved());
        let is_edited = !changes(&running, wanted.plain_manifest().as_bytes()).is_empty();
        let is_changed = is_pulled || is_edited;
        let mut update = Self {
            deployed: deployed.clone(),
            needs_spare_failure: false,
            is_pull: is_pulled && !is_edited,
            manifest: String::from_utf8_lossy(&running).into_owned(),
            changes: Vec::new(),
            warnings: vec![RECREATED.to_owned()],
            risks: Vec::new(),
        };
        if is_changed {
            update.take_images(&steps, holdings, wanted)?;
            update.changes.splice(..0, changes(&running, update.manifest.as_bytes()));
        } else if deployed.needs_good_manifest() {
            update.changes.push("none, but an update has failed since, so this manifest is sent again".to_owned());
        } else if deployed.lacks_stored_manifest() {
            let why = "none, but the provider could not start this restored app again, so its manifest is sent once";
            update.changes.push(why.to_owned());
        } else {
            return Ok(None);
        }
        if is_changed && running.len() > MAX_UPDATE_BYTES {
            let doubt = "The present manifest is too large for an update, so it cannot be put back if this one fails.";
            match deployed.policy == FredPolicy::V0_13 && holdings.may_hold_data() {
                true => update
                    .risks
                    .push(RiskKind::DataLoss.because(format!("{doubt} The provider would then close the lease."))),
                false => update.warnings.push(doubt.to_owned()),
            }
        }
        let stakes = deployed.stakes_of_release(update.manifest.as_bytes(), is_changed, holdings.may_hold_data())?;
        update.needs_spare_failure = stakes.needs_spare_failure;
        update.warnings.extend(stakes.warning);
        update.risks.extend(stakes.risk);
        Ok(Some(update))
    }

    /// Writes the spec's manifest with the records of its images, and judges each image that changes.
    fn take_images(&mut self, steps: &[ImageStep], holdings: &Holdings, wanted: &Wanted) -> Result<(), Error> {
        // Fred v0.14 may keep the image that a tag first stood for, so there only a digest is sure to be followed.
        let keeps_first_image = self.deployed.policy != FredPolicy::V0_13;
        let mut stamps = Stamps::default();
        for step in steps {
            let is_pulled_blindly = wanted.pulls && step.may_have_moved();
            let volumes = wanted.sightings.as_ref().and_then(|sightings| sightings.volumes(&step.wanted));
            if is_pulled_blindly {
                if keeps_first_image && step.sighted.is_none() {
                    let message = format!(
                        "{} could not be read, and this provider follows a moved tag only by its digest",
                        step.shown
                    );
                    return Err(Error::invalid(message).hint("try again when the registry answers, or name the digest"));
                }
                self.changes.push(format!("{}: image {} is pulled again", clean(&step.service), step.shown));
                let holdings = match step.running.record {
                    Some(_) => holdings.clone(),
                    None => holdings.clone().without_image_of(&step.service),
                };
                self.risks.extend(holdings.risk_of_image(&step.service, &step.shown, volumes));
            } else if !step.keeps_its_name() || step.has_moved() {
                self.risks.extend(holdings.risk_of_image(&step.service, &step.shown, volumes));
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
                self.risks.extend(unknown.risk_of_image(&step.service, &step.shown, volumes));
            }
            let carried = step.running.record.clone().filter(|_| step.keeps_its_name() && !is_pulled_blindly);
            let is_unsure_of_data =
                step.sighted.is_none() && carried.as_ref().is_some_and(|record| !record.volumes.is_empty());
            let needs_digest = is_pulled_blindly || is_unsure_of_data || step.has_moved() || step.running.is_pinned;
            let is_pinned = keeps_first_image && step.keeps_its_name() && needs_digest;
            stamps.add(&step.service, step.sighted.clone().or(carried), is_pinned);
        }
        self.manifest = stamps.apply(wanted.plain_manifest());
        Ok(())
    }
}

/// What to tell of the tags of an app that is otherwise as its spec says.
pub(super) fn unfollowed_tags(kept: &Kept, wanted: &Wanted) -> Vec<String> {
    let Some((_, running)) = kept.deployed.as_ref().and_then(Deployed::good) else { return Vec::new() };
    let mut notices = Vec::new();
    for step in ImageStep::all(&running, wanted) {
        if step.has_moved() {
            notices.push(format!(
                "The tag {} has moved since it was deployed. `up --pull` deploys the new build.",
                step.shown
            ));
        } else if step.may_have_moved() && step.is_latest() {
            notices.push(format!("Whether the tag {} has moved is not known. `up --pull` pulls it again.", step.shown));
        }
    }
    notices.dedup();
    notices
}
