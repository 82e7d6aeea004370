//! The escapes of JSON, URLs and HTML.
//!
//! Each program escapes other characters, so the spellings of a secret cannot all be listed. The text is unescaped
//! instead, and what is found in that is traced back to where it was written.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

/// Base64 of anything shorter would match by chance.
const SHORTEST_IN_BASE64: usize = 7;
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// A line with its escapes undone.
pub(super) struct Unescaped {
    pub(super) text: String,
    /// For each byte of `text`, and for its end, the place in the line as it was written.
    origins: Vec<usize>,
}

impl Unescaped {
    /// `None` if there is no escape in it.
    pub(super) fn of(line: &str) -> Option<Self> {
        if !line.contains(['\\', '%', '&']) {
            return None;
        }
        let mut unescaped = Self { text: String::new(), origins: Vec::new() };
        let mut at = 0;
        while let Some(plain) = line[at..].chars().next() {
            let (meant, length) = escape_at(&line[at..]).unwrap_or((plain, plain.len_utf8()));
            unescaped.text.push(meant);
            unescaped.origins.resize(unescaped.text.len(), at);
            at += length;
        }
        unescaped.origins.push(at);
        (unescaped.text != line).then_some(unescaped)
    }

    /// With one more layer of escapes undone, if it has one.
    pub(super) fn again(&self) -> Option<Self> {
        let inner = Self::of(&self.text)?;
        Some(Self { text: inner.text, origins: inner.origins.into_iter().map(|at| self.origins[at]).collect() })
    }

    pub(super) fn origin_of(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end]
    }
}

/// The spellings of a secret that unescaping a line does not lead back to.
pub(super) fn spellings(secret: &str) -> Vec<String> {
    let mut spellings = vec![secret.to_owned(), secret.replace(' ', "+")];
    // A password is escaped inside a URL, and the app may print it plainly.
    spellings.extend(Unescaped::of(secret).map(|unescaped| unescaped.text));
    if secret.len() >= SHORTEST_IN_BASE64 {
        // Base64 takes three bytes at a time, so inside a longer text a secret starts at one of three offsets.
        // The characters that it shares with its neighbours are left out.
        for offset in 0..3 {
            let bytes = [&[0; 2][..offset], secret.as_bytes()].concat();
            let own = (offset * 4).div_ceil(3)..bytes.len() * 4 / 3;
            spellings.push(BASE64_STANDARD_NO_PAD.encode(bytes)[own].to_owned());
        }
    }
    spellings
}

/// The character that the start of `text` stands for, and the length of its escape.
fn escape_at(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'%', ..] => escaped_bytes(text, "%"),
        [b'\\', b'x', ..] => escaped_bytes(text, "\\x"),
        [b'\\', b'\'', ..] => Some(('\'', 2)),
        // JSON's escapes are of one character, of a code unit, or of a pair of those.
        [b'\\', ..] => [2, 6, 12].into_iter().find_map(|length| {
            let meant = serde_json::from_str(&format!("\"{}\"", text.get(..length)?)).ok()?;
            Some((meant, length))
        }),
        [b'&', b'#', ..] => numbered_entity(text),
        [b'&', ..] => ENTITIES.iter().find(|(name, _)| text.starts_with(name)).map(|(name, c)| (*c, name.len())),
        _ => None,
    }
}

/// One character as the bytes of its UTF-8, each in hexadecimal after `prefix`.
fn escaped_bytes(text: &str, prefix: &str) -> Option<(char, usize)> {
    let step = prefix.len() + 2;
    let mut bytes = Vec::new();
    for index in 0..4 {
        let digits = text.get(index * step..(index + 1) * step)?.strip_prefix(prefix)?;
        bytes.extend(hex::decode(digits).ok()?);
        if let Ok(meant) = str::from_utf8(&bytes) {
            return Some((meant.chars().next()?, (index + 1) * step));
        }
    }
    None
}

fn numbered_entity(text: &str) -> Option<(char, usize)> {
    let end = text.bytes().take(10).position(|byte| byte == b';')?;
    let number = match text[2..end].strip_prefix(['x', 'X']) {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text[2..end].parse(),
    };
    Some((char::from_u32(number.ok()?)?, end + 1))
}
