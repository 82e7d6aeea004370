//! A first deploy, and looking at it.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::user::User;

#[test]
fn up_prints_only_the_address_as_data() {
    let user = User::new();
    let ran = user.run("up hello.json --yes").exits(0);
    assert!(ran.stdout.starts_with("https://") && ran.stdout.lines().count() == 1, "{}", ran.stdout);
    let ledger = user.ledger();
    assert!(matches!(&ledger.leases[..], [lease] if lease.ready));
    let manifest: Value = serde_json::from_slice(ledger.leases[0].running.as_ref().unwrap()).unwrap();
    assert_eq!(manifest["labels"]["purser.app"], "hello");
}

#[test]
fn a_second_up_changes_nothing() {
    let user = User::new();
    let (first, second) = (user.json("up hello.json --yes"), user.json("up hello.json"));
    assert_eq!((&first["name"], &first["action"]), (&json!("hello"), &json!("created")));
    assert_eq!((&second["action"], &second["leaseUuid"]), (&json!("unchanged"), &first["leaseUuid"]));
    assert_eq!(second["urls"], first["urls"]);
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn an_app_is_updated_rolled_back_replaced_and_restored_by_its_name() {
    let user = User::new();
    let first = user.json("up hello.json --yes");
    let up = |flags: &str| format!("up --port 80 --name hello --yes {flags}");
    let updated = user.json(&up("--image traefik/whoami"));
    assert_eq!((&updated["action"], &updated["leaseUuid"]), (&"updated".into(), &first["leaseUuid"]));
    user.run(&up("--image traefik/whoami:absent")).exits(1).says("The last good manifest is back");
    user.run("restart hello").exits(3).says("--yes");
    assert_eq!(user.json("rollback hello --yes")["release"], 5);
    assert_eq!(user.ledger().transactions.len(), 1);

    user.sandbox().publish_image("traefik/whoami", purser_sandbox::NewImage::default().volume("/data")).unwrap();
    assert_eq!(
        user.json(&up("--image traefik/whoami --size vault-small --accept-risk data-loss"))["action"],
        "replaced"
    );
    user.run("down hello --yes").exits(3);
    user.run("down hello --yes --accept-risk data-loss").exits(0);
    let restored = user.json("restore hello --yes");
    assert_eq!(user.json("status hello")["leaseUuid"], restored["leaseUuid"]);
}

#[test]
fn plan_sends_nothing_and_shows_no_variable_value() {
    let user = User::new();
    user.write("app.yaml", "image: a/b:1\nport: 80\nenv:\n  TOKEN: hunter2hunter2\n");
    user.run("plan app.yaml").exits(0).prints("docker-nano").hides("hunter2");
    let plan = user.run("plan app.yaml --json").exits(0).hides("hunter2").json();
    assert!(plan["fees"].is_object() && plan["readiness"].is_object(), "{plan}");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn the_commands_that_look_agree_with_the_ledger() {
    let user = User::new();
    assert_eq!(user.json("ls"), json!([]));
    let up = user.json("up --image traefik/whoami:v1.10 --port 80 --size docker-small --yes");
    let (lease, url) = (up["leaseUuid"].as_str().unwrap(), up["urls"][0].as_str().unwrap());
    let apps = user.json("ls");
    assert_eq!((&apps[0]["name"], &apps[0]["leaseUuid"]), (&json!("whoami"), &json!(lease)));
    assert_eq!(apps[0]["leaseState"], up["leaseState"]);
    user.run("status whoami").exits(0).prints(url);
    user.run(&format!("status {lease}")).exits(0).prints("whoami");
    user.run("credit").exits(0).prints("0.864 PWR/day");
    let transaction = &user.ledger().transactions[0];
    user.run("history --verbose").exits(0).prints(&transaction.hash.to_string()).prints("fee 0.");
}

#[test]
fn a_container_that_dies_fails_the_deploy_and_doctor_says_why() {
    let user = User::new();
    user.write("dead.yaml", "image: busybox:1\nport: 80\ncommand: ['false']\n");
    let error = user.run("up dead.yaml --yes --json").exits(1).json();
    assert_eq!(error["error"]["details"]["lease_uuid"], json!(user.ledger().leases[0].uuid));
    let report = user.json("doctor dead");
    assert!(report["markdown"].is_string() && report["findings"][0]["remedy"].is_string(), "{report}");
}

#[test]
fn a_lease_with_no_workload_is_called_billed_and_not_running() {
    let user = User::new();
    user.json("up hello.json --yes");
    user.sandbox().drop_workload(user.ledger().leases[0].uuid).unwrap();
    user.run("status hello").exits(0).prints("billed, not running").says("purser doctor hello");
}

#[test]
fn what_holds_an_apps_variables_is_private() {
    let user = User::new();
    let saved = user.json("up hello.json --yes")["manifestPath"].as_str().unwrap().into();
    for path in [saved, user.path("data/journal.sqlite3")] {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600, "{path:?}");
    }
}
