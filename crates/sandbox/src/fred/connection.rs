//! Where an app's containers can be reached.

use purser_protocol::{manifest::Service, proto::billing::Lease};
use serde_json::{Map, Value, json};

use super::{
    containers::image,
    reports::{about, object},
    routes::{Reply, not_provisioned},
    run::{Container, LOOPBACK},
    workload::Workload,
};
use crate::{chain::sha256, world::World};

impl World<'_> {
    pub(super) fn connection(&self, lease: &Lease) -> Reply {
        let workload = self.workload(&lease.uuid);
        let manifest = workload.adopted_manifest().filter(|_| workload.is_ready()).ok_or_else(not_provisioned)?;
        let (mut all, mut services) = (Vec::new(), Map::new());
        let run = self.run(&lease.uuid);
        let app = self.app(lease, &manifest);
        for (service, count) in &app.services {
            let simulated = |index| self.instance(lease, &workload, service, index, *count > 1);
            let instances: Vec<_> = match &run {
                Some(run) => run.containers.iter().filter_map(|container| real_instance(service, container)).collect(),
                None => app.replicas(service, *count).map(simulated).collect(),
            };
            if instances.is_empty() {
                continue;
            }
            services.insert(
                service.name.clone(),
                object([("fqdn", first_name(&instances)), ("instances", json!(instances))]),
            );
            all.extend(instances);
        }
        let host = json!(if run.is_some() { LOOPBACK } else { self.fred_of(lease).domain() });
        let fields =
            [("host", host), ("fqdn", first_name(&all)), ("instances", all.into()), ("services", services.into())];
        Ok(about(lease, [("connection", object(fields))]))
    }

    fn instance(&self, lease: &Lease, workload: &Workload, service: &Service, index: u64, replicated: bool) -> Value {
        let place = format!("{}/{}/{index}", lease.uuid, service.name);
        // Ids and host ports change whenever the containers are made anew.
        let noise = |of: &str| sha256(format!("{place}/{}/{}/{of}", workload.started_at, workload.releases_made()));
        let fqdn = service.ingress_port().map(|_| {
            let hash = &hex::encode(sha256(&place))[..7];
            let suffix = if replicated { format!("-{index}-{hash}") } else { format!("-{hash}") };
            let name = service.name[..service.name.len().min(63 - suffix.len())].trim_end_matches('-');
            format!("{name}{suffix}.{}", self.fred_of(lease).domain())
        });
        let ports = service.ports.iter().map(|port| {
            let key = format!("{}/{}", port.number, port.protocol.as_str());
            let [high, low, ..] = noise(&key);
            (key, json!({"host_ip": "0.0.0.0", "host_port": 32_768 + u16::from_be_bytes([high, low]) % 28_000}))
        });
        object([
            ("instance_index", json!(index)),
            ("container_id", json!(hex::encode(&noise("id")[..6]))),
            ("image", json!(image(service).map(|image| image.to_string()))),
            ("status", json!(if workload.running.is_some() { "running" } else { "exited" })),
            ("fqdn", json!(fqdn)),
            ("ports", if service.ports.is_empty() { Value::Null } else { ports.collect() }),
        ])
    }
}

/// As a provider without ingress describes it: with ports and no name.
fn real_instance(service: &Service, container: &Container) -> Option<Value> {
    let ports = container.ports.iter().map(|(key, port)| (key, json!({"host_ip": LOOPBACK, "host_port": port})));
    (container.service == service.name).then(|| {
        object([
            ("instance_index", json!(container.index)),
            ("container_id", json!(container.id.chars().take(12).collect::<String>())),
            ("image", json!(image(service).map(|image| image.to_string()))),
            ("status", json!("running")),
            ("ports", if container.ports.is_empty() { Value::Null } else { ports.collect() }),
        ])
    })
}

fn first_name(instances: &[Value]) -> Value {
    instances.first().map(|instance| instance["fqdn"].clone()).unwrap_or_default()
}
