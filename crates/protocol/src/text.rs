//! Making strangers' text safe to show.

use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_normalization::UnicodeNormalization;

/// What stands in for a secret.
pub const REDACTED: &str = "[REDACTED]";

/// A name or id as one short line: [`clean_to`] 64 characters. A recovery phrase pasted in its place is hidden.
pub fn clean(text: &str) -> String {
    if looks_like_mnemonic(text) { REDACTED.to_owned() } else { clean_to(text, 64) }
}

/// Whether this is as many lower-case words as a recovery phrase has, and nothing else.
pub fn looks_like_mnemonic(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_lowercase() || c.is_whitespace())
        && matches!(text.split_whitespace().count(), 12 | 15 | 18 | 21 | 24)
}

/// Text as one line that cannot move the cursor, reorder its neighbours or forge another line.
///
/// It is normalised, invisible characters become spaces, and what is past `limit` becomes an ellipsis.
pub fn clean_to(text: &str, limit: usize) -> String {
    let visible: String = text.nfc().map(|c| if is_invisible(c) { ' ' } else { c }).collect();
    let line = visible.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None if line.is_empty() => "(blank)".to_owned(),
        None => line,
    }
}

/// Text of several lines, such as a log, with its layout kept and all other invisible characters dropped.
pub fn clean_lines(text: &str) -> String {
    text.chars().filter(|&c| c == '\n' || c == '\t' || !is_invisible(c)).collect()
}

fn is_invisible(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    // Nearly all text is ASCII, and the table is slow to search.
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    matches!(get_general_category(c), Control | Format | LineSeparator | ParagraphSeparator)
}

/// The candidate that `word` is most likely a misspelling of, if any is near.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    if length > 256 {
        return None;
    }
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&word, &candidate);
        // `nano` for `docker-nano`, or `environment` for `env`, is far by edits but plainly meant.
        let shared = length.min(candidate.len()) >= 3 && (candidate.contains(&word) || word.starts_with(&candidate));
        (shared || edits <= (length / 3).max(1)).then_some(edits)
    };
    candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, best)| best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cleaned_name_is_one_visible_line() {
        assert_eq!(clean(" a\n\u{1b}[2J\u{202e}b\u{2028}e\u{301} "), "a [2J b é");
        assert_eq!(clean("\u{200b}"), "(blank)");
        assert_eq!(clean(&"é".repeat(65)), "é".repeat(64) + "…");
    }

    #[test]
    fn near_words_are_suggested_and_far_ones_are_not() {
        let sizes = ["docker-nano", "docker-small"];
        assert_eq!(nearest("docker-smal", sizes), Some("docker-small"));
        assert_eq!(nearest("nano", sizes), Some("docker-nano"));
        assert_eq!(nearest("gigantic", sizes), None);
    }
}
