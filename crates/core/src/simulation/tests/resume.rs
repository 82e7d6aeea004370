//! Aborting, resuming, abandoning and the history.

use std::time::Duration;

use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fault, Target, TxStatus};

use super::crashing;
use crate::{
    ErrorKind, Interruption, OperationId, Options, Outcome, Policy, RiskKind, TransactionOutcome, TransactionPurpose,
    simulation::{
        evidence::Ending,
        mishap::{Errand, Mishap},
        script::{App, Flow, Moment, Run, Setting, Step},
        world::World,
    },
};

const UP: Flow = Flow::Up(App::PLAIN);
const FUND: Flow = Flow::Fund(1_000_000);

fn world() -> World {
    World::new(Setting::default())
}

/// Its node has neither an index nor old blocks.
fn forgetful_world() -> World {
    World::new(Setting { conditions: vec![Fault::IndexOff, Fault::PrunedBlocks], ..Setting::default() })
}

fn later(flow: Flow, seconds: u64) -> Run {
    Run::from(flow).after_seconds(seconds)
}

fn outcomes(ending: &Ending) -> Vec<Option<Outcome>> {
    ending.resumed().iter().map(|resumed| resumed.outcome).collect()
}

/// A purchase that was made, on a node that can no longer show it.
async fn stuck_purchase(world: &World) -> OperationId {
    world.run(crashing(FUND, Step::Broadcast.after(0))).await;
    let ending = world.run(later(Flow::Resume, 60)).await;
    let [stuck] = ending.resumed() else { panic!("{ending:?}") };
    let error = stuck.error.as_ref().unwrap();
    assert_eq!((stuck.outcome, error.kind()), (None, &ErrorKind::TransactionUnknown));
    assert!(error.next_step().unwrap().contains("abandon"));
    stuck.operation_id.clone()
}

