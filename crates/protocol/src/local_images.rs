//! Images that are at hand without a registry.

use async_trait::async_trait;

use crate::Shared;

/// A container engine, which may have images that no registry does.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait LocalImages: Shared {
    /// The image that a manifest means by `name`, if it would be run from the engine and may exist nowhere else.
    async fn local_image(&self, name: &str) -> Option<LocalImage>;
}

/// What an image declares, in its own words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LocalImage {
    /// The engine's id for it, which changes with each build; empty if the engine gave none.
    pub id: String,
    /// Such as `linux/amd64`.
    pub platform: String,
    /// Its `VOLUME`s.
    pub volumes: Vec<String>,
    /// Its `USER`, or nothing.
    pub user: String,
    /// What it `EXPOSE`s, such as `80/tcp`.
    pub ports: Vec<String>,
}
