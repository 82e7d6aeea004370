//! Follows docs/tutorial.md on a terminal, and compares what is printed with what the page shows.
//!
//! In a `console` block, a line that starts with `$ ` is typed, and `...` stands for any output. A `yaml` block is
//! saved under the name in its first line. Other blocks are for the real network, and are not run.

use std::{fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::{
    bucket,
    engine::{Engine, Tenant, repository},
};
use crate::{person::Person, user::eventually};

/// What differs from run to run, or from machine to machine.
const UNSTABLE: [&str; 9] = [
    r"/\S*docker\.sock",
    r"purser-sandbox-[0-9a-f]{8}",
    r"purser-build:[0-9a-f-]+",
    r"127\.0\.0\.1:\d+",
    r"\d{4}-\d\d-\d\d( at | |T)\d\d:\d\d(:\d\dZ)?",
    r"until \d+ [A-Z][a-z]+ \d{4}",
    r"\b0(\.\d+)? PWR",
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r"\b[0-9a-f]{8}\b",
];

/// Each block's language and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let (mut language, mut text) = (String::new(), String::new());
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                language = name.into_string();
                text.clear();
            }
            Event::Text(more) => text += &more,
            Event::End(TagEnd::CodeBlock) => blocks.push((language.clone(), text.clone())),
            _ => {}
        }
    }
    blocks
}

/// Where a line wraps depends on what is unstable, so only the words count.
fn stable_words(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    Regex::new(&UNSTABLE.join("|")).unwrap().replace_all(&words, "?").into_owned()
}

fn shows(printed: &str, shown: &str) -> bool {
    let parts: Vec<_> = stable_words(shown).split("...").map(|part| regex::escape(part.trim())).collect();
    Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&stable_words(printed))
}

/// Runs a line in a shell, gives the answers that the page shows, and returns the screen.
fn type_in(tenant: &Tenant, line: &str, shown: &str) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_purser")).parent().unwrap();
    let mut shell = tenant.program("/bin/sh", &tenant.user.path("guestbook"));
    shell.arg("-c").arg(format!("PATH=$0:$PATH; exec >&2; {line}")).arg(programs);
    // The page leaves out progress.
    shell.env("LOG_LEVEL", "error").env("COLUMNS", "100");
    let mut person = Person::starts(shell);
    for question in Regex::new(r"(?m)^(.*[:\]] )(y|yes)$").unwrap().captures_iter(shown) {
        person = person.answers(&question[1], &question[2]);
    }
    person.waits().exits(0).stderr
}

#[test]
#[ignore = "end-to-end: needs root, curl and e2e/containers/install.sh"]
fn the_tutorial_prints_what_it_shows() {
    let engine = Engine::start("docker");
    let (mut tenant, bucket) = (engine.developer(), engine.bucket());
    bucket.give_credentials(&mut tenant);
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(repository().join("examples/guestbook")).arg(tenant.user.path(""));
    assert!(copy.status().unwrap().success());
    // Someone may have followed the tutorial in this clone.
    fs::remove_file(tenant.user.path("guestbook/compose.purser.yaml")).ok();

    let read = |page: &str| fs::read_to_string(repository().join(page)).unwrap();
    let page = read("docs/tutorial.md").replace("https://s3.example.com", &format!("http://{}:9000", bucket::ADDRESS));
    let mut screens = Vec::new();
    for (language, text) in blocks(&page) {
        if language == "yaml" {
            let name = text.lines().next().unwrap().strip_prefix("# ").unwrap();
            tenant.user.write(&format!("guestbook/{name}"), &text);
        } else if language == "console" {
            for step in format!("\n{text}").split("\n$ ").skip(1) {
                let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                // The page says to ask again until the first snapshot is there.
                if line == "purser backup ls" {
                    eventually("a snapshot", || !type_in(&tenant, line, shown).contains("no snapshot yet"));
                }
                let printed = type_in(&tenant, line, shown);
                assert!(shows(&printed, shown), "`{line}` printed:\n{printed}\nThe tutorial shows:\n{shown}");
                screens.push(format!("$ {line}\n{printed}"));
            }
        }
    }

    let (_, shown) = blocks(&read("README.md")).into_iter().find(|(language, _)| language == "console").unwrap();
    assert!(screens.iter().any(|printed| shows(printed, &shown)), "the README's screen is none of {screens:#?}");
}
