//! The working folder's `.env`, as Node's `dotenv` reads it for the TypeScript server.
//!
//! Rust's readers, and Compose's, expand `$NAME`, which would change a password that has worked so far.

use std::{collections::HashMap, fs, path::Path};

use secrecy::SecretString;

use crate::{failure::Failure, output};

const MAX_BYTES: u64 = 1 << 20;
/// The file belongs to a project, so it cannot move the journal, set a proxy or lift a limit.
const FAMILIES: [&str; 2] = ["COSMOS_", "MANIFEST_"];
const OTHERS: [&str; 4] = ["LOG_LEVEL", "PURSER_NETWORK", "PURSER_FAUCET_URL", "PURSER_ALLOW_LOOPBACK"];

/// The settings in a file. A folder, such as Python's virtual environment, or no file at all has none.
pub(super) fn read(file: &Path) -> Result<HashMap<String, SecretString>, Failure> {
    let Some(size) = fs::metadata(file).ok().filter(fs::Metadata::is_file).map(|found| found.len()) else {
        return Ok(HashMap::new());
    };
    let unusable = |cause: String| {
        Failure::bad_input(format!("cannot read {}: {cause}", output::path(file)))
            .hint("make it readable UTF-8 text of at most 1 MiB, or start the server in another folder")
    };
    if size > MAX_BYTES {
        return Err(unusable("it is too large".to_owned()));
    }
    let text = fs::read_to_string(file).map_err(|error| unusable(error.to_string()))?;
    let is_ours = |name: &str| FAMILIES.iter().any(|family| name.starts_with(family)) || OTHERS.contains(&name);
    Ok(parse(&text).into_iter().filter(|(name, _)| is_ours(name)).map(|(name, value)| (name, value.into())).collect())
}

fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut pairs) = (text.as_str(), Vec::new());
    while !rest.is_empty() {
        let line = rest.split('\n').next().unwrap_or_default();
        let Some((name, start)) = name(line) else {
            rest = after_line(rest);
            continue;
        };
        let source = rest[start..].trim_start_matches([' ', '\t']);
        let (value, after) = quoted(source)
            .unwrap_or_else(|| (source.split(['#', '\n']).next().unwrap_or_default().trim().to_owned(), source));
        pairs.push((name.to_owned(), value));
        rest = after_line(after);
    }
    pairs
}

/// A line's name, and where its value starts.
fn name(line: &str) -> Option<(&str, usize)> {
    let end = line.find(['=', ':'])?;
    let name = line[..end].trim();
    let name = name.strip_prefix("export ").map_or(name, str::trim_start);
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
    assert_eq!(parse(text), pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
}
