//! Fitting the launcher to an app's services, and what that means for its plan.

use std::collections::BTreeMap;

use purser_protocol::{
    LocalImage,
    manifest::Service,
    text::{clean, clean_to},
};

use super::{
    app_leases::AppLeases,
    items::{self, keeps_data},
    observed::Snapshot,
    wanted::{WantedApp, WantedImage},
};
use crate::model::{
    Advice, BuildDestination, Client, Cost, Difference, Error, ErrorKind, Image, ImageLookupFailure, Plan, PlannedItem,
    RemarkKind, Risk, RiskKind, Sign, Subject,
    launcher::{Derivation, FitChoices, Fitting, ServiceLaunch, Wishes, derived_images_in, wrapped},
    list_briefly,
    spec::{BuildState, RestartPolicy},
};

/// How the launcher fits each service that needs it.
#[derive(Clone, Default)]
pub(crate) struct Launchers {
    fittings: BTreeMap<String, Fitting>,
    /// The derived images that exist, by their keys.
    derived_images: BTreeMap<String, String>,
    /// Why the manifest cannot be written. That matters only to a plan that would send it.
    obstacle: Option<Error>,
    /// Whether an image is yet to be built or looked at, which happens once a plan is approved.
    awaits_an_image: bool,
    /// The services that should be supervised and cannot be, each with the reason.
    unsupervised: Vec<(String, &'static str)>,
    /// The same for those that should look for a disk.
    unguarded: Vec<(String, &'static str)>,
}

/// Whether a host would derive an image.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Deriving {
    Impossible,
    /// It may lack an engine, so it is asked only where nothing else works.
    IfNeeded,
    Gladly,
    /// No container runs, so any image will do.
    Needless,
}

impl Launchers {
    pub(crate) fn wrap(&self, manifest: String) -> String {
        wrapped(manifest, &self.fittings, &self.derived_images)
    }

    /// The `VOLUME`s that a service gets beyond its image's own.
    pub(crate) fn added_volumes(&self, service: &str) -> &[String] {
        self.fittings.get(service).map_or(&[], Fitting::added_volumes)
    }

    /// The folders that each service backs up. A service with none is left out.
    pub(crate) fn backed_up_volumes(&self) -> BTreeMap<String, Vec<String>> {
        let all =
            self.fittings.iter().map(|(service, fitting)| (service.clone(), fitting.backed_up_volumes().to_vec()));
        all.filter(|(_, volumes)| !volumes.is_empty()).collect()
    }

    pub(crate) fn has_fitted(&self, service: &str) -> bool {
        self.fittings.contains_key(service)
    }

