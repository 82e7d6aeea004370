//! Changing a value in a manifest that runs, with neither the project's files nor a registry at hand.

use std::collections::BTreeMap;

use purser_protocol::manifest::build_single;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    carried_files::files_in,
    fitting::{Fitting, ImageFit, ServiceLaunch},
    wishes::{Wishes, is_launcher_variable},
    wrapping::{replaced_in, services_in, unwrapped},
};

/// Gives `edit` each service by name, in the form of a spec's, with its wishes `held`, `snapshot_as` and `restore`.
///
/// `None` if the manifest cannot be read, or if the edit needs the launcher in a service that has none. The paths of
/// files and volumes must stay as they are.
pub(crate) fn edit_launched_manifest(manifest: &[u8], mut edit: impl FnMut(&str, &mut Value)) -> Option<String> {
    let mut running: Value = serde_json::from_slice(manifest).ok()?;
    let running: BTreeMap<_, _> = services_in(&mut running).into_iter().collect();
    let mut document: Value = serde_json::from_slice(&unwrapped(manifest)).ok()?;
    let before = ServiceLaunch::all(&document.to_string());
    for (name, service) in services_in(&mut document) {
        let own = &before.iter().find(|launch| launch.service.name == name)?.service;
        let Wishes { working_dir, job, jobs, supervise, held, snapshot_as, restore, .. } = Wishes::of(own);
        if let Some(env) = service.get_mut("env").and_then(Value::as_object_mut) {
            env.retain(|name, _| !is_launcher_variable(name));
        }
        let keys = json!({"files": files_in(&own.env)?, "working_dir": working_dir, "job": job, "jobs": jobs, "supervise": supervise, "held": held, "snapshot_as": snapshot_as, "restore": restore});
        service.as_object_mut()?.extend(keys.as_object()?.clone());
        edit(&name, service);
        let is_held = service["held"] == true;
        Wishes::write_into(service, is_held);
        *service = serde_json::from_str(&build_single(service.as_object()?)).ok()?;
    }
    let after = ServiceLaunch::all(&document.to_string());
    for (name, service) in services_in(&mut document) {
        let launch = after.iter().find(|launch| launch.service.name == name)?.clone();
        let was = running.get(&name)?;
        match replaced_in(was) {
            Some(replaced) => {
                let fit = ImageFit::deserialize(&replaced["fit"]).ok()?;
                let fitting = Fitting { launch, fit, digest: None, derivation: None };
                fitting.wrap(service, was["image"].as_str()?, replaced["derivation"].as_str());
            }
            // The image's own working folder needs no launcher.
            None if !launch.wishes.held => {}
            None => return None,
        }
    }
    Some(document.to_string())
}
