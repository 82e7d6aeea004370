//! What a plan starts from.

use std::collections::BTreeSet;

use purser_protocol::{Coin, LeaseUuid, MetaHash, SkuUuid, manifest::Service, text::clean_to};

use super::{
    backups::{LastRepositoryLook, RepositoryLook},
    launchers::Launchers,
    snapshot_choice::ChosenSnapshots,
    values::NewSecrets,
};
use crate::model::{
    AppValues, Arrival, Image, ImageLookups, ImageRecord, ImageRecordsToWrite, MoveMark, Options, SnapshotChoice,
    spec::{AppName, AppSpec, BuildState},
};

/// What the user asked for.
#[derive(Clone)]
pub(crate) struct WantedApp {
    pub(crate) spec: AppSpec,
    pub(crate) name: Option<AppName>,
    pub(crate) fund: Vec<Coin>,
    /// Whether a tag that has moved is reason enough for an update.
    pub(crate) pulls: bool,
    /// The choice among SKUs of one name.
    pub(crate) pick: Option<SkuUuid>,
    pub(crate) is_edited: bool,
    /// Whether a plan for this spec has been approved, so that every image's name may go to its registry.
    pub(crate) is_approved: bool,
    /// The leases of the same manifest that the user was told of, once there has been an approval.
    pub(crate) known_twins: Option<Vec<LeaseUuid>>,
    /// What the registries said of the spec's images, once they have been asked.
    pub(crate) image_lookups: Option<ImageLookups>,
    /// The manifest that an interrupted deploy of this app has paid for, which may be older than the spec.
    pub(crate) paid_manifest: Option<String>,
    /// How the launcher fits the images, once they have been asked about.
    pub(crate) launchers: Launchers,
    /// What the spec's marks stand for, once a look at the app has settled that.
    pub(crate) values: Option<AppValues>,
    /// The values in the manifest of an interrupted deploy of this app.
    pub(crate) paid_values: Option<AppValues>,
    pub(crate) new_secrets: NewSecrets,
    /// Present with the values, if the app has backups.
    pub(crate) repository_look: Option<RepositoryLook>,
    pub(crate) last_repository_look: LastRepositoryLook,
    /// The services that are not to start if their volumes turn out to be only memory.
    pub(crate) services_needing_disk: BTreeSet<String>,
    /// Those of them whose sizes are not known to have disk.
    pub(crate) services_unsure_of_disk: BTreeSet<String>,
    /// Whether a person has agreed that the repository is read before a plan is approved.
    pub(crate) may_read_repository: bool,
    pub(crate) start_from: Option<SnapshotChoice>,
    /// What `start_from` stands for, once the repository has been read.
    pub(crate) chosen_snapshots: Option<ChosenSnapshots>,
    /// Present if a look at the app has settled that its lease is to be held until it has its data.
    pub(crate) arrival: Option<Arrival>,
}

/// The image of one service of a spec.
pub(crate) struct WantedImage {
    pub(crate) service: String,
    pub(crate) name: String,
    /// The name as it may be printed.
    pub(crate) shown: String,
    /// Whether the name holds a variable's value, which is never shown and goes to no registry before approval.
    pub(crate) is_withheld: bool,
}

impl WantedApp {
    pub(crate) fn new(spec: AppSpec, name: Option<AppName>, options: &Options) -> Self {
        Self {
            spec,
            name,
            fund: options.fund.clone(),
            pulls: options.pulls,
            pick: None,
            is_edited: false,
            is_approved: false,
            known_twins: None,
            image_lookups: None,
            paid_manifest: None,
            launchers: Launchers::default(),
            values: None,
            paid_values: None,
            new_secrets: NewSecrets::default(),
            repository_look: None,
            last_repository_look: LastRepositoryLook::default(),
            services_needing_disk: BTreeSet::new(),
            services_unsure_of_disk: BTreeSet::new(),
            may_read_repository: options.may_read_repository,
            start_from: options.start_from.clone(),
            chosen_snapshots: None,
            arrival: None,
        }
    }

