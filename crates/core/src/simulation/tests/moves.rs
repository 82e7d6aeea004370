//! Moves and restores from a backup: a crash at each step that changes anything, and each way to fail.

use std::time::Duration;

use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fault, StartFailure};

use super::{crashing, every_step::at_every};
use crate::{
    model::{CALLED_OFF, Sabotage},
    simulation::{
        audit::Broken,
        backups::{BackupTrouble, restored_on, runs_the_app},
        evidence::Ending,
        mishap::Mishap,
        script::{App, Flow, Moment, Run, Script, Setting, Side, Size, Step, Version},
        world::{Played, World, play},
    },
};

/// The steps whose effect another machine can see.
const SHARED: [Step; 3] = [Step::Broadcast, Step::Upload, Step::Command];
const OLD: App = App { has_volume: true, has_backup: true, size: Size::Small, ..App::WITH_DOMAIN };
const NEW: App = App { size: Size::Large, ..OLD };
const BROKEN: App = App { version: Version::Crashing, ..NEW };

fn setting() -> Setting {
    Setting { checks_images: true, block_time: Duration::ZERO, ..Setting::default() }
}

/// Nobody here accepts a loss of data.
fn run(flow: Flow) -> Run {
    Run::from(flow).refusing_loss().after_seconds(5)
}

fn elsewhere(flow: Flow) -> Run {
    run(flow).on_machine(1)
}

fn killed(flow: Flow, moment: Moment) -> Run {
    crashing(flow, moment).refusing_loss().after_seconds(5)
}

#[track_caller]
fn after_old_app(runs: impl IntoIterator<Item = Run>) -> Played {
    let played = play(&Script::one_by_one(setting(), [Flow::Up(OLD).into()].into_iter().chain(runs)));
    played.assert_sound("");
    played
}

/// The app has one open lease, which has its domain and runs it.
#[track_caller]
fn assert_runs(played: &Played, app: App) {
    let open: Vec<_> = played.ledger.leases.iter().filter(|lease| lease.is_open()).collect();
    let runs = matches!(open[..], [lease] if lease.ready
        && lease.items[0].custom_domain == app.domain()
        && app.is_started_by(lease.running.as_deref())
        && lease.starts.iter().rfind(|start| !start.has_failed).is_some_and(runs_the_app));
    assert!(runs, "{}", played.trace);
}

/// A move is slow to play, so only the long run has every case.
fn is_long_run() -> bool {
    std::env::var_os("PURSER_SEEDS").is_some()
}

/// A crash before a step leaves the same as one after the step before.
fn after_every(steps: &[Step], mut strikes: impl FnMut(Moment) -> bool) {
    at_every(steps, |moment| (moment.side == Side::After || is_long_run()) && strikes(moment));
}

