//! From a plain manifest to the one that a provider gets, and back.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use purser_protocol::manifest::{
    Service,
    launcher::{BACKUP_PREFIX, REPLACED, STEPS},
};
use serde_json::{Map, Value, json};

use super::{fitting::Fitting, shell::compact};

const SCRIPT: &str = include_str!("launcher.sh");
const SUPERVISOR: &str = include_str!("supervisor.sh");
const VERSION: u64 = 1;
const CHECK: &str = "/tmp/.purser/check";
/// The fields that wrapping may change. [`REPLACED`] holds what each was.
const WRAPPED_FIELDS: [&str; 6] = ["image", "command", "args", "tmpfs", "health_check", "depends_on"];
/// What a service's own health check allows for its jobs, beyond its start period.
const JOB_NANOS: i64 = 300_000_000_000;

/// The manifest with the launcher in each service that has a fitting. `derived_images` has their names by key.
pub(crate) fn wrapped(
    manifest: String,
    fittings: &BTreeMap<String, Fitting>,
    derived_images: &BTreeMap<String, String>,
) -> String {
    if fittings.is_empty() {
        return manifest;
    }
    let Ok(mut document) = serde_json::from_str::<Value>(&manifest) else { return manifest };
    for (name, service) in services_in(&mut document) {
        if let Some(fitting) = fittings.get(&name) {
            let derived =
                fitting.derivation.as_ref().and_then(|derivation| derived_images.get_key_value(&derivation.key));
            let image = match (derived, &fitting.digest, service["image"].as_str().unwrap_or_default()) {
                (Some((_, name)), ..) => name.clone(),
                (None, Some(digest), name) if !name.contains('@') => format!("{name}@{digest}"),
                (_, _, name) => name.to_owned(),
            };
            fitting.wrap(service, &image, derived.map(|(key, _)| key.as_str()));
        }
    }
    document.to_string()
}

/// The manifest as it was before [`wrapped`]. Any other is given back as it is.
pub(crate) fn unwrapped(manifest: &[u8]) -> Cow<'_, [u8]> {
    let Some(mut document) = wrapped_document(manifest) else { return Cow::Borrowed(manifest) };
    for (_, service) in services_in(&mut document) {
        let Some(replaced) = replaced_in(service) else { continue };
        for field in WRAPPED_FIELDS.into_iter().filter(|field| replaced.get(field).is_some()) {
            service[field] = replaced[field].clone();
        }
        if let Some(env) = service["env"].as_object_mut() {
            env.retain(|name, _| name != REPLACED && name != STEPS && !name.starts_with(BACKUP_PREFIX));
        }
        if let Some(fields) = service.as_object_mut() {
            fields.retain(|field, value| !value.is_null() && (field != "env" || *value != json!({})));
        }
    }
    Cow::Owned(document.to_string().into_bytes())
}

/// Each service of a manifest that runs a derived image, with that image's key and name.
pub(crate) fn derived_images_in(manifest: &[u8]) -> Vec<(String, String, String)> {
    let Some(mut document) = wrapped_document(manifest) else { return Vec::new() };
    let derived = |(name, service): (String, &mut Value)| {
        let key = replaced_in(service)?["derivation"].as_str()?.to_owned();
        Some((name, key, service["image"].as_str()?.to_owned()))
    };
    services_in(&mut document).into_iter().filter_map(derived).collect()
}

pub(crate) fn services_with_launcher(manifest: &[u8]) -> BTreeSet<String> {
    let mut document = wrapped_document(manifest).unwrap_or_default();
    let services = services_in(&mut document).into_iter();
    services.filter(|(_, service)| replaced_in(service).is_some()).map(|(name, _)| name).collect()
}

pub(crate) fn has_launcher(manifest: &[u8]) -> bool {
    wrapped_document(manifest).is_some()
}

fn wrapped_document(manifest: &[u8]) -> Option<Value> {
    let text = str::from_utf8(manifest).ok().filter(|text| text.contains(REPLACED))?;
    serde_json::from_str(text).ok()
}

