//! The tools do what the operations do in a terminal.

use serde_json::{Value, json};

use super::client::{Client, OLDER, spec, verdict};
use crate::user::User;

fn sku_id(client: &mut Client, name: &str) -> Value {
    let skus = client.read("get_skus", json!({}))["skus"].take();
    skus.as_array().unwrap().iter().find(|sku| sku["name"] == name).unwrap()["uuid"].clone()
}

#[test]
fn a_size_may_be_a_sku_id_and_takes_the_place_of_a_specs_own() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let nano = sku_id(&mut client, "docker-nano");
    let small = sku_id(&mut client, "docker-small");
    let spec = json!({"image": "nginx:1.27", "port": 80, "size": "docker-nano", "skuUuid": nano});
    for size in [json!("docker-small"), small] {
        assert_eq!(client.read("plan", json!({"spec": spec, "size": size}))["services"][0]["size"], "docker-small");
    }
}

#[test]
fn several_compose_files_are_put_over_each_other() {
    let user = User::new();
    user.write("a.yaml", "name: shop\nservices: {web: {image: 'nginx:1.27', ports: ['80:80']}}");
    user.write("b.yaml", "services: {web: {image: 'nginx:1.28'}}");
    let arguments = json!({"files": ["a.yaml", "b.yaml"]});
    let mut client = Client::start(&user, OLDER);
    let plan = client.read("plan", arguments.clone());
    assert_eq!([&plan["name"], &plan["services"][0]["image"]], ["shop", "nginx:1.28"]);
    let form = client.begin("up", &arguments).asks(&["verdict"], "+ web  image  nginx:1.28");
    form.asks(&["verdict"], "read from a.yaml, b.yaml");
}

#[test]
fn a_domain_comes_with_its_dns_record_and_an_ended_app_is_listed_only_with_all() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let app = client.deploy("up", &spec()).done();
    assert_eq!(client.read("web_address", json!({"app": "nginx"}))["url"], app["urls"][0]);
    let change = json!({"action": "set", "lease_uuid": "nginx", "fqdn": "www.example.com"});
    let claim = client.call("manage_domain_orchestrated", &change, [verdict("yes")]).done();
    assert!(claim["dns"][0].as_str().unwrap().contains("CNAME"), "{claim}");

    client.call("close_lease_orchestrated", &json!({"lease_uuid": "nginx"}), [verdict("yes")]).done();
    assert_eq!(client.read("list_apps", json!({})), json!({"apps": []}));
    assert_eq!(client.read("list_apps", json!({"all": true}))["apps"], user.json("ls --all"));
    assert_eq!(client.read("history", json!({}))["history"], user.json("history"));
}

#[test]
fn a_hint_names_the_tool_and_the_argument_to_call() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    client.begin("plan", &json!({"image": "nginx:1.27"})).fails("INVALID_CONFIG", "pass `port`");
    let huge = json!({"image": "nginx:1.27", "port": 80, "size": "huge"});
    client.begin("plan", &huge).fails("QUERY_FAILED", "`browse_catalog` lists the sizes, and `size` picks one");
    client.begin("deploy_app_orchestrated", &json!({"spec": huge})).fails("QUERY_FAILED", "`spec.size` picks one");
    client.begin("doctor", &json!({})).fails("INVALID_CONFIG", "did you mean `troubleshoot_deployment_orchestrated`");
    client.begin("restore_app", &json!({"source_lease_uuid": "blog"})).fails("INVALID_CONFIG", "`list_apps(all=true)`");

    client.deploy("up", &spec()).done();
    client.call("close_lease_orchestrated", &json!({"lease_uuid": "nginx"}), [verdict("yes")]).done();
    let hint = "`troubleshoot_deployment_orchestrated(lease_uuid=nginx)`";
    client.begin("web_address", &json!({"app": "nginx"})).fails("QUERY_FAILED", hint);
}

#[test]
fn the_argument_that_gemini_adds_is_no_slip() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    assert_eq!(client.read("resume", json!({"wait_for_previous": true})), json!({"operations": []}));
    client.begin("resume", &json!({"wait": "1m"})).fails("INVALID_CONFIG", "did you mean `wait_time`");
}

#[test]
fn every_schema_is_an_object_with_no_reference() {
    let user = User::new();
    let tools = Client::start(&user, OLDER).ask("tools/list", json!({}))["tools"].take();
    assert!(!tools.to_string().contains("$ref"));
    for tool in tools.as_array().unwrap() {
        assert_eq!([&tool["inputSchema"]["type"], &tool["outputSchema"]["type"]], ["object"; 2], "{tool}");
        assert!(!tool["outputSchema"]["properties"].as_object().unwrap().is_empty(), "{tool}");
        for argument in tool["inputSchema"]["properties"].as_object().unwrap().values() {
            assert!(argument["description"].is_string(), "{tool}");
        }
    }
}
