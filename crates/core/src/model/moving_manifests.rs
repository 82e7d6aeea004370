//! The manifests of a move's steps. Each is made from what the leases run, with neither files nor a registry.

use std::collections::BTreeMap;

use purser_protocol::LeaseUuid;
use serde_json::{Value, json};

use super::{
    AppValues, BackupSnapshot, IMAGE_LABEL,
    advice::Advice,
    error::Error,
    launcher::{SnapshotSource, backed_up_volumes, edit_launched_manifest, services_in, services_with_launcher},
    moving::{Arrival, MoveMark, Volumes, remove_move_mark, replaced_services, tag_of_move_to},
};

/// What a new lease runs until its app starts. Each of `snapshots` fills the volumes of its service.
pub(crate) fn manifest_awaiting_data(
    manifest: &[u8],
    arrival: &Arrival,
    snapshots: &[BackupSnapshot],
) -> Result<String, Error> {
    let held = edit(manifest, |name, service| {
        let snapshot = snapshots.iter().find(|snapshot| snapshot.service == name);
        service["held"] = true.into();
        service["restore"] = json!(snapshot.map(SnapshotSource::of));
    })?;
    Ok(MoveMark::Arrival(arrival.clone()).added_to(held))
}

/// What a new lease runs to take cold snapshots of `volumes`, after its start has failed.
pub(crate) fn manifest_saving_failed_start(
    manifest: &[u8],
    arrival: &Arrival,
    volumes: &Volumes,
    tag: &str,
) -> Result<String, Error> {
    let held = edit(manifest, |name, service| {
        service["held"] = true.into();
        service["snapshot_as"] = json!(volumes.contains_key(name).then_some(tag));
    })?;
    Ok(MoveMark::Arrival(arrival.clone()).added_to(held))
}

/// The manifest as it is outside a move. Services that await the app's address stay held.
pub(crate) fn manifest_without_move(manifest: &[u8]) -> Result<String, Error> {
    if MoveMark::of(manifest).is_none() {
        return Ok(String::from_utf8_lossy(manifest).into_owned());
    }
    let values = AppValues::of(manifest)?;
    let mut replaced = replaced_services(manifest);
    let mut document = parsed(manifest)?;
    for (name, service) in services_in(&mut document) {
        if let Some(own) = replaced.remove(&name) {
            *service = own;
        }
    }
    edit(document.to_string().as_bytes(), |name, service| service["held"] = values.held.contains(name).into())
}

/// What the old lease runs while its data goes to `successor`, whose manifest is `new`.
///
/// Every service is held, since on Fred v0.13 a name leads to the services of both leases. One that cannot do its part,
/// as when the backup comes with this very change, runs the successor's held container on its own volumes.
///
/// Each of the snapshots in `returning` takes the place of its service's data.
pub(crate) fn manifest_held_for(
    successor: LeaseUuid,
    old: &[u8],
    new: &[u8],
    volumes: &Volumes,
    returning: &[BackupSnapshot],
) -> Result<String, Error> {
    let hold = |name: &str, service: &mut Value| {
        let snapshot = returning.iter().find(|snapshot| snapshot.service == name);
        service["restore"] = json!(snapshot.map(SnapshotSource::of));
        service["held"] = true.into();
        service["snapshot_as"] = json!(volumes.contains_key(name).then(|| tag_of_move_to(successor)));
    };
    let stand_ins = |hold: &dyn Fn(&str, &mut Value)| {
        let held = edit(new, |name, service| {
            hold(name, service);
            service["depends_on"] = Value::Null;
            service["files"] = Value::Null;
        })?;
        let mut document = parsed(held.as_bytes())?;
        let services = services_in(&mut document).into_iter().map(|(name, service)| (name, service.take()));
        Ok::<BTreeMap<_, _>, Error>(services.collect())
    };
    let namesakes = stand_ins(&hold)?;
    let idle = stand_ins(&|_, service| service["held"] = true.into())?;

    let has_same_repository = AppValues::of(old)?.repository() == AppValues::of(new)?.repository();
    let backed_up = if has_same_repository { backed_up_volumes(old) } else { Volumes::new() };
    let with_launcher = services_with_launcher(old);
    let mut needs_stand_in = Vec::new();
    for (name, _) in services_in(&mut parsed(old)?) {
        let is_backed_up = |path: &String| backed_up.get(&name).is_some_and(|paths| paths.contains(path));
        if !with_launcher.contains(&name) || !volumes.get(&name).into_iter().flatten().all(is_backed_up) {
            needs_stand_in.push(name);
        }
    }
    let own = edit(old, |name, service| {
        if !needs_stand_in.iter().any(|other| other == name) {
            hold(name, service);
        }
    })?;
    let mut document = parsed(own.as_bytes())?;
    let mut replaced = BTreeMap::new();
    for (name, service) in services_in(&mut document).into_iter().filter(|(name, _)| needs_stand_in.contains(name)) {
        let stand_in = namesakes.get(&name).or(idle.values().next()).ok_or_else(uneditable)?;
        let was = std::mem::replace(service, stand_in.clone());
        let image_record = stand_in["labels"].get(IMAGE_LABEL).map(|record| (IMAGE_LABEL.to_owned(), record.clone()));
        let mut labels = was["labels"].as_object().cloned().unwrap_or_default();
        labels.shift_remove(IMAGE_LABEL);
        labels.extend(image_record);
        service["labels"] = labels.into();
        service["ports"] = was.get("ports").cloned().unwrap_or_else(|| json!({}));
        replaced.insert(name, was);
    }
    Ok(MoveMark::HeldFor(successor).added_with(document.to_string(), replaced))
}

/// Edits each service, which first loses its mark and its task.
fn edit(manifest: &[u8], mut change: impl FnMut(&str, &mut Value)) -> Result<String, Error> {
    let edited = edit_launched_manifest(manifest, |name, service| {
        remove_move_mark(service);
        service["snapshot_as"] = Value::Null;
        service["restore"] = Value::Null;
        change(name, service);
    });
    edited.ok_or_else(uneditable)
}

fn parsed(manifest: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(manifest).map_err(|_| uneditable())
}

fn uneditable() -> Error {
    Error::invalid("the app was last changed by another client, so its services cannot be held")
        .hint("deploy the app from its files, and then try again")
        .advise(Advice::Deploy)
}
