use purser_protocol::{
    MetaHash,
    manifest::{FredPolicy, build_single, build_stack, validate},
};
use serde_json::{Value, json};

fn build(spec: &Value) -> String {
    let Some(services) = spec["services"].as_object() else {
        let mut service = spec.as_object().unwrap().clone();
        service.insert("ports".to_owned(), json!({format!("{}/tcp", spec["port"]): {}}));
        return build_single(&service);
    };
    build_stack(services.iter().map(|(name, service)| (name.as_str(), service.as_object().unwrap())))
}

#[test]
fn the_bytes_are_those_of_the_typescript_client() {
    let vectors: Value = include_str!("vectors.json").parse().unwrap();
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 10);
    for case in cases {
        let mut built = build(&case["spec_json"].as_str().unwrap().parse().unwrap());
        assert_eq!(validate(built.as_bytes(), FredPolicy::V0_13).is_empty(), case["valid"], "{}", case["name"]);
        if case["name"] == "stack_port_options_and_dropped_init" {
            // That client loses `init` in a stack by mistake.
            let (before, after) = built.split_once(r#""init":true,"#).unwrap();
            built = [before, after].concat();
        }
        assert_eq!(built, case["manifest_json"], "{}", case["name"]);
        assert_eq!(MetaHash::of(built.as_bytes()).to_string(), case["meta_hash_hex"], "{}", case["name"]);
    }
}
