//! The small JSON files in which machines and devices keep their keys. Only their owner can read them.

use std::{
    fmt::Display,
    fs::{self, DirBuilder},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const FORMAT: u64 = 1;

/// A file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: String,
    is_newer: bool,
}

impl StoreError {
    pub(crate) fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string(), is_newer: false }
    }

    /// The file's name without its extension, which is the id of what it is about.
    pub(crate) fn file_stem(&self) -> Option<&str> {
        self.path.file_stem()?.to_str()
    }
}

pub(crate) fn make_folder(path: &Path) -> Result<(), StoreError> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|error| StoreError::new(path, error))
}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StoreError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| StoreError::new(path, error))?,
    };
    // The parser's own message could quote a key.
    let damaged = |_| StoreError::new(path, "it is damaged; restore it, or delete it and pair again");
    let document: Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if document["format"].as_u64().is_some_and(|format| format > FORMAT) {
        let error = StoreError::new(path, "a newer version of this program wrote it; upgrade");
        return Err(StoreError { is_newer: true, ..error });
    }
    serde_json::from_value(document).map(Some).map_err(damaged)
}

/// Every file of a folder that may not exist. One that cannot be read goes to `pass_over`, so that it stops no other,
/// unless a newer version wrote it.
pub(crate) fn read_all<T: DeserializeOwned>(
    folder: &Path,
    mut pass_over: impl FnMut(StoreError),
) -> Result<Vec<T>, StoreError> {
    let mut paths = list(folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    let mut contents = Vec::new();
    for path in paths {
        match read(&path) {
            Ok(content) => contents.extend(content),
            Err(error) if error.is_newer => return Err(error),
            Err(error) => pass_over(error),
        }
    }
    Ok(contents)
}

pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    paths.map_err(|error| StoreError::new(folder, error))
}

/// Replaces the file in one step, once the new one is on the disk. `content` must be a struct.
pub(crate) fn write(path: &Path, content: &impl Serialize) -> Result<(), StoreError> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let mut document = json!(content);
    document["format"] = FORMAT.into();
    let replace = || {
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(format!("{document}\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| StoreError::new(path, error))
}

/// Whether there was such a file.
pub(crate) fn remove(path: &Path) -> Result<bool, StoreError> {
    match fs::remove_file(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(StoreError::new(path, error)),
    }
}
