use purser_protocol::manifest::{Format, FredPolicy, Manifest, label, read_as_fred, validate};

fn read(text: &str) -> Manifest {
    read_as_fred(text.as_bytes(), FredPolicy::V0_13).unwrap()
}

#[test]
fn fred_takes_any_case_and_repeats_which_the_client_refuses() {
    let text = r#"{"IMAGE":"a","image":"b","env":{"A":"1"},"env":{"B":"secret"},"Args":["x"]}"#;
    let manifest = read(text);
    let service = manifest.service("app").unwrap();
    assert_eq!((manifest.format, service.image.as_str(), service.env.len()), (Format::Single, "b", 2));
    assert_eq!(service.args, ["x"]);
    assert!(!format!("{manifest:?}").contains("secret"));

    let paths: Vec<_> = validate(text.as_bytes(), FredPolicy::V0_13).into_iter().map(|problem| problem.path).collect();
    assert_eq!(paths, ["env", "IMAGE", "Args"]);
    assert!(read_as_fred(br#"{"Services":{"a":{"image":"a"}}}"#, FredPolicy::V0_13).is_err());
}

#[test]
fn https_goes_to_the_marked_port_then_80_then_8080_then_the_lowest() {
    for (ports, routed) in [
        (r#""80/tcp":{},"9000/tcp":{"ingress":true}"#, Some(9000)),
        (r#""22/tcp":{},"8080/tcp":{},"080/TCP":{}"#, Some(80)),
        (r#""22/tcp":{},"80/udp":{},"8080/tcp":{}"#, Some(8080)),
        (r#""9000/tcp":{},"443/tcp":{}"#, Some(443)),
        (r#""53/udp":{}"#, None),
    ] {
        let manifest = read(&format!(r#"{{"image":"a","ports":{{{ports}}}}}"#));
        assert_eq!(manifest.services[0].ingress_port().map(|port| port.number), routed, "{ports}");
    }
}

#[test]
fn items_must_match_services_by_name() {
    let single = read(r#"{"image":"a"}"#);
    let stack = read(r#"{"services":{"web":{"image":"a"},"db":{"image":"b"}}}"#);
    assert_eq!(single.check_items([("", 1)]), []);
    assert_eq!(single.check_items([("app", 1024)]), []);
    assert_eq!(stack.check_items([("db", 1), ("web", 2)]), []);
    assert_eq!(single.check_items([("", 1), ("", 1)]).len(), 1);
    assert_eq!(single.check_items([("", 1025)]).len(), 1);
    let paths: Vec<_> =
        stack.check_items([("web", 1), ("storage", 1)]).into_iter().map(|problem| problem.path).collect();
    assert_eq!(paths, ["services.storage", "services.db"]);
}

#[test]
fn a_label_is_found_in_an_invalid_manifest() {
    assert_eq!(label(br#"{"services":{"A":null,"b":{"labels":{"k":"v"},"x":1}}}"#, "k").as_deref(), Some("v"));
    assert_eq!(label(br#"{"labels":{"k":"v"}}"#, "k").as_deref(), Some("v"));
    assert_eq!(label(br#"{"labels":{"k":"v"}}"#, "other"), None);
    assert_eq!(label(b"not json", "k"), None);
}
