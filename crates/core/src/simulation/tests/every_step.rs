//! A mishap on each side of each step that a flow takes. The steps are found by running it.

use super::{Scene, crashing};
use crate::{
    Recovery,
    simulation::{
        evidence::Ending,
        mishap::Mishap,
        script::{App, Flow, Moment, Side, Step},
        world::Played,
    },
};

/// Calls `strikes` with each moment of these kinds of step, until the flow has no such step left.
fn at_every(steps: &[Step], mut strikes: impl FnMut(Moment) -> bool) {
    let mut count = 0;
    for (&step, side) in steps.iter().flat_map(|step| [(step, Side::Before), (step, Side::After)]) {
        count += (0..).take_while(|&nth| strikes(Moment { side, step, nth })).count();
    }
    assert!(count > 0, "the flow takes no such step");
}

/// After each crash comes `resume`, or else the same command again, which `check` then judges.
fn crash_everywhere(scene: &Scene, check: impl Fn(&Played)) {
    let mut cases = 0;
    at_every(&Step::EACH, |moment| {
        let crashed = scene.meeting(moment, Mishap::Crash);
        // A read changes nothing, so its two sides can share the two sequels between them.
        let is_read = matches!(moment.step, Step::Read | Step::Simulation);
        let sequels = [(Side::Before, Flow::Resume), (Side::After, scene.run.flow.clone())];
        sequels.into_iter().filter(|(side, _)| !is_read || *side == moment.side).all(|(_, sequel)| {
            let played = crashed.play(&[], Some(sequel));
            match &played.endings[..] {
                [Ending::Crashed, Ending::Resumed(_)] => {}
                [Ending::Crashed, Ending::Failed(error)] => panic!("{}\n{moment:?}: {error}", played.trace),
                [Ending::Crashed, _] => check(&played),
                _ => return false,
            }
            cases += 1;
            true
        })
    });
    println!("{cases} crashes");
}

fn crash_deploy(app: App) {
    crash_everywhere(&Scene::of(Flow::Up(app)), |played| {
        let counts = (played.leases_created(), played.purchases(), played.paid().count());
        assert_eq!(counts, (1, usize::from(app.buys_credit), 1 + usize::from(app.has_domain)), "{}", played.trace);
    });
}

fn crash_change(scene: &Scene, payments: usize) {
    crash_everywhere(scene, |played| assert_eq!(played.paid().count(), payments, "{}", played.trace));
}

/// The next `up` meets no failure, so it ends with the app running, on the same lease or on a new one.
fn crash_recovery(choice: Recovery) {
    crash_everywhere(&Scene::recovering(choice), |played| {
        assert_eq!(played.ledger.leases.iter().filter(|lease| lease.is_open()).count(), 1, "{}", played.trace);
    });
}

#[test]
fn a_deploy_survives_a_crash_anywhere() {
    crash_deploy(App::PLAIN);
}

#[test]
fn a_deploy_that_buys_credit_survives_a_crash_anywhere() {
    crash_deploy(App::WITH_CREDIT);
}

#[test]
fn a_deploy_with_credit_and_a_domain_survives_a_crash_anywhere() {
    crash_deploy(App::WITH_BOTH);
}

#[test]
fn a_purchase_of_credit_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::of(Flow::Fund(1_000_000)), |played| {
        // Once its record is closed the first purchase is over, and asking again is asking for another.
        let was_over =
            played.trace.lines().any(|line| line.contains("process 0: writes operation") && line.ends_with("closed"));
        assert_eq!(played.purchases(), 1 + usize::from(was_over), "{}", played.trace);
    });
}

#[test]
fn setting_a_domain_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::PLAIN), Flow::SetDomain(App::PLAIN)), 2);
}

#[test]
fn clearing_a_domain_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::WITH_DOMAIN), Flow::ClearDomain(App::PLAIN)), 3);
}

#[test]
fn closing_a_lease_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::PLAIN), Flow::Close(App::PLAIN)), 2);
}

#[test]
fn cancelling_a_lease_survives_a_crash_anywhere() {
    crash_change(&Scene::cancel(), 2);
}

#[test]
fn resuming_survives_a_crash_anywhere() {
    let scene = Scene::after(crashing(Flow::Up(App::WITH_BOTH), Step::Broadcast.before(0)), Flow::Resume);
    at_every(&Step::EACH, |moment| {
        let played = scene.meeting(moment, Mishap::Crash).play(&[], Some(Flow::Resume));
        assert!(played.paid().count() == 2 && played.ledger.leases[0].ready, "{}", played.trace);
        matches!(played.endings[0], Ending::Crashed)
    });
}

#[test]
fn retrying_the_domain_survives_a_crash_anywhere() {
    crash_recovery(Recovery::RetrySetDomain);
}

#[test]
fn salvaging_survives_a_crash_anywhere() {
    crash_recovery(Recovery::SalvageWithoutDomain);
}

#[test]
fn a_recovery_that_cancels_survives_a_crash_anywhere() {
    crash_recovery(Recovery::CancelLease);
}

#[test]
fn a_recovery_that_closes_survives_a_crash_anywhere() {
    crash_recovery(Recovery::CloseLease);
}

#[test]
fn the_disk_can_fail_at_any_write() {
    for scene in Scene::each_transaction() {
        for (writes, keeps_them) in [(1, false), (1, true), (u32::MAX, false), (u32::MAX, true)] {
            let failing = |nth| scene.meeting(Step::JournalWrite.before(nth), Mishap::DiskFails { writes, keeps_them });
            let strikes = |&nth: &usize| failing(nth).play(&[], None).struck.contains("failing-disk");
            assert!((0..).take_while(strikes).count() >= 4, "an operation and its transaction each open and close");
        }
    }
}

#[test]
fn an_abort_can_come_at_any_step() {
    for scene in [Scene::of(Flow::Up(App::WITH_BOTH)), Scene::of(Flow::Fund(1_000_000))] {
        at_every(&[Step::Any], |moment| scene.meeting(moment, Mishap::Abort).play(&[], None).struck.contains("abort"));
    }
}
