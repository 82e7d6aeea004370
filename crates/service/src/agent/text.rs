//! Text that an agent has cut inside a character.
//!
//! JavaScript writes half of a surrogate pair when it cuts a string inside an emoji, and other languages cut between
//! the bytes of UTF-8. Rust's strings can hold neither. Mending never makes a text longer, so it needs no second copy.

use std::{fmt, mem};

use serde::{Deserialize, Deserializer, de::Visitor};

const ESCAPE_BYTES: usize = 6;
const MAX_SHORT_BYTES: usize = 4 << 10;
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

/// A JSON string that may begin or end inside a character. Half of a surrogate pair takes three bytes, as in WTF-8.
pub(super) struct Piece(Vec<u8>);

/// The reply, or the reasoning, as it arrives in pieces.
#[derive(Default)]
pub(super) struct Prose {
    /// The start of a character whose end should begin the next piece.
    held: Vec<u8>,
    /// Names the message of the last piece. `None` until there is text that the next would run into.
    message: Option<String>,
}

impl Prose {
    /// Gives `show` what can be shown now. A blank line parts one message from the next.
    pub(super) fn add(&mut self, message: &str, Piece(mut bytes): Piece, mut show: impl FnMut(String)) {
        if bytes.is_empty() {
            return;
        }
        if self.message.as_deref().is_some_and(|last| last != message && !message.is_empty()) {
            self.finish(&mut show);
            show("\n\n".to_owned());
        }
        self.message.get_or_insert_with(|| message.to_owned());
        if !self.held.is_empty() {
            bytes.splice(..0, mem::take(&mut self.held));
            join_surrogates(&mut bytes);
        }
        let text = String::from_utf8(bytes).unwrap_or_else(|error| {
            let mut bytes = error.into_bytes();
            self.held = bytes.split_off(bytes.len() - unfinished_bytes(&bytes));
            mend_utf8(&mut bytes);
            String::from_utf8(bytes).unwrap_or_default()
        });
        if !text.is_empty() {
            show(text);
        }
    }

    /// Ends the text: no more will come of a character that was begun.
    pub(super) fn finish(&mut self, mut show: impl FnMut(String)) {
        self.message = None;
        if !mem::take(&mut self.held).is_empty() {
            show(char::REPLACEMENT_CHARACTER.into());
        }
    }
}

/// Makes a line fit to parse and to pass on in an event, in which a carriage return would end the `data` field.
pub(super) fn mend_line(line: &mut [u8]) {
    mend_utf8(line);
    let mut at = 0;
    while let Some(offset) = line.get(at..).and_then(|rest| memchr::memchr2(b'\\', b'\r', rest)) {
        at += offset;
        if line[at] == b'\r' {
            line[at] = b' ';
            continue;
        }
        let unit = |at: usize| {
            let digits = line.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
            u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
        };
        at += match (unit(at), unit(at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                line[at..at + ESCAPE_BYTES].copy_from_slice(br"\ufffd");
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
}

/// Half of a surrogate pair becomes U+FFFD, and any other byte that is not UTF-8 a question mark.
fn mend_utf8(mut bytes: &mut [u8]) {
    while let Err(error) = str::from_utf8(bytes) {
        let rest = &mut bytes[error.valid_up_to()..];
        let substitute = if matches!(rest, [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..]) { REPLACEMENT } else { b"?" };
        let (broken, rest) = rest.split_at_mut(substitute.len());
        broken.copy_from_slice(substitute);
        bytes = rest;
    }
}

fn unfinished_bytes(bytes: &[u8]) -> usize {
    if matches!(bytes, [.., 0xED, 0xA0..=0xAF, 0x80..=0xBF]) {
        return 3;
    }
    let is_unfinished = |end: &[u8]| str::from_utf8(end).is_err_and(|error| error.error_len().is_none());
    (1..=bytes.len().min(3)).find(|length| is_unfinished(&bytes[bytes.len() - length..])).unwrap_or(0)
}

fn join_surrogates(bytes: &mut Vec<u8>) {
    let [0xED, high @ 0xA0..=0xAF, high_end, 0xED, low @ 0xB0..=0xBF, low_end, ..] = bytes[..] else { return };
    let unit = |middle: u8, end: u8| 0xD000 | u16::from(middle & 0x3F) << 6 | u16::from(end & 0x3F);
    bytes.splice(..6, String::from_utf16_lossy(&[unit(high, high_end), unit(low, low_end)]).into_bytes());
}

impl Piece {
    pub(super) fn as_short_text(&self) -> Option<&str> {
        if self.0.len() <= MAX_SHORT_BYTES { str::from_utf8(&self.0).ok() } else { None }
    }
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

impl<'de> Deserialize<'de> for Piece {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(PieceVisitor)
    }
}

struct PieceVisitor;

impl Visitor<'_> for PieceVisitor {
    type Value = Piece;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Piece, E> {
        Ok(Piece(bytes.to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(pieces: &[(&str, &[u8])]) -> String {
        let (mut prose, mut shown) = (Prose::default(), String::new());
        for (message, inside) in pieces {
            let piece = serde_json::from_slice(&[b"\"", *inside, b"\""].concat()).unwrap();
            prose.add(message, piece, |text| shown += &text);
        }
        prose.finish(|text| shown += &text);
        shown
    }

    #[test]
    fn a_character_is_whole_wherever_it_was_cut() {
        assert_eq!(joined(&[("", br"a\ud83d"), ("", b""), ("", br"\ude00\ud83d"), ("", br"\ude01b")]), "a😀😁b");
        let text = "é한😀".as_bytes();
        assert_eq!(joined(&text.chunks(1).map(|byte| ("", byte)).collect::<Vec<_>>()), "é한😀");
    }

    #[test]
    fn a_character_that_is_never_finished_is_marked() {
        assert_eq!(joined(&[("", br"\ude00a\ud83d"), ("", b"b\xff"), ("", br"\ud83d")]), "\u{fffd}a\u{fffd}b?\u{fffd}");
    }

    #[test]
    fn a_blank_line_parts_messages() {
        assert_eq!(joined(&[("1", b"a"), ("1", b"b"), ("", b"c"), ("2", b""), ("3", b"d")]), "abc\n\nd");
    }

    #[test]
    fn only_unpaired_halves_are_replaced_in_a_line() {
        let mut line = [br#""\ud83d\ude00 \ud83d \ude00\ud83d\ud83d\ude00 \\ud83d\ud83d"#, &b"\xe9\"\r"[..]].concat();
        mend_line(&mut line);
        assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), "😀 \u{fffd} \u{fffd}\u{fffd}😀 \\ud83d\u{fffd}?");
        assert!(line.ends_with(b"\" "));
        mend_line(&mut br"\u12\".to_vec());
    }
}
