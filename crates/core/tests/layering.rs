//! The core's groups import only those before them.

use std::{fs, path::Path};

/// `facade` is the public `Purser`. The simulation is a test host, and so may import anything.
const GROUPS: [&str; 7] = ["model", "journal", "money", "plan", "flows", "reads", "facade"];

#[test]
fn no_import_points_up() {
    let mut found = Vec::new();
    for (file, code) in source_files() {
        found.extend(violations(&file, &code).into_iter().map(|what| format!("src/{file}: {what}")));
    }
    assert!(found.is_empty(), "each group may use only those before it in {GROUPS:?}:\n{}", found.join("\n"));
}

/// A method needs no import, so one that a later group adds to a type could be called from an earlier group unseen.
#[test]
fn no_group_but_the_facade_adds_methods_to_another_groups_type() {
    let files = source_files();
    for group in GROUPS.into_iter().filter(|group| *group != "facade") {
        let own = files.iter().filter(|(file, _)| file.starts_with(&format!("{group}/")));
        let code: Vec<_> = own.map(|(_, code)| code.as_str()).collect();
        assert_eq!(foreign_types_given_methods(&code.join("\n")), [""; 0], "in src/{group}");
    }
    assert_eq!(foreign_types_given_methods("struct A; impl A {} impl<'a> B<'a> {} impl Display for C {}"), ["B"]);
}

/// The types that have an inherent `impl` in this code, and are not declared in it.
fn foreign_types_given_methods(code: &str) -> Vec<&str> {
    let tokens = tokens(code);
    let is_declared =
        |name: &str| tokens.windows(2).any(|pair| matches!(pair[0], "struct" | "enum") && pair[1] == name);
    let mut found = Vec::new();
    for (index, pair) in tokens.windows(2).enumerate() {
        if !matches!(pair, ["}" | ";" | "]", "impl"]) {
            continue;
        }
        let mut nesting = 0;
        let header = tokens[index + 2..].iter().copied().take_while(|token| !matches!(*token, "{" | "where"));
        let outside_generics = header.filter(|&token| {
            nesting += i32::from(token == "<") - i32::from(token == ">");
            nesting == 0 && token != ">"
        });
        let words: Vec<_> = outside_generics.collect();
        if !words.contains(&"for") {
            found.extend(words.last().filter(|name| !is_declared(name)));
        }
    }
    found
}

/// Each file of each group, with its path under `src`.
fn source_files() -> Vec<(String, String)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let names_in =
        |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut paths: Vec<_> = names_in(&source).filter(|name| name != "lib.rs" && name != "simulation").collect();
    for path in &paths {
        assert!(GROUPS.contains(&path.as_str()), "src/{path} is in no group");
    }
    let mut files = Vec::new();
    while let Some(path) = paths.pop() {
        let whole = source.join(&path);
        if whole.is_dir() {
            paths.extend(names_in(&whole).map(|name| format!("{path}/{name}")));
        } else if path.ends_with(".rs") {
            files.push((path, fs::read_to_string(whole).unwrap()));
        }
    }
    files
}

/// What a file names outside its own group and those before it.
fn violations(file: &str, code: &str) -> Vec<String> {
    let module: Vec<_> = file.trim_end_matches(".rs").split('/').filter(|part| *part != "mod").collect();
    let own_group = GROUPS.iter().position(|group| *group == module[0]).unwrap();
    let tokens = tokens(code);
    let mut found = Vec::new();
    // For each brace that is open, whether it is that of an inline module.
    let mut braces = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        let before = |count: usize| index.checked_sub(count).map(|at| tokens[at]);
        let after = &tokens[index + 1..];
        match token {
            "{" => braces.push(before(2) == Some("mod")),
            "}" => _ = braces.pop(),
            // These are `pub(crate)` and `pub(super)`.
            "crate" | "super" if after.first() == Some(&")") => {}
            "crate" => found.extend(names_from_root(after, 0)),
            "super" if before(2) != Some("super") => {
                let depth = module.len() + braces.iter().filter(|is_module| **is_module).count();
                found.extend(names_from_root(after, depth - 1));
            }
            _ => {}
        }
    }
    found.retain(|name| !GROUPS[..=own_group].contains(name));
    let mut found: Vec<_> = found.into_iter().map(|name| format!("crate::{name}")).collect();
    found.dedup();
    found
}

