//! Making the end of an app's logs fit to show.

use indexmap::IndexMap;
use purser_protocol::{
    manifest::{FredPolicy, read_as_fred},
    text::{REDACTED, clean, clean_lines, looks_like_mnemonic},
};

use crate::redact::is_secret_key;

/// How many lines of each container are shown.
pub(crate) const TAIL: u32 = 20;
const MAX_CONTAINERS: usize = 20;
const MAX_LINE: usize = 400;
/// A shorter value would match by chance, and so show what it is.
const SHORTEST_SECRET: usize = 4;

/// The logs that are not empty, cut to size, without control codes or the manifest's secret values.
pub(crate) fn tidy(logs: IndexMap<String, String>, manifest: &[u8]) -> IndexMap<String, String> {
    let services = read_as_fred(manifest, FredPolicy::default()).map(|manifest| manifest.services).unwrap_or_default();
    let env = services.iter().flat_map(|service| &service.env);
    let secrets = env.filter_map(|(key, value)| match is_secret_key(key) || looks_like_mnemonic(value) {
        true => Some(value.as_str()),
        false => url_password(value),
    });
    let mut secrets: Vec<_> = secrets.flat_map(str::lines).filter(|value| value.len() >= SHORTEST_SECRET).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let tidy_line = |line: &str| {
        let line = secrets.iter().fold(clean_lines(line), |line, secret| line.replace(secret, REDACTED));
        let line: String = line.split_inclusive(char::is_whitespace).map(hide_evident_secret).collect();
        match line.char_indices().nth(MAX_LINE) {
            _ if looks_like_mnemonic(&line) => REDACTED.to_owned(),
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    };
    let tail = |text: &str| {
        let mut lines: Vec<_> = text.trim_end().lines().rev().take(TAIL as usize).map(tidy_line).collect();
        lines.reverse();
        lines.join("\n")
    };
    let logs = logs.iter().filter(|(_, text)| !text.trim().is_empty()).take(MAX_CONTAINERS);
    logs.map(|(container, text)| (clean(container), tail(text))).collect()
}

/// A word without the secret that its own form gives away. A failed start leaves no manifest to compare with.
fn hide_evident_secret(word: &str) -> String {
    if let Some(password) = url_password(word) {
        return word.replace(&format!(":{password}@"), &format!(":{REDACTED}@"));
    }
    match word.split_once('=') {
        Some((key, value)) if is_secret_key(key) && !value.trim().is_empty() => {
            format!("{key}={REDACTED}{}", &value[value.trim_end().len()..])
        }
        _ => word.to_owned(),
    }
}

/// The password in a value such as `postgres://app:password@db/app`, exactly as it is written there.
fn url_password(value: &str) -> Option<&str> {
    let (user_and_password, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(user_and_password.split_once(':')?.1)
}
