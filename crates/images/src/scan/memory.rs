//! The layers in which a search found nothing, so that the next search need not read them.
//!
//! A verdict depends on the layer, the secrets, the rules and the project's own files. The first three are in the name
//! of its file, and the file lists what was asked about the fourth. Losing a file only costs a search.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use argon2::{Algorithm, Argon2, Params, Version};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Secrets, context::Fingerprint};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// A file's name could test a guess at any of the secrets, the keyfile's password among them, so it is made slowly.
const STRETCHING_KIB: u32 = if cfg!(test) { 8 } else { 12 << 10 };
const STRETCHING_PASSES: u32 = 6;

/// What the search of one layer read, and what it relied on.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct SearchedLayer {
    /// The size of its files.
    pub(super) bytes: u64,
    /// Each fingerprint that was looked up, in hex, and whether it was one of the project's own.
    pub(super) lookups: BTreeMap<String, bool>,
}

#[derive(Clone)]
pub(crate) struct CleanLayers {
    folder: PathBuf,
    /// Without them nothing is remembered, and no layer counts as clean.
    conditions: Option<[u8; 32]>,
}

impl CleanLayers {
    pub(crate) fn new(folder: &Path, secrets: &Secrets) -> Self {
        // Another build of purser may have other rules, or another form for these files.
        let program = std::env::current_exe().and_then(fs::metadata).ok();
        let program = program.map(|file| (file.len(), file.modified().ok()));
        let rules = format!("purser {} {program:?}", env!("CARGO_PKG_VERSION"));
        let mut values: Vec<_> = secrets.all().iter().map(|secret| &secret.value).collect();
        values.sort();
        let digests: Vec<u8> = values.into_iter().flat_map(Sha256::digest).collect();
        Self { folder: folder.to_owned(), conditions: stretched(&digests, rules.as_bytes()) }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The size of a layer, if a search would again find nothing in it.
    pub(crate) fn size_if_clean(&self, layer: &str, own_files: &HashSet<Fingerprint>) -> Option<u64> {
        let searched: SearchedLayer = serde_json::from_slice(&fs::read(self.file_of(layer)?).ok()?).ok()?;
        for (digits, was_own) in &searched.lookups {
            let fingerprint: Fingerprint = hex::FromHex::from_hex(digits).ok()?;
            if own_files.contains(&fingerprint) != *was_own {
                return None;
            }
        }
        Some(searched.bytes)
    }

    pub(super) fn remember(&self, layers: &[(String, SearchedLayer)]) -> io::Result<()> {
        // A short secret could be guessed from the files' names, so the folder is its owner's alone.
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        for (layer, searched) in layers {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(searched)?)?;
            file.persist(self.file_of(layer).ok_or(io::ErrorKind::OutOfMemory)?)?;
        }
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn file_of(&self, layer: &str) -> Option<PathBuf> {
        Some(self.folder.join(hex::encode(Sha256::new_with_prefix(self.conditions?).chain_update(layer).finalize())))
    }
}

fn stretched(secret: &[u8], salt: &[u8]) -> Option<[u8; 32]> {
    let cost = Params::new(STRETCHING_KIB, STRETCHING_PASSES, 1, None).ok()?;
    let mut key = [0; 32];
    Argon2::new(Algorithm::Argon2id, Version::V0x13, cost).hash_password_into(secret, salt, &mut key).ok()?;
    Some(key)
}
