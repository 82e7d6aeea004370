//! Looking through one layer: each of its files, and the files in those that are archives.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashSet},
    io::{self, Read},
};

use purser_protocol::text::clean_to;
use sha2::{Digest, Sha256};

use super::{
    archives::Archive,
    memory::SearchedLayer,
    rules::{git_folder, is_in_library, is_installed_software, kind_of_secret, sqlite_header},
    values::{Searching, Sighting, Values},
};
use crate::{Secrets, context::Fingerprint};

const MAX_FINDINGS: usize = 1000;
/// A `.tar.gz` counts twice.
pub(super) const MAX_ARCHIVE_DEPTH: usize = 6;
/// An archive may unpack to this much, and to `MAX_GROWTH` times its own size besides.
const MAX_UNPACKED_BYTES: u64 = if cfg!(test) { 4 << 20 } else { 1 << 30 };
const MAX_GROWTH: u64 = 100;

pub(super) struct Scanner<'a> {
    secrets: &'a Secrets,
    values: &'a Values<'a>,
    own_files: &'a HashSet<Fingerprint>,
    /// What the present layer's search has looked up in `own_files`.
    lookups: BTreeMap<String, bool>,
    /// Each is a line that is safe to print.
    pub(super) findings: BTreeSet<String>,
}

/// What encloses a file.
#[derive(Clone, Copy)]
struct Nesting<'a> {
    depth: usize,
    /// Whether it is in an archive from the project's folder.
    is_own: bool,
    /// How much more the outermost archive may unpack to.
    room: &'a Cell<u64>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(secrets: &'a Secrets, values: &'a Values<'a>, own_files: &'a HashSet<Fingerprint>) -> Self {
        Self { secrets, values, own_files, lookups: BTreeMap::new(), findings: BTreeSet::new() }
    }

    pub(super) fn layer(&mut self, layer: impl Read) -> io::Result<SearchedLayer> {
        let mut bytes = 0u64;
        for entry in tar::Archive::new(layer).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let path = relative(&path);
            bytes = bytes.saturating_add(entry.size());
            let room = Cell::new(entry.size().saturating_mul(MAX_GROWTH).saturating_add(MAX_UNPACKED_BYTES));
            self.file(path, &mut entry, Nesting { depth: 0, is_own: false, room: &room })?;
            if room.get() == 0 && !is_installed_software(path) {
                self.report(path, "unpacks to too much to be searched");
            }
        }
        Ok(SearchedLayer { bytes, lookups: std::mem::take(&mut self.lookups) })
    }

    fn file(&mut self, path: &str, content: &mut dyn Read, nesting: Nesting<'_>) -> io::Result<()> {
        let mut content = Searching::new(content, self.values);
        let start = content.start().to_vec();
        let own_files = self.own_files;
        let lookups = RefCell::new(Vec::new());
        let is_known = |bytes: &[u8]| {
            let fingerprint = Fingerprint::from(Sha256::digest(bytes));
            let is_found = own_files.contains(&fingerprint);
            lookups.borrow_mut().push((hex::encode(fingerprint), is_found));
            is_found
        };
        // Few files give a reason to ask, and hashing them all would double the time.
        let is_own = || (nesting.is_own && !is_in_library(path)) || is_known(&start);
        let is_judged = || !is_installed_software(path) || is_own();

        if let Some(folder) = git_folder(path).filter(|folder| !start.is_empty() && !is_installed_software(folder)) {
            self.report(folder, "is a git repository, with its whole history");
        }
        if let Some(kind) = kind_of_secret(path, &start).filter(|_| is_judged()) {
            self.report(path, &format!("is {kind}"));
        }
        // A system keeps databases of its own, so only one that came from the project's folder counts.
        if sqlite_header(&start).is_some_and(|header| is_known(header) || is_own()) {
            self.report(path, "is a database from your folder");
        }
        match Archive::recognise(path, &start) {
            Some(archive) if nesting.depth < MAX_ARCHIVE_DEPTH => {
                let inside = Nesting { depth: nesting.depth + 1, is_own: is_own(), ..nesting };
                // Software ships damaged archives to test itself with. Their bytes are still searched as they lie.
                _ = archive.for_each_member(&mut content, &mut |name, member| self.member(path, name, member, inside));
            }
            Some(_) if is_judged() => self.report(path, "lies in too many archives to be searched"),
            _ => {}
        }
        let (sightings, outcome) = content.finish();
        for (description, sighting) in sightings {
            let counts = match sighting {
                Sighting::Certain => true,
                Sighting::AsPassword => is_judged(),
                Sighting::AsWord => is_own(),
            };
            if counts {
                self.report(path, &format!("holds {description}"));
            }
        }
        self.lookups.extend(lookups.take());
        outcome
    }

    fn member(&mut self, archive: &str, name: Option<&str>, content: &mut dyn Read, nesting: Nesting<'_>) {
        let path = name.map_or_else(|| archive.to_owned(), |name| format!("{archive}!/{}", relative(name)));
        _ = self.file(&path, &mut Rationed { content, room: nesting.room }, nesting);
    }

    /// Looks through a text of the image's configuration. `place` says which.
    pub(super) fn setting(&mut self, place: &str, text: &str) {
        for (description, sighting) in self.values.in_text(text.as_bytes()) {
            // A short value that is all of such a text is more likely a user or a program, as `postgres` is.
            if sighting != Sighting::AsPassword || text.contains(['=', ':', ' ']) {
                self.findings.insert(format!("{place} holds {description}"));
            }
        }
    }

    fn report(&mut self, path: &str, what: &str) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.insert(format!("/{} {what}", clean_to(&self.secrets.redact(path), 300)));
        }
    }
}

fn relative(path: &str) -> &str {
    path.trim_start_matches("./").trim_start_matches('/')
}

/// A reader that ends when the room that it shares with others is used up.
struct Rationed<'a> {
    content: &'a mut dyn Read,
    room: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.take(self.room.get()).read(buffer)?;
        self.room.set(self.room.get().saturating_sub(count as u64));
        Ok(count)
    }
}