    /// The same wish, for a spec that a host has edited.
    pub(crate) fn edited(&self, spec: AppSpec) -> Self {
        Self {
            spec,
            is_edited: true,
            is_approved: false,
            may_read_repository: false,
            known_twins: None,
            ..self.clone()
        }
    }

    /// The manifest with no record of its images, and no launcher.
    pub(crate) fn plain_manifest(&self) -> String {
        let spec = self.filled_spec();
        let Some(arrival) = &self.arrival else { return spec.manifest_json(self.name.as_ref()) };
        let held = self.images().iter().fold(spec, |spec, image| spec.with_held_service(&image.service));
        MoveMark::Arrival(arrival.clone()).added_to(held.manifest_json(self.name.as_ref()))
    }

    /// The manifest for a new lease. An app without a name keeps the bytes that the TypeScript packages give it.
    pub(crate) fn manifest(&self) -> String {
        let mut stamps = ImageRecordsToWrite::default();
        if self.name.is_some() {
            for image in self.images() {
                stamps.add(&image.service, self.image_record(&image), self.is_pinned_build(&image.service));
            }
        }
        self.launchers.wrap(stamps.apply(self.plain_manifest()))
    }

    /// A service's image as it would run, and so with the `VOLUME`s that are derived for it.
    pub(crate) fn image_as_run(&self, wanted: &WantedImage) -> Option<Image> {
        let mut image = self.image_lookups.as_ref()?.image(&wanted.name)?.clone();
        image.volumes.extend_from_slice(self.launchers.added_volumes(&wanted.service));
        Some(image)
    }

    pub(crate) fn image_record(&self, wanted: &WantedImage) -> Option<ImageRecord> {
        ImageRecord::of(&wanted.name, &self.image_as_run(wanted)?)
    }

    /// Whether a service runs a build from a registry. The manifest always names such an image by its digest.
    pub(crate) fn is_pinned_build(&self, service: &str) -> bool {
        matches!(self.spec.build_state(service), Some(BuildState::Unpublished(_) | BuildState::Published(_)))
    }

    /// Each form of the manifest that a lease may have been created for, by its hash.
    pub(crate) fn first_manifests(&self) -> Vec<(MetaHash, String)> {
        let unplaced = Self { spec: self.spec.with_project_record(None), ..self.clone() };
        let forms = [self.manifest(), self.plain_manifest(), unplaced.manifest(), unplaced.plain_manifest()];
        let forms = forms.into_iter().chain(self.paid_manifest.clone());
        forms.map(|manifest| (MetaHash::of(manifest.as_bytes()), manifest)).collect()
    }

    pub(crate) fn images(&self) -> Vec<WantedImage> {
        let withheld = self.spec.withheld_image_names();
        let mut images = Vec::new();
        for view in self.spec.services() {
            let service = view.name.unwrap_or_else(|| Service::SINGLE_NAME.to_owned());
            let shown = clean_to(&view.image, 400);
            let real = withheld.iter().find(|(name, _)| *name == service).map(|(_, image)| image.clone());
            images.push(WantedImage { service, is_withheld: real.is_some(), name: real.unwrap_or(view.image), shown });
        }
        images
    }

    /// The `VOLUME`s of a service's image; none if it could not be read.
    pub(crate) fn image_volumes(&self, service: &str) -> Vec<String> {
        let image = self.images().into_iter().find(|image| image.service == service);
        image.and_then(|image| Some(self.image_as_run(&image)?.volumes)).unwrap_or_default()
    }

    /// Each service with each path that its spec or its image says persists.
    pub(crate) fn volumes(&self) -> Vec<(String, String)> {
        let mut volumes = Vec::new();
        for service in self.spec.services() {
            let name = service.name.as_deref().unwrap_or(Service::SINGLE_NAME);
            // A registry chooses an image's `VOLUME`s, and a few are enough to show that there is data.
            let paths = service.volumes.iter().cloned().chain(self.image_volumes(name).into_iter().take(16));
            volumes.extend(paths.map(|path| (name.to_owned(), path.chars().take(512).collect())));
        }
        volumes
    }
}
