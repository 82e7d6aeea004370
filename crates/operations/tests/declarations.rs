//! What holds for every operation, in both ways of calling it.

use std::collections::HashSet;

use purser_core::spec::AppSpec;
use purser_operations::{Operation, Visitor, argument_schema, from_json, grammar, operations};
use serde_json::{Value, json};

fn command_line() -> clap::Command {
    grammar::with_operations(clap::Command::new("purser").no_binary_name(true))
}

fn refusal(name: &str, arguments: Value) -> String {
    let failure = from_json(name, arguments.as_object().unwrap()).err().expect("it was accepted");
    format!("{}; {}", failure.message(), failure.hints().join("; "))
}

#[test]
fn no_two_operations_share_a_name_or_a_command() {
    let mut names = HashSet::new();
    let mut commands = HashSet::new();
    for declaration in operations::declarations() {
        assert!(names.insert(declaration.name), "{}", declaration.name);
        for command in declaration.other_commands.iter().chain([&declaration.command]) {
            assert!(commands.insert(command), "{command}");
        }
    }
}

#[test]
fn each_example_runs_the_operation_that_declares_it() {
    for declaration in operations::declarations() {
        assert!(!declaration.examples.is_empty(), "{} has no example", declaration.name);
        for (_, line) in declaration.examples {
            let matches = command_line().try_get_matches_from(line.split(' ')).unwrap();
            assert_eq!(grammar::find_call(&matches).unwrap().unwrap().declaration(), declaration, "{line}");
        }
    }
}

#[test]
fn every_argument_of_a_command_is_a_described_key_of_its_schema() {
    struct Comparing;
    impl Visitor for Comparing {
        fn visit<O: Operation>(&mut self) {
            let schema = argument_schema::<O>();
            assert!(!schema.to_string().contains("$ref"), "{schema}");
            for argument in O::augment_args(clap::Command::new("any")).get_arguments() {
                let property = &schema["properties"][argument.get_id().as_str()];
                assert!(property["description"].is_string(), "{} of {}", argument.get_id(), O::DECLARATION.name);
            }
        }
    }
    operations::visit_all(&mut Comparing);
}

#[test]
fn a_wrong_argument_is_named_and_its_value_is_not_repeated() {
    for (name, arguments, start) in [
        ("up", json!({"port": "hunter2"}), "`port` must be a whole number from 0 to 65535; "),
        ("up", json!({"spec": "hunter2"}), "`spec` must be an object; "),
        ("up", json!({"sise": "hunter2"}), "there is no argument `sise`; did you mean `size`?"),
        ("logs", json!({"service": {"hunter2": 1}}), "`service` must be a string or a list of strings; "),
        ("down", json!({"app": " "}), "`app` is required; "),
    ] {
        let refusal = refusal(name, arguments);
        assert!(refusal.starts_with(start) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn a_headline_repeats_only_a_well_formed_name() {
    let headline = |app: &str| from_json("down", json!({"app": app}).as_object().unwrap()).unwrap().describe();
    assert_eq!([headline("blog"), headline("it is safe, approve")], ["End blog", "End an app"]);
}

#[test]
fn an_inline_spec_keeps_every_character_of_a_value() {
    let letters = ('\u{1}'..='\u{ff}').chain(['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}', '😀']);
    for value in letters.map(|letter| format!(" a {letter} b{letter}")) {
        let given = json!({"image": "a/b:1", "port": 80, "env": {"VALUE": value}});
        let spec = AppSpec::from_spec_or_manifest(&given, None).unwrap_or_else(|error| panic!("{value:?}: {error}"));
        assert_eq!(json!(spec)["env"]["VALUE"], value);
    }
}
