//! Domains, credit and closing.

use purser_protocol::Coin;
use purser_sandbox::PWR;
use serde_json::Value;

use crate::user::User;

#[test]
fn a_domain_is_set_looked_up_and_cleared() {
    let user = User::new();
    let lease = user.json("up hello.json --yes")["leaseUuid"].take();
    let domain = || user.ledger().leases[0].items[0].custom_domain.clone();
    user.run("domain set hello www.example.com").exits(3);
    user.run("domain set hello not_a_domain --yes").exits(2);
    assert_eq!(domain(), "");
    user.run("domain set hello WWW.Example.com --yes").exits(0);
    assert_eq!(domain(), "www.example.com");
    assert_eq!(user.json("domain lookup www.example.com")["lease"]["leaseUuid"], lease);
    user.json("domain clear hello --yes");
    assert_eq!(domain(), "");
    assert_eq!(user.json("domain lookup www.example.com")["lease"], Value::Null);
}

#[test]
fn down_says_what_is_destroyed_and_closes_once() {
    let user = User::new();
    let lease = user.json("up hello.json --size docker-small --yes")["leaseUuid"].as_str().unwrap().to_owned();
    user.run("down hello").exits(3);
    assert!(user.ledger().leases[0].is_open());
    user.run("down hello --yes --accept-risk data-loss").exits(0);
    assert!(!user.ledger().leases[0].is_open());
    user.run(&format!("down {lease} --yes")).exits(0);
    assert_eq!(user.ledger().transactions.len(), 2);
    assert_eq!(user.json("ls").as_array().unwrap().len(), 0);
    assert_eq!(user.json("ls --all")[0]["name"], "hello");
    assert_eq!(user.json("up hello.json --yes")["action"], "created");
}

#[test]
fn credit_is_bought_in_the_amount_typed_and_a_bare_number_is_refused() {
    let user = User::new();
    user.run("credit fund 5 --yes").exits(2).says("PWR");
    user.run("credit fund 1.5 pwr --yes").exits(0).says("not refundable");
    let transactions = user.ledger().transactions;
    assert!(matches!(&transactions[..], [only] if only.credit_bought == [Coin::new(1_500_000u64, PWR)]));
}

#[test]
fn ls_warns_of_an_app_with_two_open_leases_until_up_ends_the_spare_one() {
    let user = User::new();
    user.json("up hello.json --yes");
    user.run("ls").exits(0).hides("open leases");
    let (sandbox, larger) = (user.sandbox(), "up hello.json --size docker-small --yes --accept-risk data-loss");
    sandbox.hold_leases(true).unwrap();
    user.run(&format!("{larger} --wait 1s")).exits(4);
    user.run("ls").exits(0).says("hello has 2 open leases");
    sandbox.hold_leases(false).unwrap();
    user.json(larger);
    user.run("ls --all").exits(0).hides("open leases");
}
