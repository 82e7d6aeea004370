//! Signals, lost replies and `kill -9`.

use std::{env, process::Child, thread, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use purser_sandbox::{Ledger, TxStatus};
use serde_json::json;

use crate::user::{Node, Ran, User, eventually};

pub(crate) fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

/// An `up` that has paid, and waits for a provider that does nothing.
fn waiting_for_the_provider(user: &User) -> Child {
    let sandbox = user.sandbox();
    sandbox.hold_leases(true).unwrap();
    let child = user.start("up hello.json --yes");
    eventually("the upload", || sandbox.ledger().unwrap().leases.iter().any(|lease| lease.uploaded.is_some()));
    child
}

#[test]
fn ctrl_c_after_the_broadcast_says_what_is_paid_for_and_resume_finishes_it() {
    let user = User::new();
    let child = waiting_for_the_provider(&user);
    signal(&child, Signal::SIGINT);
    let lease = user.ledger().leases[0].uuid.to_string();
    let ran = Ran::from(child).exits(4).says("purser resume");
    assert!(ran.stderr.split("error:").nth(1).unwrap().contains(&lease), "{}", ran.stderr);
    user.run("history").exits(0).prints("OPEN");

    user.sandbox().hold_leases(false).unwrap();
    user.run("resume").exits(0).prints("https://");
    user.run("history").exits(0).hides("OPEN");
    assert_eq!(user.json("resume"), json!([]));
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn after_a_kill_the_next_up_finishes_unaided() {
    let user = User::new();
    let child = waiting_for_the_provider(&user);
    signal(&child, Signal::SIGKILL);
    assert_eq!(Ran::from(child).status, None);
    user.sandbox().hold_leases(false).unwrap();
    assert_eq!(user.json("up hello.json")["action"], "created");
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn a_wait_that_runs_out_is_unfinished_until_the_lease_is_ended() {
    let user = User::new();
    user.sandbox().hold_leases(true).unwrap();
    user.run("up hello.json --yes --wait 1s").exits(4).says("purser resume").says("purser down");
    assert!(user.ledger().leases[0].is_open());
    user.run("down hello --yes").exits(0);
    assert!(!user.ledger().leases[0].is_open());
    assert_eq!(user.json("resume"), json!([]));
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn an_upload_that_keeps_failing_is_left_open_unless_a_recovery_is_named() {
    let node = Node::start(Duration::ZERO, "--fault upload-unavailable=1000");
    let user = node.user();
    user.run("up hello.json --yes").exits(4).says("purser resume");
    assert!(node.ledger().leases[0].is_open());
    user.run("resume --yes --recover cancel-lease").exits(1);
    assert!(!node.ledger().leases[0].is_open());
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn a_second_upload_that_works_is_a_success() {
    let node = Node::start(Duration::ZERO, "--fault upload-unavailable=5");
    let up = node.user().json("up hello.json --yes --recover salvage-without-domain");
    assert_eq!(up["action"], "created");
    assert!(matches!(&node.ledger().leases[..], [lease] if lease.ready && up["leaseUuid"] == json!(lease.uuid)));
}

#[test]
fn a_top_up_whose_reply_is_lost_is_paid_once() {
    let node = Node::start(Duration::ZERO, "--fault lost-reply");
    node.user().run("credit fund 2PWR --yes").exits(0).prints("2 PWR");
    assert!(matches!(&node.ledger().transactions[..], [only] if only.status == TxStatus::Committed));
}

#[test]
#[ignore = "end-to-end: takes a minute or two"]
fn killed_at_random_moments_each_app_is_paid_for_once() {
    const APPS: usize = 30;
    let seed = env::var("PURSER_KILL_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("PURSER_KILL_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let node = Node::start(Duration::from_millis(300), "");
    let user = node.user();
    let up = |app: usize| format!("up hello.json --name app-{app} --yes --fund 1PWR --json");
    // The moments are drawn from a whole run, however fast this machine is.
    let start = std::time::Instant::now();
    user.run(&up(0)).exits(0);
    let span = start.elapsed().as_micros() as u64;

    let mut killed_after_paying = 0;
    for app in 1..APPS {
        for _ in 0..random.usize(1..=3) {
            let mut child = user.start(&if random.u8(..4) == 0 { "resume".to_owned() } else { up(app) });
            thread::sleep(Duration::from_micros(random.u64(..span)));
            child.kill().unwrap();
            let was_killed = Ran::from(child).status.is_none();
            killed_after_paying += usize::from(was_killed && node.ledger().transactions.len() > app);
        }
        if random.bool() {
            user.run("resume").exits(0);
        }
        user.run(&up(app)).exits(0);
    }
    println!("{killed_after_paying} kills came after the broadcast");
    assert!(killed_after_paying > 0, "no kill came after a broadcast, so this showed nothing");

    let Ledger { leases, transactions, .. } = node.ledger();
    assert_eq!((leases.len(), leases.iter().filter(|lease| lease.ready).count()), (APPS, APPS));
    assert_eq!(transactions.iter().filter(|transaction| transaction.fee_paid).count(), APPS);
    assert_eq!(transactions.iter().flat_map(|transaction| &transaction.credit_bought).count(), APPS);
    assert!(user.json("ls").as_array().unwrap().iter().all(|app| app["name"].is_string()));
    assert_eq!(user.json("resume"), json!([]));
}
