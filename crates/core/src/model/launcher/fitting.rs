//! Which services of a manifest need the launcher, and how it fits each one's image.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;
use purser_protocol::{
    ImageStart, LeaseUuid, MetaHash,
    manifest::{FredPolicy, Service, read_as_fred},
};
use serde::{Deserialize, Serialize};

use super::{
    backing_up::data_volumes,
    derivation::{Addition, Derivation},
    image_tools::{has_network_tools, has_shell},
    placement::{Placement, is_under, missing_volumes},
    shell::passes_through_shells,
    supervision::{Supervision, good_start_seconds, has_health_check},
    wishes::Wishes,
};
use crate::model::{AppValues, Image, spec::RestartPolicy};

/// Linux gives out no port from here on by itself, and hardly any program listens on one.
const FIRST_PORT: u16 = 61_000;
const PORT_COUNT: u16 = 4500;

/// One service of a plain manifest, with its place among the app's jobs.
#[derive(Clone)]
pub(crate) struct ServiceLaunch {
    pub(crate) service: Service,
    pub(crate) wishes: Wishes,
    /// The services with jobs that it waits for, directly or through others.
    pub(super) awaited: BTreeSet<String>,
    /// Whether another service waits for its jobs.
    pub(super) is_awaited: bool,
    port: u16,
    /// How many of the app's services have no health check.
    unchecked_services: usize,
    /// The app's values, if it has backups.
    pub(super) values: Option<Arc<AppValues>>,
    has_replicas: bool,
    /// The lease whose address it is given, or is given to a service that it depends on.
    pub(super) addressed_lease: Option<LeaseUuid>,
    /// Whether it is to refuse a size that has no disk.
    needs_disk: bool,
    /// The services that it waits for, and that may refuse their sizes.
    may_refuse_before: Vec<String>,
}

/// All that wrapping one service needs.
#[derive(Clone)]
pub(crate) struct Fitting {
    pub(super) launch: ServiceLaunch,
    pub(super) fit: ImageFit,
    /// The digest that pins the image whose entrypoint the launcher ends in. An engine's own image has none.
    pub(super) digest: Option<String>,
    pub(crate) derivation: Option<Derivation>,
}

/// What the launcher takes from a service's image. A wrapped manifest keeps it, so that it can be edited with no registry.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ImageFit {
    pub(super) entrypoint: Vec<String>,
    pub(super) command: Vec<String>,
    /// Those of its variables that a shell would drop, or that a job must get back.
    pub(super) env: IndexMap<String, String>,
    pub(super) working_dir: String,
    pub(super) placement: Placement,
    /// The port at which a launcher says that its job has failed.
    pub(super) port: u16,
    /// Whether the launcher runs under the derived image's BusyBox.
    pub(super) uses_busybox: bool,
    /// The `VOLUME`s that the derived image adds.
    pub(super) added_volumes: Vec<String>,
    /// Present if the launcher stays, and starts the program again when it dies.
    pub(super) supervision: Option<Supervision>,
    /// The `VOLUME`s that hold data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) volumes: Vec<String>,
    /// The same, if they are backed up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) backed_up: Vec<String>,
    /// The same, if the service does not start unless they are on a disk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) needs_disk_at: Vec<String>,
    /// The services that it waits for, and that may refuse their sizes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) may_refuse_before: Vec<String>,
    /// With no health check, how long a new volume is taken to be half made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) first_start_seconds: Option<usize>,
}

/// What a service can do without.
#[derive(Clone, Copy)]
pub(crate) struct FitChoices {
    /// Without it, a fitting has a derivation only where nothing else works.
    pub(crate) may_derive: bool,
    pub(crate) restarts: RestartPolicy,
    /// Whether looking for a disk under its volumes is reason enough for the launcher.
    pub(crate) looks_for_disk: bool,
}

