//! What the files that a spec was read from mean for its plan.

mod blanks;
mod builds;
mod ports;
mod project;
mod sizes;

use purser_protocol::{LeaseUuid, chain::LeaseState, manifest::Service, text::clean};

pub(crate) use project::inherit_project;
use project::{remember_project, review_project};

use super::{
    app_leases::AppLeases,
    manifest_diff::{self, image_for_display},
    wanted::WantedApp,
};
use crate::model::{
    Difference, Error, Plan, RemarkKind, RiskKind, Session, Subject,
    launcher::Wishes,
    spec::{AppSpec, Finding, FindingTopic, Origin, Severity},
};

/// `is_new_manifest` says whether this plan starts containers on the spec's manifest.
pub(crate) async fn review_source(
    session: &Session<'_>,
    wanted: &WantedApp,
    app_leases: &AppLeases,
    is_new_manifest: bool,
    plan: &mut Plan,
) -> Result<(), Error> {
    let running = RunningApp::of(app_leases);
    if let Some(running) = &running {
        review_project(session, wanted, running, plan).await?;
    }
    add_origin(plan, wanted.spec.origin(), is_new_manifest);
    sizes::review(wanted, app_leases, &session.network, is_new_manifest, plan);
    if is_new_manifest {
        let running = running.as_ref().map_or(&[][..], |running| &running.services);
        plan.risks.extend(blanks::risks(&wanted.filled_spec(), running));
        plan.risks.extend(ports::risks(&wanted.spec, running));
        builds::review(wanted, running, plan);
    }
    withhold_images(&wanted.spec, &mut plan.differences);
    Ok(())
}

/// Called once the app runs as `wanted` says, on this lease.
pub(crate) async fn remember_source(session: &Session<'_>, wanted: &WantedApp, lease: LeaseUuid) {
    if let Err(error) = remember_project(session, wanted, lease).await {
        session.notice(format!("the app's file could not be noted in the journal: {error}"));
    }
}

/// The app that has the wanted name now.
struct RunningApp {
    /// Empty if its provider does not say what it runs.
    services: Vec<Service>,
}

impl RunningApp {
    fn of(app_leases: &AppLeases) -> Option<Self> {
        let manifest = match app_leases.kept.as_ref().filter(|kept| kept.lease.state == LeaseState::Active) {
            Some(kept) => kept.deployed.as_ref().and_then(|deployed| deployed.good()).map(|(_, manifest)| manifest),
            None if app_leases.replaced.is_empty() => return None,
            None => app_leases.replaced.iter().find_map(|old| old.manifest.clone()),
        };
        Some(Self { services: manifest.map(|manifest| services_in(&manifest)).unwrap_or_default() })
    }
}

/// A job that runs inside a service counts as one. There are none in a manifest that no provider could read.
fn services_in(manifest: &[u8]) -> Vec<Service> {
    let mut services = manifest_diff::services_of(manifest).unwrap_or_default();
    for host in services.clone() {
        services.extend(Wishes::of(&host).jobs.iter().map(|job| job.as_service(&host)));
    }
    services
}

/// The spec's services with their values and their images' real names, none of which may reach the plan.
fn services_of(spec: &AppSpec) -> Vec<Service> {
    services_in(spec.manifest_json(None).as_bytes())
}

/// The differences are found from manifests, which have the images' real names.
fn withhold_images(spec: &AppSpec, differences: &mut [Difference]) {
    for (service, real) in spec.withheld_image_names() {
        let provenance = spec.origin().provenance.services.get(&service);
        let written = provenance.and_then(|provenance| provenance.written_image.as_deref()).unwrap_or_default();
        let real = image_for_display(&real);
        for difference in differences.iter_mut().filter(|difference| difference.service == Some(clean(&service))) {
            if !matches!(difference.subject, Subject::Service | Subject::Image | Subject::Build) {
                continue;
            }
            for name in [&mut difference.key, &mut difference.before, &mut difference.after] {
                if name.as_ref() == Some(&real) {
                    *name = Some(image_for_display(written));
                }
            }
        }
    }
}

/// What an import found is a risk only where this plan starts containers.
fn add_origin(plan: &mut Plan, origin: &Origin, is_new_manifest: bool) {
    plan.files.clone_from(&origin.files);
    plan.variables.clone_from(&origin.variables);
    let is_said_by_plan = |finding: &Finding| match finding.topic {
        // A new lease has this as a risk, unless the provider is seen to take the registry. An update has no such
        // risk, so there the finding stands for a service whose image changes.
        Some(FindingTopic::Registry) => plan.existing_lease.is_none() || !changes_an_image(plan, finding),
        Some(FindingTopic::HttpsPort | FindingTopic::Persistence) => true,
        None => false,
    };
    for (severity, line) in Finding::summary(origin.findings.iter().filter(|finding| !is_said_by_plan(finding))) {
        match severity {
            Severity::Note => plan.remarks.push(RemarkKind::FileNote.saying(line)),
            Severity::Risk if is_new_manifest => plan.risks.push(RiskKind::EphemeralData.because(line)),
            _ => plan.remarks.push(RemarkKind::FileWarning.saying(line)),
        }
    }
}

/// A finding names its service as the file does, so one that was renamed is not among the plan's.
fn changes_an_image(plan: &Plan, finding: &Finding) -> bool {
    let is_renamed = plan.services.iter().all(|service| Some(&service.name) != finding.service.as_ref());
    let mut images = plan.differences.iter().filter(|difference| difference.subject == Subject::Image);
    images.any(|difference| is_renamed || difference.service == finding.service)
}
