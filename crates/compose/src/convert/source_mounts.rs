//! Mounts that only put a developer's working copy over the code that a build has put in the image.

use std::path::Path;

use super::{
    build::Build,
    mounts::{Mount, Source, is_under},
    volumes,
};
use crate::disk::{self, Entry};

/// The mounts that are left. Each of the others gets a note.
pub(super) fn drop_from<'a>(mounts: Vec<Mount<'a>>, build: Option<&Build>) -> Vec<Mount<'a>> {
    let Some(build) = build else { return mounts };
    let (dropped, mut kept): (Vec<_>, Vec<_>) = mounts.into_iter().partition(|mount| mounts_source(mount, build));
    for Mount { field, label, .. } in &dropped {
        field.note(format!("`{label}` is dropped, since the image is built from those files; it can stay"));
    }
    // Such a volume keeps a mount from hiding what the image has installed. On a provider it would itself hide that.
    kept.retain(|Mount { field, label, source, target, .. }| {
        let only_shields = matches!(source, Source::Anonymous)
            && (target.ends_with("/node_modules") || dropped.iter().any(|mount| is_under(target, &mount.target)))
            && !volumes::is_named_like_data(target);
        if only_shields {
            field.note(format!("`{label}` is dropped, so the image's own files are seen there; it can stay"));
        }
        !only_shields
    });
    kept
}

fn mounts_source(mount: &Mount, build: &Build) -> bool {
    let Source::Bind(source) = mount.source else { return false };
    let Some(path) = mount.field.local(source) else { return false };
    let request = mount.field.import.request;
    let whole = disk::identity(request, &path);
    let is_copied = whole.starts_with(&build.recipe.context)
        && build.copied.iter().any(|copied| whole.starts_with(copied) || copied.starts_with(&whole));
    // A file that is mounted under another name takes the place of some other file, as a configuration does.
    let is_in_its_own_place = match disk::entry(request, &path) {
        Entry::Folder => true,
        Entry::File => whole.file_name() == Path::new(&mount.target).file_name(),
        Entry::Absent | Entry::Outside => false,
    };
    let is_configuration = ["/etc", "/docker-entrypoint-initdb.d"].iter().any(|folder| is_under(&mount.target, folder));
    is_copied && is_in_its_own_place && !is_configuration && volumes::brings_in_files(mount, source)
}
