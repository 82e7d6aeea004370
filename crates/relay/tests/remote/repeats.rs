//! Requests that are sent again, streams that are cut, and a roster that changes.

use purser_relay::{Scope, wire::MAX_BODY_BYTES};
use serde_json::json;

use crate::world::{World, eventually, read_in_order};

#[tokio::test]
async fn a_prompt_acts_once_on_a_service_that_knows_no_keys() {
    let mut world = World::start().await;
    let phone = world.pair(Scope::Drive).await;
    let send = async |key| phone.send("POST", "/execute", Some(key), json!({"prompt": "hi"})).await.value();
    let (first, at_the_same_time) = tokio::join!(send("a"), send("a"));
    world.restart(|_| {}).await;
    assert_eq!([&at_the_same_time, &send("a").await], [&first; 2]);
    assert_eq!(world.posted().len(), 1);
    assert_ne!(send("b").await, first);
}

#[tokio::test]
async fn a_prompt_whose_answer_died_with_the_adapter_is_not_run_again() {
    let mut world = World::start().await;
    let phone = world.pair(Scope::Drive).await;
    let kill = async {
        eventually("the service has it", || world.posted().len() == 1).await;
        world.restart(|_| {}).await;
    };
    let (reply, ()) = tokio::join!(phone.post("/execute", json!({"prompt": "hang"})), kill);
    assert_eq!(reply.value()["error"]["code"], "OUTCOME_UNKNOWN");
    assert_eq!(world.posted().len(), 1);
}

#[tokio::test]
async fn a_stream_goes_on_exactly_after_a_cut() {
    let mut world = World::start().await;
    let phone = world.pair(Scope::Watch).await;
    let mut events = phone.events("flood-5000").await;
    let first = events.next().await.unwrap().unwrap();
    world.restart(|_| {}).await;
    let seen = str::from_utf8(&first).unwrap().matches("\n\n").count();
    assert_eq!(read_in_order(&mut events, seen as u64).await, 5000);
}

#[tokio::test]
async fn a_long_body_arrives_whole_and_one_past_the_limit_is_refused() {
    let world = World::start().await;
    let phone = world.pair(Scope::Drive).await;
    let order = json!({"prompt": "é".repeat(300_000)});
    assert_eq!(phone.post("/execute", &order).await.status, 202);
    assert_eq!(phone.post("/execute", " ".repeat(MAX_BODY_BYTES + 1)).await.status, 413);
    assert_eq!(world.posted(), [order]);
}

#[tokio::test]
async fn the_roster_follows_the_service_and_keeps_its_ids() {
    let mut world = World::start().await;
    let phone = world.pair(Scope::Watch).await;
    let roster = || phone.machine.presence().borrow().about.agents.clone();
    let states = || roster().into_iter().map(|agent| format!("{} {}", agent.kind, agent.online)).collect::<Vec<_>>();
    let echo = roster().remove(0);

    *world.service.kinds.lock().unwrap() = vec!["other"];
    eventually("the change shows", || states() == ["echo false", "other true"]).await;
    *world.service.kinds.lock().unwrap() = vec!["echo"];
    world.restart(|_| {}).await;
    eventually("it is back", || states() == ["echo true", "other false"]).await;
    assert_eq!(roster()[0], echo);
}
