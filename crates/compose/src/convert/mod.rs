//! From Compose's model to an app spec, with a finding for all that is lost or changed on the way.

mod addresses;
mod backup;
mod build;
mod carried;
mod dependencies;
mod durations;
mod environment;
mod files;
mod filled;
mod jobs;
mod keys;
mod known_images;
mod localhost;
mod mounted_files;
mod mounts;
mod names;
mod own_address;
mod ports;
mod process;
mod secrets;
mod service;
mod settings;
mod source_mounts;
mod stack;
mod suggestions;
mod volumes;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purser_core::{
    SecretName, SecretSource,
    spec::{AppName, AppSpec, Finding, Origin, ServiceProvenance, SpecProblem},
};
use purser_protocol::{
    manifest::{self, child_path},
    text::clean,
};
use serde_json::{Map, Value, json};

pub use build::is_repository;
pub(crate) use keys::{is_dropped_key, is_service_key};
use service::Service;
use stack::Stack;
pub use suggestions::Suggestions;

use crate::{
    Format, Loaded,
    field::Field,
    import::Import,
    loaded::{Places, with_parents},
    project::{self, Project},
    recognise::Named,
    value::Kind,
};

/// The files declare these secrets. Their variables were read as ordinary ones, so the load must start over.
pub(crate) struct SecretsDeclared(pub(crate) BTreeSet<SecretName>);

pub(crate) fn load(import: &Import, named: Named) -> Result<Loaded, SecretsDeclared> {
    let Some(sources) = project::sources(import, named) else { return Ok(Loaded::new(None)) };
    let mut loaded = Loaded::new(Some(Format::Compose));
    if let Some(first) = sources.files.first() {
        (loaded.file, loaded.label) = (first.path.clone(), Some(first.label.clone()));
    }
    loaded.automatic_override.clone_from(&sources.automatic_override);
    let Some(project) = project::assemble(import, &sources) else { return Ok(loaded) };
    let root = Field::root(import, &project.root);
    let declared: BTreeSet<_> = secrets::declared(&root).into_keys().collect();
    if import.supplied.are_secrets_unknown() && !declared.is_empty() {
        return Err(SecretsDeclared(declared));
    }
    loaded.name = name(&root, &project);
    loaded.is_name_guessed = project.is_name_guessed;
    let Some(stack) = Stack::choose(&root, &project) else { return Ok(loaded) };
    let draft = draft(&stack, loaded.name.as_ref());
    if let Some(spec) = draft.check(&root) {
        let spec = if draft.has_default_size { spec.with_default_size() } else { spec };
        loaded.spec = Some(spec.with_origin(origin(&loaded, import, &project, &draft)));
        loaded.filled = filled::pointers(&draft);
    }
    let place = |field: Field| (field.value.file.label.clone(), field.value.position);
    loaded.places = Places::Compose(draft.fields.into_iter().map(|(path, field)| (path, place(field))).collect());
    loaded.suggestions = draft.suggestions;
    Ok(loaded)
}

/// The files, variables and findings are added when the import is finished.
fn origin(loaded: &Loaded, import: &Import, project: &Project, draft: &Draft) -> Origin {
    let mut origin = Origin::default();
    origin.provenance = loaded.provenance(import.request);
    origin.provenance.services.clone_from(&draft.provenance);
    origin.provenance.secrets.clone_from(&draft.secrets);
    origin.provenance.address_service.clone_from(&draft.address_service);
    origin.provenance.registry = build::registry(&Field::root(import, &project.root));
    let mut sizes = draft.fields.values().filter(|field| field.key == "x-purser.size");
    origin.provenance.has_withheld_size = sizes.any(|size| size.value.is_withheld());
    let withheld = draft.provenance.iter().filter(|(_, service)| service.written_image.is_some());
    origin.withheld_images = withheld.map(|(name, _)| name.clone()).collect();
    origin
}

fn name(root: &Field, project: &Project) -> Option<AppName> {
    let field = root.get("name").filter(|field| field.text().is_some());
    let given = project.name.as_deref()?;
    let name = project::app_name(given);
    let field = field.filter(|field| field.value.as_text() == Some(given));
    match (&name, field) {
        (Some(name), Some(field)) if name.as_str() != given => {
            field.note(format!("the app is called `{name}`, since a name has only a-z, 0-9 and `-`; write that"));
        }
        (None, Some(field)) => field.error("this cannot name an app; use 1 to 63 of a-z, 0-9 and `-`"),
        _ => {}
    }
    name
}

