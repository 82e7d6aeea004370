//! A spec's services, flat or stacked, as a plan shows them and as a provider gets them.

use purser_protocol::{
    manifest::{Port, Service, build_single, build_stack, shown_key},
    text::{REDACTED, looks_like_mnemonic},
};
use serde_json::{Value, json};

use super::{APP_LABEL, AppName, AppSpec, Object, PROJECT_LABEL, Provenance, VOLUMES_LABEL};
use crate::model::launcher::Wishes;

/// One service, without anything that may be secret. Its text is the user's, and is not yet cleaned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ServiceView {
    /// `None` in a flat spec.
    pub(crate) name: Option<String>,
    /// As the file has it, with no variable filled in, if the service is among the origin's `withheld_images`.
    pub(crate) image: String,
    /// Its own SKU name, if it does not take the app's.
    pub(crate) size: Option<String>,
    pub(crate) replicas: u64,
    /// Such as `80/tcp`.
    pub(crate) ports: Vec<String>,
    /// The one of `ports` that Fred routes HTTPS to, marked or not.
    pub(crate) ingress_port: Option<String>,
    pub(crate) expose: Vec<String>,
    /// The absolute paths that it expects to persist, as written.
    pub(crate) volumes: Vec<String>,
    pub(crate) env_keys: Vec<String>,
    pub(crate) label_keys: Vec<String>,
}

impl AppSpec {
    /// The services in the order written. There is at least one.
    pub(crate) fn services(&self) -> Vec<ServiceView> {
        let mut services = Vec::new();
        for (name, service) in each(&self.document) {
            let mut service = view(name, &service);
            let provenance = name.and_then(|name| self.origin.provenance.services.get(name));
            if let Some(written) = provenance.and_then(|provenance| provenance.written_image.as_ref()) {
                service.image = shown_image(written);
            }
            services.push(service);
        }
        services
    }

    /// Each service whose image's name is withheld from plans, with that name. Only whoever approves may see it.
    #[doc(hidden)]
    pub fn withheld_image_names(&self) -> Vec<(String, String)> {
        let real = |name: &String| {
            let image = stack(&self.document)?.get(name)?["image"].as_str()?;
            Some((name.clone(), shown_image(image)))
        };
        self.origin.withheld_images.iter().filter_map(real).collect()
    }
}

fn view(name: Option<&str>, service: &Value) -> ServiceView {
    let entries = |field: &str| service[field].as_object().into_iter().flatten();
    // `NAME=value` typed as a key holds a secret.
    let shown = |key: &String| if key.contains('=') { shown_key(key) } else { key.clone() };
    let ports: Vec<_> = entries("ports").filter_map(|(key, port)| Port::parse(key, port["ingress"] == true)).collect();
    let texts = |field: &str| {
        service[field].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    };
    ServiceView {
        name: name.map(str::to_owned),
        image: shown_image(service["image"].as_str().unwrap_or_default()),
        size: name.and(service["size"].as_str()).map(|size| size.trim().to_owned()),
        replicas: service["replicas"].as_u64().unwrap_or(1),
        ports: entries("ports").map(|(key, _)| key.clone()).collect(),
        ingress_port: Port::routed(&ports).map(|port| port.key.clone()),
        expose: texts("expose"),
        volumes: texts("volumes"),
        env_keys: entries("env").map(|(key, _)| shown(key)).collect(),
        label_keys: entries("labels").map(|(key, _)| shown(key)).collect(),
    }
}

/// People try to put a registry's password before an `@`. No valid image is changed.
pub(crate) fn shown_image(image: &str) -> String {
    match image.rmatch_indices('@').find(|(at, _)| !image[*at..].starts_with("@sha256:")) {
        Some((at, _)) => format!("{REDACTED}{}", &image[at..]),
        None if looks_like_mnemonic(image) => REDACTED.to_owned(),
        None => image.to_owned(),
    }
}

pub(super) fn stack(document: &Object) -> Option<&Object> {
    document.get("services")?.as_object()
}

/// A `name` may be given only for a document that has been checked.
pub(super) fn manifest_json(document: &Object, name: Option<&AppName>, provenance: &Provenance) -> String {
    let mut services = each(document);
    for (name, service) in services.iter_mut().filter(|(_, service)| service.is_object()) {
        let own = provenance.services.get(name.unwrap_or(Service::SINGLE_NAME));
        Wishes::write_into(service, own.is_some_and(|own| own.is_held));
    }
    if let Some(name) = name {
        for (_, service) in &mut services {
            service["labels"][APP_LABEL] = name.as_str().into();
            let mut volumes = view(None, service).volumes;
            volumes.sort();
            if !volumes.is_empty() {
                service["labels"][VOLUMES_LABEL] = volumes.join(":").into();
            }
            if let Some(project) = &provenance.project {
                service["labels"][PROJECT_LABEL] = project.as_label().into();
            }
        }
    }
    match services.as_slice() {
        [(None, Value::Object(service))] => build_single(service),
        services => build_stack(services.iter().filter_map(|(name, service)| Some(((*name)?, service.as_object()?)))),
    }
}

/// Every service in the form of a stack's.
fn each(document: &Object) -> Vec<(Option<&str>, Value)> {
    if let Some(stack) = stack(document) {
        return stack.iter().map(|(name, service)| (Some(name.as_str()), service.clone())).collect();
    }
    let mut service = Value::Object(document.clone());
    // A provider's own form of a single service lists its ports, where a spec usually gives one.
    if !service["ports"].is_object() {
        let port = service["port"].as_u64().filter(|port| (1..=65535).contains(port));
        service["ports"] = port.map(|port| (format!("{port}/tcp"), json!({}))).into_iter().collect();
    }
    vec![(None, service)]
}
