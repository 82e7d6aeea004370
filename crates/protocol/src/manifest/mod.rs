//! Building and checking the manifests that Fred runs.
//!
//! Fred accepts any upload whose hash matches and later rejects the lease without saying why, after the
//! fee is paid. So its rules are repeated here, where a fault can still be explained.

mod build;
mod decode;
mod dependencies;
mod domain;
mod duration;
mod image;
mod json;
pub mod launcher;
mod model;
mod path;
mod policy;
mod problem;
mod rules;

pub use build::{SERVICE_FIELDS, build_single, build_stack};
pub use domain::{Domain, is_dns_label};
pub use duration::parse_duration;
pub use image::ImageRef;
pub use model::{Format, HealthCheck, Manifest, Port, Protocol, Service};
pub use path::{clean_path, path_segments};
pub use policy::{FredCompatibility, FredPolicy};
pub use problem::{InvalidValue, Problem, child_path, shown_key};

use decode::Spelling;
use json::Json;
use problem::{Complaint, Report};

/// The largest manifest that a provider takes by default.
pub const MAX_BYTES: usize = 1 << 20;

/// The largest manifest that fits in an update, where it travels as base64.
pub const MAX_UPDATE_BYTES: usize = 786_420;

/// Every reason why a provider under `policy` would refuse these bytes; none if it would run them.
///
/// This is stricter than Fred in two ways, both likely mistakes: a field name in the wrong case and a
/// repeated key are refused. No message holds the value of a variable or a label.
pub fn validate(bytes: &[u8], policy: FredPolicy) -> Vec<Problem> {
    read(bytes, policy, Spelling::Exact).err().unwrap_or_default()
}

/// Whether every key is known and every value has its field's type, whatever the rules make of them.
pub fn is_well_formed(bytes: &[u8]) -> bool {
    let Ok(root) = parse(bytes) else { return false };
    let mut report = Report::default();
    decode::manifest(&root, Spelling::Exact, &mut report);
    report.into_result(()).is_ok()
}

/// Reads a manifest as Fred does: field names in any case, and the last of a repeated key winning.
pub fn read_as_fred(bytes: &[u8], policy: FredPolicy) -> Result<Manifest, Vec<Problem>> {
    read(String::from_utf8_lossy(bytes).as_bytes(), policy, Spelling::Loose)
}

/// The value of a label on the first service that has it. The manifest need not be valid.
pub fn label(bytes: &[u8], key: &str) -> Option<String> {
    let root = parse(bytes).ok()?;
    let draft = decode::manifest(&root, Spelling::Loose, &mut Report::default());
    draft.services.values().find_map(|service| service.labels.get(key).cloned())
}

fn read(bytes: &[u8], policy: FredPolicy, spelling: Spelling) -> Result<Manifest, Vec<Problem>> {
    let root = parse(bytes).map_err(|message| vec![message.at("")])?;
    let mut report = Report::default();
    let draft = decode::manifest(&root, spelling, &mut report);
    let manifest = rules::check(draft, policy, &mut report);
    report.into_result(manifest)
}

fn parse(bytes: &[u8]) -> Result<Json, Complaint> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("the manifest is {} bytes, and a provider takes at most {MAX_BYTES}", bytes.len()).into());
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        let fault = "the manifest starts with a byte order mark, which a provider refuses";
        return Err(Complaint::with_remedy(fault, "save it as UTF-8 without one"));
    }
    let text = str::from_utf8(bytes)
        .map_err(|_| Complaint::with_remedy("the manifest is not UTF-8 text", "save it again as UTF-8"))?;
    serde_json::from_str(text).map_err(|error| {
        Complaint::with_remedy(
            format!("the manifest is not valid JSON: {error}"),
            "a provider takes strict JSON, with no comment or trailing comma",
        )
    })
}
