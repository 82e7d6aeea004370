//! `extends`: a service built on another, from the same file or a different one.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use purser_protocol::text::nearest;

use super::{document, merge};
use crate::{
    disk,
    field::{Field, listed},
    import::Import,
    value::{File, Value},
};

const MAX_DEPTH: usize = 32;

/// Writes out every `extends` of a document. A base may also come from the models that it includes.
pub(super) fn resolve(import: &Import, document: &mut Value, included: &[Value]) -> Option<()> {
    let mut resolver = Resolver { import, included, files: HashMap::new(), trail: Vec::new() };
    let services = document.get("services").and_then(Value::as_map).into_iter().flatten();
    let resolved: Vec<_> = services
        .filter(|(_, service)| service.get("extends").is_some())
        .map(|(name, service)| Some((name.clone(), resolver.service(document, name, service)?)))
        .collect();
    for entry in resolved {
        let (name, service) = entry?;
        document.as_map_mut()?.get_mut("services")?.as_map_mut()?.insert(name, service);
    }
    Some(())
}

struct Resolver<'a> {
    import: &'a Import<'a>,
    included: &'a [Value],
    files: HashMap<PathBuf, Option<Rc<Value>>>,
    /// The file and name of each service being resolved.
    trail: Vec<(*const File, String)>,
}

impl Resolver<'_> {
    fn service(&mut self, document: &Value, name: &str, service: &Value) -> Option<Value> {
        self.import.spend(service.bytes())?;
        let Some(extends) = Field::service(self.import, name, service).get("extends") else {
            return Some(service.clone());
        };
        let step = (Rc::as_ptr(&service.file), name.to_owned());
        if self.trail.contains(&step) {
            extends.error("services extend each other in a cycle; remove one `extends`");
            return None;
        }
        if self.trail.len() == MAX_DEPTH {
            extends.error(format!("services extend each other more than {MAX_DEPTH} deep; shorten the chain"));
            return None;
        }
        self.trail.push(step);
        let base = self.base(document, &extends);
        self.trail.pop();
        let mut own = service.clone();
        own.as_map_mut()?.shift_remove("extends");
        Some(merge::extend(base?, own))
    }

    fn base(&mut self, document: &Value, extends: &Field) -> Option<Value> {
        let wanted = if extends.value.as_map().is_some() {
            extends.allow(&["service", "file"]);
            extends.require("service")?
        } else {
            extends.clone()
        };
        let name = wanted.text()?;
        let other = match extends.get("file") {
            Some(file) => Some(self.file(&file)?),
            None => None,
        };
        let documents = [other.as_deref().unwrap_or(document)].into_iter();
        let documents = documents.chain(if other.is_some() { &[] } else { self.included });
        let mut services = documents.filter_map(|document| Some((document, document.get("services")?.as_map()?)));
        let names = services.clone().flat_map(|(_, services)| services.keys().map(String::as_str));
        let Some((document, base)) = services.find_map(|(document, services)| Some((document, services.get(name)?)))
        else {
            let hint = match nearest(name, names.take(if self.import.has_room() { 100 } else { 0 })) {
                Some(meant) => format!("did you mean {}?", listed([meant])),
                None => "name one that the file has".to_owned(),
            };
            wanted.error(format!("there is no service `{}` to extend; {hint}", wanted.written()));
            return None;
        };
        self.service(document, name, base)
    }

    fn file(&mut self, field: &Field) -> Option<Rc<Value>> {
        let (import, path) = (self.import, field.path()?);
        let read = || {
            let text = field.read()?;
            let folder = path.parent().unwrap_or(Path::new("")).to_owned();
            let file = Rc::new(File { label: text.label.clone(), folder, scope: field.value.file.scope.clone() });
            let mut model = None;
            for node in document::parse(import, &text)? {
                let document = document::read(import, &node, &file)?;
                // A lone document keeps its tags, which speak of the services that it extends in turn.
                if model.is_none() { model = Some(document) } else { merge::layer(&mut model, document) }
            }
            if model.is_none() {
                field.error(format!("`{}` is empty; name the file that has the service", field.written()));
            }
            model.map(Rc::new)
        };
        self.files.entry(disk::identity(import.request, &path)).or_insert_with(read).clone()
    }
}
