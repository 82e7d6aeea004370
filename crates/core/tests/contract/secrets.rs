//! Secrets that live with the app.

use std::sync::Arc;

use purser_core::{
    Action, Error, Policy, RiskKind, SecretResult,
    SecretSource::{Ask, Generate},
    SecretValue,
};
use purser_protocol::LeaseUuid;
use purser_sandbox::{NewImage, StartFailure};

use crate::support::*;

fn shop() -> Marked {
    let app = Marked::new().secret("PW", Generate);
    app.env("db", "POSTGRES_PASSWORD", "<PW>").env("web", "DATABASE_URL", "postgres://app:<PW>@db/app")
}

fn world() -> World {
    let world = World::new();
    world.sandbox.publish_image("postgres:17", NewImage::default().volume("/var/lib/postgresql/data")).unwrap();
    world
}

async fn up(world: &World, app: &Marked) -> LeaseUuid {
    world.up("shop", app.spec(), &Host::new()).await.unwrap().result.lease_uuid
}

/// The database's password, which the app must have too.
#[track_caller]
fn password(world: &World) -> String {
    let password = running_variable(world, "db", "POSTGRES_PASSWORD");
    assert_eq!(running_variable(world, "web", "DATABASE_URL"), format!("postgres://app:{password}@db/app"));
    password
}

async fn set(world: &World, lease: LeaseUuid, name: &str, value: &str, host: &Host) -> Result<SecretResult, Error> {
    let value = SecretValue::new(value).unwrap();
    Box::pin(world.purser().set_secret(lease, name.parse().unwrap(), value, host, &world.options)).await
}

