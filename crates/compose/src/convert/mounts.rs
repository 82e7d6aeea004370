//! The syntax of `volumes` and `tmpfs`, and which mounts a manifest can have.

use indexmap::IndexMap;
use purser_core::spec::Severity;
use purser_protocol::manifest::clean_path;

use super::{
    Draft,
    build::Build,
    carried::Carried,
    source_mounts,
    stack::{Member, Stack},
    volumes::{self, Volume},
};
use crate::field::Field;

pub(super) struct Mount<'a> {
    pub(super) field: Field<'a>,
    pub(super) source: Source<'a>,
    /// Absolute, with no `.`, `..` or empty part.
    pub(super) target: String,
    /// What messages call it.
    pub(super) label: String,
    pub(super) is_read_only: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Anonymous,
    Named(&'a str),
    Bind(&'a str),
    Memory { has_options: bool },
}

/// Gives the mounts that are expected to persist. Those that bring in files are added to `carried`.
pub(super) fn convert<'a>(
    stack: &Stack<'a>,
    member: &Member<'a>,
    build: Option<&Build>,
    carried: &mut Carried<'a>,
    draft: &mut Draft<'a>,
) -> Vec<Volume<'a>> {
    let (volumes, tmpfs) = (member.field.get("volumes"), member.field.get("tmpfs"));
    let mounts = tmpfs.iter().flat_map(Field::items).filter_map(memory);
    let mounts = mounts.chain(volumes.iter().flat_map(Field::items).filter_map(mount));
    let by_target: IndexMap<_, _> = mounts.map(|mount| (mount.target.clone(), mount)).collect();
    let (mut in_memory, mut kept) = (Vec::new(), Vec::new());
    let mounts = source_mounts::drop_from(by_target.into_values().collect(), build);
    carried.hiding_mounts = mounts.iter().map(|mount| mount.target.clone()).collect();
    for mount in mounts {
        match mount.source {
            Source::Memory { has_options } => in_memory.extend(keep_in_memory(mount, has_options)),
            _ => kept.extend(volumes::judge(stack, mount, carried)),
        }
    }
    for Volume { mount, .. } in &kept {
        let mut folders = ["/tmp", "/run", "/var/run", "/dev/shm"].into_iter();
        if folders.any(|folder| is_under(&mount.target, folder)) && !matches!(mount.source, Source::Anonymous) {
            let message = "lies in a folder that the provider keeps in memory, so its data is lost at each restart";
            mount
                .field
                .report(Severity::Risk, format!("`{}` {message}; move it, or list it under `tmpfs`", mount.label));
        }
    }
    if let Some((2.., count)) = member.replicas.as_ref().filter(|_| !kept.is_empty()) {
        count.warn(
            "each replica has data of its own, where Docker's share a volume; run one, or keep state in a database",
        );
    }
    if let Some(field) = tmpfs.as_ref().or(volumes.as_ref()) {
        draft.set("tmpfs", in_memory, field);
    }
    if let Some(field) = &volumes {
        draft.set("volumes", kept.iter().map(|volume| volume.mount.target.as_str()).collect::<Vec<_>>(), field);
    }
    kept
}

pub(super) fn is_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn keep_in_memory(Mount { field, target, label, .. }: Mount, has_options: bool) -> Option<String> {
    if target == "/tmp" || target == "/run" {
        field.note(format!("the provider keeps `{target}` in memory anyway, 64 MB by default; it can be removed"));
    } else if ["/proc", "/sys", "/dev"].iter().any(|folder| is_under(&target, folder)) {
        field.warn(format!(
            "`{label}` is dropped, as nothing can be mounted there; check that the app works without it"
        ));
    } else {
        if has_options {
            field.warn(format!(
                "the options of `{label}` are dropped; check that 64 MB, the provider's default, is enough"
            ));
        }
        return Some(target);
    }
    None
}

fn memory(field: Field) -> Option<Mount> {
    let text = field.text()?;
    let (target, options) = text.split_once(':').unwrap_or((text, ""));
    let (target, source) = (absolute(&field, target)?, Source::Memory { has_options: !options.is_empty() });
    Some(Mount { label: field.written(), field, source, target, is_read_only: false })
}

fn mount(field: Field) -> Option<Mount> {
    if field.value.as_map().is_some() { long(field) } else { short(field) }
}

fn short(field: Field) -> Option<Mount> {
    let text = field.text()?;
    // The colon of a Windows drive separates nothing.
    let drive = if matches!(text.as_bytes(), [letter, b':', b'\\', ..] if letter.is_ascii_alphabetic())
        || matches!(text.as_bytes(), [_, b':', b'/', ..] if text[2..].contains(":/"))
    {
        2
    } else {
        0
    };
    let (source, rest) = match text[drive..].find(':') {
        Some(end) => (&text[..drive + end], &text[drive + end + 1..]),
        None => ("", text),
    };
    // An anonymous volume may have options too.
    let (source, rest) =
        if source.starts_with('/') && matches!(rest, "ro" | "rw") { ("", text) } else { (source, rest) };
    let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
    let source = match source {
        "" => Source::Anonymous,
        _ if drive > 0 || source.starts_with(['.', '/', '~', '\\']) => Source::Bind(source),
        _ => Source::Named(source),
    };
    let is_read_only = options.split(',').any(|option| option == "ro");
    Some(Mount { target: absolute(&field, target)?, label: field.written(), field, source, is_read_only })
}

fn long(field: Field) -> Option<Mount> {
    field.allow(&["type", "source", "target", "read_only", "consistency", "bind", "volume", "tmpfs", "image"]);
    if let Some(options) = field.get("volume") {
        options.allow(&["nocopy", "subpath", "labels"]);
        for dropped in ["subpath", "labels"].into_iter().filter_map(|key| options.get(key)) {
            dropped.note("a provider's volumes have no such option, and each starts empty; it can be removed");
        }
    }
    let (target, source) = (field.require("target")?, field.get("source"));
    let label = source.iter().chain([&target]).map(Field::written).collect::<Vec<_>>().join(":");
    let source = match (field.require("type")?.text()?, source.and_then(|source| source.text())) {
        ("volume", None | Some("")) => Source::Anonymous,
        ("volume", Some(name)) => Source::Named(name),
        ("bind", _) => Source::Bind(field.require("source")?.text()?),
        ("tmpfs", _) => Source::Memory { has_options: field.get("tmpfs").is_some() },
        _ => {
            field.error(format!(
                "`{label}` is of a type that a provider cannot mount; put the files in the service's image"
            ));
            return None;
        }
    };
    let (target, is_read_only) = (absolute(&field, target.text()?)?, field.is_on("read_only"));
    Some(Mount { field, source, target, label, is_read_only })
}

fn absolute(field: &Field, path: &str) -> Option<String> {
    let cleaned = clean_path(path);
    if cleaned == "/" || !path.starts_with('/') {
        field.error("the path in the container must be absolute, and not `/` itself; write one such as `/data`");
        return None;
    }
    Some(cleaned)
}