fn crash_everywhere(flow: &Flow, steps: &[Step], sequel: &Run, check: impl Fn(&Played)) {
    after_every(steps, |moment| {
        let played = after_old_app([killed(flow.clone(), moment), sequel.clone()]);
        check(&played);
        matches!(played.endings[1], Ending::Crashed)
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_move_is_resumed_after_a_crash_at_any_write_to_the_journal() {
    crash_everywhere(&Flow::Up(NEW), &[Step::JournalWrite], &run(Flow::Resume), |played| assert_runs(played, OLD));
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_move_is_resumed_after_a_crash_at_any_request() {
    crash_everywhere(&Flow::Up(NEW), &SHARED, &run(Flow::Resume), |played| assert_runs(played, OLD));
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn another_machine_finishes_a_move_after_a_crash_anywhere() {
    let steps = if is_long_run() { &SHARED[..] } else { &[Step::Command] };
    crash_everywhere(&Flow::Up(NEW), steps, &elsewhere(Flow::Up(NEW)).after_seconds(200), |played| {
        assert_runs(played, NEW);
        assert_eq!(played.leases_created(), 2, "{}", played.trace);
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn another_machine_with_the_old_file_keeps_every_write_after_a_crash() {
    let steps = if is_long_run() { &SHARED[..] } else { &[Step::Command] };
    crash_everywhere(&Flow::Up(NEW), steps, &elsewhere(Flow::Up(OLD)).after_seconds(2000), |played| {
        assert_runs(played, OLD)
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_move_that_fails_goes_back_after_a_crash() {
    let steps = if is_long_run() { &SHARED[..] } else { &[Step::Command] };
    crash_everywhere(&Flow::Up(BROKEN), steps, &run(Flow::Resume), |played| {
        assert_runs(played, OLD);
        assert!(played.ledger.leases[0].is_alive(), "{}", played.trace);
    });
}

#[test]
fn another_machine_finishes_a_plain_move() {
    for nth in if is_long_run() { 0..3 } else { 1..2 } {
        let played = after_old_app([killed(Flow::Move(OLD), Step::Command.after(nth)), elsewhere(Flow::Move(OLD))]);
        assert_runs(&played, OLD);
        assert!(matches!(played.endings[2], Ending::Deployed(_)) && played.leases_created() == 2, "{}", played.trace);
    }
}

#[test]
fn two_machines_that_work_on_one_move_at_once_keep_every_write() {
    let rivals = if is_long_run() { &[Flow::Up(OLD), Flow::Up(NEW), Flow::Move(OLD)][..] } else { &[Flow::Up(OLD)] };
    for rival in rivals {
        for seconds in if is_long_run() { 6..13 } else { 9..10 } {
            let together = vec![run(Flow::Up(NEW)), elsewhere(rival.clone()).after_seconds(seconds)];
            let rounds = vec![vec![Flow::Up(OLD).into()], together, vec![elsewhere(Flow::Up(NEW)).after_seconds(60)]];
            let played = play(&Script { setting: setting(), rounds });
            played.assert_sound(format_args!("{rival:?} after {seconds} s"));
            assert_runs(&played, NEW);
        }
    }
}

#[test]
fn a_move_goes_to_the_other_provider_and_takes_along_a_backup_that_comes_with_it() {
    let (without, far) = (App { has_backup: false, ..OLD }, App { size: Size::Vault, buys_credit: true, ..OLD });
    let refused = run(Flow::Up(App { size: Size::Large, ..without }));
    let played = play(&Script::one_by_one(setting(), [Flow::Up(without).into(), refused, run(Flow::Up(far))]));
    played.assert_sound("");
    assert!(played.trace.contains("give `x-purser.backup` a `repository`"), "{}", played.trace);
    assert!(played.trace.contains("the app is down for about a minute"), "{}", played.trace);
    assert_runs(&played, far);
    assert_eq!(played.leases_created(), 2);
}

#[test]
fn a_volume_with_no_place_to_go_is_a_risk() {
    for new in [App { size: Size::Nano, ..OLD }, App { has_volume: false, ..NEW }] {
        let played = after_old_app([run(Flow::Up(new))]);
        assert!(played.trace.contains("A volume goes along only if"), "{}", played.trace);
        assert_eq!(played.leases_created(), 1);
    }
}

#[test]
fn a_closed_app_is_not_started_empty_and_comes_back_from_its_last_snapshot() {
    after_every(&[Step::Command], |moment| {
        let restore = killed(Flow::RestoreBackup(OLD), moment).on_machine(1);
        let down = Run::from(Flow::Down(OLD)).after_seconds(5);
        let again = elsewhere(Flow::Up(OLD));
        let played = after_old_app([down, elsewhere(Flow::Up(OLD)).after_seconds(60), restore, again]);
        assert!(played.trace.contains("This starts the app empty, although it has a backup"), "{}", played.trace);
        assert_runs(&played, OLD);
        assert_eq!(
            (played.leases_created(), restored_on(&played.ledger.leases[1], jiff::Timestamp::MAX).len()),
            (2, 1)
        );
        matches!(played.endings[3], Ending::Crashed)
    });
}

#[test]
fn going_back_in_time_first_saves_the_present() {
    let played = after_old_app([run(Flow::GoBack(OLD))]);
    assert_runs(&played, OLD);
    let taken = crate::simulation::backups::snapshots_in(&played.ledger, jiff::Timestamp::MAX);
    assert_eq!(taken[1].snapshot.kind, crate::SnapshotKind::Cold);
    assert_eq!(restored_on(&played.ledger.leases[1], jiff::Timestamp::MAX), [taken[0].snapshot.id.clone()]);
}

async fn world_with_old_app() -> World {
    let world = World::new(setting());
    world.run(Flow::Up(OLD)).await;
    world
}

/// The first lease runs the app, and nothing is left open.
async fn assert_gone_back(world: &World) {
    let played = world.finish().await;
    played.assert_sound("");
    assert_runs(&played, OLD);
    assert!(played.ledger.leases[0].is_alive(), "{}", played.trace);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_or_a_restore_that_fails_puts_the_old_lease_back() {
    for (trouble, task) in [(BackupTrouble::SnapshotFails, "snapshot"), (BackupTrouble::RestoreFails, "restore")] {
        let world = world_with_old_app().await;
        *world.backups.trouble.lock().unwrap() = Some(trouble);
        let said = world.run(run(Flow::Up(NEW))).await.error().to_string();
        assert!(said.contains(&format!("the {task} of `app` failed: no space left")), "{said}");
        assert!(said.contains("The old lease runs the app, with all of its data"), "{said}");
        assert_gone_back(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_failed_start_wrote_goes_back_to_the_old_lease() {
    let world = world_with_old_app().await;
    let said = world.run(run(Flow::Up(BROKEN))).await.error().to_string();
    assert!(said.contains("has gone back to the old lease") && said.contains("The old lease runs the app"), "{said}");
    assert_eq!(restored_on(&world.ledger().leases[0], jiff::Timestamp::MAX).len(), 1);
    assert_gone_back(&world).await;
}

/// The start of `BROKEN` has failed, and so has the snapshot of what it wrote. `sequel` then runs on another machine.
async fn deploy_after_start_that_cannot_go_back(sequel: App) -> Played {
    let world = world_with_old_app().await;
    world.run(killed(Flow::Up(BROKEN), Step::Command.after(2))).await;
    *world.backups.trouble.lock().unwrap() = Some(BackupTrouble::SnapshotFails);
    world.run(run(Flow::Resume)).await;
    assert!(world.ledger().leases.iter().all(|lease| lease.is_open() && !runs_the_app(lease.starts.last().unwrap())));
    *world.backups.trouble.lock().unwrap() = None;
    world.run(elsewhere(Flow::Up(sequel))).await;
    let played = world.finish().await;
    played.assert_sound("");
    assert!(played.trace.contains("They cannot go back: the snapshot of `app` failed"), "{}", played.trace);
    assert_runs(&played, sequel);
    played
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn writes_that_cannot_go_back_stay_on_the_new_lease_for_a_corrected_app() {
    assert_eq!(deploy_after_start_that_cannot_go_back(NEW).await.leases_created(), 2);
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn writes_that_cannot_go_back_are_moved_for_the_earlier_app() {
    assert_eq!(deploy_after_start_that_cannot_go_back(OLD).await.leases_created(), 3);
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_failed_start_on_an_earlier_snapshot_is_saved_and_leaves_the_present_data_alone() {
    let world = world_with_old_app().await;
    let any_start_of_the_app = "require_whole '";
    world.sandbox.fail_starts(any_start_of_the_app, Some(StartFailure::Exit)).unwrap();
    world.run(killed(Flow::GoBack(OLD), Step::Command.after(3))).await;
    world.sandbox.fail_starts(any_start_of_the_app, None).unwrap();
    world.run(run(Flow::Resume)).await;
    let trace = world.evidence().trace.join("\n");
    assert!(trace.contains("during that start is in the backup"), "{trace}");
    assert_eq!(restored_on(&world.ledger().leases[0], jiff::Timestamp::MAX), []);
    assert_gone_back(&world).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_volume_that_a_failed_move_was_to_leave_behind_is_a_risk_again() {
    let stack = |app: App| App { is_stack: true, has_stateless_worker: app != OLD, ..app };
    let world = World::new(setting());
    world.run(Flow::Up(stack(OLD))).await;
    world.run(crashing(Flow::Up(stack(BROKEN)), Step::Command.after(2)).after_seconds(5)).await;
    *world.backups.trouble.lock().unwrap() = Some(BackupTrouble::SnapshotFails);
    world.run(run(Flow::Resume)).await;
    *world.backups.trouble.lock().unwrap() = None;
    let earlier = world.evidence().trace.len();
    world.run(elsewhere(Flow::Up(stack(NEW)))).await.error();
    let trace = world.evidence().trace[earlier..].join("\n");
    assert!(trace.contains("The data of the old lease is destroyed: worker (/data)."), "{trace}");
    assert!(world.ledger().leases[0].is_open(), "{trace}");
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_failed_start_is_not_taken_back_once_a_later_move_has_brought_its_lease_newer_writes() {
    let world = world_with_old_app().await;
    world.run(killed(Flow::Up(BROKEN), Step::Command.after(3))).await;
    world.run(elsewhere(Flow::Up(App { version: Version::Crashing, ..RETAINED })).after_seconds(200)).await.error();
    world.run(run(Flow::Resume)).await;
    let trace = world.evidence().trace.join("\n");
    assert!(trace.contains("the new lease has been part of another move since"), "{trace}");
    assert!(world.ledger().leases[1].is_open(), "{trace}");
    assert_eq!(restored_on(&world.ledger().leases[0], jiff::Timestamp::MAX), []);
}

const RETAINED: App = App { size: Size::Vault, buys_credit: true, ..OLD };

/// A move from `old` is killed after so many updates, and both leases are then closed. Restores the old one.
async fn restore_held_lease(old: App, moving: Flow, updates: usize, reason: &str) -> (World, Result<(), String>) {
    let world = World::new(setting());
    world.run(Flow::Up(old)).await;
    world.run(killed(moving, Step::Command.after(updates - 1))).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    let [old, new] = [0, 1].map(|index| world.ledger().leases[index].uuid);
    world.sandbox.close(new, reason).unwrap();
    world.sandbox.close(old, "credit exhausted").unwrap();
    tokio::time::sleep(Duration::from_secs(60)).await;
    let restored = world.unwatched_client(1).restore(old, &crate::Policy::approve(), &Default::default()).await;
    (world, restored.map(drop).map_err(|error| error.to_string()))
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_was_held_on_the_new_image_is_restored_with_its_own() {
    let (old, new) = (App { has_backup: false, ..RETAINED }, App { version: Version::Second, ..NEW });
    let (world, restored) = restore_held_lease(old, Flow::Up(new), 1, CALLED_OFF).await;
    restored.unwrap();
    let lease = world.ledger().leases.remove(2);
    assert!(new.is_started_by(Some(&lease.starts[0].manifest)) && !runs_the_app(&lease.starts[0]));
    assert!(old.is_started_by(lease.running.as_deref()) && runs_the_app(lease.starts.last().unwrap()));
}

#[tokio::test(start_paused = true)]
async fn the_retained_data_of_a_lease_whose_successor_has_started_is_not_started_unasked() {
    let (world, restored) = restore_held_lease(RETAINED, Flow::Move(RETAINED), 3, "credit exhausted").await;
    assert!(restored.as_ref().is_err_and(|said| said.contains("may have later writes")), "{restored:?}");
    let leases = world.ledger().leases;
    assert!(!leases[2].starts.iter().any(runs_the_app));
    world.sandbox.close(leases[2].uuid, "credit exhausted").unwrap();
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(world.unwatched_client(0).find_app("app0").await.unwrap(), leases[1].uuid);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_closed_after_a_failed_start_is_restored_with_its_writes_and_then_deployed_to() {
    let world = World::new(setting());
    world.run(Flow::Up(OLD)).await;
    world.run(killed(Flow::Up(App { version: Version::Crashing, ..RETAINED }), Step::Command.after(2))).await;
    *world.backups.trouble.lock().unwrap() = Some(BackupTrouble::SnapshotFails);
    world.run(run(Flow::Resume)).await;
    *world.backups.trouble.lock().unwrap() = None;
    let leases = world.ledger().leases;
    leases.iter().for_each(|lease| world.sandbox.close(lease.uuid, "credit exhausted").unwrap());
    tokio::time::sleep(Duration::from_secs(60)).await;

    let client = world.unwatched_client(0);
    let restored = client.restore(leases[1].uuid, &crate::Policy::approve(), &Default::default()).await;
    let said = restored.map(drop).unwrap_err().to_string();
    assert!(said.contains("the data is restored but stays held"), "{said}");
    world.run(run(Flow::Up(App { version: Version::Second, buys_credit: false, ..RETAINED }))).await;
    let leases = world.ledger().leases;
    let runs = matches!(&leases[..], [_, _, lease] if lease.ready && lease.starts.last().is_some_and(runs_the_app));
    assert!(runs, "{}", world.evidence().trace.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_fails_is_undone() {
    let world = world_with_old_app().await;
    world.sandbox.fail_starts("held_for", Some(StartFailure::Exit)).unwrap();
    world.run(run(Flow::Up(NEW))).await.error();
    assert_gone_back(&world).await;
}

#[tokio::test(start_paused = true)]
async fn a_repository_that_goes_down_before_the_hold_leaves_the_app_running() {
    let world = world_with_old_app().await;
    world.run(killed(Flow::Up(NEW), Step::Upload.after(0))).await;
    *world.backups.trouble.lock().unwrap() = Some(BackupTrouble::Unreachable);
    world.run(run(Flow::Resume)).await;
    assert_eq!(world.ledger().leases[0].starts.len(), 1);
    assert_gone_back(&world).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_lease_with_no_failure_to_spare_is_held_only_once_its_snapshot_has_been_read_back() {
    let world = world_with_old_app().await;
    for _ in 0..2 {
        world.run(run(Flow::Up(App { version: Version::Crashing, ..OLD }))).await.error();
    }
    let starts = world.ledger().leases[0].starts.len();
    *world.backups.trouble.lock().unwrap() = Some(BackupTrouble::Damaged);
    world.run(run(Flow::Move(OLD))).await.error();
    assert_eq!(world.ledger().leases[0].starts.len(), starts);

    *world.backups.trouble.lock().unwrap() = None;
    world.run(run(Flow::Move(OLD))).await.deployed();
    let played = world.finish().await;
    played.assert_sound("");
    assert_runs(&played, OLD);
    assert!(played.trace.contains("verifies"), "{}", played.trace);
    assert_eq!(played.ledger.leases[2].fail_count, 0);
}

#[tokio::test(start_paused = true)]
async fn an_old_lease_stays_held_if_its_successor_was_lost_after_it_took_writes() {
    let world = world_with_old_app().await;
    world.run(killed(Flow::Up(NEW), Step::Command.after(2))).await;
    tokio::time::sleep(Duration::from_secs(600)).await;
    let [old, new] = [0, 1].map(|index| world.ledger().leases[index].uuid);
    assert!(world.unwatched_client(1).rollback(old, &crate::Policy::approve(), &Default::default()).await.is_err());
    world.sandbox.close(new, "storage lost").unwrap();
    world.run(run(Flow::Resume)).await;
    world.run(elsewhere(Flow::Up(OLD))).await.error();
    let trace = world.evidence().trace.join("\n");
    assert!(trace.contains("The old lease stays held") && trace.contains("Look for a later snapshot"), "{trace}");
    let old = &world.ledger().leases[0];
    assert!(old.state == LeaseState::Active && !runs_the_app(old.starts.last().unwrap()));
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn requests_that_are_lost_or_late_lose_no_write() {
    for fault in [Fault::LostRequest.times(1), Fault::LostReply.times(1), Fault::LateDelivery.times(1)] {
        for nth in if is_long_run() { 0..3 } else { 2..3 } {
            let moving = run(Flow::Up(NEW)).meeting(Step::Command.before(nth), Mishap::from(fault));
            assert_runs(&after_old_app([moving, run(Flow::Up(NEW))]), NEW);
        }
    }
}

#[test]
fn each_broken_rule_of_a_move_is_noticed() {
    for (sabotage, broken) in
        [(Sabotage::StartBesideOldLease, Broken::TwoWriters), (Sabotage::StartBeforeRestore, Broken::WritesLost)]
    {
        let script = Script::one_by_one(setting(), [Flow::Up(OLD).into(), run(Flow::Up(NEW))]);
        let found = sabotage.during(|| play(&script)).violations;
        assert!(found.iter().any(|violation| violation.broken == broken), "{sabotage:?} goes unnoticed");
    }
}
