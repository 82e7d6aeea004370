//! One service, key by key.

use std::path::PathBuf;

use purser_core::spec::{FindingTopic, KnownImage, ServiceProvenance, Severity};
use purser_protocol::{manifest::ImageRef, text::clean};
use serde_json::{Map, Value};

use super::{
    Draft, build,
    carried::Carried,
    dependencies, environment,
    environment::Environment,
    files, jobs, keys, known_images, mention_unset, mounts,
    ports::{self, Ports},
    process,
    settings::Settings,
    stack::{Member, Stack},
    volumes::Volume,
};
use crate::{
    field::{Field, listed},
    variables::{self, Syntax},
};

/// Stands in for a missing image, so that the rest of a refused service is still checked.
const NO_IMAGE: &str = "scratch";

pub(super) struct Service<'s, 'a> {
    pub(super) member: &'s Member<'a>,
    pub(super) draft: Draft<'a>,
    pub(super) settings: Settings<'a>,
    pub(super) environment: Environment<'a>,
    pub(super) ports: Ports,
    pub(super) is_database: bool,
    pub(super) volumes: Vec<Volume<'a>>,
    pub(super) carried: Carried<'a>,
    pub(super) provenance: ServiceProvenance,
    /// What its Dockerfile copies, as whole paths.
    pub(super) copied_paths: Vec<PathBuf>,
}

impl<'s, 'a> Service<'s, 'a> {
    pub(super) fn convert(stack: &Stack<'a>, member: &'s Member<'a>) -> Self {
        let (field, mut draft) = (&member.field, Draft::default());
        keys::service(field, jobs::is_job(stack, member));
        for key in field.keys().into_iter().map(|(_, key)| key).chain(field.get("x-purser")) {
            mention_unset(&key);
        }
        let settings = Settings::read(field);
        let image = image(field, &mut draft);
        let known = image.as_ref().and_then(KnownImage::of);
        if let Some(size) = &settings.size {
            draft.set("size", size.value.as_text(), size);
        }
        if let Some((count @ 2.., from)) = &member.replicas {
            from.note(format!("each of the {count} replicas is billed; lower the number to pay less"));
            draft.set("replicas", *count, from);
        }
        let ports = ports::convert(field, &settings, known, &mut draft);
        let mut provenance = ServiceProvenance { is_public: settings.is_public, ..ServiceProvenance::default() };
        if let Some(image) = field.get("image").filter(|image| image.value.is_withheld()) {
            provenance.written_image = Some(image.written());
        }
        if let Some(earlier) = stack.services_before_override {
            provenance.override_ports =
                ports.added_since(field.service.and_then(|name| earlier.get(name)), field.import);
        }
        provenance.gaps = process::gaps(field);
        provenance.restarts = process::restarts(field);
        let environment = environment::read(field, &mut provenance);
        environment::write(field, &environment, &mut draft);
        process::convert(field, &mut draft);
        let build = build::convert(&stack.root, field, &mut draft);
        let mut carried = Carried::default();
        let volumes = mounts::convert(stack, member, build.as_ref(), &mut carried, &mut draft);
        files::convert(stack, field, &mut carried);
        carried.write(&mut draft);
        jobs::convert(stack, member, &mut draft);
        let copied_paths = build.as_ref().map(|build| build.copied.clone()).unwrap_or_default();
        provenance.build = build.map(|build| build.recipe);
        labels(field, &mut draft);
        dependencies::convert(stack, field, &mut draft);
        if let Some(image) = &image {
            provenance.additions = known_images::add_needs(image, field, &mut draft);
        }
        let is_database = known.is_some_and(KnownImage::is_private);
        Self { member, draft, settings, environment, ports, is_database, volumes, carried, provenance, copied_paths }
    }
}

fn image<'a>(service: &Field<'a>, draft: &mut Draft<'a>) -> Option<ImageRef> {
    draft.document.insert("image".to_owned(), NO_IMAGE.into());
    let image = service.get("image");
    if image.is_none() && service.get("build").is_none() && service.get("provider").is_none() {
        Field { key: "image".to_owned(), ..service.clone() }.error("there is no image; name one, such as `nginx:1.27`");
    }
    let field = image?;
    draft.set("image", field.text()?, &field);
    let image = field.text()?.parse::<ImageRef>().ok()?;
    if !image.is_on_default_registry() {
        let written = field.written();
        // A registry that a variable gave is that variable's value.
        let registry = if written.starts_with(image.registry()) {
            clean(image.registry())
        } else {
            format!("that of `{written}`")
        };
        let usual = ImageRef::DEFAULT_REGISTRIES.join(" and ");
        let message =
            format!("providers allow only {usual} by default, and may refuse {registry}; use a copy on one of those");
        // A plan that must withhold the image's name cannot speak of its registry.
        let is_withheld = field.value.is_withheld();
        field.report_on((!is_withheld).then_some(FindingTopic::Registry), Severity::Warning, message);
    }
    Some(image)
}

fn labels<'a>(service: &Field<'a>, draft: &mut Draft<'a>) {
    let mut labels = Map::new();
    let (files, own) = (service.get("label_file"), service.get("labels"));
    for file in files.iter().flat_map(Field::items) {
        let lookup = |name: &str| file.value.file.scope.get(file.import, name);
        let entries = file.read().map(|text| variables::parse(file.import, &text, Syntax::Compose, &lookup, &|_| None));
        labels.extend(entries.into_iter().flatten().filter_map(|entry| Some((entry.name, entry.value?.into()))));
    }
    for (name, label) in own.iter().flat_map(Field::entries) {
        labels.insert(name.to_owned(), Value::from(label.text_unless_null().unwrap_or_default()));
    }
    let Some(field) = own.or(files) else { return };
    let has_prefix = |name: &str, prefix| name.to_ascii_lowercase().starts_with(prefix);
    let count = labels.len();
    labels.retain(|name, _| !has_prefix(name, "traefik."));
    if labels.len() < count {
        field.warn(
            "the `traefik.*` labels are reserved and dropped, so they route nothing; \
             list the port under `ports`, and the provider routes HTTPS to it",
        );
    }
    let is_reserved = |name: &str| ["fred.", "purser.", "com.docker.compose."].iter().any(|p| has_prefix(name, p));
    let (reserved, labels): (Map<_, _>, Map<_, _>) = labels.into_iter().partition(|(name, _)| is_reserved(name));
    if !reserved.is_empty() {
        field.warn(format!("reserved labels are dropped: {}; rename or remove them", listed(reserved.keys())));
    }
    draft.set("labels", labels, &field);
}
