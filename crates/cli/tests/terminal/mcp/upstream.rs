//! The tools that carry upstream's names give upstream's shapes and codes.

use std::time::Duration;

use purser_sandbox::{MFX, NewImage, PWR};
use serde_json::{Value, json};

use super::client::{Client, OLDER, spec, verdict};
use crate::user::{Node, User};

#[track_caller]
fn has_keys(object: &Value, keys: &str) {
    let missing: Vec<_> = keys.split(' ').filter(|key| object[key].is_null()).collect();
    assert!(missing.is_empty(), "{missing:?} in {object:#}");
}

fn running(user: &User) -> Value {
    serde_json::from_slice(user.ledger().leases[0].running.as_ref().unwrap()).unwrap()
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn the_four_changing_tools_ask_first_and_keep_their_shapes() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let mut flat = spec()["spec"].take();
    flat["custom_domain"] = "www.example.com".into();
    client.call("deploy_app", &flat, [verdict("cancel")]).fails("OPERATION_CANCELLED", "declined");
    let app = client.deploy("deploy_app", &flat).done();
    has_keys(&app, "provider_uuid url connection");
    assert_eq!([&app["state"], &app["custom_domain"]], [&json!(2), &json!("www.example.com")]);
    assert!(app["provider_url"].as_str().unwrap().starts_with("http"), "{app}");
    let lease = &app["lease_uuid"];

    let existing = running(&user).to_string();
    let manifest = json!({"image": "nginx:1.28", "env": {"MODE": "live"}}).to_string();
    let update = json!({"lease_uuid": lease, "manifest": manifest, "existing_manifest": existing});
    let form = client.begin("update_app", &update).asks(&["verdict"], "nginx:1.28");
    client.answer(&form, verdict("no")).fails("OPERATION_CANCELLED", "declined");
    assert_eq!(running(&user)["image"], "nginx:1.27");
    assert_eq!(
        client.call("update_app", &update, [verdict("yes")]).done(),
        json!({"lease_uuid": lease, "status": "ready"})
    );
    let now = running(&user);
    assert_eq!([&now["image"], &now["env"]], [&json!("nginx:1.28"), &json!({"GREETING": "hunter2", "MODE": "live"})]);
    assert!(now["ports"]["80/tcp"].is_object(), "{now}");

    for ambiguous in
        [json!({"lease_uuid": lease}), json!({"lease_uuid": lease, "clear": true, "custom_domain": "a.example"})]
    {
        client.begin("set_item_custom_domain", &ambiguous).fails("INVALID_CONFIG", "either");
    }
    for (arguments, domain) in [
        (json!({"lease_uuid": lease, "custom_domain": "Blog.example.com"}), "blog.example.com"),
        (json!({"lease_uuid": lease, "clear": true}), ""),
    ] {
        let set = client.call("set_item_custom_domain", &arguments, [verdict("yes")]).done();
        assert_eq!([&set["custom_domain"], &set["service_name"]], [domain, ""]);
        assert_eq!(set["transactionHash"], json!(user.ledger().transactions.last().unwrap().hash));
    }

    let named = json!({"lease_uuid": lease});
    let closed = client.call("close_lease", &named, [verdict("yes")]).done();
    let hash = json!(user.ledger().transactions.last().unwrap().hash);
    let mut expected = json!({"lease_uuid": lease, "outcome": "already_inactive", "lease_state": "LEASE_STATE_CLOSED"});
    assert_eq!(client.read("close_lease", named), expected);
    let sent = json!({"outcome": "stopped", "transactionHash": hash, "code": 0, "confirmed": true});
    expected.as_object_mut().unwrap().extend(sent.as_object().unwrap().clone());
    assert_eq!(closed, expected);
    client.begin("restore_app", &json!({"source_lease_uuid": lease})).fails("RESTORE_NOT_RETAINED", "no retained");
}

#[test]
fn update_app_keeps_an_apps_name_and_never_loses_its_secrets_or_its_data_unasked() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    client.deploy("up", &spec()).done();
    let update = |app, manifest: Value| json!({"lease_uuid": app, "manifest": manifest.to_string()});
    for (manifest, complaint) in [
        (json!({"image": "nginx:1.28", "prots": {}}), "prots"),
        (json!({"services": {"other": {"image": "nginx:1.28"}}}), "services are fixed"),
        (json!({"image": "nginx:1.28", "env": {"PURSER_LAUNCHED": "{}"}}), "reserved"),
    ] {
        client.begin("update_app", &update("nginx", manifest)).fails("INVALID_CONFIG", complaint);
    }
    let renaming = json!({"image": "nginx:1.28", "labels": {"purser.app": "other"}});
    client.call("update_app", &update("nginx", renaming), [verdict("yes")]).done();
    assert_eq!(running(&user)["labels"]["purser.app"], "nginx");

    let compose = "name: shop\nx-purser: {secrets: {KEY: generate}}\nservices:\n  web:\n    image: nginx:1.27\n    \
        ports: ['80:80']\n    environment: {KEY: '${KEY}'}\n";
    user.write("compose.yaml", compose);
    user.json("up --yes");
    let bare = json!({"services": {"web": {"image": "nginx:1.28"}}});
    client.begin("update_app", &update("shop", bare)).fails("INVALID_CONFIG", "would lose");

    user.sandbox().publish_image("example/store:1", NewImage::default().volume("/data")).unwrap();
    user.json("up --yes --image example/store:1 --port 80 --size vault-small");
    let form = client.begin("update_app", &update("store", json!({"image": "example/store:2"})));
    form.asks(&["verdict", "accept_risks"], "data-loss");
}

