//! The secrets and the address that come from the deployed app.

use purser_compose::{Request, suggest};
use purser_core::{SecretSource, spec::mark_of};
use serde_json::json;

use crate::folder::{Folder, Import, compose, files};

const DECLARED: &str = "x-purser: {secrets: {PW: generate}}\n";

fn declaring(keys: &str) -> Import {
    compose(&format!("{DECLARED}services: {{web: {{image: app, ports: ['80:80'], {keys}}}}}"))
}

#[test]
fn a_secret_wins_over_the_environment_and_every_env_file() {
    let folder = Folder::with(&[
        (
            "compose.yaml",
            "services: {web: {image: app, env_file: .env, command: 'run --pw ${PW:?}', environment: [PW]}, worker: {image: app, env_file: .env}}",
        ),
        ("compose.purser.yaml", DECLARED),
        (".env", "PW=hunter2\nURL=db://app:${PW}@db\nTITLE=Shop"),
    ]);
    let mark = mark_of("PW");
    for import in [folder.load(|request| request.variables([("PW", "hunter3")])), folder.load(Request::confined)] {
        let expected = json!({"PW": mark, "URL": format!("db://app:{mark}@db"), "TITLE": "Shop"});
        assert_eq!([&import.web()["env"], &import.spec()["services"]["worker"]["env"]], [&expected; 2]);
        assert_eq!(import.web()["args"], json!(["run", "--pw", mark]));
        assert!(!import.report().contains("PW") && import.0.spec.as_ref().unwrap().origin().variables.is_empty());
        assert_eq!(import.0.spec_with_values()["services"]["web"]["env"]["URL"], "[REDACTED]");
    }
}

#[test]
fn a_secret_cannot_stand_where_it_would_be_shown_or_published() {
    for keys in ["user: $PW", "working_dir: /$PW", "x-purser: {domain: $PW.example.com}", "environment: ['$PW=1']"] {
        declaring(keys).says("error", "`PW`");
    }
    compose(&format!("{DECLARED}services: {{web: {{image: 'app:$PW'}}}}")).says("error", "only in a variable");
    for args in ["[PW]", "{A: $PW}"] {
        let text = format!("{DECLARED}services: {{web: {{build: {{context: ., args: {args}}}}}}}");
        files(&[("compose.yaml", &text), ("Dockerfile", "FROM scratch")]).says("error", "anyone can pull a build");
    }
}

#[test]
fn a_slip_in_the_declarations_is_named_and_no_value_is_repeated() {
    let with = |secrets: &str| compose(&format!("x-purser: {{secrets: {secrets}}}\nservices: {{web: {{image: app}}}}"));
    with("{PW: hunter2}").says("error", "`generate` or `ask`").hides("hunter2");
    with("{PW=hunter2: ask}").says("error", "cannot name a secret");
    with("[PW]").says("error", "must be a map");
    with("{COSMOS_MNEMONIC: ask}").says("error", "reserved");
    with("{PW: ask}").says("warning", "no service uses `PW`");
    declaring("environment: {PW: hunter2}").says("warning", "a value of its own").hides("hunter2");
}

#[test]
fn a_copy_of_the_development_value_is_pointed_out_to_a_person_only() {
    let text = format!("{DECLARED}services: {{web: {{image: app, environment: {{A: $PW, URL: 'db://u:hunter@db'}}}}}}");
    let folder = Folder::with(&[("compose.yaml", &text), (".env", "PW=hunter")]);
    folder.load(|request| request).says("warning", "`web` has it written out").hides("hunter");
    folder.load(Request::confined).hides("written out");
}

#[test]
fn the_address_leads_to_the_domains_service_or_the_only_public_one() {
    let with = |top: &str, api: &str| {
        let web = "{image: app, ports: ['80:80'], environment: {URL: '${PURSER_URL:-http://localhost}/a'}}";
        files(&[("compose.yaml", &format!("{top}\nservices: {{web: {web}, api: {api}}}")), (".env", "PURSER_URL=x")])
    };
    let leads_to = |import: Import| import.0.app().unwrap().1.origin().provenance.address_service.clone().unwrap();
    let public = "{image: api, ports: ['81:80']}";
    assert_eq!(with("", "{image: api}").web()["env"]["URL"], mark_of("PURSER_URL") + "/a");
    assert_eq!(leads_to(with("", "{image: api}")), "web");
    assert_eq!(leads_to(with("x-purser: {service: api}", public).hides("no `domain`")), "api");
    assert_eq!(leads_to(with("", "{image: api, ports: [80], x-purser: {domain: a.example.com}}")), "api");
    with("", public).says("error", "`x-purser.service`");
    compose("services: {web: {image: a, command: $PURSER_HOST}}").says("error", "no service has a public TCP port");
}

