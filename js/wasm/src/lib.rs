//! purser's operations as the WebAssembly module inside the npm package.
//!
//! It only translates: arguments arrive as JSON, and the world is reached through the package's `Host` object.

// A deploy's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]
#![cfg(target_arch = "wasm32")]
#![expect(clippy::arc_with_non_send_sync, reason = "the core shares its parts through `Arc` on every target")]

mod arguments;
mod call;
mod derived_images;
mod dialect;
mod hooks;
mod host;
mod http;
mod limits;
mod names;
mod operations;
mod outbound;
mod restic;
mod sandbox;
mod settings;
mod signer;
mod storage;
mod timeout;
mod upstream;

use purser_core::DenomMap;
use purser_protocol::{Denom, TransportError, guard::Guard};
use serde_json::{Map, Value};
use wasm_bindgen::prelude::*;

/// Has `report` told of a panic, after which no call would ever settle.
#[wasm_bindgen(js_name = onPanic)]
pub fn on_panic(#[wasm_bindgen(unchecked_param_type = "(message: string) => void")] report: js_sys::Function) {
    thread_local!(static REPORT: std::cell::OnceCell<js_sys::Function> = const { std::cell::OnceCell::new() });
    drop(REPORT.with(|cell| cell.set(report)));
    std::panic::set_hook(Box::new(|panic| {
        REPORT.with(|cell| cell.get().map(|report| report.call1(&JsValue::NULL, &panic.to_string().into())));
    }));
}

/// The symbols in a chain data file, as a JSON object by denom.
#[wasm_bindgen(js_name = tokenSymbols)]
pub fn token_symbols(chain_data: &str) -> Result<String, JsError> {
    let map = DenomMap::from_chain_data(chain_data)?;
    let data: Value = serde_json::from_str(chain_data)?;
    let listed = data["feeTokens"].as_array().into_iter().flatten().filter_map(|token| token["denom"].as_str());
    let symbols: Map<_, _> = listed
        .map(Denom::from)
        .filter(|denom| map.symbol(denom) != DenomMap::default().symbol(denom))
        .map(|denom| (denom.as_str().to_owned(), map.symbol(&denom).into()))
        .collect();
    Ok(Value::from(symbols).to_string())
}

/// Why the address guard refuses a URL, if it does.
#[wasm_bindgen(js_name = urlRefusal)]
pub fn url_refusal(url: &str, allow_loopback: bool) -> Option<String> {
    refusal(url.parse().map(|url| Guard::default().allow_loopback(allow_loopback).check_url(&url)))
}

/// Why the address guard refuses an address that `name` resolved to, if it does.
#[wasm_bindgen(js_name = addressRefusal)]
pub fn address_refusal(name: &str, address: &str, allow_loopback: bool) -> Option<String> {
    refusal(address.parse().map(|address| Guard::default().allow_loopback(allow_loopback).check_address(name, address)))
}

fn refusal(verdict: Result<Result<(), TransportError>, impl std::error::Error>) -> Option<String> {
    match verdict {
        Ok(verdict) => verdict.err().map(|error| error.message),
        Err(error) => Some(format!("the address guard cannot judge this host: {error}")),
    }
}