    /// The images that a host has yet to derive.
    pub(crate) fn missing_derivations(&self) -> Vec<&Derivation> {
        let all = self.fittings.values().filter_map(|fitting| fitting.derivation.as_ref());
        let missing = all.filter(|derivation| !self.derived_images.contains_key(&derivation.key));
        missing.map(|derivation| (&derivation.key, derivation)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub(crate) fn add_derived_image(&mut self, key: String, name: String) {
        self.derived_images.insert(key, name);
    }

    /// Notes what a service lacks because it cannot have the launcher.
    fn do_without(&mut self, service: &str, supervises: bool, looks_for_disk: bool, reason: &'static str) {
        self.unsupervised.extend(supervises.then(|| (service.to_owned(), reason)));
        self.unguarded.extend(looks_for_disk.then(|| (service.to_owned(), reason)));
    }

    /// Whether the wrapped manifest would run.
    pub(crate) fn is_complete(&self) -> bool {
        self.obstacle.is_none() && !self.awaits_an_image && self.missing_derivations().is_empty()
    }
}

/// Has each service look for a disk when it first starts with data, unless the plan raises the risk that its size has
/// none. One that runs with its data already is never stopped for that.
pub(crate) fn guard_disks(client: &Client, wanted: &mut WantedApp, seen: &Snapshot, app_leases: &AppLeases) {
    wanted.services_needing_disk.clear();
    wanted.services_unsure_of_disk.clear();
    let mut with_data = wanted.spec.services();
    with_data.retain(|service| keeps_data(wanted, service));
    if wanted.name.is_none() || with_data.is_empty() {
        return;
    }
    let kept = app_leases.kept.as_ref();
    let items = match kept {
        Some(kept) => kept.items.clone(),
        None => items::resolve(wanted, seen, app_leases, client).map(|(_, items)| items).unwrap_or_default(),
    };
    for service in with_data {
        let Some(item) = items.iter().find(|item| item.service_name == service.name) else { continue };
        let name = service.name.unwrap_or_else(|| Service::SINGLE_NAME.to_owned());
        let has_first_volume = kept.is_none_or(|kept| kept.holdings.iter().any(|held| held.has_had_no_volume(&name)));
        match client.network.has_disk(&item.sku) {
            None if has_first_volume => {
                wanted.services_unsure_of_disk.insert(name.clone());
                wanted.services_needing_disk.insert(name);
            }
            Some(true) if kept.is_none() => drop(wanted.services_needing_disk.insert(name)),
            _ => {}
        }
    }
}

/// Call it once the images have been looked up. `running` are the manifests that the app runs now, if they are known.
pub(crate) async fn fit_launchers(client: &Client, wanted: &mut WantedApp, running: &[Vec<u8>]) {
    let mut derived_images = std::mem::take(&mut wanted.launchers.derived_images);
    let mut runs_derived = Vec::new();
    for (service, key, name) in running.iter().flat_map(|manifest| derived_images_in(manifest)) {
        derived_images.entry(key).or_insert(name);
        runs_derived.push(service);
    }
    let mut launchers = Launchers { derived_images, ..Launchers::default() };
    let views = wanted.spec.services();
    // An app without a name keeps the manifest that the TypeScript packages give it.
    let has_data = wanted.name.is_some() && views.iter().any(|view| keeps_data(wanted, view));
    let lease = serde_json::json!([wanted.name, wanted.spec]).to_string();
    for launch in ServiceLaunch::all(&wanted.plain_manifest()) {
        let launch = launch.in_lease(&lease);
        let name = &launch.service.name.clone();
        let Some((wanted_image, view)) =
            wanted.images().into_iter().zip(&views).find(|(image, _)| image.service == *name)
        else {
            continue;
        };
        let launch = launch.with_replicas(view.replicas).needing_disk(&wanted.services_needing_disk);
        // Without its image, a service that has a derived `VOLUME` now would lose it unnoticed.
        let must_know_image = launch.needs_launcher() || (runs_derived.contains(name) && !view.volumes.is_empty());
        let deriving = deriving_of(client, wanted, name);
        let restarts = wanted.spec.origin().provenance.services.get(name).and_then(|provenance| provenance.restarts);
        let is_stated = launch.wishes.supervise.is_some();
        let restarts = match (launch.wishes.supervise, restarts) {
            _ if launch.wishes.job.is_some() || (!is_stated && deriving == Deriving::Needless) => RestartPolicy::Never,
            (Some(false), _) | (None, Some(RestartPolicy::Never)) => RestartPolicy::Never,
            (None, None) if !has_data => RestartPolicy::Never,
            (_, Some(RestartPolicy::OnFailure)) => RestartPolicy::OnFailure,
            _ => RestartPolicy::Always,
        };
        let supervises = restarts != RestartPolicy::Never;
        let looks_for_disk = wanted.services_unsure_of_disk.contains(name) && deriving != Deriving::Needless;
        let image = match image_for_launcher(client, wanted, &wanted_image, must_know_image, deriving).await {
            Ok(Some(image)) => image,
            Ok(None) => {
                launchers.awaits_an_image |= must_know_image;
                let was_asked =
                    wanted.image_lookups.as_ref().is_some_and(|lookups| lookups.0.contains_key(&wanted_image.name));
                if was_asked {
                    launchers.do_without(name, supervises, looks_for_disk, "its image could not be read");
                }
                continue;
            }
            Err(error) => {
                launchers.obstacle.get_or_insert(error);
                continue;
            }
        };
        let fit = |choices| launch.fit(&image, &wanted_image.shown, &view.volumes, choices);
        let choices = FitChoices { may_derive: false, restarts, looks_for_disk };
        let needs_launcher =
            || fit(FitChoices { restarts: RestartPolicy::Never, looks_for_disk: false, ..choices }).is_some();
        let exists = |fitting: &Fitting| {
            fitting.derivation.as_ref().is_none_or(|derivation| launchers.derived_images.contains_key(&derivation.key))
        };
        let fitting = match (fit(FitChoices { may_derive: true, ..choices }), fit(choices)) {
            (Some(best), _) if deriving == Deriving::Gladly || exists(&best) => Some(best),
            // Neither supervising nor the look for a disk is a reason to refuse an app that ran without them.
            (_, Some(least)) if !exists(&least) && !needs_launcher() => {
                let reason = "its image shows no shell, and none can be derived here";
                launchers.do_without(name, supervises, looks_for_disk && !image.volumes.is_empty(), reason);
                continue;
            }
            (_, least) => least,
        };
        if supervises && !fitting.as_ref().is_some_and(Fitting::supervises) {
            launchers.unsupervised.push((name.clone(), "its image has an init system or a stop signal of its own"));
        }
        let Some(mut fitting) = fitting else { continue };
        match deriving {
            Deriving::Needless => fitting.derivation = None,
            Deriving::Impossible if !exists(&fitting) => {
                launchers.obstacle.get_or_insert(cannot_derive(client, &wanted_image, &fitting));
            }
            _ => {}
        }
        launchers.fittings.insert(name.clone(), fitting);
    }
    wanted.launchers = launchers;
}

fn deriving_of(client: &Client, wanted: &WantedApp, service: &str) -> Deriving {
    let Some(settings) = &client.builds else { return Deriving::Impossible };
    let has_repository = settings.repository.is_some() || wanted.spec.origin().provenance.registry.is_some();
    match settings.destination {
        BuildDestination::SimulatedSandbox => Deriving::Needless,
        BuildDestination::SandboxEngine(_) => Deriving::Gladly,
        _ if has_repository || wanted.spec.build_state(service).is_some() => Deriving::Gladly,
        BuildDestination::ServedSandbox => Deriving::IfNeeded,
        BuildDestination::Registry => Deriving::Impossible,
    }
}

/// `None` if the image is not known, and either need not be or may not be asked about yet.
async fn image_for_launcher(
    client: &Client,
    wanted: &mut WantedApp,
    image: &WantedImage,
    must_know: bool,
    deriving: Deriving,
) -> Result<Option<Image>, Error> {
    let is_deferred = matches!(wanted.spec.build_state(&image.service), Some(BuildState::Deferred { .. }));
    let may_ask = !is_deferred && (wanted.is_approved || !image.is_withheld);
    let lookups = &mut wanted.image_lookups.get_or_insert_default().0;
    if must_know && may_ask && deriving != Deriving::Needless && !lookups.contains_key(&image.name) {
        lookups.extend(client.look_up_although_unchecked(&image.name).await.0);
    }
    let fault = match lookups.get(&image.name) {
        Some(Ok(found)) => return Ok(Some(found.clone())),
        _ if !must_know => return Ok(None),
        _ if deriving == Deriving::Needless => return Ok(Some(Image::of_local(LocalImage::default()))),
        None => return Ok(None),
        Some(Err(ImageLookupFailure::Unknown(why))) if !image.is_withheld => format!("could not be read: {why}"),
        Some(Err(ImageLookupFailure::Unknown(_))) => "could not be read".to_owned(),
        Some(Err(ImageLookupFailure::Refused(_))) => "cannot be pulled".to_owned(),
    };
    let message = format!(
        "`{}` starts through purser's launcher, which must know the image's entrypoint, and {} {fault}",
        clean(&image.service),
        image.shown
    );
    let hint =
        "check the image's name, and try again when its registry answers; on the sandbox, pull it into your engine";
    Err(Error::new(ErrorKind::QueryFailed, message).hint(hint).advise(Advice::RunAgainLater))
}

fn cannot_derive(client: &Client, image: &WantedImage, fitting: &Fitting) -> Error {
    let message = format!(
        "`{}` needs an image that is derived from {}, so that {}",
        clean(&image.service),
        image.shown,
        list_briefly(&fitting.purposes())
    );
    Error::invalid(message).hint(match client.builds {
        Some(_) => {
            "run `docker login ghcr.io`, and name a repository for it: `x-purser: {registry: ghcr.io/YOU/APP}` in a \
             Compose file, or PURSER_REGISTRY. The image holds none of your files"
        }
        None => "deploy this app with the `purser` command, or from Node.js with the option `registry`",
    })
}

/// For a plan that sends the spec's manifest.
pub(crate) fn review_launchers(client: &Client, wanted: &WantedApp, plan: &mut Plan) -> Result<(), Error> {
    let launchers = &wanted.launchers;
    launchers.obstacle.clone().map_or(Ok(()), Err)?;
    let mut remarks = Vec::new();
    let missing = launchers.missing_derivations();
    for ServiceLaunch { service, wishes, .. } in ServiceLaunch::all(&wanted.plain_manifest()) {
        let name = clean(&service.name);
        remarks.extend(additions(wanted, &service, plan).map(|message| RemarkKind::Addition.saying(message)));
        remarks
            .extend(jobs(client, &service, &wishes, plan).into_iter().map(|message| RemarkKind::Job.saying(message)));
        if let Some(fitting) = launchers.fittings.get(&service.name)
            && let Some(derivation) = fitting.derivation.as_ref().filter(|derivation| missing.contains(derivation))
        {
            remarks.push(RemarkKind::DerivedImage.saying(format!(
                "{name} gets an image that is derived from {}, so that {}. It adds none of your files.",
                derivation.base,
                list_briefly(&fitting.purposes())
            )));
        }
    }
    for (service, reason) in &launchers.unsupervised {
        let message = format!("A crash of {service} counts against the lease, because {reason}.");
        remarks.push(RemarkKind::Unsupervised.saying(message));
    }
    plan.remarks.extend(remarks);
    for (service, reason) in &launchers.unguarded {
        let message = format!(
            "`{service}` keeps data on a size that is not known to have disk, and cannot look for one, because {reason}. \
             With no disk, the data is lost at each restart or update. State a size that is known to have disk."
        );
        plan.risks.push(RiskKind::EphemeralData.because(message).advise(Advice::ChooseSize));
    }
    let risks: Vec<_> =
        launchers.fittings.iter().filter_map(|(service, fitting)| risk_to_volume(service, fitting, plan)).collect();
    plan.risks.extend(risks);
    Ok(())
}

/// The release before this one would not write those paths, so going back to it does not take the files out again.
fn risk_to_volume(service: &str, fitting: &Fitting, plan: &Plan) -> Option<Risk> {
    plan.existing_lease?;
    let is_new = |path: &&str| {
        let added = Difference::of_service(Sign::Added, service, Subject::File).with_key(clean_to(path, 400));
        plan.differences.contains(&added)
    };
    let paths: Vec<_> = fitting.mounts_in_volumes().filter(is_new).map(str::to_owned).collect();
    (!paths.is_empty()).then(|| {
        RiskKind::DataLoss.because(format!(
            "`{service}` gets {} inside a volume. A file that is there is moved aside, and a rollback does not bring it \
             back. If the app cannot start with the new one, its failures can close the lease.",
            list_briefly(&paths)
        ))
    })
}

/// What was added for a well-known image is said once, when it takes effect.
fn additions(wanted: &WantedApp, service: &Service, plan: &Plan) -> Option<String> {
    let additions = &wanted.spec.origin().provenance.services.get(&service.name)?.additions;
    let mut changes = plan.differences.iter().filter(|change| change.service.as_ref() == Some(&service.name));
    let is_news = plan.existing_lease.is_none()
        || changes.any(|change| matches!(change.subject, Subject::User | Subject::Tmpfs | Subject::Entrypoint));
    let listed = additions.join(" and ");
    (is_news && !additions.is_empty()).then(|| format!("{} gets {listed}, as its image needs.", service.name))
}

fn jobs(client: &Client, service: &Service, wishes: &Wishes, plan: &Plan) -> Vec<String> {
    let name = &service.name;
    let mut sentences = Vec::new();
    for job in &wishes.jobs {
        sentences.push(format!(
            "The job {} runs first inside {name}, and again at each restart. It costs nothing.",
            job.name
        ));
    }
    if wishes.job.is_some() {
        let is_its_own = |item: &&PlannedItem| item.service_name.as_ref().is_none_or(|own| own == name);
        let items: Vec<_> = plan.lease_items.iter().filter(is_its_own).cloned().collect();
        let monthly = client.network.denoms.format_all(&Cost::of(&items).for_hours(720));
        sentences.push(format!(
            "The job {name} runs first, and again at each restart. It then idles, for {monthly} a month."
        ));
    }
    sentences
}
