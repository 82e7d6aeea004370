//! Where the two providers run real containers differently.

use std::sync::Arc;

use purser_native::SystemClock;
use purser_protocol::LocalImages;
use purser_sandbox::{Engine, Options, Sandbox};
use serde_json::json;

use super::{podman::Podman, site};

fn tag_as_site(podman: &Podman, image: &str) {
    podman.ask("POST", &format!("/images/docker.io/library/{image}/tag?repo=docker.io/library/site&tag=1"), "");
}

fn image_id(podman: &Podman, image: &str) -> String {
    podman.ask("GET", &format!("/images/docker.io/library/{image}/json"), "")["Id"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn the_second_provider_gives_each_lease_a_network_pins_its_image_and_refuses_some() {
    let podman = Podman::start();
    let tenant = podman.user();
    tag_as_site(&podman, "busybox:probe-volume");
    for (name, size) in [("old", "docker-small"), ("new", "vault-small"), ("newer", "vault-small")] {
        site(&tenant, "touch /tmp/index.html", json!({"image": "site:1", "size": size, "labels": {"name": name}}));
        tenant.up(&format!("site.json --name {name}"));
    }
    assert_eq!(podman.holdings(), [3, 3, 3]);
    let container = |name: &str| podman.containers().into_iter().find(|it| it["Labels"]["name"] == name).unwrap();
    assert_eq!(["old", "new"].map(|name| container(name)["Labels"]["purser.sandbox.grace"].take()), ["1", "30"]);

    tag_as_site(&podman, "busybox:probe");
    for (name, image) in [("old", "busybox:probe"), ("new", "busybox:probe-volume")] {
        tenant.run(&format!("restart {name} --yes")).exits(0);
        assert_eq!(container(name)["ImageID"], image_id(&podman, image), "{name}");
    }

    let id = container("old")["Id"].take();
    podman.ask(
        "POST",
        &format!("/commit?repo=labelled&container={}&changes=LABEL%3Dfred.x%3D1", id.as_str().unwrap()),
        "{}",
    );
    site(&tenant, "true", json!({"image": "labelled", "size": "vault-small"}));
    tenant.run("up site.json --yes").exits(1).says(r#"its label "fred.x" is reserved"#).says("image pull failed");
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn the_first_provider_pulls_again_for_an_update_and_not_for_a_restart() {
    let podman = Podman::start();
    let tenant = podman.user();
    for version in ["1", "2"] {
        site(&tenant, "touch /tmp/index.html", json!({"image": "keeper:1", "env": {"VERSION": version}}));
        tenant.run("up site.json --yes").exits(0).says("pulled docker.io/library/keeper:1");
    }
    tenant.run("restart site --yes").exits(0).hides("pulling");
}

#[tokio::test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
async fn a_local_images_id_is_the_engines_and_follows_its_tag() {
    let (podman, folder) = (Podman::start(), tempfile::tempdir().unwrap());
    let engine = Engine::connect(podman.socket()).unwrap();
    let sandbox = Sandbox::open_with_engine(folder.path(), Arc::new(SystemClock), Options::default(), engine).unwrap();
    for image in ["busybox:probe", "busybox:probe-volume"] {
        tag_as_site(&podman, image);
        assert_eq!(sandbox.local_image("site:1").await.unwrap().id, image_id(&podman, image));
    }
}
