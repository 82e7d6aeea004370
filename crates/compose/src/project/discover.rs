//! Which Compose files and which variables make up a project, by Docker's rules.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use purser_core::spec::{Finding, Severity};

use super::purser_file;
use crate::{
    disk::{self, ChosenBy, Entry, Text},
    dockerfile,
    field::listed,
    import::Import,
    recognise::{Named, SPEC_FILES},
    variables::Scope,
};

/// Each in Docker's order of preference.
const FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] =
    ["compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"];

pub(crate) struct Sources {
    /// At least one.
    pub(crate) files: Vec<Text>,
    /// That of the first file.
    pub(crate) folder: PathBuf,
    pub(crate) scope: Rc<Scope>,
    /// The override file among them, if it is read only because it is there.
    pub(crate) automatic_override: Option<PathBuf>,
}

pub(crate) fn sources(import: &Import, named: Named) -> Option<Sources> {
    let scope = Rc::new(Scope::default());
    let env_files = env_files(import, &scope);
    let is_disabled = scope.setting(import, "COMPOSE_DISABLE_ENV_FILE");
    let has_dotenv = env_files.is_empty()
        && !is_disabled.is_some_and(|flag| matches!(flag.trim().to_ascii_lowercase().as_str(), "1" | "t" | "true"));
    let with_dotenv =
        |scope: Rc<Scope>, folder: &Path| if has_dotenv { scope.with_dotenv(import, folder) } else { scope };
    let texts: Vec<_> = env_files.iter().map(|path| import.read_variables_or_report(path, ChosenBy::Caller)).collect();
    let scope = scope.with_files(import, texts.into_iter().collect::<Option<Vec<_>>>()?);

    let mut automatic_override = None;
    let (files, scope, searched) = match named {
        Named::Files(files) => {
            if !purser_file::mention_if_unread(import, &files) {
                mention_override(import, &files);
            }
            (files, scope, None)
        }
        Named::Folder(folder) => {
            let scope = with_dotenv(scope, &folder);
            let mut paths = match from_variable(import, &scope, &folder) {
                Some(paths) => paths,
                None => {
                    let mut paths = search(import, &folder)?;
                    // The file that a survey is for will be read in place of the override.
                    if import.supplied.is_survey() {
                        paths.truncate(1);
                    }
                    automatic_override = paths.get(1).cloned();
                    paths
                }
            };
            purser_file::add(import, &folder, &mut paths, &mut automatic_override);
            (read_all(import, &paths)?, scope, Some(disk::identity(import.request, &folder)))
        }
    };
    // A pipe, such as `/dev/stdin`, has no folder of its own.
    let first = files.first()?.path.as_deref().filter(|path| import.request.folder.join(path).is_file());
    let folder = first.and_then(Path::parent).unwrap_or(Path::new("")).to_owned();
    let is_new = searched != Some(disk::identity(import.request, &folder));
    let scope = if is_new { with_dotenv(scope, &folder) } else { scope };
    Some(Sources { files, folder, scope, automatic_override })
}

fn env_files(import: &Import, scope: &Scope) -> Vec<PathBuf> {
    if !import.request.env_files.is_empty() {
        return import.request.env_files.clone();
    }
    let paths = scope.setting(import, "COMPOSE_ENV_FILES").unwrap_or_default();
    paths.split(',').map(str::trim).filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

fn read_all(import: &Import, paths: &[PathBuf]) -> Option<Vec<Text>> {
    let texts: Vec<_> = paths.iter().map(|path| import.read_or_report(path, ChosenBy::File)).collect();
    texts.into_iter().collect()
}

fn from_variable(import: &Import, scope: &Scope, folder: &Path) -> Option<Vec<PathBuf>> {
    let paths = scope.setting(import, "COMPOSE_FILE")?;
    let separator = scope.setting(import, "COMPOSE_PATH_SEPARATOR");
    let separator = separator.as_deref().unwrap_or(if cfg!(windows) { ";" } else { ":" });
    let paths: Vec<_> = paths.split(separator).filter(|path| !path.is_empty()).map(|path| folder.join(path)).collect();
    Some(paths).filter(|paths| !paths.is_empty())
}

/// The usual file, and then its override if it has one. Where there is none, a Dockerfile will do.
fn search(import: &Import, start: &Path) -> Option<Vec<PathBuf>> {
    for folder in disk::upwards(import.request, start) {
        if let Some(file) = choose(import, &folder, FILES) {
            return Some([file].into_iter().chain(choose(import, &folder, OVERRIDES)).collect());
        }
    }
    let dockerfile = start.join(dockerfile::NAME);
    if disk::entry(import.request, &dockerfile) == Entry::File {
        return Some(vec![dockerfile]);
    }
    import.refuse(format!(
        "no file was named, and {} has no compose.yaml and none of {}; \
         name a Compose file, an app spec, or an image and its port",
        disk::label(&disk::identity(import.request, start)),
        SPEC_FILES.join(", ")
    ));
    None
}

fn present(import: &Import, folder: &Path, names: [&'static str; 4]) -> Vec<&'static str> {
    names.into_iter().filter(|name| disk::entry(import.request, &folder.join(name)) != Entry::Absent).collect()
}

fn choose(import: &Import, folder: &Path, names: [&'static str; 4]) -> Option<PathBuf> {
    let names = present(import, folder, names);
    let (first, others) = names.split_first()?;
    let path = folder.join(first);
    if !others.is_empty() {
        let message =
            format!("this is read in place of {}, as Docker does; keep one, or name the other", listed(others));
        import.report_at(Finding::new(Severity::Warning, "", message), &disk::label(&path), None);
    }
    Some(path)
}

/// Naming the usual file gives another app than naming none, which is easy to miss.
fn mention_override(import: &Import, files: &[Text]) {
    let [Text { path: Some(path), label, .. }] = files else { return };
    if path.file_name().is_some_and(|name| FILES.iter().any(|usual| name == *usual))
        && let Some(name) = path.parent().and_then(|folder| present(import, folder, OVERRIDES).first().copied())
    {
        let message = format!("`{name}` is not read, because a file was named; name both, or neither, to have it read");
        import.report_at(Finding::new(Severity::Note, "", message), label, None);
    }
}
