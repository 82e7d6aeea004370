//! What much-used images need in order to start on a provider.

use purser_core::spec::KnownImage;

use super::Draft;
use crate::field::Field;

/// Says what an image needs to start on a read-only root with no capabilities, unless the service has it.
pub(super) fn advise(known: KnownImage, service: &Field, draft: &Draft) {
    let mounts = draft.document.get("tmpfs").and_then(|mounts| mounts.as_array()).into_iter().flatten();
    let mut mounts = mounts.filter_map(|mount| mount.as_str());
    let (key, folder, message) = match known {
        KnownImage::Postgres => (
            "tmpfs",
            "/run/postgresql",
            "Postgres may be unable to make its socket; add `tmpfs: [/var/run/postgresql]`",
        ),
        KnownImage::MySql => {
            ("tmpfs", "/run/mysqld", "the server may be unable to make its socket; add `tmpfs: [/var/run/mysqld]`")
        }
        KnownImage::PhpApache => (
            "tmpfs",
            "/run/apache2",
            "Apache may be unable to write its process id; add `tmpfs: [/var/run/apache2, /run/lock]`",
        ),
        KnownImage::Nginx if !draft.document.contains_key("user") => (
            "image",
            "",
            "nginx changes owners as it starts, which takes a capability; \
             use `nginxinc/nginx-unprivileged`, on port 8080",
        ),
        _ => return,
    };
    if (folder.is_empty() || !mounts.any(|mount| mount.ends_with(folder)))
        && let Some(image) = service.get("image")
    {
        Field { key: key.to_owned(), ..image }.warn(message);
    }
}
