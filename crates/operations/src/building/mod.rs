//! Giving an image to each service that is built from source: found, or built and scanned, and pushed after approval.

mod derived;
mod destination;
mod host;
mod secrets;

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use purser_core::{
    BuildSettings, Error, ErrorKind, Progress, Prompt, PublicImage, SecretName, SecretValue,
    spec::{AppSpec, BuildState, ImageFacts, ServiceBuild},
};
use purser_images::{BuildError, Confinement, Engine, Freshness, ImageId, Inputs, Recipe, ScannedImage, Secrets};
use purser_protocol::{manifest::ImageRef, text::clean};
use serde_json::json;

use self::destination::{Destination, local_name};
pub(crate) use self::host::BuildingHost;
use crate::Context;

/// What an operation and its arguments ask of a build.
#[derive(Clone, Copy)]
pub(crate) struct BuildWishes {
    pub(crate) rebuilds: bool,
    pub(crate) pulls: bool,
    /// Whether a person can be asked. A build that a model described is otherwise put off.
    pub(crate) may_ask: bool,
}

/// One call's builds.
pub(crate) struct Builder<'a> {
    context: &'a Context<'a>,
    wishes: BuildWishes,
    /// The builds that are ready to be pushed, by the names that they will have.
    unpublished: Mutex<HashMap<String, (Engine, ScannedImage)>>,
    /// The keys that this call has built, so that an edit to the plan does not repeat a rebuild.
    built_keys: Mutex<Vec<String>>,
    /// Where the spec that was last resolved puts its images.
    destination: Mutex<Option<Result<Destination, Error>>>,
    /// The secrets that the host has been asked for.
    answers: Mutex<HashMap<SecretName, SecretValue>>,
}

/// One image, and every service that runs it.
struct WantedBuild {
    services: Vec<String>,
    build: ServiceBuild,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(context: &'a Context<'a>, wishes: BuildWishes) -> Self {
        Self {
            context,
            wishes,
            unpublished: Mutex::default(),
            built_keys: Mutex::default(),
            destination: Mutex::default(),
            answers: Mutex::default(),
        }
    }

    /// The spec with its builds as images. Nothing is pushed.
    pub(crate) async fn resolve(&self, spec: AppSpec) -> Result<AppSpec, Error> {
        self.context.unless_aborted(Box::pin(self.resolve_all(spec))).await?
    }

    async fn resolve_all(&self, mut spec: AppSpec) -> Result<AppSpec, Error> {
        // Without settings nothing is built, and the plan refuses a service that has no image.
        let Some(settings) = self.context.purser.build_settings() else { return Ok(spec) };
        let destination = Destination::choose(settings, &spec);
        *lock(&self.destination) = Some(destination.clone());
        let wanted_builds = self.wanted_builds(&spec, destination.as_ref().ok()).await?;
        if wanted_builds.is_empty() {
            return Ok(spec);
        }
        let destination = destination?;
        let secrets = secrets::of_app(&spec, settings);
        for wanted in wanted_builds {
            let inputs = Inputs::read(recipe(&wanted.build)).await.map_err(failed)?;
            let (name, state) = self.obtain(&wanted, &inputs, &destination, &spec, &secrets, settings).await?;
            for service in &wanted.services {
                spec = spec.with_built_image(service, &name, state.clone());
            }
        }
        Ok(spec)
    }

    async fn wanted_builds(
        &self,
        spec: &AppSpec,
        destination: Option<&Destination>,
    ) -> Result<Vec<WantedBuild>, Error> {
        let mut wanted: Vec<WantedBuild> = Vec::new();
        for (service, provenance) in &spec.origin().provenance.services {
            let Some(build) = &provenance.build else { continue };
            if build.prefers_named_image && self.keeps_named_image(spec, service, destination).await? {
                continue;
            }
            match wanted.iter_mut().find(|other| recipe(&other.build) == recipe(build)) {
                Some(same) => same.services.push(service.clone()),
                None => wanted.push(WantedBuild { services: vec![service.clone()], build: build.clone() }),
            }
        }
        Ok(wanted)
    }

    /// As in Compose, a service with both `image` and `build` is built only if the image cannot be pulled.
    async fn keeps_named_image(
        &self,
        spec: &AppSpec,
        service: &str,
        destination: Option<&Destination>,
    ) -> Result<bool, Error> {
        let purser = self.context.purser;
        let may_ask = purser.has_image_check() && !spec.origin().withheld_images.iter().any(|name| name == service);
        let image = json!(spec)["services"][service]["image"].as_str().and_then(|name| name.parse::<ImageRef>().ok());
        let (Some(image), Some(destination), true) = (image, destination, may_ask) else { return Ok(true) };
        match (purser.find_public_image(&image).await, destination) {
            (PublicImage::Found(_), _) => Ok(true),
            (PublicImage::Refused, _) | (_, Destination::Engine(_)) => Ok(false),
            (PublicImage::Unknown(why), Destination::Repository(_)) => {
                let service = clean(service);
                let message =
                    format!("whether `{service}` must be built is not known, as its registry is silent: {why}");
                let hint = "try again later, or settle it: remove `build`, or add `pull_policy: build`";
                Err(Error::new(ErrorKind::QueryFailed, message).hint(hint))
            }
        }
    }

