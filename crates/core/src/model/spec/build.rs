//! Services whose images are built from source. The core builds nothing: it plans with what a host has built.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use purser_protocol::{ImageStart, LocalImage, manifest::ImageRef, text::clean};

use super::AppSpec;
use crate::model::error::Error;

/// The image of a service that has only a `build`, until a host has built it. No plan accepts it.
#[doc(hidden)]
pub const UNBUILT_IMAGE: &str = "purser.invalid/not-built";
/// A build's tag is this and the key of its inputs.
#[doc(hidden)]
pub const BUILD_TAG_PREFIX: &str = "build-";

/// The length of the key in a build's tag.
const BUILD_KEY_DIGITS: usize = 24;

/// A service's `build`. Its `Debug` form leaves the arguments out, since they may be secret.
#[derive(Clone, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct ServiceBuild {
    /// A whole path with no symbolic link in it, as is `dockerfile`.
    pub context: PathBuf,
    pub dockerfile: PathBuf,
    /// What messages call the context.
    pub context_label: String,
    pub dockerfile_label: String,
    pub target: Option<String>,
    pub arguments: BTreeMap<String, String>,
    /// Folders of the developer's own data, which the build does not get.
    pub data_folders: Vec<PathBuf>,
    /// Present if a model may have written the files.
    pub confinement: Option<BuildConfinement>,
    /// Whether the service's own `image` is deployed in place of a build, if a provider can pull it.
    pub prefers_named_image: bool,
}

impl fmt::Debug for ServiceBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuild").field("dockerfile", &self.dockerfile_label).finish_non_exhaustive()
    }
}

/// The files that a model's build may read. All paths are whole, with no symbolic link in them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct BuildConfinement {
    pub folder: PathBuf,
    pub withheld: Vec<PathBuf>,
}

/// How far a service's build has come.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum BuildState {
    /// It is not built, because nobody has agreed to that. Such a spec can be planned and not deployed.
    Deferred { will_be_published: bool },
    /// It is in the sandbox's container engine, and goes to no registry.
    InEngine(LocalImage),
    /// It is built and scanned, and is pushed once its plan is approved.
    Unpublished(ImageFacts),
    /// Anyone can pull it.
    Published(ImageFacts),
}

/// What a plan needs to know of an image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct ImageFacts {
    /// That of its configuration, which names every layer by its content, and so is the same before and after a push.
    pub configuration_digest: String,
    /// That of its manifest, which exists only once it is pushed.
    pub manifest_digest: Option<String>,
    pub volumes: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// Such as `80/tcp`.
    pub ports: Vec<String>,
    pub start: ImageStart,
}

impl AppSpec {
    /// This spec, with a build as the image of one service of its stack.
    #[doc(hidden)]
    pub fn with_built_image(mut self, service: &str, image: &str, state: BuildState) -> Self {
        if let Some(service) = self.document.get_mut("services").and_then(|services| services.get_mut(service)) {
            service["image"] = image.into();
        }
        let origin = Arc::make_mut(&mut self.origin);
        origin.withheld_images.retain(|withheld| withheld != service);
        let provenance = origin.provenance.services.entry(service.to_owned()).or_default();
        provenance.written_image = None;
        provenance.build_state = Some(state);
        self
    }

    pub(crate) fn build_state(&self, service: &str) -> Option<&BuildState> {
        self.origin.provenance.services.get(service)?.build_state.as_ref()
    }

    /// Refuses a spec that was read from a Compose file with `build` by a host that does not build.
    pub(crate) fn require_images(&self) -> Result<(), Error> {
        let Some(service) = self.services().into_iter().find(|service| service.image == UNBUILT_IMAGE) else {
            return Ok(());
        };
        let name = clean(service.name.as_deref().unwrap_or("app"));
        Err(Error::invalid(format!("`{name}` is built from source, and nothing is built here"))
            .hint("deploy its Compose file with the `purser` command, or push the image and name it as `image`"))
    }
}

/// The repository of an image that purser built, such as `ghcr.io/me/shop`.
pub(crate) fn repository_of_build(image: &str) -> Option<String> {
    let image: ImageRef = image.parse().ok()?;
    // Someone's own pipeline may tag its images `build-42`, and those were never accepted as public here.
    let key = image.tag()?.strip_prefix(BUILD_TAG_PREFIX)?;
    let is_key = key.len() == BUILD_KEY_DIGITS && key.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_key.then(|| format!("{}/{}", image.registry(), image.path()))
}
