//! Bind mounts of code and configuration, whose files the manifest carries.

use std::path::Path;

use purser_core::spec::MAX_FILES;

use super::{
    carried::{Carried, CarriedFile, INSTEAD, MAX_BYTES, USUAL_MODE, holds_a_wallet},
    mounts::Mount,
};
use crate::{
    disk::{self, Entry, Unreadable},
    field::{Field, listed},
};

/// What an operating system or a tool leaves in a folder. It differs between machines, and no app wants it.
const LITTER: [&str; 4] = [".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"];
const MAX_DEPTH: usize = 32;

/// `source` is absent if its path needs a home folder that is not known.
pub(super) fn carry<'a>(mount: &Mount<'a>, source: Option<&Path>, carried: &mut Carried<'a>) {
    let Mount { field, label, target, .. } = mount;
    let request = field.import.request;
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
    field.note(format!(
        "`{label}` is carried in the manifest, where the provider can read it; what the app writes there is not kept"
    ));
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
            if LITTER.contains(&name) {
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

fn is_private(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_template = [".example", ".sample", ".template", ".dist"].iter().any(|ending| name.ends_with(ending));
    let is_env_file = name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc";
    name == ".git" || (is_env_file && !is_template)
}
