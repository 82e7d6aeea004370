//! Files of `NAME=value`, in Compose's dialect.
//!
//! The dotenv crates read the process's environment to expand a value, and know none of Compose's defaults.

use std::collections::HashMap;

use purser_core::spec::{Finding, Position, Severity};
use purser_protocol::text::clean;

use super::{Lookup, OWN_PREFIXES, Unset, WITHHELD, expand};
use crate::{
    disk::{self, Text},
    import::Import,
    value::VALUE_BYTES,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Compose,
    /// A value is the rest of its line, as it stands.
    Raw,
}

pub(crate) struct Variable {
    pub(crate) name: String,
    /// A withheld variable has none, nor has a name alone that nothing sets.
    pub(crate) value: Option<String>,
}

/// In a value, a name means what `before` says, else what the file has said so far, else what `after` says.
pub(crate) fn parse(import: &Import, file: &Text, syntax: Syntax, before: Lookup, after: Lookup) -> Vec<Variable> {
    let text = file.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut own) = (Vec::new(), HashMap::new());
    let is_shared_with_purser = file.path.as_deref().is_some_and(|path| disk::is_withheld(import.request, path));
    let (mut rest, mut line) = (text.as_str(), 1);
    while import.spend(VALUE_BYTES).is_some() {
        let start = skip_blanks(rest);
        line += lines(&rest[..rest.len() - start.len()]);
        if start.is_empty() {
            break;
        }
        let report = |severity, key: &str, message: &str| {
            import.report_at(Finding::new(severity, key, message), &file.label, Some(Position { line, column: 1 }));
        };
        let (name, template, tail) = match statement(start, syntax) {
            Ok(statement) => statement,
            Err(message) => {
                // What follows may be the rest of a secret, and must not be taken for names.
                report(Severity::Error, "", message);
                break;
            }
        };
        let key = clean(name);
        let is_pursers_own = is_shared_with_purser
            && !import.supplied.has(name)
            && OWN_PREFIXES.iter().any(|prefix| name.to_ascii_uppercase().starts_with(prefix));
        let value = match template {
            _ if is_pursers_own => {
                report(Severity::Note, &key, "this is a setting of purser's, so no app gets it; use another env file");
                None
            }
            _ if WITHHELD.contains(&name) => None,
            _ if import.supplied.has(name) => {
                let expanded =
                    template.and_then(|template| expand(import, &template, &|name| import.supplied.mark(name)).ok());
                expanded.into_iter().for_each(|expanded| import.supplied.ignore_value(name, expanded.text));
                import.supplied.mark(name)
            }
            None => before(name),
            Some(template) => {
                if template.starts_with(['“', '„', '‘']) {
                    report(Severity::Warning, &key, "typographic quotes become part of the value; use \" or '");
                }
                let lookup = |name: &str| before(name).or_else(|| own.get(name).cloned()).or_else(|| after(name));
                let expanded = expand(import, &template, &lookup).unwrap_or_else(|message| {
                    report(Severity::Error, &key, &message);
                    Default::default()
                });
                for warning in expanded.unset.iter().filter_map(|unset| unset.warning(import)) {
                    report(Severity::Warning, &key, &warning);
                }
                if let Some(unset) = Unset::gravest(&expanded.unset) {
                    import.mark_incomplete(name, &expanded.text, unset);
                }
                // Compose's own settings name the app, its files and its profiles, all of which are shown.
                if name.starts_with("COMPOSE_") && expanded.withheld.is_some() {
                    let message = "a plan would show this, so it cannot hold another variable here; write its value";
                    report(Severity::Error, &key, message);
                    None
                } else {
                    Some(expanded.text)
                }
            }
        };
        import.spend(value.as_ref().map_or(0, String::len));
        own.extend(value.clone().map(|value| (name.to_owned(), value)));
        if !is_pursers_own {
            variables.push(Variable { name: name.to_owned(), value });
        }
        line += lines(&start[..start.len() - tail.len()]);
        rest = tail;
    }
    variables
}

fn lines(text: &str) -> usize {
    text.matches('\n').count()
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_at(text.find('\n').unwrap_or(text.len()))
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if !text.starts_with('#') {
            return text;
        }
        text = split_line(text).1;
    }
}

/// The name, the value with every `$` that is only text doubled, and what follows.
fn statement(text: &str, syntax: Syntax) -> Result<(&str, Option<String>, &str), &'static str> {
    let text = text.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(text);
    let (line, tail) = split_line(text);
    let end = line.find(['=', ':', '#']).filter(|end| !line[*end..].starts_with('#'));
    let name = end.map_or_else(|| without_comment(line), |end| &line[..end]).trim();
    // The last line of a key in base64, whose padding passes for `=`.
    let is_padded = end.is_some_and(|end| line[end..].trim_end().bytes().all(|byte| byte == b'='));
    let is_mixed = name.contains(char::is_lowercase) && name.contains(char::is_uppercase);
    let is_base64 =
        is_padded && is_mixed && line.trim().len().is_multiple_of(4) && name.len() > 16 && !name.contains(['_', '.']);
    if name.is_empty() || is_base64 || !name.chars().all(|c| c.is_alphanumeric() || "_.-[]/".contains(c)) {
        return Err(
            "this line is not `NAME=value`; put a value of several lines in quotes, and start a comment with `#`",
        );
    }
    let Some(end) = end else { return Ok((name, None, tail)) };
    let (value, text) = (&line[end + 1..], &text[end + 1..]);
    let (template, tail) = match value.trim_start().chars().next() {
        _ if syntax == Syntax::Raw => (value.replace('$', "$$"), tail),
        Some(quote @ ('"' | '\'')) => quoted(&text.trim_start()[1..], quote)?,
        _ => (without_comment(value).trim().to_owned(), tail),
    };
    Ok((name, Some(template), tail))
}

fn without_comment(line: &str) -> &str {
    let comment = line.match_indices('#').find(|(start, _)| line[..*start].ends_with(char::is_whitespace));
    comment.map_or(line, |(start, _)| &line[..start])
}

/// `text` starts after the opening quote.
fn quoted(text: &str, quote: char) -> Result<(String, &str), &'static str> {
    let (mut template, mut chars) = (String::new(), text.chars());
    let unclosed = "a quote on this line is never closed; close it";
    loop {
        match chars.next().ok_or(unclosed)? {
            c if c == quote => break,
            '\\' => match (chars.next().ok_or(unclosed)?, quote) {
                (c, _) if c == quote => template.push(c),
                ('$', '"') => template.push_str("$$"),
                ('$', _) => template.push_str("\\$$"),
                (c, '"') if let Some(meant) = escaped(c) => template.push(meant),
                (c, _) => template.extend(['\\', c]),
            },
            '$' if quote == '\'' => template.push_str("$$"),
            c => template.push(c),
        }
    }
    let (after, tail) = split_line(chars.as_str());
    if after.trim().is_empty() || after.trim_start().starts_with('#') {
        return Ok((template, tail));
    }
    Err("text follows the closing quote of this value; put `\\` before a quote that is part of it")
}

fn escaped(letter: char) -> Option<char> {
    "abfnrtv\\".chars().zip("\x07\x08\x0c\n\r\t\x0b\\".chars()).find_map(|(c, meant)| (c == letter).then_some(meant))
}
