//! Hosts that a file names, and that will not be there on a provider.

use crate::folder::{Folder, Import, compose};

/// `web` serves on 1337, which is published as 3000, beside a public `api` and a database.
fn with_variable(variable: &str) -> Import {
    compose(&format!(
        "services:
  web: {{image: app, ports: ['3000:1337'], environment: ['{variable}']}}
  api: {{image: api, ports: ['4000:8000']}}
  store: {{image: db, container_name: postgres, ports: ['15432:5432']}}"
    ))
}

#[test]
fn a_variable_that_points_at_the_developers_machine_gets_its_cure() {
    for (variable, cure) in [
        ("BASE_URL=http://localhost:3000/hunter2", "published only on your machine; write `${PURSER_URL}`"),
        ("DB_URL=postgres://app:hunter2@localhost:5432/app", "write `store` as the host"),
        ("DB_URL=jdbc:postgresql://127.0.0.1:15432/app?password=hunter2", "write `store` as the host"),
        ("API=http://[::1]:4000", "for a container, write `api`"),
        ("LLM_URL=http://host.docker.internal:11434", "a provider cannot reach"),
        ("XDEBUG_CONFIG=client_host=host.docker.internal", "a provider cannot reach"),
        ("REDIS_HOST=localhost", "the name of the service"),
        ("SESSIONS=127.0.0.1:6379", "the name of the service"),
        ("ConnectionStrings__Main=Host=localhost;Password=hunter2", "the name of the service"),
    ] {
        let import = with_variable(variable).says("warning", cure).hides("hunter2");
        let report = import.report();
        assert_eq!(report.matches("web: environment").count(), 1, "{report}");
        assert!(["localhost", "127.0.0.1", "11434"].iter().all(|value| !report.contains(value)), "{report}");
    }
}

#[test]
fn an_address_to_listen_on_to_check_or_to_allow_is_no_alarm() {
    for variable in [
        "HOST=localhost",
        "HTTP_ADDR=127.0.0.1:9090",
        "LISTEN_URL=http://127.0.0.1:9090",
        "ASPNETCORE_URLS=http://localhost:5000",
        "HEALTHCHECK_URL=http://localhost:3000/up",
        "SELF_URL=http://localhost:1337",
        "ALLOWED_HOSTS=localhost,127.0.0.1",
        "no_proxy=localhost,host.docker.internal",
        "DB_PASSWORD=localhost",
        "DB_NAME=localhost",
        "MAIL_FROM=root@localhost",
        "DOCS_URL=https://localhost.example.com/localhost",
    ] {
        with_variable(variable).hides("key: \"environment\"");
    }
    compose("services: {db: {image: mysql, environment: {MYSQL_ROOT_HOST: localhost}}}").hides("MYSQL_ROOT_HOST`");
    compose("services: {web: {image: a, healthcheck: {test: 'curl http://localhost:9'}}}").hides("container itself");
}

#[test]
fn a_model_learns_nothing_of_a_withheld_value_from_a_warning() {
    let text = "services: {web: {image: a, env_file: .env, environment: \
                {A_URL: '${HIDDEN_URL}', B_URL: 'pg://u:${PIN}@localhost/x'}}}";
    let folder = Folder::with(&[("compose.yaml", text), (".env", "HIDDEN_URL=pg://localhost/x\nPIN=1")]);
    folder.load(|request| request.confined()).says("warning", "`B_URL`").hides("A_URL`").hides("HIDDEN_URL`");
    folder.load(|request| request).says("warning", "`A_URL`").says("warning", "`HIDDEN_URL`");
}

#[test]
fn an_old_name_counts_only_where_it_stands_for_a_host() {
    for variable in ["PGHOST=postgres", "DB_HOST_1=postgres", "WAIT=a:80,postgres:5432", "DSN=user=a host=postgres"] {
        with_variable(variable).says("warning", "refers to `postgres`");
    }
    for variable in [
        "DB_CONNECTION=postgres",
        "DIALECT=postgres",
        "GHOST=postgres",
        "SERVER_ROLE=postgres",
        "BASE=postgres:17",
        "DSN=user=postgres host=store",
        "URL=postgres://postgres:postgres@store/postgres",
    ] {
        with_variable(variable).hides("refers to");
    }
    let with_command =
        |command| compose(&format!("services: {{db: {{image: a, container_name: postgres, command: '{command}'}}}}"));
    with_command("pg_isready -U postgres -d postgres").hides("refers to");
    with_command("sh -c \"pg_isready -h postgres\"").says("warning", "refers to `postgres`");
}
