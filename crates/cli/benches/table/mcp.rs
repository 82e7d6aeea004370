//! How soon `purser mcp` answers `initialize`, and in how much memory, with an encrypted keyfile.

use purser_native::{Keyfile, generate_mnemonic};
use serde_json::json;

use crate::{
    process::{echoes, empty_memory, greet, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
};

const PASSWORD: &str = "a password to measure with";

pub(crate) fn rows() -> Vec<Row> {
    let home = new_home();
    let key_file = home.path().join(".manifest/key.json");
    Keyfile::create(key_file, &generate_mnemonic().unwrap(), &PASSWORD.into(), "manifest").unwrap();
    let command = || {
        let mut command = purser(home.path());
        // No tool is called, so nothing is sent to this address.
        command.env("COSMOS_CHAIN_ID", "measured").env("COSMOS_RPC_URL", "http://127.0.0.1:26657");
        command.env("MANIFEST_KEY_PASSWORD", PASSWORD).arg("mcp");
        command
    };
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string();
    let start = |count| greet(count, command, &initialize, |reply| assert!(reply["result"]["serverInfo"].is_object()));

    let time = |count| Figure::median(51, || Figure::of_times(start(count).1, echoes(count).1));
    let memory = |count| {
        let peaks = start(count).0.into_iter().map(|mut server| {
            server.say(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
            server.say(r#"{"jsonrpc": "2.0", "id": 2, "method": "tools/list"}"#);
            assert!(server.hear()["result"]["tools"].is_array());
            server.memory("VmHWM")
        });
        Figure { value: peaks.fold(0.0, f64::max), floor: empty_memory() }
    };
    vec![
        Row::new("`mcp` answers `initialize` (1 at once)", Unit::Milliseconds, SCALES.map(time)).target(10.0),
        Row::new("`mcp`, peak of each once its tools are listed", Unit::Mebibytes, SCALES.map(memory)).target(15.0),
    ]
}
