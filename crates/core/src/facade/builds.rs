//! What a host that builds images needs of the handle.

use purser_protocol::manifest::ImageRef;

use super::Purser;
use crate::model::{BuildSettings, PublicImage};

#[doc(hidden)]
impl Purser {
    /// Lets the operations build images. Without this, a service that has only a `build` is refused.
    pub fn with_build_settings(mut self, settings: BuildSettings) -> Self {
        self.client.builds = Some(settings);
        self
    }

    pub fn build_settings(&self) -> Option<&BuildSettings> {
        self.client.builds.as_ref()
    }

    pub fn has_image_check(&self) -> bool {
        self.client.images.is_some()
    }

    /// Asks an image's registry, anonymously, whether a provider could pull it.
    pub async fn find_public_image(&self, image: &ImageRef) -> PublicImage {
        self.client.find_public_image(image).await
    }
}
