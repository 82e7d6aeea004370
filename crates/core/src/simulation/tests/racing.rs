//! Eight clients with one key, all at once.

use std::{collections::BTreeSet, time::Duration};

use crate::simulation::{
    evidence::Ending,
    script::{App, Flow, Run, Script, Setting},
    world::{Played, play},
};

const CLIENTS: usize = 8;

/// Plays the race on chains of three speeds, with a shared journal and with one for each client.
fn race(app: impl Fn(usize) -> App, check: impl Fn(&Played, usize)) {
    for (block_time, latency) in [(0, 0), (1000, 40), (5700, 300)] {
        for machines in [1, CLIENTS] {
            let (block_time, latency) = (Duration::from_millis(block_time), Duration::from_millis(latency));
            let runs = (0..CLIENTS).map(|client| Run::from(Flow::Up(app(client))).on_machine(client % machines));
            let setting = Setting { block_time, latency, ..Setting::default() };
            let played = play(&Script { setting, rounds: vec![runs.collect()] });
            played.assert_sound(format_args!("{machines} machines"));
            let running = played.endings.iter().map(|ending| match ending {
                Ending::Deployed(result) => result.lease_uuid,
                _ => panic!("{}", played.trace),
            });
            check(&played, running.collect::<BTreeSet<_>>().len());
        }
    }
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn eight_different_apps_get_eight_leases() {
    race(
        |number| App { number, ..App::WITH_CREDIT },
        |played, reported| assert_eq!((reported, played.ledger.leases.len(), played.paid().count()), (8, 8, 8)),
    );
}

#[test]
#[ignore = "slow, so it runs with the end-to-end suite"]
fn eight_deploys_of_one_app_get_one_lease_and_buy_credit_and_the_domain_once() {
    race(
        |_| App::WITH_BOTH,
        |played, reported| {
            assert_eq!((reported, played.ledger.leases.len()), (1, 1));
            assert_eq!((played.purchases(), played.paid().count()), (1, 2));
        },
    );
}
