//! Secrets and the app's address, in real containers and in the search of a build.

use super::{bucket::CREDENTIALS, engine::Engine, network::Network};

fn a_container_starts_once_with_its_own_address_and_its_secret_stays_out_of_the_logs(engine: &Engine) {
    let tenant = engine.developer();
    let script = "echo started at [$$URL] in $$ZONE; printf '%s %s' $$URL $$ZONE > /tmp/index.html; \
                  trap exit TERM; httpd -f -p 80 -h /tmp & wait";
    let compose = format!(
        "name: site
x-purser: {{secrets: {{ZONE: generate}}}}
services:
  web:
    image: busybox:musl
    command: [sh, -c, \"{script}\"]
    environment: {{URL: '${{PURSER_URL}}', ZONE: '${{ZONE}}'}}
    ports: ['8080:80']"
    );
    tenant.user.write("compose.yaml", compose);
    let address = tenant.run("up --yes").exits(0).says("Held back").stdout.trim().to_owned();
    let url = address.trim_end_matches('/');
    let secret = || tenant.run("secret show ZONE").exits(0).stdout.trim().to_owned();
    let first = secret();
    assert_eq!(engine.page(&address), format!("{url} {first}"));
    tenant.run("logs").exits(0).prints(&format!("started at [{url}] in [REDACTED]")).hides("started at []");
    tenant.run("up --yes").exits(0).says("unchanged");

    tenant.run("secret set ZONE --generate --yes").exits(0);
    let second = secret();
    assert_ne!(first, second);
    assert_eq!(engine.page(&address), format!("{url} {second}"));
}

fn a_secret_that_is_asked_for_or_kept_with_the_app_stops_a_push(engine: &Engine) {
    const PUBLISH: &str = "up shop --yes --accept-risk publish";
    let network = Network::start(engine);
    let with_project = |page: &str| {
        let tenant = network.developer_with_login();
        let web = "{build: ., ports: ['8080:80'], environment: {LICENCE: '${LICENCE}'}}";
        let compose = format!("name: shop\nx-purser: {{secrets: {{LICENCE: ask}}}}\nservices: {{web: {web}}}");
        let start = r#"CMD ["sh", "-c", "trap exit TERM; httpd -f -p 80 -h /site & wait"]"#;
        tenant.user.write("shop/compose.yaml", compose);
        tenant.user.write("shop/Dockerfile", format!("FROM docker.io/library/busybox:probe\nCOPY site /site\n{start}"));
        tenant.user.write("shop/site/index.html", page);
        tenant
    };
    let mut first = with_project("made-up-licence-7");
    first.user.set("LICENCE", "made-up-licence-7");
    first.run(PUBLISH).exits(1).says("the secret `LICENCE`").hides("made-up-licence-7");
    assert_eq!(engine.registry().writes(), 0);
    first.user.write("shop/site/index.html", "harmless");
    first.run(PUBLISH).exits(0);

    let writes = engine.registry().writes();
    with_project("made-up-licence-7").run(PUBLISH).exits(1).says("the secret `LICENCE`").hides("made-up-licence-7");

    let (mut backed_up, bucket) = (with_project(CREDENTIALS[1].1), engine.bucket());
    bucket.give_credentials(&mut backed_up);
    let compose = format!("name: other\nx-purser: {{{}}}\nservices: {{web: {{build: .}}}}", bucket.settings());
    backed_up.user.write("shop/compose.yaml", compose);
    backed_up.run(PUBLISH).exits(1).says("the secret `AWS_SECRET_ACCESS_KEY`");
    assert_eq!(engine.registry().writes(), writes);
}

on_each_engine!(
    a_container_starts_once_with_its_own_address_and_its_secret_stays_out_of_the_logs,
    a_secret_that_is_asked_for_or_kept_with_the_app_stops_a_push
);
