//! A provider's answers in the shapes that the TypeScript servers give them. Its text is cleaned here.

use purser_protocol::{
    provider::{Connection, FailureRecord, Instance, LeaseStatus, PortBinding, RetainedItem},
    text::{clean, clean_to},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::records::{Record, record, sentence, state_number, without_nulls};

#[derive(Serialize, JsonSchema)]
pub(super) struct LastFailure {
    /// Upstream's schema allows any number here, and ours may not allow less.
    #[schemars(with = "f64")]
    fail_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retained_until: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restore_hint: Option<String>,
}

impl LastFailure {
    pub(super) fn of(record: &FailureRecord) -> Self {
        let item = |item: &RetainedItem| {
            without_nulls(json!({
                "sku": clean(&item.sku),
                "quantity": item.quantity,
                "service_name": sentence(&item.service_name),
                "custom_domain": sentence(&item.custom_domain),
            }))
        };
        Self {
            fail_count: record.fail_count,
            reason: sentence(&record.reason),
            message: sentence(&record.message),
            retained_until: record.retained_until.map(|time| time.to_string()),
            items: record.items.iter().map(item).collect(),
            restore_hint: sentence(&record.restore_hint),
        }
    }
}

/// A lease as its provider sees it.
pub(super) fn status(status: &LeaseStatus) -> Record {
    let mut shown = without_nulls(json!({
        "lease_uuid": sentence(&status.lease_uuid),
        "tenant": sentence(&status.tenant),
        "provider_uuid": sentence(&status.provider_uuid),
        "state": state_number(status.state),
        "requires_payload": status.requires_payload,
        "meta_hash_hex": sentence(&status.meta_hash_hex),
        "payload_received": status.payload_received,
        "provisioning_started": status.provisioning_started,
        "provision_status": status.provision_status.as_ref().map(ToString::to_string),
    }));
    shown.extend(record(json!(LastFailure::of(&status.record))));
    shown
}

pub(super) fn connection(connection: &Connection, urls: &[String]) -> Record {
    let instances = |instances: &[Instance]| instances.iter().map(instance).collect::<Vec<_>>();
    let services = connection.services.iter().map(|(name, service)| {
        let shown = json!({"fqdn": sentence(&service.fqdn), "instances": instances(&service.instances)});
        (clean(name), without_nulls(shown).into())
    });
    without_nulls(json!({
        "host": clean_to(&connection.host, 253),
        "fqdn": sentence(&connection.fqdn),
        "urls": urls,
        "instances": instances(&connection.instances),
        "services": services.collect::<Record>(),
    }))
}

fn instance(instance: &Instance) -> Record {
    let binding =
        |bound: &PortBinding| without_nulls(json!({"host_ip": sentence(&bound.host_ip), "host_port": bound.host_port}));
    let ports = instance.ports.iter().map(|(port, bound)| (clean(port), binding(bound).into()));
    without_nulls(json!({
        "instance_index": instance.instance_index,
        "container_id": sentence(&instance.container_id),
        "image": sentence(&instance.image),
        "status": instance.status.as_deref().map(clean),
        "fqdn": sentence(&instance.fqdn),
        "ports": ports.collect::<Record>(),
    }))
}
