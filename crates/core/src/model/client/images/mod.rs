//! Asking registries and container engines about images, and keeping their recent answers.

mod builds;
mod inspect;
mod record;
mod registry;

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::{Either, join_all, select};
use indexmap::IndexSet;
use purser_protocol::{Clock, Http, LocalImages, manifest::ImageRef};

pub use builds::{BuildDestination, BuildSettings, PublicImage, image_repository};
pub(crate) use inspect::{Image, ImageLookupFailure, ImageRefusal};
pub(crate) use record::{DeployedImage, IMAGE_LABEL, ImageRecord, ImageRecordsToWrite};

use super::Client;

/// For all of one image's requests. Images are looked at side by side, so it is also the most that a plan waits.
const DEADLINE: Duration = Duration::from_secs(5);
/// How old an answer may be about an image that is about to run. Whoever pushes an image deploys it next.
pub(crate) const FRESH: Duration = Duration::from_secs(10);
/// The same for an image that runs already. It is long enough to cover a prompt.
pub(crate) const RECENT: Duration = Duration::from_secs(300);

type ImageLookup = Result<Image, ImageLookupFailure>;

/// The way to registries, and what they have lately said.
pub(crate) struct ImageCheck {
    http: Arc<dyn Http>,
    /// Whether an image that no provider could pull stops the plan.
    pub(crate) is_strict: bool,
    pub(crate) local: Option<Arc<dyn LocalImages>>,
    /// Each with the time at which it was said.
    recent: Mutex<HashMap<ImageRef, (ImageLookup, Duration)>>,
}

/// What was learnt of some images, by their names as written. It is empty if the image check is off.
#[derive(Clone, Default)]
pub(crate) struct ImageLookups(pub(crate) HashMap<String, ImageLookup>);

impl ImageLookups {
    /// The `VOLUME`s of an image, if it could be read.
    pub(crate) fn volumes(&self, name: &str) -> Option<&[String]> {
        Some(&self.image(name)?.volumes)
    }

    pub(crate) fn record(&self, name: &str) -> Option<ImageRecord> {
        ImageRecord::of(name, self.image(name)?)
    }

    pub(crate) fn image(&self, name: &str) -> Option<&Image> {
        self.0.get(name)?.as_ref().ok()
    }
}

impl Client {
    /// The TCP ports that an image `EXPOSE`s; `None` if the image check is off or the image could not be read.
    pub(crate) async fn exposed_ports(&self, image: &str) -> Option<Vec<u16>> {
        Some(self.look_up_images([image], RECENT).await.image(image)?.tcp_ports())
    }

    /// For an image that must be known, whether or not the image check is on.
    pub(crate) async fn look_up_although_unchecked(&self, name: &str) -> ImageLookups {
        let own = ImageCheck { local: self.engine.clone(), ..ImageCheck::new(self.http.clone(), false) };
        let Ok(image) = name.parse() else { return ImageLookups::default() };
        let lookup = self.images.as_ref().unwrap_or(&own).look(image, name, FRESH, &*self.clock).await;
        ImageLookups([(name.to_owned(), lookup)].into())
    }

    /// Looks at these images side by side. One whose name is not valid is left to the manifest's rules.
    pub(crate) async fn look_up_images<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        max_age: Duration,
    ) -> ImageLookups {
        let Some(check) = &self.images else { return ImageLookups::default() };
        let mut looks = Vec::new();
        for name in names.into_iter().collect::<IndexSet<_>>() {
            if let Ok(image) = name.parse() {
                looks.push(async move { (name.to_owned(), check.look(image, name, max_age, &*self.clock).await) });
            }
        }
        ImageLookups(join_all(looks).await.into_iter().collect())
    }
}

impl ImageCheck {
    pub(super) fn with_same_settings(&self) -> Self {
        Self { local: self.local.clone(), ..Self::new(self.http.clone(), self.is_strict) }
    }

    pub(crate) fn new(http: Arc<dyn Http>, is_strict: bool) -> Self {
        Self { http, is_strict, local: None, recent: Mutex::default() }
    }

    /// An engine's answer is not kept, since the next build changes it.
    async fn look(&self, image: ImageRef, written: &str, max_age: Duration, clock: &dyn Clock) -> ImageLookup {
        if let Some(engine) = &self.local
            && let Some(local) = engine.local_image(written).await
        {
            return Ok(Image::of_local(local));
        }
        let known = self.recent(clock).get(&image).cloned();
        if let Some((sighting, said_at)) = known {
            // A registry that failed to answer may answer the next time.
            let max_age = if sighting.is_ok() { max_age } else { max_age.min(FRESH) };
            if clock.elapsed() < said_at + max_age {
                return sighting;
            }
        }
        let sighting = inspect_in_time(&*self.http, &image, clock).await;
        self.recent(clock).insert(image, (sighting.clone(), clock.elapsed()));
        sighting
    }

    fn recent(&self, clock: &dyn Clock) -> MutexGuard<'_, HashMap<ImageRef, (ImageLookup, Duration)>> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, (_, said_at)| clock.elapsed() < *said_at + RECENT);
        recent
    }
}

async fn inspect_in_time(http: &dyn Http, image: &ImageRef, clock: &dyn Clock) -> ImageLookup {
    match select(pin!(inspect::inspect(http, image)), pin!(clock.sleep(DEADLINE))).await {
        Either::Left((sighting, _)) => sighting,
        Either::Right(_) => Err(ImageLookupFailure::Unknown(format!("no answer within {} s", DEADLINE.as_secs()))),
    }
}
