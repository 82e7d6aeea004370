//! Finding the hosts that a variable or a command names.
//!
//! `postgres` can be a host, a user, a driver or a program. So a word counts as a host only where its form or its
//! label says so.

/// The endings of a label, such as a variable's name or an option, whose value is a host.
const HOST_LABELS: [&str; 11] =
    ["HOST", "HOSTNAME", "SERVER", "ADDR", "ADDRESS", "ENDPOINT", "URL", "URI", "BROKER", "SEED", "UPSTREAM"];
/// The last words of a variable's name whose value is no address, even if it has a colon and a number.
const OTHER_LABELS: [&str; 10] =
    ["PASSWORD", "PASSWD", "PASS", "PWD", "SECRET", "TOKEN", "KEY", "IMAGE", "USER", "USERNAME"];
/// After a name and a colon, a smaller number is more often a version, as in `node:22`.
const LOWEST_LIKELY_PORT: u16 = 80;

#[derive(Clone, Copy)]
pub(super) struct Address<'t> {
    pub(super) scheme: Option<&'t str>,
    pub(super) host: &'t str,
    pub(super) port: Option<u16>,
    /// Whether a label inside the text calls it a host, as in `Host=db;Port=5432`.
    pub(super) has_own_label: bool,
}

/// The words of a variable's name, in upper case.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_ascii_uppercase).collect()
}

pub(super) fn in_variable<'t>(name: &str, value: &'t str) -> Vec<Address<'t>> {
    let mut addresses = in_words([value], is_host_label(name));
    if words_of(name).last().is_some_and(|word| OTHER_LABELS.contains(&word.as_str())) {
        addresses.retain(|address| address.scheme.is_some());
    }
    addresses
}

pub(super) fn in_command<'t>(words: impl IntoIterator<Item = &'t str>) -> Vec<Address<'t>> {
    in_words(words, false)
}

fn in_words<'t>(texts: impl IntoIterator<Item = &'t str>, are_all_hosts: bool) -> Vec<Address<'t>> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| c.is_whitespace() || ",;\"'()".contains(c)));
    let mut addresses = Vec::new();
    let mut follows_host_option = false;
    for word in words.filter(|word| !word.is_empty()) {
        // An `=` after the start of a URL belongs to its password or its query.
        let before_url = word.split_once("://").map_or(word, |(before, _)| before);
        let (rest, has_own_label) = match before_url.rfind('=') {
            Some(sign) => (&word[sign + 1..], is_host_label(&word[..sign])),
            None => (word, follows_host_option),
        };
        let is_called_a_host = has_own_label || (are_all_hosts && !before_url.contains('='));
        let is_host = |address: &Address| {
            is_called_a_host || address.scheme.is_some() || address.port.is_some_and(|port| port >= LOWEST_LIKELY_PORT)
        };
        addresses.extend(parse(rest, has_own_label).filter(is_host));
        follows_host_option = word == "-h" || (word.starts_with('-') && !word.contains('=') && is_host_label(word));
    }
    addresses
}

fn is_host_label(label: &str) -> bool {
    let words = words_of(label);
    let Some(last) = words.iter().rfind(|word| word.parse::<u32>().is_err()) else { return false };
    let singular = last.strip_suffix('S').unwrap_or(last);
    // Postgres's own variable has no separator.
    last == "PGHOST" || HOST_LABELS.iter().any(|known| known == last || *known == singular)
}

/// `[scheme://][user@]host[:port][/path]`.
fn parse(word: &str, has_own_label: bool) -> Option<Address<'_>> {
    let (scheme, rest) = match word.split_once("://") {
        Some((scheme, rest)) => (Some(scheme), rest),
        None => (None, word),
    };
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let (host, port) = match authority.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
        Some((host, after)) => (host, after.trim_start_matches(':')),
        None => authority.split_once(':').unwrap_or((authority, "")),
    };
    (!host.is_empty()).then(|| Address { scheme, host, port: port.parse().ok(), has_own_label })
}
