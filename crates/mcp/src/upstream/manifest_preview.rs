//! `build_manifest_preview`, the one tool that needs no network.

use purser_operations::{Declaration, Failure, argument_schema, read_arguments};
use purser_protocol::{
    MetaHash,
    manifest::{self, FredPolicy},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    READING, Reply, Translation, lenient_spec,
    records::{Record, without_nulls},
};
use crate::{Tool, ToolCall, result_schema::result_schema};

pub(super) fn tool() -> Tool {
    Tool {
        declaration: &Declaration {
            name: "build_manifest_preview",
            title: "Preview a manifest",
            description: "Builds the manifest (the JSON that a provider runs) from an app's fields, or takes a \
                finished one, and checks it by the default provider rules. It needs no network. The answer repeats \
                the `env` given.",
            ..READING
        },
        translation: Some(Translation::default()),
        input_schema: argument_schema::<BuildManifestPreview>,
        output_schema: result_schema::<Preview>,
        read: |arguments| Ok(ToolCall::Answered(Reply::bare(preview(read_arguments(arguments)?)?).into())),
    }
}

#[derive(Deserialize, JsonSchema)]
struct BuildManifestPreview {
    /// A finished manifest, as JSON text, in place of all other arguments.
    manifest: Option<String>,
    #[serde(flatten)]
    fields: SpecFields,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct SpecFields {
    /// The image of a one-container app.
    image: Option<String>,
    /// The TCP port that `image` listens on.
    #[schemars(range(min = 1))]
    port: Option<u16>,
    /// Environment variables.
    env: Option<Record>,
    /// Replaces the image's ENTRYPOINT.
    command: Option<Vec<String>>,
    /// Replaces the image's CMD.
    args: Option<Vec<String>>,
    /// The user to run as.
    user: Option<String>,
    /// Folders to keep in memory.
    tmpfs: Option<Vec<String>>,
    /// As in Docker Compose.
    health_check: Option<Record>,
    /// Such as 30s.
    stop_grace_period: Option<String>,
    /// Whether to run an init process.
    init: Option<bool>,
    /// Ports that only the user's own apps can reach.
    expose: Option<Vec<String>>,
    /// Container labels.
    labels: Option<Record>,
    /// Services to wait for, each with a `condition`.
    depends_on: Option<Record>,
    /// Named containers, in place of `image` and `port`.
    services: Option<Record>,
}

#[derive(Serialize, JsonSchema)]
struct Preview {
    manifest_json: String,
    format: &'static str,
    manifest: Record,
    meta_hash_hex: MetaHash,
    validation: Validation,
}

#[derive(Serialize, JsonSchema)]
struct Validation {
    valid: bool,
    errors: Vec<String>,
}

fn preview(arguments: BuildManifestPreview) -> Result<Preview, Failure> {
    let mut fields = without_nulls(json!(arguments.fields));
    let manifest_json = match arguments.manifest {
        Some(text) if fields.is_empty() => text,
        Some(_) => {
            return Err(Failure::bad_input("`manifest` stands in place of the other arguments").hint("give it alone"));
        }
        None => {
            // A spec must have a size, which is no part of its manifest.
            fields.insert("size".to_owned(), "any".into());
            lenient_spec::read(fields.into())?.0.manifest_json(None)
        }
    };
    let manifest: Record = serde_json::from_str(&manifest_json)
        .map_err(|_| Failure::bad_input("`manifest` must be the JSON text of an object"))?;
    let problems = manifest::validate(manifest_json.as_bytes(), FredPolicy::default());
    let errors: Vec<_> = problems.iter().map(ToString::to_string).collect();
    Ok(Preview {
        format: if manifest.contains_key("services") { "stack" } else { "single" },
        meta_hash_hex: MetaHash::of(manifest_json.as_bytes()),
        validation: Validation { valid: errors.is_empty(), errors },
        manifest,
        manifest_json,
    })
}
