//! The images that the engine has without a pull.

use async_trait::async_trait;
use bollard::models::ImageInspect;
use purser_protocol::{ImageStart, LocalImage, LocalImages, manifest::ImageRef};
use serde_json::json;

use super::{Engine, PING, Trouble, found, within};
use crate::Sandbox;

#[async_trait]
impl LocalImages for Sandbox {
    /// One that this sandbox pulled is known to be public, and is left out.
    async fn local_image(&self, name: &str) -> Option<LocalImage> {
        let (engine, image) = (self.tender().get()?.engine(), name.parse().ok()?);
        let (found_as, inspected) = within(PING, engine.find_image(&image, name)).await.ok()??;
        if self.with(|world| world.store.load(&pulled_key(&image))).ok()? == inspected.id {
            return None;
        }
        let (mut local, config) = (LocalImage::default(), inspected.config.unwrap_or_default());
        let history = engine.docker.image_history(&found_as).await.unwrap_or_default();
        let history: Vec<_> = history.iter().map(|step| json!({"created_by": step.created_by})).collect();
        local.start = ImageStart::of(&json!({"config": config, "history": history}));
        local.id = inspected.id.unwrap_or_default();
        local.platform = format!("{}/{}", inspected.os?, inspected.architecture?);
        local.volumes = config.volumes.unwrap_or_default();
        local.user = config.user.unwrap_or_default();
        local.ports = config.exposed_ports.unwrap_or_default();
        local.volumes.sort();
        local.ports.sort();
        Some(local)
    }
}

impl Engine {
    /// The name under which it has an image, and what it says about it.
    pub(super) async fn find_image(
        &self,
        image: &ImageRef,
        written: &str,
    ) -> Result<Option<(String, ImageInspect)>, Trouble> {
        // Podman files what it builds under `localhost`, and finds it only by the short name.
        for name in [image.to_string(), written.to_owned()] {
            if let Some(inspected) = found(self.docker.inspect_image(&name).await)? {
                return Ok(Some((name, inspected)));
            }
        }
        Ok(None)
    }
}

/// Where the store has the id of the image that a pull of this name gave.
pub(super) fn pulled_key(image: &ImageRef) -> String {
    format!("pulled/{image}")
}
