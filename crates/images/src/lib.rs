//! Builds, scans and pushes container images with the user's own Docker, Podman or Buildah.
//!
//! The steps are [`Inputs::read`], which gives a build its key; [`Engine::build`]; [`Engine::scan`], which looks for
//! secrets; and [`Engine::push`], which takes only what a scan has passed. The engine holds the registry's
//! credentials, and this crate never sees them. It knows nothing of chains, plans or approval.

mod context;
mod engine;
mod error;
mod platform;
mod recipe;
mod scan;
mod secrets;

pub use context::Inputs;
pub use engine::{Engine, Freshness, ImageId, Program, Report, ScannedImage};
pub use error::BuildError;
pub use recipe::{Confinement, Recipe};
pub use scan::ImageConfiguration;
#[cfg(any(test, fuzzing))]
pub use scan::fuzzing::fuzz_layer;
pub use secrets::Secrets;
