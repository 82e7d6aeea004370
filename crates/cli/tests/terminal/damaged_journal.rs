//! A journal that cannot be read.

use std::{fs, time::Duration};

use rusqlite::Connection;

use crate::user::{Node, User};

const JOURNAL: &str = "data/journal.sqlite3";
const DOWN: &str = "down hello --yes --accept-risk data-loss";

fn with_an_app() -> (Node, User) {
    let node = Node::start(Duration::from_millis(100), "");
    let user = node.user();
    user.run("up hello.json --yes").exits(0);
    (node, user)
}

fn execute(user: &User, sql: &str) {
    Connection::open(user.path(JOURNAL)).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn down_sets_it_aside_and_closes_the_lease_and_other_commands_say_what_to_do() {
    let damages: [fn(&User); 2] = [
        |user| user.write(JOURNAL, "no database".repeat(500)),
        |user| execute(user, "UPDATE entries SET document = '{' WHERE position = 1"),
    ];
    for damage in damages {
        let (node, user) = with_an_app();
        damage(&user);
        let damaged = fs::read(user.path(JOURNAL)).unwrap();
        for command in ["history", "up hello.json --yes"] {
            user.run(command).exits(1).says("is damaged").says("purser journal set-aside").hides("disk");
        }
        user.run(DOWN).exits(0).says("journal.sqlite3.damaged").says("land or expire");
        assert!(!node.ledger().leases[0].is_open());
        let kept = fs::read_dir(user.path("data/journal.sqlite3.damaged")).unwrap().next().unwrap().unwrap();
        assert_eq!(fs::read(kept.path().join("journal.sqlite3")).unwrap(), damaged);
        user.run("up hello.json --yes").exits(0).hides("land or expire");
    }
}

#[test]
fn after_it_is_set_aside_the_next_payment_waits_and_the_limits_are_not_raised() {
    let (node, user) = with_an_app();
    assert!(user.json("journal set-aside")["setAsideIn"].is_null());
    user.write("data/config.toml", "[limits]\ncredit_per_day = '3 PWR'");
    user.run("credit fund 2PWR --yes").exits(0);
    user.write(JOURNAL, "");
    user.run("credit fund 2PWR --yes").exits(1).says("is damaged");

    assert!(user.json("journal set-aside")["setAsideIn"].is_string());
    user.run("credit fund 2PWR --yes").exits(1).says("counts as used up");
    user.write("data/config.toml", "");
    user.run("credit fund 2PWR --yes").exits(0).says("land or expire");
    assert_eq!(node.ledger().transactions.len(), 3);
}

#[test]
fn a_newer_journal_is_refused_and_another_wallets_damaged_record_is_no_hindrance() {
    let (node, user) = with_an_app();
    execute(&user, "PRAGMA user_version = 2");
    for command in [DOWN, "journal set-aside"] {
        user.run(command).exits(1).says("upgrade purser").hides("disk");
    }
    execute(&user, "PRAGMA user_version = 1; INSERT INTO entries VALUES (99, 'other', 'wallet', 'a', 1, '{')");
    user.run(DOWN).exits(0).hides("damaged");
    assert!(!node.ledger().leases[0].is_open() && !user.path("data/journal.sqlite3.damaged").exists());
}
