//! The faults that the simulation meets are answered as a real node answered them.

use std::{env, fs, path::PathBuf, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_protocol::{Http, Request};
use purser_sandbox::Fault;
use serde_json::{Value, json};

use crate::{
    Selection,
    journal::{TransactionAttempt, read_records},
    model::quiet_session,
    simulation::{
        mishap::Mishap,
        script::{App, Flow, Moment, Run, Setting},
        world::World,
    },
};

/// A reply without its figures, hashes and events, which differ from chain to chain.
fn outline(reply: &Value) -> Value {
    let words = |text: &Value| text.as_str().map(|text| text.replace(|digit: char| digit.is_ascii_digit(), ""));
    let result = &reply["result"];
    let verdict = result.get("response").or(result.get("tx_result")).unwrap_or(result);
    // Which operation runs out of gas depends on the figures too.
    let log = words(&verdict["log"]).map(|log| match log.split_once("location: ") {
        Some((start, rest)) => format!("{start}{}", rest.trim_start_matches(char::is_alphabetic)),
        None => log,
    });
    json!({
        "error": [reply["error"]["code"], reply["error"]["message"], words(&reply["error"]["data"])],
        "verdict": [verdict["codespace"], verdict["code"], log],
        "index": result["node_info"]["other"]["tx_index"],
        "batch": reply.as_array().map(Vec::len),
    })
}

/// Brings a case about with a real deploy, and gives that deploy's transaction.
async fn prepare(case: &str, world: &World) -> TransactionAttempt {
    let percent = if case == "out of gas in a block" { 55 } else { 100 };
    world.run(Run::from(Flow::Up(App::WITH_CREDIT)).meeting(Moment::START, Mishap::WrongGas { percent })).await;
    // Long enough to be pruned, and too short for its timeout.
    tokio::time::sleep(Duration::from_secs(1)).await;
    match case {
        "committed bytes resent after a restart" => world.sandbox.restart_node().unwrap(),
        "index off" => world.sandbox.inject(Fault::IndexOff),
        "mempool full" => world.sandbox.inject(Fault::MempoolFull),
        "state pruned" => world.sandbox.inject(Fault::PrunedBlocks),
        "out of gas in a block" | "block not yet made" | "a batch of 10" | "a batch of 11" => {}
        _ => panic!("nothing brings about the case `{case}`"),
    }
    let purser = world.unwatched_client(0);
    read_records(&quiet_session(&purser.client).await.unwrap(), Selection::All).await.unwrap().attempts.remove(0)
}

#[tokio::test(start_paused = true)]
#[ignore = "end-to-end: needs the recorded cases"]
async fn the_faults_are_answered_as_the_real_node_answered_them() {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let cases = fs::read_to_string(PathBuf::from(folder).join("cases/recorded/node-faults.jsonl")).unwrap();
    assert!(!cases.is_empty());
    for case in cases.lines().map(|line| line.parse::<Value>().unwrap()) {
        let (name, world) = (case["case"].as_str().unwrap(), World::new(Setting::default()));
        let ours = prepare(name, &world).await;
        // The deploy has already made the broadcast that this case starts with.
        let skipped = usize::from(name == "out of gas in a block");
        for exchange in &case["exchanges"].as_array().unwrap()[skipped..] {
            let mut call = exchange["body"].clone();
            match call["method"].as_str() {
                Some("broadcast_tx_sync") => call["params"]["tx"] = ours.bytes.clone().into(),
                Some("tx") => call["params"]["hash"] = BASE64_STANDARD.encode(ours.hash.as_bytes()).into(),
                Some("abci_query") => call["params"]["height"] = ours.signed_height.to_string().into(),
                _ => {}
            }
            let request = Request::post(world.sandbox.rpc_url(), "application/json", call.to_string().into_bytes());
            let reply = world.sandbox.send(request).await.unwrap();
            assert_eq!(reply.status, exchange["status"], "{name}");
            assert_eq!(outline(&serde_json::from_slice(&reply.body).unwrap()), outline(&exchange["reply"]), "{name}");
        }
    }
}
