//! Copies of what was deployed.

use std::path::PathBuf;

use async_trait::async_trait;
use purser_core::{ManifestStore, SavedManifest, StorageError};
use purser_protocol::{LeaseUuid, MetaHash};

use crate::files::{self, shown};

/// Ample for the largest manifest that a provider takes, with all of it escaped.
const MAX_BYTES: u64 = 16 << 20;

/// Saves `<data folder>/manifests/<lease id>.json`, as the TypeScript packages do.
///
/// The files hold environment values in clear. They are 0600, and both folders are forced to 0700.
#[derive(Clone, Debug)]
pub struct ManifestFolder {
    data_folder: PathBuf,
}

impl ManifestFolder {
    /// A store under this folder. Nothing is created until the first save.
    pub fn new(data_folder: impl Into<PathBuf>) -> Self {
        Self { data_folder: data_folder.into() }
    }
}

#[async_trait]
impl ManifestStore for ManifestFolder {
    async fn save(&self, manifest: &SavedManifest) -> Result<String, StorageError> {
        let folders = [self.data_folder.clone(), self.data_folder.join("manifests")];
        let path = folders[1].join(format!("{}.json", manifest.lease_uuid));
        let failed = |cause: String| StorageError::new(format!("cannot save {}: {cause}", shown(&path)));
        if MetaHash::of(manifest.manifest_json.as_bytes()) != manifest.meta_hash_hex {
            return Err(failed("the manifest does not match its hash".to_owned()));
        }
        let text = serde_json::to_string_pretty(manifest).map_err(|error| failed(error.to_string()))? + "\n";
        let target = path.clone();
        let saving = files::blocking(move || {
            for folder in &folders {
                files::create_folder(folder)?;
                files::restrict(folder)?;
            }
            files::replace(&target, text.as_bytes())?;
            std::path::absolute(target)
        });
        Ok(saving.await.map_err(|error| failed(error.to_string()))?.display().to_string())
    }

    async fn load(&self, lease: LeaseUuid) -> Option<SavedManifest> {
        let path = self.data_folder.join("manifests").join(format!("{lease}.json"));
        serde_json::from_slice(&files::blocking(move || files::read_bytes(&path, MAX_BYTES)).await.ok()?).ok()
    }
}
