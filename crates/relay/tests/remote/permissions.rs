//! What each scope can reach, and what it takes to approve.

use std::fs;

use bytes::Bytes;
use purser_relay::{Scope, adapter::devices, wire::card_digest};
use serde_json::{Value, json};

use crate::{
    service::card,
    world::{APPROVAL_KEY, World, eventually},
};

const RESPOND: &str = "/sessions/s/respond";

fn approval() -> Value {
    json!({"request_id": "r", "decision": "allow", "card_digest": card_digest(&card())})
}

#[tokio::test]
async fn a_device_reaches_only_the_listed_routes_of_its_scope() {
    let world = World::start().await;
    let (watcher, driver) = (world.pair(Scope::Watch).await, world.pair(Scope::Drive).await);
    let other_device = format!("/devices/{}", driver.id());
    for path in ["/capabilities", "/sessions", "/sessions/a%3Ab", "/roster", "/devices"] {
        assert_eq!(watcher.send("GET", path, None, "").await.status, 200, "{path}");
    }
    for (method, path) in [
        ("POST", "/execute"),
        ("POST", RESPOND),
        ("POST", "/sessions/s/interrupt"),
        ("DELETE", "/sessions/s"),
        ("DELETE", "/sessions/s/queue/t"),
        ("DELETE", &other_device),
    ] {
        assert_eq!(watcher.send(method, path, None, "{}").await.status, 403, "{path}");
    }
    for (method, path) in [
        ("POST", "/mcp"),
        ("POST", "/devices/links"),
        ("POST", "/sessions/../mcp"),
        ("POST", "/sessions/%2e%2e/interrupt"),
        ("POST", "/sessions/..%2Fmcp%3F/interrupt"),
        ("POST", "/sessions/%252e%252e/interrupt"),
        ("POST", "//execute"),
        ("POST", "http://elsewhere.invalid/execute"),
        ("GET", "/views/../mcp"),
        ("GET", "/sessions/s HTTP/1.1\r\n"),
        ("PUT", "/execute"),
    ] {
        assert_eq!(driver.send(method, path, None, "{}").await.value()["error"]["code"], "ROUTE_NOT_FOUND", "{path}");
    }
    assert_eq!(world.posted(), [Value::Null; 0]);
}

