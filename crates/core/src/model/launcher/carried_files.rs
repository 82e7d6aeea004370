//! A service's `files`, and the variables that carry them to its container.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use indexmap::IndexMap;
use purser_protocol::{
    MetaHash,
    manifest::{
        clean_path,
        launcher::{FILES_PREFIX, SECRET_FILE_PREFIX},
        path_segments,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::shell::call;

/// Their list must fit in one variable.
#[doc(hidden)]
pub const MAX_FILES: usize = 500;
/// Quoting makes a piece up to four times as long, and it must then fit in a variable.
const PIECE_BYTES: usize = 24_000;
const VARIABLE_BYTES: usize = 120_000;
const MAX_PATH_BYTES: usize = 1024;
const USUAL_MODE: u32 = 0o644;
/// The engine mounts these itself.
const ENGINE_FILES: [&str; 3] = ["/etc/hosts", "/etc/hostname", "/etc/resolv.conf"];

/// A file or a folder as a spec has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    content: Option<String>,
    base64: Option<String>,
    mode: Option<String>,
    #[serde(default)]
    secret: bool,
    #[serde(default)]
    folder: bool,
}

enum CarriedEntry {
    Folder,
    File { bytes: Vec<u8>, mode: u32, is_secret: bool },
}

/// What a manifest says of one file or folder, beside its content.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    /// That of its mode and content. A folder has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) digest: Option<String>,
    /// What follows `#!` in a file that can be executed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) interpreter: Option<String>,
}

/// By their paths in the container.
#[derive(Default)]
pub(crate) struct CarriedFiles(BTreeMap<String, CarriedEntry>);

/// A fault, and what to do about it. Neither quotes a file.
type Objection = (&'static str, &'static str);

impl CarriedFiles {
    /// The entries that are in order, and the path and fault of each that is not.
    pub(crate) fn read(written: &Value) -> (Self, Vec<(&str, Objection)>) {
        let mut files = Self::default();
        let mut objections = Vec::new();
        for (path, entry) in written.as_object().into_iter().flatten().take(MAX_FILES) {
            let mut parents = path.match_indices('/').map(|(end, _)| &written[&path[..end]]);
            let read = match check_path(path) {
                Ok(()) if parents.any(|parent| !parent.is_null() && parent["folder"] != true) => {
                    Err(("lies inside another file", "keep one of them"))
                }
                checked => checked.and_then(|()| read_entry(entry)),
            };
            match read {
                Ok(entry) => _ = files.0.insert(path.clone(), entry),
                Err(objection) => objections.push((path.as_str(), objection)),
            }
        }
        (files, objections)
    }

    pub(super) fn records(&self) -> BTreeMap<String, FileRecord> {
        let record = |entry: &CarriedEntry| match entry {
            CarriedEntry::Folder => FileRecord::default(),
            CarriedEntry::File { bytes, mode, .. } => {
                let digest = MetaHash::of(&[&mode.to_be_bytes(), bytes.as_slice()].concat()).to_string();
                let interpreter = if mode & 0o100 == 0 { None } else { interpreter_of(bytes) };
                FileRecord { digest: Some(digest.chars().take(20).collect()), interpreter }
            }
        };
        self.0.iter().map(|(path, entry)| (path.clone(), record(entry))).collect()
    }

    /// Calls of the launcher that write every file. A secret has a variable of its own, by whose name logs hide it.
    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let mut secrets = Vec::new();
        let mut lines = Vec::new();
        for (path, entry) in &self.0 {
            let CarriedEntry::File { bytes, mode, is_secret } = entry else {
                lines.push(call("folder", [path]));
                continue;
            };
            lines.push(call("file", [path]));
            match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') && *is_secret && text.len() <= VARIABLE_BYTES => {
                    let name = format!("{SECRET_FILE_PREFIX}{}", secrets.len() + 1);
                    lines.push(format!("secret \"${name}\"\n"));
                    secrets.push((name, text.to_owned()));
                }
                Ok(text) if !text.contains('\0') => lines.extend(pieces(text).map(|piece| call("text", [piece]))),
                _ => lines.extend(bytes.chunks(PIECE_BYTES).map(|piece| call("bytes", [STANDARD.encode(piece)]))),
            }
            if *mode != USUAL_MODE {
                lines.push(call("mode", [format!("{mode:o}")]));
            }
        }
        let mut chunks: Vec<String> = Vec::new();
        for line in lines {
            match chunks.last_mut() {
                Some(chunk) if chunk.len() + line.len() <= VARIABLE_BYTES => chunk.push_str(&line),
                _ => chunks.push(line),
            }
        }
        let chunks = chunks.into_iter().zip(1..).map(|(chunk, number)| (format!("{FILES_PREFIX}{number}"), chunk));
        chunks.chain(secrets).collect()
    }
}

