//! The launcher in real containers: carried files, jobs, and images that are derived for it.

use std::{fs, os::unix::fs::PermissionsExt, thread, time::Duration};

use serde_json::{Value, json};

use super::{
    engine::{Engine, Tenant},
    network::Network,
};
use crate::user::eventually;

const AWKWARD: &str = "it's \"$(touch /tmp/ran)\" `x` \\n %s $HOME\n-n é";
const SERVE: &str = "trap exit TERM; httpd -f -p 80 -h /tmp & wait";

fn deploy(tenant: &Tenant, services: Value) -> crate::user::Ran {
    tenant.user.write("purser.json", json!({"name": "shop", "size": "docker-small", "services": services}).to_string());
    tenant.run("up --yes")
}

fn log(tenant: &Tenant, service: &str) -> String {
    let logs = tenant.run(&format!("logs shop --service {service}")).exits(0).stdout;
    logs.lines().map(|line| line.split_once("| ").map_or(line, |(_, text)| text)).collect::<Vec<_>>().join("\n")
}

fn files_arguments_variables_and_signals_arrive_unchanged_under_dash_and_busybox(engine: &Engine) {
    let tenant = engine.developer();
    let odd_name = "/srv/site/a 'b' $(touch x)\n-c";
    let script = r#"
        trap 'echo got INT' INT; trap 'echo got QUIT' QUIT; trap 'exit 0' TERM
        cat /etc/app.conf /run/secrets/pw "$1" /srv/site/long | sha256sum | cut -c1-8
        printf %s "$2" | sha256sum | cut -c1-8
        od -An -tx1 /srv/site/icon; stat -Lc %a /run/secrets/pw; /opt/tool.sh 'from a script'
        echo "$# $$ $(pwd) $(id -u) $(ls /tmp/ran 2> /dev/null)$(env | grep -c PURSER_)"
        tr '\0' '\n' < /proc/1/environ | grep -E '^(a.b|discovery.type|IFS)=' | sort
        while true; do sleep 1 & wait; done"#;
    let long = "'é".repeat(50_000);
    let service = |image: &str, user: &str| {
        json!({
            "image": image, "user": user, "working_dir": "/srv/site", "command": ["sh", "-c", script, "sh"],
            "args": [odd_name, AWKWARD, ""], "env": {"a-b": "x y", "discovery.type": "$z", "IFS": ":"},
            "files": {
                "/etc/app.conf": {"content": AWKWARD},
                "/opt/tool.sh": {"content": "#!/bin/sh\necho \"$0 $1\"", "mode": "755"},
                "/run/secrets/pw": {"content": "made-up-pass", "secret": true, "mode": "400"},
                "/srv/site": {"folder": true},
                "/srv/site/icon": {"base64": "AP8K"},
                "/srv/site/long": {"content": if user == "0" { long.as_str() } else { "" }},
                odd_name: {"content": "odd"},
            },
        })
    };
    let services = json!({"dash": service("debian:bookworm-slim", "0"), "ash": service("busybox:musl", "70:71")});
    deploy(&tenant, services).exits(0).says("deriving an image from debian:bookworm-slim").hides("made-up-pass");
    let hash = |text: &str| purser_protocol::MetaHash::of(text.as_bytes()).to_string()[..8].to_owned();
    for (name, user, long) in [("dash", 0, long.as_str()), ("ash", 70, "")] {
        for signal in ["INT", "QUIT"] {
            engine.ask("POST", &format!("/containers/{}/kill?signal=SIG{signal}", engine.container_of(name)), "");
            eventually("the program has the signal", || {
                thread::sleep(Duration::from_millis(200));
                log(&tenant, name).contains(signal)
            });
        }
        let files = hash(&format!("{AWKWARD}made-up-passodd{long}"));
        let expected = format!(
            "{files}\n{}\n 00 ff 0a\n400\n/opt/tool.sh from a script\n3 1 /srv/site {user} 0\nIFS=:\na-b=x y\ndiscovery.type=$z\ngot INT\ngot QUIT",
            hash(AWKWARD)
        );
        assert_eq!(log(&tenant, name), expected);
    }
}

fn an_image_with_no_shell_is_derived_and_pushed_once_and_an_edit_pushes_nothing(engine: &Engine) {
    let network = Network::start(engine);
    let project = |tenant: &Tenant, page: &str| {
        let compose = "name: shop\nservices:\n  web: {image: 'no-shell:1', ports: ['80:80'], stop_grace_period: 1s, volumes: ['./page.html:/www/index.html']}";
        tenant.user.write("compose.yaml", compose);
        tenant.user.write("page.html", page);
    };
    let mut tenant = network.developer();
    project(&tenant, "first made-up page");
    tenant.run("up --yes").exits(1).says("no image could be derived from no-shell:1").says("login ghcr.io");
    network.assert_nothing_is_paid();

    tenant = network.developer_with_login();
    project(&tenant, "first made-up page");
    let writes = engine.registry().writes();
    tenant.run("plan").exits(0).prints("web gets an image that is derived from no-shell:1").prints("/www/index.html");
    assert_eq!(engine.registry().writes(), writes);
    let address = tenant.up("");
    assert_eq!(engine.page(&address), "first made-up page");
    assert!(network.running_image("web").starts_with("ghcr.io/me/shop:derived-"));

    // This machine has no engine, no login and no repository.
    let mut elsewhere = network.developer();
    elsewhere.user.set("PATH", "");
    elsewhere.repository = None;
    let writes = engine.registry().writes();
    project(&elsewhere, "first made-up page");
    elsewhere.run("up --yes").exits(0).says("unchanged");
    project(&elsewhere, "second");
    elsewhere.run("up --yes").exits(0).says("/www/index.html").says("is updated");
    assert_eq!((engine.page(&address), engine.registry().writes()), ("second".to_owned(), writes));
}

