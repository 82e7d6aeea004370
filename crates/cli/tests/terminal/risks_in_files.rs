//! Risks that only an app's files can show: a value that is missing, and a port that was not meant to be public.

use crate::user::User;

fn write_web(user: &User, keys: &str) {
    user.write("compose.yaml", format!("name: shop\nservices:\n  web: {{image: 'a/web:1', {keys}}}"));
}

/// The messages of a plan's risks of one kind.
fn risks(user: &User, arguments: &str, kind: &str) -> String {
    let plan = user.run(&format!("plan --json {arguments}")).exits(0).hides("hunter2").json();
    let risks = plan["risks"].as_array().unwrap().iter().filter(|risk| risk["name"] == kind);
    risks.map(|risk| risk["message"].as_str().unwrap()).collect()
}

#[test]
fn an_unset_variable_does_not_empty_a_live_password() {
    let user = User::new();
    write_web(&user, "environment: {ADMIN_PASSWORD: '${ADMIN_PASSWORD}', NEVER_SET: '${NEVER_SET}'}");
    user.write("live.env", "ADMIN_PASSWORD=hunter2");
    user.run("up --yes --env-file live.env").exits(0);
    user.run("up --yes").exits(3).says("--accept-risk blank-variable").hides("hunter2");
    assert!(String::from_utf8(user.ledger().leases[0].running.clone().unwrap()).unwrap().contains("hunter2"));

    let message = risks(&user, "--size docker-small", "blank-variable");
    assert!(message.contains("`ADMIN_PASSWORD`") && !message.contains("NEVER_SET"), "{message}");
    user.write(
        "renamed.yaml",
        "name: shop\nservices:\n  site: {image: 'a/web:2', environment: {ADMIN_PASSWORD: '${ADMIN_PASSWORD}'}}",
    );
    assert!(risks(&user, "-f renamed.yaml", "blank-variable").contains("`ADMIN_PASSWORD`"));
    user.write("blank.env", "ADMIN_PASSWORD=");
    assert_eq!(risks(&user, "--env-file blank.env", "blank-variable"), "");
    user.run("up --yes --accept-risk blank-variable").exits(0);
}

#[test]
fn every_way_of_losing_a_value_is_seen() {
    let user = User::new();
    write_web(
        &user,
        "env_file: web.env, command: 'serve --key $PW', entrypoint: [run, '${PW:-}'], healthcheck: {test: probe $PW}, \
         environment: [PW, 'URL=db://me:${PW}@db', 'SOFT=db://me:${PW:-}@db', 'VIA=${DERIVED}', DERIVED]",
    );
    user.write("web.env", "OF_FILE=${PW}");
    user.write(".env", "PW=hunter2\nDERIVED=x${PW}");
    user.run("up --yes").exits(0);
    user.write(".env", "DERIVED=x${PW}");
    let message = risks(&user, "", "blank-variable");
    for place in
        ["its entrypoint", "its command", "its health check", "`PW`, ", "`OF_FILE`", "`URL`", "`SOFT`", "`VIA`"]
    {
        assert!(message.contains(place), "{place} is missing from: {message}");
    }
    assert!(message.contains("and 1 more. Not set here: `PW`."), "{message}");
}

#[test]
fn a_missing_optional_env_file_is_a_risk_and_an_edit_beside_an_optional_variable_is_none() {
    let user = User::new();
    let keys = "env_file: [{path: web.env, required: false}], command: 'serve ${FLAGS:-} --level=1'";
    write_web(&user, keys);
    user.write("web.env", "TOKEN=hunter2");
    user.run("up --yes").exits(0);
    write_web(&user, &keys.replace("level=1", "level=2"));
    assert_eq!(risks(&user, "", "blank-variable"), "");
    std::fs::remove_file(user.path("web.env")).unwrap();
    assert!(risks(&user, "", "blank-variable").contains("lose `TOKEN`"));
}

#[test]
fn a_port_that_only_the_automatic_override_adds_is_a_risk() {
    let user = User::new();
    write_web(&user, "ports: ['80:80', '127.0.0.1:9001:9001']");
    let with_override = |keys: &str, arguments: &str| {
        user.write("compose.override.yaml", format!("services: {{web: {{{keys}}}}}"));
        risks(&user, arguments, "public-port")
    };
    assert!(with_override("ports: ['9001:9001']", "").contains("Port 9001"));
    assert_eq!(with_override("ports: !override ['8080:80']", ""), "");
    assert_eq!(with_override("ports: ['127.0.0.1:9000:9000']", ""), "");
    assert_eq!(with_override("ports: ['9000:9000'], x-purser: {public: true}", ""), "");
    assert_eq!(with_override("ports: ['9000:9000']", "-f compose.yaml -f compose.override.yaml"), "");

    user.run("up --yes").exits(3).says("Port 9000 of `web` comes only from the override file");
    assert!(user.ledger().transactions.is_empty());
    user.run("up --yes --accept-risk public-port").exits(0);
    assert_eq!(with_override("ports: ['9000:9000'], environment: {A: b}", ""), "");
}

#[test]
fn a_debuggers_port_is_a_risk_when_it_becomes_public() {
    let user = User::new();
    write_web(&user, "ports: ['80:80']");
    user.run("up --yes").exits(0);
    write_web(&user, "ports: ['80:80', '9229:9229']");
    user.run("up --yes").exits(3).says("Port 9229 of `web` is a debugger's");
    write_web(&user, "ports: ['80:80', '9229:9229', '5432:5432'], x-purser: {public: true}");
    assert_eq!(risks(&user, "", "public-port"), "");
    assert_eq!(risks(&user, "--image n8nio/n8n --port 5678", "public-port"), "");
}

#[test]
fn a_spec_that_publishes_a_database_is_a_risk() {
    let user = User::new();
    user.write("spec.json", r#"{"name": "cache", "image": "redis:8", "port": 6379, "size": "docker-nano"}"#);
    user.run("up spec.json --yes").exits(3).says("--accept-risk public-port").says("is a database's");
    assert!(user.ledger().transactions.is_empty());
    assert!(risks(&user, "--image redis:8 --port 7000", "public-port").contains("Port 7000"));
    user.write("stack.yaml", "services: {db: {image: 'a/db:1', ports: {5432/tcp: {}}}}");
    assert!(risks(&user, "stack.yaml", "public-port").contains("Port 5432 of `db`"));
}
