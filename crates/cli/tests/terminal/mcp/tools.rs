//! What the tools give, and how they refuse.

use serde_json::json;

use super::client::{Client, OLDER, spec, verdict};
use crate::user::User;

#[test]
fn bad_arguments_are_named_and_no_value_of_a_variable_is_echoed() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let lease = "01a2b1d5-d661-7002-92eb-90dd009156c8";
    let env = json!({"GREETING": "hunter2", "PORT": 80});
    for (tool, arguments, text) in [
        ("deploy_orchestrated", spec(), "did you mean `deploy_app_orchestrated`"),
        ("deploy_app_orchestrated", json!({}), "`spec` is required"),
        ("deploy_app_orchestrated", json!({"spec": format!("[{}]", spec())}), "`spec` must be an object"),
        ("deploy_app_orchestrated", json!({"spec": {"image": "a", "port": 1, "size": "b", "env": env}}), "env.PORT"),
        ("deploy_app_orchestrated", json!({"spec": {"imge": "a", "port": 1, "size": "b"}}), "did you mean `image`"),
        ("manage_domain_orchestrated", json!({"action": "lookup"}), "one of set, clear"),
        ("manage_domain_orchestrated", json!({"action": "clear"}), "`lease_uuid` is required"),
        ("manage_domain_orchestrated", json!({"action": "set", "lease_uuid": lease}), "`fqdn` is required"),
        ("close_lease_orchestrated", json!({"lease_uuid": "not-a-uuid"}), "no app named `not-a-uuid`"),
        ("app_status", json!({"lease_uuid": "My App!"}), "must be a lease's UUID or an app's name"),
        ("close_lease_orchestrated", json!({"leaseUuid": lease}), "did you mean `lease_uuid`"),
        ("get_logs", json!({"lease_uuid": lease, "tail": 0}), "from 1 to 1000"),
        ("build_manifest_preview", json!({"manifest": "{\"env\": \"hunter2"}), "JSON text"),
    ] {
        let envelope = client.begin(tool, &arguments).fails("INVALID_CONFIG", text);
        assert_eq!((&envelope["error"], &envelope["tool"]), (&true.into(), &tool.into()));
    }
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn the_reading_tools_agree_with_the_ledger_and_keep_secrets() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let first = client.deploy("deploy_app_orchestrated", &spec()).done()["leaseUuid"].take();
    let second = client.deploy("up", &spec()).done()["leaseUuid"].take();
    let [preview, mut plan] = [("build_manifest_preview", spec()["spec"].take()), ("plan", spec())]
        .map(|(tool, arguments)| client.read(tool, arguments));
    assert_eq!(preview["manifest_json"].as_str().map(str::as_bytes), user.ledger().leases[0].uploaded.as_deref());
    assert_eq!(plan["existingLease"].take(), second);

    let credit = client.read("credit_balance", json!({}));
    assert_eq!([&credit["running_apps"], &credit["spending_per_hour"][0]["amount"]], ["2", "7200"]);
    client.call("close_lease_orchestrated", &json!({"lease_uuid": first}), [verdict("yes")]).done();
    for (filter, total, lease) in [
        (json!({"state": "closed"}), "1", &first),
        (json!({"state": "all", "reverse": true, "limit": 1}), "2", &second),
        (json!({"offset": 1}), "2", &second),
    ] {
        let page = client.read("leases_by_tenant", filter);
        assert!(
            page["total"] == total
                && matches!(&page["leases"].as_array().unwrap()[..], [only] if only["uuid"] == *lease)
        );
    }
    let listed = client.read("list_apps", json!({}))["apps"][0].clone();
    assert!(listed["name"] == "nginx" && listed["running"] == true && listed["urls"][0].is_string(), "{listed}");
    client.begin("wait_for_app_ready", &json!({"lease_uuid": first})).fails("TX_FAILED", "is closed");

    let app = json!({"lease_uuid": "nginx"});
    assert_eq!(client.read("app_releases", app.clone())["releases"][0]["image"], "nginx:1.27");
    assert_eq!(client.read("app_status", app.clone())["chainState"]["state"], 2);
    user.sandbox().crash(user.ledger().leases[1].uuid).unwrap();
    let diagnostics = client.read("app_diagnostics", app.clone());
    assert!(diagnostics["reason"] == "ContainerExited" && diagnostics["next_step"].is_string(), "{diagnostics}");
    client.begin("wait_for_app_ready", &app).fails("QUERY_FAILED", "ContainerExited");
    for tool in ["app_releases", "app_status", "get_logs", "troubleshoot_deployment_orchestrated"] {
        assert!(!client.read(tool, app.clone()).to_string().contains("hunter2"), "{tool}");
    }

    for (size, candidates, is_ready) in [("docker-nano", 1, true), ("docker-medium", 2, false), ("huge", 0, false)] {
        let readiness = client.read("check_deployment_readiness", json!({"size": size}));
        assert!(readiness["sku_candidates"].as_array().unwrap().len() == candidates && readiness["ready"] == is_ready);
    }
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn an_app_is_updated_restarted_rolled_back_and_restored_each_after_a_yes() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    for image in ["nginx:1.27", "nginx:1.28"] {
        user.sandbox().publish_image(image, purser_sandbox::NewImage::default().volume("/data")).unwrap();
    }
    let version = |image| json!({"spec": {"image": image, "port": 80}, "size": "vault-small", "name": "blog"});
    let runs = |index: usize, image| {
        String::from_utf8_lossy(user.ledger().leases[index].running.as_ref().unwrap()).contains(image)
    };
    let app = json!({"lease_uuid": "blog"});
    client.deploy("up", &version("nginx:1.27")).done();
    assert_eq!(client.read("up", version("nginx:1.27"))["action"], "unchanged");
    // With the image check off, a change of image may leave data behind.
    let (plan, yes) =
        (json!({"verdict": "confirm", "accept_risks": "yes"}), json!({"verdict": "yes", "accept_risks": "yes"}));
    assert_eq!(client.call("up", &version("nginx:1.28"), [plan, yes.clone()]).done()["action"], "updated");
    for tool in ["restart_app", "rollback_app"] {
        client.call(tool, &app, [verdict("no")]).fails("OPERATION_CANCELLED", "declined");
    }
    assert_eq!(client.read("app_releases", app.clone())["release_count"], 2);
    assert_eq!(client.call("restart_app", &app, [verdict("yes")]).done()["release"], 3);
    assert!(runs(0, "nginx:1.28"));
    client.call("rollback_app", &app, [yes.clone()]).done();
    assert!(runs(0, "nginx:1.27"));

    let closed = client.call("close_lease_orchestrated", &app, [yes.clone()]).done()["leaseUuid"].take();
    let restored = client.call("restore_app", &json!({"source_lease_uuid": "blog"}), [yes]).done();
    assert_eq!(
        [&restored["source_lease_uuid"], &restored["lease_uuid"]],
        [&closed, &json!(user.ledger().leases[1].uuid)]
    );
    assert!(runs(1, "nginx:1.27"));
}
