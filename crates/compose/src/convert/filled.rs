//! Which texts of a spec hold a variable's value.

use purser_protocol::manifest::child_path;
use serde_json::Value;

use super::Draft;
use crate::field::Field;

/// JSON pointers to them. The values of `env`, `labels` and `files` are left out, since those are never shown anyway.
pub(super) fn pointers(draft: &Draft) -> Vec<String> {
    let mut pointers = Vec::new();
    for key in ["size", "skuUuid", "providerUuid", "customDomain"] {
        if let Some((value, field)) = draft.document.get(key).zip(draft.fields.get(key)) {
            pointers.extend(filled_from(field, value, format!("/{key}")));
        }
    }
    for (name, service) in draft.document.get("services").and_then(Value::as_object).into_iter().flatten() {
        let keys = service.as_object().into_iter().flatten();
        for (index, job) in service["jobs"].as_array().into_iter().flatten().enumerate() {
            for key in ["command", "args", "working_dir"] {
                let job_name = job["name"].as_str().unwrap_or_default();
                let field = draft.fields.get(&format!("{}.jobs.{job_name}.{key}", child_path("services", name)));
                let pointer = format!("/services/{name}/jobs/{index}/{key}");
                pointers.extend(field.into_iter().flat_map(|field| filled_from(field, &job[key], pointer.clone())));
            }
        }
        for (key, value) in
            keys.filter(|(key, _)| !matches!(key.as_str(), "env" | "labels" | "depends_on" | "files" | "jobs"))
        {
            if let Some(field) = draft.fields.get(&child_path(&child_path("services", name), key)) {
                pointers.extend(filled_from(field, value, format!("/services/{name}/{key}")));
            }
        }
    }
    pointers
}

/// A value may have been split into words or unquoted on its way, so every text counts that the file does not spell out.
fn filled_from(field: &Field, value: &Value, pointer: String) -> Vec<String> {
    let scalars = field.value.scalars();
    if !scalars.iter().any(|scalar| scalar.is_filled) {
        return Vec::new();
    }
    let written: Vec<_> = scalars.iter().map(|scalar| scalar.written.as_deref().unwrap_or(&scalar.text)).collect();
    // A health check that is one string gets this word put before it.
    let written = format!("CMD-SHELL\n{}", written.join("\n"));
    texts(value, pointer).into_iter().filter(|(_, text)| !written.contains(text)).map(|(pointer, _)| pointer).collect()
}

/// Each text in a value, with its pointer.
fn texts(value: &Value, pointer: String) -> Vec<(String, &str)> {
    match value {
        Value::String(text) => vec![(pointer, text)],
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| texts(item, format!("{pointer}/{index}"))).collect()
        }
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, entry)| texts(entry, format!("{pointer}/{key}"))).collect()
        }
        _ => Vec::new(),
    }
}
