//! What stops a build before an engine is needed. `containers/building.rs` has the builds themselves.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use crate::user::{Node, User};

fn with_project(user: User) -> User {
    user.write("Dockerfile", "FROM base\nCOPY hello.json /\nEXPOSE 80");
    user.write("compose.yaml", "name: shop\nservices: {web: {build: ., ports: ['80:80']}}");
    user
}

/// A repository on loopback whose registry gives this answer to every request.
fn repository_answering(status: u16, body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = format!("{}/me/shop", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "HTTP/1.1 {status} No\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        }
    });
    repository
}

#[test]
fn a_sandbox_with_no_engine_checks_the_project_and_says_what_to_start() {
    let user = with_project(User::new());
    user.run("check").exits(0);
    user.run("up --yes").exits(2).says("has no container engine").says("start Docker");
    assert!(user.ledger().leases.is_empty());
}

#[test]
fn a_real_network_needs_a_repository_before_anything_is_asked() {
    let mut user = with_project(User::new());
    user.set("COSMOS_CHAIN_ID", "some-chain-1");
    user.set("COSMOS_RPC_URL", "http://127.0.0.1:1");
    user.run("up --yes").exits(2).says("no repository is named").says("x-purser: {registry: ghcr.io/YOU/APP}");
    user.write("data/config.toml", "registry = 'me:hunter2@ghcr.io/me/shop'");
    user.run("plan").exits(2).says("is not a repository").hides("hunter2");
}

#[test]
fn a_missing_builder_and_a_silent_registry_each_pay_nothing() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = with_project(node.user());
    user.set("PURSER_REGISTRY", &repository_answering(404, r#"{"errors": [{"code": "NAME_UNKNOWN"}]}"#));
    let failed = user.run("up --yes --json").exits(1).says("PATH has no docker or podman or buildah");
    assert_eq!(failed.json()["error"]["code"], "BUILD_FAILED");
    user.set("PURSER_BUILDER", "sh");
    user.run("up --yes").exits(2).says("set PURSER_BUILDER to docker, podman or buildah");
    user.set("PURSER_REGISTRY", &repository_answering(503, ""));
    user.run("up --yes").exits(1).says("the registry did not say whether it has");
    assert!(node.ledger().leases.is_empty());
}

#[test]
fn a_service_with_an_image_too_deploys_that_image_where_nothing_can_be_built() {
    let user = with_project(User::new());
    user.write("compose.yaml", "name: shop\nservices: {web: {image: 'team/shop:1', build: ., ports: ['80:80']}}");
    user.run("up --yes").exits(0).says("team/shop:1").says("pull_policy: build");
}

#[test]
fn the_spec_that_check_prints_cannot_be_deployed_without_its_build() {
    let user = with_project(User::new());
    user.write("copy.json", user.json("check --show-values")["spec"].to_string());
    user.run("up copy.json --yes").exits(2).says("`web` is built from source, and nothing is built here");
}