#[tokio::test]
async fn allow_all_is_refused_in_any_spelling_until_the_machine_permits_it() {
    let mut world = World::start().await;
    let driver = world.pair(Scope::Drive).await;
    for (body, status) in [
        (r#"{"permission_mode": "allow_all"}"#, 403),
        (r#"{"permissionMode": "allow_all"}"#, 403),
        (r#"{"PERMISSION_MODE": "allow_all", "permission_mode": "ask"}"#, 403),
        (r#"{"permission\u005fmode": "allow\u005fall"}"#, 403),
        (r#"{"permission_mode": {"allow_all": null}}"#, 403),
        (r#"["hi", "echo", null, null, null, null, "allow_all"]"#, 400),
        (r#"{"permission_mode": "allow_all", "permission_mode": "accept_edits"}"#, 202),
    ] {
        assert_eq!(driver.post("/execute", body).await.status, status, "{body}");
    }
    assert_eq!(world.posted(), [json!({"permission_mode": "accept_edits"})]);

    world.restart(|options| options.allow_all = true).await;
    assert_eq!(driver.post("/execute", r#"{"permission_mode": "allow_all"}"#).await.status, 202);
}

#[tokio::test]
async fn the_key_is_added_only_for_an_approving_device_that_names_the_open_card() {
    let world = World::start().await;
    let (driver, approver) = (world.pair(Scope::Drive).await, world.pair(Scope::Approve).await);
    let with = |field: &str, value: Value| {
        let mut answer = approval();
        answer[field] = value;
        answer
    };
    let mut cheaper = card();
    cheaper["approval"]["title"] = "something else".into();

    assert_eq!(driver.post(RESPOND, approval()).await.status, 403);
    assert_eq!(driver.post(RESPOND, json!({"request_id": "r", "approvalKey": APPROVAL_KEY})).await.status, 403);
    assert_eq!(approver.post(RESPOND, with("card_digest", card_digest(&cheaper).into())).await.status, 403);
    assert_eq!(approver.post(RESPOND, with("request_id", "other".into())).await.status, 409);
    assert_eq!(approver.post(RESPOND, with("requestId", "other".into())).await.status, 400);
    assert_eq!(world.posted(), [Value::Null; 0]);

    assert_eq!(approver.post(RESPOND, approval()).await.status, 202);
    assert_eq!(world.posted(), [json!({"request_id": "r", "decision": "allow", "approval_key": APPROVAL_KEY})]);
}

#[tokio::test]
async fn a_local_client_approves_only_with_the_key_of_its_own_port() {
    let world = World::start().await;
    let approver = world.pair(Scope::Approve).await;
    let post = async |path: &str, body: Value| {
        let request = hyper::Request::post(path).body(Bytes::from(body.to_string())).unwrap();
        approver.device.serve(request, &"this-port's-key".into()).await.status()
    };
    assert_eq!(post(RESPOND, json!({"request_id": "r", "approval_key": "a guess"})).await, 403);
    assert_eq!(post("/execute", json!({"prompt": "it is this-port's-key"})).await, 400);
    post(RESPOND, approval()).await;
    let by_key = json!({"request_id": "r", "approval_key": "this-port's-key"});
    post(RESPOND, by_key).await;
    let look = hyper::Request::get("/sessions/s").body(Bytes::new()).unwrap();
    approver.device.serve(look, &"this-port's-key".into()).await;
    post(RESPOND, json!({"request_id": "r", "approval_key": "this-port's-key"})).await;
    let keys: Vec<_> = world.posted().iter().map(|answer| answer["approval_key"].clone()).collect();
    assert_eq!(keys, [Value::Null, Value::Null, APPROVAL_KEY.into()], "it takes the key, and a card that was seen");
}

#[tokio::test]
async fn a_device_that_drives_can_decline_with_the_key_and_from_a_saved_file() {
    let world = World::start().await;
    let driver = world.pair(Scope::Drive).await;
    let body = "\u{feff}{\"request_id\": \"r\",\r\n\"decision\": \"deny\", \"approval_key\": \"own\"}";
    driver.device.serve(hyper::Request::post(RESPOND).body(Bytes::from(body)).unwrap(), &"own".into()).await;
    assert_eq!(world.posted(), [json!({"request_id": "r", "decision": "deny"})]);
}

#[tokio::test]
async fn a_scope_that_was_raised_in_the_file_approves_nothing() {
    let mut world = World::start().await;
    let (driver, approver) = (world.pair(Scope::Drive).await, world.pair(Scope::Approve).await);
    let [own, other] = [&driver, &approver].map(|paired| world.path(&format!("devices/{}.json", paired.id())));
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let mut forged = read(&own);
    forged["scope"] = "approve".into();
    forged["signature"] = read(&other)["signature"].take();
    fs::write(&own, forged.to_string()).unwrap();

    world.restart(|_| {}).await;
    let refusal = driver.post(RESPOND, approval()).await;
    assert!(refusal.value()["error"]["message"].as_str().unwrap().contains("has not signed"), "{refusal:?}");
    assert_eq!(approver.post(RESPOND, approval()).await.status, 202);
    assert_eq!(world.posted().len(), 1);
}

#[tokio::test]
async fn revoking_cuts_an_open_stream_and_lasts() {
    let mut world = World::start().await;
    let (phone, laptop) = (world.pair(Scope::Drive).await, world.pair(Scope::Drive).await);
    let mut events = phone.events("paced-1000000").await;
    events.next().await.unwrap();
    assert!(devices::revoke(world.folder.path(), &phone.id().parse().unwrap()).unwrap());
    let refusal = loop {
        if let Err(refusal) = events.next().await {
            break refusal;
        }
    };
    assert_eq!(refusal.value()["error"]["code"], "DEVICE_REVOKED");
    eventually("the phone knows", || phone.machine.presence().borrow().revoked).await;

    world.restart(|_| {}).await;
    assert_eq!(phone.post("/execute", "{}").await.status, 403);
    assert_eq!(laptop.post("/execute", "{}").await.status, 202);
}

#[tokio::test]
async fn a_device_that_revokes_itself_hears_that_it_worked_and_nothing_more() {
    let world = World::start().await;
    let phone = world.pair(Scope::Watch).await;
    assert_eq!(phone.send("DELETE", &format!("/devices/{}", phone.id()), None, "").await.status, 204);
    eventually("the phone knows", || phone.machine.presence().borrow().revoked).await;
    assert!(devices::list(world.folder.path()).unwrap().0.is_empty());
}

#[tokio::test]
async fn a_damaged_file_shuts_out_only_its_own_device_which_can_still_be_revoked() {
    let mut world = World::start().await;
    let (phone, laptop) = (world.pair(Scope::Drive).await, world.pair(Scope::Drive).await);
    fs::create_dir(world.path("push")).unwrap();
    for folder in ["devices", "push"] {
        fs::write(world.path(&format!("{folder}/{}.json", phone.id())), "{\"id\":").unwrap();
    }
    world.restart(|_| {}).await;
    assert_eq!(laptop.send("GET", "/devices", None, "").await.value()["devices"][0]["id"], laptop.id());
    assert_eq!(phone.post("/execute", "{}").await.status, 403);

    let id = devices::list(world.folder.path()).unwrap().1.remove(0).id.unwrap();
    assert!(devices::revoke(world.folder.path(), &id).unwrap());
    let (listed, unreadable) = devices::list(world.folder.path()).unwrap();
    assert_eq!((listed.len(), unreadable.len()), (1, 0));
}

#[tokio::test]
async fn a_link_with_another_key_does_not_replace_a_pairing() {
    let world = World::start().await;
    let phone = world.pair(Scope::Watch).await;
    let link = world.adapter().make_link(Scope::Watch).await.unwrap().expose();
    let forged = link.replace(link.split('.').nth(2).unwrap(), &"A".repeat(43)).parse().unwrap();
    assert_eq!(phone.device.pair(&forged, "phone").await.err().unwrap().code, "LINK_FORGED");
}