#[test]
fn the_reading_tools_have_upstreams_fields_and_codes() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let catalog = client.read("browse_catalog", json!({}));
    assert_eq!(catalog["skus"][0]["unit"], PWR);
    has_keys(&catalog["providers"][0], "uuid address apiUrl active healthy health_status providerUuid");
    let sku = client.read("get_skus", json!({}))["skus"][0].take();
    assert!(sku["unit"] == 1 && sku["basePrice"]["denom"] == PWR && sku["metaHash"].is_object(), "{sku}");
    has_keys(&client.read("get_providers", json!({}))["providers"][0], "uuid address payoutAddress metaHash apiUrl");

    let yes = json!({"verdict": "yes", "buy_credit": "yes"});
    let bought = client.call("fund_credit", &json!({"amount": "1PWR"}), [yes]).done();
    has_keys(
        &bought,
        "module subcommand transactionHash code height confirmed confirmationHeight sender tenant amount",
    );
    let gas = |key: &str| bought[key].as_str().unwrap().parse::<u64>().unwrap();
    assert!(0 < gas("gasUsed") && gas("gasUsed") <= gas("gasWanted"));
    assert!(bought["events"].as_array().unwrap().iter().any(|event| event["type"] == "credit_funded"), "{bought}");
    assert_eq!(client.read("get_account_info", json!({})), json!({"address": bought["sender"]}));

    let mut with_domain = spec();
    with_domain["spec"]["customDomain"] = "www.example.com".into();
    let app = json!({"lease_uuid": client.deploy("up", &with_domain).done()["leaseUuid"]});
    let status = client.read("app_status", app.clone());
    for view in [&status["fredStatus"], &client.read("wait_for_app_ready", app)["status"]] {
        has_keys(view, "lease_uuid tenant provider_uuid meta_hash_hex payload_received provisioning_started");
        assert!(view["state"] == 2 && view["requires_payload"] == true, "{view}");
    }
    assert_eq!(status["chainState"]["items"][0]["serviceName"], "");
    let instance = &status["connection"]["services"]["app"]["instances"][0];
    has_keys(instance, "image container_id fqdn");
    has_keys(&instance["ports"]["80/tcp"], "host_ip host_port");
    has_keys(&status["connection"], "fqdn");
    for tool in ["credit_balance", "check_deployment_readiness"] {
        let credits = client.read(tool, json!({}))["credits"].take();
        assert_eq!([&credits["active_leases"], &credits["pending_leases"]], ["1", "0"]);
    }

    let lease = client.read("lease_by_custom_domain", json!({"custom_domain": "www.example.com"}))["lease"].take();
    has_keys(&lease, "lastSettledAt acknowledgedAt rejectionReason closureReason minLeaseDurationAtCreation");
    assert_eq!(lease["metaHash"].as_object().unwrap().len(), 32);
    client.begin("lease_by_custom_domain", &json!({"custom_domain": "free.example.com"})).fails("NOT_FOUND", "free");
    for tool in ["credit_balance", "leases_by_tenant", "fund_credit"] {
        client.begin(tool, &json!({"tenant": "me", "amount": "1PWR"})).fails("INVALID_ADDRESS", "`tenant` must be");
    }
}

#[test]
fn a_retained_lease_has_its_items_and_the_providers_hint() {
    let node = Node::start(Duration::ZERO, "--stop-time 0s");
    node.sandbox.publish_image("example/store:1", NewImage::default().volume("/data")).unwrap();
    let user = node.user();
    let lease = user.json("up --yes --image example/store:1 --port 80 --size vault-small")["leaseUuid"].take();
    user.json("down store --yes --accept-risk data-loss");
    let status = Client::start(&user, OLDER).read("app_status", json!({"lease_uuid": lease}));
    has_keys(&status["fredStatus"], "retained_until restore_hint");
    has_keys(&status["fredStatus"]["items"][0], "sku quantity");
}

#[test]
fn the_faucet_needs_no_form_and_a_served_sandbox_has_what_upstream_needs() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("PURSER_FAUCET_URL", "");
    let mut client = Client::capable(&user, OLDER, json!({}));
    let mut ask = |arguments| client.read("request_faucet", arguments)["results"].take();
    assert_eq!(ask(json!({"denom": MFX})), json!([{"denom": MFX, "success": true}]));
    assert_eq!(ask(json!({"denom": "ugold"}))[0]["success"], false);
    let both = ask(json!({}));
    assert_eq!(both[0], json!({"denom": PWR, "success": true}));
    assert!(both[1]["denom"] == MFX && both[1]["error"].as_str().unwrap().contains("recently"), "{both}");

    let command = user.command("credit");
    let is_set = |name: &str| command.get_envs().any(|(key, _)| key == name);
    assert!(
        ["COSMOS_GAS_PRICE", "MANIFEST_FRED_FETCH_GUARDED", "MANIFEST_AGENT_FETCH_GUARDED"].into_iter().all(is_set)
    );
    user.run("credit").exits(0).hides("guard is off");
    user.set("PURSER_ALLOW_LOOPBACK", "");
    user.run("credit").exits(0).says("guard is off");
}
