//! Setting up an account, sending tokens and closing an account, with a mishap at each step; and an allowance that ends
//! at each step of a deploy, with and without a crash. They are judged from the ledger's transactions and balances.

use std::{cell::Cell, sync::Arc, time::Duration};

use purser_protocol::{
    AccountName, Address, Coin, KeySigner, Signer,
    chain::{AllowanceScope, Message},
};
use purser_sandbox::{Fault, PWR, TxRecord, TxStatus};
use tokio::time::sleep;

use super::every_step::at_every;
use crate::{
    Error, HistoryEntry, Options, Outcome, Policy, Purser, RiskKind,
    simulation::{
        mishap::Mishap,
        process::Process,
        script::{App, Flow, Moment, Run, Setting, Step},
        world::{KEY, World},
    },
};

const TOKEN: u64 = 1_000_000;
const STEPS_THAT_CHANGE: [Step; 3] = [Step::JournalWrite, Step::Simulation, Step::Broadcast];
/// Longer than any transaction can be on its way.
const QUIET: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
enum Work {
    SetUp,
    Send,
    Close,
    Resume,
}

fn name() -> AccountName {
    "ci".parse().unwrap()
}

fn recipient() -> Address {
    "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta".parse().unwrap()
}

fn token() -> Coin {
    Coin::new(TOKEN, PWR)
}

fn policy() -> Policy {
    Policy::approve().fund_up_to(token()).send_up_to(&recipient(), &token()).accept_risk(RiskKind::DataLoss)
}

impl Work {
    async fn run(self, purser: &Purser, options: &Options) -> Result<(), Error> {
        match self {
            Self::SetUp => purser.create_account(&name(), &token(), &token(), &policy(), options).await.map(drop),
            Self::Send => purser.send_tokens(&recipient(), &token(), &policy(), options).await.map(drop),
            Self::Close => purser.close_account(&name(), &policy(), options).await.map(drop),
            Self::Resume => purser.resume(&policy(), options).await.map(drop),
        }
    }

    async fn run_calmly(self, world: &World) -> Result<(), Error> {
        Box::pin(self.run(&world.unwatched_client(0), &Options::default())).await
    }

    /// Runs it in a process that meets a mishap, and gives whether it came to that moment, and how it ended if it did.
    async fn run_meeting(self, world: &World, moment: Moment, mishap: Mishap) -> (bool, Option<Result<(), Error>>) {
        let (process, purser) = process_of(world, &KEY, Run::from(Flow::Resume).meeting(moment, mishap));
        let options = Options::default().abort(process.abort.clone());
        let ending = tokio::select! {
            biased;
            () = process.death.cancelled() => None,
            ending = Box::pin(self.run(&purser, &options)) => Some(ending),
        };
        world.sandbox.clear_faults();
        (process.steps(moment.step) > moment.nth, ending)
    }
}

fn process_of(world: &World, key: &KeySigner, run: Run) -> (Arc<Process>, Purser) {
    let process = Arc::new(Process::new(world, run, false));
    let purser = world.client(&process).with_signer(Arc::new(key.clone()));
    (process, purser)
}

fn in_a_world<T>(work: impl AsyncFnOnce(&World) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async { work(&World::new(Setting::default())).await })
}

/// What comes after one step comes before the next, so this is half of [`at_every`].
fn before_every(step: Step, strikes: impl Fn(Moment) -> bool) {
    assert!((0..).take_while(|&nth| strikes(step.before(nth))).count() > 0, "the flow takes no such step");
}

fn paid_by(world: &World, signer: &Address) -> Vec<TxRecord> {
    let ours = |tx: &TxRecord| tx.fee_paid && tx.signer == *signer && !tx.from_other_client;
    world.ledger().transactions.into_iter().filter(ours).collect()
}

#[track_caller]
fn assert_history_is_whole(history: &[HistoryEntry], paid: &[TxRecord], case: &str) {
    assert!(history.iter().all(|entry| entry.outcome.is_some()), "{case}: an operation is open");
    for tx in paid {
        let mut listed = history.iter().flat_map(|entry| &entry.transactions);
        assert!(listed.any(|listed| listed.transaction_hash == tx.hash && listed.fee == tx.fee), "{case}: {}", tx.hash);
    }
}

