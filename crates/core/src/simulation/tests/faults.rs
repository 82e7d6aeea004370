//! Each fault and race, aimed where it hurts and shown to have struck.

use std::time::Duration;

use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fault, Target, TxStatus};

use super::{Scene, crashing};
use crate::{
    ErrorKind, Recovery,
    simulation::{
        chance::{ACCIDENTS, CONDITIONS, NODE_FAULTS},
        evidence::Ending,
        mishap::{Errand, Mishap},
        script::{App, Flow, Moment, Run, Script, Setting, Step},
        world::{Played, play},
    },
};

const FIRST_BROADCAST: Moment = Step::Broadcast.before(0);

#[track_caller]
fn assert_struck(played: &Played, name: &str) {
    assert!(played.struck.contains(name), "{}\n{name} never struck", played.trace);
}

#[track_caller]
fn assert_succeeded(played: &Played) {
    assert!(!matches!(played.endings[0], Ending::Failed(_) | Ending::Skipped), "{}", played.trace);
}

fn failed_with(played: &Played, words: &str) -> usize {
    let failed = |status: &TxStatus| matches!(status, TxStatus::Failed(log) if log.contains(words));
    played.ledger.transactions.iter().filter(|tx| failed(&tx.status)).count()
}

fn approvals(played: &Played) -> usize {
    played.trace.matches("the user approves").count()
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn every_flow_succeeds_at_its_usual_cost_whatever_befalls_its_broadcast() {
    for scene in Scene::each_transaction() {
        let usual = scene.play(&[], None).paid().count();
        for fault in ACCIDENTS.into_iter().chain(NODE_FAULTS) {
            let played = scene.meeting(FIRST_BROADCAST, fault.on(Target::Broadcast).times(1)).play(&[], None);
            assert_struck(&played, fault.name());
            assert_succeeded(&played);
            assert_eq!(played.paid().count(), usual, "{}", played.trace);
        }
    }
}

#[test]
fn a_purchase_is_made_once_when_its_broadcast_goes_wrong_on_an_unhelpful_node() {
    for condition in [Fault::LaggingNode, Fault::PrunedBlocks, Fault::IndexOff] {
        for fault in ACCIDENTS.into_iter().chain(NODE_FAULTS) {
            let scene = Scene::of(Flow::Fund(1_000_000)).meeting(FIRST_BROADCAST, fault.on(Target::Broadcast).times(1));
            let played = scene.play(&[condition], None);
            assert_struck(&played, fault.name());
            assert_struck(&played, condition.name());
            assert_eq!(played.purchases(), 1, "{}", played.trace);
        }
    }
}

#[test]
fn every_flow_succeeds_under_each_lasting_condition() {
    for condition in CONDITIONS {
        for scene in Scene::each_transaction() {
            let run = scene.run.clone().after_seconds(5);
            assert_succeeded(&Scene { run, ..scene }.play(&[condition], None));
        }
        assert_struck(&Scene::of(Flow::Up(App::PLAIN)).play(&[condition], None), condition.name());
    }
}

#[test]
fn a_deploy_survives_an_accident_to_its_upload_or_to_several_reads() {
    for fault in ACCIDENTS {
        for injection in [fault.on(Target::Upload).times(1), fault.on(Target::Chain).times(3)] {
            let played = Scene::of(Flow::Up(App::PLAIN)).meeting(Step::Broadcast.after(0), injection).play(&[], None);
            // An upload does not go to the node, so it cannot meet its restart.
            if injection != Fault::NodeRestart.on(Target::Upload).times(1) {
                assert_struck(&played, fault.name());
            }
            assert!(played.leases_created() == 1 && played.ledger.leases[0].ready, "{}", played.trace);
        }
    }
}

#[test]
fn a_deploy_succeeds_when_this_machines_clock_is_an_hour_out() {
    for clock_error in [-3600, 3600] {
        let runs = [crashing(Flow::Up(App::PLAIN), Step::Upload.before(0)), Flow::Up(App::PLAIN).into()];
        let played = play(&Script::one_by_one(Setting { clock_error, ..Setting::default() }, runs));
        played.assert_sound(clock_error);
        assert_eq!(played.endings[1].deployed().lease_uuid, played.ledger.leases[0].uuid);
    }
}

#[test]
fn a_broadcast_that_arrives_after_its_timeout_buys_nothing_more() {
    let scene = Scene::of(Flow::Fund(1_000_000))
        .meeting(FIRST_BROADCAST, Mishap::LateBroadcast(Duration::from_secs(30)))
        .meeting(FIRST_BROADCAST, Fault::LostRequest.on(Target::Broadcast).times(5));
    let played = scene.play(&[], None);
    assert_struck(&played, "late-broadcast");
    assert_eq!((played.ledger.transactions.len(), played.purchases()), (2, 1), "{}", played.trace);
}

#[test]
fn a_transaction_that_expires_inside_a_block_costs_nothing_and_is_signed_anew() {
    let played =
        Scene::of(Flow::Up(App::WITH_CREDIT)).meeting(Moment::START, Fault::ExpiresInBlock.times(1)).play(&[], None);
    assert_succeeded(&played);
    assert_eq!((failed_with(&played, "timeout height"), played.paid().count(), approvals(&played)), (1, 1, 1));
}

#[test]
fn a_transaction_that_runs_out_of_gas_is_not_sent_again() {
    let scene = Scene::of(Flow::Up(App::PLAIN)).meeting(Moment::START, Mishap::WrongGas { percent: 55 });
    let played = scene.play(&[], Some(Flow::Resume));
    assert!(played.endings[0].error().to_string().contains("Only its fee"));
    assert_eq!((failed_with(&played, "out of gas"), played.ledger.transactions.len()), (1, 1));
}

#[test]
fn a_fee_that_rises_after_the_approval_is_asked_about_again() {
    let run = Run { yeses: 1, ..Flow::Fund(1_000_000).into() };
    let played = Scene::of(run).meeting(Step::Approval.after(0), Mishap::WrongGas { percent: 120 }).play(&[], None);
    assert_eq!(*played.endings[0].error().kind(), ErrorKind::Declined);
    assert!(played.ledger.transactions.is_empty());
}

#[test]
fn a_price_that_rises_after_the_approval_is_asked_about_again() {
    let run = Run { yeses: 1, ..Flow::Up(App::PLAIN).into() };
    let played = Scene::of(run).meeting(Step::Approval.after(0), Mishap::PriceDoubles).play(&[], None);
    assert_eq!(*played.endings[0].error().kind(), ErrorKind::Declined);
    assert!(played.ledger.transactions.is_empty());
}

#[test]
fn a_price_that_rises_after_the_signing_is_not_billed_until_it_is_approved() {
    let scene = Scene::of(Flow::Up(App::PLAIN)).meeting(Step::Approval.after(0), Fault::PriceChange.times(1));
    let played = scene.play(&[], Some(Flow::Resume));
    assert_struck(&played, Fault::PriceChange.name());
    assert_eq!(*played.endings[0].error().kind(), ErrorKind::PriceChanged);
    assert_eq!((played.ledger.leases[0].state, &played.ledger.leases[0].uploaded), (LeaseState::Pending, &None));

    let played = scene.play(&[], Some(Flow::Up(App::PLAIN)));
    assert_eq!(played.endings[1].deployed().lease_uuid, played.ledger.leases[0].uuid);
    assert_eq!((played.leases_created(), approvals(&played)), (1, 2));
}

#[test]
fn a_lease_that_is_acknowledged_during_its_cancel_is_not_closed_unasked() {
    for scene in [Scene::cancel(), Scene::recovering(Recovery::CancelLease)] {
        let played = scene.meeting(Moment::START, Fault::AcknowledgeDuringCancel).play(&[], None);
        assert_eq!(failed_with(&played, "not in pending state"), 1, "{}", played.trace);
        assert!(played.endings[0].error().to_string().contains("active and billed"));
        assert_eq!(played.ledger.leases[0].state, LeaseState::Active);
    }
}

#[test]
fn a_lease_that_expires_during_its_upload_is_reported_and_not_replaced() {
    let scene = Scene::of(Flow::Up(App::PLAIN)).meeting(Moment::START, Fault::ExpiresMidUpload.times(1));
    let played = scene.play(&[], Some(Flow::Resume));
    assert_struck(&played, Fault::ExpiresMidUpload.name());
    assert_eq!(*played.endings[0].error().kind(), ErrorKind::LeaseEnded(LeaseState::Expired));
    assert_eq!(played.leases_created(), 1);
}

#[test]
fn a_lease_that_another_client_makes_for_the_same_app_is_used_and_not_doubled() {
    for moment in [Moment::START, Step::Approval.after(0), FIRST_BROADCAST] {
        for pending_blocks in [0, 4, 14] {
            let other = Mishap::OtherClient { does: Errand::LeaseSameApp, pending_blocks };
            let played = Scene::of(Flow::Up(App::PLAIN)).meeting(moment, other).play(&[], None);
            assert_eq!(played.endings[0].deployed().lease_uuid, played.ledger.leases[0].uuid);
            assert_eq!((played.ledger.leases.len(), played.paid().count()), (1, 0), "{}", played.trace);
        }
    }
}

#[test]
fn other_work_by_another_client_only_delays_an_approved_transaction() {
    for moment in [Step::Approval.after(0), FIRST_BROADCAST] {
        for pending_blocks in [0, 4, 14] {
            let other = Mishap::OtherClient { does: Errand::BuyCredit, pending_blocks };
            let played = Scene::of(Flow::Up(App::WITH_CREDIT)).meeting(moment, other).play(&[], None);
            assert_succeeded(&played);
            assert_eq!(played.paid().map(|tx| tx.sequence).collect::<Vec<_>>(), [1]);
            assert_eq!(approvals(&played), 1);
        }
    }
}

#[test]
fn a_lagging_node_cannot_make_a_domain_that_was_just_cleared_seem_set() {
    for flow in [Flow::SetDomain(App::PLAIN), Flow::Up(App::WITH_DOMAIN)] {
        let before = vec![Flow::Up(App::WITH_DOMAIN).into(), Flow::ClearDomain(App::PLAIN).into()];
        let played = Scene { before, run: flow.into() }.meeting(Moment::START, Fault::LaggingNode).play(&[], None);
        assert_succeeded(&played);
        assert_eq!(played.ledger.leases[0].items[0].custom_domain, App::PLAIN.domain());
    }
}

#[test]
fn another_chains_account_is_no_proof_that_a_transaction_expired() {
    for scene in Scene::each_transaction() {
        let played = scene.meeting(Step::Broadcast.after(0), Mishap::OtherChain).play(&[], None);
        let error = played.endings[0].error();
        assert!(error.to_string().contains("follows the chain") && error.unfinished().is_some(), "{}", played.trace);
    }
}

#[test]
fn a_node_that_is_replaying_old_blocks_is_not_waited_for_without_end() {
    let crash = crashing(Flow::Fund(1_000_000), Step::Broadcast.after(0)).after_seconds(3600);
    let scene = Scene::after(crash, Flow::Resume).meeting(Moment::START, Mishap::ReplayingNode);
    let played = scene.play(&[Fault::IndexOff], None);
    let error = played.endings[0].resumed()[0].error.as_ref().expect("the outcome stays unknown");
    assert_eq!(*error.kind(), ErrorKind::TransactionUnknown);
    assert!(error.to_string().contains("is behind block"), "{error}");
}

#[test]
fn a_change_that_was_sent_before_a_crash_is_settled_before_anything_is_called_so_already() {
    let (with_domain, clear) = (Flow::Up(App::WITH_DOMAIN), Flow::ClearDomain(App::PLAIN));
    for (before, flow, domain) in [
        (vec![crashing(with_domain.clone(), Step::Broadcast.after(1))], clear.clone(), String::new()),
        (vec![with_domain.clone().into(), crashing(clear, Step::Broadcast.after(0))], with_domain, App::PLAIN.domain()),
    ] {
        let played = Scene { before, run: flow.into() }.play(&[Fault::LaggingNode], None);
        assert_succeeded(&played);
        assert_eq!(played.ledger.leases[0].items[0].custom_domain, domain, "{}", played.trace);
    }
}
