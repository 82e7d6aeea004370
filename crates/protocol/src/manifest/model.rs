//! A manifest that has passed the rules.

use std::{collections::HashSet, fmt, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Problem, child_path};

/// What a provider runs for one lease.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// How it was written.
    pub format: Format,
    /// The services in the order written. A single manifest has one, named `app`.
    pub services: Vec<Service>,
}

impl Manifest {
    /// The most containers that one lease may run.
    pub const MAX_REPLICAS: u64 = 1024;

    /// The service of this name.
    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.name == name)
    }

    /// Why a lease with these items cannot run this manifest; nothing if it can.
    ///
    /// An item is its service name, empty if it has none, and its quantity.
    pub fn check_items<'a>(&self, items: impl IntoIterator<Item = (&'a str, u64)>) -> Vec<Problem> {
        let items: Vec<_> = items.into_iter().collect();
        if items.len() > 1 && items.iter().any(|(name, _)| name.is_empty()) {
            return vec![Problem::new("", "a lease of several items must name a service in each")];
        }
        let mut problems = Vec::new();
        if items.iter().fold(0, |sum: u64, (_, quantity)| sum.saturating_add(*quantity)) > Self::MAX_REPLICAS {
            problems.push(Problem::new("", format!("a lease runs at most {} containers", Self::MAX_REPLICAS)));
        }
        let mut leased = HashSet::new();
        for (name, _) in items {
            let name = if name.is_empty() { Service::SINGLE_NAME } else { name };
            if !leased.insert(name) {
                problems.push(Problem::new(child_path("services", name), "the lease has two items for this service"));
            } else if self.service(name).is_none() {
                let message = "the lease has an item for this service, which the manifest lacks";
                problems.push(Problem::new(child_path("services", name), message));
            }
        }
        for service in self.services.iter().filter(|service| !leased.contains(service.name.as_str())) {
            problems
                .push(Problem::new(child_path("services", &service.name), "the lease has no item for this service"));
        }
        problems
    }
}

/// The two ways to write a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// One service's fields at the top level.
    Single,
    /// Named services under `services`.
    Stack,
}

impl Format {
    /// `single` or `stack`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Stack => "stack",
        }
    }
}

/// One service. Its `Debug` form leaves out whatever may hold a secret.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Service {
    /// The name by which the other services reach it.
    pub name: String,
    /// The image as written. It parses as an [`ImageRef`](super::ImageRef).
    pub image: String,
    /// The published ports.
    pub ports: Vec<Port>,
    /// Environment variables.
    pub env: IndexMap<String, String>,
    /// Replaces the image's `ENTRYPOINT` unless empty.
    pub command: Vec<String>,
    /// Replaces the image's `CMD` unless empty.
    pub args: Vec<String>,
    /// Who runs it, if not the image's user.
    pub user: Option<String>,
    /// Folders kept in memory.
    pub tmpfs: Vec<String>,
    /// The manifest's own health check.
    pub health_check: Option<HealthCheck>,
    /// How long it is given to stop.
    pub stop_grace_period: Option<Duration>,
    /// Whether an init process runs first.
    pub init: bool,
    /// Ports for the other services only, as written.
    pub expose: Vec<String>,
    /// Container labels.
    pub labels: IndexMap<String, String>,
    /// The services that it waits for, each with `service_started` or `service_healthy`.
    pub depends_on: IndexMap<String, String>,
}

impl Service {
    /// What Fred calls the service of a single manifest.
    pub const SINGLE_NAME: &str = "app";

    /// The port that Fred routes HTTPS to.
    pub fn ingress_port(&self) -> Option<&Port> {
        Port::routed(&self.ports)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, image, ports, .. } = self;
        f.debug_struct("Service")
            .field("name", name)
            .field("image", image)
            .field("ports", ports)
            .finish_non_exhaustive()
    }
}

/// A published port.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its key as written, such as `80/tcp`.
    pub key: String,
    /// The port inside the container.
    pub number: u16,
    /// Its protocol.
    pub protocol: Protocol,
    /// Whether it is marked `ingress`.
    pub ingress: bool,
}

impl Port {
    /// The port that a key such as `80/tcp` names.
    pub fn parse(key: &str, ingress: bool) -> Option<Self> {
        let (number, protocol) = key.split_once('/')?;
        let protocol =
            [Protocol::Tcp, Protocol::Udp].into_iter().find(|p| protocol.eq_ignore_ascii_case(p.as_str()))?;
        Some(Self { key: key.to_owned(), number: port_number(number)?, protocol, ingress })
    }

    /// The TCP port that Fred routes HTTPS to: the marked one, else 80, else 8080, else the lowest.
    pub fn routed(ports: &[Self]) -> Option<&Self> {
        let tcp = ports.iter().filter(|port| port.protocol == Protocol::Tcp);
        tcp.min_by_key(|port| (!port.ingress, port.number != 80, port.number != 8080, port.number))
    }
}

/// Like Fred, `str::parse` takes a plus sign and leading zeros.
pub(super) fn port_number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|number| *number != 0)
}

/// A port's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
}

impl Protocol {
    /// `tcp` or `udp`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

/// A health check. Zero stands for the engine's default; Fred v0.13 lets negative timings through.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthCheck {
    /// `NONE`, or `CMD` or `CMD-SHELL` and what to run.
    pub test: Vec<String>,
    /// The time between runs.
    pub interval_nanos: i64,
    /// The time that one run may take.
    pub timeout_nanos: i64,
    /// How many failures in a row make the service unhealthy.
    pub retries: i64,
    /// The time after starting in which failures do not count.
    pub start_period_nanos: i64,
}

impl HealthCheck {
    /// Whether it runs anything.
    pub fn is_active(&self) -> bool {
        self.test.first().is_some_and(|kind| kind != "NONE")
    }
}