#[test]
fn a_shared_env_file_gives_an_app_its_variables_and_never_pursers_own() {
    let own =
        "COSMOS_MNEMONIC=hunter2\nCOSMOS_RPC_URL=hunter2\nMANIFEST_KEY_FILE=hunter2\nPURSER_SERVICE_TOKEN=hunter2";
    let folder = Folder::with(&[(".env", &format!("{own}\nTITLE=Shop\nCOPY=${{COSMOS_RPC_URL:-none}}"))]);
    let load = |keys: &str| {
        folder.write("compose.yaml", &format!("services:\n  web: {{image: app, {keys}"));
        folder.load(|request| request.confined().sharing_env_file(".env"))
    };
    let import = load("env_file: .env, environment: [PURSER_SERVICE_TOKEN, 'A=${MANIFEST_KEY_FILE:-}']}");
    assert_eq!(import.web()["env"], json!({"TITLE": "Shop", "COPY": "none", "A": ""}));
    for keys in [
        "env_file: [{path: .env, format: raw}]}",
        "label_file: .env}",
        "extends: {file: .env, service: a}}",
        "secrets: [s], environment: {A_FILE: /run/secrets/s}}\nsecrets: {s: {file: .env}}",
    ] {
        load(keys).says("error", "purser's own").hides("hunter2");
    }
}

#[test]
fn a_survey_generates_an_apps_own_secrets_asks_for_issued_ones_and_leaves_the_doubtful() {
    let text = "services:
  web:
    image: app
    ports: ['3000:80']
    env_file: .env
    environment: {SITE: 'http://localhost:3000/shop', CACHE: 'redis://:copied-pass@cache', ALLOWED_HOSTS: localhost}
  db: {image: 'postgres:17', environment: {POSTGRES_PASSWORD: '${DB_PASS}'}}
  admin: {image: admin, ports: ['3001:80'], environment: {ADMIN_PASSWORD: written-pass}}";
    let env = "DB_PASS=dev\nSECRET_KEY=dev-key\nSTRIPE_SECRET_KEY=made-up-key\nREDIS_PASSWORD=copied-pass\n\
               TOKEN_EXPIRY=15-minutes\nSORT_KEY=name\nNEXT_PUBLIC_KEY=made-up-public\nSMTP_PASSWORD=\nTLS_KEY=/certs/key.pem";
    let folder = Folder::with(&[
        ("compose.yaml", text),
        (".env", env),
        ("compose.override.yaml", "services: {debug: {image: a, env_file: .env}}"),
    ]);
    let found = suggest(&Request::new(folder.path("")));
    let secrets: Vec<_> = found.secrets.iter().map(|(name, source)| (name.as_str(), *source)).collect();
    use SecretSource::{Ask, Generate};
    assert_eq!(secrets, [("DB_PASS", Generate), ("SECRET_KEY", Generate), ("STRIPE_SECRET_KEY", Ask)]);
    let web = json!({
        "DB_PASS": "${DB_PASS}", "SECRET_KEY": "${SECRET_KEY}", "STRIPE_SECRET_KEY": "${STRIPE_SECRET_KEY}",
        "SITE": "${PURSER_URL}/shop", "ALLOWED_HOSTS": "${PURSER_HOST},localhost",
    });
    assert_eq!((json!(found.environments), found.address_service.as_deref()), (json!({"web": web}), Some("web")));
    let left = found.left_to_do.join("\n");
    assert!(left.contains("`REDIS_PASSWORD` is not listed") && left.contains("`ADMIN_PASSWORD` of `admin`"), "{left}");
    assert!(!left.contains("-pass"), "{left}");
}

#[test]
fn a_survey_generates_no_password_that_the_app_has_a_copy_of() {
    let survey = |password: &str, web: &str, env: &str| {
        let db = format!("{{image: 'postgres:17', environment: {{POSTGRES_PASSWORD: '{password}'}}}}");
        let text = format!("services: {{web: {{image: app, environment: {{{web}}}}}, db: {db}}}");
        let folder = Folder::with(&[("compose.yaml", &text), (".env", env)]);
        let found = suggest(&Request::new(folder.path("")));
        found.secrets.values().copied().collect::<Vec<_>>()
    };
    let with_default = "${DB_PASS:-devpass123}";
    assert_eq!(survey(with_default, "URL: 'postgres://app:devpass123@db'", ""), []);
    assert_eq!(survey(with_default, "A: '${APP_PASSWORD:-devpass123}'", ""), [SecretSource::Ask; 2]);
    assert_eq!(survey("${DB_PASS}", "URL: $URL", "DB_PASS=p@ss/w0rd\nURL=postgres://app:p%40ss%2Fw0rd@db"), []);
    assert_eq!(survey(with_default, "A: '${DB_PASS:-other}'", "DB_PASS=made-up"), [SecretSource::Generate]);
}
