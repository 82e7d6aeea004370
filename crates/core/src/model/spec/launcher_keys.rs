//! The keys of a service that no manifest has, and that the launcher carries out.

use purser_protocol::manifest::{child_path, is_dns_label};
use serde::Deserialize;
use serde_json::Value;

use super::{Object, SpecProblem};
use crate::model::launcher::{CarriedFiles, InlineJob, JobSettings, MAX_FILES, is_launcher_variable};

pub(super) const LAUNCHER_KEYS: [&str; 5] = ["files", "working_dir", "job", "jobs", "supervise"];

/// `stack` has the app's services, if it has several.
pub(super) fn problems(path: &str, service: &Object, stack: Option<&Object>) -> Vec<SpecProblem> {
    let mut problems = Vec::new();
    let mut add =
        |path: String, message: &str, hint: &str| problems.push(SpecProblem::new(path, message).with_hint(hint));
    let given = |key: &str| service.get(key).filter(|value| !value.is_null());
    let at = |key: &str| child_path(path, key);
    let names_in = |key: &str| given(key).and_then(Value::as_object).into_iter().flatten();

    for (name, _) in names_in("env").filter(|(name, _)| is_launcher_variable(name)) {
        add(child_path(&at("env"), name), "purser's launcher uses this name", "rename or remove it");
    }
    if let Some(files) = given("files") {
        if files.as_object().is_none_or(|files| files.len() > MAX_FILES) {
            let message = format!("must be an object of up to {MAX_FILES} paths");
            add(at("files"), &message, r#"write {"/etc/app.conf": {"content": "text"}}"#);
        }
        for (file, (message, hint)) in CarriedFiles::read(files).1 {
            add(child_path(&at("files"), file), message, hint);
        }
    }
    if given("working_dir").is_some_and(|folder| !folder.as_str().is_some_and(is_folder)) {
        add(at("working_dir"), "must be an absolute path", "write one such as `/app`");
    }
    if given("supervise").is_some_and(|is_on| !is_on.is_boolean()) {
        add(at("supervise"), "must be `true` or `false`", "write one of them");
    }
    if given("job").is_some_and(|job| !JobSettings::deserialize(job).is_ok_and(|job| job.attempts > 0)) {
        add(at("job"), "must be an object, with 1 to 255 `attempts` or none", "write {}");
    }
    if given("jobs").is_some_and(|jobs| !Vec::<InlineJob>::deserialize(jobs).is_ok_and(|jobs| jobs.iter().all(is_job)))
    {
        let message =
            "must list jobs, each with a `name` and any of `command`, `args`, `env`, `working_dir` and `attempts`";
        add(at("jobs"), message, r#"write [{"name": "migrate", "args": ["./migrate"]}]"#);
    }
    if given("job").or(given("jobs")).is_some() && given("replicas").is_some_and(|replicas| *replicas != 1) {
        add(at("replicas"), "would run the job once in each", "keep one replica, or make the job a service of its own");
    }
    for (name, dependency) in names_in("depends_on") {
        let is_service = stack.and_then(|stack| stack.get(name)).is_some_and(|target| target["job"].is_null());
        if is_service && dependency["condition"] == "service_completed_successfully" {
            add(
                child_path(&at("depends_on"), name),
                "waits for the end of a service that is no job",
                "give that one `job: {}`",
            );
        }
    }
    problems
}

fn is_folder(path: &str) -> bool {
    path.starts_with('/') && !path.contains(char::is_control)
}

fn is_job(job: &InlineJob) -> bool {
    let has_valid_names = job.env.keys().all(|name| !name.is_empty() && !name.contains('=') && name != "PATH");
    is_dns_label(&job.name) && job.attempts > 0 && has_valid_names && job.working_dir.as_deref().is_none_or(is_folder)
}
