//! Going through the files of a context that a build reads, in the same order on every machine.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read, Write},
    path::Path,
};

use cap_std::fs::{Dir, DirEntry};
use purser_protocol::text::clean_to;
use sha2::{Digest, Sha256};

use super::{Fingerprint, add_to_key, dockerfile::Selection, ignore::IgnoreRules};
use crate::{
    BuildError, Recipe,
    platform::{make_link, mode_in_image, path_bytes, set_mode},
    scan::{START_BYTES, is_in_library, sqlite_header},
};

/// Each level takes a frame of the stack and an open folder.
const MAX_DEPTH: usize = 128;

pub(super) struct Walk<'a> {
    recipe: &'a Recipe,
    rules: &'a IgnoreRules,
    selection: &'a Selection,
    /// Where to write a copy of all that is read.
    copy: Option<&'a Path>,
    buffer: Vec<u8>,
    pub(super) hash: Sha256,
    pub(super) file_count: usize,
    pub(super) own_files: HashSet<Fingerprint>,
    /// Whether a source leads through a link, and so to files that the selection may lack.
    pub(super) has_met_followed_link: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        recipe: &'a Recipe,
        rules: &'a IgnoreRules,
        selection: &'a Selection,
        copy: Option<&'a Path>,
    ) -> Self {
        Self {
            recipe,
            rules,
            selection,
            copy,
            buffer: vec![0; START_BYTES],
            hash: Sha256::new(),
            file_count: 0,
            own_files: HashSet::new(),
            has_met_followed_link: false,
        }
    }

    /// `path` leads from the context to the folder.
    pub(super) fn folder(&mut self, folder: &Dir, path: &Path) -> Result<(), BuildError> {
        if path.components().count() > MAX_DEPTH {
            return Err(unreadable(path, &io::Error::other("its folders nest too deeply")));
        }
        let entries = folder.entries().and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(|error| unreadable(path, &error))?;
        entries.sort_by_cached_key(DirEntry::file_name);
        entries.iter().try_for_each(|entry| self.entry(folder, entry, &path.join(entry.file_name())))
    }

    fn entry(&mut self, folder: &Dir, entry: &DirEntry, path: &Path) -> Result<(), BuildError> {
        // `.dockerignore` and the Dockerfile write `/` on every system.
        let name = String::from_utf8_lossy(&path_bytes(path)).into_owned();
        // No two clones have the same `.git`, so a key that counted it would differ on every machine.
        if entry.file_name() == ".git" || self.recipe.withholds(&self.recipe.context.join(path)) {
            return Ok(());
        }
        let failed = |error: io::Error| unreadable(path, &error);
        let kind = entry.file_type().map_err(failed)?;
        let is_ignored = self.rules.ignores(&name);
        let is_read = !is_ignored && self.selection.includes(&name);
        self.has_met_followed_link |= kind.is_symlink() && !is_ignored && self.selection.may_follow(&name);
        if kind.is_dir() {
            let may_hold_something = (!is_ignored || self.rules.may_keep_something_under(&name))
                && self.selection.may_include_something_under(&name);
            if is_read {
                self.record(path, "folder", &[]);
                self.copy.map(|copy| fs::create_dir_all(copy.join(path))).transpose().map_err(failed)?;
            }
            if is_read || may_hold_something {
                self.folder(&entry.open_dir().map_err(failed)?, path)?;
            }
        } else if is_read && kind.is_symlink() {
            self.link(folder, entry, path).map_err(failed)?;
        } else if is_read && kind.is_file() {
            self.file(entry, path).map_err(failed)?;
        }
        Ok(())
    }

    fn link(&mut self, folder: &Dir, entry: &DirEntry, path: &Path) -> io::Result<()> {
        let target = folder.read_link_contents(entry.file_name())?;
        self.record(path, "link", &path_bytes(&target));
        self.place_for_copy(path)?.map_or(Ok(()), |copy| make_link(&target, &copy))
    }

    fn file(&mut self, entry: &DirEntry, path: &Path) -> io::Result<()> {
        let mut file = entry.open()?;
        let mode = mode_in_image(&file.metadata()?);
        let mut copy = self.place_for_copy(path)?.map(fs::File::create_new).transpose()?;
        let mut content = Sha256::new();
        let mut start: Option<Fingerprint> = None;
        loop {
            let count = file.read(&mut self.buffer)?;
            if count == 0 {
                break;
            }
            if let Some(header) = sqlite_header(&self.buffer[..count]) {
                self.own_files.insert(Sha256::digest(header).into());
            }
            content.update(&self.buffer[..count]);
            start.get_or_insert_with(|| content.clone().finalize().into());
            copy.as_mut().map(|copy| copy.write_all(&self.buffer[..count])).transpose()?;
        }
        copy.map(|copy| set_mode(&copy, mode & 0o777)).transpose()?;
        let fingerprint: Fingerprint = content.finalize().into();
        // Like git, it keeps only this bit of the mode. The others follow each machine's umask.
        self.record(path, if mode & 0o100 == 0 { "file" } else { "program" }, &fingerprint);
        self.file_count += 1;
        if !is_in_library(&String::from_utf8_lossy(&path_bytes(path))) {
            self.own_files.extend(start);
        }
        Ok(())
    }

    fn place_for_copy(&self, path: &Path) -> io::Result<Option<std::path::PathBuf>> {
        let Some(copy) = self.copy else { return Ok(None) };
        fs::create_dir_all(copy.join(path.parent().unwrap_or(Path::new(""))))?;
        Ok(Some(copy.join(path)))
    }

    fn record(&mut self, path: &Path, kind: &str, content: &[u8]) {
        add_to_key(&mut self.hash, &[kind.as_bytes(), &path_bytes(path), content]);
    }
}

fn unreadable(path: &Path, error: &io::Error) -> BuildError {
    let path = clean_to(&Path::new(".").join(path).to_string_lossy(), 300);
    BuildError::new(
        format!("cannot read {path} in the build's context: {error}"),
        "make it readable, or list it in .dockerignore",
    )
}
