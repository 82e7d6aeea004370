//! Making, importing and unlocking a wallet.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use serde_json::{Value, json};

use crate::{
    mcp::client::{Client, OLDER},
    person::Person,
    user::{Node, User},
};

const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about";
const ADDRESS: &str = "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta";

#[test]
fn a_new_wallet_deploys_with_what_the_faucet_gives() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("COSMOS_MNEMONIC", "");
    user.set("MANIFEST_KEY_FILE", "");
    user.run("up hello.json --yes").exits(1).says("purser wallet new");
    user.run("wallet new").exits(2).says("MANIFEST_KEY_PASSWORD");
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    let address = user.json("wallet new")["address"].take();
    let file = user.path(".manifest/key.json");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let before = fs::read(&file).unwrap();
    user.run("wallet new").exits(2).says("exists");
    assert_eq!(fs::read(&file).unwrap(), before);

    user.run("plan hello.json").exits(1).says("0.0036 PWR/hour").says("purser wallet faucet");
    user.run("wallet faucet").exits(0).prints("PWR");
    user.json("up hello.json --yes --fund 1PWR");
    assert_eq!(address, node.ledger().leases[0].tenant.as_str());
}

#[test]
fn an_imported_wallet_is_unlocked_only_when_it_is_needed() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("MANIFEST_KEY_FILE", "~/key.json");
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    user.pipe(&PHRASE.replace("about", "abuot"), "wallet import").exits(2).hides("abuot");
    user.pipe(&format!("\u{feff}{PHRASE}\r\n"), "wallet import").exits(0).prints(ADDRESS).hides("abandon");
    user.run("wallet address").exits(0).prints(ADDRESS).says("COSMOS_MNEMONIC is not used");

    user.set("MANIFEST_KEY_PASSWORD", "not the password");
    user.run("catalog").exits(0);
    user.run("domain lookup www.example.com").exits(0);
    user.run("wallet address").exits(0).prints(ADDRESS);
    user.run("credit").exits(0).prints(ADDRESS);
    user.run("history").exits(0);
    user.run("ls").exits(1).says("password").hides("not the password");
    let mut client = Client::start(&user, OLDER);
    assert_eq!(client.read("get_account_info", json!({}))["address"], ADDRESS);
    client.read("credit_balance", json!({}));

    // The note of the address counts only for the very file that it was made for.
    user.write("key.json", fs::read_to_string(user.path("key.json")).unwrap() + "\n");
    user.run("wallet address").exits(1).says("password");
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    user.run("wallet export").exits(2).says("only on a terminal").hides("abandon");
    assert_eq!(Person::runs(&user, "wallet export").sees(PHRASE).waits().exits(0).stdout, "");
    user.run("wallet address").exits(0);
    user.set("MANIFEST_KEY_PASSWORD", "");
    user.run("wallet address").exits(0).prints(ADDRESS);

    // A note that names another key is found out when the wallet is next unlocked.
    let mut note: Value = fs::read_to_string(user.path("key.json.pub")).unwrap().parse().unwrap();
    note["public_key"] = format!("02{}", "11".repeat(32)).into();
    user.write("key.json.pub", note.to_string());
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    user.run("ls").exits(0).says("key.json.pub named another address").says(ADDRESS);
    user.run("wallet address").exits(0).prints(ADDRESS);
}

#[test]
fn tokens_leave_only_with_a_yes_and_only_for_a_well_formed_address() {
    let user = User::new();
    user.run(&format!("wallet send {ADDRESS} 2PWR")).exits(3).says("cannot be undone").says("--yes");
    user.run(&format!("wallet send {ADDRESS} --yes")).exits(2);
    user.run(&format!("wallet send {} 2PWR --yes", ADDRESS.replace("9rl4", "9r4l"))).exits(2).says("not an address");
    assert!(user.ledger().transactions.is_empty());
    user.run(&format!("wallet send {ADDRESS} 2 PWR --yes")).exits(0).prints("Sent 2 PWR");
    user.run(&format!("credit fund 3PWR --tenant {ADDRESS} --yes")).exits(0).says("NOT this wallet");
    let (sandbox, address) = (user.sandbox(), ADDRESS.parse().unwrap());
    let held = [sandbox.balance(&address, purser_sandbox::PWR), sandbox.credit(&address, purser_sandbox::PWR)];
    assert_eq!(held.map(|amount| amount.unwrap().saturating_u64()), [2_000_000, 3_000_000]);
    user.run("history").exits(0).prints("send 2 PWR to");
}

#[test]
fn the_sandboxs_address_is_not_mistaken_for_that_of_the_wallet_just_made() {
    let mut user = User::new();
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    let made = user.run("wallet new").exits(0).says("wallet faucet --network testnet").stdout;
    assert_eq!(user.run("wallet address").exits(0).stdout, made);
    user.run("wallet address --network sandbox").exits(0).says("never send it real tokens").hides(made.trim());
    user.set("MANIFEST_KEY_PASSWORD", "");
    fs::remove_file(user.path(".manifest/key.json.pub")).unwrap();
    user.run("wallet address").exits(1).says("MANIFEST_KEY_PASSWORD").hides("manifest1");

    let mut user = User::new();
    user.run("wallet address").exits(0).says("never send it real tokens");
    user.set("COSMOS_MNEMONIC", PHRASE);
    user.run("wallet address").exits(0).prints(ADDRESS);
}
