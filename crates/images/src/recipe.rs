//! What to build.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// A Compose service's `build`. It has no `Debug` form, since its arguments may be secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Recipe {
    /// The folder whose files the Dockerfile can copy. It is a whole path with no symbolic link in it.
    pub context: PathBuf,
    /// A whole path too. It need not lie in the context.
    pub dockerfile: PathBuf,
    /// The stage to build, if not the last.
    pub target: Option<String>,
    /// Values for the Dockerfile's `ARG`s.
    pub arguments: BTreeMap<String, String>,
    /// Whole paths of the developer's data and mounted files. They are left out, whatever `.dockerignore` says.
    pub data_folders: Vec<PathBuf>,
    /// Limits on what is read, for a build that a model described.
    pub confinement: Option<Confinement>,
}

/// The files that a build may read. The engine is given a copy of those, and never the folder itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confinement {
    /// Everything must lie under this folder.
    pub folder: PathBuf,
    /// These files and folders are left out.
    pub withheld: Vec<PathBuf>,
}

impl Recipe {
    pub(crate) fn withholds(&self, path: &Path) -> bool {
        let private = self.confinement.iter().flat_map(|confinement| &confinement.withheld);
        private.chain(&self.data_folders).any(|withheld| path.starts_with(withheld))
    }
}
