//! From JSON to a spec, or to every reason why it is none.

use std::{collections::HashSet, fmt::Display, str::FromStr, sync::Arc};

use purser_protocol::{
    manifest::{self, Domain, FredPolicy, Manifest, SERVICE_FIELDS, child_path},
    text::{REDACTED, nearest},
};
use serde_json::Value;

use super::{
    APP_LABEL, AppName, AppSpec, Object, PROJECT_LABEL, SpecError, SpecProblem, UNDO_LABEL, VOLUMES_LABEL,
    choose_service,
    launcher_keys::{self, LAUNCHER_KEYS},
    services,
};
use crate::model::backup::BackupSettings;

const APP_KEYS: [&str; 9] =
    ["name", "size", "skuUuid", "providerUuid", "storage", "customDomain", "serviceName", "services", "backup"];

/// Other spellings that the TypeScript tools take, and the keys that win over them.
pub(super) const ALIASES: [(&str, &str); 2] = [("sku_uuid", "skuUuid"), ("provider_uuid", "providerUuid")];

/// The labels that purser writes, each with what it holds and what to do instead.
const OWN_LABELS: [(&str, &str, &str); 7] = [
    (APP_LABEL, "the app's name", "remove it and set `name`"),
    (VOLUMES_LABEL, "the paths that must persist", "remove it and set `volumes`"),
    (PROJECT_LABEL, "purser's record of the app's project", "remove it"),
    ("purser.image", "purser's record of the image", "remove it"),
    (UNDO_LABEL, "purser's record of an update that it undid", "remove it"),
    (crate::model::MOVE_LABEL, "purser's record of a move", "remove it"),
    ("purser.values", "the app's secrets and address", "remove it"),
];

/// No chain can be configured to take more items in one lease.
const MAX_SERVICES: usize = 100;

const MAX_VOLUMES: usize = 64;

const MAX_PROBLEMS: usize = 200;

pub(super) fn spec(value: Value) -> Result<AppSpec, SpecError> {
    let Value::Object(mut document) = value else {
        let hint = r#"the smallest is {"image": "nginx:1.27", "port": 80, "size": "docker-nano"}"#;
        return Err(SpecProblem::new("", "a spec must be an object of keys and values").with_hint(hint).into());
    };
    normalise(&mut document);

    let mut check = Check::default();
    let has_services = check.layout(&document);
    let custom_domain = check.domain(&document);
    let spec = AppSpec {
        name: check.name(&document),
        size: check.size(&document).unwrap_or_default(),
        has_default_size: false,
        sku_uuid: check.id(&document, "skuUuid"),
        provider_uuid: check.id(&document, "providerUuid"),
        storage: check.required_if_present(&document, "storage").map(|name| name.trim().to_owned()),
        custom_domain,
        service_name: check.service_name(&document),
        origin: Arc::default(),
        document,
    };
    if let Some(Err(problems)) = spec.document.get("backup").map(BackupSettings::read) {
        problems.into_iter().for_each(|problem| check.push(problem));
    }
    if has_services {
        check.containers(&spec.manifest_json(None));
    }
    if check.problems.is_empty() { Ok(spec) } else { Err(SpecError { problems: check.problems }) }
}

fn normalise(document: &mut Object) {
    for (alias, key) in ALIASES {
        if let Some(value) = document.shift_remove(alias)
            && given(document, key).is_none()
        {
            document.insert(key.to_owned(), value);
        }
    }
    // `80/tcp:` with nothing after it must hash as `80/tcp: {}` does.
    let fill_ports = |service: &mut Object| {
        let ports = service.get_mut("ports").and_then(Value::as_object_mut).into_iter().flatten();
        ports.filter(|(_, port)| port.is_null()).for_each(|(_, port)| *port = Object::new().into());
    };
    fill_ports(document);
    let stack = document.get_mut("services").and_then(Value::as_object_mut).into_iter().flatten();
    stack.filter_map(|(_, service)| service.as_object_mut()).for_each(fill_ports);
}

fn given<'a>(object: &'a Object, key: &str) -> Option<&'a Value> {
    object.get(key).filter(|value| !value.is_null())
}

