//! Unusual forms that `docker compose config` 5.5 accepts, and that no provider has a reason to refuse.

use serde_json::{Value, json};

use crate::folder::web;

#[test]
fn each_form_becomes_what_docker_makes_of_it() {
    for (keys, key, expected) in [
        ("ports: ['80/']", "ports", json!({"80/tcp": {}})),
        ("ports: [{target: 80, protocol: ''}]", "ports", json!({"80/tcp": {}})),
        ("expose: ['8080:80', '']", "expose", json!(["80"])),
        ("expose: ['1000-2000', 90/sctp]", "expose", json!(["90"])),
        ("user: '1000:'", "user", json!("1000")),
        ("user: ':50'", "user", json!("0:50")),
        ("user: ':'", "user", Value::Null),
        ("healthcheck: {test: [NONE, a]}", "health_check", json!({"test": ["NONE"]})),
        ("healthcheck: {test: []}", "health_check", Value::Null),
        ("stop_grace_period: 1d", "stop_grace_period", json!("120s")),
        ("environment: ['']", "env", Value::Null),
        ("environment: {A: '${UNSET:-{}'}", "env", json!({"A": "{"})),
    ] {
        assert_eq!(web(keys).web()[key], expected, "{keys}");
    }
    let interval = |text: &str| web(&format!("healthcheck: {{test: a, interval: {text}}}")).web();
    assert_eq!(interval("1w1.5d30m"), interval("168h36h30m"));
}

#[test]
fn a_key_that_asks_for_nothing_is_no_more_than_a_note() {
    for keys in [
        "deploy: {resources: {reservations: {devices: [], generic_resources: []}}}",
        "runtime: ''",
        "runtime: crun",
        "models: {}",
        "sysctls: {}",
        "extra_hosts: {}",
        "platform: ''",
        "userns_mode: ''",
        "cgroup: private",
    ] {
        let report = web(&format!("ports: [80]\n{keys}")).report();
        assert!(report.lines().all(|line| line.starts_with("note")), "{keys}: {report}");
    }
}

#[test]
fn a_user_that_lost_a_half_to_an_unset_variable_is_refused() {
    web("user: '${UID}:${GID}'").says("error", "`${UID}:${GID}` lacks a user or a group");
}

#[test]
fn another_runtime_is_refused_for_the_providers_reason() {
    web("runtime: io.containerd.wasmedge.v1").says("error", "only ordinary Linux containers");
}