/// After the mishap comes `resume`, or the same command again, as its user would do on not being told of success.
fn pay_meeting(work: Work, moment: Moment, mishap: Mishap, resumes: bool) -> bool {
    in_a_world(async |world| {
        let case = format!("{work:?} meets {mishap:?} at {moment:?}; resumes: {resumes}");
        let (has_struck, ending) = work.run_meeting(world, moment, mishap).await;
        let is_done = |history: &[HistoryEntry]| history.iter().any(|entry| entry.outcome == Some(Outcome::Done));
        let is_over = matches!(ending, Some(Ok(()))) || is_done(&world.history(0).await);
        let repeats = !resumes && !is_over;
        if let Some(Err(error)) = &ending
            && error.unfinished().is_none()
            && !is_over
        {
            sleep(QUIET).await;
            assert!(paid_by(world, KEY.address()).is_empty(), "{case}: it paid, and said {error}");
        }
        if repeats {
            work.run_calmly(world).await.unwrap_or_else(|error| panic!("{case}: {error}"));
        }
        Work::Resume.run_calmly(world).await.unwrap();
        sleep(QUIET).await;
        let paid = paid_by(world, KEY.address());
        let history = world.history(0).await;
        assert_history_is_whole(&history, &paid, &case);
        assert_eq!(paid.len(), usize::from(is_done(&history)), "{case}");
        assert!(paid.len() == 1 || (resumes && !is_over), "{case}: nothing was paid");
        let received = match work {
            Work::Send => world.sandbox.balance(&recipient(), PWR).unwrap().saturating_u64(),
            _ => {
                let accounts = world.unwatched_client(1).accounts().await.unwrap();
                assert!(
                    accounts.iter().all(|account| account.name == name() && account.allowance == [token()]),
                    "{case}"
                );
                accounts.iter().map(|account| account.credit[0].balance.saturating_u64()).sum()
            }
        };
        assert_eq!(received, TOKEN * paid.len() as u64, "{case}");
        has_struck
    })
}

fn pay_meeting_everything(work: Work) {
    for resumes in [false, true] {
        at_every(&STEPS_THAT_CHANGE, |moment| pay_meeting(work, moment, Mishap::Crash, resumes));
    }
    let mishaps = [
        Mishap::Abort,
        Fault::LostReply.into(),
        Mishap::LateBroadcast(Duration::from_secs(3)),
        Mishap::DiskFails { writes: u32::MAX, keeps_them: true },
    ];
    for mishap in mishaps {
        for moment in [Step::JournalWrite.before(1), Step::Broadcast.before(0), Step::Broadcast.after(0)] {
            assert!(pay_meeting(work, moment, mishap, false));
        }
    }
}

#[test]
fn an_account_is_set_up_once_whatever_befalls_the_command() {
    pay_meeting_everything(Work::SetUp);
}

#[test]
fn tokens_are_sent_once_whatever_befalls_the_command() {
    pay_meeting_everything(Work::Send);
}

/// A read changes nothing, so its two sides are one, and the two sequels take turns.
#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn setting_up_and_sending_survive_a_crash_at_any_read() {
    for work in [Work::SetUp, Work::Send] {
        before_every(Step::Read, |moment| pay_meeting(work, moment, Mishap::Crash, moment.nth % 2 == 0));
    }
}

#[test]
fn two_machines_that_set_up_one_name_together_make_one_account() {
    in_a_world(async |world| {
        let (first, second, options) = (world.unwatched_client(0), world.unwatched_client(1), Options::default());
        let (one, other) =
            tokio::join!(Box::pin(Work::SetUp.run(&first, &options)), Box::pin(Work::SetUp.run(&second, &options)));
        assert!(one.is_ok() != other.is_ok(), "{one:?} {other:?}");
        assert_eq!((first.accounts().await.unwrap().len(), paid_by(world, KEY.address()).len()), (1, 1));
    });
}

async fn first_account(world: &World) -> KeySigner {
    KEY.derive_account(world.sandbox.chain_id(), 0, &name()).await.unwrap().signer().clone()
}

/// As another program would, which costs a test far less than the command does.
async fn set_up_account(world: &World) -> KeySigner {
    let key = first_account(world).await;
    send_as_wallet(world, Message::FundCreditOf(key.address().clone(), token()));
    grant_allowance(world, &key).await;
    key
}

async fn grant_allowance(world: &World, key: &KeySigner) {
    let grantee = key.address().clone();
    send_as_wallet(world, Message::GrantAllowance { grantee, limit: vec![token()], scope: AllowanceScope::Leases });
    sleep(Duration::from_secs(2)).await;
}

async fn deploy(purser: &Purser, app: App) -> Result<(), Error> {
    Box::pin(purser.up(app.name().unwrap(), app.spec(), &policy(), &Options::default())).await.map(drop)
}

#[test]
fn closing_an_account_survives_a_crash_around_each_transaction() {
    at_every(&[Step::Broadcast], |moment| {
        in_a_world(async |world| {
            Work::SetUp.run_calmly(world).await.unwrap();
            let key = first_account(world).await;
            deploy(&world.unwatched_client(1).with_signer(Arc::new(key.clone())), App::PLAIN).await.unwrap();
            let (has_struck, _) = Work::Close.run_meeting(world, moment, Mishap::Crash).await;
            Work::Close.run_calmly(world).await.unwrap();
            sleep(QUIET).await;
            let account = world.unwatched_client(1).accounts().await.unwrap().remove(0);
            assert_eq!((account.open_leases, account.allowance), (0, Vec::new()), "{moment:?}");
            assert_eq!(paid_by(world, key.address()).len(), 2, "{moment:?}");
            assert_history_is_whole(&world.history(0).await, &paid_by(world, KEY.address()), &format!("{moment:?}"));
            has_struck
        })
    });
}

