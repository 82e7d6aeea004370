//! `compose.purser.yaml`, which holds what differs on a provider. Docker never reads it unless it is named.

use std::path::{Path, PathBuf};

use purser_core::spec::{Finding, Severity};

use crate::{
    disk::{self, Entry, Text},
    import::Import,
    recognise::has_compose_name,
};

/// The names of the file that is read over a project's Compose file, in order of preference.
pub const PURSER_FILES: [&str; 2] = ["compose.purser.yaml", "compose.purser.yml"];

/// Puts the file last among those that were found for `searched`, in place of the override that Docker would read.
pub(super) fn add(
    import: &Import,
    searched: &Path,
    paths: &mut Vec<PathBuf>,
    automatic_override: &mut Option<PathBuf>,
) {
    let Some(first) = paths.first() else { return };
    let found = in_folder(import, first.parent().unwrap_or(Path::new("")));
    let is_same =
        |one: &Path, other: &Path| disk::identity(import.request, one) == disk::identity(import.request, other);
    for unread in in_folder(import, searched).iter().chain(&found) {
        if !found.first().into_iter().chain(&*paths).any(|read| is_same(read, unread)) {
            let message = format!(
                "this is not read; keep one such file, as `{}` beside `{}`",
                PURSER_FILES[0],
                disk::label(first)
            );
            import.report_at(Finding::new(Severity::Warning, "", message), &disk::label(unread), None);
        }
    }
    let Some(own) = found.into_iter().next() else { return };
    if let Some(replaced) = automatic_override.take() {
        let message = format!("this is read in place of `{}`; copy what the app needs from it", disk::label(&replaced));
        import.report_at(Finding::new(Severity::Note, "", message), &disk::label(&own), None);
        paths.retain(|path| *path != replaced);
    }
    if !paths.iter().any(|path| is_same(path, &own)) {
        paths.push(own);
    }
}

/// Says so if the file lies beside the named ones, and is not among them. It gives the app's name, so leaving it out
/// by accident could deploy a second app. Gives whether there is such a file.
pub(super) fn mention_if_unread(import: &Import, named: &[Text]) -> bool {
    let Some(Text { path: Some(first), label, .. }) = named.first() else { return false };
    let found = in_folder(import, first.parent().unwrap_or(Path::new("")));
    let Some(own) = found.first().filter(|_| has_compose_name(first)) else { return false };
    let identity = disk::identity(import.request, own);
    if !named.iter().flat_map(|file| &file.path).any(|path| disk::identity(import.request, path) == identity) {
        // Someone who names several files has chosen them.
        let severity = if named.len() == 1 { Severity::Warning } else { Severity::Note };
        let message = format!(
            "`{}` is not read, because a file was named; name it too, or name none, to have it read",
            disk::label(own)
        );
        import.report_at(Finding::new(severity, "", message), label, None);
    }
    true
}

fn in_folder(import: &Import, folder: &Path) -> Vec<PathBuf> {
    let paths = PURSER_FILES.into_iter().map(|name| folder.join(name));
    paths.filter(|path| disk::entry(import.request, path) != Entry::Absent).collect()
}
