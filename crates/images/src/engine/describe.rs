//! What an image in the engine declares.

use purser_protocol::{ImageStart, LocalImage};
use serde_json::{Value, json};

use super::{Engine, ImageId, process};
use crate::BuildError;

impl Engine {
    /// For an image that stays in the engine, and so is not scanned.
    pub async fn describe(&self, id: &ImageId) -> Result<LocalImage, BuildError> {
        let (settings, history) = tokio::join!(
            process::answer(self.command(&["image", "inspect", "--format={{json .Config}}", &id.0])),
            process::answer(self.command(&["history", "--no-trunc", "--format={{.CreatedBy}}", &id.0]))
        );
        let settings: Value =
            settings.and_then(|text| serde_json::from_str(&text).ok()).ok_or_else(|| self.lost_image())?;
        let history: Vec<_> = history.unwrap_or_default().lines().map(|step| json!({"created_by": step})).collect();
        let keys = |name: &str| settings[name].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect();
        let mut image = LocalImage::default();
        image.id = format!("sha256:{}", id.0);
        image.platform = "linux/amd64".to_owned();
        image.volumes = keys("Volumes");
        image.ports = keys("ExposedPorts");
        image.start = ImageStart::of(&json!({"config": settings, "history": history}));
        image.user.clone_from(&image.start.user);
        Ok(image)
    }
}
