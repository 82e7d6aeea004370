//! Reading an app spec as upstream's tools do.

use purser_core::{
    Error,
    spec::{AppSpec, SpecProblem},
};
use purser_protocol::manifest::child_path;
use serde_json::Value;

/// Checks a spec. Unknown keys are left out, as the TypeScript server leaves them, but each gives a warning.
pub(super) fn read(mut spec: Value) -> Result<(AppSpec, Vec<String>), Error> {
    let error = match AppSpec::from_value(spec.clone()) {
        Ok(spec) => return Ok((spec, Vec::new())),
        Err(error) => error,
    };
    let unknown: Vec<_> = error.problems().iter().filter(|problem| problem.is_unknown_key).collect();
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
    Ok((spec, unknown.into_iter().map(warning).collect()))
}

fn warning(problem: &SpecProblem) -> String {
    match &problem.hint {
        Some(hint) => format!("The unknown key `{}` is ignored; {hint}", problem.path),
        None => format!("The unknown key `{}` is ignored.", problem.path),
    }
}
