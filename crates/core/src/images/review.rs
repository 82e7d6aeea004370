//! What the images mean for a plan.

use std::collections::HashMap;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use purser_protocol::{
    LocalImage,
    manifest::{ImageRef, Service, path_segments},
    text::{clean, clean_to},
};

use super::{Image, Refusal, Sighting, Unseen};
use crate::{Error, Plan, Risk, RiskKind, session::Session, spec::AppSpec};

/// How many paths or platforms one message lists.
const MAX_LISTED: usize = 8;
const NEEDS_DISK: &str =
    "Data lasts only on a size that has disk, and the chain does not say which sizes do: ask the provider.";

#[derive(Default)]
pub(crate) struct Review {
    pub(crate) warnings: Vec<String>,
    pub(crate) risks: Vec<Risk>,
    /// An image that no provider could run.
    pub(crate) error: Option<Error>,
}

/// A service, with its image's name as it was written.
struct Subject {
    name: String,
    written: String,
    image: ImageRef,
    /// The image that it runs now, if that is another, and its name as it was written.
    replaced: Option<(ImageRef, String)>,
    expected: Vec<String>,
}

impl Session<'_> {
    /// Looks at a spec's images. `running` is each service of the lease that is to be updated, with its image.
    ///
    /// An image whose name is not valid is left to the manifest's rules.
    pub(crate) async fn review_images(&self, spec: &AppSpec, running: &[(String, String)]) -> Review {
        let each = spec.services().into_iter().filter_map(|service| {
            Subject::new(
                service.name.as_deref().unwrap_or(Service::SINGLE_NAME),
                &service.image,
                service.volumes,
                running,
            )
        });
        self.review(each.collect()).await
    }

    /// The same for a rollback, which has each service's image but no spec.
    pub(crate) async fn review_rollback(&self, target: &[(String, String)], running: &[(String, String)]) -> Review {
        self.review(target.iter().filter_map(|(name, image)| Subject::new(name, image, Vec::new(), running)).collect())
            .await
    }

    /// Each service with each `VOLUME` of its image; `None` if the check is off or a registry would not say.
    pub(crate) async fn image_volumes(&self, running: Vec<(String, String)>) -> Option<Vec<(String, String)>> {
        let check = self.images.as_ref()?;
        let look = async |(service, image): (String, String)| {
            let image = check.look(&image.parse().ok()?, &image, &*self.clock).await.ok()?;
            Some(image.volumes.iter().map(|volume| (service.clone(), volume.clone())).collect::<Vec<_>>())
        };
        let mut looks = Vec::new();
        for service in running {
            looks.push(look(service));
        }
        Some(join_all(looks).await.into_iter().collect::<Option<Vec<_>>>()?.concat())
    }

    async fn review(&self, subjects: Vec<Subject>) -> Review {
        let mut sightings = HashMap::new();
        if let Some(check) = &self.images {
            let mut images = IndexMap::new();
            for Subject { image, written, replaced, .. } in &subjects {
                images.insert(image, written);
                images.extend(replaced.iter().map(|(image, written)| (image, written)));
            }
            let looks: Vec<_> = images.iter().map(|(image, name)| check.look(image, name, &*self.clock)).collect();
            sightings.extend(images.into_keys().zip(join_all(looks).await));
        }
        let found = |image: &ImageRef| sightings.get(image).and_then(|sighting| sighting.as_ref().ok());
        let mut review = Review::default();
        review.judge_access(&subjects, &sightings, self.images.as_ref().is_some_and(|check| check.is_strict));
        let (mut kept, mut unchecked, mut needs_disk) = (Vec::new(), Vec::new(), false);
        for subject in &subjects {
            let (image, replaced) = (found(&subject.image), subject.replaced.as_ref().map(|(old, _)| found(old)));
            review.risks.extend(image.and_then(|image| ephemeral(subject, image)));
            review.risks.extend(image.zip(replaced.flatten()).and_then(|(new, old)| left_behind(subject, old, new)));
            let is_in_doubt = match image {
                Some(_) => matches!(replaced, Some(None)),
                None => !subject.expected.is_empty() || replaced.is_some(),
            };
            let volumes = image.map(|image| &image.volumes).filter(|volumes| !volumes.is_empty());
            kept.extend(volumes.map(|volumes| format!("{} in {}", list(volumes), subject.name)));
            unchecked.extend(is_in_doubt.then_some(&subject.name));
            needs_disk |= volumes.is_some() || image.is_none() && !subject.expected.is_empty();
        }
        let mut sentences = Vec::new();
        if !kept.is_empty() {
            let kept = kept.join("; ");
            sentences.push(format!("A restart or an update keeps {kept}, and nothing outside an image's VOLUMEs."));
        }
        if !unchecked.is_empty() {
            let why = if self.images.is_some() { "an image could not be read" } else { "the image check is off" };
            sentences.push(format!(
                "Persistence was not checked for {}, because {why}: a path lasts only while the image declares it as \
                 a VOLUME.",
                list(unchecked)
            ));
        }
        sentences.extend(needs_disk.then(|| NEEDS_DISK.to_owned()));
        review.warnings.extend((!sentences.is_empty()).then(|| sentences.join(" ")));
        review
    }
}

