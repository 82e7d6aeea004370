//! What a provider answers. Text fields are the provider's own: clean them before showing them.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::{
    chain::LeaseState,
    manifest::{FredPolicy, Port, Protocol, Service},
    text::clean,
};

/// Reads `null`, which Fred sends for an empty list or map, as empty.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// How far a provider has got with a lease's containers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProvisionStatus {
    /// Running: the only success.
    Ready,
    /// Stopped by a failure.
    Failed,
    /// Being torn down.
    Deprovisioning,
    /// Torn down, with its volumes kept.
    Retained,
    /// On its way somewhere: `provisioning`, `restarting`, `updating`, `failing`, or a newer word.
    #[serde(untagged)]
    Changing(String),
}

impl fmt::Display for ProvisionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => f.pad("ready"),
            Self::Failed => f.pad("failed"),
            Self::Deprovisioning => f.pad("deprovisioning"),
            Self::Retained => f.pad("retained"),
            Self::Changing(word) => f.pad(&clean(word)),
        }
    }
}

/// A provider's view of a lease.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct LeaseStatus {
    /// The lease's state on the provider's own node.
    pub state: LeaseState,
    /// The lease, as it names it.
    pub lease_uuid: Option<String>,
    /// The lease's tenant, likewise.
    pub tenant: Option<String>,
    /// Its own id.
    pub provider_uuid: Option<String>,
    /// The hash of the lease's first manifest.
    pub meta_hash_hex: Option<String>,
    /// Whether the lease is one that takes a manifest.
    #[serde(default)]
    pub requires_payload: bool,
    /// Whether it has begun to start the containers.
    #[serde(default)]
    pub provisioning_started: bool,
    /// Whether it holds the manifest.
    #[serde(default)]
    pub payload_received: bool,
    /// Absent before provisioning, and also when the provider cannot read its backend.
    pub provision_status: Option<ProvisionStatus>,
    /// What has gone wrong so far.
    #[serde(flatten)]
    pub record: FailureRecord,
}

/// The state of a lease's containers.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Provision {
    /// How far they have got.
    pub status: ProvisionStatus,
    /// What has gone wrong so far.
    #[serde(flatten)]
    pub record: FailureRecord,
}

/// A lease's failures and, once it is torn down, what is kept. The last failure can stand beside `ready`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FailureRecord {
    /// How many there have ever been.
    pub fail_count: u64,
    /// The last one's kind, such as `ContainerExited`.
    pub reason: Option<String>,
    /// The last one in words.
    pub message: Option<String>,
    /// How near a newer provider is to closing the lease.
    pub terminal_budget: Option<TerminalBudget>,
    /// Until when retained volumes are kept.
    pub retained_until: Option<Timestamp>,
    /// What a lease needs to be restored on those volumes.
    #[serde(deserialize_with = "nullable")]
    pub items: Vec<RetainedItem>,
    /// The provider's words on how to restore them.
    pub restore_hint: Option<String>,
}

/// One item of a lease whose volumes are retained.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RetainedItem {
    /// Its SKU.
    pub sku: String,
    /// How many.
    pub quantity: u64,
    /// Its service.
    pub service_name: Option<String>,
    /// The domain that it had.
    pub custom_domain: Option<String>,
}

/// A newer provider's count of failures in a row.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TerminalBudget {
    /// `retry` or `exhausted`.
    pub verdict: String,
    /// Failures since the last healthy run.
    pub consecutive_failures: u64,
}

/// Where a running lease can be reached.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Connection {
    /// The host for ports that are not HTTP. It may be a private address.
    pub host: String,
    /// The public name of the app as a whole.
    pub fqdn: Option<String>,
    /// Each service; a single manifest's is called `app`.
    #[serde(deserialize_with = "nullable")]
    pub services: IndexMap<String, ServiceConnection>,
    /// The same instances, without their services.
    #[serde(deserialize_with = "nullable")]
    pub instances: Vec<Instance>,
}

/// Where one service can be reached.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ServiceConnection {
    /// The name that a custom domain must point to.
    pub fqdn: Option<String>,
    /// Its containers.
    #[serde(deserialize_with = "nullable")]
    pub instances: Vec<Instance>,
}

/// One container.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Instance {
    /// Which replica it is.
    pub instance_index: u64,
    /// The engine's id for it.
    pub container_id: Option<String>,
    /// The image that it runs.
    pub image: Option<String>,
    /// `running`, or the engine's word for something else.
    pub status: Option<String>,
    /// Its public name.
    pub fqdn: Option<String>,
    /// Its published ports, by keys like `80/tcp`.
    #[serde(deserialize_with = "nullable")]
    pub ports: IndexMap<String, PortBinding>,
}

