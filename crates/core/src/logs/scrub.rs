//! Hiding secrets and control codes in a line of a log.

use std::{cmp::Reverse, collections::BTreeSet};

use purser_protocol::{
    manifest::{FredPolicy, read_as_fred},
    text::{REDACTED, clean_lines, looks_like_mnemonic},
};

use crate::redact::is_secret_key;

/// A shorter value would match by chance, and so show what it is.
const SHORTEST_SECRET: usize = 4;
/// These mark a variable as secret, as in `DB_PASS`, but not a key of JSON, which may name a chain's token.
const SECRET_ENDINGS: [&str; 5] = ["pass", "passwd", "pw", "token", "key"];

pub(crate) struct Scrubber {
    /// Longest first, since one may hold another.
    secrets: Vec<String>,
}

impl Scrubber {
    /// Hides the values of these manifests' secret variables.
    pub(crate) fn new(manifests: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let read = manifests.into_iter().filter_map(|bytes| read_as_fred(bytes.as_ref(), FredPolicy::default()).ok());
        let mut secrets = BTreeSet::new();
        for (key, value) in read.flat_map(|manifest| manifest.services).flat_map(|service| service.env) {
            let last_word = key.rsplit(['_', '.', '-']).next().unwrap_or_default().to_ascii_lowercase();
            let is_secret = is_secret_key(&key) || SECRET_ENDINGS.contains(&&*last_word) || looks_like_mnemonic(&value);
            let secret = if is_secret { Some(value.as_str()) } else { url_password(&value) };
            let lines = secret.into_iter().flat_map(str::lines);
            secrets.extend(lines.filter(|line| line.len() >= SHORTEST_SECRET).map(str::to_owned));
        }
        let mut secrets = Vec::from_iter(secrets);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets }
    }

    pub(crate) fn scrub(&self, line: &str) -> String {
        let line = self.secrets.iter().fold(clean_lines(line), |line, secret| line.replace(secret, REDACTED));
        if looks_like_mnemonic(&line) {
            return REDACTED.to_owned();
        }
        line.split_inclusive(char::is_whitespace).map(hide_evident_secret).collect()
    }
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
