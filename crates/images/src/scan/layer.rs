//! Looking through one layer, a chunk at a time.

use std::{
    collections::{BTreeSet, HashSet},
    io::{self, Read},
};

use memchr::memmem::Finder;
use purser_protocol::text::clean_to;
use sha2::{Digest, Sha256};

use super::rules::{git_folder, is_installed_software, kind_of_secret, sqlite_header};
use crate::{Secrets, context::Fingerprint};

/// A file's kind is told from this much of it. Keys and files of variables are far shorter.
const CHUNK_BYTES: u64 = 128 << 10;
const MAX_FINDINGS: usize = 1000;

pub(super) struct Scanner<'a> {
    secrets: &'a Secrets,
    /// For each secret, in the same order.
    finders: Vec<Finder<'a>>,
    own_files: &'a HashSet<Fingerprint>,
    window: Vec<u8>,
    /// Each is a line that is safe to print.
    pub(super) findings: BTreeSet<String>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(secrets: &'a Secrets, own_files: &'a HashSet<Fingerprint>) -> Self {
        let finders = secrets.all().iter().map(|secret| Finder::new(&secret.value)).collect();
        Self { secrets, finders, own_files, window: Vec::new(), findings: BTreeSet::new() }
    }

    pub(super) fn layer(&mut self, layer: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(layer).entries()? {
            let entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let path = path.trim_start_matches("./").trim_start_matches('/');
            if entry.size() > 0 {
                self.file(path, entry)?;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &str, mut content: impl Read) -> io::Result<()> {
        self.window.clear();
        content.by_ref().take(CHUNK_BYTES).read_to_end(&mut self.window)?;
        if let Some(folder) = git_folder(path).filter(|folder| !is_installed_software(folder)) {
            self.report(folder, "is a git repository, with its whole history");
        }
        if let Some(kind) = kind_of_secret(path, &self.window) {
            let fingerprint: Fingerprint = Sha256::digest(&self.window).into();
            if !is_installed_software(path) || self.own_files.contains(&fingerprint) {
                self.report(path, &format!("is {kind}"));
            }
        }
        // A system keeps databases of its own, so only one that came from the project's folder counts.
        if sqlite_header(&self.window)
            .is_some_and(|header| self.own_files.contains(&Fingerprint::from(Sha256::digest(header))))
        {
            self.report(path, "is a database from your folder");
        }
        // A value may lie across two chunks, so the end of each is searched again with the next.
        let Some(overlap) = self.finders.iter().map(|finder| finder.needle().len()).max() else { return Ok(()) };
        loop {
            for description in self.secrets_in(&self.window) {
                self.report(path, &format!("holds {description}"));
            }
            self.window.drain(..self.window.len().saturating_sub(overlap));
            if content.by_ref().take(CHUNK_BYTES).read_to_end(&mut self.window)? == 0 {
                return Ok(());
            }
        }
    }

    /// Looks through a text of the image's configuration. `place` says which.
    pub(super) fn setting(&mut self, place: &str, text: &str) {
        for description in self.secrets_in(text.as_bytes()) {
            self.findings.insert(format!("{place} holds {description}"));
        }
    }

    fn secrets_in(&self, bytes: &[u8]) -> Vec<&'a str> {
        let found = self.secrets.all().iter().zip(&self.finders).filter(|(_, finder)| finder.find(bytes).is_some());
        found.map(|(secret, _)| secret.description.as_str()).collect()
    }

    fn report(&mut self, path: &str, what: &str) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.insert(format!("/{} {what}", clean_to(&self.secrets.redact(path), 300)));
        }
    }
}
