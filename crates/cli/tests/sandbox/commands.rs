use std::path::Path;

use purser_core::{Entry, Journal, Scope, Selection};
use purser_native::SqliteJournal;
use serde_json::{Value, json};

use crate::{common::purser, served::Served};

const STATUS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"status"}"#;

#[test]
fn serve_prints_variables_that_lead_to_its_chain_and_to_no_keyfile() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[]);
    assert_eq!(served.env["COSMOS_RPC_URL"], format!("http://127.0.0.1:{}/rpc", served.port()));
    assert!(served.ask("POST", "/rpc", "", STATUS).contains(&served.env["COSMOS_CHAIN_ID"]));
    assert!(served.ask("GET", "/rpc/block?height=1", "", "").contains(r#""height":"1""#));
    assert!(!Path::new(&served.env["MANIFEST_KEY_FILE"]).exists());
    let policies: Value = serde_json::from_str(&served.env["MANIFEST_FRED_COMPATIBILITY"]).unwrap();
    assert_eq!(policies[format!("http://127.0.0.1:{}/providers/second", served.port())], "pr240");
    assert!(served.stop().contains("containers are simulated"));
}

#[test]
fn only_pages_from_loopback_are_answered() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[]);
    for method in ["OPTIONS", "POST"] {
        for origin in ["http://localhost:5173", "http://127.0.0.1", "http://[::1]:80"] {
            let reply = served.ask(method, "/rpc", &format!("origin: {origin}\r\n"), STATUS);
            assert!(reply.contains(&format!("access-control-allow-origin: {origin}\r\n")), "{reply}");
        }
        for origin in ["https://localhost.example.com", "null"] {
            let reply = served.ask(method, "/rpc", &format!("origin: {origin}\r\n"), STATUS);
            assert!(reply.starts_with("HTTP/1.1 403") && !reply.contains("access-control"), "{reply}");
        }
    }
}

#[test]
fn a_lost_reply_closes_the_connection_as_often_as_asked() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &["--fault", "lost-reply=2", "--fault", "index-off"]);
    assert!(served.ask("POST", "/rpc", "", STATUS).contains(r#""tx_index":"off""#));
    let broadcast = r#"{"jsonrpc":"2.0","id":1,"method":"broadcast_tx_sync","params":{"tx":"AA=="}}"#;
    assert_eq!([(); 3].map(|()| served.ask("POST", "/rpc", "", broadcast).is_empty()), [true, true, false]);
}

#[test]
fn a_fault_can_be_given_an_age_and_be_confined_to_one_provider() {
    let home = tempfile::tempdir().unwrap();
    let flags = "--fault stalled-node --stall-age 3d --fault backend-down --fault-provider second";
    let served = Served::start(home.path(), &flags.split(' ').collect::<Vec<_>>());
    let body = |reply: String| serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    let time = body(served.ask("POST", "/rpc", "", STATUS))["result"]["sync_info"]["latest_block_time"].take();
    let age = jiff::Timestamp::now().duration_since(time.as_str().unwrap().parse().unwrap());
    assert_eq!(age.as_hours(), 72);
    let health = |provider| body(served.ask("GET", &format!("/providers/{provider}/health"), "", ""))["status"].take();
    assert_eq!(["first", "second"].map(health), ["healthy", "degraded"]);
    assert!(served.stop().contains("Fault backend-down has struck."));
}

#[test]
fn only_the_second_provider_lets_a_page_send_an_idempotency_key() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[]);
    let preflight = |provider| served.ask("OPTIONS", &format!("/providers/{provider}/health"), "", "");
    assert_eq!(["first", "second"].map(|provider| preflight(provider).contains("idempotency-key")), [false, true]);
}

#[test]
fn bad_arguments_and_a_taken_port_say_what_to_do() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[]);
    for (arguments, status, advice) in [
        (["--fault", "lost"], 2, "choose from lost-request, lost-reply"),
        (["--fault", "lost-reply=0"], 2, "a whole number above 0"),
        (["--sweep", "0"], 2, "from a second to an hour"),
        (["--stall-age", "1h"], 2, "--fault"),
        (["--block-time", "6"], 2, "such as 6s or 500ms"),
        (["--port", &served.port().to_string()], 1, "choose another port"),
    ] {
        let output = purser(home.path()).args(["sandbox", "serve"]).args(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && stderr.contains(advice), "{stderr}");
    }
}

#[test]
fn the_chain_outlives_its_server_until_a_reset() {
    let home = tempfile::tempdir().unwrap();
    let chain = || Served::start(home.path(), &[]).env["COSMOS_CHAIN_ID"].clone();
    let first = chain();
    let served = Served::start(home.path(), &[]);
    assert_eq!(served.env["COSMOS_CHAIN_ID"], first);
    let output = purser(home.path()).args(["sandbox", "reset", "--json"]).output().unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        json!({"chainId": first, "journalRecords": 0})
    );
    assert!(served.ask("POST", "/rpc", "", STATUS).contains("the sandbox was reset"));
    assert_ne!(chain(), first);
}

#[tokio::test]
async fn a_reset_clears_the_sandboxs_journal_records_and_no_others() {
    let home = tempfile::tempdir().unwrap();
    let chain_id = Served::start(home.path(), &[]).env["COSMOS_CHAIN_ID"].clone();
    let journal = SqliteJournal::open(home.path().join("journal.sqlite3")).unwrap();
    let signer = || "manifest1r5v5srda7xfth3hn2s26txvrcrntldju6f9vrh".parse().unwrap();
    let scopes = [&*chain_id, "manifest-ledger-mainnet"].map(|chain_id| Scope::new(chain_id, signer()));
    for scope in &scopes {
        journal.write(scope, &Entry::new("operation", true, "{}")).await.unwrap();
    }
    assert!(purser(home.path()).args(["sandbox", "reset"]).output().unwrap().status.success());
    for (scope, left) in scopes.iter().zip([0, 1]) {
        assert_eq!(journal.read(scope, Selection::All).await.unwrap().len(), left);
    }
}
