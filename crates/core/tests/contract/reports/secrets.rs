//! An app's secrets, wherever it or its provider quotes them.

use std::sync::{Arc, Mutex};

use purser_core::{LogQuery, ManifestStore, SavedManifest, Scope, Selection, StorageError};
use purser_protocol::Response;

use super::*;

const LOG: &str = "login swordfish\nno route, with marlin99";

fn with_secrets(command: &str) -> AppSpec {
    flat(json!({"command": [command], "env": {"MYSQL_PWD": "swordfish", "DB": "app:marlin99@tcp(db)/app"}}))
}

#[derive(Default)]
struct Copies(Mutex<Vec<SavedManifest>>);

#[async_trait]
impl ManifestStore for Copies {
    async fn save(&self, manifest: &SavedManifest) -> Result<String, StorageError> {
        self.0.lock().unwrap().push(manifest.clone());
        Ok("copies".to_owned())
    }

    async fn load(&self, lease: LeaseUuid) -> Option<SavedManifest> {
        self.0.lock().unwrap().iter().rfind(|saved| saved.lease_uuid == lease).cloned()
    }
}

#[tokio::test(start_paused = true)]
async fn logs_doctor_and_the_watch_hide_the_secrets_of_every_release() {
    let world = World::new();
    let lease = deploy(&world, "blog", with_secrets("serve")).await;
    deploy(&world, "blog", web()).await;
    world.sandbox.crash(lease).unwrap();
    world.wire.edit_json("provider/logs", |body| body["logs"] = json!({"app/0": LOG}));
    world.wire.edit_json("provider/status", |body| body["message"] = json!("exited on swordfish"));
    world.wire.edit_json("provider/releases", |body| {
        if let Some(release) = body.pointer_mut("/releases/1") {
            release["message"] = json!("without marlin99");
        }
    });
    let elsewhere = world.on_another_machine();
    let logs = elsewhere.purser().logs(lease, &LogQuery::default()).await.unwrap();
    assert_eq!(logs.logs["app/0"], "login [REDACTED]\nno route, with [REDACTED]");
    for said in [json!(doctor(&elsewhere, lease).await), json!(watch(&elsewhere).await)] {
        assert_says(&said, &["exited on [REDACTED]"]);
        assert_omits(said, &["swordfish", "marlin99"]);
    }

    world.wire.refuse("provider/releases", 500);
    let report = doctor(&elsewhere, lease).await;
    assert_says(&report.markdown, &["ContainerExited", "the secrets to hide in them are unknown"]);
    assert_omits(json!(report), &["swordfish", "marlin99"]);
}

#[tokio::test(start_paused = true)]
async fn the_secrets_of_an_app_that_never_started_are_hidden_too() {
    let (world, host) = (World::new(), Host::new());
    let purser = world.purser().with_manifest_store(Arc::new(Copies::default()));
    world.wire.edit_json("provider/logs", |body| body["logs"] = json!({"app/0": LOG}));
    let error = purser.deploy_app(with_secrets("false"), &host, &world.options).await.unwrap_err();
    let lease = error.lease().unwrap();
    let logs = purser.logs(lease, &LogQuery::default()).await.unwrap();
    let report = purser.troubleshoot_deployment(lease, &host, &world.options).await.unwrap();
    for said in [json!(error), json!(logs), json!(report)] {
        assert_says(&said, &["login [REDACTED]"]);
        assert_omits(said, &["swordfish", "marlin99"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_quotes_the_manifest_reaches_no_error_and_no_record() {
    let world = World::new();
    deploy(&world, "blog", web()).await;
    // The refusal replaces the reply, so the request must not have had its effect.
    world.sandbox.inject(purser_sandbox::Fault::ServerError.on(purser_sandbox::Target::Maintenance));
    let words = format!("{}bad value \"swordfish\"", "x".repeat(585));
    world.wire.rewrite("provider/update", move |reply| {
        *reply = Ok(Response::new(400, json!({"error": words, "code": 400}).to_string()));
    });
    let error = world.up("blog", with_secrets("serve"), &Host::new()).await.unwrap_err();
    assert_says(&error, &["was refused", "bad value"]);
    let scope = Scope::new(&world.network.chain_id, world.address().clone());
    let entries = world.journal.read(&scope, Selection::All).await.unwrap();
    let journal: String = entries.into_iter().map(|entry| entry.document).collect();
    let history = world.purser().history().await.unwrap();
    assert_omits(format!("{error:?} {} {} {journal}", json!(error), json!(history)), &["swo"]);
}
