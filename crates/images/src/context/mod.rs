//! A build's inputs, and the key that is made from them.
//!
//! Two builds of one folder give different images, so it is the inputs that say whether a project has changed.

mod dockerfile;
mod ignore;
mod pattern;
#[cfg(test)]
mod tests;
mod walk;

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::{ambient_authority, fs::Dir};
use purser_protocol::text::clean_to;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use self::{dockerfile::Selection, ignore::IgnoreRules, walk::Walk};
use crate::{BuildError, Recipe, error::run_blocking, platform::private_folder};

/// A change to what goes into a key needs a new version, and makes every project build once more.
const KEY_VERSION: &str = "purser build key 1, linux/amd64";
const KEY_BYTES: usize = 12;
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// The SHA-256 of a file's content.
pub(crate) type Fingerprint = [u8; 32];

/// All that a build reads, as it was at one moment.
#[derive(Clone)]
pub struct Inputs {
    pub(crate) recipe: Recipe,
    key: String,
    file_count: usize,
    /// The project's own files, as opposed to those of its libraries, each by its start.
    pub(crate) own_files: Arc<HashSet<Fingerprint>>,
    /// Whether an engine that is given the folder itself could read other files than these.
    pub(crate) needs_copy: bool,
}

/// A copy of a build's inputs, which is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct CopiedInputs {
    pub(crate) dockerfile: PathBuf,
    pub(crate) context: PathBuf,
    _folder: TempDir,
}

impl Inputs {
    /// Reads the Dockerfile, and each file that it copies and `.dockerignore` does not leave out.
    pub async fn read(recipe: Recipe) -> Result<Self, BuildError> {
        run_blocking(move || read(recipe, None)).await
    }

    /// 24 hex digits, which are the same for the same project on any machine.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// How many files of the context the build reads.
    pub fn file_count(&self) -> usize {
        self.file_count
    }

    /// Copies these inputs, and nothing else, to a private folder.
    pub(crate) async fn copy(&self) -> Result<CopiedInputs, BuildError> {
        let recipe = self.recipe.clone();
        let copying = run_blocking(move || {
            let folder = private_folder("purser-build-").map_err(cannot_copy)?;
            Ok((read(recipe, Some(folder.path()))?, folder))
        });
        let (copied, folder) = copying.await?;
        self.require_same(&copied)?;
        let context = folder.path().join("context");
        // Podman's remote client adds a Dockerfile from elsewhere to the context, where `COPY .` would pick it up.
        let in_context = self.recipe.dockerfile.strip_prefix(&self.recipe.context).ok().map(|path| context.join(path));
        let in_context = in_context.filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_file()));
        // Podman and Buildah run a file called `*.in` through this machine's `cpp`, whose `#include` reads any path.
        let is_confined = self.recipe.confinement.is_some();
        let in_context = in_context.filter(|path| !(is_confined && path.to_string_lossy().ends_with(".in")));
        let dockerfile = in_context.unwrap_or_else(|| folder.path().join("Dockerfile"));
        Ok(CopiedInputs { dockerfile, context, _folder: folder })
    }

    /// An image that was built from other files must not go under this key.
    pub(crate) async fn require_unchanged(&self) -> Result<(), BuildError> {
        self.require_same(&Self::read(self.recipe.clone()).await?)
    }

    fn require_same(&self, later: &Self) -> Result<(), BuildError> {
        if later.key == self.key {
            return Ok(());
        }
        Err(BuildError::new(
            "the project's files changed while its image was being built",
            "try again; if a file keeps changing, as a log does, list it in .dockerignore",
        ))
    }
}

