//! Gives a much-used image the user, the folders and the start that it needs, where the file has not said otherwise.

mod table;

use purser_protocol::manifest::ImageRef;
use serde_json::Value;

use self::table::{Needs, Start};
use super::{Draft, mounts::is_under};
use crate::{field::Field, value::Kind};

const MAX_TMPFS: usize = 4;

/// Call it once the service's own `user`, commands and mounts are in the draft. It gives what was added, in words.
pub(super) fn add_needs(image: &ImageRef, service: &Field, draft: &mut Draft) -> Vec<String> {
    let mut additions = Vec::new();
    // Beside `build`, `image` only names the result.
    if service.get("build").is_some() {
        return additions;
    }
    let (Some(needs), Some(place)) = (table::needs_of(image), service.get("image")) else { return additions };
    let under = |key: &str| Field { key: key.to_owned(), ..place.clone() };
    additions.extend(add_tmpfs(needs, service, &under("tmpfs"), draft).map(|folders| format!("{folders} in memory")));
    if draft.document.contains_key("user") {
        return additions;
    }
    if !has_usual_start(needs, service, draft) {
        // Started another way, the image may have run as root, and its data may be root's.
        if let Some(start) = &needs.start {
            under("command").warn(start.otherwise);
        }
        return additions;
    }
    if let Some(user) = needs.user {
        draft.document.insert("user".to_owned(), user.into());
        additions.push(format!("the user {user}"));
        under("user").note(format!(
            "it runs as `{user}` from the start, as a container cannot switch user; set `user` to choose another"
        ));
    }
    if let Some(start) = &needs.start {
        change_start(start, draft);
        under("command").note(format!("the server is started {}; set `entrypoint` to start it yourself", start.effect));
        additions.push(start.summary.to_owned());
    }
    additions
}

/// It gives the folders that it added, in words.
fn add_tmpfs(needs: &Needs, service: &Field, place: &Field, draft: &mut Draft) -> Option<String> {
    if service.get("tmpfs").is_some_and(|own| matches!(&own.value.kind, Kind::List(items) if items.is_empty())) {
        return None;
    }
    let mut tmpfs = texts(draft, "tmpfs");
    let volumes = texts(draft, "volumes");
    let is_mounted = |folder: &str| {
        tmpfs.iter().any(|own| without_link(own) == without_link(folder))
            || volumes.iter().any(|volume| is_under(folder, volume) && !is_under(without_link(folder), "/run"))
    };
    let missing: Vec<_> = needs.tmpfs.iter().copied().filter(|folder| !is_mounted(folder)).collect();
    if missing.is_empty() {
        return None;
    }
    let folders = missing.iter().map(|folder| format!("`{folder}`")).collect::<Vec<_>>().join(" and ");
    if tmpfs.len() + missing.len() > MAX_TMPFS {
        place.warn(format!(
            "the image writes to {folders}, and a service may keep only {MAX_TMPFS} folders in memory; \
             make room in `tmpfs`"
        ));
        return None;
    }
    place.note(format!("the image writes to {folders}, so that is kept in memory; `tmpfs: []` turns this off"));
    tmpfs.extend(missing.iter().copied().map(str::to_owned));
    draft.document.insert("tmpfs".to_owned(), tmpfs.into());
    Some(missing.join(", "))
}

/// `/var/run` is a link to `/run` in all these images.
fn without_link(path: &str) -> &str {
    if is_under(path, "/var/run") { &path["/var".len()..] } else { path }
}

/// Whether the image's own entrypoint starts its server.
fn has_usual_start(needs: &Needs, service: &Field, draft: &Draft) -> bool {
    if service.get("entrypoint").is_some() {
        return false;
    }
    let command = texts(draft, "args");
    let Some(program) = command.first() else { return true };
    let is_server = needs.servers.contains(&program.as_str());
    match &needs.start {
        Some(start) => is_server && !command.iter().any(|word| word.starts_with(start.yields_to)),
        // These entrypoints put the server's name before a command that starts with an option.
        None => is_server || program.starts_with('-'),
    }
}

fn change_start(start: &Start, draft: &mut Draft) {
    draft.document.insert("command".to_owned(), ["/bin/sh", "-c", start.script, "sh"].as_slice().into());
    draft.document.entry("args").or_insert_with(|| start.command.into());
}

fn texts(draft: &Draft, key: &str) -> Vec<String> {
    let items = draft.document.get(key).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}