/// The `files` of a spec, read back from what [`CarriedFiles::variables`] wrote.
pub(super) fn files_in(variables: &IndexMap<String, String>) -> Option<Map<String, Value>> {
    let mut entries = Vec::new();
    for chunk in (1..).map_while(|number| variables.get(&format!("{FILES_PREFIX}{number}"))) {
        for pair in shlex::split(chunk)?.chunks(2) {
            let [function, argument] = pair else { return None };
            match (function.as_str(), entries.last_mut()) {
                ("folder", _) => entries.push((argument.clone(), CarriedEntry::Folder)),
                ("file", _) => {
                    let empty = CarriedEntry::File { bytes: Vec::new(), mode: USUAL_MODE, is_secret: false };
                    entries.push((argument.clone(), empty));
                }
                ("text", Some((_, CarriedEntry::File { bytes, .. }))) => bytes.extend(argument.bytes()),
                ("bytes", Some((_, CarriedEntry::File { bytes, .. }))) => bytes.extend(STANDARD.decode(argument).ok()?),
                ("mode", Some((_, CarriedEntry::File { mode, .. }))) => {
                    *mode = u32::from_str_radix(argument, 8).ok()?
                }
                ("secret", Some((_, CarriedEntry::File { bytes, is_secret, .. }))) => {
                    bytes.extend(variables.get(argument.strip_prefix('$')?)?.bytes());
                    *is_secret = true;
                }
                _ => return None,
            }
        }
    }
    let written = |entry: CarriedEntry| match entry {
        CarriedEntry::Folder => json!({"folder": true}),
        CarriedEntry::File { bytes, mode, is_secret } => written_file(bytes, mode, is_secret),
    };
    Some(entries.into_iter().map(|(path, entry)| (path, written(entry))).collect())
}

/// A file as a spec's `files` has it.
#[doc(hidden)]
pub fn written_file(bytes: Vec<u8>, mode: u32, is_secret: bool) -> Value {
    let mut file = match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => json!({"content": text}),
        Ok(text) => json!({"base64": STANDARD.encode(text)}),
        Err(not_text) => json!({"base64": STANDARD.encode(not_text.as_bytes())}),
    };
    if mode != USUAL_MODE {
        file["mode"] = format!("{mode:03o}").into();
    }
    if is_secret {
        file["secret"] = true.into();
    }
    file
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

fn interpreter_of(bytes: &[u8]) -> Option<String> {
    let line = bytes.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let line = str::from_utf8(line).ok()?.trim();
    (line.starts_with('/') && line.len() <= 200 && !line.contains('\0')).then(|| line.to_owned())
}

fn check_path(path: &str) -> Result<(), Objection> {
    if clean_path(path) != path || path.contains('\0') || path.len() > MAX_PATH_BYTES {
        return Err(("must be a plain absolute path with no final `/`", "write one such as `/etc/app/app.conf`"));
    }
    match path_segments(path)[..] {
        [] | ["tmp" | "run" | "etc" | "usr" | "var" | "bin" | "lib"] | ["usr", "bin" | "lib"] | ["var", "run"] => {
            Err(("would hide a folder that the container needs", "name a file or a folder inside it"))
        }
        ["proc" | "sys" | "dev" | ".purser", ..] | ["tmp", ".purser", ..] => {
            Err(("lies where nothing can be written", "choose another path"))
        }
        _ if ENGINE_FILES.contains(&path) => Err(("is a file that the provider writes itself", "remove it")),
        _ => Ok(()),
    }
}

fn read_entry(written: &Value) -> Result<CarriedEntry, Objection> {
    const SHAPE: Objection = (
        "must have one of `content`, `base64` and `folder: true`, and may have `mode` and `secret`",
        r#"write {"content": "text"}"#,
    );
    let WrittenFile { content, base64, mode, secret, folder } = WrittenFile::deserialize(written).map_err(|_| SHAPE)?;
    let bytes = match (content, base64, folder) {
        (None, None, true) => return Ok(CarriedEntry::Folder),
        (Some(text), None, false) => text.into_bytes(),
        (None, Some(encoded), false) => {
            let encoded: String = encoded.split_whitespace().collect();
            STANDARD.decode(encoded).map_err(|_| ("is not valid base64", "encode the file again"))?
        }
        _ => return Err(SHAPE),
    };
    let mode = match mode.map(|mode| u32::from_str_radix(mode.trim_start_matches("0o"), 8)) {
        None => USUAL_MODE,
        // The files belong to the container's user, who must be able to read them.
        Some(Ok(mode @ ..=0o777)) => mode | 0o400,
        Some(_) => return Err(("has a `mode` that is not three octal digits", r#"write one such as "755""#)),
    };
    Ok(CarriedEntry::File { bytes, mode, is_secret: secret })
}
