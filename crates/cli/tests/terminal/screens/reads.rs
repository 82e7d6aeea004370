//! The commands that only look.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{assert_screens, screen, with_a_running_project};
use crate::user::{User, eventually};

#[test]
fn a_healthy_app_is_described_in_a_few_lines() {
    let mut user = with_a_running_project();
    user.set("TAG", "9be0d13");
    user.run("up --yes").exits(0);
    let lines = ["ls", "status", "open", "releases", "history", "logs -n 1 --service db"];
    assert_screens("healthy_app", &lines.map(|line| screen(&user, line)));
    let doctor = user.run("doctor").exits(0).prints("The app is running.").stdout;
    assert!(doctor.lines().count() <= 4, "{doctor}");
}

#[test]
fn ls_fits_with_long_names_and_prices_no_lease_that_has_ended() {
    let user = User::new();
    user.run("up hello.json --yes").exits(0);
    user.run("down hello --yes").exits(0);
    user.run("up hello.json --name a-shop-with-quite-a-long-name --yes").exits(0);
    assert_screens("long_list", &[screen(&user, "ls --all")]);
}

#[test]
fn a_databases_port_is_never_the_apps_address() {
    let user = User::new();
    let lines = ["up --image redis:8 --port 7000 --yes --accept-risk public-port", "ls", "open redis"];
    assert_screens("database", &lines.map(|line| screen(&user, line)));
    assert_eq!(user.run("up --image redis:8 --port 7000").exits(0).stdout, "");
}

#[test]
fn a_container_that_dies_is_explained_by_up_and_by_doctor() {
    let user = User::new();
    user.write("dead.yaml", "image: busybox:1\nport: 80\ncommand: ['false']\n");
    assert_screens("dead_app", &["up dead.yaml --yes", "doctor dead"].map(|line| screen(&user, line)));
}

#[test]
fn an_empty_wallet_and_the_catalog() {
    let user = User::new();
    assert_screens("nothing_deployed", &["ls", "history", "resume", "catalog"].map(|line| screen(&user, line)));
}

#[test]
fn open_gives_the_address_to_the_browser_and_none_of_the_wallets_secrets() {
    let mut user = with_a_running_project();
    user.write("browser", "#!/bin/sh\necho \"$1 $MANIFEST_KEY_PASSWORD\" > half && /bin/mv half opened\n");
    fs::set_permissions(user.path("browser"), fs::Permissions::from_mode(0o700)).unwrap();
    user.set("BROWSER", "./browser");
    user.set("MANIFEST_KEY_PASSWORD", "hunter22");
    let address = user.run("open").exits(0).stdout;
    eventually("the browser ran", || user.path("opened").exists());
    assert_eq!(fs::read_to_string(user.path("opened")).unwrap().trim(), address.trim());
}
