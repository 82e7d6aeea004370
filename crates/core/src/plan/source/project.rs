//! `other-project`: a name that was only guessed belongs to an app that came from somewhere else.

use std::collections::{BTreeMap, BTreeSet};

use purser_protocol::{
    LeaseUuid, MetaHash,
    manifest::{ImageRef, Service},
    text::clean_to,
};
use serde::{Deserialize, Serialize};

use super::{RunningApp, services_of};
use crate::{
    journal::{SideDocument, read_side_document, write_side_document},
    model::{
        Action, Advice, Error, Plan, RemarkKind, RiskKind, Session,
        spec::{AppName, KnownImage, PROJECT_LABEL, ProjectId},
    },
    plan::{app_leases::AppLeases, wanted::WantedApp},
};

/// The file on this machine that each app was last deployed from.
#[derive(Default, Serialize, Deserialize)]
struct AppFiles(BTreeMap<AppName, AppFile>);

impl SideDocument for AppFiles {
    const NAME: &str = "app-files";
    const VERSION: u64 = 1;
}

#[derive(Serialize, Deserialize)]
struct AppFile {
    path: String,
    lease: LeaseUuid,
    /// Of the manifest without purser's labels.
    manifest_hash: MetaHash,
    repositories: BTreeSet<String>,
}

pub(super) async fn review_project(
    session: &Session<'_>,
    wanted: &WantedApp,
    running: &RunningApp,
    plan: &mut Plan,
) -> Result<(), Error> {
    let Some(name) = &wanted.spec.origin().provenance.guessed_name else { return Ok(()) };
    if wanted.name.as_ref() != Some(name) {
        return Ok(());
    }
    let Some(evidence) = evidence_of_other_project(session, name, wanted, running).await? else { return Ok(()) };
    let finding = format!("Nothing states this app's name, and an app called `{name}` {evidence}.");
    let remedy = "Give this app a `name` of its own, or state this one if it is the same app.";
    if plan.action == Action::Unchanged {
        plan.remarks.push(RemarkKind::OtherProject.saying(format!("{finding} {remedy}")).advise(Advice::NameApp));
    } else {
        let risk = RiskKind::OtherProject.because(format!("{finding} It would be overwritten. {remedy}"));
        plan.risks.push(risk.advise(Advice::NameApp));
    }
    Ok(())
}

/// A copy of the project without git, as CI often has, must not erase the running app's record of its project.
pub(crate) async fn inherit_project(
    session: &Session<'_>,
    wanted: &mut WantedApp,
    app_leases: &AppLeases,
) -> Result<(), Error> {
    let (Some(name), None) = (&wanted.name, &wanted.spec.origin().provenance.project) else { return Ok(()) };
    let Some(running) = RunningApp::of(app_leases) else { return Ok(()) };
    let Some(project) = recorded_project(&running) else { return Ok(()) };
    let is_guessed = wanted.spec.origin().provenance.guessed_name.as_ref() == Some(name);
    if !is_guessed || evidence_of_other_project(session, name, wanted, &running).await?.is_none() {
        wanted.spec = wanted.spec.with_project_record(Some(project));
    }
    Ok(())
}

/// The surest evidence that there is decides: the records of git, else this machine's paths, else the images.
async fn evidence_of_other_project(
    session: &Session<'_>,
    name: &AppName,
    wanted: &WantedApp,
    running: &RunningApp,
) -> Result<Option<String>, Error> {
    let provenance = &wanted.spec.origin().provenance;
    if let (Some(recorded), Some(project)) = (&recorded_project(running), &provenance.project) {
        let evidence = "was deployed from another git repository, or from another file in this one";
        return Ok((recorded != project).then(|| evidence.to_owned()));
    }

    let theirs = repositories(&running.services);
    if let Some(path) = &provenance.path
        && let Some(file) = read_side_document::<AppFiles>(session).await?.0.get(name)
    {
        if file.path != *path {
            return Ok(Some(format!("was deployed from {}", clean_to(&file.path, 512))));
        }
        // If it runs other images than this file last gave it, another machine has changed it since.
        if file.repositories == theirs {
            return Ok(None);
        }
    }

    let ours = repositories(&services_of(&wanted.spec));
    // Adding or removing a service leaves it the same project.
    if ours.is_subset(&theirs) || theirs.is_subset(&ours) {
        return Ok(None);
    }
    let others: Vec<_> = theirs.difference(&ours).take(4).map(|image| clean_to(image, 160)).collect();
    Ok(Some(format!("runs other images ({}), so it may be another project's", others.join(", "))))
}

pub(super) async fn remember_project(session: &Session<'_>, wanted: &WantedApp, lease: LeaseUuid) -> Result<(), Error> {
    let (Some(name), Some(path)) = (&wanted.name, &wanted.spec.origin().provenance.path) else { return Ok(()) };
    let manifest_hash = MetaHash::of(wanted.spec.manifest_json(None).as_bytes());
    // All apps share the one document, and they can be deployed side by side.
    let _lock = session.uninterruptible().lock(AppFiles::NAME, "another deploy to note its file").await?;
    let mut files = read_side_document::<AppFiles>(session).await?;
    // A copy of the file that finds the app unchanged has been asked nothing, so it must not take the app over.
    if files.0.get(name).is_some_and(|file| file.lease == lease && file.manifest_hash == manifest_hash) {
        return Ok(());
    }
    let repositories = repositories(&services_of(&wanted.spec));
    files.0.insert(name.clone(), AppFile { path: path.clone(), lease, manifest_hash, repositories });
    Ok(write_side_document(session, &files).await?)
}

fn recorded_project(running: &RunningApp) -> Option<ProjectId> {
    let label = running.services.iter().find_map(|service| service.labels.get(PROJECT_LABEL))?;
    ProjectId::from_label(label.clone())
}

/// The images' names without their tags. Many projects use one database or proxy, so those count only if they are all.
fn repositories(services: &[Service]) -> BTreeSet<String> {
    let mut images: Vec<ImageRef> = services.iter().filter_map(|service| service.image.parse().ok()).collect();
    let is_common =
        |image: &ImageRef| KnownImage::of(image).is_some_and(|known| known.is_private() || known == KnownImage::Nginx);
    if !images.iter().all(is_common) {
        images.retain(|image| !is_common(image));
    }
    images.iter().map(|image| format!("{}/{}", image.registry(), image.path())).collect()
}
