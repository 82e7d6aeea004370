//! `secrets` and `configs`.

use purser_protocol::manifest::clean_path;

use super::{
    carried::{Carried, CarriedFile, USUAL_MODE},
    mounted_files,
    stack::Stack,
};
use crate::{
    disk::{self, Entry},
    field::Field,
    variables::{self, WITHHELD},
};

pub(super) fn convert<'a>(stack: &Stack<'a>, service: &Field<'a>, carried: &mut Carried<'a>) {
    for (kind, folder) in [("secrets", "/run/secrets/"), ("configs", "/")] {
        for entry in service.get(kind).iter().flat_map(Field::items) {
            let Some((target, source)) = mount(&entry, folder) else { continue };
            let source = Field { key: kind.to_owned(), ..source };
            let Some(definition) = definition(stack, kind, &source) else { continue };
            let is_secret = kind == "secrets";
            let file = definition.get("file");
            let path = file.as_ref().and_then(Field::path);
            if let Some((file, path)) = file.as_ref().zip(path.as_deref()) {
                let written = file.text().unwrap_or_default();
                // A secret's file is often kept outside the project on purpose.
                if is_secret && disk::entry(file.import.request, path) == Entry::File {
                    if mounted_files::is_of_this_machine(file, written, path) {
                        file.warn("this file is not the project's, and the provider can read it; check that it is meant for the app");
                    }
                } else if mounted_files::refuses_as_private(file, &file.written(), written, path) {
                    continue;
                }
            }
            if let Some(path) = path.as_deref().filter(|path| disk::entry(entry.import.request, path) == Entry::Folder)
            {
                mounted_files::carry_folder(&source, &source.written(), path, &target, carried);
                continue;
            }
            let Some(mut bytes) = content(&definition) else { continue };
            if is_secret {
                bytes = as_meant(bytes, &source);
            }
            let mode = entry.get("mode").and_then(|mode| mode_of(&mode)).unwrap_or(USUAL_MODE);
            carried.add_file(target, CarriedFile { bytes, mode, is_secret }, &source, &source.written());
            carried.sources.extend(path.map(|path| disk::identity(entry.import.request, &path)));
        }
    }
}

/// A secret of one line is a password, and the marks and blank lines that editors add are no part of it.
fn as_meant(bytes: Vec<u8>, source: &Field) -> Vec<u8> {
    let Ok(text) = str::from_utf8(&bytes) else { return bytes };
    let text = text.trim_start_matches('\u{feff}');
    let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
    if !rest.trim().is_empty() || line.contains(|letter: char| letter.is_control() && letter != '\t') {
        return bytes;
    }
    let label = source.written();
    if line.is_empty() {
        source.warn(format!("`{label}` is empty; give it its value"));
    } else if line.trim() != line {
        source.warn(format!(
            "`{label}` starts or ends with a space, which is part of it; remove that if it is not meant"
        ));
    }
    [line, if rest.is_empty() { "" } else { "\n" }].concat().into_bytes()
}

/// As YAML has it, `0440` is octal and `288` is the same mode.
fn mode_of(field: &Field) -> Option<u32> {
    let text = field.text()?;
    let octal = text.strip_prefix("0o").or(text.strip_prefix('0'));
    let mode =
        octal.map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 8)).ok().filter(|mode| *mode <= 0o777);
    if mode.is_none() {
        field.error("this is not a file's mode; write one such as `0440`");
    }
    mode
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
    Some((clean_path(&if target.starts_with('/') { target.to_owned() } else { format!("{folder}{target}") }), source))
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

fn content(definition: &Field) -> Option<Vec<u8>> {
    if let Some(file) = definition.get("file") {
        let read = file.import.read_bytes(&file.path()?);
        return read.inspect_err(|error| file.error(error.message(&format!("`{}`", file.written())))).ok()?;
    }
    if let Some(content) = definition.get("content") {
        return content.text().map(Vec::from);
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
    value.map(String::into_bytes)
}