#[tokio::test(start_paused = true)]
async fn resume_starts_a_paid_lease_that_has_time_left() {
    let world = world();
    world.run(crashing(UP, Step::Upload.before(0))).await;
    let ending = world.run(later(Flow::Resume, 1770)).await;
    assert_eq!(outcomes(&ending), [Some(Outcome::Done)]);
    assert!(world.ledger().leases[0].ready);
    assert_eq!(world.ledger().transactions.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn resume_spends_nothing_on_a_lease_that_is_about_to_expire_or_has() {
    for seconds in [1792, 1900] {
        let world = world();
        world.run(crashing(Flow::Up(App::WITH_BOTH), Step::Broadcast.after(0))).await;
        let ending = world.run(later(Flow::Resume, seconds)).await;
        let error = ending.resumed()[0].error.as_ref().unwrap();
        assert_eq!(*error.kind(), ErrorKind::LeaseEnded(LeaseState::Expired));
        assert!(error.to_string().contains("the credit that was bought is still yours"));
        assert_eq!(outcomes(&ending), [Some(Outcome::Failed)]);
        assert_eq!((world.ledger().transactions.len(), &world.ledger().leases[0].uploaded), (1, &None));
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_up_replaces_an_expired_lease_without_buying_its_credit_again() {
    let world = world();
    world.run(crashing(Flow::Up(App::WITH_CREDIT), Step::Broadcast.after(0))).await;
    let ending = world.run(later(Flow::Up(App::WITH_CREDIT), 1900)).await;
    let played = world.finish().await;
    played.assert_sound("");
    assert_eq!(ending.deployed().lease_uuid, played.ledger.leases[1].uuid);
    assert_eq!((played.leases_created(), played.purchases()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn resume_sends_what_was_signed_only_until_its_timeout_and_never_signs_it_anew() {
    for (seconds, outcome, leases) in [(0, Outcome::Done, 1), (60, Outcome::Dropped, 0)] {
        let world = world();
        world.run(crashing(UP, Step::Broadcast.before(0))).await;
        assert_eq!(outcomes(&world.run(later(Flow::Resume, seconds)).await), [Some(outcome)]);
        assert_eq!((world.evidence().signatures.len(), world.ledger().leases.len()), (1, leases));
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_before_the_broadcast_sends_nothing_then_or_on_resuming() {
    for moment in [Step::Approval.after(0), Step::Simulation.after(1), Step::JournalWrite.after(1)] {
        let world = world();
        let ending = world.run(Run::from(Flow::Up(App::WITH_CREDIT)).meeting(moment, Mishap::Abort)).await;
        let error = ending.error();
        assert_eq!(*error.kind(), ErrorKind::Interrupted(Interruption::Aborted));
        assert_eq!((error.sent(), error.unfinished()), (Some(false), None));
        assert!(error.to_string().contains("Nothing was sent"));
        assert!(world.run(Flow::Resume).await.resumed().is_empty());
        assert!(world.evidence().broadcasts.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_after_the_broadcast_says_what_is_paid_for_and_can_be_resumed() {
    let world = world();
    let ending =
        world.run(Run::from(Flow::Up(App::WITH_CREDIT)).meeting(Step::Broadcast.after(0), Mishap::Abort)).await;
    let (error, ledger) = (ending.error(), world.ledger());
    assert_eq!(error.lease(), Some(ledger.leases[0].uuid));
    assert_eq!(error.receipt().unwrap().transaction_hash, ledger.transactions[0].hash);
    assert!(error.to_string().contains(&format!("Lease {} and 2 PWR of credit are paid for", ledger.leases[0].uuid)));

    let resumed = world.run(Flow::Resume).await;
    assert_eq!(Some(&resumed.resumed()[0].operation_id), error.unfinished());
    assert!(world.ledger().leases[0].ready);
}

#[tokio::test(start_paused = true)]
async fn an_abort_while_the_node_is_silent_names_the_transaction_that_may_land() {
    let world = world();
    let sent = Step::Broadcast.after(0);
    let ending = world.run(Run::from(FUND).meeting(sent, Fault::LostRequest).meeting(sent, Mishap::Abort)).await;
    let error = ending.error();
    assert_eq!(error.submission().unwrap().hash, world.ledger().transactions[0].hash);
    assert!(error.to_string().contains("may still take effect") && error.unfinished().is_some());
    assert_eq!(outcomes(&world.run(Flow::Resume).await), [Some(Outcome::Done)]);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_finished_an_earlier_payment_does_not_say_that_nothing_was_sent() {
    let clear = Run::from(Flow::ClearDomain(App::PLAIN));
    for run in [Run { yeses: 0, ..clear.clone() }, clear.meeting(Step::Approval.after(0), Mishap::Abort)] {
        let world = world();
        world.run(UP).await;
        world.run(crashing(Flow::SetDomain(App::PLAIN), Step::Broadcast.before(0))).await;
        assert!(world.run(run).await.error().to_string().contains("interrupted earlier"));
        world.finish().await.assert_sound("");
    }
}

#[tokio::test(start_paused = true)]
async fn resume_does_not_claim_a_domain_again_that_was_cleared_meanwhile() {
    let world = world();
    world.run(crashing(Flow::Up(App::WITH_DOMAIN), Step::Upload.before(0))).await;
    world.run(Flow::ClearDomain(App::PLAIN)).await;
    let ending = world.run(Flow::Resume).await;
    assert_eq!(ending.resumed()[0].result.as_ref().unwrap().custom_domain, None);
    assert_eq!(world.ledger().transactions.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_is_lost_to_a_stranger_leaves_a_running_app_with_nothing_to_resume() {
    let world = world();
    world.run(UP).await;
    let ending =
        world.run(Run::from(Flow::Up(App::WITH_DOMAIN)).meeting(Step::Approval.after(0), Mishap::DomainTaken)).await;
    assert_eq!(ending.error().unfinished(), None);
    assert!(world.run(Flow::Resume).await.resumed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn history_shows_each_operation_with_its_fee_hash_and_outcome() {
    let world = world();
    world.run(Run::from(Flow::Up(App::WITH_DOMAIN)).meeting(Moment::START, Fault::EvictedTransaction.times(1))).await;
    world.run(Run::from(FUND).meeting(Moment::START, Mishap::WrongGas { percent: 55 })).await;
    world.run(crashing(Flow::Close(App::PLAIN), Step::Broadcast.after(0))).await;

    let (history, ledger) = (world.history(0).await, world.ledger());
    let entries: Vec<_> = history.iter().map(|entry| (entry.description.as_str(), entry.outcome)).collect();
    let (done, failed) = (Some(Outcome::Done), Some(Outcome::Failed));
    assert_eq!(entries, [("deploy app0", done), ("buy 1 PWR of credit", failed), ("close a lease", None)]);
    assert_eq!((&history[2].name, history[2].lease_uuid), (&App::PLAIN.name(), Some(ledger.leases[0].uuid)));

    let listed: Vec<_> = history.iter().flat_map(|entry| &entry.transactions).collect();
    let expected = [
        (TransactionPurpose::CreateLease, TransactionOutcome::Expired),
        (TransactionPurpose::CreateLease, TransactionOutcome::Committed),
        (TransactionPurpose::SetItemCustomDomain, TransactionOutcome::Committed),
        (TransactionPurpose::FundCredit, TransactionOutcome::Failed),
        (TransactionPurpose::CloseLease, TransactionOutcome::Unknown),
    ];
    assert_eq!(listed.iter().map(|listed| (listed.purpose, listed.outcome)).collect::<Vec<_>>(), expected);
    for (listed, tx) in listed.iter().zip(&ledger.transactions) {
        let fee = if tx.status == TxStatus::Dropped { &[] } else { &tx.fee[..] };
        assert_eq!((listed.transaction_hash, &listed.fee[..]), (tx.hash, fee));
    }
}

#[tokio::test(start_paused = true)]
async fn resume_completes_the_history_of_a_transaction_whose_outcome_was_not_written() {
    let world = world();
    let failure = Mishap::DiskFails { writes: 1, keeps_them: false };
    world.run(Run::from(FUND).meeting(Step::Broadcast.after(0), failure)).await;
    assert_eq!(world.history(0).await[0].transactions[0].outcome, TransactionOutcome::Unknown);
    world.run(Flow::Resume).await;
    assert_eq!(world.history(0).await[0].transactions[0].outcome, TransactionOutcome::Committed);
}

#[tokio::test(start_paused = true)]
async fn resume_skips_an_operation_that_another_process_holds() {
    let world = world();
    let slow = Run::from(UP).meeting(Step::Upload.before(0), Mishap::Stall(Duration::from_secs(20)));
    let endings = world.round(&[slow, later(Flow::Resume, 10)]).await;
    assert!(endings[1].resumed().is_empty());
    assert!(world.evidence().trace.iter().any(|line| line.contains("is in another process's hands")));
    assert_eq!(endings[0].deployed().lease_uuid, world.ledger().leases[0].uuid);
}

#[tokio::test(start_paused = true)]
async fn with_its_blocks_pruned_a_deploy_is_found_among_the_leases() {
    let world = forgetful_world();
    world.run(crashing(UP, Step::Broadcast.after(0))).await;
    // This makes a second lease like ours, which must not be taken for it.
    let twin = Mishap::OtherClient { does: Errand::LeaseSameApp, pending_blocks: 0 };
    let ending = world.run(later(Flow::Resume, 60).meeting(Moment::START, twin)).await;
    assert_eq!(ending.resumed()[0].result.as_ref().unwrap().lease_uuid, world.ledger().leases[0].uuid);
    assert_eq!(world.history(0).await[0].transactions[0].outcome, TransactionOutcome::Unknown);
}

#[tokio::test(start_paused = true)]
async fn with_its_blocks_pruned_a_displaced_deploy_is_judged_to_have_made_no_lease() {
    let world = forgetful_world();
    let other = Mishap::OtherClient { does: Errand::BuyCredit, pending_blocks: 0 };
    world
        .run(Run::from(UP).meeting(Step::Broadcast.before(0), other).meeting(Step::Broadcast.before(0), Mishap::Crash))
        .await;
    assert_eq!(outcomes(&world.run(later(Flow::Resume, 60)).await), [Some(Outcome::Failed)]);
    assert!(world.ledger().leases.is_empty());
}

#[tokio::test(start_paused = true)]
async fn with_their_blocks_pruned_a_domain_and_a_close_are_judged_from_the_lease() {
    let world = forgetful_world();
    world.run(UP).await;
    for flow in [Flow::SetDomain(App::PLAIN), Flow::Close(App::PLAIN)] {
        world.run(crashing(flow, Step::Broadcast.after(0))).await;
        assert_eq!(outcomes(&world.run(later(Flow::Resume, 60)).await), [Some(Outcome::Done)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_record_blocks_only_its_own_operation() {
    let world = forgetful_world();
    let stuck = stuck_purchase(&world).await;
    assert_eq!(world.run(FUND).await.error().unfinished(), Some(&stuck));
    assert!(matches!(world.run(UP).await, Ending::Deployed(_)));
    assert!(matches!(world.run(Flow::Fund(5)).await, Ending::Funded(_)));
    assert!(matches!(world.run(Flow::Close(App::PLAIN)).await, Ending::Closed(_)));

    // A node that has the blocks settles it.
    world.finish().await.assert_sound("");
    assert_eq!(world.history(0).await[0].outcome, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn abandoning_is_a_risk_that_must_be_accepted_by_name() {
    let world = forgetful_world();
    let (stuck, purser, options) = (stuck_purchase(&world).await, world.unwatched_client(0), Options::default());
    let refusal = purser.abandon(&stuck, &Policy::approve(), &options).await.unwrap_err();
    assert_eq!((refusal.kind(), &refusal.details()["risk"]), (&ErrorKind::ApprovalNeeded, &"abandon".into()));
    assert_eq!(world.history(0).await[0].outcome, None);

    purser.abandon(&stuck, &Policy::approve().accept_risk(RiskKind::Abandon), &options).await.unwrap();
    assert_eq!(world.history(0).await[0].outcome, Some(Outcome::Abandoned));
    assert!(matches!(world.run(FUND).await, Ending::Funded(_)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_signed_while_an_abandoned_transaction_could_still_land() {
    let world = world();
    let late = Mishap::LateBroadcast(Duration::from_secs(3));
    world.run(crashing(FUND, Step::Broadcast.after(0)).meeting(Moment::START, late)).await;
    world.run(Flow::Abandon(world.history(0).await[0].operation_id.clone())).await;
    world.run(Flow::Fund(5)).await;
    let sequences: Vec<_> = world.ledger().transactions.iter().map(|tx| (tx.sequence, tx.fee_paid)).collect();
    assert_eq!(sequences, [(0, true), (1, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_stays_silent_leaves_the_outcome_unknown_and_nothing_is_signed_again() {
    let world = world();
    let ending =
        world.run(Run::from(FUND).meeting(Step::Broadcast.before(0), Fault::LostReply.on(Target::Chain))).await;
    assert_eq!(*ending.error().kind(), ErrorKind::TransactionUnknown);
    assert!(!ending.error().is_retryable());
    assert!(matches!(world.run(FUND).await, Ending::Funded(_)));
    assert_eq!(world.evidence().signatures.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_next_up_finishes_an_interrupted_deploy_without_asking_or_paying_again() {
    let world = world();
    world.run(crashing(Flow::Up(App::WITH_BOTH), Step::Broadcast.after(0))).await;
    let ending = world.run(Run { yeses: 0, ..Flow::Up(App::WITH_BOTH).into() }).await;
    let played = world.finish().await;
    played.assert_sound("");
    assert_eq!(ending.deployed().lease_uuid, played.ledger.leases[0].uuid);
    assert_eq!((played.leases_created(), played.purchases(), played.paid().count()), (1, 1, 2));
}

#[tokio::test(start_paused = true)]
async fn the_next_up_deploys_anew_once_the_interrupted_lease_was_cancelled() {
    let world = world();
    world.run(crashing(UP, Step::Broadcast.after(0))).await;
    world.run(later(Flow::Close(App::PLAIN), 5)).await;
    assert_eq!(world.run(UP).await.deployed().lease_uuid, world.ledger().leases[1].uuid);
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_the_disk_does_not_hide_what_resume_has_finished() {
    let world = world();
    world.run(crashing(UP, Step::Upload.before(0))).await;
    world.run(crashing(FUND, Step::Broadcast.after(0))).await;
    let failing = Run::from(Flow::Resume).meeting(Step::Upload.after(0), Mishap::DiskUnreadable { reads: u32::MAX });
    let ending = world.run(failing).await;
    assert_eq!(outcomes(&ending), [Some(Outcome::Done), None]);
    let open = &ending.resumed()[1];
    assert_eq!(open.error.as_ref().unwrap().unfinished(), Some(&open.operation_id));
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_found_without_its_transaction_does_not_vouch_for_its_credit() {
    let world = forgetful_world();
    let (twin, unsent) =
        (Mishap::OtherClient { does: Errand::LeaseSameApp, pending_blocks: 0 }, Step::Broadcast.before(0));
    world.run(Run::from(Flow::Up(App::WITH_CREDIT)).meeting(unsent, twin).meeting(unsent, Mishap::Crash)).await;
    assert_eq!(outcomes(&world.run(later(Flow::Resume, 60)).await), [Some(Outcome::Done)]);
    assert!(world.ledger().transactions.iter().all(|tx| tx.credit_bought.is_empty()));
    assert!(world.history(0).await[0].note.as_ref().unwrap().contains("check the credit"));
}

#[tokio::test(start_paused = true)]
async fn a_deploy_onto_an_active_lease_that_runs_nothing_is_not_left_open_for_ever() {
    let world = world();
    world.run(crashing(UP, Step::Upload.before(0))).await;
    world.run(Run::from(Flow::Close(App::PLAIN)).meeting(Moment::START, Fault::AcknowledgeDuringCancel)).await;
    let ending = world.run(Flow::Up(App::WITH_DOMAIN)).await;
    assert_eq!((ending.error().kind(), ending.error().unfinished()), (&ErrorKind::Unconfirmed, None));
    world.finish().await.assert_sound("");
}