impl ServiceLaunch {
    /// There are none in a manifest that no provider could read.
    pub(crate) fn all(plain_manifest: &str) -> Vec<Self> {
        let services = read_as_fred(plain_manifest.as_bytes(), FredPolicy::V0_13).map(|manifest| manifest.services);
        let services = services.unwrap_or_default();
        let unchecked_services = services.iter().filter(|service| !has_health_check(service)).count();
        let values = AppValues::of_services(&services).unwrap_or_default();
        let addressed_lease = values.address.as_ref().and_then(|address| address.lease);
        let address_users = values.texts.iter().filter(|text| text.uses_address()).map(|text| text.service.clone());
        let address_users: BTreeSet<_> = address_users.collect();
        let values = values.backup.is_some().then(|| Arc::new(values));
        let unlinked = |service: Service| Self {
            wishes: Wishes::of(&service),
            service,
            awaited: BTreeSet::new(),
            is_awaited: false,
            port: FIRST_PORT,
            unchecked_services,
            values: values.clone(),
            has_replicas: false,
            addressed_lease: None,
            needs_disk: false,
            may_refuse_before: Vec::new(),
        };
        let mut all: Vec<_> = services.into_iter().map(unlinked).collect();
        for index in 0..all.len() {
            let mut seen = BTreeSet::new();
            let mut unvisited: Vec<_> = all[index].service.depends_on.keys().cloned().collect();
            while let Some(name) = unvisited.pop() {
                let Some(other) = all.iter().position(|other| other.service.name == name) else { continue };
                if !seen.insert(other) {
                    continue;
                }
                unvisited.extend(all[other].service.depends_on.keys().cloned());
                if all[other].wishes.runs_jobs() {
                    all[other].is_awaited = true;
                    all[index].awaited.insert(name);
                }
            }
            if seen.iter().chain([&index]).any(|&other| address_users.contains(&all[other].service.name)) {
                all[index].addressed_lease = addressed_lease;
            }
        }
        // A service that is held has not run its jobs.
        let held: BTreeSet<_> = all.iter().filter(|one| one.wishes.held).map(|one| one.service.name.clone()).collect();
        all.iter_mut().for_each(|one| one.wishes.held |= !one.awaited.is_disjoint(&held));
        all
    }

    /// On Fred v0.13 a service's name also leads to its namesake in the wallet's other leases, whose job may have failed.
    /// So each `lease`, which is any text that tells one from another, has a port of its own.
    pub(crate) fn in_lease(self, lease: &str) -> Self {
        let hash = MetaHash::of(lease.as_bytes()).to_string();
        let number = hash.get(..4).and_then(|digits| u16::from_str_radix(digits, 16).ok()).unwrap_or_default();
        Self { port: FIRST_PORT + number % PORT_COUNT, ..self }
    }

    /// Each replica has volumes of its own, and cannot tell which one it is. So replicas are not backed up.
    pub(crate) fn with_replicas(self, replicas: u64) -> Self {
        Self { has_replicas: replicas > 1, ..self }
    }

    /// Takes the app's services that are to refuse a size which has no disk.
    pub(crate) fn needing_disk(self, services: &BTreeSet<String>) -> Self {
        let may_refuse_before =
            self.service.depends_on.keys().filter(|name| services.contains(*name)).cloned().collect();
        Self { needs_disk: services.contains(&self.service.name), may_refuse_before, ..self }
    }

    /// Whether it cannot run as its spec says without the launcher. In an app with backups, any service may be held.
    pub(crate) fn needs_launcher(&self) -> bool {
        Wishes { supervise: self.wishes.supervise.filter(|is_on| *is_on), ..self.wishes.clone() } != Wishes::default()
            || !self.awaited.is_empty()
            || self.values.is_some()
    }

    pub(super) fn needs_rclone(&self) -> bool {
        self.values.as_ref().is_some_and(|values| values.needs_rclone())
    }

