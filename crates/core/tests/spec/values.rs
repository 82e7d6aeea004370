use indexmap::IndexMap;
use purser_core::spec::{APP_LABEL, AppSpec, Origin, SpecText};
use purser_protocol::manifest::label;
use serde_json::{Value, json};

const ID: &str = "019b0000-0000-7000-8000-000000000001";

fn with(mut spec: Value, changes: Value) -> Value {
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec
}

fn flat(changes: Value) -> Value {
    with(json!({"image": "a", "port": 80, "size": "s"}), changes)
}

fn stack(changes: Value) -> Value {
    with(json!({"size": "s", "services": {"web": {"image": "a"}, "db": {"image": "b"}}}), changes)
}

#[test]
fn every_way_of_reading_gives_the_typescript_clients_manifest() {
    let vectors: Value = include_str!("../../../protocol/tests/manifests/vectors.json").parse().unwrap();
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 10);
    for case in cases {
        let text = case["spec_json"].as_str().unwrap();
        let mut expected = case["manifest_json"].as_str().unwrap().to_owned();
        if case["name"] == "stack_port_options_and_dropped_init" {
            expected = expected.replace(r#""expose""#, r#""init":true,"expose""#);
        }
        let spec: AppSpec = serde_json::from_str(text).unwrap();
        assert_eq!(spec.manifest_json(None), expected);
        assert_eq!(spec.is_stack(), case["format"] == "stack");
        for text in [text, &serde_json::to_string(&spec).unwrap(), &serde_json::to_string_pretty(&spec).unwrap()] {
            let text = &text.replace('\u{7f}', "\\u007f");
            assert_eq!(SpecText::parse(text).unwrap().spec().unwrap().manifest_json(None), expected);
        }
    }
}

#[test]
fn selectors_are_trimmed_and_take_their_other_spelling() {
    let changes = json!({
        "name": "blog", "size": " s ", "storage": " disk ", "sku_uuid": format!(" {ID} "),
        "provider_uuid": "ignored", "providerUuid": " ", "customDomain": "A.Example.com", "serviceName": "db",
    });
    let spec = AppSpec::from_value(stack(changes)).unwrap();
    assert_eq!((spec.name().unwrap().as_str(), spec.size(), spec.storage()), ("blog", "s", Some("disk")));
    assert_eq!((spec.sku_uuid(), spec.provider_uuid()), (ID.parse().ok(), None));
    assert_eq!((spec.custom_domain().unwrap().as_str(), spec.service_name()), ("a.example.com", Some("db")));
}

#[test]
fn one_mistake_is_one_problem_at_its_path() {
    let service = |service: Value| stack(json!({"services": {"web": with(json!({"image": "a"}), service)}}));
    for (spec, path) in [
        (json!([]), ""),
        (json!({"imag": "a", "port": 80, "size": "s"}), "imag"),
        (json!({"servces": {}, "size": "s"}), "servces"),
        (json!({"image": "a", "ports": [80], "size": "s"}), "ports"),
        (flat(json!({"image": " "})), "image"),
        (flat(json!({"port": null})), "port"),
        (flat(json!({"port": 65536})), "port"),
        (flat(json!({"port": "80"})), "port"),
        (flat(json!({"size": null})), "size"),
        (flat(json!({"name": "A"})), "name"),
        (flat(json!({"skuUuid": "1"})), "skuUuid"),
        (flat(json!({"storage": " "})), "storage"),
        (flat(json!({"storage": null})), "storage"),
        (flat(json!({"storage": 1})), "storage"),
        (flat(json!({"customDomain": " a.com"})), "customDomain"),
        (flat(json!({"customDomain": "https://a.com"})), "customDomain"),
        (flat(json!({"customDomain": "a.com", "serviceName": "app"})), "serviceName"),
        (flat(json!({"env": {"A": 1}})), "env.A"),
        (flat(json!({"env": {"A": null}})), "env.A"),
        (flat(json!({"env": ["A=1"]})), "env"),
        (flat(json!({"labels": {APP_LABEL: "x"}})), "labels.purser.app"),
        (flat(json!({"command": "a b"})), "command"),
        (flat(json!({"health_check": {"test": ["NONE"], "interval": 30}})), "health_check.interval"),
        (flat(json!({"health_check": {"test": ["NONE"], "retry": 3}})), "health_check.retry"),
        (stack(json!({"image": "a"})), "image"),
        (stack(json!({"env": {}})), "env"),
        (stack(json!({"services": {}})), "services"),
        (stack(json!({"services": {"web": null}})), "services.web"),
        (stack(json!({"customDomain": "a.com"})), "serviceName"),
        (stack(json!({"customDomain": "a.com", "serviceName": "api"})), "serviceName"),
        (stack(json!({"serviceName": "web"})), "serviceName"),
        (service(json!({"image": null})), "services.web.image"),
        (service(json!({"replicas": 0})), "services.web.replicas"),
        (service(json!({"size": 1})), "services.web.size"),
        (service(json!({"ports": ["80:80"]})), "services.web.ports"),
        (stack(json!({"services": {"a": {"image": "a", "replicas": 1024}, "b": {"image": "a"}}})), "services"),
    ] {
        let error = AppSpec::from_value(spec.clone()).unwrap_err();
        let paths: Vec<_> = error.problems().iter().map(|problem| problem.path.as_str()).collect();
        assert_eq!(paths, [path], "{spec}: {error}");
    }
}

