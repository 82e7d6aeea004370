//! An app spec as a tool's argument.

use purser_core::{Error, spec::AppSpec};
use purser_protocol::manifest::child_path;
use serde_json::{Value, json};

/// Checks a spec. Unknown keys are left out, as the TypeScript server leaves them, but each gives a warning.
pub(crate) fn read(mut spec: Value) -> Result<(AppSpec, Vec<String>), Error> {
    let error = match AppSpec::from_value(spec.clone()) {
        Ok(spec) => return Ok((spec, Vec::new())),
        Err(error) => error,
    };
    let unknown: Vec<_> = error.problems().iter().filter(|problem| problem.message == "unknown key").collect();
    let strip = |parent: &str, object: &mut Value| {
        if let Some(object) = object.as_object_mut() {
            object.retain(|key, _| unknown.iter().all(|problem| problem.path != child_path(parent, key)));
        }
    };
    strip("", &mut spec);
    for (name, service) in spec.get_mut("services").and_then(Value::as_object_mut).into_iter().flatten() {
        strip(&child_path("services", name), service);
    }
    // What is still wrong may be the misspelling of a required key, which only the first error explains.
    let spec = AppSpec::from_value(spec).map_err(|_| error.clone())?;
    let warn = |problem: &&purser_core::spec::SpecProblem| {
        let hint = problem.hint.as_deref().filter(|hint| !hint.starts_with("remove it"));
        format!(
            "The unknown key `{}` is ignored{}",
            problem.path,
            hint.map_or(".".to_owned(), |hint| format!("; {hint}"))
        )
    };
    Ok((spec, unknown.iter().map(warn).collect()))
}

/// Types are given only where the TypeScript server gives them, so that whatever it accepts is accepted.
pub(crate) fn schema() -> Value {
    let mut schema = schema_with_any_size();
    schema["required"] = json!(["size"]);
    schema
}

/// For a tool that has a default size.
pub(crate) fn schema_with_any_size() -> Value {
    let about = |text: &str| json!({"description": text});
    let string = |text: &str| json!({"type": "string", "description": text});
    json!({
        "type": "object",
        "properties": {
            "size": string("The name of a machine size from browse_catalog, such as docker-nano."),
            "skuUuid": string("The exact size, by id, when several share a name."),
            "providerUuid": string("The provider to use when several offer the size."),
            "image": about("String. The public container image of a one-container app. Give this and `port`, or `services`."),
            "port": about("Integer. The TCP port that `image` listens on. It is published over HTTPS."),
            "env": about("Object of strings: environment variables. The provider can read them."),
            "command": about("List of strings that replaces the image's ENTRYPOINT."),
            "args": about("List of strings that replaces the image's CMD."),
            "health_check": about(r#"Object, such as {"test": ["CMD", "true"], "interval": "30s"}."#),
            "services": about(
                r#"Object of named containers, such as {"web": {"image": "nginx:1.27", "ports": {"80/tcp": {}}}}. Each may have env, command, args, health_check, expose, depends_on, size and replicas. They reach each other by name. Every port in `ports` is public; `expose` is private."#
            ),
            "customDomain": about("String. A domain name of the user's own to attach."),
            "serviceName": about("String. With `services`, the one that `customDomain` leads to."),
        },
    })
}
