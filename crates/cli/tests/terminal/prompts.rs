//! A person at a terminal.

use std::time::Duration;

use nix::sys::signal::Signal;
use purser_protocol::Coin;
use purser_sandbox::{Fred, PWR};

use crate::{
    approval::without_credit,
    interruptions::signal,
    person::Person,
    user::{Node, User},
};

#[test]
fn the_plan_comes_before_the_question_and_yes_deploys() {
    let user = User::new();
    let person = Person::runs(&user, "up hello.json").sees("2.592 PWR").answers("Deploy?", "maybe");
    let person = person.sees("Answer one of").answers("Deploy?", "y");
    person.waits().exits(0).prints("https://");
    assert_eq!(user.ledger().leases.len(), 1);
}

#[test]
fn no_enter_the_end_of_input_and_ctrl_c_all_send_nothing() {
    let user = User::new();
    for answer in ["n", "", "\u{4}"] {
        Person::runs(&user, "up hello.json").answers("Deploy?", answer).waits().exits(3);
    }
    let person = Person::runs(&user, "up hello.json").sees("Deploy?");
    signal(&person.child, Signal::SIGINT);
    person.waits().exits(3);
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn an_edit_is_planned_and_asked_about_again() {
    let user = User::new();
    let person = Person::runs(&user, "up hello.json").answers("Deploy?", "e").answers("Change", "v");
    let person = person.answers("NAME=value", "PATH=x").sees("error:").answers("Deploy?", "e").answers("Change", "v");
    let person = person.answers("NAME=value", "GREETING=hi there").answers("Deploy?", "e").answers("Change", "s");
    person.answers("Which size?", "2").sees("25.92 PWR").answers("Deploy?", "y").waits().exits(0);
    let lease = user.ledger().leases.remove(0);
    assert_eq!(lease.items[0].sku, user.sandbox().sku(Fred::First, "docker-small").unwrap());
    assert!(String::from_utf8(lease.running.unwrap()).unwrap().contains(r#""GREETING":"hi there""#));
}

#[test]
fn a_file_can_be_mended_in_an_editor() {
    let mut user = User::new();
    user.write("app.yaml", "image: a/b:1\nport: 80\nenv: {PATH: /x}\n");
    user.set("EDITOR", "/bin/cp hello.json");
    let person = Person::runs(&user, "up app.yaml").answers("cannot be deployed", "e").answers("Change", "f");
    person.sees("nginx").answers("Deploy?", "y").waits().exits(0);
    assert_eq!(user.ledger().leases.len(), 1);
}

#[test]
fn a_person_picks_among_sizes_of_one_name() {
    let user = User::new();
    let person = Person::runs(&user, "up hello.json --size docker-medium").sees("2. docker-medium at 0.072 PWR");
    person.answers("Which one?", "3").answers("Which one?", "2").answers("Deploy?", "y").waits().exits(0);
    assert_eq!(user.ledger().leases[0].provider, user.sandbox().provider_uuid(Fred::Second));
}

#[test]
fn missing_credit_is_offered_in_the_question() {
    let node = Node::start(Duration::ZERO, "");
    let user = without_credit(&node, 50_000_000, 50_000_000);
    let person = Person::runs(&user, "up hello.json").sees("not refundable");
    let person = person.answers("of credit and deploy?", "a").answers("How much", "2 PWR");
    person.answers("Buy 2 PWR of credit and deploy?", "y").waits().exits(0);
    assert!(matches!(&node.ledger().transactions[..], [only] if only.credit_bought == [Coin::new(2_000_000u64, PWR)]));
}

#[test]
fn a_risk_takes_a_second_yes_typed_in_full() {
    let user = User::new();
    user.write("app.yaml", "image: a/b:1\nport: 80\nsize: vault-small\nstorage: storage-10g\n");
    let asked = || Person::runs(&user, "up app.yaml").sees("risk (storage)").answers("Deploy?", "y");
    asked().answers("Type yes", "y").waits().exits(3);
    assert!(user.ledger().transactions.is_empty());
    asked().answers("Type yes", "yes").waits().exits(0);
}
