//! Images and files with a prompt.

use std::fs;

use serde_json::{Value, json};

use crate::{
    client::{ending, only, order, text, with},
    server::{Server, Site, stand_in},
};

/// A name, a type, and content in base64.
pub(crate) type File = (&'static str, &'static str, &'static str);

pub(crate) const PICTURE: File = (
    "dot.png",
    "image/png",
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
);
pub(crate) const PDF: File = ("paper.pdf", "application/pdf", "JVBERi0xLjQKJSVFT0YK");
/// "The secret word"
pub(crate) const NOTES: File = ("my notes.txt", "text/plain", "VGhlIHNlY3JldCB3b3Jk");

pub(crate) fn attachment((name, media_type, data): File) -> Value {
    json!({"name": name, "media_type": media_type, "data": data})
}

fn with_files(agent: &str, script: &str, files: &[File]) -> Value {
    with(
        order("s", script),
        json!({"agent": agent, "attachments": files.iter().copied().map(attachment).collect::<Value>()}),
    )
}

#[test]
fn attachments_reach_the_agent_in_a_form_that_it_takes() {
    let server = Server::start(&stand_in("two", "rich"));
    let blocks = |body| text(&server.execute(body).collect::<Vec<_>>()).parse::<Value>().unwrap();
    let rich = blocks(with_files("two", "blocks", &[PICTURE, NOTES, PDF]));
    assert_eq!(rich[2], json!({"type": "image", "mimeType": "image/png", "data": PICTURE.2}));
    let notes = json!({"uri": "attachment:/my%20notes.txt", "mimeType": "text/plain", "text": "The secret word"});
    assert_eq!((&rich[4]["resource"], &rich[6]["resource"]["blob"]), (&notes, &json!(PDF.2)));

    let plain = blocks(with_files("one", "blocks", &[NOTES]));
    assert_eq!(plain[2]["text"], "<attached_file name=\"my notes.txt\">\nThe secret word\n</attached_file>\n");
}

#[test]
fn attachments_are_kept_only_while_their_prompt_waits() {
    let server = Server::start("");
    let first = server.begin("s", "await go");
    let queued = with(with_files("one", "say hi", &[NOTES]), json!({"queue": true}));
    let second = server.execute(queued);
    let kept = || fs::read_dir(server.site.path("home/service/attachments")).unwrap().count();
    assert_eq!(kept(), 1);
    server.go();
    let events: Vec<_> = first.chain(second).filter(|event| event["prompt"] == "say hi").collect();
    let labels = json!([{"name": "my notes.txt", "media_type": "text/plain", "bytes": 15}]);
    assert_eq!((&only(&events, "user_prompt_submit")["attachments"], kept()), (&labels, 0));

    for file in ["sessions.sqlite", "sessions.sqlite-wal"] {
        let stored = fs::read(server.site.path("home/service").join(file)).unwrap();
        let stored = String::from_utf8_lossy(&stored);
        assert!(!stored.contains("secret word") && !stored.contains(NOTES.2), "{file}");
    }
}

#[test]
fn an_attachment_that_cannot_be_used_is_refused_with_its_cause() {
    let server = Site::with_stand_in("").variable("PURSER_APPROVAL_KEY", "The-secret-word!").serve();
    server.settled_capabilities();
    let execute = |agent, files: &[File]| server.post("/execute", with_files(agent, "say hi", files));
    assert!(execute("one", &[PICTURE]).refused(400, "UNSUPPORTED_ATTACHMENT").contains("takes only text"));
    assert!(execute("manifest", &[NOTES]).refused(400, "UNSUPPORTED_ATTACHMENT").contains("no attachments"));
    for (file, cause) in [
        (("a", "text/plain", "data:text/plain;base64,YQ=="), "`attachments[0].data` must be the file in base64"),
        (("a", "text/plain", ""), "is empty"),
        (("a\nb", "text/plain", "YQ=="), "`attachments[0].name`"),
        (("a", "png", "YQ=="), "such as image/png"),
        (("a", "text/plain", "VGhlLXNlY3JldC13b3JkIQ=="), "holds the approval key"),
    ] {
        let message = execute("one", &[file]).refused(400, "INVALID_REQUEST");
        assert!(message.contains(cause), "{message}");
    }
    assert!(execute("one", &[NOTES; 21]).refused(400, "INVALID_REQUEST").contains("at most 20"));
    server.get("/sessions/s").refused(404, "SESSION_NOT_FOUND");

    let as_people_write_it = [("a", "Text/Plain; charset=utf-8", "YWJj\r\nZA==\n"), ("b", "text/plain", "YQ")];
    let events: Vec<_> = server.execute(with_files("one", "blocks", &as_people_write_it)).collect();
    assert!(ending(&events) == "completed" && text(&events).contains(r"\nabcd\n"), "{events:#?}");
}

#[test]
fn attachments_have_a_limit_of_their_own() {
    let server = Server::start("service.max_body_bytes = 1000\nservice.max_attachment_bytes = 3000");
    let execute = |prompt: &str, sizes: &[usize]| {
        let file = |bytes: &usize| with(attachment(NOTES), json!({"data": "YWFh".repeat(bytes / 3)}));
        server.post(
            "/execute",
            with(order("s", prompt), json!({"attachments": sizes.iter().map(file).collect::<Value>()})),
        )
    };
    for sizes in [&[1500, 1503][..], &[9000]] {
        assert!(execute("say hi", sizes).refused(413, "BODY_TOO_LARGE").contains("3000 bytes"));
    }
    assert!(execute(&"x".repeat(1000), &[3]).refused(413, "BODY_TOO_LARGE").contains("1000 bytes"));
    execute("say hi", &[1500, 1500]).expect(202);
}
