//! `secrets` and `configs`. No file can be uploaded, but many images take `NAME` in place of `NAME_FILE`.

use indexmap::IndexMap;
use purser_protocol::text::clean;

use super::{environment::Environment, stack::Stack};
use crate::{
    field::Field,
    variables::{self, WITHHELD},
};

pub(super) fn convert<'a>(stack: &Stack<'a>, service: &Field<'a>, environment: &mut Environment<'a>) {
    for (kind, folder) in [("secrets", "/run/secrets/"), ("configs", "/")] {
        let entries = service.get(kind).iter().flat_map(Field::items).collect::<Vec<_>>();
        let by_target: IndexMap<_, _> = entries.iter().filter_map(|entry| mount(entry, folder)).collect();
        let mut pointers: IndexMap<String, Vec<String>> = IndexMap::new();
        for (name, (value, _)) in environment.iter().filter(|(name, _)| name.ends_with("_FILE")) {
            pointers.entry(value.clone()).or_default().push(name.clone());
        }
        for (target, source) in by_target {
            let source = Field { key: kind.to_owned(), ..source };
            let Some(definition) = definition(stack, kind, &source) else { continue };
            let label = source.written();
            let Some(pointers) = pointers.get(&target) else {
                source.error(format!(
                    "`{label}` cannot be mounted, as no file is uploaded; pass it as a variable, or put it in the image"
                ));
                continue;
            };
            let Some(content) = content(&definition) else { continue };
            let content = without_blank_lines(content.trim_start_matches('\u{feff}'));
            if let Some(name) = WITHHELD.iter().find(|name| content.contains(**name)) {
                source.error(variables::withheld(name));
            } else if content.contains('\n') {
                source.error(format!(
                    "`{label}` has several lines, so the image is unlikely to take it as a \
                    variable; put it in the image"
                ));
            } else {
                if content.is_empty() {
                    source.warn(format!("`{label}` is empty; give it its value"));
                } else if content.trim() != content {
                    source.warn(format!(
                        "`{label}` starts or ends with a space, which is part of it; remove that if it is not meant"
                    ));
                }
                pointers.iter().for_each(|pointer| replace(pointer, content, &source, environment));
            }
        }
    }
}

/// The text up to the end of its last line that is not blank.
fn without_blank_lines(text: &str) -> &str {
    let last = text.trim_end().len();
    &text[..text[last..].find(['\r', '\n']).map_or(text.len(), |end| last + end)]
}

/// Where a file is mounted, and the name of its definition.
fn mount<'a>(entry: &Field<'a>, folder: &str) -> Option<(String, Field<'a>)> {
    let source = if entry.value.as_map().is_some() {
        entry.allow(&["source", "target", "uid", "gid", "mode"]);
        entry.require("source")?
    } else {
        entry.clone()
    };
    let target = entry.get("target").as_ref().unwrap_or(&source).text()?;
    Some((if target.starts_with('/') { target.to_owned() } else { format!("{folder}{target}") }, source))
}

fn definition<'a>(stack: &Stack<'a>, kind: &str, source: &Field<'a>) -> Option<Field<'a>> {
    let name = source.text()?;
    let Some(definition) = stack.root.get(kind).and_then(|all| all.get(name)) else {
        source.error(format!("`{}` is not defined; add it to the top-level `{kind}`", source.written()));
        return None;
    };
    definition.allow(&[
        "file",
        "environment",
        "content",
        "external",
        "name",
        "labels",
        "driver",
        "driver_opts",
        "template_driver",
    ]);
    Some(Field { service: source.service, ..definition })
}

fn content(definition: &Field) -> Option<String> {
    if let Some(file) = definition.get("file") {
        return Some(file.read()?.text);
    }
    if let Some(content) = definition.get("content") {
        return content.text().map(str::to_owned);
    }
    let Some(variable) = definition.get("environment") else {
        definition.error("a provider has no store of secrets or configs; give this a `file` or an `environment`");
        return None;
    };
    let name = variable.text()?;
    let value = variable.value.file.scope.get(variable.import, name);
    if WITHHELD.contains(&name) {
        variable.error(variables::withheld(name));
    } else if value.is_none() {
        variable.error(format!(
            "`{}` is not set; set it in {}",
            variable.written(),
            variable.import.place_for_variables()
        ));
    }
    value
}

fn replace<'a>(pointer: &str, content: &str, source: &Field<'a>, environment: &mut Environment<'a>) {
    let name = pointer.strip_suffix("_FILE").unwrap_or(pointer).trim_end_matches('_');
    let (label, shown, shown_pointer) = (source.written(), clean(name), clean(pointer));
    if source.import.spend(content.len()).is_none() {
        return;
    }
    if environment.contains_key(name) {
        return source.error(format!(
            "`{label}` would be passed as `{shown}`, which is set already; keep that or `{shown_pointer}`"
        ));
    }
    environment.swap_remove(pointer);
    environment.insert(name.to_owned(), (content.to_owned(), source.clone()));
    source.warn(format!(
        "no file is uploaded, so `{label}` is passed as `{shown}` in place of `{shown_pointer}`, and \
         the provider can read it; \
         check that the image takes that variable"
    ));
}
