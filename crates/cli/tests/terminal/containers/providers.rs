//! Where the two providers run real containers differently.

use std::sync::Arc;

use purser_native::SystemClock;
use purser_protocol::LocalImages;
use purser_sandbox::{Options, Sandbox};
use serde_json::json;

use super::{engine::Engine, site};

fn tag_as_site(engine: &Engine, image: &str) {
    engine.ask("POST", &format!("/images/docker.io/library/{image}/tag?repo=docker.io/library/site&tag=1"), "");
}

fn image_id(engine: &Engine, image: &str) -> String {
    engine.ask("GET", &format!("/images/docker.io/library/{image}/json"), "")["Id"].as_str().unwrap().to_owned()
}

fn the_second_provider_gives_each_lease_a_network_pins_its_image_and_refuses_some(engine: &Engine) {
    let tenant = engine.user();
    tag_as_site(engine, "busybox:probe-volume");
    for (name, size) in [("old", "docker-small"), ("new", "vault-small"), ("newer", "vault-small")] {
        site(&tenant, "touch /tmp/index.html", json!({"image": "site:1", "size": size, "labels": {"name": name}}));
        tenant.up(&format!("site.json --name {name}"));
    }
    assert_eq!(engine.holdings(), [3, 3, 3]);
    let container = |name: &str| engine.containers().into_iter().find(|it| it["Labels"]["name"] == name).unwrap();
    assert_eq!(["old", "new"].map(|name| container(name)["Labels"]["purser.sandbox.grace"].take()), ["1", "30"]);

    tag_as_site(engine, "busybox:probe");
    for (name, image) in [("old", "busybox:probe"), ("new", "busybox:probe-volume")] {
        tenant.run(&format!("restart {name} --yes")).exits(0);
        assert_eq!(container(name)["ImageID"], image_id(engine, image), "{name}");
    }

    let id = container("old")["Id"].take();
    engine.ask(
        "POST",
        &format!("/commit?repo=labelled&container={}&changes=LABEL%20fred.x%3D1", id.as_str().unwrap()),
        "{}",
    );
    site(&tenant, "true", json!({"image": "labelled", "size": "vault-small"}));
    tenant.run("up site.json --yes").exits(1).says(r#"its label "fred.x" is reserved"#).says("image pull failed");
}

fn the_first_provider_pulls_again_for_an_update_and_not_for_a_restart(engine: &Engine) {
    let tenant = engine.user();
    for version in ["1", "2"] {
        site(&tenant, "touch /tmp/index.html", json!({"image": "keeper:1", "env": {"VERSION": version}}));
        tenant.run("up site.json --yes").exits(0).says("pulled docker.io/library/keeper:1");
    }
    tenant.run("restart site --yes").exits(0).hides("pulling");
}

#[tokio::main]
async fn a_local_images_id_is_the_engines_and_follows_its_tag(engine: &Engine) {
    let folder = tempfile::tempdir().unwrap();
    let client = purser_sandbox::Engine::connect(engine.socket()).unwrap();
    let sandbox = Sandbox::open_with_engine(folder.path(), Arc::new(SystemClock), Options::default(), client).unwrap();
    for image in ["busybox:probe", "busybox:probe-volume"] {
        tag_as_site(engine, image);
        assert_eq!(sandbox.local_image("site:1").await.unwrap().id, image_id(engine, image));
    }
}

on_each_engine!(
    the_second_provider_gives_each_lease_a_network_pins_its_image_and_refuses_some,
    the_first_provider_pulls_again_for_an_update_and_not_for_a_restart,
    a_local_images_id_is_the_engines_and_follows_its_tag,
);
