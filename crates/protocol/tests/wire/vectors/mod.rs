//! Bytes made by CosmJS, protobufjs and the TypeScript provider client. The mnemonics are BIP-39's public
//! test vectors, and every id and price is invented.

mod from_json;
mod queries;
mod signing;

use serde_json::Value;

fn cases(file: &str, count: usize) -> Vec<Value> {
    let cases = crate::net::list(&file.parse::<Value>().unwrap()["cases"]).to_vec();
    assert_eq!(cases.len(), count);
    cases
}