async fn closed(world: &World, app: &Marked) -> (LeaseUuid, String) {
    let lease = up(world, app).await;
    let password = password(world);
    world.close(lease, &Host::new()).await.unwrap();
    tokio::time::sleep(seconds(60)).await;
    (lease, password)
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_made_once_and_follows_the_app_through_machines_updates_and_replacements() {
    let world = world();
    let app = shop().secret("KEY", Ask).env("web", "KEY", "<KEY>");
    let host = Host::new().knowing("made-up-key");
    world.up("shop", app.spec(), &host).await.unwrap();
    let first = password(&world);
    assert_eq!((first.len(), host.seen().secrets_asked), (64, vec!["KEY".to_owned()]));
    let seen = host.seen();
    let history = world.purser().history().await.unwrap();
    assert_omits(json!([seen.plans, seen.prompts, seen.events, history]), &[&first, "made-up-key"]);

    let updated = app.clone().env("web", "MODE", "live");
    let resized = updated.clone().with(&["services", "web", "replicas"], json!(2));
    for (app, action) in [(app, Action::Unchanged), (updated, Action::Updated), (resized, Action::Replaced)] {
        let host = Host::new().knowing("another");
        assert_eq!(world.on_another_machine().up("shop", app.spec(), &host).await.unwrap().action, action);
        assert_eq!((password(&world), running_variable(&world, "web", "KEY")), (first.clone(), "made-up-key".into()));
        assert_eq!(host.seen().secrets_asked, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_nobody_can_give_stops_the_deploy_and_not_the_plan() {
    let world = world();
    let app = shop().secret("KEY", Ask).env("web", "KEY", "<KEY>");
    let host = Host::new().knowing("made-up-key");
    let plan = world.purser().plan(Some("shop".parse().unwrap()), app.spec(), &host, &world.options).await.unwrap();
    assert_says(plan.text, &["To be asked for once, and kept with the app: KEY"]);
    assert_eq!(host.seen().secrets_asked, [""; 0]);
    let error = world.up("shop", app.spec(), &Host::new()).await.unwrap_err();
    assert_fails(&error, "INVALID_CONFIG", json!({"missing_secrets": ["KEY"]}));
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_killed_at_any_point_is_finished_with_the_password_that_it_paid_for() {
    for request in [BROADCAST, "tx", UPLOAD, "provider/status", "provider/connection"] {
        for next in [shop(), shop().env("web", "MODE", "live")] {
            let world = world();
            world.kill_after(request, world.up("shop", shop().spec(), &Host::new())).await;
            let lease = up(&world, &next).await;
            let expected = format!("postgres://app:{}@db/app", password(&world));
            let given = variables_at_starts(&world, lease, "DATABASE_URL");
            assert!(given.iter().all(|url| *url == expected), "killed after {request}");
            assert_eq!(world.messages(), ["CreateLease"], "killed after {request}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn two_machines_that_deploy_at_once_end_with_one_password() {
    let world = world();
    let other = world.on_another_machine();
    let app = shop();
    let (one, two) = tokio::join!(up(&world, &app), up(&other, &app));
    assert_eq!((one, world.leases().len()), (two, 1));
    assert_eq!(variables_at_starts(&world, one, "DATABASE_URL").len(), 1);
    password(&world);
}

#[tokio::test(start_paused = true)]
async fn a_value_that_the_running_app_has_is_kept() {
    let args = |words: &[&str]| Marked::new().with(&["services", "db", "args"], json!(words));
    let url = |text: &str| Marked::new().env("web", "URL", text);
    for (before, after) in [
        (Marked::new().env("db", "PASSWORD", "old-value"), Marked::new().env("db", "PASSWORD", "<PW>")),
        (Marked::new().env("db", "PW", "old-value"), Marked::new().env("web", "OTHER", "<PW>")),
        (url("redis://:old-value@db"), url("redis://:<PW>@db")),
        (url("redis://:old-value@db").env("db", "PW", "unrelated"), url("redis://:<PW>@db")),
        (url("redis://:old-value@db").env("db", "PW", "old-value"), url("redis://:<PW>@db/1")),
        (args(&["--requirepass", "old-value"]), args(&["--port", "1", "--requirepass", "<PW>"])),
    ] {
        let world = world();
        let lease = up(&world, &before).await;
        let host = Host::new();
        world.on_another_machine().up("shop", after.secret("PW", Generate).spec(), &host).await.unwrap();
        assert_says(&host.seen().plans[0].text, &["Kept as the app has it"]);
        assert_eq!(world.purser().secret(lease, &"PW".parse().unwrap()).await.unwrap().expose(), "old-value");
    }

    let world = world();
    let lease = up(&world, &args(&["--appendonly", "yes"])).await;
    up(&world, &args(&["--requirepass", "<PW>"]).secret("PW", Generate)).await;
    assert_eq!(world.purser().secret(lease, &"PW".parse().unwrap()).await.unwrap().expose().len(), 64);
}

#[tokio::test(start_paused = true)]
async fn a_running_value_that_is_unclear_stops_the_deploy_until_it_is_set() {
    let world = world();
    let both = |web, db| Marked::new().env("web", "A", web).env("db", "A", db);
    let lease = up(&world, &both("one-value", "two-value")).await;
    let app = both("<PW>", "<PW>").secret("PW", Generate);
    assert_says(world.up("shop", app.spec(), &Host::new()).await.unwrap_err(), &["has different values"]);
    set(&world, lease, "PW", "two-value", &Host::new()).await.unwrap();
    assert_eq!(
        world.up("shop", both("one-value", "two-value").spec(), &Host::new()).await.unwrap().action,
        Action::Unchanged
    );
    up(&world, &app).await;
    assert_eq!(running_variable(&world, "web", "A"), "two-value");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_generated_for_a_text_that_changes_around_its_password() {
    let script = |text: &str| Marked::new().with(&["services", "db", "args"], json!(["-c", text]));
    let variable = |text: &str| Marked::new().env("web", "DSN", text);
    for (before, after) in [
        (variable("password=old sslmode=disable"), variable("password=<PW> sslmode=require")),
        (variable("app:old@tcp(db)/app").env("db", "PW", "unrelated"), variable("app:<PW>@tcp(db)/app?a=b")),
        (script("redis-server --requirepass old --port 1"), script("redis-server --requirepass <PW> --port 2")),
    ] {
        let world = world();
        up(&world, &before).await;
        let error = world.up("shop", after.secret("PW", Generate).spec(), &Host::new()).await.unwrap_err();
        assert_says(error, &["a text that is changing too"]);
    }

    let world = world();
    let lease = up(&world, &script("redis-server")).await;
    up(&world, &script("redis-server --requirepass <PW>").secret("PW", Generate)).await;
    assert_eq!(world.purser().secret(lease, &"PW".parse().unwrap()).await.unwrap().expose().len(), 64);
}

#[tokio::test(start_paused = true)]
async fn a_secret_in_the_place_of_another_is_asked_for_or_if_generated_keeps_the_value() {
    for (source, expected) in [(Ask, "live-key"), (Generate, "test-key")] {
        let world = world();
        let before = Marked::new().secret("TEST", Ask).env("web", "KEY", "<TEST>");
        world.up("shop", before.spec(), &Host::new().knowing("test-key")).await.unwrap();
        let host = Host::new().knowing("live-key");
        world.up("shop", Marked::new().secret("LIVE", source).env("web", "KEY", "<LIVE>").spec(), &host).await.unwrap();
        assert_eq!(running_variable(&world, "web", "KEY"), expected);
        assert_eq!(host.seen().plans[0].warnings.join("\n").contains("stops using"), source == Ask);
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_cannot_read_a_running_value_by_trying_its_first_letters() {
    let world = world();
    up(&world, &Marked::new().env("web", "TOKEN", "hunter2")).await;
    let mut answers = Vec::new();
    for guess in ["h<X>", "z<X>"] {
        let spec = Marked::new().env("web", "TOKEN", guess).secret("X", Generate).by_a_model().spec();
        answers.push(world.up("shop", spec, &Host::new()).await.unwrap_err().to_string());
    }
    assert_eq!(answers[0], answers[1]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_generated_while_the_provider_is_silent_or_the_record_is_newer() {
    let world = world();
    up(&world, &shop()).await;
    world.wire.refuse("provider/releases", 500);
    for app in [shop(), shop().with(&["services", "web", "replicas"], json!(2))] {
        let host = Host::new();
        assert!(world.up("shop", app.spec(), &host).await.is_err());
        assert_eq!(host.seen().plans.len(), 0);
    }
    world.wire.reset();
    world.wire.edit_json("provider/releases", |body| {
        use base64::{Engine, prelude::BASE64_STANDARD};
        let Some(manifest) = body.pointer_mut("/releases/0/manifest") else { return };
        let text = String::from_utf8(BASE64_STANDARD.decode(manifest.as_str().unwrap()).unwrap()).unwrap();
        *manifest =
            BASE64_STANDARD.encode(text.replace(r#"\"version\":1,\"secrets"#, r#"\"version\":2,\"secrets"#)).into();
    });
    assert_says(world.up("shop", shop().spec(), &Host::new()).await.unwrap_err(), &["this purser cannot read"]);
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_closed_app_with_retained_data_gets_no_new_secret_and_a_restore_brings_the_old_one_back() {
    let world = world();
    let retained = shop().with(&["size"], json!("vault-small"));
    let (lease, first) = closed(&world, &retained).await;
    assert_says(world.up("shop", shop().spec(), &Host::new()).await.unwrap_err(), &["secrets cannot be read", "PW"]);
    let stranger = world.on_another_machine();
    let policy = Policy::approve().accept_risk(RiskKind::DataLoss).accept_risk(RiskKind::EphemeralData);
    assert_says(stranger.up("shop", shop().spec(), &policy).await.unwrap_err(), &["its secrets cannot be read"]);
    let grown = shop().with(&["services", "cache"], json!({"image": "redis:7"}));
    assert_says(stranger.up("shop", grown.spec(), &policy).await.unwrap_err(), &["its secrets cannot be read"]);
    assert_eq!(world.leases().len(), 1);

    Box::pin(stranger.purser().restore(lease, &Host::new(), &world.options)).await.unwrap();
    assert_eq!(stranger.up("shop", retained.spec(), &Host::new()).await.unwrap().action, Action::Unchanged);
    assert_eq!(password(&world), first);
}

#[tokio::test(start_paused = true)]
async fn a_closed_app_takes_this_machines_copy_and_one_with_nothing_retained_starts_afresh() {
    for (size, is_kept) in [("vault-small", true), ("docker-small", false)] {
        let mut world = world();
        world.shelf = Some(Arc::default());
        let app = shop().with(&["size"], json!(size));
        let (_, first) = closed(&world, &app).await;
        up(&world, &app).await;
        assert_eq!(password(&world) == first, is_kept, "{size}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_closed_app_gets_no_new_value_for_a_secret_that_this_machines_copy_lacks() {
    let mut world = world();
    world.shelf = Some(Arc::default());
    let app = shop().with(&["size"], json!("vault-small"));
    let lease = up(&world, &app).await;
    let with_key = app.secret("KEY", Generate).env("web", "KEY", "<KEY>");
    let mut other = world.on_another_machine();
    other.shelf = None;
    up(&other, &with_key).await;
    other.close(lease, &Host::new()).await.unwrap();
    tokio::time::sleep(seconds(60)).await;
    let error = world.up("shop", with_key.spec(), &Host::new()).await.unwrap_err();
    assert_says(error, &["secrets cannot be read", "KEY"]);
    assert_eq!(world.leases().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_secret_outlasts_a_rollback_and_a_failed_update() {
    let world = world();
    let lease = up(&world, &shop()).await;
    let with_key = shop().secret("KEY", Generate).env("web", "KEY", "<KEY>");
    up(&world, &with_key).await;
    let key = running_variable(&world, "web", "KEY");
    Box::pin(world.purser().rollback(lease, &Host::new(), &world.options)).await.unwrap();
    assert_eq!(world.purser().secret(lease, &"KEY".parse().unwrap()).await.unwrap().expose(), key);
    assert_eq!(world.up("shop", shop().spec(), &Host::new()).await.unwrap().action, Action::Unchanged);

    let with_token = with_key.secret("TOKEN", Ask).env("web", "TOKEN", "<TOKEN>");
    world.sandbox.fail_starts("nginx:broken", Some(StartFailure::Exit)).unwrap();
    let broken = with_token.clone().with(&["services", "web", "image"], json!("nginx:broken"));
    world.up("shop", broken.spec(), &Host::new().knowing("made-up-token")).await.unwrap_err();
    up(&world.on_another_machine(), &with_token).await;
    assert_eq!([key, "made-up-token".into()], ["KEY", "TOKEN"].map(|name| running_variable(&world, "web", name)));
}

#[tokio::test(start_paused = true)]
async fn setting_a_secret_changes_only_the_texts_that_use_it_and_needs_no_file() {
    let world = world();
    let app = shop().env("db", "POSTGRES_USER", "app").secret("PW", Ask);
    let lease = world.up("shop", app.spec(), &Host::new().knowing("app")).await.unwrap().result.lease_uuid;
    let other = world.on_another_machine();
    set(&other, lease, "PW", "unwanted", &Host::new().declining()).await.unwrap_err();
    assert_eq!(password(&world), "app");

    let host = Host::new();
    let value = "it's \"new\" $HOME";
    let result = set(&other, lease, "PW", value, &host).await.unwrap();
    assert_eq!(result.secret.services, ["db", "web"]);
    assert_says(&host.seen().prompts[0].summary, &["A database keeps the password"]);
    assert_omits(json!([host.seen().prompts, host.seen().events, other.purser().history().await.unwrap()]), &["$HOME"]);
    assert_eq!([password(&world), running_variable(&world, "db", "POSTGRES_USER")], [value, "app"]);
    assert!(!set(&other, lease, "PW", value, &Host::new().declining()).await.unwrap().is_changed);
    assert_eq!(world.up("shop", app.spec(), &Host::new()).await.unwrap().action, Action::Unchanged);
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_value_reaches_the_files_and_commands_that_a_launcher_wraps() {
    let world = world();
    world.sandbox.publish_image("nginx:1.27", NewImage::default()).unwrap();
    let app = shop()
        .secret("PW", Ask)
        .with(&["services", "web", "files"], json!({"/tmp/pw": {"content": "<PW>", "secret": true}}))
        .with(&["services", "web", "args"], json!(["--password=<PW>"]));
    let lease = world.up("shop", app.spec(), &Host::new().knowing("first-value")).await.unwrap().result.lease_uuid;
    set(&world, lease, "PW", "second-value", &Host::new()).await.unwrap();
    assert_omits(String::from_utf8(world.only_lease().running.unwrap()).unwrap(), &["first-value"]);
    assert_eq!(world.up("shop", app.spec(), &Host::new()).await.unwrap().action, Action::Unchanged);
}

#[tokio::test(start_paused = true)]
async fn files_that_stop_declaring_a_secret_get_a_warning() {
    let world = world();
    up(&world, &shop()).await;
    let host = Host::new().declining();
    world.up("shop", Marked::new().env("db", "POSTGRES_PASSWORD", "dev").spec(), &host).await.unwrap_err();
    assert_says(host.seen().plans[0].warnings.join("\n"), &["stops using its own value of PW"]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_a_spec_without_its_declarations_is_refused() {
    let world = world();
    let copy = serde_json::from_value(json!(shop().spec())).unwrap();
    assert_says(world.up("shop", copy, &Host::new()).await.unwrap_err(), &["does not declare"]);
}
