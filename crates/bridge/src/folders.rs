//! Which files a job may read. Whoever can call `/execute` chooses its working folder, and that may be an agent.

use std::path::{Path, PathBuf};

use purser_core::{Error, ErrorKind};
use purser_operations::Folder;
use purser_protocol::text::clean_to;

/// Their files are this process's own memory, variables and descriptors.
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

pub(crate) struct FolderRules {
    /// Where the service was started.
    service_folder: PathBuf,
    /// The files and folders that no app is made from.
    private: Vec<PathBuf>,
}

impl FolderRules {
    pub(crate) fn new(service_folder: &Path, private: Vec<PathBuf>) -> Self {
        Self { service_folder: service_folder.canonicalize().unwrap_or_else(|_| service_folder.to_owned()), private }
    }

    pub(crate) fn service_folder(&self) -> &Path {
        &self.service_folder
    }

    /// `path` has no symbolic link in it.
    pub(crate) fn folder_at(&self, path: &Path) -> Folder {
        let shown = clean_to(&path.to_string_lossy(), 200);
        if reaches_kernel_files(path) || self.is_private(path) {
            let message = format!("files are not read with {shown} as the working folder");
            let error =
                Error::new(ErrorKind::InvalidInput, message).hint("make the app's own folder the working folder");
            return Folder::refused(error);
        }
        // A confined folder guards only its own `.env`, and `path` may be a parent of the service's folder.
        let folder = Folder::confined(path, &self.private).sharing_env_file(&self.service_folder.join(".env"));
        if path.starts_with(&self.service_folder) {
            return folder;
        }
        folder.with_warning(format!("Its files come from {shown}, outside the folder that the service started in."))
    }

    /// Whoever starts the service inside its data folder has chosen that, so the folders under that one are allowed.
    fn is_private(&self, path: &Path) -> bool {
        let is_under_service_folder = path.starts_with(&self.service_folder);
        self.private.iter().filter_map(|private| private.canonicalize().ok()).any(|private| {
            let was_chosen = is_under_service_folder && self.service_folder.starts_with(&private);
            path.starts_with(&private) && !was_chosen
        })
    }
}

fn reaches_kernel_files(path: &Path) -> bool {
    KERNEL_FOLDERS.map(Path::new).into_iter().any(|kernel| kernel.starts_with(path) || path.starts_with(kernel))
}
