//! Services that run to an end.

use serde_json::json;

use crate::folder::{Import, compose, files};

const WAITS: &str = "depends_on: {migrate: {condition: service_completed_successfully}}";

fn with_job(job: &str, web: &str) -> Import {
    compose(&format!("services:\n  db: {{image: db}}\n  migrate: {{{job}}}\n  web: {{image: app, {WAITS}, {web}}}"))
}

#[test]
fn a_job_runs_inside_the_one_service_that_waits_for_it_and_brings_its_own_settings() {
    let job = "image: app, command: ./migrate, environment: {A: job}, working_dir: /job, depends_on: [db], restart: 'on-failure:2'";
    let import = with_job(job, "environment: {B: web}").says("note", "since another service waits for its end");
    assert_eq!(import.services(), ["db", "web"]);
    let inlined =
        json!({"name": "migrate", "args": ["./migrate"], "env": {"A": "job"}, "working_dir": "/job", "attempts": 3});
    assert_eq!(import.web()["jobs"], json!([inlined]));
    assert_eq!(import.web()["depends_on"], json!({"db": {"condition": "service_started"}}));
}

#[test]
fn a_job_that_differs_from_that_service_keeps_a_container_of_its_own() {
    for (job, web) in [
        ("image: other", ""),
        ("image: app, user: '5'", ""),
        ("image: app, tmpfs: [/scratch]", ""),
        ("image: app, x-purser: {size: large}", ""),
        ("image: app, volumes: [./data/a:/data]", "volumes: [./data/b:/data]"),
        ("image: app", "scale: 2"),
        ("image: app", &format!("init: true}}\n  worker: {{image: app, {WAITS}")),
    ] {
        let import = with_job(job, web);
        assert_eq!(import.spec()["services"]["migrate"]["job"], json!({"attempts": 1}), "{job}, {web}");
        assert_eq!(import.web()["depends_on"]["migrate"]["condition"], "service_completed_successfully");
    }
    with_job("image: app, scale: 2", "").says("error", "once in each");
    with_job("image: app, x-purser: {job: false}", "").says("error", "never ends");
}

#[test]
fn jobs_that_wait_for_one_another_keep_their_order() {
    let done = "{condition: service_completed_successfully}";
    for web_waits in [format!("seed: {done}"), format!("seed: {done}, migrate: {done}")] {
        let import = compose(&format!(
            "services: {{migrate: {{image: app}}, seed: {{image: app, {WAITS}}}, web: {{image: app, depends_on: {{{web_waits}}}}}}}"
        ));
        assert_eq!(import.web()["jobs"], json!([{"name": "migrate", "attempts": 1}, {"name": "seed", "attempts": 1}]));
    }
}

#[test]
fn only_what_is_plainly_a_one_shot_is_taken_for_a_job_unasked() {
    let is_job = |name: &str, keys: &str| {
        let import =
            compose(&format!("services: {{web: {{image: app, restart: always}}, {name}: {{image: app, {keys}}}}}"));
        !import.spec()["services"][name]["job"].is_null()
    };
    assert!(is_job("migrate", "command: ./migrate up, restart: on-failure"));
    assert!(is_job("db-init", "command: 'sh -c \"until nc db 1; do sleep 1; done; ./load\"'"));
    assert!(is_job("schema", "command: rake db:migrate, restart: 'no'"));
    assert!(is_job("x", "deploy: {mode: replicated-job}") && is_job("x", "x-purser: {job: true}"));
    for (name, keys) in [
        ("queue", "restart: on-failure"),
        ("queue", "restart: 'no'"),
        ("api", "command: 'sh -c \"./migrate && ./api\"', restart: on-failure"),
        ("migrate", "command: 'sh -c \"./migrate && sleep infinity\"'"),
        ("migration-worker", "command: ./work"),
        ("cassandra-seed", ""),
        ("bootstrap", "command: agent -bootstrap"),
        ("setup-api", "command: npm start"),
        ("consumer", "command: ./consume --init, restart: on-failure"),
        ("setup", "command: a, ports: ['80:80']"),
        ("init", "command: a, restart: always"),
        ("init", "command: a, x-purser: {job: false}"),
    ] {
        assert!(!is_job(name, keys), "{name}: {keys}");
    }
}

#[test]
fn a_jobs_values_are_hidden_as_a_services_are() {
    let text = format!(
        "services: {{migrate: {{image: app, command: 'run ${{A}}', environment: {{B: '${{B}}'}}}}, web: {{image: app, {WAITS}}}}}"
    );
    let import = files(&[("compose.yaml", &text), (".env", "A=hunter2\nB=hunter3")]).hides("hunter");
    assert_eq!(import.web()["jobs"][0]["args"][1], "hunter2");
    assert!(!import.0.spec_without_values().to_string().contains("hunter"));
}
