use std::{fs, path::Path, sync::Arc};

use purser_protocol::chain::LeaseState;
use purser_sandbox::{DataState, Options, PWR, Sandbox, SandboxError, VirtualClock};
use serde_json::json;

use crate::tenant::*;

fn open(dir: &Path, clock: &Arc<VirtualClock>) -> Result<Sandbox, SandboxError> {
    Sandbox::open(dir, clock.clone(), Options::default())
}

#[tokio::test(start_paused = true)]
async fn a_reopened_sandbox_has_lived_through_the_gap() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(VirtualClock::new(1)));
    let tenant = || {
        let sandbox = open(dir.path(), &clock).unwrap();
        Tenant::of(sandbox.clone(), clock.clone(), signer(&sandbox.mnemonic()))
    };
    let first = tenant();
    let (running, pending) =
        (first.deploy(first.nano(), WEB).await, first.create(vec![item(first.nano(), "", 1)], WEB).await);
    first.wait(DAY).await;
    drop(first);
    let second = tenant();
    assert_eq!(second.get(running, "status").await.1["provision_status"], "ready");
    assert_eq!(second.lease(pending).state, LeaseState::Expired);
}

#[tokio::test(start_paused = true)]
async fn handles_that_open_and_write_at_once_share_one_chain_and_lose_nothing() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(VirtualClock::new(1)));
    let runtime = tokio::runtime::Handle::current();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let _paused_time = runtime.enter();
                let sandbox = open(dir.path(), &clock).unwrap();
                (0..25).for_each(|_| sandbox.give(&sandbox.address(), &[], &[pwr(1)]).unwrap());
            });
        }
    });
    let sandbox = open(dir.path(), &clock).unwrap();
    assert_eq!(sandbox.credit(&sandbox.address(), PWR).unwrap(), 100_000_100.into());
}

#[tokio::test(start_paused = true)]
async fn a_reset_makes_a_new_chain_and_open_handles_say_so() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(VirtualClock::new(1)));
    let old = open(dir.path(), &clock).unwrap();
    assert_eq!(Sandbox::reset(dir.path()).unwrap().as_deref(), Some(old.chain_id()));
    let new = open(dir.path(), &clock).unwrap();
    assert!(new.chain_id() != old.chain_id() && new.address() != old.address());
    assert!(matches!(old.ledger(), Err(SandboxError::Reset)));
}

#[tokio::test(start_paused = true)]
async fn a_damaged_file_can_be_reset_and_a_newer_one_is_left_alone() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(VirtualClock::new(1)));
    let file = dir.path().join("state.sqlite");
    fs::write(&file, "not a database, and long enough to be mistaken for one".repeat(40)).unwrap();
    assert!(matches!(open(dir.path(), &clock), Err(SandboxError::Damaged { .. })));
    assert_eq!(Sandbox::reset(dir.path()).unwrap(), None);
    open(dir.path(), &clock).unwrap();
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 3).unwrap();
    assert!(matches!(open(dir.path(), &clock), Err(SandboxError::Newer { found: 3, .. })));
    assert!(matches!(Sandbox::reset(dir.path()), Err(SandboxError::Newer { .. })));
}

/// The sample was made by the binary that wrote version 1. Its first app had a failed update, its second a good one,
/// and its third was closed. The last two are on a size with disk, and that version recorded no volumes.
#[tokio::test(start_paused = true)]
async fn a_state_of_version_one_opens_with_its_apps_releases_and_retained_data() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(VirtualClock::new(1)));
    let file = dir.path().join("state.sqlite");
    fs::write(&file, include_bytes!("state-v1.sqlite")).unwrap();
    let sandbox = open(dir.path(), &clock).unwrap();
    let tenant = Tenant::of(sandbox.clone(), clock, signer(&sandbox.mnemonic()));
    let leases = sandbox.ledger().unwrap().leases;
    let states: Vec<_> = leases.iter().map(|lease| (lease.is_alive(), lease.data)).collect();
    assert_eq!(states, [(true, DataState::None), (true, DataState::Held), (false, DataState::Retained)]);

    assert_eq!(tenant.restart(leases[0].uuid, None).await.0, 202);
    let releases = tenant.get(leases[0].uuid, "releases").await.1["releases"].take();
    let releases: Vec<_> =
        releases.as_array().unwrap().iter().map(|one| json!([one["version"], one["status"]])).collect();
    assert_eq!(json!(releases), json!([[1, "superseded"], [2, "failed"], [3, "superseded"], [4, "active"]]));
    assert_eq!(tenant.condition(leases[0].uuid).await, json!(["ready", 1, null]));

    let (restored, _) = tenant.restore(tenant.vault(), leases[2].uuid).await;
    assert_eq!(tenant.lease(restored).running, leases[2].uploaded);
    for lease in [leases[1].uuid, restored] {
        tenant.close_and_wait(lease).await;
        assert_eq!(tenant.condition(lease).await[0], "retained");
    }
    let version = rusqlite::Connection::open(&file).unwrap().pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(version, Ok(2));
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn only_the_owner_can_read_the_state() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    let _open = open(dir.path(), &Arc::new(VirtualClock::new(1))).unwrap();
    let modes =
        fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600; 4]);
}
