//! Searching an image of which the engine has handed over only the configuration and the new layers.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use sha2::{Digest, Sha256};

use super::{
    CleanLayers, Content, ImageConfiguration, MAX_DOCUMENT_BYTES, digest_text, judge_image, layer::Scanner,
    layers_named_in, values::Values,
};
use crate::{BuildError, Secrets, context::Fingerprint};

/// `None` if the uploads and the clean layers are not the whole image with the configuration of this digest.
///
/// Each upload is known by its content alone, so it does not matter who sent it.
pub(crate) fn scan_uploads(
    uploads: Vec<File>,
    configuration_digest: &str,
    secrets: &Secrets,
    own_files: &HashSet<Fingerprint>,
    clean: &CleanLayers,
) -> Option<Result<ImageConfiguration, BuildError>> {
    let values = Values::new(secrets);
    let mut scanner = Scanner::new(secrets, &values, own_files);
    let mut configuration = None;
    let mut searched = Vec::new();
    for mut upload in uploads {
        upload.rewind().ok()?;
        match Content::of(upload).ok()? {
            Content::Layer(layer) => {
                let mut layer = BufReader::with_capacity(64 << 10, Hashing { source: layer, hash: Sha256::new() });
                let outcome = scanner.layer(&mut layer).ok()?;
                io::copy(&mut layer, &mut io::sink()).ok()?;
                searched.push((digest_text(layer.into_inner().hash), outcome));
            }
            Content::Document(document) => {
                let mut bytes = Vec::new();
                document.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes).ok()?;
                if digest_text(Sha256::new_with_prefix(&bytes)) == configuration_digest {
                    configuration = Some(bytes);
                }
            }
            Content::Other => {}
        }
    }
    let configuration = configuration?;
    for layer in layers_named_in(&configuration)? {
        if searched.iter().all(|(uploaded, _)| *uploaded != layer) {
            clean.size_if_clean(&layer, own_files)?;
        }
    }
    Some(judge_image(&configuration, scanner).inspect(|_| _ = clean.remember(&searched)))
}

struct Hashing<R> {
    source: R,
    hash: Sha256,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hash.update(&buffer[..count]);
        Ok(count)
    }
}
