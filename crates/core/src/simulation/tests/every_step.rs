//! A mishap on each side of each step that a flow takes. The steps are found by running it.

use std::collections::HashMap;

use purser_sandbox::Fault;

use super::{Scene, crashing};
use crate::{
    Recovery,
    simulation::{
        evidence::Ending,
        mishap::Mishap,
        script::{App, Flow, Moment, Run, Side, Step},
        world::Played,
    },
};

/// Calls `strikes` with each moment of these kinds of step, until the flow has no such step left.
pub(super) fn at_every(steps: &[Step], mut strikes: impl FnMut(Moment) -> bool) {
    let mut count = 0;
    for (&step, side) in steps.iter().flat_map(|step| [(step, Side::Before), (step, Side::After)]) {
        count += (0..).take_while(|&nth| strikes(Moment { side, step, nth })).count();
    }
    assert!(count > 0, "the flow takes no such step");
}

/// After each crash comes `resume`, or else the same command again, which `check` then judges.
fn crash_everywhere(scene: &Scene, check: impl Fn(&Played)) {
    crash_from(&HashMap::new(), scene, check);
}

/// The same, but for the steps that have been `taken` already.
fn crash_from(taken: &HashMap<Step, usize>, scene: &Scene, check: impl Fn(&Played)) {
    let mut cases = 0;
    at_every(&Step::EACH, |moment| {
        let moment = Moment { nth: moment.nth + taken.get(&moment.step).unwrap_or(&0), ..moment };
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

/// Once its record is closed an operation is over, and asking again is asking for another.
fn was_over(played: &Played) -> bool {
    played.trace.lines().any(|line| line.contains("process 0: writes operation") && line.ends_with("closed"))
}

fn crash_deploy(app: App) {
    crash_everywhere(&Scene::of(Flow::Up(app)), |played| {
        let copies = 1 + usize::from(app.is_unnamed && was_over(played));
        let counts = (played.leases_created(), played.purchases(), played.paid().count());
        let expected = (copies, copies * usize::from(app.buys_credit), copies + usize::from(app.has_domain));
        assert_eq!(counts, expected, "{}", played.trace);
    });
}

fn crash_change(scene: &Scene, payments: usize) {
    crash_everywhere(scene, |played| assert_eq!(played.paid().count(), payments, "{}", played.trace));
}

/// The next `up` meets no failure, so it ends with the app running, on the same lease or on a new one.
fn crash_recovery(choice: Recovery) {
    let scene = Scene::recovering(choice);
    // The four choices take the same steps up to the question, so one of them covers those.
    let is_first = choice == Recovery::RetrySetDomain;
    let taken = if is_first { HashMap::new() } else { scene.play(&[], None).steps_before_recovery };
    crash_from(&taken, &scene, |played| {
        assert_eq!(played.ledger.leases.iter().filter(|lease| lease.is_open()).count(), 1, "{}", played.trace);
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_deploy_of_two_services_survives_a_crash_anywhere() {
    crash_deploy(App { is_stack: true, ..App::PLAIN });
}

#[test]
fn a_deploy_with_no_name_survives_a_crash_anywhere() {
    crash_deploy(App { is_unnamed: true, ..App::WITH_CREDIT });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_deploy_with_credit_and_a_domain_survives_a_crash_anywhere() {
    crash_deploy(App::WITH_BOTH);
}

#[test]
fn a_purchase_of_credit_survives_a_crash_anywhere() {
    crash_everywhere(&Scene::of(Flow::Fund(1_000_000)), |played| {
        assert_eq!(played.purchases(), 1 + usize::from(was_over(played)), "{}", played.trace);
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn setting_a_domain_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::PLAIN), Flow::SetDomain(App::PLAIN)), 2);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn clearing_a_domain_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::WITH_DOMAIN), Flow::ClearDomain(App::PLAIN)), 3);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn closing_a_lease_survives_a_crash_anywhere() {
    crash_change(&Scene::after(Flow::Up(App::PLAIN), Flow::Close(App::PLAIN)), 2);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn cancelling_a_lease_survives_a_crash_anywhere() {
    crash_change(&Scene::cancel(), 2);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn resuming_survives_a_crash_anywhere() {
    let scene = Scene::after(crashing(Flow::Up(App::WITH_BOTH), Step::Broadcast.before(0)), Flow::Resume);
    at_every(&Step::EACH, |moment| {
        let played = scene.meeting(moment, Mishap::Crash).play(&[], Some(Flow::Resume));
        assert!(played.paid().count() == 2 && played.ledger.leases[0].ready, "{}", played.trace);
        matches!(played.endings[0], Ending::Crashed)
    });
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn retrying_the_domain_survives_a_crash_anywhere() {
    crash_recovery(Recovery::RetrySetDomain);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn salvaging_survives_a_crash_anywhere() {
    crash_recovery(Recovery::SalvageWithoutDomain);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_recovery_that_cancels_survives_a_crash_anywhere() {
    crash_recovery(Recovery::CancelLease);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_recovery_that_closes_survives_a_crash_anywhere() {
    crash_recovery(Recovery::CloseLease);
}

/// A minute later the node has neither the transaction's block nor an index, and it lags.
#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_crash_while_paying_is_survived_on_a_node_that_cannot_show_the_transaction() {
    for scene in Scene::each_transaction() {
        at_every(&[Step::JournalWrite, Step::Broadcast], |moment| {
            let resume = [Fault::IndexOff, Fault::PrunedBlocks, Fault::LaggingNode]
                .into_iter()
                .fold(Run::from(Flow::Resume).after_seconds(60), |run, fault| run.meeting(Moment::START, fault));
            let Scene { mut before, run } = scene.meeting(moment, Mishap::Crash);
            let crashing = before.len();
            before.push(run);
            Scene { before, run: resume }.play(&[], None).trace.contains(&format!("process {crashing}: ends: Crashed"))
        });
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn the_network_can_go_silent_for_good_around_any_payment() {
    for scene in Scene::each_transaction() {
        at_every(&[Step::JournalWrite, Step::Broadcast], |moment| {
            let played = scene.meeting(moment, Fault::LostReply).play(&[], None);
            played.trace.contains("fault: LostReply")
        });
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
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
#[ignore = "slow, so it runs with the end-to-end suite"]
fn an_abort_can_come_at_any_step() {
    for scene in [Scene::of(Flow::Up(App::WITH_BOTH)), Scene::of(Flow::Fund(1_000_000))] {
        at_every(&[Step::Any], |moment| scene.meeting(moment, Mishap::Abort).play(&[], None).struck.contains("abort"));
    }
}