/// A published port.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PortBinding {
    /// The port on [`Connection::host`].
    pub host_port: u16,
    /// The address that it is bound to there, which is usually `0.0.0.0`.
    pub host_ip: Option<String>,
}

impl Instance {
    fn is_running(&self) -> bool {
        self.status.as_deref() == Some("running")
    }

    /// Each TCP port in the container, with its port on the host.
    fn tcp_ports(&self) -> impl Iterator<Item = (u16, u16)> {
        self.ports.iter().filter_map(|(key, binding)| {
            let port = Port::parse(key, false).filter(|port| port.protocol == Protocol::Tcp)?;
            Some((port.number, binding.host_port))
        })
    }
}

/// An address that a browser can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WebAddress {
    /// The service behind it.
    pub service: String,
    /// The container's port, where the address names one. A public name leads to the port that the manifest routes.
    pub port: Option<u16>,
    /// The address.
    pub url: String,
}

impl Connection {
    /// Each container with its service. The flat list repeats those of the services, so it counts only without them.
    fn containers(&self) -> Vec<(&str, &Instance)> {
        let mut containers = Vec::new();
        for (name, service) in &self.services {
            containers.extend(service.instances.iter().map(|instance| (name.as_str(), instance)));
        }
        if containers.is_empty() {
            containers.extend(self.instances.iter().map(|instance| (Service::SINGLE_NAME, instance)));
        }
        containers
    }

    /// The image of each container, as its manifest names it.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.containers().into_iter().filter_map(|(_, instance)| instance.image.as_deref())
    }

    /// Whether any container runs.
    pub fn has_running_container(&self) -> bool {
        self.containers().iter().any(|(_, instance)| instance.is_running())
    }

    /// The services with a container that has exited, or is otherwise known not to run. The names are safe to show.
    ///
    /// A provider goes on calling such an app ready until it notices.
    pub fn stopped_services(&self) -> Vec<String> {
        let mut stopped = IndexSet::new();
        for (service, instance) in self.containers() {
            if instance.status.as_deref().is_some_and(|status| !status.is_empty()) && !instance.is_running() {
                stopped.insert(clean(service));
            }
        }
        stopped.into_iter().collect()
    }

    /// `https://NAME/` for each running container; without any name, the host with each TCP port. No repeats.
    ///
    /// A provider names every container that has a TCP port, whatever it speaks there. One is left out if
    /// `is_wanted` holds for none of its ports. That gets the container's image, if the provider names it.
    ///
    /// A port on this machine's loopback has no proxy to add TLS, so it alone gets `http`.
    pub fn web_addresses(&self, is_wanted: impl Fn(Option<&str>, u16) -> bool) -> Vec<WebAddress> {
        let mut running = self.containers();
        running.retain(|(_, instance)| instance.is_running());
        let public_name = |instance: &Instance| host_name(instance.fqdn.as_deref()?);
        let has_ingress = running.iter().any(|(_, instance)| public_name(instance).is_some());
        let mut addresses = IndexMap::new();
        for (service, instance) in running {
            let mut add = |port, url: String| {
                addresses.entry(url.clone()).or_insert(WebAddress { service: service.to_owned(), port, url });
            };
            let mut web_ports = instance.tcp_ports().filter(|&(port, _)| is_wanted(instance.image.as_deref(), port));
            if let Some(name) = public_name(instance) {
                if web_ports.next().is_some() || instance.tcp_ports().next().is_none() {
                    add(None, format!("https://{name}/"));
                }
            } else if !has_ingress && let Some(host) = host_name(&self.host) {
                let scheme = if host == "127.0.0.1" { "http" } else { "https" };
                for (port, host_port) in web_ports.filter(|&(_, host_port)| host_port != 0) {
                    add(Some(port), format!("{scheme}://{host}:{host_port}/"));
                }
            }
        }
        addresses.into_values().collect()
    }

    /// Every [web address](Connection::web_addresses), whatever its port.
    pub fn urls(&self) -> Vec<String> {
        self.web_addresses(|_, _| true).into_iter().map(|address| address.url).collect()
    }

    /// The image that a service's containers run, if the provider names it.
    pub fn image_of(&self, service: &str) -> Option<&str> {
        self.containers().into_iter().find(|(name, _)| *name == service)?.1.image.as_deref()
    }

    /// The name that a custom domain of this service must be a CNAME to.
    pub fn dns_target(&self, service: &str) -> Option<String> {
        host_name(self.services.get(service)?.fqdn.as_deref()?)
    }

    /// Each published port of a running instance, as service, port key and `host:port`.
    pub fn published_ports(&self) -> Vec<(String, String, String)> {
        let Some(host) = host_name(&self.host) else { return Vec::new() };
        let mut published = Vec::new();
        for (name, service) in &self.services {
            let running = service.instances.iter().filter(|instance| instance.is_running());
            for (key, port) in running.flat_map(|instance| &instance.ports) {
                published.push((clean(name), clean(key), format!("{host}:{}", port.host_port)));
            }
        }
        published
    }
}

