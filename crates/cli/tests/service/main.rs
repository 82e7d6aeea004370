//! The Agent Service, tested through `purser serve`.

mod agents;
mod approvals;
mod attachments;
mod between_turns;
mod client;
#[path = "../common/mod.rs"]
mod common;
mod conform;
mod console;
mod deploying;
mod guards;
mod manifest_kind;
mod neighbours;
mod processes;
mod queue;
mod real_agents;
mod remote;
mod requests;
mod retries;
mod server;
mod sessions;
mod stand_in;
mod starting;
mod stored;
mod streams;
mod views;
mod waiting_plans;

use client::{text, types};
use server::Server;

/// The stand-in agent is this program, started with this test as its filter.
const STAND_IN_ARGUMENTS: [&str; 4] = ["a_turn_has_a_fixed_order", "--exact", "--nocapture", "--test-threads=1"];

#[test]
fn a_turn_has_a_fixed_order() {
    stand_in::take_over_if_asked();

    let server = Server::start("");
    let events = server.turn("s", "think Hm.; say Hello; say  there");
    let expected = "init thread_start user_prompt_submit thinking text_delta text_delta usage thread_end complete";
    assert_eq!(types(&events), expected);
    assert_eq!(text(&events), "Hello there");
    assert_eq!(events[8]["result"], "Hello there");
    assert!(events.iter().all(|event| event["session_id"] == "s" && event["turn_id"] == events[0]["turn_id"]));
    assert!(events.iter().map(|event| event.id).eq(1..=9));
}
