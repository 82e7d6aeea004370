//! Compose's rules for one file over another, and for a service over the one it extends.
//!
//! Lists are joined. Where their entries have an identity, as a mount has its target, the reader keeps the last.

use purser_core::spec::tree::Merging;

use crate::value::{Kind, Value};

/// Puts a file's model over those before it.
pub(super) fn layer(model: &mut Option<Value>, mut over: Value) {
    match model {
        Some(model) => merge(model, over, &mut Vec::new(), false),
        None => {
            settle(&mut over);
            *model = Some(over);
        }
    }
}

/// Puts a service over its base. Its tags stay, because they speak of earlier files too.
pub(super) fn extend(mut base: Value, over: Value) -> Value {
    settle(&mut base);
    let (file, position, merging) = (over.file.clone(), over.position, over.merging);
    merge(&mut base, Value { merging: Merging::Merge, ..over }, &mut vec!["services".to_owned(), String::new()], true);
    Value { file, position, merging, kind: base.kind }
}

fn merge(base: &mut Value, mut over: Value, path: &mut Vec<String>, keeps_tags: bool) {
    let is_command = match &path[..] {
        [services, _, keys @ ..] if services == "services" => {
            keys == ["command"] || keys == ["entrypoint"] || keys == ["healthcheck", "test"]
        }
        _ => false,
    };
    let is_whole = is_command || over.merging == Merging::Override;
    match (&mut base.kind, &mut over.kind) {
        (Kind::Map(base), Kind::Map(entries)) if !is_whole => {
            for (key, mut entry) in entries.drain(..) {
                match (entry.merging, base.get_mut(&key)) {
                    (Merging::Reset, _) if !keeps_tags => _ = base.shift_remove(&key),
                    (Merging::Merge | Merging::Override, Some(earlier)) => {
                        path.push(key);
                        merge(earlier, entry, path, keeps_tags);
                        path.pop();
                    }
                    _ => {
                        if !keeps_tags {
                            settle(&mut entry);
                        }
                        base.insert(key, entry);
                    }
                }
            }
        }
        (Kind::List(base), Kind::List(items)) if !is_whole => {
            base.extend(items.drain(..).filter(|item| item.merging != Merging::Reset));
        }
        (Kind::Map(_) | Kind::List(_), Kind::Null) if !is_whole => {}
        _ => {
            if !keeps_tags {
                settle(&mut over);
            }
            *base = over;
        }
    }
}

/// Drops what is tagged `!reset`, and forgets `!override`.
fn settle(value: &mut Value) {
    value.merging = Merging::Merge;
    let keep = |child: &mut Value| {
        let is_kept = child.merging != Merging::Reset;
        settle(child);
        is_kept
    };
    match &mut value.kind {
        Kind::List(items) => items.retain_mut(keep),
        Kind::Map(map) => map.retain(|_, child| keep(child)),
        _ => {}
    }
}
