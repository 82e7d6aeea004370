//! Variables, `.env`, and what is opened when.

use std::time::Duration;

use purser_native::Keyfile;
use serde_json::json;

use super::client::{Client, OLDER, spec};
use crate::user::{Node, User};

#[test]
fn nothing_is_opened_before_a_tool_needs_it() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    assert!(client.ask("tools/list", json!({}))["tools"].is_array());
    let preview = client.read("build_manifest_preview", json!({"manifest": r#"{"image": ""}"#}));
    assert_eq!(preview["validation"]["valid"], false);
    client.hang_up().exits(0);
    assert!(!user.path("data").exists());
}

#[test]
fn a_set_up_with_only_rest_is_told_what_to_set() {
    let mut user = User::new();
    user.set("COSMOS_CHAIN_ID", "my-chain");
    user.set("COSMOS_REST_URL", "http://127.0.0.1:1317");
    Client::start(&user, OLDER).begin("get_skus", &json!({})).fails("INVALID_CONFIG", "purser does not use REST");
    user.run("mcp --yes").exits(2).says("--yes");
}

#[test]
fn dotenv_configures_the_server_alone_and_yields_to_the_environment() {
    let node = Node::start(Duration::ZERO, "");
    let (chain_id, rpc_url) = (node.sandbox.chain_id(), node.user().command("mcp"));
    let rpc_url = rpc_url.get_envs().find(|(name, _)| *name == "COSMOS_RPC_URL").unwrap().1.unwrap().to_str().unwrap();
    let mut user = User::new();
    let lines = [
        &format!("\u{feff}COSMOS_CHAIN_ID={chain_id}"),
        &format!("export COSMOS_RPC_URL=\"{rpc_url}\" # the node"),
        "PURSER_ALLOW_LOOPBACK=1",
        "MANIFEST_KEY_FILE=~/key.json",
        "MANIFEST_KEY_PASSWORD=pa$$word$HOME",
        "COSMOS_GAS_MULTIPLIER=nonsense",
    ];
    user.write(".env", lines.join("\r\n"));
    user.set("COSMOS_GAS_MULTIPLIER", "1.5");
    let mut client = Client::start(&user, OLDER);
    client.begin("credit_balance", &json!({})).fails("WALLET_NOT_CONNECTED", "key.json");

    Keyfile::create(user.path("key.json"), &node.sandbox.mnemonic(), &"pa$$word$HOME".into(), "manifest").unwrap();
    client.deploy("up", &spec()).done();
    assert_eq!(node.ledger().leases.len(), 1);
    assert_eq!(user.json("ls"), json!([]));
    client.hang_up().exits(0).hides("pa$$word");
}

#[test]
fn a_client_chooses_its_log_level() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    client.ask("logging/setLevel", json!({"level": "warning"}));
    client.read("plan", spec());
    let missing = json!({"lease_uuid": "01a2b1d5-d661-7002-92eb-90dd009156c8"});
    client.begin("troubleshoot_deployment_orchestrated", &missing).fails("QUERY_FAILED", "there is no lease");
    let logs = client.notifications.iter().filter(|message| message["method"] == "notifications/message");
    let logs: Vec<_> = logs.map(|log| [&log["params"]["level"], &log["params"]["data"]["kind"]]).collect();
    assert_eq!(logs, [["error", "failure"]]);
}