fn read(recipe: Recipe, copy: Option<&Path>) -> Result<Inputs, BuildError> {
    let dockerfile = read_text(&recipe, &recipe.dockerfile).map_err(|error| unreadable(&recipe.dockerfile, &error))?;
    let IgnoreFile { text: ignore_text, rules, is_read_by_every_engine } = ignore_file(&recipe)?;
    let root = open_folder(&recipe, &recipe.context).map_err(|error| unreadable(&recipe.context, &error))?;

    let selection = Selection::of(&dockerfile);
    let mut walk = Walk::new(&recipe, &rules, &selection, None);
    walk.folder(&root, Path::new(""))?;
    let selection = if walk.has_met_followed_link { &Selection::Everything } else { &selection };
    let copied_context = copy.map(|copy| copy.join("context"));
    if let Some(copy) = copy {
        fs::create_dir(copy.join("context")).map_err(cannot_copy)?;
        fs::write(copy.join("Dockerfile"), &dockerfile).map_err(cannot_copy)?;
    }
    if walk.has_met_followed_link || copy.is_some() {
        walk = Walk::new(&recipe, &rules, selection, copied_context.as_deref());
        walk.folder(&root, Path::new(""))?;
    }

    let Walk { mut hash, file_count, own_files, .. } = walk;
    let target = recipe.target.as_deref().unwrap_or_default();
    // The rules count as well as their outcome, because only they decide whether the image gets a `.git`.
    add_to_key(&mut hash, &[KEY_VERSION, &dockerfile, &ignore_text, target].map(str::as_bytes));
    for (name, value) in &recipe.arguments {
        add_to_key(&mut hash, &["argument", name, value].map(str::as_bytes));
    }
    Ok(Inputs {
        key: hex::encode(&hash.finalize()[..KEY_BYTES]),
        file_count,
        own_files: Arc::new(own_files),
        needs_copy: recipe.confinement.is_some()
            || recipe.data_folders.iter().any(|folder| folder.exists())
            || !is_read_by_every_engine,
        recipe,
    })
}

/// Each part goes in with its length, so that no two lists of parts give the same bytes.
fn add_to_key(hash: &mut Sha256, parts: &[&[u8]]) {
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
}

struct IgnoreFile {
    text: String,
    rules: IgnoreRules,
    is_read_by_every_engine: bool,
}

fn ignore_file(recipe: &Recipe) -> Result<IgnoreFile, BuildError> {
    let mut of_dockerfile = recipe.dockerfile.clone().into_os_string();
    of_dockerfile.push(".dockerignore");
    let usual = recipe.context.join(".dockerignore");
    for path in [PathBuf::from(of_dockerfile), recipe.context.join(".containerignore"), usual.clone()] {
        let text = match read_text(recipe, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            text => text.map_err(|error| unreadable(&path, &error))?,
        };
        let rules = IgnoreRules::parse(&text).map_err(|line| {
            BuildError::new(format!("{}:{line}: a `[` is never closed", shown(&path)), "close it, or write `\\[`")
        })?;
        return Ok(IgnoreFile { text, rules, is_read_by_every_engine: path == usual });
    }
    Ok(IgnoreFile { text: String::new(), rules: IgnoreRules::default(), is_read_by_every_engine: true })
}

/// A confined path is opened through its folder, so that no link can lead out of that.
fn open_folder(recipe: &Recipe, path: &Path) -> io::Result<Dir> {
    let Some(confinement) = &recipe.confinement else { return Dir::open_ambient_dir(path, ambient_authority()) };
    let inside = confined_path(recipe, &confinement.folder, path)?;
    Dir::open_ambient_dir(&confinement.folder, ambient_authority())?.open_dir(Path::new(".").join(inside))
}

fn confined_path(recipe: &Recipe, folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    match real.strip_prefix(folder) {
        Ok(inside) if !recipe.withholds(&real) => Ok(inside.to_owned()),
        _ => Err(io::Error::other("it lies outside the working folder, or is purser's own")),
    }
}

fn read_text(recipe: &Recipe, path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = match &recipe.confinement {
        None => fs::File::open(path)?,
        Some(confinement) => {
            let inside = confined_path(recipe, &confinement.folder, path)?;
            Dir::open_ambient_dir(&confinement.folder, ambient_authority())?.open(inside)?.into_std()
        }
    };
    let mut text = String::new();
    if file.take(MAX_TEXT_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is over 1 MiB"));
    }
    Ok(text)
}

fn shown(path: &Path) -> String {
    clean_to(&path.to_string_lossy(), 300)
}

fn unreadable(path: &Path, error: &io::Error) -> BuildError {
    BuildError::new(format!("cannot read {}: {error}", shown(path)), "correct that, or the service's `build`")
}

fn cannot_copy(error: io::Error) -> BuildError {
    BuildError::new(format!("cannot copy the build's files: {error}"), "set TMPDIR to a folder that has room")
}
