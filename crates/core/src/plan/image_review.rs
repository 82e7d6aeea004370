//! What the images mean for a plan.

use indexmap::{IndexMap, IndexSet};
use purser_protocol::{
    LocalImage,
    manifest::{FredPolicy, path_segments},
    text::clean,
};

use super::{
    image_admission::objection_of_fred,
    wanted::{WantedApp, WantedImage},
};
use crate::model::{
    Advice, Client, Error, Image, ImageLookupFailure, ImageLookups, ImageRefusal, ItemKind, ListedProblem, Plan,
    ProblemKind, Remark, RemarkKind, Risk, RiskKind, list_briefly,
};

const NEEDS_DISK: &str =
    "Data lasts only on a size that has disk, and the chain does not say which sizes do: ask the provider.";

#[derive(Default)]
pub(crate) struct ImageReview {
    pub(crate) remarks: Vec<Remark>,
    pub(crate) risks: Vec<Risk>,
    /// An image that no provider could run.
    pub(crate) error: Option<Error>,
}

/// A service of a plan.
struct ReviewedService {
    /// Quoted for a sentence.
    name: String,
    /// Its image's name, fit to show.
    written: String,
    image: Option<Image>,
    /// The paths that the spec expects to persist.
    expected: Vec<String>,
    ingress_port: Option<String>,
    has_disk: Option<bool>,
}

/// Judges the images of a plan that starts containers.
pub(crate) fn review_images(client: &Client, wanted: &WantedApp, plan: &Plan, policy: FredPolicy) -> ImageReview {
    let images = wanted.images();
    let seen = wanted.image_lookups.clone().unwrap_or_default();
    let mut review = review_image_access(client, &images, &seen);
    let mut subjects = Vec::new();
    for (service, image) in wanted.spec.services().into_iter().zip(&images) {
        let mut compute = plan.lease_items.iter().filter(|item| item.kind == ItemKind::Compute);
        let Some(item) = compute.find(|item| item.service_name == service.name) else { continue };
        subjects.push(ReviewedService {
            name: format!("`{}`", clean(&image.service)),
            written: image.shown.clone(),
            image: wanted.image_as_run(image),
            expected: service.volumes,
            ingress_port: service.ingress_port,
            has_disk: client.network.has_disk(&item.sku),
        });
    }
    for subject in &subjects {
        let Some(image) = &subject.image else { continue };
        review.risks.extend(outside_every_volume(subject, image));
        review.remarks.extend(unexposed_port(subject, image).map(|message| RemarkKind::PortNotExposed.saying(message)));
        let objection = if policy == FredPolicy::V0_13 { None } else { objection_of_fred(image) };
        let refusal = objection.map(|objection| {
            format!(
                "This provider runs Fred v0.14, and will refuse {}: it {objection}. Correct the image.",
                subject.written
            )
        });
        // An update costs no fee, and v0.14 does not count a refused image as a failure.
        match plan.existing_lease {
            None => review.risks.extend(refusal.map(|refusal| RiskKind::LikelyRejected.because(refusal))),
            Some(_) => review.remarks.extend(refusal.map(|refusal| RemarkKind::ImageRefused.saying(refusal))),
        }
    }
    let persistence = persistence(&subjects, client.images.is_some());
    review.remarks.extend(persistence);
    review
}

/// Judges only whether a provider could pull these images.
pub(crate) fn review_image_access(client: &Client, images: &[WantedImage], seen: &ImageLookups) -> ImageReview {
    let mut refused = IndexMap::new();
    let mut unknown = IndexMap::<_, IndexSet<_>>::new();
    let mut at_hand = IndexSet::new();
    for WantedImage { name, shown: written, is_withheld, .. } in images {
        match seen.0.get(name) {
            Some(Ok(Image { local: Some(local), .. })) => _ = at_hand.insert(describe(written, local)),
            Some(Err(ImageLookupFailure::Refused(refusal))) => _ = refused.insert(written, refusal),
            // The reason can quote the address that was asked.
            Some(Err(ImageLookupFailure::Unknown(why))) if !is_withheld => {
                _ = unknown.entry(why).or_default().insert(written)
            }
            _ => {}
        }
    }
    let mut review = ImageReview::default();
    if !at_hand.is_empty() {
        review.remarks.push(RemarkKind::LocalImage.saying(format!(
            "Read from your container engine, with no registry asked: {}. A real provider could not pull an image \
             that is local only, so publish it first, for linux/amd64.",
            list_briefly(&at_hand)
        )));
    }
    for (why, images) in unknown {
        let message = format!("The registry could not vouch for {}: {why}.", list_briefly(images));
        review.remarks.push(RemarkKind::ImageUnchecked.saying(message));
    }
    let problems: Vec<_> = refused.into_iter().map(|(image, refusal)| problem_of(image, refusal)).collect();
    if problems.is_empty() {
        return review;
    }
    let faults: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    if client.images.as_ref().is_some_and(|check| check.is_strict) {
        let error = faults.iter().fold(Error::invalid("no provider could run this app:"), Error::note);
        let hint = "correct the name, or publish the image for linux/amd64; if the registry is wrong, turn the image \
                    check off";
        review.error = Some(error.hint(hint).advise(Advice::SkipImageCheck).with_problems(problems));
    } else {
        let message = format!("{} A real provider would reject the app after the fee is paid.", faults.join(" "));
        review.remarks.push(RemarkKind::ImageRefused.saying(message));
    }
    review
}

