//! Eight `up`s at once, with one wallet.

use std::{collections::BTreeSet, time::Duration};

use crate::user::{Node, Ran};

/// Starts them all, each in the data folder `index % folders`, and checks that there is a lease for each app.
fn crowd(folders: usize, apps: usize) {
    let node = Node::start(Duration::from_millis(500), "");
    let users: Vec<_> = (0..folders).map(|_| node.user()).collect();
    let start = |index: usize| {
        users[index % folders].start(&format!("up hello.json --name app-{} --fund 1PWR --yes --json", index % apps))
    };
    let children: Vec<_> = (0..8).map(start).collect();
    let results: Vec<_> = children.into_iter().map(Ran::from).collect();
    let reported: BTreeSet<_> =
        results.into_iter().map(|ran| ran.exits(0).json()["leaseUuid"].as_str().unwrap().to_owned()).collect();

    let ledger = node.ledger();
    assert_eq!(
        reported,
        ledger.leases.iter().filter(|lease| lease.ready).map(|lease| lease.uuid.to_string()).collect()
    );
    assert_eq!(ledger.leases.len(), apps);
    assert_eq!(ledger.transactions.iter().filter(|transaction| transaction.fee_paid).count(), apps);
    assert_eq!(ledger.transactions.iter().flat_map(|transaction| &transaction.credit_bought).count(), apps);
}

#[test]
#[ignore = "end-to-end: nine processes"]
fn eight_different_apps_get_eight_leases() {
    crowd(1, 8);
}

#[test]
#[ignore = "end-to-end: nine processes"]
fn eight_different_apps_from_separate_data_folders_get_eight_leases() {
    crowd(8, 8);
}

#[test]
#[ignore = "end-to-end: nine processes"]
fn eight_of_the_same_app_get_one_lease() {
    crowd(1, 1);
}

#[test]
#[ignore = "end-to-end: nine processes"]
fn eight_of_the_same_app_from_separate_data_folders_get_one_lease() {
    crowd(8, 1);
}
