//! What the terminal says of an app that is in trouble, or whose state is unknown.

use std::time::Duration;

use purser_sandbox::{Fred, NewImage};

use crate::user::{Node, User};

#[test]
fn up_and_credit_give_the_date_on_which_the_data_goes() {
    let user = User::new();
    let ending = "then the leases close and their data is destroyed.";
    let up = user.run("up hello.json --yes --json").exits(0).says("Credit runs out on 20").says(ending);
    assert!(up.stderr.trim_end().ends_with(ending) && up.json()["creditRunsOutAt"].is_string(), "{up:?}");
    user.run("credit").exits(0).prints(ending);
}

#[test]
fn a_lease_at_its_last_failure_is_shown_and_the_command_that_saves_it_is_named() {
    let user = User::new();
    user.run("up hello.json --yes").exits(0);
    let lease = user.ledger().leases[0].uuid;
    for _ in 0..2 {
        user.sandbox().crash(lease).unwrap();
        user.run("restart hello --yes --accept-risk data-loss").exits(0).says("hello is running release");
    }
    user.run("ls").exits(0).prints("running, at risk").says("hello: The lease has 1 failure left");
    user.run("status hello").exits(0).says("its next failure closes it");
    user.run("watch --once").exits(1).prints("The app `hello` is one failure from losing its lease");
}

#[test]
fn doctor_and_status_name_restore_for_retained_data() {
    let user = User::new();
    user.sandbox().set_retention(Fred::First, true).unwrap();
    user.sandbox().publish_image("keeper:1", NewImage::default().volume("/data")).unwrap();
    user.run("up --image keeper:1 --port 80 --size docker-small --yes").exits(0);
    user.run("down keeper --yes --accept-risk data-loss").exits(0);
    for command in ["doctor keeper", "status keeper"] {
        user.run(command).exits(0).says("`purser restore keeper`").hides("deploy again");
    }
}

#[test]
fn a_stalled_node_fails_every_read_and_the_watch() {
    let node = Node::start(Duration::ZERO, "--fault stalled-node");
    for command in ["ls", "credit", "status hello", "watch --once"] {
        node.user().run(command).exits(1).says("last block is 10.0 days old");
    }
}
