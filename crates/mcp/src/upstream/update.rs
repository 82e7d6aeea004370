//! `update_app`.

use purser_operations::{Context, Declaration, Effect, Failure, Operation, operations::Up, text::Screen};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reply, UpstreamTool, app_reference::AppReference, maintenance::READY, records::Record};

/// The fields whose keys are merged. Any other is taken whole from the new manifest, or else from the existing one.
const MERGED_MAPS: [&str; 3] = ["env", "ports", "labels"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct UpdateApp {
    lease_uuid: AppReference,
    /// The new manifest, as JSON text. build_manifest_preview makes one.
    manifest: String,
    /// An earlier manifest, as JSON text, which supplies the fields, variables, ports and labels that the new one lacks.
    existing_manifest: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Updated {
    lease_uuid: LeaseUuid,
    status: &'static str,
}

impl UpstreamTool for UpdateApp {
    const DECLARATION: &Declaration = &Declaration {
        name: "update_app",
        title: "Give an app a new manifest",
        description: "Replaces the manifest of a deployed app, on the same lease and with the same services, and waits \
            until it runs. There is no fee, the user is asked first, and a failed update is undone. For an app that \
            `up` deployed, call `up` again instead.",
        effect: Effect::Changes { spends: false, destroys: true, is_idempotent: false },
        ..*Up::DECLARATION
    };

    type Output = Updated;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let manifest = match &self.existing_manifest {
            Some(existing) => merged(object("manifest", &self.manifest)?, object("existing_manifest", existing)?)?,
            None => self.manifest.clone(),
        };
        let lease_uuid = self.lease_uuid.find(context).await?;
        let released =
            context.purser.update_with_manifest(lease_uuid, &manifest, &context.hooks(), &context.options).await?;
        let mut screen = Screen::default();
        screen.data(format!("The app is updated, and runs as release {}.", released.release));
        released.result.warnings.iter().for_each(|warning| screen.warn(warning));
        Ok(Reply { result: Updated { lease_uuid, status: READY }, screen, links: Vec::new() })
    }

    fn headline(&self) -> String {
        self.lease_uuid.headline_with("Update")
    }
}

/// The parser's message could quote a variable's value.
fn object(argument: &str, text: &str) -> Result<Record, Failure> {
    serde_json::from_str(text)
        .map_err(|_| Failure::bad_input(format!("`{argument}` must be the JSON text of an object")))
}

fn merged(mut new: Record, existing: Record) -> Result<String, Failure> {
    match (new.get_mut("services").and_then(Value::as_object_mut), existing.get("services")) {
        (Some(services), Some(earlier)) => {
            for (name, service) in services {
                if let (Some(service), Some(earlier)) = (service.as_object_mut(), earlier[name].as_object()) {
                    fill_in(service, earlier);
                }
            }
        }
        (None, None) => fill_in(&mut new, &existing),
        _ => {
            return Err(Failure::bad_input("only one of `manifest` and `existing_manifest` has `services`")
                .hint("give both in one form, or leave `existing_manifest` out"));
        }
    }
    Ok(Value::Object(new).to_string())
}

fn fill_in(service: &mut Record, earlier: &Record) {
    for (field, value) in earlier {
        let present = service.entry(field).or_insert_with(|| value.clone());
        if MERGED_MAPS.contains(&field.as_str())
            && let (Some(entries), Some(earlier_entries)) = (present.as_object_mut(), value.as_object())
        {
            *entries = earlier_entries.clone().into_iter().chain(std::mem::take(entries)).collect();
        }
    }
}
