//! What flags approve, and what they do not.

use std::time::Duration;

use purser_protocol::Coin;
use purser_sandbox::{Fred, MFX, PWR};
use secrecy::ExposeSecret;

use crate::user::{Node, User};

/// A user whose wallet has these millionths, and no credit.
pub(crate) fn without_credit(node: &Node, pwr: u64, mfx: u64) -> User {
    let phrase = node.sandbox.add_wallet(&[Coin::new(pwr, PWR), Coin::new(mfx, MFX)], &[]).unwrap().phrase();
    let mut user = node.user();
    user.set("COSMOS_MNEMONIC", phrase.expose_secret());
    user
}

#[test]
fn without_a_terminal_or_yes_nothing_is_sent_even_if_yes_is_piped_in() {
    let user = User::new();
    user.pipe("yes\nyes\n", "up hello.json").exits(3).says("--yes");
    user.run("credit fund 1PWR").exits(3).says("--yes");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn yes_accepts_no_risk() {
    let user = User::new();
    user.write("stack.yaml", "services:\n  web: {image: 'a/b:1', ports: {80/tcp: {}}}\n  db: {image: 'c/d:1'}\n");
    user.json("up stack.yaml --name one --yes");
    user.run("up stack.yaml --name two --yes").exits(3).says("--accept-risk shared-service-name");
    user.run("up stack.yaml --name two --yes --accept-risk storage").exits(3);
    assert_eq!(user.ledger().leases.len(), 1);
    user.json("up stack.yaml --name two --yes --accept-risk shared-service-name");
    assert_eq!(user.ledger().leases.len(), 2);
}

#[test]
fn yes_buys_no_credit_and_fund_buys_it_with_the_lease() {
    let node = Node::start(Duration::ZERO, "");
    let user = without_credit(&node, 50_000_000, 50_000_000);
    user.run("up hello.json --yes").exits(3).says("--fund").says("not refundable");
    assert!(node.ledger().transactions.is_empty());
    user.json("up hello.json --yes --fund 5PWR");
    let transactions = node.ledger().transactions;
    assert!(matches!(&transactions[..], [only] if only.leases_created.len() == 1));
    assert_eq!(transactions[0].credit_bought, [Coin::new(5_000_000u64, PWR)]);
    user.json("up hello.json --yes --fund 5PWR");
    assert_eq!(node.ledger().transactions.len(), 1, "running it again bought more credit");
}

#[test]
fn an_unaffordable_plan_sends_nothing() {
    let node = Node::start(Duration::ZERO, "");
    let user = without_credit(&node, 1_000_000, 1);
    user.run("up hello.json --yes --fund 5PWR").exits(1).says("PWR");
    assert!(node.ledger().transactions.is_empty());
}

#[test]
fn a_size_that_two_providers_offer_is_not_guessed() {
    let user = User::new();
    user.run("up hello.json --size docker-medium --yes").exits(2).says("providerUuid");
    assert!(user.ledger().transactions.is_empty());
    let sku = user.sandbox().sku(Fred::Second, "docker-medium").unwrap();
    user.json(&format!("up hello.json --size {sku} --yes"));
    assert_eq!(user.ledger().leases[0].items[0].sku, sku);
}