impl Subject {
    fn new(name: &str, written: &str, expected: Vec<String>, running: &[(String, String)]) -> Option<Self> {
        let image = written.parse().ok()?;
        let now = running.iter().find(|(running, _)| running == name).map(|(_, image)| image);
        let now = now.and_then(|written| Some((written.parse().ok()?, written.clone())));
        let (name, written) = (format!("`{}`", clean(name)), clean_to(written, 400));
        Some(Self { name, written, replaced: now.filter(|(now, _)| *now != image), expected, image })
    }
}

impl Review {
    /// Adds it to a plan, or fails if the plan cannot work.
    pub(crate) fn apply_to(self, plan: &mut Plan) -> Result<(), Error> {
        plan.warnings.extend(self.warnings);
        plan.risks.extend(self.risks);
        self.error.map_or(Ok(()), Err)
    }

    fn judge_access(&mut self, subjects: &[Subject], sightings: &HashMap<&ImageRef, Sighting>, is_strict: bool) {
        let (mut refused, mut unknown) = (IndexSet::new(), IndexMap::<_, IndexSet<_>>::new());
        let mut at_hand = IndexSet::new();
        for Subject { written, image, .. } in subjects {
            match sightings.get(image) {
                Some(Ok(Image { local: Some(local), .. })) => _ = at_hand.insert(describe(written, local)),
                Some(Err(Unseen::Refused(refusal))) => _ = refused.insert(format!("{written} {}", explain(refusal))),
                Some(Err(Unseen::Unknown(why))) => _ = unknown.entry(why).or_default().insert(written),
                _ => {}
            }
        }
        if !at_hand.is_empty() {
            self.warnings.push(format!(
                "Read from your container engine, with no registry asked: {}. A real provider could not pull an image \
                 that is local only, so publish it first, for linux/amd64.",
                list(&at_hand)
            ));
        }
        let unknown = unknown.into_iter().map(|(why, images)| (why, list(images)));
        self.warnings.extend(unknown.map(|(why, images)| format!("The registry could not vouch for {images}: {why}.")));
        if !is_strict {
            let warn =
                |fault| format!("The image {fault}. A real provider would reject the app after the fee is paid.");
            self.warnings.extend(refused.into_iter().map(warn));
        } else if !refused.is_empty() {
            let error = Error::invalid("no provider could run this app:");
            self.error =
                Some(refused.iter().fold(error, |error, fault| error.note(format!("The image {fault}."))).hint(
                    "correct the name, or publish the image for linux/amd64; if the registry is wrong, turn the image \
                 check off",
                ));
        }
    }
}

/// Such as `site:1 (linux/amd64; USER 101; EXPOSE 8080/tcp)`.
fn describe(written: &str, LocalImage { platform, volumes, user, ports, .. }: &LocalImage) -> String {
    let declared = [("VOLUME", volumes.join(" ")), ("USER", user.clone()), ("EXPOSE", ports.join(" "))];
    let declared = declared.into_iter().filter(|(_, value)| !value.is_empty());
    let declared: String = declared.map(|(instruction, value)| format!("; {instruction} {value}")).collect();
    format!("{written} ({platform}{declared})")
}

fn explain(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Missing => "is not in its registry".to_owned(),
        Refusal::Private => "is private or does not exist, and providers pull without credentials".to_owned(),
        Refusal::Platforms(others) if others.is_empty() => "has no build for linux/amd64".to_owned(),
        Refusal::Platforms(others) => format!("has no build for linux/amd64, only for {}", list(others)),
        Refusal::NotAnImage => "is some other artifact than a container image".to_owned(),
    }
}

fn ephemeral(Subject { name, written, expected, .. }: &Subject, image: &Image) -> Option<Risk> {
    let volumes: Vec<_> = image.volumes.iter().map(|volume| path_segments(volume)).collect();
    let persists = |path: Vec<&str>| volumes.iter().any(|volume| path.starts_with(volume));
    let lost: Vec<_> = expected.iter().filter(|path| !persists(path_segments(path))).collect();
    (!lost.is_empty()).then(|| {
        RiskKind::EphemeralData.because(format!(
            "{name} expects {} to persist, but only an image's VOLUMEs do, and {written} declares {}. Use an image \
             that declares the path, or keep the data elsewhere.",
            list(lost),
            list(&image.volumes)
        ))
    })
}

/// A provider keeps each volume by its exact path, so even a move to the parent folder starts empty.
fn left_behind(Subject { name, written, .. }: &Subject, old: &Image, new: &Image) -> Option<Risk> {
    let kept: IndexSet<_> = new.volumes.iter().map(|volume| path_segments(volume)).collect();
    let lost: Vec<_> = old.volumes.iter().filter(|volume| !kept.contains(&path_segments(volume))).collect();
    (!lost.is_empty()).then(|| {
        RiskKind::DataLoss.because(format!(
            "{name} has its data in the VOLUME {}, but {written} declares {}, so the data will not follow. Export it \
             first, or stay on an image with the same VOLUME.",
            list(lost),
            list(&new.volumes)
        ))
    })
}

fn list<'a>(entries: impl IntoIterator<Item = &'a String>) -> String {
    let mut entries = entries.into_iter();
    let shown: Vec<_> = entries.by_ref().take(MAX_LISTED).map(|entry| clean_to(entry, 400)).collect();
    match entries.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
