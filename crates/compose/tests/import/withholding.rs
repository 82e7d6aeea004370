//! Where a variable's value may be shown.

use purser_compose::Request;
use serde_json::json;

use crate::folder::{Folder, Import, files};

const VARIABLES: &str = "S=hunter2\nHOST=hunter2.example.com\nPIN=4711\nPAIR=hunter2=hunter2";

/// A model's request for a file with these keys in the service `web`, and these at the top.
fn confined(service: &str, top: &str) -> Import {
    let image = if service.starts_with("image") { "" } else { "image: app, " };
    let text = format!("services: {{web: {{{image}{service}}}, db: {{image: app, ports: [80]}}}}\n{top}");
    Folder::with(&[("compose.yaml", &text), ("app.env", VARIABLES), ("other.yaml", "services: {x: {image: app}}")])
        .load(|request| request.confined().env_file("app.env"))
}

#[test]
fn a_confined_request_refuses_a_value_wherever_a_plan_would_show_or_send_it() {
    let in_service = [
        "environment: ['${S}=x']",
        "environment: [$PAIR]",
        "labels: ['a${S}=x']",
        "ports: [$PIN]",
        "ports: ['80:${PIN:-4711}']",
        "ports: [{target: $PIN}]",
        "expose: [$PIN]",
        "scale: $PIN",
        "deploy: {replicas: $PIN}",
        "volumes: [/$S]",
        "volumes: ['/$S:ro']",
        "volumes: ['./data:/$S']",
        "volumes: [{type: volume, target: /$S}]",
        "tmpfs: /$S",
        "depends_on: [$S]",
        "links: ['db:$S']",
        "profiles: [$S]",
        "x-purser: {domain: $HOST}",
        "x-purser: {ingress: $PIN}",
        "x-purser: {provider: $S}",
    ];
    let at_top = [
        "name: $S",
        "name: $S\n---\nname: ''",
        "x-purser: {domain: $HOST}",
        "include: [{path: other.yaml, project_directory: /$S}]",
    ];
    for (service, top) in in_service.map(|keys| (keys, "")).into_iter().chain(at_top.map(|keys| ("", keys))) {
        confined(service, top).says("error", "cannot come from an env file").hides("hunter2").hides("4711");
    }
}

#[test]
fn composes_own_settings_cannot_carry_a_value_out() {
    for setting in ["COMPOSE_FILE", "COMPOSE_PROJECT_NAME", "COMPOSE_PROFILES"] {
        let variables = format!("S=hunter2\n{setting}=$S");
        let folder = Folder::with(&[("compose.yaml", "services: {web: {image: app}}"), ("app.env", &variables)]);
        folder.load(|r| r.confined().env_file("app.env")).says("error", setting).hides("hunter2");
    }
}

#[test]
fn a_confined_request_takes_a_value_where_it_stays_unseen() {
    let keys = [
        "environment: {A: $S}",
        "environment: ['A=$S', S]",
        "labels: ['a=$S']",
        "command: serve $S, entrypoint: [$S], healthcheck: {test: $S}, user: $S",
        "ports: ['${PIN}:80', {target: 81, published: $PIN}]",
        "volumes: ['./$S:/data']",
        "container_name: $S, environment: {DB_HOST: $S}",
        "restart: $S, x-note: $S",
        "expose: ['${UNSET:-5000}']",
        "image: '$HOST/$S:$S'",
    ];
    for service in keys {
        let import = confined(service, "").hides("hunter2").hides("4711");
        let withheld = &import.0.require_spec().unwrap().origin().withheld_images;
        assert_eq!(withheld.len(), usize::from(service.starts_with("image")), "{service}");
    }
}

#[test]
fn a_person_or_a_program_may_use_a_variable_anywhere() {
    let text = "name: $S\nservices: {web: {image: $S}}";
    let folder = Folder::with(&[("compose.yaml", text), ("app.env", VARIABLES)]);
    let of_person = folder.load(|r| r.env_file("app.env"));
    let of_program = folder.load(|r| Request::confined(r).variables([("S", "hunter2")]));
    for import in [of_person, of_program] {
        let (name, spec) = import.0.app().unwrap();
        assert_eq!((name.as_str(), spec.origin().withheld_images.len()), ("hunter2", 0));
    }
}

#[test]
fn the_spec_without_values_keeps_only_what_the_file_spells_out() {
    let text = "x-purser: {domain: $HOST, size: $S}
services:
  web:
    image: $HOST/app:1
    ports: ['${PIN}:80']
    environment: {A: $S, B: written-out, C: ''}
    labels: {a: hunter2}
    entrypoint: [run, '--key=${S}', --twice=written-out]
    command: serve $WORDS --quiet
    healthcheck: {test: probe $S, interval: 5s}
    user: $S
    volumes: [/data/$S]
  db: {image: 'postgres:${UNSET:-17}'}";
    let variables = format!("{VARIABLES}\nWORDS=hun'te'r2 4711");
    let loaded = files(&[("compose.yaml", text), (".env", &variables)]).0;
    let spec = loaded.spec_without_values();
    let shown = json!([spec, loaded.findings]).to_string();
    assert!(["hunter2", "4711", "written-out"].iter().all(|value| !shown.contains(value)), "{shown}");

    const HIDDEN: &str = "[REDACTED]";
    let web = &spec["services"]["web"];
    assert_eq!(web["env"], json!({"A": HIDDEN, "B": HIDDEN, "C": ""}));
    assert_eq!(web["command"], json!(["run", HIDDEN, HIDDEN]));
    assert_eq!(web["args"], json!(["serve", HIDDEN, HIDDEN, "--quiet"]));
    assert_eq!(web["health_check"], json!({"test": ["CMD-SHELL", HIDDEN], "interval": "5s"}));
    assert_eq!(spec["services"]["db"]["image"], "postgres:17");
    assert_eq!(loaded.spec_with_values()["services"]["web"]["env"]["A"], "hunter2");
}
