//! A plan's list of what comes, changes and goes.

use purser_core::{Difference, Plan, PlannedPort, PlannedService, Sign, Subject};

use crate::text::{Screen, Tone};

struct Change {
    sign: Sign,
    service: String,
    subject: String,
    value: String,
}

pub(super) fn add(screen: &mut Screen, plan: &Plan) {
    let is_first_deploy = plan.previous_cost_per_month.is_none();
    let changes: Vec<_> = match is_first_deploy {
        true => plan.services.iter().flat_map(new_service).collect(),
        false => plan.differences.chunk_by(share_a_line).flat_map(|group| of_differences(group, plan)).collect(),
    };
    let widest = |part: fn(&Change) -> &str| changes.iter().map(|change| part(change).len()).max().unwrap_or_default();
    let service_width = widest(|change| &change.service);
    let subject_width = widest(|change| &change.subject);
    for Change { sign, service, subject, value } in &changes {
        let tone = match sign {
            Sign::Added => Tone::Added,
            Sign::Removed => Tone::Removed,
            _ => Tone::Changed,
        };
        screen.row(tone, format!("  {sign} {service:service_width$}  {subject:subject_width$}  "), value);
    }
}

fn new_service(service: &PlannedService) -> Vec<Change> {
    let added = |subject: &str, value: String| Change {
        sign: Sign::Added,
        service: service.name.clone(),
        subject: subject.to_owned(),
        value,
    };
    let size = match service.replicas {
        1 => service.size.clone(),
        replicas => format!("{replicas} x {}", service.size),
    };
    let mut changes = vec![added("image", format!("{} on {size}", service.image))];
    changes.extend(service.ports.iter().map(|port| added("port", describe_public_port(port))));
    changes.extend(service.domain.clone().map(|domain| added("domain", domain)));
    changes.extend(service.files.iter().map(|path| added("file", path.clone())));
    if !service.data_folders.is_empty() {
        changes.push(added("data", service.data_folders.join(", ")));
    }
    changes
}

fn describe_public_port(PlannedPort { port, protocol, is_https, .. }: &PlannedPort) -> String {
    match is_https {
        true => format!("{port} is public: HTTPS, and also a plain TCP port"),
        false => format!("{port} is public: a plain {} port", protocol.to_uppercase()),
    }
}

/// Neighbours that differ only in their keys, such as several new variables of one service.
fn share_a_line(one: &Difference, next: &Difference) -> bool {
    let is_only_a_key =
        one.before.is_none() && one.after.is_none() && !matches!(one.subject, Subject::Build | Subject::Port);
    is_only_a_key && one.sign == next.sign && one.service == next.service && one.subject == next.subject
}

fn of_differences(group: &[Difference], plan: &Plan) -> Vec<Change> {
    let Some(Difference { sign, service, subject, before, after, .. }) = group.first() else { return Vec::new() };
    let planned = plan.services.iter().find(|planned| Some(&planned.name) == service.as_ref());
    if let (Sign::Added, Subject::Service, Some(planned)) = (sign, subject, planned) {
        return new_service(planned);
    }
    let keys = group.iter().filter_map(|difference| difference.key.as_deref()).collect::<Vec<_>>().join(", ");
    let values = match (before, after) {
        (Some(before), Some(after)) => format!("{before} -> {after}"),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) if *subject == Subject::Build => "is pulled again".to_owned(),
        (None, None) => String::new(),
    };
    let value = format!("{keys} {values}").trim().to_owned();
    vec![Change { sign: *sign, service: service.clone().unwrap_or_default(), subject: subject.to_string(), value }]
}