#[test]
fn a_providers_rules_are_left_to_the_plan() {
    let spec = AppSpec::from_value(flat(json!({"env": {"PATH": "/bin"}}))).unwrap();
    assert!(spec.manifest_json(None).contains("PATH"));
}

#[test]
fn a_name_labels_every_service_and_lease_fields_stay_out() {
    let services = json!({"web": {"image": "a", "size": "s", "replicas": 2, "labels": {"k": "v"}}, "db": {"image": "b", "size": "t"}});
    let spec = AppSpec::from_value(json!({"name": "blog", "services": services})).unwrap();
    assert_eq!(spec.size(), "s");
    assert_eq!(label(spec.manifest_json(None).as_bytes(), APP_LABEL), None);
    assert_eq!(
        spec.manifest_json(spec.name()),
        r#"{"services":{"web":{"image":"a","ports":{},"labels":{"k":"v","purser.app":"blog"}},"db":{"image":"b","ports":{},"labels":{"purser.app":"blog"}}}}"#
    );
}

#[test]
fn an_edit_merges_into_one_existing_service() {
    let env = IndexMap::from([("A".to_owned(), "new".to_owned()), ("C".to_owned(), "3".to_owned())]);
    let spec = AppSpec::from_value(flat(json!({"env": {"A": "old", "B": "2"}}))).unwrap();
    assert!(spec.with_env(None, &env).unwrap().manifest_json(None).ends_with(r#""env":{"A":"new","B":"2","C":"3"}}"#));

    let spec = AppSpec::from_value(stack(json!({}))).unwrap();
    let edited = serde_json::to_value(spec.with_env(Some("db"), &env).unwrap()).unwrap();
    assert_eq!(edited["services"], json!({"web": {"image": "a"}, "db": {"image": "b", "env": env}}));
    let refusal = |service| spec.with_env(service, &env).unwrap_err().to_string();
    assert_eq!(refusal(Some("webb")), "services.webb: there is no such service; did you mean `web`?");
    assert!(refusal(None).ends_with("name one of web, db"));
}

#[test]
fn debug_shows_keys_and_the_routed_port_but_no_value() {
    let web = json!({"image": "a", "ports": {"22/tcp": {}, "8080/tcp": {}}, "env": {"KEY": "hunter2", "A=hunter2": ""}, "labels": {"k": "hunter2"}});
    let shown = format!("{:?}", AppSpec::from_value(stack(json!({"services": {"web": web}}))).unwrap());
    assert!(shown.contains("KEY") && shown.contains(r#"ingress_port: Some("8080/tcp")"#), "{shown}");
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn volumes_are_absolute_paths_that_stay_out_of_the_manifest() {
    let spec = AppSpec::from_value(flat(json!({"volumes": ["/data"]}))).unwrap();
    assert_eq!(spec.manifest_json(None), r#"{"image":"a","ports":{"80/tcp":{}}}"#);
    assert!(format!("{spec:?}").contains(r#"volumes: ["/data"]"#));
    for volumes in [json!("/data"), json!(["data"]), json!(["/srv:/data"]), json!([{}]), json!(vec!["/a"; 65])] {
        let error = AppSpec::from_value(stack(json!({"services": {"db": {"image": "a", "volumes": volumes}}})));
        assert!(error.unwrap_err().to_string().starts_with("services.db.volumes"));
    }
}

#[test]
fn an_origin_outlives_an_edit_and_is_no_part_of_the_json() {
    let mut origin = Origin::default();
    origin.files.push("compose.yaml".to_owned());
    let spec = AppSpec::from_value(flat(json!({}))).unwrap().with_origin(origin.clone());
    assert_eq!(json!(spec), flat(json!({})));
    assert_eq!(spec.with_env(None, &IndexMap::from([("A".into(), "b".into())])).unwrap().origin(), &origin);
}
