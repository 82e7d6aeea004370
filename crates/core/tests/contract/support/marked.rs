//! Specs that await secrets or an address, as the reader of a Compose file makes them.

use purser_core::{
    SecretSource,
    spec::{AppSpec, Origin, mark_of},
};
use purser_protocol::LeaseUuid;
use serde_json::{Value, json};

use super::World;

/// A public `web` and a `db` with data. In any text, `<NAME>` stands for a secret or the address.
#[derive(Clone)]
pub(crate) struct Marked {
    document: Value,
    origin: Origin,
}

impl Marked {
    pub(crate) fn new() -> Self {
        let services = json!({
            "web": {"image": "nginx:1.27", "ports": {"80/tcp": {}}, "env": {}, "command": ["sh"]},
            "db": {"image": "postgres:17", "volumes": ["/var/lib/postgresql/data"], "env": {}, "command": ["sh"]},
        });
        Self { document: json!({"size": "docker-small", "services": services}), origin: Origin::default() }
    }

    pub(crate) fn env(self, service: &str, name: &str, value: &str) -> Self {
        self.with(&["services", service, "env", name], json!(value))
    }

    pub(crate) fn with(mut self, keys: &[&str], value: Value) -> Self {
        *keys.iter().fold(&mut self.document, |place, key| &mut place[*key]) = value;
        self
    }

    pub(crate) fn domain(self, domain: &str) -> Self {
        self.with(&["customDomain"], json!(domain)).with(&["serviceName"], json!("web"))
    }

    pub(crate) fn secret(mut self, name: &str, source: SecretSource) -> Self {
        self.origin.provenance.secrets.insert(name.parse().unwrap(), source);
        self
    }

    pub(crate) fn by_a_model(mut self) -> Self {
        self.origin.provenance.is_confined = true;
        self
    }

    pub(crate) fn spec(&self) -> AppSpec {
        let mut origin = self.origin.clone();
        let text = self.document.to_string();
        origin.provenance.address_service = text.contains("<PURSER_").then(|| "web".to_owned());
        let parts = text.split(['<', '>']).enumerate();
        let text: String =
            parts.map(|(index, part)| if index % 2 == 0 { part.to_owned() } else { mark_of(part) }).collect();
        AppSpec::from_value(serde_json::from_str(&text).unwrap()).unwrap().with_origin(origin)
    }
}

/// A variable of the app's only open lease.
#[track_caller]
pub(crate) fn running_variable(world: &World, service: &str, name: &str) -> String {
    let [lease] = &world.leases().into_iter().filter(|lease| lease.is_open()).collect::<Vec<_>>()[..] else {
        panic!("the app does not have exactly one open lease");
    };
    let manifest: Value = serde_json::from_slice(lease.running.as_ref().unwrap()).unwrap();
    manifest["services"][service]["env"][name].as_str().unwrap().to_owned()
}

/// A variable of `web` at each start of a lease's containers, oldest first.
pub(crate) fn variables_at_starts(world: &World, lease: LeaseUuid, name: &str) -> Vec<String> {
    let starts = world.leases().into_iter().find(|found| found.uuid == lease).unwrap().starts;
    let manifests = starts.iter().map(|start| serde_json::from_slice::<Value>(&start.manifest).unwrap());
    manifests.map(|manifest| manifest["services"]["web"]["env"][name].as_str().unwrap().to_owned()).collect()
}
