//! Telling from the text around a short value whether it stands there as a secret.

/// How much of the text on either side decides.
pub(crate) const CONTEXT_BYTES: usize = 96;
/// A name that ends in one of these, without its `_` and `-`, is that of a password.
const PASSWORD_ENDINGS: &str = "password passwd pass pwd passphrase secret token secretkey apikey accesskey appkey";
/// What joins a name to its value in `A=b`, `"a": "b"`, `<a>b`, `('A', 'b')` and `${A:-b}`.
const JOINERS: &[u8] = b"=:>,";
const QUOTES: &[u8] = b"\"'`";

pub(crate) fn names_a_password(name: &str) -> bool {
    let name = name.replace(['_', '-'], "").to_ascii_lowercase();
    PASSWORD_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
}

/// Whether it is no part of a longer word.
pub(crate) fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    ![before.last(), after.first()].into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

/// Whether it is the password of a URL, or the whole value of something that is named as a password is.
pub(crate) fn stands_as_password(before: &[u8], value: &[u8], after: &[u8]) -> bool {
    let before = &before[before.len().saturating_sub(CONTEXT_BYTES)..];
    if let (Some(user), Some(b'@')) = (before.strip_suffix(b":"), after.first()) {
        let (scheme, _) = split_off_end(user, |byte| byte.is_ascii_graphic() && byte != b'/');
        return scheme.ends_with(b"://");
    }
    let is_gap = |byte: u8| JOINERS.contains(&byte) || QUOTES.contains(&byte) || b" \t-]".contains(&byte);
    let (rest, gap) = split_off_end(before, is_gap);
    let (_, name) = split_off_end(rest, |byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let ends_line = after.first().is_none_or(|byte| b"\r\n\0".contains(byte));
    let is_whole = match gap.last() {
        Some(quote) if QUOTES.contains(quote) => after.first() == Some(quote),
        // With a comma and no quotes, it is an argument or prose.
        _ if gap.iter().any(|byte| JOINERS.contains(byte) && *byte != b',') => {
            ends_line || after.first().is_some_and(|byte| b" \t,;&<)}".contains(byte) || QUOTES.contains(byte))
        }
        _ => gap == b" " && ends_line,
    };
    // `password=password` hands on a variable.
    let is_its_own_name = name.to_ascii_lowercase().ends_with(&value.to_ascii_lowercase());
    is_whole && !is_its_own_name && names_a_password(&String::from_utf8_lossy(name))
}

/// The text before its last run of such bytes, and that run.
fn split_off_end(text: &[u8], belongs: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().rposition(|byte| !belongs(*byte)).map_or(0, |at| at + 1))
}
