//! Which file to start from, and whether it is a spec or Compose.

use std::path::{Path, PathBuf};

use purser_core::spec::{
    SpecText,
    tree::{self, Content, Dialect, Merging, Node},
};
use purser_protocol::{manifest::SERVICE_FIELDS, text::clean};

use crate::{
    DEFAULT_SIZE,
    convert::is_service_key,
    disk::{self, ChosenBy, Entry, Text},
    dockerfile::is_dockerfile,
    import::Import,
    request::Input,
};

pub(crate) const SPEC_FILES: [&str; 3] = ["purser.yaml", "purser.yml", "purser.json"];

pub(crate) enum Start {
    Spec(Text),
    Compose(Named),
}

/// What the caller named.
pub(crate) enum Named {
    /// At least one.
    Files(Vec<Text>),
    Folder(PathBuf),
}

pub(crate) fn start(import: &Import) -> Option<Start> {
    let inputs = &import.request.inputs[..];
    match inputs {
        [] => return search(import, Path::new("")),
        [Input::File(path)] if disk::entry(import.request, path) == Entry::Folder => return search(import, path),
        _ => {}
    }
    let texts: Vec<_> = inputs.iter().map(|input| read(import, input)).collect();
    let mut texts: Vec<_> = texts.into_iter().collect::<Option<_>>()?;
    if texts.len() == 1 && !is_compose(&texts[0]) {
        return texts.pop().map(Start::Spec);
    }
    Some(Start::Compose(Named::Files(texts)))
}

fn read(import: &Import, input: &Input) -> Option<Text> {
    let (label, text) = match input {
        Input::File(path) => return import.read_or_report(path, ChosenBy::Caller),
        Input::Text { label, text } => (label, text),
        Input::Image { image, spec } => (image, spec),
    };
    if text.len() > SpecText::MAX_BYTES {
        import.refuse(disk::Unreadable::TooLarge.message(&clean(label)));
        return None;
    }
    Some(Text { path: None, label: clean(label), text: text.clone() })
}

fn search(import: &Import, folder: &Path) -> Option<Start> {
    let exists = |name: &&str| disk::entry(import.request, &folder.join(name)) != Entry::Absent;
    match SPEC_FILES.into_iter().filter(exists).collect::<Vec<_>>()[..] {
        [] => Some(Start::Compose(Named::Folder(folder.to_owned()))),
        [name] => import.read_or_report(&folder.join(name), ChosenBy::Caller).map(Start::Spec),
        ref several => {
            import.refuse(format!("this folder has {}; name one", several.join(" and ")));
            None
        }
    }
}

/// Whether a file is named as `compose.yaml`, `docker-compose.prod.yml` and their like are.
pub(crate) fn has_compose_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.starts_with("docker-compose") || name.split('.').any(|part| part == "compose")
}

/// A valid spec stays one, unless it has a Compose file's name and nothing that only a spec can have.
fn is_compose(file: &Text) -> bool {
    if file.path.as_deref().is_some_and(is_dockerfile) {
        return true;
    }
    let is_named = file.path.as_deref().is_some_and(has_compose_name);
    let Ok(documents) = tree::parse(file.text.trim_start_matches('\u{feff}'), Dialect::Compose) else {
        return is_named;
    };
    let mut signs = Signs::default();
    documents.iter().for_each(|document| signs.document(document));
    let is_spec = || {
        SpecText::parse(&file.text).is_ok_and(|mut text| {
            text.default_size(DEFAULT_SIZE);
            text.spec().is_ok()
        })
    };
    match signs {
        Signs { spec: 0, .. } if is_named => true,
        Signs { spec: 0, compose } => compose > 0,
        Signs { spec, compose } => (is_named || compose > spec) && !is_spec(),
    }
}

/// How many things a file has that only one of the formats can have.
#[derive(Default)]
struct Signs {
    spec: usize,
    compose: usize,
}

impl Signs {
    fn document(&mut self, document: &Node) {
        for (key, value) in entries(document) {
            match key {
                "services" => entries(value).for_each(|(name, service)| self.service(name, service)),
                "version" | "include" | "networks" | "secrets" | "configs" | "x-purser" => self.compose += 1,
                "volumes" if matches!(value.content, Content::Map(_)) => self.compose += 1,
                "image" | "port" | "size" | "skuUuid" | "sku_uuid" | "providerUuid" | "provider_uuid" | "storage"
                | "customDomain" | "serviceName" => self.spec += 1,
                _ => {}
            }
        }
    }

    fn service(&mut self, name: &str, service: &Node) {
        self.compose += usize::from(name.contains(['_', '.']));
        for (key, value) in entries(service) {
            let is_compose = match (key, &value.content) {
                ("env" | "args" | "health_check" | "size" | "replicas", _) | ("ports", Content::Map(_)) => {
                    self.spec += 1;
                    continue;
                }
                _ if value.merging != Merging::Merge => true,
                ("ports" | "depends_on" | "labels", Content::List(_)) => true,
                ("command" | "tmpfs", Content::Scalar { .. }) => true,
                ("image", Content::Scalar { text, .. }) => text.contains('$'),
                ("volumes", Content::List(items)) => items
                    .iter()
                    .any(|item| !matches!(&item.content, Content::Scalar { text, .. } if !text.contains(':'))),
                _ => key == "x-purser" || (is_service_key(key) && !SERVICE_FIELDS.contains(&key)),
            };
            self.compose += usize::from(is_compose);
        }
    }
}

fn entries(node: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let entries = if let Content::Map(entries) = &node.content { Some(entries) } else { None };
    entries.into_iter().flatten().map(|(key, (_, value))| (key.as_str(), &**value))
}
