//! The lists in the manual that are generated from the code. `INSTA_UPDATE=always` rewrites them, as it does snapshots.

use std::{env, fs, path::Path};

use purser_core::{RiskKind, WatchEventKind};
use schemars::{JsonSchema, schema_for};

use crate::command_line;

/// Compares `list` with what a page has between `<!--generated:NAME-->` and `<!--end-->`.
#[track_caller]
fn assert_is_current(page: &str, name: &str, list: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let text = fs::read_to_string(&path).unwrap();
    let opening = format!("<!--generated:{name}-->\n");
    let (before, rest) = text.split_once(&opening).expect("the page lacks the list's opening");
    let (shown, after) = rest.split_once("<!--end-->").expect("the page lacks the list's end");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(path, format!("{before}{opening}{list}<!--end-->{after}")).unwrap();
    } else {
        assert_eq!(shown, list, "docs/{page} is stale; run this test with INSTA_UPDATE=always");
    }
}

fn flags_of(command: &clap::Command) -> Vec<String> {
    let shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
    shown.filter_map(clap::Arg::get_long).map(|flag| format!("`--{flag}`")).collect()
}

/// A line for each command under this one that can be run.
fn list_commands(parent: &clap::Command, parents_words: &str, list: &mut String) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let words = format!("{parents_words}{}", command.get_name());
        if !command.is_subcommand_required_set() {
            let mut usage = words.clone();
            for argument in command.get_positionals().filter(|argument| !argument.is_hide_set()) {
                let id = argument.get_id().as_str().to_uppercase();
                let name = argument.get_value_names().map_or(id, |names| names[0].to_string());
                usage += &if argument.is_required_set() { format!(" {name}") } else { format!(" [{name}]") };
            }
            let flags = flags_of(command).join(", ");
            let flags = if flags.is_empty() { flags } else { format!(" ({flags})") };
            *list += &format!("- **`{usage}`** {}.{flags}\n", command.get_about().unwrap());
        }
        list_commands(command, &format!("{words} "), list);
    }
}

/// Each variant's name in JSON, with its comment.
fn list_variants<Enum: JsonSchema>() -> String {
    let schema = schema_for!(Enum).to_value();
    let mut list = String::new();
    for variant in schema["oneOf"].as_array().unwrap() {
        let meaning = variant["description"].as_str().unwrap().replace('\n', " ");
        list += &format!("- `{}`: {meaning}\n", variant["const"].as_str().unwrap());
    }
    list
}

#[test]
fn the_manual_has_every_command_and_flag() {
    let root = command_line();
    let mut list = format!("Every command takes {}.\n\n", flags_of(&root).join(", "));
    list_commands(&root, "", &mut list);
    assert_is_current("reference/commands.md", "commands", &list);
}

/// One test, since two that rewrite the same page would race.
#[test]
fn the_manual_has_every_risk_and_kind_of_news() {
    assert_is_current("reference/output.md", "risks", &list_variants::<RiskKind>());
    assert_is_current("reference/output.md", "news", &list_variants::<WatchEventKind>());
}
