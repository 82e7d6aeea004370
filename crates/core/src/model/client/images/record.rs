//! What an image was when it was deployed.
//!
//! A tag can move and a registry can fall silent, so each service of a named app carries this record in a label,
//! where any machine can read it. The record alone is no change to the app.

use std::collections::BTreeMap;

use purser_protocol::manifest::{FredPolicy, ImageRef, Service, read_as_fred};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FRESH, inspect::Image};
use crate::model::client::Client;

pub(crate) const IMAGE_LABEL: &str = "purser.image";
const VERSION: u64 = 1;
/// A registry chooses the `VOLUME`s. An image with more than fit here goes without a record.
const MAX_RECORD_BYTES: usize = 4096;
/// What a provider allows a service.
const MAX_LABELS: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ImageRecord {
    version: u64,
    /// The name as the spec wrote it.
    image: String,
    pub(crate) digest: String,
    /// Whether the digest is a container engine's id, by which nothing can be pulled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    local: bool,
    pub(crate) volumes: Vec<String>,
}

impl ImageRecord {
    pub(crate) fn of(name: &str, Image { digest, volumes, local, .. }: &Image) -> Option<Self> {
        let record = Self {
            version: VERSION,
            image: name.to_owned(),
            digest: digest.clone(),
            local: local.is_some(),
            volumes: volumes.clone(),
        };
        (record.label().len() <= MAX_RECORD_BYTES).then_some(record)
    }

    fn label(&self) -> String {
        json!(self).to_string()
    }

    /// The name that pulls this very image, whatever becomes of its tag; `None` if there is no such name, or no need.
    fn pinned_name(&self) -> Option<String> {
        let name = format!("{}@{}", self.image, self.digest);
        (!self.local && name.parse::<ImageRef>().is_ok()).then_some(name)
    }
}

/// The image of a service in a manifest.
#[derive(Clone)]
pub(crate) struct DeployedImage {
    /// As the spec wrote it.
    pub(crate) name: String,
    pub(crate) record: Option<ImageRecord>,
    /// Whether purser has added the record's digest to the name.
    pub(crate) is_pinned: bool,
}

impl DeployedImage {
    /// Another client may have changed the image and kept the labels, so a record of another name is ignored.
    pub(crate) fn of(service: &Service) -> Self {
        let record = service.labels.get(IMAGE_LABEL).and_then(|label| serde_json::from_str::<ImageRecord>(label).ok());
        match record.filter(|record| record.version == VERSION) {
            Some(record) if record.image == service.image || record.pinned_name().as_ref() == Some(&service.image) => {
                Self { name: record.image.clone(), is_pinned: record.image != service.image, record: Some(record) }
            }
            _ => Self { name: service.image.clone(), record: None, is_pinned: false },
        }
    }

    /// Whether the name is that of one image for good.
    pub(crate) fn names_a_digest(&self) -> bool {
        self.name.contains('@')
    }

    /// Whether the two are known to be different builds of one name.
    pub(crate) fn has_moved_to(&self, later: Option<&ImageRecord>) -> bool {
        self.record
            .as_ref()
            .zip(later)
            .is_some_and(|(was, now)| (&was.image, was.local) == (&now.image, now.local) && was.digest != now.digest)
    }
}

/// The records to write into a manifest, by service.
#[derive(Default)]
pub(crate) struct ImageRecordsToWrite(BTreeMap<String, (ImageRecord, bool)>);

impl ImageRecordsToWrite {
    pub(crate) fn add(&mut self, service: &str, record: Option<ImageRecord>, is_pinned: bool) {
        self.0.extend(record.map(|record| (service.to_owned(), (record, is_pinned))));
    }

    /// The manifest with these records. Its other bytes stay as they are.
    pub(crate) fn apply(&self, manifest: String) -> String {
        if self.0.is_empty() {
            return manifest;
        }
        let Ok(mut document) = serde_json::from_str::<Value>(&manifest) else {
            return manifest;
        };
        for (name, (record, is_pinned)) in &self.0 {
            let service = match document.get_mut("services") {
                Some(stack) => stack.get_mut(name),
                None => Some(&mut document),
            };
            let Some(Value::Object(service)) = service else { continue };
            let Some(Value::Object(labels)) = service.get_mut("labels") else { continue };
            if labels.len() < MAX_LABELS || labels.contains_key(IMAGE_LABEL) {
                labels.insert(IMAGE_LABEL.to_owned(), record.label().into());
                if *is_pinned && let Some(pinned) = record.pinned_name() {
                    service.insert("image".to_owned(), pinned.into());
                }
            }
        }
        document.to_string()
    }
}

impl Client {
    /// A manifest that starts the images of its records, although their tags may have moved since.
    ///
    /// An image is named by its digest only where that is needed, since a registry may drop a build that has no tag.
    pub(crate) async fn as_recorded(&self, manifest: String) -> String {
        let services = read_as_fred(manifest.as_bytes(), FredPolicy::V0_13).map(|parsed| parsed.services);
        let mut loose = Vec::new();
        for service in services.unwrap_or_default() {
            let image = DeployedImage::of(&service);
            if !image.is_pinned && image.record.as_ref().is_some_and(|record| record.pinned_name().is_some()) {
                loose.push((service.name, image));
            }
        }
        let names: Vec<_> = loose.iter().map(|(_, image)| image.name.as_str()).collect();
        let image_lookups = self.look_up_images(names, FRESH).await;
        let mut stamps = ImageRecordsToWrite::default();
        for (service, image) in &loose {
            let needs_pin = match image_lookups.record(&image.name) {
                Some(now) => image.has_moved_to(Some(&now)),
                None => image.record.as_ref().is_some_and(|record| !record.volumes.is_empty()),
            };
            if needs_pin {
                stamps.add(service, image.record.clone(), true);
            }
        }
        stamps.apply(manifest)
    }
}
