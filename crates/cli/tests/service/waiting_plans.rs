//! The plans that `purser mcp` leaves waiting, answered on the service's ordinary cards.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::{client::only, common::Helper, console::run_in_chromium, server::Site};

/// What a tool of `purser mcp` tells a client that has no forms.
fn call_without_forms(site: &Site, tool: &str, arguments: Value) -> Value {
    let mut command = site.purser();
    let mut server = Helper(command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let client = json!({"name": "editor", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ] {
        writeln!(server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
    let lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let reply = lines.map(|line| line.unwrap().parse::<Value>().unwrap()).find(|message| message["id"] == 2).unwrap();
    reply["result"]["content"][0]["text"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_waiting_plan_needs_the_key_and_its_outcome_reaches_the_model() {
    let server = Site::new("").serve();
    let site = server.site.with_blog();
    let propose = |tool, arguments| call_without_forms(site, tool, arguments)["job_id"].as_str().unwrap().to_owned();
    let look = |id: &str| call_without_forms(site, "wait_for_job", json!({"job_id": id, "timeout_seconds": 0}));
    assert!(server.reply_to("approve").contains("no plan is waiting"));

    let deploy = propose("up", json!({}));
    let purchase = propose("fund_credit", json!({"amount": "1PWR"}));
    let listed = server.get("/views/waiting").expect(200)["plans"].take();
    assert_eq!(
        [&listed[0]["title"], &listed[0]["client"], &listed[1]["id"]],
        ["Deploy blog", "editor", purchase.as_str()]
    );
    assert!(server.reply_to("approve").contains(&format!("`approve {purchase}`")));
    let mut stream = server.command(&format!("approve {purchase}"));
    server.decide(&stream.until("input_request"), "deny").expect(200);
    stream.until("complete");
    assert_eq!(look(&purchase)["status"], "declined");

    let mut stream = server.command("approve");
    stream.until("input_request");
    server.interrupt("m");
    stream.for_each(drop);
    assert_eq!(look(&deploy)["status"], "waiting_for_approval");
    assert_eq!(site.books().counts(), (0, 0));

    let (card, events) = server.approved(&format!("purser approve {deploy}"));
    assert_eq!([&card["type"], &card["title"]], ["plan", "Deploy blog"]);
    assert_eq!(look(&deploy)["result"]["urls"], only(&events, "job_finished")["links"]);
    assert_eq!(site.books().counts(), (1, 1));
}

#[test]
#[ignore = "end-to-end: needs node and e2e/browser/install.sh"]
fn chromium_answers_a_waiting_plan() {
    run_in_chromium("waiting.test.mjs", &[]);
}