fn send_as_wallet(world: &World, message: Message) {
    world.sandbox.send_as_other_client(KEY.address(), vec![message.encode(KEY.address())], 0).unwrap();
}

fn revoke_allowance(world: &World, key: &KeySigner) {
    send_as_wallet(world, Message::RevokeAllowance(key.address().clone()));
}

/// Runs a deploy whose allowance is revoked while its process stands still, or else once it has died. It gives how
/// the deploy ended, if it did.
async fn deploy_as_allowance_ends(
    world: &World,
    key: &KeySigner,
    run: Run,
) -> (Arc<Process>, Option<Result<(), Error>>) {
    let (process, purser) = process_of(world, key, run);
    let is_revoked = Cell::new(false);
    let revoke = async {
        while !world.evidence().struck.contains("stall") {
            sleep(Duration::from_millis(10)).await;
        }
        revoke_allowance(world, key);
        is_revoked.set(true);
        std::future::pending::<()>().await;
    };
    let ending = tokio::select! {
        biased;
        () = process.death.cancelled() => None,
        () = revoke => unreachable!(),
        ending = deploy(&purser, App::WITH_DOMAIN) => Some(ending),
    };
    if ending.is_none() && !is_revoked.get() {
        revoke_allowance(world, key);
    }
    (process, ending)
}

/// The revocation lands before the process goes on, or else in the same block as the process's next transaction.
fn standing_still_at(moment: Moment, pause: Duration) -> Run {
    Run::from(Flow::Resume).on_machine(1).meeting(moment, Mishap::Stall(pause))
}

async fn grant_again_and_deploy(world: &World, key: &KeySigner, purser: &Purser, case: &str) {
    grant_allowance(world, key).await;
    deploy(purser, App::WITH_DOMAIN).await.unwrap_or_else(|error| panic!("{case}: {error}"));
}

async fn assert_deployed_once(world: &World, key: &KeySigner, purser: &Purser, case: &str) {
    let leases = world.ledger().leases;
    assert!(matches!(&leases[..], [lease] if lease.ready && !lease.items[0].custom_domain.is_empty()), "{case}");
    let paid = paid_by(world, key.address());
    assert!(paid.len() == 2 && paid.iter().all(|tx| tx.status == TxStatus::Committed), "{case}: {paid:?}");
    assert_history_is_whole(&purser.history().await.unwrap(), &paid, case);
}

fn end_allowance_at(moment: Moment, pause: Duration) -> bool {
    in_a_world(async |world| {
        let case = format!("{moment:?}, {pause:?}");
        let key = set_up_account(world).await;
        let (process, ending) = deploy_as_allowance_ends(world, &key, standing_still_at(moment, pause)).await;
        let calm = world.unwatched_client(1).with_signer(Arc::new(key.clone()));
        if let Some(Err(error)) = ending {
            let advice = serde_json::json!(error.advice()).to_string();
            assert!(advice.contains("fund_account") && !advice.contains("fund_wallet"), "{case}: {error}\n{advice}");
            assert_eq!(error.lease().is_some(), !world.ledger().leases.is_empty(), "{case}: {error}");
            grant_again_and_deploy(world, &key, &calm, &case).await;
        }
        assert_deployed_once(world, &key, &calm, &case).await;
        process.steps(moment.step) > moment.nth
    })
}

#[test]
fn an_allowance_that_ends_during_a_deploy_costs_nothing_more_and_the_deploy_is_finished_once_it_is_back() {
    let blocks = Setting::default().block_time * 3;
    at_every(&[Step::Simulation, Step::Broadcast], |moment| end_allowance_at(moment, blocks));
    at_every(&[Step::Broadcast], |moment| end_allowance_at(moment, Duration::from_millis(20)));
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn an_allowance_can_end_at_any_step_of_a_deploy() {
    before_every(Step::Any, |moment| end_allowance_at(moment, Setting::default().block_time * 3));
}

/// The allowance ends between the lease and its domain, or at the crash if that comes first. `resume` runs without it.
#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn a_deploy_whose_allowance_ends_survives_a_crash_anywhere() {
    let crashes_at = |moment: Moment| {
        in_a_world(async |world| {
            let case = format!("{moment:?}");
            let key = set_up_account(world).await;
            let run = standing_still_at(Step::Broadcast.after(0), Setting::default().block_time * 3);
            let (_, ending) = deploy_as_allowance_ends(world, &key, run.meeting(moment, Mishap::Crash)).await;
            sleep(Duration::from_secs(2)).await;
            let calm = world.unwatched_client(1).with_signer(Arc::new(key.clone()));
            let paid = paid_by(world, key.address()).len();
            Box::pin(Work::Resume.run(&calm, &Options::default()))
                .await
                .unwrap_or_else(|error| panic!("{case}: {error}"));
            assert_eq!(paid_by(world, key.address()).len(), paid, "{case}");
            grant_again_and_deploy(world, &key, &calm, &case).await;
            assert_deployed_once(world, &key, &calm, &case).await;
            ending.is_none()
        })
    };
    before_every(Step::Any, crashes_at);
}
