//! The working folder's `.env`, as Node's `dotenv` reads it for the TypeScript server.
//!
//! Rust's readers, and Compose's, expand `$NAME`, which would change a password that has worked so far.

use std::{collections::HashMap, path::Path};

use purser_native::read_text;
use secrecy::SecretString;

use crate::{failure::Failure, output};

const MAX_BYTES: u64 = 1 << 20;
/// The file belongs to a project, so it cannot move the journal, set a proxy or lift a limit.
const FAMILIES: [&str; 2] = ["COSMOS_", "MANIFEST_"];
const OTHERS: [&str; 6] = [
    "LOG_LEVEL",
    "PURSER_NETWORK",
    "PURSER_ACCOUNT",
    "PURSER_ACCOUNT_KEY",
    "PURSER_FAUCET_URL",
    "PURSER_ALLOW_LOOPBACK",
];

/// The settings in a file. A folder, such as Python's virtual environment, or no file at all has none.
pub(super) fn read(file: &Path) -> Result<HashMap<String, SecretString>, Failure> {
    if !file.is_file() {
        return Ok(HashMap::new());
    }
    let unusable = |cause: String| {
        Failure::bad_input(format!("cannot read {}: {cause}", output::path(file)))
            .hint("make it readable UTF-8 text of at most 1 MiB, or start the server in another folder")
    };
    let text = read_text(file, MAX_BYTES).map_err(|error| unusable(error.to_string()))?;
    if text.contains('\0') {
        return Err(unusable("it holds NUL characters".to_owned()));
    }
    let Parsed { mut pairs, skipped } = parse(&text);
    for line in skipped {
        output::warn(format!(
            "{}:{line}: this setting is ignored; write it as `NAME=value`, with the name in capitals",
            output::path(file)
        ));
    }
    pairs.retain(|(name, _)| is_ours(name));
    for (name, _) in pairs.iter().filter(|(_, value)| value.starts_with(['“', '„', '‘'])) {
        output::warn(format!("{}: typographic quotes become part of {name}; use \" or '", output::path(file)));
    }
    Ok(pairs.into_iter().map(|(name, value)| (name, value.into())).collect())
}

fn is_ours(name: &str) -> bool {
    FAMILIES.iter().any(|family| name.starts_with(family)) || OTHERS.contains(&name)
}

/// Whether a line is meant to set one of ours, if only as `set NAME=value`, `$env:NAME=value` or in lower case.
fn names_ours(line: &str) -> bool {
    let start = line.split(['=', '#']).next().unwrap_or_default().to_ascii_uppercase();
    start.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).take(2).any(is_ours)
}

#[derive(Default)]
struct Parsed {
    pairs: Vec<(String, String)>,
    /// The numbers of lines that name one of our settings, and do not set it.
    skipped: Vec<usize>,
}

fn parse(text: &str) -> Parsed {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut number, mut parsed) = (text.as_str(), 1, Parsed::default());
    while !rest.is_empty() {
        let line = rest.split('\n').next().unwrap_or_default();
        let mut after = rest;
        match name(line) {
            Some((name, start)) => {
                let source = rest[start..].trim_start_matches([' ', '\t']);
                let plain = || (source.split(['#', '\n']).next().unwrap_or_default().trim().to_owned(), source);
                let (value, tail) = quoted(source).unwrap_or_else(plain);
                parsed.skipped.extend((!is_ours(name) && names_ours(name)).then_some(number));
                parsed.pairs.push((name.to_owned(), value));
                after = tail;
            }
            None => parsed.skipped.extend(names_ours(line).then_some(number)),
        }
        let next = after_line(after);
        number += rest[..rest.len() - next.len()].matches('\n').count();
        rest = next;
    }
    parsed
}

/// A line's name, and where its value starts.
fn name(line: &str) -> Option<(&str, usize)> {
    let end = line.find(['=', ':'])?;
    let name = line[..end].trim();
    let name =
        name.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace)).map_or(name, str::trim_start);
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    is_name.then_some((name, end + 1))
}

/// A value in quotes, which may span lines, and what follows it.
fn quoted(source: &str) -> Option<(String, &str)> {
    let quote = source.chars().next().filter(|c| "\"'`".contains(*c))?;
    let inside = &source[1..];
    let (end, _) = inside.match_indices(quote).find(|(at, _)| !inside[..*at].ends_with('\\'))?;
    let (value, after) = (&inside[..end], &inside[end + 1..]);
    let tail = after.split(['#', '\n']).next().unwrap_or_default();
    let value = if quote == '"' { value.replace("\\n", "\n").replace("\\r", "\r") } else { value.to_owned() };
    tail.trim().is_empty().then_some((value, after))
}

fn after_line(text: &str) -> &str {
    text.split_once('\n').map_or("", |(_, rest)| rest)
}

#[test]
fn a_file_is_read_as_people_write_it_and_nothing_is_expanded() {
    let text = "\u{feff}# A=no\r\nexport A = pa$$word # why\r\nB=\"two\nC=lines\"\nD='#$x\\n'\n\nE=one two three\nF=\nG: \"é\\n\"";
    let pairs =
        [("A", "pa$$word"), ("B", "two\nC=lines"), ("D", "#$x\\n"), ("E", "one two three"), ("F", ""), ("G", "é\n")];
    assert_eq!(parse(text).pairs, pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
}

#[test]
fn a_setting_that_would_be_lost_is_noticed() {
    let text = "export\tPURSER_NETWORK=a\nK='\nset COSMOS_A=b\n'\nset COSMOS_A=b\n$env:COSMOS_A='b'\ncosmos_a=b\n\
                LOG_LEVEL debug\n# COSMOS_A=b\nset OTHER=COSMOS_A\nOTHER: COSMOS_A";
    let Parsed { pairs, skipped } = parse(text);
    assert_eq!((pairs[0].0.as_str(), skipped), ("PURSER_NETWORK", vec![5, 6, 7, 8]));
}
