//! The queue, retries, attachments and edits.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::world::{World, home, isolated};
use crate::{
    attachments::{NOTES, PDF, PICTURE, attachment},
    client::{Event, ending, only, text, with},
    console::run_in_chromium,
};

for_kinds! {
    a_queued_prompt_with_attachments_outlasts_a_kill: claude codex gemini;
    an_edit_has_one_shape: claude codex gemini;
    edits_that_claude_reports_in_other_ways: claude;
}

fn a_queued_prompt_with_attachments_outlasts_a_kill(world: &mut World) {
    let picture = json!({"session_id": "picture", "attachments": [attachment(PICTURE)]});
    assert_eq!(text(&world.begin("mock:look", picture).collect::<Vec<_>>()), "Saw: image");

    let request = world.begin("mock:shell", json!({})).until("input_request");
    let mut attachments = vec![attachment(PICTURE), attachment(NOTES), attachment(PDF)];
    let order = |prompt: &str, more| with(json!({"session_id": "s", "agent": world.kind, "prompt": prompt}), more);
    let look = |attachments: &[Value]| {
        order("mock:look", json!({"queue": true, "idempotency_key": "k", "attachments": attachments}))
    };
    if world.kind == "codex" {
        world.server.post("/execute", look(&attachments)).refused(400, "UNSUPPORTED_ATTACHMENT");
        attachments.pop();
    }
    world.server.post("/execute", order("mock:text", json!({}))).refused(409, "SESSION_ALREADY_RUNNING");
    let unwanted = world.server.post("/execute", order("mock:slow", json!({"queue": true}))).expect(202);
    let look = look(&attachments);
    let queued = world.server.post("/execute", look.clone()).expect(202);
    assert_eq!(world.server.post("/execute", look.clone()).expect(202), queued);
    assert_eq!(world.server.get("/sessions/s/queue").expect(200)["queue"][1]["turn_id"], queued["turn_id"]);
    let path = format!("/sessions/s/queue/{}", unwanted["turn_id"].as_str().unwrap());
    world.server.request("DELETE", &path, &[], "").expect(204);

    world.server.restart(Signal::SIGKILL);
    let events: Vec<_> = world.server.execute(look).collect();
    let seen = if world.kind == "codex" { "Saw: image,text" } else { "Saw: image,pdf,text" };
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), (seen, "completed"));
    assert_eq!((&events[0]["turn_id"], &world.server.snapshot("s")["turns"]), (&queued["turn_id"], &json!(2)));
    assert_eq!(only(&events, "user_prompt_submit")["attachments"][0]["name"], PICTURE.0);
    let log = format!("{:?}", world.server.resume("s", request.id).collect::<Vec<_>>());
    assert!(!log.contains("iVBORw0KGgo") && !log.contains("secret word"), "{log}");
}

fn check_edits(world: &World, prompt: &str, more: Value) {
    let path = |name: &str| world.server.site.path(&format!("work/{name}"));
    fs::write(path("a.txt"), "\tone\ntwo\nthree\n").unwrap();
    let _ = fs::remove_file(path("b.txt"));
    let events: Vec<Event> = world.begin(prompt, more).collect();
    let edits = events.iter().filter(|event| event["type"] == "file_edit");
    assert_eq!(
        edits.map(|edit| json!([edit["path"], edit["change"], edit["diff"]])).collect::<Value>(),
        json!([
            [path("a.txt"), "modified", "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n \tone\n-two\n+2\n three\n"],
            [path("b.txt"), "created", "--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+new\n"],
        ]),
        "{events:#?}"
    );
}

fn an_edit_has_one_shape(world: &mut World) {
    check_edits(world, "mock:change", json!({"permission_mode": "accept_edits"}));

    let mut stream = world.begin("mock:edit", json!({}));
    world.server.decide(&stream.until("input_request"), "deny").expect(200);
    assert!(stream.all(|event| event["type"] != "file_edit"), "an edit that was denied was not made");
}

#[test]
#[ignore = "end-to-end: needs e2e/agents/install.sh, e2e/browser/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn chromium_shows_each_agents_edits_as_diffs() {
    isolated(|| {
        let world = World::new("all", true);
        let folder = world.server.site.path("work");
        let variables = [("SERVICE_URL", world.server.url.as_str()), ("WORKING_FOLDER", folder.to_str().unwrap())];
        run_in_chromium("real-agents.test.mjs", &variables);
    });
}

fn edits_that_claude_reports_in_other_ways(world: &mut World) {
    check_edits(world, "mock:await", json!({"permission_mode": "accept_edits"}));

    fs::write(home(".claude/settings.json"), r#"{"permissions": {"allow": ["Edit", "Write"]}}"#).unwrap();
    check_edits(world, "mock:change", json!({"session_id": "unasked"}));
}
