//! Which services of a manifest need the launcher, and how it fits each one's image.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use purser_protocol::{
    ImageStart, MetaHash,
    manifest::{FredPolicy, Service, read_as_fred},
};
use serde::{Deserialize, Serialize};

use super::{
    derivation::{Addition, Derivation},
    image_tools::{has_network_tools, has_shell},
    placement::{Placement, is_under, missing_volumes},
    shell::passes_through_shells,
    supervision::{Supervision, has_health_check},
    wishes::Wishes,
};
use crate::model::{Image, spec::RestartPolicy};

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
}

/// What a service can do without.
#[derive(Clone, Copy)]
pub(crate) struct FitChoices {
    /// Without it, a fitting has a derivation only where nothing else works.
    pub(crate) may_derive: bool,
    pub(crate) restarts: RestartPolicy,
}

impl ServiceLaunch {
    /// There are none in a manifest that no provider could read.
    pub(crate) fn all(plain_manifest: &str) -> Vec<Self> {
        let services = read_as_fred(plain_manifest.as_bytes(), FredPolicy::V0_13).map(|manifest| manifest.services);
        let services = services.unwrap_or_default();
        let unchecked_services = services.iter().filter(|service| !has_health_check(service)).count();
        let unlinked = |service: Service| Self {
            wishes: Wishes::of(&service),
            service,
            awaited: BTreeSet::new(),
            is_awaited: false,
            port: FIRST_PORT,
            unchecked_services,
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

    /// Whether it cannot run as its spec says without the launcher.
    pub(crate) fn needs_launcher(&self) -> bool {
        Wishes { supervise: self.wishes.supervise.filter(|is_on| *is_on), ..self.wishes.clone() } != Wishes::default()
            || !self.awaited.is_empty()
    }

    /// `None` if the image runs as it is. `expected` are the paths that must persist, and `shown` is the image's name
    /// as it may be printed.
    pub(crate) fn fit(
        &self,
        image: &Image,
        shown: &str,
        expected: &[String],
        FitChoices { may_derive, restarts }: FitChoices,
    ) -> Option<Fitting> {
        let mut launch = self.clone();
        if launch.wishes.working_dir.as_ref() == Some(&image.start.working_dir) {
            launch.wishes.working_dir = None;
        }
        let Self { service, wishes, .. } = &launch;
        let added_volumes = if may_derive { missing_volumes(expected, service, image) } else { Vec::new() };
        let supervision = Supervision::of(service, &image.start, restarts, self.unchecked_services);
        if !launch.needs_launcher() && added_volumes.is_empty() && supervision.is_none() {
            return None;
        }
        let mut placement = Placement::of(service, wishes, image, &added_volumes, may_derive);
        let uses_busybox = !has_shell(&image.start, service);
        let talks_of_jobs = launch.is_awaited || !launch.awaited.is_empty();
        if uses_busybox || (may_derive && talks_of_jobs && !has_network_tools(&image.start)) {
            placement.additions.insert(Addition::Shell);
        }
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
            },
            launch,
        })
    }
}

impl Fitting {
    pub(crate) fn supervises(&self) -> bool {
        self.fit.supervision.is_some()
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
        };
        self.fit.placement.additions.iter().map(purpose).collect()
    }
}
