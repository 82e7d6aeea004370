//! Choosing a network, and reaching one over HTTP.

use std::time::Duration;

use crate::user::{Node, User};

#[test]
fn the_variables_of_a_served_sandbox_are_enough_to_deploy_and_close() {
    let node = Node::start(Duration::ZERO, "");
    let user = node.user();
    user.run("up hello.json --yes").exits(0).says("This is the sandbox");
    assert!(node.ledger().leases[0].ready);
    user.json("down hello --yes");
    assert!(!node.ledger().leases[0].is_open());
}

#[test]
fn the_flag_outranks_purser_network_which_outranks_the_chain_variables_and_the_file() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    let address = |user: &User, flags: &str| user.json(&format!("wallet address {flags}"))["address"].take();
    let (served, embedded) = (node.sandbox.address().to_string(), user.sandbox().address().to_string());
    user.write("data/config.toml", "network = 'sandbox'\n");
    assert_eq!(address(&user, ""), served);
    assert_eq!(address(&user, "--network sandbox"), embedded);
    user.set("PURSER_NETWORK", "Sandbox");
    assert_eq!(address(&user, ""), embedded);
}

#[test]
fn a_served_sandboxs_wallet_is_not_used_on_a_real_network() {
    let node = Node::start(Duration::ZERO, "");
    // An address needs no request, so this could reach no public network.
    node.user().run("wallet address --network mainnet").exits(2).says("sandbox").hides("manifest1");
}

#[test]
fn nothing_is_signed_for_a_node_of_another_chain() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("COSMOS_CHAIN_ID", "another-chain");
    user.run("up hello.json --yes").exits(1).says("another-chain").says(node.sandbox.chain_id());
    assert!(node.ledger().transactions.is_empty());
}

#[test]
fn a_provider_on_this_machine_is_refused_before_paying_unless_it_is_allowed() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("PURSER_ALLOW_LOOPBACK", "0");
    user.run("up hello.json --yes").exits(2).says("address guard");
    assert!(node.ledger().transactions.is_empty());
}

#[test]
fn a_configured_gas_price_and_chain_data_file_are_used() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.write("chain.json", r#"{"feeTokens": [{"denom": "umfx", "symbol": "Fuel"}]}"#);
    user.set("MANIFEST_CHAIN_DATA_FILE", "~/chain.json");
    user.set("COSMOS_GAS_PRICE", &format!("2{}", purser_sandbox::PWR));
    user.run("credit").exits(0).prints("1000 Fuel");
    user.json("up hello.json --yes");
    assert_eq!(node.ledger().transactions[0].fee[0].denom.as_str(), purser_sandbox::PWR);
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not_repeated() {
    let node = Node::start(Duration::ZERO, "");
    let names = ["COSMOS_RPC_URL", "COSMOS_GAS_PRICE", "COSMOS_GAS_MULTIPLIER", "COSMOS_MAX_GAS", "PURSER_NETWORK"];
    for name in names.into_iter().chain(["MANIFEST_FRED_FETCH_GUARDED", "COSMOS_MNEMONIC"]) {
        let mut user = node.user();
        user.set(name, "hunter2");
        user.run("credit").exits(2).says(name).hides("hunter2");
    }
    let mut user = node.user();
    user.set("COSMOS_GAS_PRICE", "1.05MFX");
    user.run("credit").exits(2).says("umfx");
    let user = User::new();
    user.write("data/config.toml", "netwrok = 'sandbox'\n");
    user.run("ls").exits(2).says("`network`");
    user.write("data/config.toml", "\u{feff}network = 'sandbox'\r\n[agents.mine]\r\ncommand = ['mine']\r\n");
    user.run("ls").exits(0);
}