    /// `None` if the image runs as it is. `expected` are the paths that must persist, and `shown` is the image's name
    /// as it may be printed.
    pub(crate) fn fit(
        &self,
        image: &Image,
        shown: &str,
        expected: &[String],
        FitChoices { may_derive, restarts, looks_for_disk }: FitChoices,
    ) -> Option<Fitting> {
        let mut launch = self.clone();
        if launch.wishes.working_dir.as_ref() == Some(&image.start.working_dir) {
            launch.wishes.working_dir = None;
        }
        let Self { service, wishes, .. } = &launch;
        let may_back_up = self.values.is_some() && !self.has_replicas;
        let added_volumes =
            if may_derive || may_back_up { missing_volumes(expected, service, image) } else { Vec::new() };
        let volumes = data_volumes(image.volumes.iter().chain(&added_volumes));
        let is_backed_up = may_back_up && !volumes.is_empty();
        let may_derive = may_derive || is_backed_up;
        let supervision = Supervision::of(service, &image.start, restarts, self.unchecked_services, is_backed_up);
        let first_start_seconds =
            good_start_seconds(service, self.unchecked_services).map(|(before_exit, _)| before_exit);
        let looks_for_disk = looks_for_disk && !volumes.is_empty();
        if !launch.needs_launcher() && added_volumes.is_empty() && supervision.is_none() && !looks_for_disk {
            return None;
        }
        let mut placement = Placement::of(service, wishes, image, &added_volumes, may_derive);
        let uses_busybox = !has_shell(&image.start, service);
        let talks_of_jobs = launch.is_awaited || !launch.awaited.is_empty();
        if uses_busybox || (may_derive && talks_of_jobs && !has_network_tools(&image.start)) {
            placement.additions.insert(Addition::Shell);
        }
        placement.additions.extend(is_backed_up.then_some(Addition::Restic));
        placement.additions.extend((is_backed_up && self.needs_rclone()).then_some(Addition::Rclone));
        let is_derived = !placement.additions.is_empty();
        let ImageStart { entrypoint, command, env, working_dir, .. } = image.start.clone();
        let env = env.iter().filter_map(|entry| entry.split_once('='));
        let env = env.filter(|(name, _)| !passes_through_shells(name) || service.env.contains_key(*name));
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Some(Fitting {
            derivation: is_derived.then(|| Derivation::of(&service.image, shown, image, &placement.additions)),
            digest: image.local.is_none().then(|| image.digest.clone()),
            fit: ImageFit {
                entrypoint,
                command,
                env,
                working_dir,
                placement,
                port: self.port,
                uses_busybox,
                added_volumes,
                supervision,
                backed_up: if is_backed_up { volumes.clone() } else { Vec::new() },
                needs_disk_at: if self.needs_disk { volumes.clone() } else { Vec::new() },
                volumes,
                may_refuse_before: self.may_refuse_before.clone(),
                first_start_seconds: first_start_seconds.filter(|_| is_backed_up),
            },
            launch,
        })
    }
}

impl Fitting {
    pub(crate) fn supervises(&self) -> bool {
        self.fit.supervision.as_ref().is_some_and(|supervision| !supervision.runs_once)
    }

    pub(crate) fn added_volumes(&self) -> &[String] {
        &self.fit.added_volumes
    }

    /// The carried files and folders that go into a volume.
    pub(crate) fn mounts_in_volumes(&self) -> impl Iterator<Item = &str> {
        let mounts = self.launch.wishes.mounts().map(|(path, _)| path);
        mounts.filter(|path| self.fit.placement.installs.keys().any(|volume| is_under(path, volume)))
    }

    /// What the derived image is for, to follow "so that".
    pub(crate) fn purposes(&self) -> Vec<String> {
        let purpose = |addition: &Addition| match addition {
            Addition::Shell if self.fit.uses_busybox => "it has a shell for purser's launcher".to_owned(),
            Addition::Shell => "a failed job can hold back what waits for it".to_owned(),
            Addition::Link(path) | Addition::Script(path, _) | Addition::OpenFolder(path) => {
                format!("{path} can be written")
            }
            Addition::Volume(path) => format!("{path} persists"),
            Addition::Restic => "it can be backed up".to_owned(),
            Addition::Rclone => "rclone can reach its storage".to_owned(),
        };
        self.fit.placement.additions.iter().map(purpose).collect()
    }
}