/// The items of the crate's root that the rest of a path leads to, from a module that is `depth` below the root.
fn names_from_root<'a>(rest: &[&'a str], depth: usize) -> Vec<&'a str> {
    match rest {
        ["::", "super", rest @ ..] => names_from_root(rest, depth.saturating_sub(1)),
        ["::", "{", rest @ ..] => {
            let mut names = Vec::new();
            let mut nesting = 0;
            let mut starts_a_branch = true;
            for (index, &token) in rest.iter().enumerate() {
                if token == "}" && nesting == 0 {
                    break;
                }
                if starts_a_branch {
                    names.extend(names_from_root(&[&["::"], &rest[index..]].concat(), depth));
                }
                nesting += i32::from(token == "{") - i32::from(token == "}");
                starts_a_branch = token == "," && nesting == 0;
            }
            names
        }
        _ if depth > 0 => Vec::new(),
        ["::", name, ..] => vec![name],
        // The root under another name, as in `use crate as root`, would hide every path through it.
        _ => vec!["self"],
    }
}

/// Words and punctuation, without comments and literals.
fn tokens(mut code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let through = |end: &str, from: usize| code[from..].find(end).map_or(code.len(), |at| from + at + end.len());
        let (length, is_code) = match first {
            '/' if code.starts_with("//") => (through("\n", 0), false),
            '/' if code.starts_with("/*") => (through("*/", 2), false),
            'r' if code.starts_with("r#\"") => (through("\"#", 3), false),
            'r' if code.starts_with("r\"") => (through("\"", 2), false),
            '"' => (string_length(code), false),
            '\'' if code.starts_with("'\\") => (through("'", 3), false),
            '\'' if code.chars().nth(2) == Some('\'') => (through("'", 1), false),
            ':' if code.starts_with("::") => (2, true),
            _ if is_in_word(first) => (code.find(|next| !is_in_word(next)).unwrap_or(code.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        if is_code {
            tokens.push(&code[..length]);
        }
        code = &code[length..];
    }
    tokens
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn string_length(code: &str) -> usize {
    let mut is_escaped = false;
    for (at, letter) in code.char_indices().skip(1) {
        if letter == '"' && !is_escaped {
            return at + 1;
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    code.len()
}

#[test]
fn the_check_finds_an_upward_path_wherever_it_stands() {
    for (file, code, expected) in [
        ("money/send.rs", "use crate::flows::run;", "crate::flows"),
        ("money/send.rs", "use crate::{model::{A, B}, plan::{self, C}, journal::D};", "crate::plan"),
        ("money/send.rs", "fn f() -> Vec<crate::reads::Report> { g('\"') }", "crate::reads"),
        ("money/send.rs", "fn f() { g('\"'); crate :: plan::h() }", "crate::plan"),
        ("money/send.rs", "macro_rules! m { () => { $crate::flows::f() } }", "crate::flows"),
        ("money/send.rs", "use super::super::plan::Wanted;", "crate::plan"),
        ("money/send.rs", "use super::{quote::Q, super::flows::F};", "crate::flows"),
        ("money/mod.rs", "use super::plan::Wanted;", "crate::plan"),
        ("model/error/kind.rs", "mod tests { use super::super::super::super::money::M; }", "crate::money"),
        // The root re-exports every group's public items.
        ("model/hooks.rs", "use crate::Purser;", "crate::Purser"),
        ("model/hooks.rs", "use crate::*;", "crate::*"),
        ("model/hooks.rs", "use crate as root;", "crate::self"),
    ] {
        assert_eq!(violations(file, code), [expected], "{code}");
    }
}

#[test]
fn the_check_lets_downward_paths_comments_and_strings_pass() {
    for (file, code) in [
        ("plan/text.rs", "use crate::{model::Error, money::{flows, Quote}, plan::A}; pub(crate) fn f() {}"),
        ("plan/items/mod.rs", "use super::flows::A; pub(super) struct B;"),
        ("plan/mod.rs", "mod tests { use super::*; }"),
        ("plan/text.rs", "/// See [`crate::Purser`].\nconst A: &str = \"\\\"crate::flows\";"),
    ] {
        assert_eq!(violations(file, code), [""; 0], "{code}");
    }
}
