//! The attachments of queued prompts: a folder for each prompt, and in it a file for each, named by its place.
//!
//! They are kept out of the database so that writing one holds up no event, and deleting one frees its space.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use bytes::Bytes;
use rusqlite::Connection;
use tokio::task::spawn_blocking;

use super::{Store, StoreError};
use crate::ids::TurnId;

pub(super) const FOLDER: &str = "attachments";

impl Store {
    /// Returns once they are on the disk.
    pub(crate) async fn keep_attachments(&self, turn_id: &TurnId, contents: Vec<Bytes>) -> Result<(), StoreError> {
        let folder = self.attachments.join(turn_id.as_str());
        let write = move || {
            crate::platform::make_private_folder(&folder)?;
            contents.iter().enumerate().try_for_each(|(place, content)| {
                let mut file = File::create(folder.join(place.to_string()))?;
                file.write_all(content).and_then(|()| file.sync_all())
            })
        };
        Ok(spawn_blocking(write).await??)
    }

    pub(crate) async fn attachment(&self, turn_id: &TurnId, place: usize) -> Result<Bytes, StoreError> {
        let path = self.attachments.join(turn_id.as_str()).join(place.to_string());
        Ok(spawn_blocking(|| fs::read(path)).await??.into())
    }

    pub(crate) async fn forget_attachments(&self, turn_id: &TurnId) {
        let folder = self.attachments.join(turn_id.as_str());
        // Whatever is left is removed at the next start.
        let _ = spawn_blocking(|| fs::remove_dir_all(folder)).await;
    }
}

/// Removes the attachments of prompts that are no longer queued, which a service that died may have left.
pub(super) fn sweep(db: &Connection, folder: &Path) -> Result<(), StoreError> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    let mut select = db.prepare("SELECT 1 FROM prompts WHERE turn_id = ? AND queued IS NOT NULL")?;
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() && !select.exists([entry.file_name().to_string_lossy()])? {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
