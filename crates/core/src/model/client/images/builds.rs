//! What the core knows of builds: where a host puts them, and whether a provider could pull one.

use std::{path::PathBuf, time::Duration};

use purser_protocol::manifest::ImageRef;

use super::{Image, ImageLookupFailure, inspect_in_time};
use crate::model::{client::Client, spec::ImageFacts};

/// How a host builds images. The core only keeps these, so that every host of one `Purser` builds alike.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct BuildSettings {
    pub destination: BuildDestination,
    /// The repository for a project that names none. It has not been checked.
    pub repository: Option<String>,
    /// The program that the user chose. It has not been checked.
    pub builder: Option<String>,
    /// The wallet's file, which no image may hold.
    pub key_file: Option<PathBuf>,
    /// The folder that notes which layers hold no secret.
    pub searched_layers: PathBuf,
}

/// Where the network's providers get a build from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum BuildDestination {
    /// A public repository.
    Registry,
    /// The container engine at this socket, in which the sandbox runs its containers.
    SandboxEngine(PathBuf),
    /// Nowhere, since the sandbox simulates its containers.
    SimulatedSandbox,
    /// A repository if one is named, and otherwise this machine's usual engine.
    ServedSandbox,
}

/// What a registry tells someone who has no login.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum PublicImage {
    Found(Box<ImageFacts>),
    /// It is missing, private, or not for a provider's platform.
    Refused,
    /// Nothing was learnt, for this reason.
    Unknown(String),
}

/// The whole name of a repository for builds, such as `docker.io/me/shop`, if `written` is one.
#[doc(hidden)]
pub fn image_repository(written: &str) -> Option<String> {
    let image: ImageRef = written.parse().ok()?;
    (written.contains('/') && image.tag().is_none() && image.digest().is_none()).then(|| image.to_string())
}

impl Image {
    /// Until a build is pushed, the digest of its configuration stands in for that of its manifest.
    pub(crate) fn of_build(facts: &ImageFacts) -> Self {
        let ImageFacts { configuration_digest, manifest_digest, volumes, labels, ports, start } = facts.clone();
        let digest = manifest_digest.unwrap_or_else(|| configuration_digest.clone());
        Self { digest, configuration_digest, volumes, labels, ports, start, local: None }
    }
}

impl Client {
    /// Asks anew, and even if the image check is off: a build's digest can be learnt in no other way.
    pub(crate) async fn find_public_image(&self, image: &ImageRef) -> PublicImage {
        let http = self.images.as_ref().map_or(&self.http, |check| &check.http);
        match inspect_in_time(&**http, image, &*self.clock).await {
            Ok(Image { digest, configuration_digest, volumes, labels, ports, start, .. }) => {
                PublicImage::Found(Box::new(ImageFacts {
                    configuration_digest,
                    manifest_digest: Some(digest),
                    volumes,
                    labels,
                    ports,
                    start,
                }))
            }
            Err(ImageLookupFailure::Refused(_)) => PublicImage::Refused,
            Err(ImageLookupFailure::Unknown(why)) => PublicImage::Unknown(why),
        }
    }

    /// The same for an image that was pushed a moment ago, which a registry may not serve at once.
    pub(crate) async fn find_pushed_image(&self, image: &ImageRef, configuration_digest: Option<&str>) -> PublicImage {
        for _ in 0..2 {
            match self.find_public_image(image).await {
                PublicImage::Found(facts)
                    if configuration_digest.is_none_or(|digest| facts.configuration_digest == digest) =>
                {
                    return PublicImage::Found(facts);
                }
                _ => self.clock.sleep(Duration::from_secs(1)).await,
            }
        }
        self.find_public_image(image).await
    }
}
