//! What simulated containers do.

use std::collections::BTreeMap;

use purser_protocol::{manifest::Service, proto::billing::Lease};

use super::{
    Fred, StartFailure, admission,
    containers::{App, image},
    run::Launch,
    start::{Death, ImageSource},
    workload::{Image, Images, Workload},
};
use crate::{registry::Listing, world::World};

/// Linux starts no program with a longer argument, or a longer variable as `NAME=value`.
const MAX_WORD_BYTES: usize = 131_071;
/// Where purser lists the paths that a spec expects to persist, joined by colons.
const VOLUMES_LABEL: &str = "purser.volumes";
const FAILING: &str = "failing-starts";

impl World<'_> {
    pub(crate) fn fail_starts(&mut self, text: &str, failure: Option<StartFailure>) {
        let mut failing = self.failing_starts();
        match failure {
            Some(failure) => failing.insert(text.to_owned(), failure),
            None => failing.remove(text),
        };
        self.store.save(FAILING, &failing);
    }

    fn failing_starts(&self) -> BTreeMap<String, StartFailure> {
        self.store.load(FAILING).unwrap_or_default()
    }

    pub(super) fn simulate_launch(
        &mut self,
        lease: &Lease,
        workload: &Workload,
        launch: &Launch,
    ) -> Result<Images, Death> {
        let fred = self.fred_of(lease);
        let app = self.app(lease, &launch.manifest);
        let source = self.image_source(lease, workload, launch);
        let text = String::from_utf8_lossy(&self.manifest_bytes(&launch.manifest)).into_owned();
        let ordered = self.failing_starts().into_iter().find(|(part, _)| text.contains(part)).map(|(_, cause)| cause);
        let death = |cause, logs| Err(Death { cause, logs });

        if ordered == Some(StartFailure::Pull) && matches!(source, ImageSource::Registry) {
            return death(StartFailure::Pull, Vec::new());
        }
        let mut images = Images::new();
        for (service, _) in &app.services {
            let Some(found) = self.simulated_image(fred, service, &source) else {
                return death(StartFailure::Pull, Vec::new());
            };
            images.insert(service.name.clone(), found);
        }
        let any = |test: &dyn Fn(&Service) -> bool| app.services.iter().any(|(service, _)| test(service));
        if ordered == Some(StartFailure::Creation) || any(&|service| words(service).any(|word| word.contains('\0'))) {
            return death(StartFailure::Creation, Vec::new());
        }
        let exits = |service: &Service| {
            ordered == Some(StartFailure::Exit)
                || is_false(service.command.iter().chain(&service.args).next())
                || words(service).any(|word| word.len() > MAX_WORD_BYTES)
                || self.published_image(&images[&service.name].id).is_some_and(|image| image.exits)
        };
        if any(&exits) {
            return death(StartFailure::Exit, app.simulated_logs(exits));
        }
        let is_watched = fred == Fred::Second || launch.undoes.is_none();
        let verdict = match ordered {
            Some(StartFailure::Unhealthy | StartFailure::Timeout) => ordered,
            _ => any(&is_unhealthy).then_some(StartFailure::Unhealthy),
        };
        match verdict {
            Some(cause) if is_watched => death(cause, app.simulated_logs(|_| false)),
            _ => Ok(images),
        }
    }

    /// An image that nobody has published is taken to have the volumes that its service expects, unless its tag is
    /// `absent`, which cannot be pulled.
    fn simulated_image(&mut self, fred: Fred, service: &Service, source: &ImageSource) -> Option<Image> {
        let name = image(service)?;
        let host_key = format!("host-image{}/{name}", fred.path());
        let at_hand = match source {
            ImageSource::Pinned(images) if images.contains_key(&service.name) => Some(images[&service.name].id.clone()),
            ImageSource::Pinned(_) | ImageSource::Host => self.store.load(&host_key),
            ImageSource::Registry => None,
        };
        let id = match (at_hand, self.listing(&name)) {
            (Some(id), _) => id,
            (None, Some(Listing::Withdrawn)) => return None,
            (None, None) if name.tag() == Some("absent") => return None,
            (None, listing) => {
                let id = if let Some(Listing::Published(digest)) = listing { digest } else { String::new() };
                self.store.save(&host_key, &id);
                id
            }
        };
        let Some(published) = self.published_image(&id) else {
            let expected = service.labels.get(VOLUMES_LABEL).into_iter().flat_map(|paths| paths.split(':'));
            return Some(Image { id, volumes: expected.filter(|path| !path.is_empty()).map(str::to_owned).collect() });
        };
        if fred == Fred::Second && admission::refusal(&published.volumes, &published.labels).is_some() {
            return None;
        }
        Some(Image { id, volumes: published.volumes })
    }

    /// The output of containers that have exited.
    pub(super) fn last_simulated_words(&self, lease: &Lease, workload: &Workload) -> Vec<(String, String)> {
        let app = workload.adopted_manifest().map(|manifest| self.app(lease, &manifest));
        app.unwrap_or_default().simulated_logs(|_| true)
    }
}

impl App {
    /// Each container's name and output, given which services have died.
    pub(super) fn simulated_logs(&self, died: impl Fn(&Service) -> bool) -> Vec<(String, String)> {
        let mut logs = Vec::new();
        for (service, count) in &self.services {
            let end = if died(service) { "sandbox: the process exited with status 1\n" } else { "" };
            let text = format!("sandbox: started a simulated container of {}\n{end}", service.image);
            logs.extend(
                self.replicas(service, *count).map(|index| (format!("{}/{index}", service.name), text.clone())),
            );
        }
        logs
    }
}

/// What the kernel is handed to start a service's program.
fn words(service: &Service) -> impl Iterator<Item = String> {
    let variables = service.env.iter().map(|(name, value)| format!("{name}={value}"));
    variables.chain(service.command.iter().chain(&service.args).cloned())
}

fn is_unhealthy(service: &Service) -> bool {
    service.health_check.as_ref().is_some_and(|check| is_false(check.test.get(1)))
}

fn is_false(program: Option<&String>) -> bool {
    program.is_some_and(|program| program.rsplit('/').next() == Some("false"))
}
