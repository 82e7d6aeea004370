//! What must hold of whatever a provider gives back as an app's log or manifest.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    manifest::launcher::{REPLACED, STEPS, WISHES},
    secrets::{Scrubber, VALUES_LABEL},
    text::clean_lines,
};
use serde_json::json;

use super::{
    AppValues, Restarts,
    launcher::{
        FailedJob, TaskReport, derived_images_in, edit_launched_manifest, last_failed_prune, last_failed_snapshot,
        unwrapped,
    },
};

/// Longer than the comparisons from which libFuzzer learns, so that no input comes to hold it.
const SECRET: &str = "q7vk2mzx9hw4jt6bn3yd8rf5cl1gs0pe-a-value-of-the-users-that-is-never-shown";

/// Reads `text` as a container's log, in which `$S` stands for a secret and `[aaaaaaaaaaaa]` is the launcher's mark.
pub fn fuzz_log(text: &str) {
    let env = json!({"DB_PASSWORD": SECRET, STEPS: "purser_mark='aaaaaaaaaaaa'", WISHES: r#"{"version":1,"job":{}}"#});
    let manifest = json!({"services": {"web": {"image": "a", "env": env}}}).to_string();
    let manifest = manifest.as_bytes();
    let log = text.replace("$S", SECRET);
    let mut shown = vec![Scrubber::new([manifest]).scrub(&log)];
    let logs = IndexMap::from([("web/0".to_owned(), log)]);

    if let Some(job) = FailedJob::find(&logs, manifest) {
        shown.push(job.describe());
        shown.extend(job.last_lines);
    }
    if let Err(error) = TaskReport::still_working(&logs, manifest, vec![&"web".to_owned()], "snapshot") {
        shown.push(error.message().to_owned());
    }
    shown.extend(last_failed_prune(&logs, manifest, "web"));
    shown.extend(last_failed_snapshot(&logs, manifest, "web").map(|(_, reason)| reason));
    shown.extend(Restarts::find(&logs, manifest, Timestamp::UNIX_EPOCH).iter().map(Restarts::describe));
    for text in shown {
        assert!(clean_lines(&text) == text && !text.contains(SECRET), "{text:?}");
    }
}

/// Reads `text` as a manifest, and its first three lines as the records that purser keeps in one.
pub fn fuzz_manifest(text: &str) {
    let mut lines = text.lines();
    let env = json!({WISHES: lines.next(), REPLACED: lines.next()});
    let with_records = json!({"image": "a", "env": env, "labels": {VALUES_LABEL: lines.next()}}).to_string();
    for manifest in [text.as_bytes(), with_records.as_bytes()] {
        unwrapped(manifest);
        derived_images_in(manifest);
        edit_launched_manifest(manifest, |_, service| service["held"] = true.into());
        if let Ok(refilled) = AppValues::of(manifest).and_then(|values| values.refill(manifest)) {
            assert!(AppValues::of(refilled.as_bytes()).is_ok(), "{refilled}");
        }
    }
}

#[test]
fn odd_logs_and_records_are_read_without_harm() {
    fuzz_log("$S\x1b[2J\npurser: the job a failed with status 1 [aaaaaaaaaaaa]");
    fuzz_log("purser: the task failed: \x07$S [aaaaaaaaaaaa]");
    fuzz_manifest("{\"version\":1,\"held\":true}\n{\"version\":1,\"fit\":{}}\n{\"version\":1}");
}