pub(super) fn replaced_in(service: &Value) -> Option<Value> {
    let replaced: Value = serde_json::from_str(service["env"][REPLACED].as_str()?).ok()?;
    (replaced["version"] == VERSION).then_some(replaced)
}

pub(crate) fn services_in(document: &mut Value) -> Vec<(String, &mut Value)> {
    if !document["services"].is_object() {
        return vec![(Service::SINGLE_NAME.to_owned(), document)];
    }
    let stack = document["services"].as_object_mut().into_iter().flatten();
    stack.map(|(name, service)| (name.clone(), service)).collect()
}

impl Fitting {
    /// `image` is the one that runs, and `derivation` its key if it is derived.
    pub(super) fn wrap(&self, service: &mut Value, image: &str, derivation: Option<&str>) {
        let before = service.clone();
        let own = &self.launch.service;
        service["image"] = image.into();
        let script =
            if self.fit.supervision.is_some() { compact(&[SUPERVISOR, SCRIPT].concat()) } else { compact(SCRIPT) };
        service["command"] = json!([self.tool("sh"), "-c", script, "purser-launcher"]);
        service["args"] = self.program(&own.command, &own.args, self.launch.wishes.working_dir.as_deref()).into();
        if self.fit.placement.tmpfs != own.tmpfs {
            service["tmpfs"] = self.fit.placement.tmpfs.clone().into();
        }
        if let Some(check) = self.health_check(&before["health_check"]) {
            service["health_check"] = check;
        }
        for name in own.depends_on.keys().filter(|name| self.launch.awaited.contains(*name)) {
            service["depends_on"][name] = json!({"condition": "service_healthy"});
        }
        let mut replaced = Map::from_iter([("version".to_owned(), VERSION.into())]);
        let changed = WRAPPED_FIELDS.into_iter().filter(|field| before[field] != service[field]);
        replaced.extend(changed.map(|field| (field.to_owned(), before[field].clone())));
        replaced.extend(derivation.map(|key| ("derivation".to_owned(), key.into())));
        replaced.insert("fit".to_owned(), json!(self.fit));
        service["env"][REPLACED] = Value::Object(replaced).to_string().into();
        let backup = self.backup_variables();
        service["env"][STEPS] = self.steps(backup.iter().map(|(name, _)| name.as_str())).into();
        for (name, value) in backup {
            service["env"][name] = value.into();
        }
    }

    fn tool(&self, name: &str) -> String {
        if self.fit.uses_busybox { format!("/.purser/bin/{name}") } else { format!("/bin/{name}") }
    }

    /// A check that fails until the jobs are done, and that passes while the launcher idles. `None` if the service's own will do.
    fn health_check(&self, written: &Value) -> Option<Value> {
        let wishes = &self.launch.wishes;
        // A provider waits for each service in turn, and in a move the app is down meanwhile.
        if wishes.held {
            return Some(json!({"test": ["CMD", &self.tool("sh"), CHECK], "interval": "1s", "start_period": "1m"}));
        }
        let own = self.launch.service.health_check.as_ref().filter(|check| check.is_active());
        let Some(own) = own.filter(|_| wishes.job.is_none()) else {
            // A provider gives a service with no check five seconds to die in, and so does this one.
            let test = ["CMD", &self.tool("sh"), CHECK, &self.tool("sleep"), "5"];
            let check = json!({"test": test, "interval": "3s", "timeout": "30s", "start_period": "10m"});
            return wishes.runs_jobs().then_some(check);
        };
        let (kind, words) = own.test.split_first()?;
        let mut check = written.clone();
        check["test"] = match kind.as_str() {
            "CMD-SHELL" => json!([kind, format!(". {CHECK}; (\n{}\n)", words.join(" "))]),
            _ => {
                let words = self.through_interpreter(words, wishes.working_dir.as_deref());
                [vec![kind.clone(), self.tool("sh"), CHECK.to_owned()], words].concat().into()
            }
        };
        if wishes.runs_jobs() {
            check["start_period"] = own.start_period_nanos.saturating_add(JOB_NANOS).into();
        }
        Some(check)
    }
}
