//! What to deploy.
//!
//! A spec is checked for its shape: known keys, right types, and parts that fit together. Whether a
//! provider will run it depends on that provider's policy, and is judged on the manifest while planning.

mod build;
mod check;
mod error;
mod known_images;
mod launcher_keys;
mod marks;
mod name;
mod origin;
mod ports;
mod project_id;
mod provenance;
mod services;
mod text;
// Shared with `purser-compose`, and no part of the promised interface.
#[doc(hidden)]
pub mod tree;

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use purser_protocol::{
    ProviderUuid, SkuUuid,
    manifest::{Domain, child_path},
    text::{clean, nearest},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

pub(crate) use build::repository_of_build;
pub use build::{BUILD_TAG_PREFIX, BuildConfinement, BuildState, ImageFacts, ServiceBuild, UNBUILT_IMAGE};
pub use error::{Position, SpecError, SpecProblem};
pub use known_images::KnownImage;
pub(crate) use marks::MarkedText;
pub use marks::{HOST_VARIABLE, URL_VARIABLE, is_address_variable, mark_of, marked_names, texts_in};
pub use name::AppName;
pub use origin::{Finding, FindingTopic, Origin, Severity};
pub use ports::is_database_port;
pub(crate) use ports::{is_debugger_port, is_port_of_database};
pub use project_id::ProjectId;
pub use provenance::{Gap, GapPlace, Provenance, RestartPolicy, ServiceProvenance};
pub(crate) use services::{ServiceView, shown_image};
pub use text::SpecText;

use super::backup::BackupSettings;
pub use super::launcher::{MAX_FILES, written_file};

/// The size of a new service for which none is stated, unless it needs disk or this one is not on offer.
#[doc(hidden)]
pub const DEFAULT_SIZE: &str = "docker-nano";
/// The container label that holds an app's name.
pub const APP_LABEL: &str = "purser.app";
/// The label that holds a named app's `volumes`, joined by colons, so that any machine can tell what closing destroys.
pub(crate) const VOLUMES_LABEL: &str = "purser.volumes";
/// The label that says which project a named app came from. It is a record, and so no change to the app.
pub(crate) const PROJECT_LABEL: &str = "purser.project";
/// The label that marks a manifest which was sent to undo a failed update.
pub(crate) const UNDO_LABEL: &str = "purser.undo";

type Object = Map<String, Value>;

/// One app: a single image and port, or a stack of named services.
///
/// Its JSON form is the `AppDeploySpec` of the TypeScript packages, with an optional `name`, and a `size`,
/// `replicas` and `volumes` for each service. That form holds environment values; the `Debug` form does not.
#[derive(Clone)]
pub struct AppSpec {
    /// Kept as given, because the order of keys decides the manifest's hash.
    document: Object,
    name: Option<AppName>,
    size: String,
    /// Whether `size` was filled in for want of one.
    has_default_size: bool,
    sku_uuid: Option<SkuUuid>,
    provider_uuid: Option<ProviderUuid>,
    storage: Option<String>,
    custom_domain: Option<Domain>,
    service_name: Option<String>,
    origin: Arc<Origin>,
}

impl AppSpec {
    /// Checks a spec in its JSON form. The error lists every problem.
    pub fn from_value(value: Value) -> Result<Self, SpecError> {
        check::spec(value)
    }

    /// Checks a spec, or a provider's raw manifest, which has no size. The error lists every problem.
    ///
    /// `size`, a name or a SKU's id, takes the place of the app's own. With neither, a running service keeps its size,
    /// and a new one gets one that suits it.
    pub fn from_spec_or_manifest(value: &Value, size: Option<&str>) -> Result<Self, SpecError> {
        let mut text = SpecText::from_json(value)?;
        match size {
            Some(size) => text.set_size(size),
            None => text.default_size(DEFAULT_SIZE),
        }
        text.spec()
    }

    /// One container that serves on one TCP port.
    pub fn single(image: impl Into<String>, port: u16, size: impl Into<String>) -> Result<Self, SpecError> {
        Self::from_value(json!({"image": image.into(), "port": port, "size": size.into()}))
    }

    /// The app's name, if the spec gives one.
    pub fn name(&self) -> Option<&AppName> {
        self.name.as_ref()
    }

    /// The SKU name for services without one of their own; the first service's if every one has.
    pub fn size(&self) -> &str {
        &self.size
    }

    /// This spec, whose size nobody chose. A running service keeps its own, and a new one gets one that suits it.
    #[doc(hidden)]
    pub fn with_default_size(self) -> Self {
        Self { has_default_size: true, ..self }
    }

    /// Whether the services without a size of their own must have the app's.
    #[doc(hidden)]
    pub fn has_stated_size(&self) -> bool {
        !self.has_default_size || self.sku_uuid.is_some()
    }

    /// The exact SKU, which wins over [`AppSpec::size`].
    pub fn sku_uuid(&self) -> Option<SkuUuid> {
        self.sku_uuid
    }

    /// The provider to choose where several offer the size.
    pub fn provider_uuid(&self) -> Option<ProviderUuid> {
        self.provider_uuid
    }

    /// The SKU name of an extra storage item.
    pub fn storage(&self) -> Option<&str> {
        self.storage.as_deref()
    }

    /// The domain to attach.
    pub fn custom_domain(&self) -> Option<&Domain> {
        self.custom_domain.as_ref()
    }

    /// The service of a stack that the domain leads to.
    pub fn service_name(&self) -> Option<&str> {
        self.service_name.as_deref()
    }

    /// Whether it names a repository for snapshots of its data.
    pub fn has_backups(&self) -> bool {
        self.document.contains_key("backup")
    }

    pub(crate) fn backup(&self) -> Option<BackupSettings> {
        BackupSettings::read(self.document.get("backup")?).ok()
    }

    /// What was read to make it; empty unless it was imported. This is no part of its JSON form.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// This spec, with a record of what was read to make it for its plan to show.
    #[doc(hidden)]
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin: Arc::new(origin), ..self }
    }

    /// This spec with another [`PROJECT_LABEL`] in its manifest, or with none, as outside a git repository.
    pub(crate) fn with_project_record(&self, project: Option<ProjectId>) -> Self {
        let mut origin = self.origin().clone();
        origin.provenance.project = project;
        self.clone().with_origin(origin)
    }

    /// Whether it has named services.
    pub fn is_stack(&self) -> bool {
        services::stack(&self.document).is_some()
    }

    /// The manifest's exact text. With a name, every service also gets the label [`APP_LABEL`].
    ///
    /// A service with `files`, `working_dir` or jobs runs only once a deploy has added purser's launcher to this.
    pub fn manifest_json(&self, name: Option<&AppName>) -> String {
        services::manifest_json(&self.document, name, &self.origin.provenance)
    }

    /// This spec, with a service whose container starts, passes its health check and runs nothing. So do those that
    /// wait for its jobs.
    #[doc(hidden)]
    pub fn with_held_service(mut self, service: &str) -> Self {
        Arc::make_mut(&mut self.origin).provenance.services.entry(service.to_owned()).or_default().is_held = true;
        self
    }

    /// This spec with `env` merged into one service's variables. A stack needs the service's name.
    pub fn with_env(&self, service: Option<&str>, env: &IndexMap<String, String>) -> Result<Self, SpecError> {
        let mut document = Value::Object(self.document.clone());
        let target = match (services::stack(&self.document), service) {
            // As in the TypeScript client, a name given for the only service is not looked at.
            (None, _) => &mut document,
            (Some(stack), Some(name)) if stack.contains_key(name) => &mut document["services"][name],
            (Some(stack), _) => {
                let problem = match service {
                    Some(name) => SpecProblem::new(child_path("services", name), "there is no such service"),
                    None => SpecProblem::new("services", "the edit does not say which service it is for"),
                };
                return Err(problem.with_hint(choose_service(service.unwrap_or_default(), stack)).into());
            }
        };
        for (key, value) in env {
            target["env"][key] = value.as_str().into();
        }
        let mut origin = self.origin().clone();
        if let Some(edited) = service.and_then(|name| origin.provenance.services.get_mut(name)) {
            edited.gaps.retain(|gap| !matches!(&gap.place, GapPlace::Variable(name) if env.contains_key(name)));
        }
        Ok(Self { origin: Arc::new(origin), has_default_size: self.has_default_size, ..Self::from_value(document)? })
    }
}

fn choose_service(given: &str, stack: &Object) -> String {
    match nearest(given, stack.keys().map(String::as_str)) {
        Some(meant) if !given.is_empty() => format!("did you mean `{}`?", clean(meant)),
        _ => format!("name one of {}", stack.keys().map(|name| clean(name)).collect::<Vec<_>>().join(", ")),
    }
}

impl fmt::Debug for AppSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AppSpec")
            .field("name", &self.name)
            .field("size", &self.size)
            .field("services", &self.services())
            .finish_non_exhaustive()
    }
}

impl Serialize for AppSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AppSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