fn a_volume_under_no_volume_of_the_image_persists_and_starts_with_the_images_files(engine: &Engine) {
    let tenant = engine.developer();
    let keeping = |version: u8, volumes: &[&str]| {
        let script = format!(
            "echo {version} >> /var/lib/keeper/seed; echo $(id -u) $(cat /var/lib/keeper/seed /data/a.conf) > /tmp/index.html; {SERVE}"
        );
        let mut files = json!({"/data/a.conf": {"content": format!("conf{version}")}, "/var/lib": {"folder": true}});
        files["/var/lib/keeper/seed"] = json!({"content": "the developer's data"});
        let web = json!({"image": "keeper:1", "ports": {"80/tcp": {}}, "volumes": volumes, "files": files, "command": ["sh", "-ec", script]});
        deploy(&tenant, json!({"web": web}))
    };
    let address = keeping(1, &["/var/lib/keeper"]).exits(0).says("/var/lib/keeper persists").stdout.trim().to_owned();
    assert_eq!(engine.page(&address), "70 seed 1 conf1");
    keeping(2, &["/var/lib/keeper"]).exits(0).says("Data in web is kept").hides("deriving");
    assert_eq!(engine.page(&address), "70 seed 1 2 conf2");
    keeping(2, &[]).exits(3).says("data-loss").says("VOLUME /var/lib/keeper");
}

fn a_failed_job_holds_back_what_waits_and_fails_the_deploy_with_its_log(engine: &Engine) {
    let tenant = engine.developer();
    let project = |version: u8, inner_status: u8, outer_status: u8| {
        let compose = format!(
            r#"
name: shop
services:
  outer:
    image: debian:bookworm-slim
    command: ./job.sh {outer_status}
    working_dir: /jobs
    volumes: [./jobs:/jobs:ro]
  inner:
    image: busybox:musl
    environment: {{OWN: job, DB_PASSWORD: made-up-pass}}
    command: sh -c 'echo "$$OWN$$OTHER $$DB_PASSWORD"; echo $$OWN > /tmp/ran; exit {inner_status}'
  web:
    image: busybox:musl
    ports: ["80:80"]
    environment: {{OTHER: web}}
    depends_on:
      inner: {{condition: service_completed_successfully}}
      outer: {{condition: service_completed_successfully}}
    healthcheck: {{test: "wget -qO- http://127.0.0.1/", interval: 1s}}
    command: sh -c 'echo {version} $$(cat /tmp/ran) $$OWN$$OTHER > /tmp/index.html; {SERVE}'
  worker:
    image: debian:bookworm-slim
    depends_on: [web]
    command: sh -c 'echo working; trap exit TERM; sleep 999 & wait'
"#
        );
        tenant.user.write("compose.yaml", compose);
    };
    tenant.user.write("jobs/job.sh", "#!/bin/sh\necho outer says $1\nexit $1\n");
    fs::set_permissions(tenant.user.path("jobs/job.sh"), fs::Permissions::from_mode(0o755)).unwrap();

    project(1, 0, 4);
    let failed =
        tenant.run("up --yes").exits(4).says("the job `outer` failed with status 4").says("outer | outer says 4");
    failed.says("The job inner runs first inside web").says("It then idles, for").says("still open");
    for service in ["web", "worker"] {
        assert!(log(&tenant, service).starts_with("purser: not started, because a job in outer has failed"));
        assert_eq!(log(&tenant, service).lines().count(), 1);
    }
    tenant.run("ls").exits(0).prints("a job has failed");
    tenant.run("up --yes").exits(4).says("the job `outer` failed");

    project(1, 0, 0);
    let address = tenant.up("");
    assert_eq!((engine.page(&address), log(&tenant, "worker")), ("1 job web".to_owned(), "working".to_owned()));

    project(2, 3, 0);
    let failed = tenant.run("up --yes").exits(1).says("the job `inner` failed with status 3").hides("made-up-pass");
    failed.says("inner | job [REDACTED]").says("The last good manifest is back, and it runs");
    assert_eq!(engine.page(&address), "1 job web");
    assert_eq!((tenant.json("status shop")["failuresLeft"].take(), tenant.user.ledger().leases.len()), (json!(3), 1));
}

on_each_engine!(
    files_arguments_variables_and_signals_arrive_unchanged_under_dash_and_busybox,
    an_image_with_no_shell_is_derived_and_pushed_once_and_an_edit_pushes_nothing,
    a_volume_under_no_volume_of_the_image_persists_and_starts_with_the_images_files,
    a_failed_job_holds_back_what_waits_and_fails_the_deploy_with_its_log,
);
