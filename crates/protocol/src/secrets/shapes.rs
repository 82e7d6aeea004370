//! What a value's own shape says of it, whatever it is called.

const SWITCHES: [&str; 12] =
    ["true", "false", "yes", "no", "on", "off", "none", "null", "nil", "enabled", "disabled", "undefined"];
const SEPARATORS: [char; 9] = ['-', '_', '.', '/', ':', ',', '@', '+', '='];
/// So many words in a row, as in `correct-horse-battery`, are more likely a passphrase than a setting.
const WORDS_OF_A_PASSPHRASE: usize = 3;
const SHORTEST_RANDOM_TOKEN: usize = 16;

pub(super) fn is_switch(value: &str) -> bool {
    SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch))
}

/// Too short for a generated secret.
pub(super) fn is_small_number(value: &str) -> bool {
    value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Base64 can start with a slash too, so the rest must read as names.
pub(super) fn is_path(value: &str) -> bool {
    value.starts_with('/') && value.split(SEPARATORS).all(is_wordlike) && !value.contains(['+', '='])
}

/// Whether it reads as a word, a number, a sentence, an address or the like. A part of it may still be secret.
pub(super) fn is_ordinary(value: &str) -> bool {
    if value.contains("://") || value.trim().contains('\n') {
        return true;
    }
    if value.contains(char::is_whitespace) {
        return !value.contains(|c: char| c.is_ascii_digit());
    }
    let words = value.split(SEPARATORS).filter(|piece| piece.len() >= 3 && piece.chars().all(char::is_alphabetic));
    let is_passphrase = words.count() >= WORDS_OF_A_PASSPHRASE && !value.contains(['.', '/', ':', ',']);
    value.split(SEPARATORS).all(is_wordlike) && !is_passphrase
}

/// Whether it is one word with characters that the name of a host, a user or a mode does not have.
pub(super) fn has_symbols_of_a_password(value: &str) -> bool {
    value.contains(['!', '#', '$', '%', '^', '&']) && !value.contains(char::is_whitespace) && !value.contains("://")
}

/// A word, a number, or something as short as `v2` and `512m`.
fn is_wordlike(piece: &str) -> bool {
    let is_word = piece.len() <= 20 && piece.chars().all(char::is_alphabetic) && changes_of_kind(piece) <= 3;
    let is_short = piece.len() <= 5 && piece.chars().all(char::is_alphanumeric);
    is_word || is_short || is_small_number(piece)
}

/// The parts of a text that look generated, such as the key in a webhook's address.
pub(super) fn random_tokens(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    tokens.filter(|token| token.len() >= SHORTEST_RANDOM_TOKEN && changes_of_kind(token) * 4 >= token.len())
}

/// How often digits, capitals and small letters follow one another. Words do so seldom, and random text all the time.
fn changes_of_kind(text: &str) -> usize {
    let kind = |c: char| (c.is_ascii_digit(), c.is_uppercase());
    let pairs = text.chars().zip(text.chars().skip(1));
    pairs.filter(|&(a, b)| a.is_alphanumeric() && b.is_alphanumeric() && kind(a) != kind(b)).count()
}
