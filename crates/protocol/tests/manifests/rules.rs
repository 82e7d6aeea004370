use purser_protocol::manifest::{FredPolicy, MAX_BYTES, read_as_fred, validate};
use serde_json::{Map, Value, json};

fn problems(manifest: impl ToString) -> Vec<String> {
    validate(manifest.to_string().as_bytes(), FredPolicy::V0_13).iter().map(ToString::to_string).collect()
}

#[test]
fn every_case_gets_its_verdict_under_both_policies() {
    let cases: Vec<Value> = include_str!("manifests.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(cases.len(), 88);
    for case in cases {
        let bytes = case["manifest"].to_string().into_bytes();
        for policy in [FredPolicy::V0_13, FredPolicy::Pr240] {
            let accepted = case[policy.as_str()] == "accept";
            let problems = validate(&bytes, policy);
            // Each refused case has one fault, so more would be an echo of it.
            assert_eq!(problems.len(), usize::from(!accepted), "{} under {policy}: {problems:?}", case["name"]);
            assert_eq!(read_as_fred(&bytes, policy).is_ok(), accepted, "{} under {policy}", case["name"]);
        }
    }
}

#[test]
fn all_problems_come_at_once_with_their_paths() {
    let web = json!({
        "image": "Web",
        "comand": ["run"],
        "env": {"PATH": 7},
        "tmpfs": ["/a", "/run"],
        "depends_on": {"dbb": {"condition": "service_started"}},
    });
    assert_eq!(
        problems(json!({"services": {"web": web, "db": {"image": 5}}})),
        [
            "services.web.comand: unknown key; did you mean `command`?",
            "services.web.env.PATH: must be a string; put the value in quotes",
            "services.db.image: must be a string; put the value in quotes",
            "services.web.image: an image's name must be in lower case",
            "services.web.env.PATH: providers reserve PATH, in any case; set it in the image or in `command`",
            "services.web.tmpfs[1]: the provider mounts /tmp and /run already; remove this",
            "services.web.depends_on.dbb: there is no such service; did you mean `db`?",
        ]
    );
}

#[test]
fn messages_hold_no_values_and_no_control_characters() {
    let env = json!({"LD_X": "hunter2", "A=hunter2": "", "B": ["hunter2"]});
    let text = problems(json!({"image": "me:hunter2@host/a", "env": env, "labels": {"fred.\u{1b}[2J\n": "hunter2"}}));
    assert_eq!(text.len(), 5, "{text:?}");
    assert!(!text.concat().contains("hunter2") && !text.concat().contains(char::is_control), "{text:?}");
}

fn chain(links: usize, closed: bool) -> Value {
    let service = |i: usize| {
        let next = if i < links { Some(i + 1) } else { closed.then_some(1) };
        let depends_on: Map<_, _> =
            next.map(|n| (format!("s{n}"), json!({"condition": "service_started"}))).into_iter().collect();
        (format!("s{i}"), json!({"image": "a", "depends_on": depends_on}))
    };
    json!({"services": (0..=links).map(service).collect::<Map<_, _>>()})
}

#[test]
fn long_chains_and_cycles_are_named_once() {
    assert_eq!(
        problems(chain(11, false)),
        ["services.s0.depends_on: starts a chain of more than 10 dependencies; shorten it"]
    );
    assert_eq!(problems(chain(10_000, false)).len(), 1);
    assert_eq!(
        problems(chain(2, true)),
        ["services.s1.depends_on: these wait for each other: s1 -> s2 -> s1; remove one link"]
    );
}

#[test]
fn what_is_not_one_small_json_document_is_refused() {
    for (text, reason) in [
        (String::new(), "not valid JSON"),
        (r#"{"image":"a"} x"#.to_owned(), "trailing characters"),
        ("\u{feff}{\"image\":\"a\"}".to_owned(), "byte order mark"),
        ("[".repeat(100_000), "recursion limit"),
        (" ".repeat(MAX_BYTES + 1), "at most 1048576"),
        (r#"{"image":"a","health_check":{"test":["NONE"],"retries":1.0}}"#.to_owned(), "whole number"),
        (r#"{"image":"a","health_check":{"test":["NONE"],"timeout":null}}"#.to_owned(), "must be a duration"),
    ] {
        let found = problems(text);
        assert!(found.len() == 1 && found[0].contains(reason), "{found:?}");
    }
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let found = problems(json!({"image": "a", "args": vec![0; 5000]}));
    assert_eq!((found.len(), found[200].as_str()), (201, "there are more problems; fix these and check again"));
}
