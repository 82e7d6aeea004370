//! What a host that builds images needs of the handle.

use purser_protocol::manifest::ImageRef;

use super::Purser;
use crate::model::{BuildSettings, Error, ErrorKind, PublicImage, spec::ImageFacts};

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

    /// The same for an image that a host would otherwise build. Silence is not taken for absence: a second build of the
    /// same inputs would restart the app for nothing.
    pub async fn find_published_image(&self, name: &str) -> Result<Option<ImageFacts>, Error> {
        let image = name.parse().map_err(|_| Error::invalid("the repository gives a build no valid name"))?;
        match self.find_public_image(&image).await {
            PublicImage::Found(facts) => Ok(Some(*facts)),
            PublicImage::Refused => Ok(None),
            PublicImage::Unknown(why) => {
                let message = format!("the registry did not say whether it has {name}: {why}");
                Err(Error::new(ErrorKind::QueryFailed, message).hint("check the repository's name, and try again"))
            }
        }
    }
}
