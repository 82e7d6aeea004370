//! From files to one model, as Compose builds it: nothing here knows what a provider can run.

mod discover;
mod document;
mod extends;
mod include;
mod marked;
mod merge;
mod purser_file;
mod withholding;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use purser_core::spec::{
    AppName,
    tree::{Content, Node},
};

pub(crate) use discover::{Sources, sources};
pub(crate) use marked::refusal_in_build;
pub use purser_file::PURSER_FILES;

use crate::{
    disk::{self, Text},
    dockerfile::{as_compose_file, is_dockerfile},
    field::Field,
    import::Import,
    recognise::has_compose_name,
    value::{File, Map, Value},
    variables::{PROJECT_NAME, Scope, expand},
};

/// The keys that an included file brings along.
const RESOURCES: [&str; 6] = ["services", "networks", "volumes", "secrets", "configs", "models"];

pub(crate) struct Project {
    pub(crate) root: Value,
    /// As Compose has it, which may be no app's name.
    pub(crate) name: Option<String>,
    /// Whether the name is only that of the file or its folder.
    pub(crate) is_name_guessed: bool,
    pub(crate) scope: Rc<Scope>,
    /// The services as they are without the override file, if one is read that nobody named.
    pub(crate) services_before_override: Option<Map>,
}

/// There is none if a file is missing or unreadable, since all that could be said of the rest would be doubtful.
pub(crate) fn assemble(import: &Import, sources: &Sources) -> Option<Project> {
    let Sources { files, folder, scope, automatic_override } = sources;
    // A Dockerfile's service takes the app's name, so its documents are made once that is known.
    let stands_in = |file: &Text| file.path.as_deref().is_some_and(is_dockerfile);
    let parse = |file| if stands_in(file) { Some(Vec::new()) } else { document::parse(import, file) };
    let parsed: Vec<_> = files.iter().map(parse).collect();
    let mut parsed: Vec<_> = parsed.into_iter().collect::<Option<_>>()?;
    let given = import.request.name.as_ref().map(AppName::to_string).or_else(|| scope.setting(import, PROJECT_NAME));
    let stated = given.or_else(|| parsed.iter().flatten().rev().find_map(|document| own_name(import, document, scope)));
    let is_name_guessed = stated.is_none();
    let name = stated.or_else(|| default_name(import, files.first()?, folder));
    for (file, documents) in files.iter().zip(&mut parsed).filter(|(file, _)| stands_in(file)) {
        *documents = document::parse(import, &as_compose_file(import, file, name.as_deref().and_then(app_name))?)?;
    }
    let named: HashMap<_, _> = name.iter().map(|name| (PROJECT_NAME.to_owned(), name.clone())).collect();
    let scope = scope.clone().with(named);
    let mut assembly = Assembly {
        import,
        open: Vec::new(),
        included: HashSet::new(),
        automatic_override: automatic_override.as_deref(),
        services_before_override: None,
    };
    let root = assembly.layers(files.iter().zip(parsed), folder, &scope)?;
    Some(Project { root, name, is_name_guessed, scope, services_before_override: assembly.services_before_override })
}

/// A document's `name`, which is needed before the rest can be interpolated.
fn own_name(import: &Import, document: &Node, scope: &Scope) -> Option<String> {
    let Content::Map(keys) = &document.content else { return None };
    let Content::Scalar { text, .. } = &keys.get("name")?.1.content else { return None };
    let name = expand(import, text, &|name| scope.get(import, name)).ok()?;
    // A name that holds a withheld value is refused when its document is read.
    (!name.text.is_empty() && name.withheld.is_none()).then_some(name.text)
}

/// Docker always takes the folder's name, but `blog.yaml` and `shop.yaml` must not replace each other.
fn default_name(import: &Import, first: &Text, folder: &Path) -> Option<String> {
    let is_own =
        |path: &&Path| !has_compose_name(path) && !is_dockerfile(path) && import.request.folder.join(path).is_file();
    let stem = first.path.as_deref().filter(is_own).and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
    let name = stem.or_else(|| disk::folder_name(import.request, folder))?;
    Some(app_name(&name).map_or(name, |name| name.to_string()))
}

/// There is none if an accent or a part of the name would be lost.
pub(crate) fn app_name(project: &str) -> Option<AppName> {
    AppName::derive(&project.replace(['/', ':', '@'], "-")).filter(|_| project.is_ascii())
}

struct Assembly<'a> {
    import: &'a Import<'a>,
    /// The files being included, outermost first.
    open: Vec<PathBuf>,
    /// The files and folder of each finished `include`, so that one reached by two ways counts once.
    included: HashSet<Vec<PathBuf>>,
    automatic_override: Option<&'a Path>,
    services_before_override: Option<Map>,
}

impl Assembly<'_> {
    /// Files that override each other, as one model.
    fn layers<'t>(
        &mut self,
        files: impl Iterator<Item = (&'t Text, Vec<Rc<Node>>)>,
        folder: &Path,
        scope: &Rc<Scope>,
    ) -> Option<Value> {
        let mut model: Option<Value> = None;
        for (text, documents) in files {
            let file = Rc::new(File { label: text.label.clone(), folder: folder.to_owned(), scope: scope.clone() });
            let depth = self.open.len();
            if depth == 0 && self.automatic_override.is_some_and(|path| text.path.as_deref() == Some(path)) {
                let services = model.as_ref().and_then(|model| model.get("services")?.as_map());
                self.services_before_override = Some(services.cloned().unwrap_or_default());
            }
            self.open.extend(text.path.iter().map(|path| disk::identity(self.import.request, path)));
            for document in documents {
                let mut own = document::read(self.import, &document, &file)?;
                let included = self.includes(&Field::root(self.import, &own))?;
                extends::resolve(self.import, &mut own, &included)?;
                for layer in included.into_iter().chain([own]) {
                    merge::layer(&mut model, layer);
                }
            }
            self.open.truncate(depth);
        }
        if model.is_none() {
            self.import.refuse("the Compose file is empty; give it `services`".to_owned());
        }
        model
    }
}
