//! How each carried file reaches its path, and each volume its disk, in a container whose root is read-only.
//!
//! A tmpfs belongs to root and takes the mode of the folder that it covers, and it hides all that the folder holds. So
//! it serves a whole folder, and a user other than root only where the image has no such folder. Whatever else is
//! needed goes into a derived image.

use std::collections::{BTreeMap, BTreeSet};

use purser_protocol::manifest::{Service, clean_path, path_segments};
use serde::{Deserialize, Serialize};

use super::{
    derivation::{Addition, is_plain},
    shell::quoted,
    wishes::Wishes,
};
use crate::model::{Image, spec::KnownImage};

const MAX_TMPFS: usize = 4;
const STORE: &str = "/tmp/.purser/files";
const SHELLS: [&str; 6] = ["/bin/sh", "/bin/bash", "/bin/ash", "/usr/bin/bash", "/usr/bin/env sh", "/usr/bin/env bash"];
const SOURCE_ENDINGS: [&str; 7] = [".js", ".mjs", ".cjs", ".ts", ".py", ".php", ".rb"];
/// nginx's only file there is `default.conf`, and its entrypoint fills the folder from the templates.
const NGINX_SITES: &str = "/etc/nginx/conf.d";
const NGINX_TEMPLATES: &str = "/etc/nginx/templates";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Placement {
    /// The service's own, and then those for carried files.
    pub(super) tmpfs: Vec<String>,
    /// The paths that the launcher copies to.
    pub(super) copies: Vec<String>,
    /// The files that it puts into each volume.
    pub(super) installs: BTreeMap<String, Vec<String>>,
    /// The volumes inside carried folders. As in Docker, they hide what the folder has there.
    pub(super) hiding_volumes: Vec<String>,
    /// The folders around linked source files, whose entries the launcher links into its store.
    pub(super) mirrors: BTreeSet<String>,
    #[serde(skip)]
    pub(super) additions: BTreeSet<Addition>,
}

impl Placement {
    /// `volumes` are those that are to be added to the image's own. With `may_derive` off, a derived image is used only
    /// where nothing else works.
    pub(super) fn of(service: &Service, wishes: &Wishes, image: &Image, volumes: &[String], may_derive: bool) -> Self {
        let mut placement = Self { tmpfs: service.tmpfs.clone(), ..Self::default() };
        placement.additions.extend(volumes.iter().cloned().map(Addition::Volume));
        let volumes: Vec<_> = image.volumes.iter().chain(volumes).map(|volume| clean_path(volume)).collect();
        let user = service.user.as_deref().unwrap_or(&image.start.user);
        // A provider runs an image that names no user as the owner of its volumes.
        let is_root = matches!(user.split(':').next(), Some("0" | "root")) || (user.is_empty() && volumes.is_empty());
        let is_nginx = service.image.parse().is_ok_and(|name| KnownImage::of(&name) == Some(KnownImage::Nginx));
        if is_nginx
            && wishes
                .files
                .keys()
                .any(|path| path == &format!("{NGINX_SITES}/default.conf") || is_under(path, NGINX_TEMPLATES))
        {
            placement.keep_in_memory(NGINX_SITES);
        }
        if is_nginx && wishes.files.keys().any(|path| is_under(path, NGINX_TEMPLATES)) {
            placement.keep_in_memory(NGINX_TEMPLATES);
        }
        for (path, is_folder) in wishes.mounts() {
            let stub = if may_derive && !is_folder { script_stub(path, wishes) } else { None };
            let inner_volumes: Vec<_> =
                volumes.iter().filter(|volume| *volume != path && is_under(volume, path)).collect();
            placement.hiding_volumes.extend(inner_volumes.iter().copied().cloned());
            if let Some(volume) =
                volumes.iter().filter(|volume| is_under(path, volume)).max_by_key(|volume| volume.len())
            {
                let files =
                    wishes.files.iter().filter(|(file, record)| is_under(file, path) && record.digest.is_some());
                let files =
                    files.map(|(file, _)| file).filter(|file| !inner_volumes.iter().any(|inner| is_under(file, inner)));
                placement.installs.entry(volume.clone()).or_default().extend(files.cloned());
            } else if placement.is_in_memory(path) || (is_folder && placement.keep_in_memory(path)) {
                placement.copy(path, is_root);
            } else if let Some(stub) = stub {
                placement.additions.insert(Addition::Script(path.to_owned(), stub));
            } else {
                placement.additions.insert(Addition::Link(path.to_owned()));
                if is_folder || SOURCE_ENDINGS.iter().any(|ending| path.ends_with(ending)) {
                    placement.mirrors.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
                }
            }
        }
        placement
    }