/// A host may print a spec without its values, and deploying that would overwrite every password.
fn has_hidden_value(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_hidden_value),
        Value::Object(entries) => entries.values().any(has_hidden_value),
        other => other == REDACTED,
    }
}

#[derive(Default)]
struct Check {
    problems: Vec<SpecProblem>,
    /// Paths that a problem already accounts for, so that one mistake is reported once.
    covered: HashSet<String>,
}

impl Check {
    /// Checks the keys and the flat or stacked form. Answers whether there is a manifest to look at.
    fn layout(&mut self, document: &Object) -> bool {
        let flat_keys = SERVICE_FIELDS.into_iter().chain(["port", "replicas", "volumes"]).chain(LAUNCHER_KEYS);
        let known: Vec<_> = APP_KEYS.into_iter().chain(flat_keys.clone()).collect();
        self.keys("", document, &known);
        match given(document, "services") {
            None if self.covered.contains("services") && given(document, "image").is_none() => false,
            None => {
                self.service("", document, None);
                self.port(document);
                true
            }
            Some(services) => {
                for key in flat_keys.filter(|key| given(document, key).is_some()) {
                    self.add(key, "cannot stand beside `services`", "move it into a service");
                }
                self.stack(services)
            }
        }
    }

    fn stack(&mut self, services: &Value) -> bool {
        let Some(stack) = services.as_object().filter(|stack| (1..=MAX_SERVICES).contains(&stack.len())) else {
            let message = format!("must be an object of 1 to {MAX_SERVICES} services");
            self.add("services", message, r#"write {"web": {"image": "nginx:1.27"}}"#);
            return false;
        };
        let known: Vec<_> =
            SERVICE_FIELDS.into_iter().chain(["size", "replicas", "volumes"]).chain(LAUNCHER_KEYS).collect();
        let mut containers = 0;
        for (name, service) in stack {
            let path = child_path("services", name);
            let Some(service) = service.as_object() else {
                self.add(&path, "must be an object with an `image`", r#"write {"image": "nginx:1.27"}"#);
                continue;
            };
            self.keys(&path, service, &known);
            self.text(&path, service, "size");
            containers += self.service(&path, service, Some(stack));
        }
        if containers > Manifest::MAX_REPLICAS {
            let message = format!("would run {containers} containers, and a lease runs {}", Manifest::MAX_REPLICAS);
            self.add("services", message, "lower `replicas`");
        }
        stack.values().all(Value::is_object)
    }

    fn keys(&mut self, parent: &str, object: &Object, known: &[&str]) {
        for key in object.keys().filter(|key| !known.contains(&key.as_str())).take(MAX_PROBLEMS + 1) {
            let meant = nearest(key, known.iter().copied());
            let hint = match (key.as_str(), meant) {
                ("port", _) => r#"a service lists its ports, as in "ports": {"80/tcp": {}}"#.to_owned(),
                ("build", _) => "push the image to a public registry and give its name as `image`".to_owned(),
                ("entrypoint", _) => "`command` replaces the image's ENTRYPOINT, and `args` its CMD".to_owned(),
                (_, Some(meant)) => format!("did you mean `{meant}`?"),
                (_, None) => format!("remove it, or use one of {}", known.join(", ")),
            };
            let problem = SpecProblem::new(child_path(parent, key), "unknown key").with_hint(hint);
            if !self.covered.contains(&problem.path) {
                self.push(SpecProblem { is_unknown_key: true, ..problem });
            }
            self.covered.extend(meant.filter(|key| given(object, key).is_none()).map(|key| child_path(parent, key)));
        }
    }

    /// Checks what a manifest would let through, though it is hardly meant. Answers the number of replicas.
    fn service(&mut self, path: &str, service: &Object, stack: Option<&Object>) -> u64 {
        if self.text(path, service, "image").is_none() {
            self.add(&child_path(path, "image"), "an image is required", r#"give one, such as "nginx:1.27""#);
        }
        for field in ["env", "labels", "command", "args"] {
            self.strings(&child_path(path, field), field, given(service, field));
        }
        for field in ["env", "labels", "command", "args", "health_check", "user", "files", "jobs", "working_dir"] {
            if given(service, field).is_some_and(has_hidden_value) {
                let hint = "write the values, or copy the spec from `purser check --json --show-values`";
                self.add(&child_path(path, field), format!("holds {REDACTED} in place of a value"), hint);
            }
        }
        for (label, content, hint) in OWN_LABELS {
            if given(service, "labels").is_some_and(|labels| labels.get(label).is_some()) {
                self.add(&child_path(&child_path(path, "labels"), label), format!("this label holds {content}"), hint);
            }
        }
        if given(service, "ports").is_some_and(|ports| !ports.is_object()) {
            self.add(&child_path(path, "ports"), "must be an object", r#"write {"80/tcp": {}}"#);
        }
        for timing in ["interval", "timeout", "start_period"] {
            let nanos = given(service, "health_check").and_then(|check| check[timing].as_u64());
            if nanos.is_some_and(|nanos| (1..1_000_000).contains(&nanos)) {
                let path = child_path(&child_path(path, "health_check"), timing);
                self.add(&path, "a bare number counts nanoseconds", r#"give a unit, as in "30s""#);
            }
        }
        launcher_keys::problems(path, service, stack).into_iter().for_each(|problem| self.push(problem));
        self.volumes(&child_path(path, "volumes"), given(service, "volumes"));
        let replicas = given(service, "replicas").map_or(Some(1), Value::as_u64);
        replicas.filter(|replicas| (1..=Manifest::MAX_REPLICAS).contains(replicas)).unwrap_or_else(|| {
            let message = format!("must be a whole number from 1 to {}", Manifest::MAX_REPLICAS);
            self.add(&child_path(path, "replicas"), message, "leave it out for one");
            1
        })
    }

    fn volumes(&mut self, path: &str, volumes: Option<&Value>) {
        let hint = r#"list the container's folders that must persist, as in ["/var/lib/mysql"]"#;
        let Some(volumes) = volumes else { return };
        let Some(volumes) = volumes.as_array().filter(|volumes| volumes.len() <= MAX_VOLUMES) else {
            return self.add(path, format!("must be a list of up to {MAX_VOLUMES} paths"), hint);
        };
        for (index, volume) in volumes.iter().enumerate() {
            if !volume.as_str().is_some_and(|volume| volume.starts_with('/') && !volume.contains(':')) {
                self.add(&format!("{path}[{index}]"), "must be an absolute path, with no source before a `:`", hint);
            }
        }
    }

    fn strings(&mut self, path: &str, field: &str, value: Option<&Value>) {
        let blanks: Vec<_> = match (field, value) {
            (_, None) => return,
            ("env" | "labels", Some(Value::Object(map))) => {
                map.iter().filter(|(_, value)| value.is_null()).map(|(key, _)| child_path(path, key)).collect()
            }
            ("env" | "labels", _) => return self.add(path, "must be an object", r#"write {"NAME": "value"}"#),
            (_, Some(Value::Array(list))) => list
                .iter()
                .enumerate()
                .filter(|(_, value)| value.is_null())
                .map(|(i, _)| format!("{path}[{i}]"))
                .collect(),
            _ => return self.add(path, "must be a list", r#"give each word apart, as in ["sh", "-c", "echo hi"]"#),
        };
        for path in blanks {
            self.add(&path, "has no value", r#"put one in quotes, or write "" for an empty one"#);
        }
    }

    fn port(&mut self, document: &Object) {
        let hint = "give the port that the container listens on, such as 80";
        match given(document, "port").map(Value::as_u64) {
            Some(_) if given(document, "ports").is_some() => {
                self.add("ports", "cannot stand beside `port`", "keep one of them")
            }
            None if given(document, "ports").is_some() => {}
            Some(Some(1..=65535)) => {}
            Some(_) => self.add("port", "must be a whole number from 1 to 65535", hint),
            None => self.add("port", "a port is required", hint),
        }
    }

    fn name(&mut self, document: &Object) -> Option<AppName> {
        let located = |problem| SpecProblem { path: "name".to_owned(), ..problem };
        let name = self.text("", document, "name")?.parse::<AppName>();
        name.map_err(|error| error.problems.into_iter().for_each(|problem| self.push(located(problem)))).ok()
    }

    fn size(&mut self, document: &Object) -> Option<String> {
        let size = self.text("", document, "size").or_else(|| own_size(document));
        if size.is_none() {
            self.add("size", "a size is required", r#"name one from the catalog, such as "docker-nano""#);
        }
        size.map(|size| size.trim().to_owned())
    }

    /// A blank id selects nothing, as in the TypeScript client.
    fn id<T: FromStr<Err: Display>>(&mut self, document: &Object, key: &str) -> Option<T> {
        given(document, key).filter(|id| !id.as_str().is_some_and(|id| id.trim().is_empty()))?;
        let id = self.text("", document, key)?.trim().parse::<T>();
        id.map_err(|error| self.add(key, error.to_string(), "copy it from the catalog")).ok()
    }

    fn domain(&mut self, document: &Object) -> Option<Domain> {
        let text = self.required_if_present(document, "customDomain")?;
        if text.trim() != text {
            self.add("customDomain", "has white space around it", "remove that");
        }
        let domain = text.parse::<Domain>();
        domain.map_err(|error| self.push(error.at("customDomain").into())).ok()
    }

    fn service_name(&mut self, document: &Object) -> Option<String> {
        let name = self.text("", document, "serviceName");
        let has_domain = document.contains_key("customDomain");
        match (services::stack(document).filter(|stack| stack.len() <= MAX_SERVICES), name) {
            (Some(stack), Some(name)) if has_domain && !stack.contains_key(name) => {
                self.add("serviceName", "there is no such service", choose_service(name, stack));
            }
            (Some(stack), None) if has_domain => {
                let message = "a stack with a domain must say which service it leads to";
                self.add("serviceName", message, choose_service("", stack));
            }
            (Some(_), Some(_)) if !has_domain && !self.covered.contains("customDomain") => {
                self.add(
                    "serviceName",
                    "says where a domain leads, but there is none",
                    "add `customDomain` or remove this",
                );
            }
            (None, Some(_)) if given(document, "services").is_none() && !self.covered.contains("services") => {
                self.add("serviceName", "is only for a spec with `services`", "remove it");
            }
            _ => {}
        }
        name.map(str::to_owned)
    }

    /// A spec that is refused anyway also hears of the rules that every provider has.
    fn containers(&mut self, manifest_json: &str) {
        if !self.problems.is_empty() || !manifest::is_well_formed(manifest_json.as_bytes()) {
            let mut problems = manifest::validate(manifest_json.as_bytes(), FredPolicy::V0_13);
            problems.retain(|problem| !self.covered.contains(&problem.path));
            problems.into_iter().for_each(|problem| self.push(problem.into()));
        }
    }

    /// Like [`Check::text`], for keys whose silent loss would cost money: `null` is not taken as absent.
    fn required_if_present<'a>(&mut self, document: &'a Object, key: &str) -> Option<&'a str> {
        if document.get(key).is_some_and(Value::is_null) {
            self.add(key, "has no value", "give it one, or remove it");
        }
        self.text("", document, key)
    }

    fn text<'a>(&mut self, parent: &str, object: &'a Object, key: &str) -> Option<&'a str> {
        match given(object, key)? {
            Value::String(text) if !text.trim().is_empty() => return Some(text),
            Value::String(_) => self.add(&child_path(parent, key), "is blank", "give it a value"),
            _ => self.add(&child_path(parent, key), "must be a string", "give one value, in quotes"),
        }
        None
    }

    fn add(&mut self, path: &str, message: impl Into<String>, hint: impl Into<String>) {
        if !self.covered.contains(path) {
            self.push(SpecProblem::new(path, message).with_hint(hint));
        }
    }

    fn push(&mut self, problem: SpecProblem) {
        if self.problems.len() < MAX_PROBLEMS {
            self.covered.insert(problem.path.clone());
            self.problems.push(problem);
        } else if self.problems.len() == MAX_PROBLEMS {
            self.problems.push(SpecProblem::new("", "there are more problems").with_hint("fix these and check again"));
        }
    }
}

/// The first service's size, if no service needs the app's.
pub(super) fn own_size(document: &Object) -> Option<&str> {
    let sizes: Option<Vec<_>> = services::stack(document)?.values().map(|service| service["size"].as_str()).collect();
    sizes?.first().copied()
}
