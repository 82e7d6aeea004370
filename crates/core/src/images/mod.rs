//! Looking at an app's images before paying for it.

mod inspect;
mod registry;
mod review;

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::{Either, select};
use inspect::{Image, Refusal, Unseen};
use purser_protocol::{Clock, Http, LocalImages, manifest::ImageRef};

use crate::Purser;

/// For all of one image's requests. Images are looked at side by side, so it is also the most that a plan waits.
const DEADLINE: Duration = Duration::from_secs(5);

type Sighting = Result<Image, Unseen>;

/// The way to registries, and what they have lately said.
pub(crate) struct ImageCheck {
    http: Arc<dyn Http>,
    /// Whether an image that no provider could pull stops the plan.
    is_strict: bool,
    local: Option<Arc<dyn LocalImages>>,
    /// Each with the time until which it holds.
    recent: Mutex<HashMap<ImageRef, (Sighting, Duration)>>,
}

impl Purser {
    /// Has each plan ask the images' registries, anonymously, whether they can be pulled and which paths persist.
    ///
    /// An image that is missing, private or not for linux/amd64 fails the plan. A registry that does not
    /// answer within five seconds is a warning.
    pub fn with_image_check(mut self) -> Self {
        self.images = Some(ImageCheck::new(self.http.clone(), true));
        self
    }

    /// [`Purser::with_image_check`] for the sandbox, whose own `Http` reaches no registry, so that `http` must.
    ///
    /// An image may exist only in the sandbox's container engine, so one that cannot be pulled is a warning.
    pub fn with_sandbox_image_check(mut self, http: Arc<dyn Http>) -> Self {
        self.images = Some(ImageCheck::new(http, false));
        self
    }

    /// Has the image check, if it is on by now, read the images that `local` has from there and not from a registry.
    ///
    /// The plan warns that a real provider may be unable to pull them. A sandbox with an engine is such a source.
    pub fn with_local_images(mut self, local: Arc<dyn LocalImages>) -> Self {
        self.images = self.images.map(|check| ImageCheck { local: Some(local), ..check });
        self
    }

    /// The TCP ports that an image `EXPOSE`s; `None` if the image check is off or the image could not be read.
    pub(crate) async fn exposed_ports(&self, image: &str) -> Option<Vec<u16>> {
        Some(self.images.as_ref()?.look(&image.parse().ok()?, image, &*self.clock).await.ok()?.tcp_ports())
    }
}

impl ImageCheck {
    fn new(http: Arc<dyn Http>, is_strict: bool) -> Self {
        Self { http, is_strict, local: None, recent: Mutex::default() }
    }

    /// An engine's answer is not kept, since the next build changes it.
    async fn look(&self, image: &ImageRef, written: &str, clock: &dyn Clock) -> Sighting {
        if let Some(engine) = &self.local
            && let Some(local) = engine.local_image(written).await
        {
            return Ok(Image { volumes: local.volumes.clone(), ports: local.ports.clone(), local: Some(local) });
        }
        let known = self.recent(clock).get(image).map(|(sighting, _)| sighting.clone());
        if let Some(sighting) = known {
            return sighting;
        }
        let sighting = match select(pin!(inspect::inspect(&*self.http, image)), pin!(clock.sleep(DEADLINE))).await {
            Either::Left((sighting, _)) => sighting,
            Either::Right(_) => Err(Unseen::Unknown(format!("no answer within {} s", DEADLINE.as_secs()))),
        };
        // Long enough to cover a prompt; but whoever is told of a missing image pushes it and tries again.
        let seconds = if matches!(sighting, Err(Unseen::Refused(_))) { 10 } else { 300 };
        self.recent(clock).insert(image.clone(), (sighting.clone(), clock.elapsed() + Duration::from_secs(seconds)));
        sighting
    }

    fn recent(&self, clock: &dyn Clock) -> MutexGuard<'_, HashMap<ImageRef, (Sighting, Duration)>> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, (_, until)| *until > clock.elapsed());
        recent
    }
}
