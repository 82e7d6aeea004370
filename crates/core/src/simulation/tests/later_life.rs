//! A crash on each side of each step that changes anything, in an update, a replacement, a restore and a top-up.

use std::time::Duration;

use purser_sandbox::Fault;

use super::{Scene, every_step::at_every};

use crate::{
    model::Sabotage,
    simulation::{
        audit::Broken,
        evidence::Ending,
        mishap::Mishap,
        script::{App, Flow, Run, Script, Setting, Size, Step, Version},
        world::{Played, play},
    },
};

const CHANGES: [Step; 4] = [Step::JournalWrite, Step::Broadcast, Step::Upload, Step::Command];
const BIGGER: App = App { size: Size::Small, ..App::WITH_DOMAIN };
const MISTYPED: App = App { version: Version::Mistyped, ..App::PLAIN };

/// After each crash comes `resume`, or the same command again, which `check` then judges.
fn crash_everywhere(scene: &Scene, check: impl Fn(&Played) -> bool) {
    at_every(&CHANGES, |moment| {
        let crashed = scene.meeting(moment, Mishap::Crash);
        let repeated = crashed.play(&[], Some(scene.run.flow.clone()));
        let has_crashed = matches!(repeated.endings[0], Ending::Crashed);
        if has_crashed {
            assert!(check(&repeated), "{}\n{moment:?}", repeated.trace);
            crashed.play(&[], Some(Flow::Resume));
        }
        has_crashed
    });
}

/// Whether the app has one open lease, which runs it.
fn runs(played: &Played, app: App) -> bool {
    let open: Vec<_> = played.ledger.leases.iter().filter(|lease| lease.is_open()).collect();
    let domain = if app.has_domain { app.domain() } else { String::new() };
    matches!(open[..], [lease] if lease.ready && app.is_started_by(lease.running.as_deref()) && lease.items[0].custom_domain == domain)
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn an_update_survives_a_crash_anywhere() {
    for size in [Size::Nano, Size::Vault] {
        let (old, new) = (App { size, ..App::PLAIN }, App { size, version: Version::Second, ..App::PLAIN });
        crash_everywhere(&Scene::after(Flow::Up(old), Flow::Up(new)), |played| {
            runs(played, new) && played.paid().count() == 1
        });
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_failed_update_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::PLAIN), Flow::Up(MISTYPED)), |played| {
        runs(played, App::PLAIN) && matches!(played.endings[1], Ending::Failed(_))
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_replacement_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::WITH_DOMAIN), Flow::Up(BIGGER)), |played| {
        runs(played, BIGGER) && (played.leases_created(), played.paid().count()) == (2, 5)
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_restore_survives_a_crash_anywhere() {
    let app = App { size: Size::Vault, has_volume: true, ..App::WITH_DOMAIN };
    let scene = Scene { before: vec![Flow::Up(app).into(), Flow::Close(app).into()], run: Flow::Restore(app).into() };
    crash_everywhere(&scene, |played| runs(played, app) && (played.leases_created(), played.paid().count()) == (2, 5));
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_top_up_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::PLAIN), Flow::TopUp), |played| played.purchases() == 1);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_down_after_a_killed_replacement_leaves_nothing_to_come_back() {
    for machine in [0, 1] {
        at_every(&CHANGES, |moment| {
            let before = vec![Flow::Up(App::WITH_DOMAIN).into(), super::crashing(Flow::Up(BIGGER), moment)];
            let played = Scene { before, run: Run::from(Flow::Down(BIGGER)).on_machine(machine).after_seconds(5) }
                .play(&[], None);
            assert!(matches!(played.endings[0], Ending::Closed(_)), "{}", played.trace);
            assert!(played.ledger.leases.iter().all(|lease| !lease.is_open()), "{}", played.trace);
            played.trace.contains("process 1: ends: Crashed")
        });
    }
}

#[test]
fn a_replacement_that_is_resumed_after_the_app_got_data_is_called_off() {
    let stateless = App { size: Size::Small, ..App::PLAIN };
    let setting = Setting { checks_images: true, ..Setting::default() };
    let resized = super::crashing(Flow::Up(App { size: Size::Large, ..stateless }), Step::Broadcast.after(0));
    let with_data = Run::from(Flow::Up(App { has_volume: true, ..stateless })).on_machine(1).after_seconds(10);
    let runs =
        [Flow::Up(stateless).into(), resized.refusing_loss(), with_data, Run::from(Flow::Resume).after_seconds(600)];
    let script = Script::one_by_one(setting, runs);
    let played = play(&script);
    played.assert_sound("");
    assert!(runs_with_data(&played), "{}", played.trace);
    let found = Sabotage::TrustAnOldDecision.during(|| play(&script)).violations;
    assert!(found.iter().any(|violation| violation.broken == Broken::DataDestroyed));
}

#[test]
fn a_third_bad_update_that_nobody_is_asked_about_is_noticed() {
    let app = App { size: Size::Small, has_volume: true, ..App::PLAIN };
    let bad = Run::from(Flow::Up(App { version: Version::Crashing, ..app })).refusing_loss().after_seconds(20);
    let setting = Setting { checks_images: true, ..Setting::default() };
    let script = Script::one_by_one(setting, [Flow::Up(app).into(), bad.clone(), bad.clone(), bad]);
    play(&script).assert_sound("");
    let found = Sabotage::SpendTheLastFailure.during(|| play(&script)).violations;
    assert!(found.iter().any(|violation| violation.broken == Broken::LastFailureSpent));
}

#[test]
fn an_undo_that_buries_another_machines_update_is_noticed() {
    let newer = App { version: Version::Second, ..App::PLAIN };
    let late = Fault::LateDelivery.late_by(Duration::from_secs(20)).times(1);
    let undone_late = Run::from(Flow::Up(MISTYPED)).after_seconds(20).meeting(Step::Command.before(1), late);
    let meanwhile = super::crashing(Flow::Up(newer), Step::Command.after(0)).on_machine(1).after_seconds(30);
    let rounds = vec![vec![Flow::Up(App::PLAIN).into()], vec![undone_late, meanwhile]];
    let script = Script { setting: Setting::default(), rounds };
    let played = play(&script);
    played.assert_sound("");
    assert!(runs(&played, newer), "{}", played.trace);
    let found = Sabotage::OverlookBuriedUpdate.during(|| play(&script)).violations;
    assert!(found.iter().any(|violation| violation.broken == Broken::UpdateBuried));
}

fn runs_with_data(played: &Played) -> bool {
    matches!(&played.ledger.leases[..], [old, new] if old.is_alive() && old.holds_data() && !new.is_open())
}

#[test]
fn each_broken_rule_is_noticed() {
    let interrupted = super::crashing(Flow::Up(BIGGER), Step::Upload.after(0));
    for (sabotage, run, broken) in [
        (Sabotage::CloseWithoutWaiting, Run::from(Flow::Up(BIGGER)), Broken::ClosedTooEarly),
        (Sabotage::ForgetHandoverOnResume, interrupted, Broken::TwoLiveLeases),
        (Sabotage::LeaveFailedManifest, Flow::Up(MISTYPED).into(), Broken::FailedManifestStored),
    ] {
        let setting = Setting { start_time: Duration::from_secs(20), ..Setting::default() };
        let script = Script::one_by_one(setting, [Flow::Up(App::WITH_DOMAIN).into(), run]);
        play(&script).assert_sound("without the sabotage");
        let found = sabotage.during(|| play(&script)).violations;
        assert!(found.iter().any(|violation| violation.broken == broken), "{sabotage:?} goes unnoticed");
    }
}
