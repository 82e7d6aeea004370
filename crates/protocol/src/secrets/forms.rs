//! Secrets that the text around them gives away.

use std::ops::Range;

use super::names;

const QUOTES: [char; 2] = ['"', '\''];
const SCHEMES: [&str; 2] = ["Bearer ", "Basic "];
/// Looking no further back for a name keeps a long line from taking quadratic time.
const LONGEST_NAME: usize = 100;

/// What kind of text is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Sentences such as `password: incorrect` are common here, so a form must be unmistakable.
    Log,
    /// A value or a command of a manifest, where `password: x` is a setting.
    Manifest,
}

/// Where a line has a password in a connection string, or a value that is assigned to a secret's name.
pub(super) fn evident_secrets(line: &str, place: Place) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for word in line.split_inclusive(|c: char| c.is_whitespace() || c == '"') {
        found.extend(passwords_before_hosts(word, place).into_iter().map(|at| start + at.start..start + at.end));
        start += word.len();
    }
    let mut searched = 0;
    for (sign, _) in line.match_indices(['=', ':']) {
        if sign >= searched
            && let Some(value) = assigned_secret(line, sign, place)
        {
            searched = value.end;
            found.push(value);
        }
    }
    found.retain(|range| !range.is_empty());
    found
}

/// The passwords in `postgres://app:password@db/app`, and in `app:password@tcp(db)/app` as Go's drivers take it.
fn passwords_before_hosts(word: &str, place: Place) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    // Oracle's clients take `app/password@db`.
    let sign = if place == Place::Manifest && !word.contains(':') { '/' } else { ':' };
    let is_web_address = word.contains("http");
    for part in word.split("://") {
        let follows_scheme = start > 0;
        if let Some((user_and_password, host)) = part.rsplit_once('@')
            && let Some((user, password)) = user_and_password.split_once(sign)
            && (!user.is_empty() || follows_scheme)
        {
            // A web address can have `@` in its path, and any address can have one in its query.
            let may_have_path = !follows_scheme || is_web_address || password.contains('?');
            let has_port =
                may_have_path && password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            let is_path = user.contains('/') || has_port || host.starts_with("sha256:");
            let is_address = follows_scheme || host.starts_with("tcp(") || place == Place::Manifest;
            if is_address && !is_path {
                found.push(start + user.len() + 1..start + user_and_password.len());
            }
        }
        start += part.len() + "://".len();
    }
    found
}

/// The value after the `=` or `:` at `sign`, if the name before it marks it as a secret.
fn assigned_secret(line: &str, sign: usize, place: Place) -> Option<Range<usize>> {
    let name = name_before(&line[..sign]);
    if !names::marks_as_secret(name, "?") || (place == Place::Log && names::is_everyday_name(name)) {
        return None;
    }
    let after = &line[sign + 1..];
    let mut rest = after.trim_start_matches([' ', '>']);
    let is_spaced = rest.len() < after.len();
    let quote = rest.chars().next().filter(|first| QUOTES.contains(first));
    if quote.is_some() {
        rest = &rest[1..];
    }
    let after_scheme = SCHEMES.iter().find_map(|scheme| rest.strip_prefix(scheme));
    rest = after_scheme.unwrap_or(rest);
    let is_assignment = match (&line[sign..=sign], place) {
        ("=", Place::Log) => !is_spaced,
        ("=", Place::Manifest) => true,
        (_, Place::Log) => false,
        (_, Place::Manifest) => is_spaced,
    };
    if !is_assignment && quote.is_none() && after_scheme.is_none() {
        return None;
    }
    let length = match quote {
        Some(quote) => length_of_quoted(rest, quote),
        None => length_of_bare(rest),
    };
    let start = line.len() - rest.len();
    names::marks_as_secret(name, &rest[..length]).then_some(start..start + length)
}

fn name_before(text: &str) -> &str {
    let text = text.trim_end_matches(' ').trim_end_matches(QUOTES);
    let length = text.bytes().rev().take(LONGEST_NAME).take_while(|&byte| is_of_a_name(byte)).count();
    &text[text.len() - length..]
}

fn is_of_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)
}

fn length_of_quoted(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        if c == quote && !is_escaped {
            return at;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text.len()
}

/// A password can hold `;`, `&` and `,`, so one of those ends it only before the next `name=` or a space.
fn length_of_bare(text: &str) -> usize {
    for (at, c) in text.char_indices() {
        if c.is_whitespace() || QUOTES.contains(&c) {
            return at;
        }
        if matches!(c, ';' | '&' | ',') {
            let next = &text[at + 1..];
            let name = next.bytes().take_while(|&byte| is_of_a_name(byte)).count();
            let is_setting = name > 0 && next[name..].starts_with(['=', ' ']);
            if is_setting || next.is_empty() || next.starts_with(' ') {
                return at;
            }
        }
    }
    text.len()
}
