//! Compose files, from a folder to a running app.

use std::{collections::BTreeSet, env, path::Path};

use serde_json::{Value, json};

use crate::{
    person::Person,
    user::{Ran, User},
};

const SHOP: &str = "name: shop\nservices:\n  web:\n    image: a/b:${TAG}\n    ports: \
    ['8080:80']\n    restart: always\n    \
                    environment: [TOKEN]\n  tools:\n    image: a/c:1\n    profiles: [debug]\n";

fn shopkeeper() -> User {
    let mut user = User::new();
    user.write("compose.yaml", SHOP);
    user.write(".env", "TAG=1\n");
    user.set("TOKEN", "hunter2");
    user
}

fn running(user: &User) -> Value {
    serde_json::from_slice(&user.ledger().leases.pop().unwrap().running.unwrap()).unwrap()
}

#[test]
fn up_deploys_the_folders_file_and_says_what_it_read() {
    let user = shopkeeper();
    let up = user.run("up --yes").exits(0).prints("https://").hides("hunter2");
    up.says("The provider gets the values of TAG, TOKEN.");
    let web = running(&user)["services"]["web"].take();
    assert_eq!((&web["image"], &web["env"]), (&json!("a/b:1"), &json!({"TOKEN": "hunter2"})));
    assert_eq!(user.pipe(SHOP, "up - --json").exits(0).json()["action"], "unchanged");
}

#[test]
fn check_shows_values_only_when_asked() {
    let user = shopkeeper();
    user.run("check")
        .exits(0)
        .prints("valid")
        .says("note: compose.yaml:6")
        .says("Variables read: TAG, TOKEN")
        .hides("hunter2");
    let checked = user.json("check");
    assert_eq!((&checked["valid"], &checked["fredCompatibility"]), (&json!(true), &json!("v0.13")));
    let finding = checked["findings"].as_array().unwrap().iter().find(|finding| finding["key"] == "restart").unwrap();
    assert_eq!(
        (&finding["severity"], &finding["service"], &finding["line"]),
        (&json!("note"), &json!("web"), &json!(6))
    );
    assert!(!user.path("data").exists());

    assert_eq!(checked["spec"]["services"]["web"]["env"], json!({"TOKEN": "[REDACTED]"}));
    user.write("spec.json", checked["spec"].to_string());
    user.run("up spec.json --yes").exits(2).says("--show-values");

    let whole = user.json("check --show-values")["spec"].take();
    assert_eq!((&whole["services"]["web"]["env"]["TOKEN"], whole.get("size")), (&json!("hunter2"), None));
    user.write("spec.json", whole.to_string());
    assert_eq!(user.json("check spec.json --show-values")["spec"], whole);
    user.run("check spec.json --json").exits(0).hides("hunter2");
    user.write("spec.yaml", "{image: 'redis:8', port: 6379, args: [redis-server, --requirepass, hunter2]}");
    user.run("check spec.yaml --json").exits(0).hides("hunter2");
}

#[test]
fn flags_choose_files_profiles_and_variables() {
    let user = shopkeeper();
    user.write("live.yaml", "services: {web: {user: live}}");
    user.write("live.env", "TAG=2");
    let services =
        user.json("check --show-values -f compose.yaml -f live.yaml --profile debug --env-file live.env")["spec"]["services"].take();
    assert_eq!((&services["web"]["user"], &services["web"]["image"]), (&json!("live"), &json!("a/b:2")));
    assert!(services["tools"].is_object());
}

#[test]
fn a_blocker_comes_with_the_whole_report_and_nothing_is_sent() {
    let user = shopkeeper();
    user.write("compose.override.yaml", "services:\n  web:\n    privileged: true\n");
    for command in ["check", "plan", "up --yes"] {
        user.run(command).exits(2).says("compose.override.yaml:3: web: privileged").says("web: restart");
    }
    assert!(user.ledger().transactions.is_empty());
    user.write("spec.yaml", "image: a/b:1\nprot: 80\n");
    for (command, key) in [("check --json", "privileged"), ("check spec.yaml --json", "prot")] {
        let checked = user.run(command).exits(2).json();
        assert_eq!((checked.get("spec"), &checked["error"]["code"]), (Some(&Value::Null), &json!("INVALID_CONFIG")));
        let findings = checked["findings"].as_array().unwrap();
        assert!(findings.iter().any(|finding| finding["severity"] == "error" && finding["key"] == key), "{checked}");
    }
}

#[test]
fn a_mistyped_size_gets_its_place() {
    let user = shopkeeper();
    user.write("compose.override.yaml", "services:\n  web:\n    x-purser: {size: docker-nanno}\n");
    user.run("plan").exits(2).says("compose.override.yaml:3:").says("`docker-nano`");
}

