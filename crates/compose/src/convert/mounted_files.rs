//! Bind mounts of code and configuration, whose files the manifest carries.

use std::path::Path;

use purser_core::spec::{MAX_FILES, Severity};

use super::{
    carried::{Carried, CarriedFile, INSTEAD, MAX_BYTES, USUAL_MODE, holds_a_wallet},
    mounts::{Mount, is_under},
    volumes::{has_word_of_data, is_surely_code_or_configuration},
};
use crate::{
    disk::{self, Entry, Unreadable},
    field::{Field, listed},
};

/// What an operating system or a tool leaves in a folder. It differs between machines, and no app wants it.
const LITTER: [&str; 4] = [".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"];
/// Where tools keep their logins.
const PRIVATE_NAMES: &str =
    ".git .ssh .aws .azure .kube .gnupg .docker .manifest .npmrc .netrc .pypirc .git-credentials";
const DATABASE_ENDINGS: [&str; 6] = [".db", ".sqlite", ".sqlite3", ".duckdb", ".rdb", ".aof"];
const MAX_DEPTH: usize = 32;

/// `source` is absent if its path needs a home folder that is not known.
pub(super) fn carry<'a>(mount: &Mount<'a>, written: &str, source: Option<&Path>, carried: &mut Carried<'a>) {
    let Mount { field, label, target, .. } = mount;
    let request = field.import.request;
    if source.is_some_and(|source| refuses_as_private(field, label, written, source)) {
        return;
    }
    match source.map(|source| (source, disk::entry(request, source))) {
        None | Some((_, Entry::Absent)) => {
            return field
                .error(format!("`{label}` mounts something that does not exist; create it, or use a named volume"));
        }
        Some((source, Entry::Folder)) => carry_folder(field, label, source, target, carried),
        Some((source, _)) => match read(field, source) {
            Ok(Some(file)) => carried.add_file(target.clone(), file, field, label),
            Ok(None) => return,
            Err(Unreadable::TooLarge) => return field.error(too_large(label)),
            Err(error) => return field.error(error.message(&format!("`{label}`"))),
        },
    }
    carried.sources.extend(source.map(|source| disk::identity(request, source)));
    let is_folder = source.is_some_and(|source| disk::entry(request, source) == Entry::Folder);
    let has_database =
        carried.paths_under(target).any(|path| DATABASE_ENDINGS.iter().any(|ending| path.ends_with(ending)));
    let is_file_of_data =
        !is_folder && (has_word_of_data(target) && !is_under(target, "/etc") || carried.is_blank(target));
    if !mount.is_read_only
        && (has_database || is_file_of_data || (is_folder && !is_surely_code_or_configuration(target)))
    {
        let advice = "add `:ro` if the app only reads it, or use a named volume if it is data";
        field.report(Severity::Risk, format!("what the app writes to `{label}` is lost at each restart; {advice}"));
    } else {
        field.note(format!("`{label}` is carried in the manifest, where the provider can read it; what the app writes there is not kept"));
    }
}

/// A file for development often mounts the developer's own logins, such as `~/.aws`, or a system file.
pub(super) fn refuses_as_private(field: &Field, label: &str, written: &str, source: &Path) -> bool {
    let is_refused =
        disk::entry(field.import.request, source) != Entry::Outside && is_of_this_machine(field, written, source);
    if is_refused {
        field.error(format!(
            "`{label}` mounts files of this machine, not of the project, and a provider can read what it is sent; \
             remove it, or copy what the app needs into the project"
        ));
    }
    is_refused
}

pub(super) fn is_of_this_machine(field: &Field, written: &str, source: &Path) -> bool {
    let request = field.import.request;
    let whole = disk::identity(request, source);
    let project = disk::identity(request, &field.value.file.folder);
    let below_common_folder = whole.ancestors().take_while(|folder| !project.starts_with(folder));
    let names: Vec<_> = below_common_folder.filter_map(|path| path.file_name()?.to_str()).collect();
    let is_relative = !written.starts_with('~') && Path::new(written).is_relative();
    if whole.starts_with(&project) {
        // The project's folder may be the home folder.
        return names.iter().any(|name| *name == ".git" || (!is_relative && is_a_tools_own(name)));
    }
    // A monorepo's files may lie beside the project, but a hidden folder there is some tool's.
    !is_relative || names.iter().any(|name| name.starts_with('.'))
}

