//! Looking for secrets in an image, as `docker save` streams it.
//!
//! A file that a later step deletes stays in the layer that added it, so every layer is read. The memory that
//! is used does not grow with the image.

mod archives;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod layer;
mod memory;
mod rules;
#[cfg(test)]
mod tests;
mod uploads;
mod values;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{self, BufReader, Read},
};

use flate2::read::MultiGzDecoder;
use purser_protocol::{
    ImageStart,
    text::{clean, clean_to},
};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::{layer::Scanner, memory::SearchedLayer, values::Values};
pub(crate) use self::{
    memory::CleanLayers,
    rules::{is_in_library, sqlite_header},
    uploads::scan_uploads,
};
use crate::{BuildError, Secrets, context::Fingerprint};

/// For all of an archive's JSON together. Its list of contents may come last, so each document is kept until then.
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;
/// A file's kind is told from this much of it, and so is whether it is one of the project's own.
pub(crate) const START_BYTES: usize = 128 << 10;
/// A zstd layer needs a window of up to two to this power in memory. Engines use 8 MiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 25;
const SHOWN_FINDINGS: usize = 10;
const TAR_HEADER_BYTES: u64 = 512;

/// What an image declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImageConfiguration {
    /// The digest of the configuration itself, which names every layer by its content.
    pub digest: String,
    /// Its `VOLUME`s.
    pub volumes: Vec<String>,
    /// Its `LABEL`s.
    pub labels: BTreeMap<String, String>,
    /// What it `EXPOSE`s, such as `80/tcp`.
    pub ports: Vec<String>,
    /// How it starts.
    pub start: ImageStart,
}

/// An entry of the archive's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    config: String,
    layers: Option<Vec<String>>,
}

/// What each entry of the archive turned out to be, by its name.
#[derive(Default)]
struct Contents {
    documents: HashMap<String, Vec<u8>>,
    scanned_layers: HashMap<String, SearchedLayer>,
    /// Docker writes a layer that occurs twice as a link to the first.
    links: HashMap<String, String>,
}

/// Gives the image's configuration only if all of the image was read, and no secret was found.
pub(crate) fn scan_archive(
    archive: impl Read,
    secrets: &Secrets,
    own_files: &HashSet<Fingerprint>,
    clean: &CleanLayers,
) -> Result<ImageConfiguration, BuildError> {
    let values = Values::new(secrets);
    let mut scanner = Scanner::new(secrets, &values, own_files);
    let contents = read_contents(archive, &mut scanner).map_err(|error| unreadable(&error.to_string()))?;
    let (bytes, searched) = contents.image()?;
    let configuration = judge_image(bytes, scanner)?;
    if let Some(layers) = layers_named_in(bytes).filter(|layers| layers.len() == searched.len()) {
        _ = clean.remember(&Vec::from_iter(layers.into_iter().zip(searched)));
    }
    Ok(configuration)
}

/// The digests of an image's layers as they are without compression, from its configuration.
fn layers_named_in(configuration: &[u8]) -> Option<Vec<String>> {
    let mut document: Value = serde_json::from_slice(configuration).ok()?;
    serde_json::from_value(document.pointer_mut("/rootfs/diff_ids")?.take()).ok()
}

pub(crate) fn digest_text(hash: Sha256) -> String {
    format!("sha256:{}", hex::encode(hash.finalize()))
}

/// Searches the configuration, once `scanner` has read the layers.
fn judge_image(bytes: &[u8], mut scanner: Scanner<'_>) -> Result<ImageConfiguration, BuildError> {
    let document: Value = serde_json::from_slice(bytes).map_err(|_| unreadable("its configuration is not JSON"))?;
    for (key, value) in document.as_object().into_iter().flatten() {
        let place = match key.as_str() {
            "history" => "its history, which records each step with its build arguments,",
            _ => "its configuration, such as an ENV or a LABEL,",
        };
        for_each_text(value, &mut |text| scanner.setting(place, text));
    }
    if !scanner.findings.is_empty() {
        return Err(holds_secrets(Vec::from_iter(scanner.findings)));
    }
    let platform = ["os", "architecture"].map(|key| document[key].as_str().unwrap_or_default()).join("/");
    if platform != "linux/amd64" {
        let message = format!("the image was built for {}, and providers run linux/amd64", clean(&platform));
        return Err(BuildError::new(
            message,
            "use a base image for linux/amd64, with no `--platform` in the last FROM",
        ));
    }
    let entries = |key: &str| document["config"][key].as_object().into_iter().flatten();
    Ok(ImageConfiguration {
        digest: digest_text(Sha256::new_with_prefix(bytes)),
        volumes: entries("Volumes").map(|(path, _)| path.clone()).collect(),
        labels: entries("Labels").filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect(),
        ports: entries("ExposedPorts").map(|(port, _)| port.clone()).collect(),
        start: ImageStart::of(&document),
    })
}