fn draft<'a>(stack: &Stack<'a>, name: Option<&AppName>) -> Draft<'a> {
    keys::top_level(&stack.root);
    for (key, field) in stack.root.entries().into_iter().filter(|(key, _)| *key != "services") {
        if key == "x-purser" || !key.starts_with("x-") {
            mention_unset(&Field { key: clean(key), ..field });
        }
    }
    let mut services: Vec<_> = stack.members.values().map(|member| Service::convert(stack, member)).collect();
    build::withhold_data(&mut services);
    build::withhold_carried_files(&mut services);
    names::check_references(stack, &services);
    localhost::check(&services);
    let secrets = secrets::check(&stack.root, &services);
    let suggestions = stack.root.import.supplied.is_survey().then(|| suggestions::of(stack, &services));
    ports::check_reachable(&stack.root, &services);
    carried::check_total_size(&services);
    // A job may share a volume with the service that it runs inside.
    let inlined_jobs = jobs::move_into_waiting_services(&mut services);
    volumes::check_sharing(&services);

    let mut draft = Draft { secrets, suggestions: suggestions.unwrap_or_default(), ..Draft::default() };
    draft.document.extend(name.map(|name| ("name".to_owned(), json!(name))));
    settings::app(stack, &services, &mut draft);
    backup::convert(&stack.root, &mut draft);
    draft.provenance.extend(inlined_jobs);
    draft.address_service = own_address::service(stack, &services, &draft);
    let mut specs = Map::new();
    for Service { member, draft: own, provenance, .. } in services {
        draft.provenance.insert(member.name.clone(), provenance);
        let path = child_path("services", &member.name);
        draft.fields.extend(own.fields.into_iter().map(|(key, field)| (format!("{path}.{key}"), field)));
        draft.fields.insert(path, member.field.clone());
        specs.insert(member.name.clone(), own.document.into());
    }
    draft.document.insert("services".to_owned(), specs.into());
    draft
}

/// Only now is it known which values are used, and so which blanks matter.
fn mention_unset(field: &Field) {
    match &field.value.kind {
        Kind::Text(scalar) => {
            scalar.unset.iter().filter_map(|unset| unset.warning(field.import)).for_each(|warning| field.warn(warning))
        }
        Kind::List(_) => field.items().iter().for_each(mention_unset),
        Kind::Map(_) => field.entries().iter().for_each(|(_, entry)| mention_unset(entry)),
        Kind::Null | Kind::Broken => {}
    }
}

/// A spec or one of its services in the making, with the field that each path came from.
#[derive(Default)]
struct Draft<'a> {
    document: Map<String, Value>,
    fields: HashMap<String, Field<'a>>,
    /// This and the rest are only for a whole spec.
    has_default_size: bool,
    provenance: BTreeMap<String, ServiceProvenance>,
    secrets: BTreeMap<SecretName, SecretSource>,
    address_service: Option<String>,
    suggestions: Suggestions,
}

impl<'a> Draft<'a> {
    /// An empty list or map says nothing, and is left out.
    fn set(&mut self, key: &str, value: impl Into<Value>, from: &Field<'a>) {
        let value = value.into();
        if value.as_array().is_none_or(|items| !items.is_empty()) && value.as_object().is_none_or(|map| !map.is_empty())
        {
            self.document.insert(key.to_owned(), value);
            self.fields.insert(key.to_owned(), from.clone());
        }
    }

    /// Applies the rules of specs and of providers, and reports each breach at the Compose key behind it.
    fn check(&self, root: &Field) -> Option<AppSpec> {
        let report = |mut problem: SpecProblem| {
            problem.hint.get_or_insert_with(|| "change it to fit".to_owned());
            let field = with_parents(&problem.path).find_map(|path| self.fields.get(path));
            let field = field.unwrap_or(root);
            field.error(field.requoted(Finding::from(problem).message));
        };
        let spec = AppSpec::from_value(self.document.clone().into());
        let spec = spec.inspect_err(|error| error.problems().iter().cloned().for_each(report)).ok()?;
        let policy = root.import.request.policy.unwrap_or_default();
        manifest::validate(spec.manifest_json(spec.name()).as_bytes(), policy)
            .into_iter()
            .map(Into::into)
            .for_each(report);
        Some(spec)
    }
}