pub(super) fn carry_folder<'a>(field: &Field<'a>, label: &str, source: &Path, target: &str, carried: &mut Carried<'a>) {
    let request = field.import.request;
    let mut walk = Walk { field, root: &disk::identity(request, source), carried, left_out: Vec::new(), looked_at: 0 };
    let walked = if disk::is_withheld(request, source) {
        Err(Unreadable::Withheld.message(&format!("`{label}`")))
    } else {
        walk.folder(source, target, 0)
    };
    if !walk.left_out.is_empty() {
        field.warn(format!(
            "`{label}` is carried without {}, which may be private; mount by name a file that the app needs",
            listed(&walk.left_out)
        ));
    }
    if let Err(message) = walked {
        field.error(if message.is_empty() { too_large(label) } else { message });
        carried.remove(target);
    }
}

fn too_large(label: &str) -> String {
    format!(
        "`{label}` is too large for a manifest, which has room for {MAX_FILES} files of {} KiB in all; {INSTEAD}",
        MAX_BYTES >> 10
    )
}

fn read(field: &Field, path: &Path) -> Result<Option<CarriedFile>, Unreadable> {
    let mode = if disk::is_executable(field.import.request, path) { 0o755 } else { USUAL_MODE };
    Ok(field.import.read_bytes(path)?.map(|bytes| CarriedFile { bytes, mode, is_secret: false }))
}

struct Walk<'w, 'a> {
    field: &'w Field<'a>,
    root: &'w Path,
    carried: &'w mut Carried<'a>,
    left_out: Vec<String>,
    looked_at: usize,
}

impl Walk<'_, '_> {
    /// The error is a message, which is empty if the folder is too large.
    fn folder(&mut self, source: &Path, target: &str, depth: usize) -> Result<(), String> {
        let request = self.field.import.request;
        self.carried.add_folder(target.to_owned(), self.field);
        let names =
            disk::names_in(request, source, 2 * MAX_FILES + 1).map_err(|error| error.message(&disk::label(source)))?;
        for name in names {
            let path = source.join(&name);
            let label = disk::label(&path);
            let name = name.to_str().ok_or_else(|| format!("the name of {label} is not UTF-8 text; rename it"))?;
            self.looked_at += 1;
            if self.carried.is_overfull() || self.looked_at > 2 * MAX_FILES || depth > MAX_DEPTH {
                return Err(String::new());
            }
            // Under Docker, a link that leads out of the folder leads nowhere.
            let real = disk::identity(request, &path);
            let leads_to_private = real
                .strip_prefix(self.root)
                .ok()
                .is_none_or(|inside| inside.iter().any(|part| is_private(&part.to_string_lossy())));
            if LITTER.contains(&name) || self.carried.hiding_mounts.contains(&format!("{target}/{name}")) {
                continue;
            } else if is_private(name) || leads_to_private || disk::is_withheld(request, &path) {
                self.left_out.push(label);
                continue;
            }
            match disk::entry(request, &path) {
                Entry::Folder => self.folder(&path, &format!("{target}/{name}"), depth + 1)?,
                Entry::File
                    if !holds_a_wallet(&disk::read_bytes(request, &path, disk::ChosenBy::File).unwrap_or_default()) =>
                {
                    match read(self.field, &path) {
                        Ok(Some(file)) => self.carried.add_file(format!("{target}/{name}"), file, self.field, &label),
                        Ok(None) | Err(Unreadable::TooLarge) => return Err(String::new()),
                        Err(Unreadable::NotRegular) => {}
                        Err(error) => return Err(error.message(&label)),
                    }
                }
                Entry::Absent => {}
                Entry::File | Entry::Outside => self.left_out.push(label),
            }
        }
        if self.carried.is_overfull() { Err(String::new()) } else { Ok(()) }
    }
}

fn is_a_tools_own(name: &str) -> bool {
    PRIVATE_NAMES.split(' ').any(|private| private == name)
}

fn is_private(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_template = [".example", ".sample", ".template", ".dist"].iter().any(|ending| name.ends_with(ending));
    let is_env_file = name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc";
    is_a_tools_own(&name) || (is_env_file && !is_template)
}
