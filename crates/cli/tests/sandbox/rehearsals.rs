//! `purser up` against a served sandbox that is told to misbehave.

use std::{
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

use purser_native::SystemClock;
use purser_sandbox::{Fault, Options, Sandbox};

use crate::served::Served;

/// The exit status, how many leases the chain then has, and what the server said.
fn up(arguments: &[&str]) -> (Option<i32>, usize, String) {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[&["--block-time", "200ms"], arguments].concat());
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.env_clear().env("PURSER_HOME", home.path()).envs(&served.env).stdin(Stdio::null());
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    command.args("up --image nginx:1.27 --port 80 --size docker-nano --name blog --yes --wait 10s".split(' '));
    let status = command.output().unwrap().status.code();
    let said = served.stop();
    let sandbox = Sandbox::open(home.path().join("sandbox"), Arc::new(SystemClock), Options::default()).unwrap();
    (status, sandbox.ledger().unwrap().leases.len(), said)
}

#[test]
#[ignore = "end-to-end: needs real time for its retries"]
fn each_fault_that_a_deploy_can_meet_strikes_it_and_it_buys_one_lease_at_most() {
    let rehearse = |fault: Fault| {
        let expected = match fault {
            // These need a cancellation and a failed start.
            Fault::AcknowledgeDuringCancel | Fault::WithheldLogs => return,
            Fault::ExpiresMidUpload => (1, 1),
            Fault::ProviderFull => (4, 1),
            // Nothing is paid on an old view of the chain, or to a provider that can start nothing.
            Fault::StalledNode => (1, 0),
            Fault::ProviderDown | Fault::BackendDown | Fault::Hang => (3, 0),
            _ => (0, 1),
        };
        let (status, leases, said) = up(&["--fault", fault.name()]);
        assert_eq!((status, leases), (Some(expected.0), expected.1), "{fault}");
        assert!(said.contains(&format!("Fault {fault} has struck.")), "{said}");
    };
    thread::scope(|scope| {
        for faults in Fault::ALL.chunks(4) {
            scope.spawn(|| faults.iter().copied().for_each(rehearse));
        }
    });
}

#[test]
#[ignore = "end-to-end: needs real time to wait"]
fn a_deploy_outwaited_by_a_slow_provider_is_left_unfinished() {
    let (status, leases, _) = up(&["--start-time", "1h"]);
    assert_eq!((status, leases), (Some(4), 1));
}
