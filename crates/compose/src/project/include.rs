//! `include`: other projects, each with its own folder and variables.

use std::{collections::HashSet, path::Path};

use purser_protocol::text::clean;

use super::{Assembly, RESOURCES, document};
use crate::{disk, field::Field, value::Value};

const MAX_DEPTH: usize = 16;

impl Assembly<'_> {
    /// The models that a document includes, with only their resources.
    pub(super) fn includes(&mut self, root: &Field) -> Option<Vec<Value>> {
        let mut models = Vec::new();
        let services = root.value.get("services").and_then(Value::as_map);
        let mut names: HashSet<_> = services.into_iter().flat_map(|services| services.keys().cloned()).collect();
        for entry in root.get("include").iter().flat_map(Field::items) {
            let Some(mut model) = self.include(&entry)? else { continue };
            let own = Field::root(self.import, &model);
            if let Some(settings) = own.get("x-purser") {
                settings.warn("the settings of an included file are not used; move them to the file that includes it");
            }
            for (name, service) in own.get("services").iter().flat_map(Field::entries) {
                if !names.insert(name.to_owned()) {
                    let message = format!("`{}` is defined in another file too, and the two are merged", clean(name));
                    Field { service: Some(name), key: "include".to_owned(), ..service }
                        .warn(format!("{message}; rename one if they are not the same service"));
                }
            }
            model.as_map_mut()?.retain(|key, _| RESOURCES.contains(&key.as_str()));
            models.push(model);
        }
        Some(models)
    }

    /// The outer `None` is a failure, and the inner one a project that is included already.
    fn include(&mut self, entry: &Field) -> Option<Option<Value>> {
        let (import, request) = (self.import, self.import.request);
        let paths = if entry.value.as_map().is_some() {
            entry.allow(&["path", "project_directory", "env_file"]);
            entry.require("path")?.one_or_more()
        } else {
            vec![entry.clone()]
        };
        let mut identities = Vec::new();
        for path in &paths {
            identities.push(disk::identity(request, &path.path()?));
            if identities.last().is_some_and(|identity| self.open.contains(identity)) {
                path.error(format!("`{}` leads back to this file, in a cycle; remove one `include`", path.written()));
                return None;
            }
        }
        if self.open.len() > MAX_DEPTH {
            entry.error(format!("files include each other more than {MAX_DEPTH} deep; include them side by side"));
            return None;
        }
        let folder = match (entry.get("project_directory"), paths.first()) {
            (Some(folder), _) => folder.path()?,
            (None, Some(first)) => first.path()?.parent().unwrap_or(Path::new("")).to_owned(),
            (None, None) => return Some(None),
        };
        let env_files = entry.get("env_file").map(|files| files.one_or_more());
        let others = env_files.iter().flatten().filter_map(Field::path).chain([folder.clone()]);
        identities.extend(others.map(|path| disk::identity(request, &path)));
        if self.included.contains(&identities) {
            return Some(None);
        }

        let files: Vec<_> = paths.iter().map(Field::read).collect::<Option<_>>()?;
        let scope = entry.value.file.scope.clone();
        let scope = match env_files {
            Some(files) => {
                scope.with_files(import, files.iter().map(Field::read_variables).collect::<Option<Vec<_>>>()?)
            }
            None => scope.with_dotenv(import, &folder),
        };
        let parsed: Vec<_> = files.iter().map(|file| document::parse(import, file)).collect::<Option<_>>()?;
        self.included.insert(identities);
        if parsed.iter().all(Vec::is_empty) {
            return Some(None);
        }
        self.layers(files.iter().zip(parsed), &folder, &scope).map(Some)
    }
}