    /// Answers whether there was room.
    fn keep_in_memory(&mut self, folder: &str) -> bool {
        if !self.tmpfs.iter().any(|own| clean_path(own) == folder) && self.tmpfs.len() < MAX_TMPFS {
            self.tmpfs.push(folder.to_owned());
        }
        self.tmpfs.iter().any(|own| clean_path(own) == folder)
    }

    fn is_in_memory(&self, path: &str) -> bool {
        self.covering_tmpfs(path).is_some() || is_under(path, "/tmp") || is_under_run(path)
    }

    fn covering_tmpfs(&self, path: &str) -> Option<String> {
        self.tmpfs.iter().map(|own| clean_path(own)).filter(|own| is_under(path, own)).max_by_key(String::len)
    }

    /// For a path that lies in some tmpfs.
    fn copy(&mut self, path: &str, is_root: bool) {
        self.copies.push(path.to_owned());
        if is_root || is_under(path, "/tmp") {
            return;
        }
        // `/run` is a tmpfs itself, so a folder in it is new, and a tmpfs there is open to all.
        let closed = match self.covering_tmpfs(path) {
            Some(folder) if is_under_run(&folder) => return,
            Some(folder) => folder,
            None => match path_segments(path)[..] {
                ["run", folder, _, ..] | ["var", "run", folder, _, ..]
                    if self.keep_in_memory(&format!("/run/{folder}")) =>
                {
                    return;
                }
                _ => "/run".to_owned(),
            },
        };
        self.additions.insert(Addition::OpenFolder(closed));
    }
}

/// The paths that a spec expects to persist, that lie under no `VOLUME`, and that can be made one.
pub(super) fn missing_volumes(expected: &[String], service: &Service, image: &Image) -> Vec<String> {
    let mut taken: Vec<_> = image.volumes.iter().map(|volume| clean_path(volume)).collect();
    let mut missing = Vec::new();
    let expected: BTreeSet<_> = expected.iter().map(|path| clean_path(path)).collect();
    for path in expected {
        let is_providers =
            matches!(path_segments(&path)[..], [] | ["tmp" | "proc" | "sys" | "dev" | "_wp" | ".purser", ..]);
        // Fred v0.14 refuses a `VOLUME` that lies inside another.
        let overlaps = taken.iter().any(|volume| is_under(&path, volume) || is_under(volume, &path));
        let is_tmpfs = is_under_run(&path) || service.tmpfs.iter().any(|own| clean_path(own) == path);
        if !is_providers && !overlaps && !is_tmpfs && path.chars().all(is_plain) {
            taken.push(path.clone());
            missing.push(path);
        }
    }
    missing
}

fn script_stub(path: &str, wishes: &Wishes) -> Option<String> {
    let interpreter = wishes.files.get(path)?.interpreter.as_deref()?;
    let (shell, options) = interpreter.split_once(" -").unwrap_or((interpreter, ""));
    let is_shell = SHELLS.contains(&shell) && options.bytes().all(|byte| byte.is_ascii_lowercase());
    is_shell.then(|| format!("#!{interpreter}\n. {}", quoted(&format!("{STORE}{path}"))))
}

pub(crate) fn is_under(path: &str, folder: &str) -> bool {
    path_segments(path).starts_with(&path_segments(folder))
}

/// `/var/run` is a link to `/run`.
fn is_under_run(path: &str) -> bool {
    is_under(path, "/run") || is_under(path, "/var/run")
}
