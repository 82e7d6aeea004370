//! A crash on each side of each step that changes anything, in an update, a replacement, a restore and a top-up.

use super::{Scene, every_step::at_every};
use crate::simulation::{
    audit::Broken,
    evidence::Ending,
    mishap::Mishap,
    sabotage::Sabotage,
    script::{App, Flow, Run, Script, Setting, Size, Step, Version},
    world::{Played, play},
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
    matches!(open[..], [lease] if lease.ready && lease.running == Some(app.manifest()) && lease.items[0].custom_domain == domain)
}

#[test]
fn an_update_survives_a_crash_anywhere() {
    for size in [Size::Nano, Size::Vault] {
        let (old, new) = (App { size, ..App::PLAIN }, App { size, version: Version::Second, ..App::PLAIN });
        crash_everywhere(&Scene::after(Flow::Up(old), Flow::Up(new)), |played| {
            runs(played, new) && played.paid().count() == 1
        });
    }
}

#[test]
fn a_failed_update_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::PLAIN), Flow::Up(MISTYPED)), |played| {
        runs(played, App::PLAIN) && matches!(played.endings[1], Ending::Failed(_))
    });
}

#[test]
fn a_replacement_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::WITH_DOMAIN), Flow::Up(BIGGER)), |played| {
        runs(played, BIGGER) && (played.leases_created(), played.paid().count()) == (2, 5)
    });
}

#[test]
fn a_restore_survives_a_crash_anywhere() {
    let app = App { size: Size::Vault, ..App::WITH_DOMAIN };
    let scene = Scene { before: vec![Flow::Up(app).into(), Flow::Close(app).into()], run: Flow::Restore(app).into() };
    crash_everywhere(&scene, |played| runs(played, app) && (played.leases_created(), played.paid().count()) == (2, 5));
}

#[test]
fn a_top_up_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::after(Flow::Up(App::PLAIN), Flow::TopUp), |played| played.purchases() == 1);
}

#[test]
fn each_broken_rule_is_noticed() {
    let interrupted = super::crashing(Flow::Up(BIGGER), Step::Upload.after(0));
    for (sabotage, run, broken) in [
        (Sabotage::CloseWithoutWaiting, Run::from(Flow::Up(BIGGER)), Broken::ClosedTooEarly),
        (Sabotage::ForgetHandoverOnResume, interrupted, Broken::TwoLiveLeases),
        (Sabotage::LeaveFailedManifest, Flow::Up(MISTYPED).into(), Broken::FailedManifestStored),
    ] {
        let setting = Setting { start_time: std::time::Duration::from_secs(20), ..Setting::default() };
        let script = Script::one_by_one(setting, [Flow::Up(App::WITH_DOMAIN).into(), run]);
        play(&script).assert_sound("without the sabotage");
        let found = sabotage.during(|| play(&script)).violations;
        assert!(found.iter().any(|violation| violation.broken == broken), "{sabotage:?} goes unnoticed");
    }
}
