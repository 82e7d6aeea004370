//! Undoing the ways in which a URL, a JSON string or wrapped text spells a value.

use memchr::memchr3;

/// The text with `%41` and `\u0041` as `A`, and with no line breaks, nor the blanks around those.
///
/// Each program escapes other characters, so it is the text that is undone and not the value that is escaped.
pub(crate) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr3(b'%', b'\\', b'\n', text) {
        plain.extend_from_slice(&text[..at]);
        text = &text[at..];
        let (byte, length) = match text {
            [b'\n', ..] => (b'\n', 1),
            [b'%', ..] => hex_number(text.get(1..3)).map_or((b'%', 1), |byte| (byte as u8, 3)),
            [_, b'n', ..] => (b'\n', 2),
            [_, b'r', ..] => (b'\r', 2),
            [_, b't', ..] => (b'\t', 2),
            [_, byte @ (b'"' | b'\'' | b'\\' | b'/'), ..] => (*byte, 2),
            _ => {
                let (character, length) = unicode_escape(text).unwrap_or(('\\', 1));
                plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                text = &text[length..];
                continue;
            }
        };
        text = &text[length..];
        if byte == b'\n' {
            plain.truncate(plain.trim_ascii_end().len());
            text = text.trim_ascii_start();
        } else {
            plain.push(byte);
        }
    }
    plain.extend_from_slice(text);
    plain
}

/// A character beyond 16 bits takes two escapes.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks(6).take(2).map_while(|escape| hex_number(escape.strip_prefix(b"\\u")?.get(..4)));
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, character.len_utf16() * 6))
}

fn hex_number(digits: Option<&[u8]>) -> Option<u16> {
    digits?.iter().try_fold(0, |number, digit| Some(number << 4 | char::from(*digit).to_digit(16)? as u16))
}
