//! Scripts made by chance, and the proof that they would catch a broken money rule.

use std::{
    collections::BTreeSet,
    ops::Range,
    panic::catch_unwind,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use crate::{
    model::Sabotage,
    simulation::{
        audit::Broken,
        chance::{self, ACCIDENTS, CONDITIONS, NODE_FAULTS, RACES},
        script::Script,
        world::play,
    },
};

const USUAL_SEEDS: Range<u64> = 0..300;
const LATER_SEEDS: Range<u64> = 0..100;
const SHARED_SEEDS: Range<u64> = 0..100;
/// What the third set is there to bring about.
const SHARED_EVENTS: [&str; 5] = ["app-crash", "late-delivery", "late-forbidden", "declined-risk", "called-off"];
/// The first words of operations' descriptions.
const LATER_WORK: [&str; 4] = ["update", "replace", "restore", "buy"];
const MISHAPS: [&str; 19] = [
    "crash",
    "abort",
    "stall",
    "failing-disk",
    "unreadable-disk",
    "late-broadcast",
    "slow-mempool",
    "restart-behind",
    "other-chain",
    "replaying-node",
    "wrong-gas",
    "price-doubles",
    "domain-taken",
    "other-client-pending",
    "other-client-committed",
    "retry-domain",
    "salvage",
    "cancel",
    "close",
];

/// `PURSER_SEEDS` is one seed, or a range such as `0..10000`.
fn seeds() -> Option<Range<u64>> {
    let text = std::env::var("PURSER_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("PURSER_SEEDS is a seed, or a range such as 0..10000");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// As many as the test harness itself would use.
fn workers() -> usize {
    let asked = std::env::var("RUST_TEST_THREADS").ok().and_then(|count| count.parse().ok());
    asked.or(thread::available_parallelism().ok()).map_or(1, usize::from)
}

#[test]
fn no_seed_breaks_an_invariant() {
    play_seeds(chance::script, 0..20);
}

#[test]
fn no_seed_breaks_an_invariant_in_an_apps_later_life() {
    play_seeds(chance::later_life, 0..5);
}

#[test]
fn no_seed_breaks_an_invariant_of_an_app_that_two_machines_share() {
    play_seeds(chance::shared_app, 0..5);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn more_seeds_meet_every_fault_and_break_no_invariant() {
    let (seeds, struck) = play_seeds(chance::script, USUAL_SEEDS);
    if seeds.count() >= USUAL_SEEDS.count() {
        let faults = ACCIDENTS.iter().chain(&NODE_FAULTS).chain(&CONDITIONS).chain(&RACES).map(|fault| fault.name());
        let missed: Vec<_> = faults.chain(MISHAPS).filter(|name| !struck.contains(name)).collect();
        assert_eq!(missed, [""; 0], "these never struck");
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn more_seeds_resume_all_work_of_an_apps_later_life_and_break_no_invariant() {
    let (seeds, struck) = play_seeds(chance::later_life, LATER_SEEDS);
    if seeds.count() >= LATER_SEEDS.count() {
        let missed: Vec<_> = LATER_WORK.into_iter().filter(|name| !struck.contains(name)).collect();
        assert_eq!(missed, [""; 0], "these were never resumed");
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn more_seeds_bring_about_all_that_befalls_a_shared_app_and_break_no_invariant() {
    let (seeds, struck) = play_seeds(chance::shared_app, SHARED_SEEDS);
    if seeds.count() >= SHARED_SEEDS.count() {
        let missed: Vec<_> = SHARED_EVENTS.into_iter().filter(|name| !struck.contains(name)).collect();
        assert_eq!(missed, [""; 0], "these never came about");
    }
}

/// The seeds that were played, and what struck in any of them.
fn play_seeds(script: fn(u64) -> Script, usual: Range<u64>) -> (Range<u64>, BTreeSet<&'static str>) {
    let (seeds, workers) = (seeds().unwrap_or(usual), workers());
    let (is_alone, has_failed) = (seeds.clone().count() == 1, AtomicBool::new(false));
    let work = |worker: usize| {
        let (mut struck, mut payments) = (BTreeSet::new(), 0);
        for seed in seeds.clone().skip(worker).step_by(workers).take_while(|_| !has_failed.load(Ordering::Relaxed)) {
            let played = catch_unwind(|| {
                let played = play(&script(seed));
                played.assert_sound("");
                played
            });
            let Ok(played) = played else {
                has_failed.store(true, Ordering::Relaxed);
                panic!("seed {seed} fails. Replay it:\nPURSER_SEEDS={seed} cargo test -p purser-core --lib no_seed");
            };
            if is_alone {
                println!("{}", played.trace);
            }
            payments += played.paid().count();
            struck.extend(played.struck);
        }
        (struck, payments)
    };
    let tallies: Vec<_> = thread::scope(|scope| {
        let started: Vec<_> = (0..workers).map(|worker| scope.spawn(move || work(worker))).collect();
        started.into_iter().map(|worker| worker.join().expect("a seed failed, and is named above")).collect()
    });
    let payments: usize = tallies.iter().map(|(_, payments)| payments).sum();
    println!("seeds {seeds:?}: {payments} paid transactions, no invariant broken");
    (seeds, tallies.into_iter().flat_map(|(struck, _)| struck).collect())
}

/// In this seed, an interrupted call had sent nothing, and the next one pays for its domain and is then declined.
#[test]
fn a_call_that_pays_for_earlier_work_never_says_that_it_sent_nothing() {
    play(&chance::script(2361)).assert_sound("");
}

/// In this seed, another machine's undoing lands just after a good update, while the app's address is tried.
#[test]
fn an_update_that_is_overtaken_at_its_end_is_no_success() {
    play(&chance::later_life(6112)).assert_sound("");
}

/// In this seed, the provider restarts the app for its domain between a failed update and the resuming of it.
#[test]
fn a_failed_update_is_undone_although_a_restart_has_worked_since() {
    play(&chance::shared_app(5176)).assert_sound("");
}

/// In this seed, the provider closes the old lease, and another machine takes down the one that was wanted instead.
#[test]
fn a_replacement_that_was_called_off_never_starts_an_app_that_is_down() {
    play(&chance::shared_app(5847)).assert_sound("");
}

#[test]
fn a_seed_plays_the_same_way_every_time() {
    for seed in 0..10 {
        assert_eq!(play(&chance::script(seed)).trace, play(&chance::script(seed)).trace);
    }
}

#[track_caller]
fn assert_caught(sabotage: Sabotage, broken: Broken) {
    let breaks = |seed: &u64| play(&chance::script(*seed)).violations.iter().any(|found| found.broken == broken);
    let seed = sabotage.during(|| USUAL_SEEDS.clone().find(breaks)).expect("no seed notices the sabotage");
    assert!(!breaks(&seed), "seed {seed} fails without the sabotage too");
    println!("{sabotage:?} is caught by seed {seed}: {broken:?}");
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn sending_before_writing_loses_a_lease() {
    assert_caught(Sabotage::SendBeforeWriting, Broken::UnknownLease);
}

#[test]
fn taking_not_found_as_proof_pays_twice() {
    assert_caught(Sabotage::TakeNotFoundAsProof, Broken::PaidTwice);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn trusting_the_refusal_of_a_resend_pays_twice() {
    assert_caught(Sabotage::TrustRefusedResend, Broken::PaidTwice);
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn adopting_the_sequence_that_an_error_names_deploys_an_app_twice() {
    assert_caught(Sabotage::AdoptNamedSequence, Broken::DuplicateApp);
}