/// `text` as it goes in a URL, if it is a host name or address and nothing more.
fn host_name(text: &str) -> Option<String> {
    if let Ok(address) = text.parse::<std::net::Ipv6Addr>() {
        return Some(format!("[{address}]"));
    }
    let label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (text.len() <= 253 && text.split('.').all(label)).then(|| text.to_ascii_lowercase())
}

/// One version of a lease's manifest. A restart adds one too.
#[derive(Clone, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// Its number, from 1.
    pub version: u64,
    /// `deploying`, `active`, `superseded` or `failed`.
    pub status: String,
    /// When it was made.
    pub created_at: Option<Timestamp>,
    /// Why it failed.
    pub reason: Option<String>,
    /// The same in words.
    pub message: Option<String>,
    manifest: Option<String>,
}

impl Release {
    /// The manifest, environment values included.
    pub fn manifest(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.manifest.as_ref()?).ok()
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Release").field("version", &self.version).field("status", &self.status).finish_non_exhaustive()
    }
}

/// A provider's opinion of itself.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// `healthy`, `degraded` or `unhealthy`.
    pub status: String,
    /// The id that it has for itself.
    pub provider_uuid: Option<String>,
    /// Its parts, such as `chain` and `backend:docker`.
    #[serde(default, deserialize_with = "nullable")]
    pub checks: IndexMap<String, HealthCheck>,
}

/// One part of a provider.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct HealthCheck {
    /// `healthy` or `unhealthy`.
    pub status: String,
}

impl Health {
    /// The version that this reply points to. No route names one, but only v0.14 has this check.
    pub fn policy(&self) -> FredPolicy {
        if self.checks.contains_key("placement_inventory") { FredPolicy::Pr240 } else { FredPolicy::V0_13 }
    }

    /// Whether it has backends and none of them works, so that it can start nothing.
    pub fn has_no_working_backend(&self) -> bool {
        let mut backends = self.checks.iter().filter(|(name, _)| name.starts_with("backend:")).peekable();
        backends.peek().is_some() && backends.all(|(_, check)| check.status != "healthy")
    }

    /// What is wrong, as safe text, or `None` if it is healthy.
    pub fn complaint(&self) -> Option<String> {
        let failing = self.checks.iter().filter(|(_, check)| check.status != "healthy").take(8);
        let failing: Vec<_> = failing.map(|(name, _)| clean(name)).collect();
        let parts = if failing.is_empty() { String::new() } else { format!(" ({})", failing.join(", ")) };
        (self.status != "healthy").then(|| format!("{}{parts}", clean(&self.status)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn urls(connection: serde_json::Value) -> Vec<String> {
        Connection::deserialize(connection).unwrap().urls()
    }

    #[test]
    fn only_running_instances_with_plain_names_become_urls() {
        let instances = ["a.test", "A.test", "evil.test/\u{1b}[2J", "me@evil.test"]
            .map(|fqdn| json!({"status": "running", "fqdn": fqdn}));
        let stopped = json!({"instances": [{"status": "exited", "fqdn": "b.test"}]});
        assert_eq!(urls(json!({"instances": instances})), ["https://a.test/"]);
        assert_eq!(urls(json!({"services": {"a": {"instances": instances}, "b": stopped}})), ["https://a.test/"]);
    }

    #[test]
    fn without_names_the_host_and_tcp_ports_are_used() {
        let ports = json!({"80/tcp": {"host_ip": "0.0.0.0", "host_port": 4000}, "53/udp": {"host_port": 4001}});
        let services = json!({"app": {"instances": [{"status": "running", "ports": ports}]}});
        assert_eq!(urls(json!({"host": "h.test", "instances": null, "services": services})), ["https://h.test:4000/"]);
        assert_eq!(urls(json!({"host": "127.0.0.1", "services": services})), ["http://127.0.0.1:4000/"]);
    }
}
