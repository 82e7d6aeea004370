//! The files that a service's manifest carries, whichever key brought them in, and the limits on them.

use std::path::PathBuf;

use indexmap::IndexMap;
use purser_core::spec::{MAX_FILES, written_file};
use purser_protocol::{manifest::child_path, text::looks_like_mnemonic};
use serde_json::{Map, Value, json};

use super::{Draft, mounts::is_under, service::Service};
use crate::{field::Field, variables::WITHHELD};

pub(super) const USUAL_MODE: u32 = 0o644;
/// For all of an app's files, as JSON. It leaves room for the rest of a manifest.
pub(super) const MAX_BYTES: usize = 640 << 10;
/// Beyond this, a lease's releases soon fill up.
const COMFORTABLE_BYTES: usize = 64 << 10;
/// What Fred v0.13 can list, less the third that base64 adds.
const RELEASES_BYTES: usize = 6 << 20;
pub(super) const INSTEAD: &str = "`COPY` it into a `build`, or use a named volume if it may start empty";

pub(super) struct CarriedFile {
    pub(super) bytes: Vec<u8>,
    pub(super) mode: u32,
    pub(super) is_secret: bool,
}

/// By their paths in the container, each with the key that brought it in.
#[derive(Default)]
pub(super) struct Carried<'a> {
    entries: IndexMap<String, (Value, Field<'a>)>,
    bytes: usize,
    /// The files and folders of this machine that they came from, as whole paths.
    pub(super) sources: Vec<PathBuf>,
    /// The paths of the service's mounts. Each hides what a mounted folder around it has there.
    pub(super) hiding_mounts: Vec<String>,
}

impl<'a> Carried<'a> {
    pub(super) fn add_folder(&mut self, target: String, from: &Field<'a>) {
        self.entries.insert(target, (json!({"folder": true}), from.clone()));
    }

    /// `label` is what a message calls the file.
    pub(super) fn add_file(&mut self, target: String, file: CarriedFile, from: &Field<'a>, label: &str) {
        if holds_a_wallet(&file.bytes) {
            return from
                .error(format!("`{label}` holds a wallet, which never goes to a provider; give the app another file"));
        }
        // ssh and PostgreSQL refuse a key that others may read.
        let is_key = String::from_utf8_lossy(&file.bytes).contains("PRIVATE KEY-----") || target.ends_with("/.pgpass");
        let mode = if is_key { file.mode & 0o700 } else { file.mode };
        let written = written_file(file.bytes, mode, file.is_secret || is_key);
        self.bytes += written.to_string().len() + 2 * target.len();
        self.entries.insert(target, (written, from.clone()));
    }

    pub(super) fn paths_under(&self, target: &str) -> impl Iterator<Item = &String> {
        self.entries.keys().filter(move |path| is_under(path, target))
    }

    /// Whether a file has nothing to bring in, and so is there for the app to fill.
    pub(super) fn is_blank(&self, target: &str) -> bool {
        let content = self.entries.get(target).and_then(|(written, _)| written["content"].as_str());
        content.is_some_and(|content| matches!(content.trim(), "" | "{}" | "[]"))
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.entries.len() > MAX_FILES || self.bytes > MAX_BYTES
    }

    /// Takes back what lies at or under a path.
    pub(super) fn remove(&mut self, target: &str) {
        self.entries.retain(|path, _| !is_under(path, target));
        self.bytes = self.entries.iter().map(|(path, (written, _))| written.to_string().len() + 2 * path.len()).sum();
    }

    pub(super) fn write(&self, draft: &mut Draft<'a>) {
        let Some((_, first)) = self.entries.values().next() else { return };
        let files: Map<_, _> =
            self.entries.iter().map(|(path, (written, _))| (path.clone(), written.clone())).collect();
        draft.set("files", files, first);
        draft.fields.extend(self.entries.iter().map(|(path, (_, from))| (child_path("files", path), from.clone())));
    }
}

/// A keyfile of purser's or of the TypeScript tools, a recovery phrase, or a file that sets purser's own variables.
pub(super) fn holds_a_wallet(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let sets = |line: &str, name: &str| {
        line.split_once(name).is_some_and(|(_, rest)| rest.trim_start_matches(['"', ' ']).starts_with(['=', ':']))
    };
    let document: Value = serde_json::from_str(text).unwrap_or_default();
    let is_keyfile =
        document["mnemonic"].is_string() || document["type"].as_str().is_some_and(|kind| kind.contains("hdwallet"));
    is_keyfile
        || looks_like_mnemonic(text.trim())
        || text.lines().any(|line| WITHHELD.iter().any(|name| sets(line, name)))
}

pub(super) fn check_total_size(services: &[Service]) {
    let total: usize = services.iter().map(|service| service.carried.bytes).sum();
    let largest = services.iter().map(|service| &service.carried).max_by_key(|carried| carried.bytes);
    let entries = largest.into_iter().flat_map(|carried| carried.entries.values());
    let Some((_, field)) = entries.max_by_key(|(written, _)| written.to_string().len()) else { return };
    let kibibytes = total >> 10;
    if total > MAX_BYTES {
        let limit = MAX_BYTES >> 10;
        field.error(format!("the app's files take {kibibytes} KiB, and a manifest has room for {limit}; {INSTEAD}"));
    } else if total > COMFORTABLE_BYTES {
        field.warn(format!(
            "the app's files take {kibibytes} KiB in each release, so after about {} updates it needs a new lease; {INSTEAD}",
            RELEASES_BYTES / total - 1
        ));
    }
}