impl ImageReview {
    /// Adds it to a plan, or fails if the plan cannot work.
    pub(crate) fn apply_to(self, plan: &mut Plan) -> Result<(), Error> {
        plan.remarks.extend(self.remarks);
        plan.risks.extend(self.risks);
        self.error.map_or(Ok(()), Err)
    }
}

/// What lasts and what could not be checked, in one note.
fn persistence(subjects: &[ReviewedService], is_check_on: bool) -> Option<Remark> {
    let mut kept = Vec::new();
    let mut unchecked = Vec::new();
    let mut may_lack_disk = false;
    for subject in subjects.iter().filter(|subject| subject.has_disk != Some(false)) {
        match &subject.image {
            Some(image) if !image.volumes.is_empty() => {
                kept.push(format!("{} in {}", list_briefly(&image.volumes), subject.name))
            }
            None if !subject.expected.is_empty() => unchecked.push(&subject.name),
            _ => continue,
        }
        may_lack_disk |= subject.has_disk.is_none();
    }
    let kind =
        if may_lack_disk || !unchecked.is_empty() { RemarkKind::PersistenceInDoubt } else { RemarkKind::Persistence };
    let mut sentences = Vec::new();
    if !kept.is_empty() {
        let kept = kept.join("; ");
        sentences.push(format!("A restart or an update keeps {kept}, and nothing outside an image's VOLUMEs."));
    }
    if !unchecked.is_empty() {
        let why = if is_check_on { "an image could not be read" } else { "the image check is off" };
        sentences.push(format!(
            "Persistence was not checked for {}, because {why}: a path lasts only while the image declares it as a VOLUME.",
            list_briefly(unchecked)
        ));
    }
    sentences.extend(may_lack_disk.then(|| NEEDS_DISK.to_owned()));
    (!sentences.is_empty()).then(|| kind.saying(sentences.join(" ")))
}

fn unexposed_port(
    ReviewedService { name, written, ingress_port, .. }: &ReviewedService,
    image: &Image,
) -> Option<String> {
    let port: u16 = ingress_port.as_ref()?.split('/').next()?.parse().ok()?;
    let exposed = image.tcp_ports();
    (!exposed.is_empty() && !exposed.contains(&port)).then(|| {
        let exposed: Vec<_> = exposed.iter().map(ToString::to_string).collect();
        format!(
            "{name} is served from port {port}, but {written} EXPOSEs {}. Unless it is set to listen on {port}, its \
             address will not answer.",
            list_briefly(&exposed)
        )
    })
}

/// Such as `site:1 (linux/amd64; USER 101; EXPOSE 8080/tcp)`.
fn describe(written: &str, LocalImage { platform, volumes, user, ports, .. }: &LocalImage) -> String {
    let declared = [("VOLUME", volumes.join(" ")), ("USER", user.clone()), ("EXPOSE", ports.join(" "))];
    let declared = declared.into_iter().filter(|(_, value)| !value.is_empty());
    let declared: String = declared.map(|(instruction, value)| format!("; {instruction} {value}")).collect();
    format!("{written} ({platform}{declared})")
}

fn problem_of(image: &str, refusal: &ImageRefusal) -> ListedProblem {
    let kind = match refusal {
        ImageRefusal::Missing => ProblemKind::ImageMissing,
        ImageRefusal::Private => ProblemKind::ImagePrivate,
        ImageRefusal::Platforms(_) => ProblemKind::ImageForOtherPlatform,
        ImageRefusal::NotAnImage => ProblemKind::NotAnImage,
    };
    ListedProblem::new(kind, image, format!("The image {image} {}.", explain(refusal)))
}

fn explain(refusal: &ImageRefusal) -> String {
    match refusal {
        ImageRefusal::Missing => "is not in its registry".to_owned(),
        ImageRefusal::Private => "is private or does not exist, and providers pull without credentials".to_owned(),
        ImageRefusal::Platforms(others) if others.is_empty() => "has no build for linux/amd64".to_owned(),
        ImageRefusal::Platforms(others) => format!("has no build for linux/amd64, only for {}", list_briefly(others)),
        ImageRefusal::NotAnImage => "is some other artifact than a container image".to_owned(),
    }
}

fn outside_every_volume(
    ReviewedService { name, written, expected, .. }: &ReviewedService,
    image: &Image,
) -> Option<Risk> {
    let volumes: Vec<_> = image.volumes.iter().map(|volume| path_segments(volume)).collect();
    let persists = |path: Vec<&str>| volumes.iter().any(|volume| path.starts_with(volume));
    let lost: Vec<_> = expected.iter().filter(|path| !persists(path_segments(path))).collect();
    (!lost.is_empty()).then(|| {
        RiskKind::EphemeralData.because(format!(
            "{name} expects {} to persist, but only an image's VOLUMEs do, and {written} declares {}. Use an image \
             that declares the path, or keep the data elsewhere. Given a repository to push to, the `purser` command \
             derives such an image, unless the path overlaps a VOLUME.",
            list_briefly(lost),
            list_briefly(&image.volumes)
        ))
    })
}