    /// Takes the image from the registry, else from the engine, and builds it only if neither has it.
    /// Gives the name that the manifest has for it.
    async fn obtain(
        &self,
        wanted: &WantedBuild,
        inputs: &Inputs,
        destination: &Destination,
        spec: &AppSpec,
        secrets: &Secrets,
        settings: &BuildSettings,
    ) -> Result<(String, BuildState), Error> {
        let key = inputs.key();
        let name = destination.image_name(key);
        let will_be_published = matches!(destination, Destination::Repository(_));
        if will_be_published
            && !self.wishes.rebuilds
            && let Some(facts) = self.context.purser.find_published_image(&name).await?
        {
            return Ok((name, BuildState::Published(facts)));
        }
        let engine = destination.engine(self.context.purser).await?;
        let may_reuse = !self.wishes.rebuilds || lock(&self.built_keys).iter().any(|built| built == key);
        let at_hand = if may_reuse { engine.image(&local_name(key)).await } else { None };
        let mut secrets = secrets.clone();
        if will_be_published {
            secrets::add_those_kept_with_the_app(self, spec, &mut secrets).await?;
        }
        let secrets = &secrets;
        let id = match at_hand {
            Some(id) => id,
            None if wanted.build.confinement.is_some() && !self.wishes.may_ask => {
                return Ok((name, BuildState::Deferred { will_be_published }));
            }
            None => self.build(&engine, wanted, inputs, secrets).await?,
        };
        if !will_be_published {
            // With no registry there is no digest, so the name itself must tell a rebuild from the image that runs.
            let tag = format!("{key}-{}", id.short());
            engine.tag(&id, &local_name(&tag)).await.map_err(failed)?;
            let described = engine.describe(&id).await.map_err(failed)?;
            return Ok((destination.image_name(&tag), BuildState::InEngine(described)));
        }
        self.report(format!("searching the image of {} for secrets", wanted.listed()));
        let scanned = engine.scan(id, inputs, secrets, &settings.searched_layers).await;
        let scanned = scanned.map_err(|error| wanted.failed(error))?;
        let declared = scanned.configuration().clone();
        lock(&self.unpublished).insert(name.clone(), (engine, scanned));
        let facts = ImageFacts {
            configuration_digest: declared.digest,
            manifest_digest: None,
            volumes: declared.volumes,
            labels: declared.labels,
            ports: declared.ports,
            start: declared.start,
        };
        Ok((name, BuildState::Unpublished(facts)))
    }

    async fn build(
        &self,
        engine: &Engine,
        wanted: &WantedBuild,
        inputs: &Inputs,
        secrets: &Secrets,
    ) -> Result<ImageId, Error> {
        if wanted.build.confinement.is_some()
            && !self.context.host.on_question(&wanted.question(engine, inputs)).await?
        {
            return Err(Error::new(ErrorKind::Declined, "declined; nothing was built or sent"));
        }
        self.report(format!("building {} with {}", wanted.listed(), engine.program()));
        let BuildWishes { rebuilds, pulls, .. } = self.wishes;
        let freshness = Freshness { skips_cache: rebuilds, pulls_bases: rebuilds && pulls };
        let report = |line| self.report(format!("| {line}"));
        let built = engine.build(inputs, &local_name(inputs.key()), freshness, secrets, &report).await;
        let id = built.map_err(|error| wanted.failed(error))?;
        lock(&self.built_keys).push(inputs.key().to_owned());
        Ok(id)
    }

    async fn push(&self, name: &str) -> Result<(), Error> {
        let unpublished = lock(&self.unpublished).get(name).cloned();
        let (engine, image) =
            unpublished.ok_or_else(|| Error::new(ErrorKind::BuildFailed, "the image is not built"))?;
        self.report(format!("pushing {name}"));
        let report = |line| self.report(format!("| {line}"));
        let pushed = engine.push(&image, &parsed(name)?, &report).await;
        pushed.map_err(|error| failed(BuildError { message: error.message + "\nNothing was paid.", ..error }))
    }

    fn report(&self, step: String) {
        self.context.host.on_progress(&Progress::notice(step));
    }
}

impl WantedBuild {
    fn listed(&self) -> String {
        self.services.iter().map(|service| format!("`{}`", clean(service))).collect::<Vec<_>>().join(", ")
    }

    fn failed(&self, error: BuildError) -> Error {
        failed(BuildError { message: format!("{}: {}", self.listed(), error.message), ..error })
    }

    fn question(&self, engine: &Engine, inputs: &Inputs) -> Prompt {
        let ServiceBuild { context_label, dockerfile_label, .. } = &self.build;
        Prompt::plain(format!(
            "Build the image of {} with {}?\nThis runs the commands in {dockerfile_label} on this machine, with access \
             to the network and to {} of the files in the folder `{context_label}`.\nNothing is published or paid yet: \
             the plan comes next.",
            self.listed(),
            engine.program(),
            inputs.file_count(),
        ))
    }
}

fn recipe(build: &ServiceBuild) -> Recipe {
    let ServiceBuild { context, dockerfile, target, arguments, data_folders, confinement, .. } = build.clone();
    let confinement = confinement.map(|limits| Confinement { folder: limits.folder, withheld: limits.withheld });
    Recipe { context, dockerfile, target, arguments, data_folders, confinement }
}

fn parsed(name: &str) -> Result<ImageRef, Error> {
    name.parse().map_err(|_| Error::new(ErrorKind::InvalidInput, "the repository gives a build no valid name"))
}

fn failed(BuildError { message, hint }: BuildError) -> Error {
    Error::new(ErrorKind::BuildFailed, message).hint(hint)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