/// A part of an image, as its first bytes show it to be.
enum Content<'a> {
    /// Without its compression.
    Layer(Box<dyn Read + 'a>),
    Document(Box<dyn Read + 'a>),
    Other,
}

impl<'a> Content<'a> {
    fn of(mut part: impl Read + 'a) -> io::Result<Self> {
        let mut start = Vec::new();
        part.by_ref().take(TAR_HEADER_BYTES).read_to_end(&mut start)?;
        let is_empty_tar = !start.is_empty() && start.iter().all(|byte| *byte == 0);
        let whole = io::Cursor::new(start.clone()).chain(part);
        Ok(match start[..] {
            _ if is_empty_tar || start.get(257..262) == Some(b"ustar") => Self::Layer(Box::new(whole)),
            [0x1f, 0x8b, ..] => Self::Layer(Box::new(BufReader::with_capacity(64 << 10, MultiGzDecoder::new(whole)))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                let mut layer = zstd::Decoder::new(whole)?;
                layer.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Self::Layer(Box::new(BufReader::with_capacity(64 << 10, layer)))
            }
            [b'{' | b'[', ..] => Self::Document(Box::new(whole)),
            _ => Self::Other,
        })
    }
}

fn read_contents(archive: impl Read, scanner: &mut Scanner<'_>) -> io::Result<Contents> {
    let mut contents = Contents::default();
    let mut room = MAX_DOCUMENT_BYTES;
    let mut archive = tar::Archive::new(BufReader::with_capacity(256 << 10, archive));
    for entry in archive.entries()? {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some(target) = entry.link_name_bytes() {
            contents.links.insert(name, String::from_utf8_lossy(&target).trim_start_matches("../").to_owned());
            continue;
        }
        let size = entry.size();
        match Content::of(entry)? {
            Content::Layer(layer) => _ = contents.scanned_layers.insert(name, scanner.layer(layer)?),
            Content::Document(mut document) if size <= room => {
                room -= size;
                document.read_to_end(contents.documents.entry(name).or_default())?;
            }
            _ => {}
        }
    }
    // The engine fails if its last bytes are not taken.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(contents)
}

impl Contents {
    /// The configuration, and the search of each layer in order.
    fn image(&self) -> Result<(&[u8], Vec<SearchedLayer>), BuildError> {
        let listings = self.documents.get("manifest.json").and_then(|bytes| serde_json::from_slice(bytes).ok());
        let [listing]: [Listing; 1] = listings.ok_or_else(|| unreadable("it does not list exactly one image"))?;
        let mut searched = Vec::new();
        for layer in listing.layers.iter().flatten() {
            let Some(outcome) = self.scanned_layers.get(self.links.get(layer).unwrap_or(layer)) else {
                return Err(unreadable("a layer is missing, or is compressed with something other than gzip or zstd"));
            };
            searched.push(outcome.clone());
        }
        let configuration = self.documents.get(&listing.config).ok_or_else(|| unreadable("it has no configuration"))?;
        Ok((configuration, searched))
    }
}

fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(entries) => {
            for (key, entry) in entries {
                visit(key);
                for_each_text(entry, visit);
            }
        }
        _ => {}
    }
}

fn holds_secrets(findings: Vec<String>) -> BuildError {
    let mut message = "the image holds secrets, so it was not pushed:".to_owned();
    message.extend(findings.iter().take(SHOWN_FINDINGS).map(|finding| format!("\n{finding}")));
    if findings.len() > SHOWN_FINDINGS {
        message += &format!("\nand {} more", findings.len() - SHOWN_FINDINGS);
    }
    let hint = "list such files in .dockerignore, as `**/.env` or `.git`, and give values to the app under \
                `environment`; deleting a file in a later step does not take it out of the image; if a password \
                is also a default or an example in your code, choose another password";
    BuildError::new(message, hint)
}

fn unreadable(why: &str) -> BuildError {
    BuildError::new(
        format!("the image could not be searched for secrets, so it was not pushed: {}", clean_to(why, 200)),
        "try another builder with PURSER_BUILDER, or push the image yourself and name it as `image`",
    )
}