#[test]
fn a_compose_file_can_be_edited_between_plans() {
    let mut user = shopkeeper();
    user.write("next.yaml", SHOP.replace("a/b", "a/edited"));
    user.set("EDITOR", "/bin/cp next.yaml");
    let person = Person::runs(&user, "up -v").answers("Deploy?", "e").answers("Change", "f").sees("a/edited");
    let person = person.answers("Deploy?", "e").answers("Change", "s").answers("Which size?", "2").sees("web: restart");
    let person = person.answers("Deploy?", "e").answers("Change", "v").answers("which service?", "1");
    person.answers("NAME=value", "A=b").answers("Deploy?", "y").waits().exits(0);
    let web = running(&user)["services"]["web"].take();
    assert_eq!((&web["image"], &web["env"]["A"]), (&json!("a/edited:1"), &json!("b")));
}

#[test]
fn the_examples_deploy_side_by_side_with_no_warning() {
    let mut user = User::new();
    ["DB_PASSWORD", "ADMIN_SECRET"].into_iter().for_each(|name| user.set(name, "hunter2"));
    for example in ["wordpress", "api-postgres", "static-site"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(example);
        let run = |line| Ran::from(user.command(line).current_dir(&folder).spawn().unwrap()).exits(0).hides("hunter2");
        run("check --fred pr240 --env-file /dev/null").hides("warning").hides("risk");
        let up = run("up --yes --json --env-file /dev/null").json();
        assert_eq!(up["urls"].as_array().unwrap().len(), 1, "only the web service of {example} is public");
    }
}

/// Each published file, and its blockers as `service key`. One with none must deploy.
const PUBLISHED: [(&str, &[&str]); 24] = [
    ("elasticsearch-logstash-kibana", &["logstash volumes"]),
    ("espocrm", &["espocrm-daemon volumes_from", "espocrm-websocket volumes_from"]),
    ("fastapi-postgres", &["proxy volumes"]),
    ("ghost", &["caddy volumes", "db volumes"]),
    ("gitea-postgres", &[]),
    ("linkding", &["linkding env_file"]),
    ("mattermost", &[]),
    ("minecraft", &[]),
    ("mongo-express", &[]),
    ("n8n-postgres", &["postgres volumes"]),
    ("n8n-worker", &["n8n volumes", "n8n-worker volumes", "postgres volumes"]),
    ("netbox", &["netbox volumes", "netbox-housekeeping volumes", "netbox-worker volumes"]),
    ("nextcloud-redis-mariadb", &[]),
    ("nginx-golang-postgres", &["backend build", "proxy volumes"]),
    ("postgresql-pgadmin", &[]),
    ("prometheus-grafana", &["grafana volumes", "prometheus volumes"]),
    ("react-nginx", &["frontend build"]),
    (
        "redash",
        &[
            "adhoc_worker env_file",
            "postgres env_file",
            "scheduled_worker env_file",
            "scheduler env_file",
            "server env_file",
            "worker env_file",
        ],
    ),
    (
        "temporal-multirole",
        &[
            "grafana volumes",
            "loki volumes",
            "otel-collector volumes",
            "prometheus volumes",
            "temporal-frontend volumes",
            "temporal-frontend2 volumes",
            "temporal-history volumes",
            "temporal-matching volumes",
            "temporal-nginx volumes",
            "temporal-worker volumes",
        ],
    ),
    ("traefik-golang", &["backend build", "frontend volumes"]),
    ("umami", &[]),
    ("uptime-kuma", &[]),
    ("wireguard", &["wireguard cap_add", "wireguard volumes"]),
    ("wordpress-mysql", &[]),
];

#[test]
#[ignore = "end-to-end: needs PURSER_CONFORMANCE_DIR"]
fn each_published_file_deploys_or_has_its_blockers_named() {
    let cases =
        Path::new(&env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR")).join("cases/compose");
    for (case, expected) in PUBLISHED {
        let user = User::new();
        let run = |line| Ran::from(user.command(line).current_dir(cases.join(case)).spawn().unwrap());
        let status = if expected.is_empty() { 0 } else { 2 };
        let checked = run("check --json").exits(status).json();
        let findings = checked["findings"].as_array().unwrap();
        let text = |finding: &Value, key| finding[key].as_str().unwrap().to_owned();
        let errors = findings.iter().filter(|finding| finding["severity"] == "error");
        let blockers: BTreeSet<_> =
            errors.map(|finding| format!("{} {}", text(finding, "service"), text(finding, "key"))).collect();
        assert_eq!(Vec::from_iter(blockers), expected, "{case}");
        assert!(
            findings.iter().all(|finding| finding["line"].is_u64() && text(finding, "message").contains("; ")),
            "{case}"
        );

        run("up --yes").exits(status).hides("changeit").hides("example-db-password").hides("somewordpress");
        assert_eq!(user.ledger().leases.len(), usize::from(expected.is_empty()), "{case}");
        for service in checked["spec"]["services"].as_object().into_iter().flat_map(|services| services.values()) {
            let ports = service["ports"].to_string();
            assert!(["5432", "3306", "6379", "27017"].iter().all(|port| !ports.contains(port)), "{case}: {ports}");
        }
    }
}
