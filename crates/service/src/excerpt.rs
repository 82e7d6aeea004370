//! Bounded memories of a text that arrives in pieces.

use std::collections::VecDeque;

/// The last `BYTES` of a text.
#[derive(Default)]
pub(crate) struct Tail<const BYTES: usize> {
    bytes: VecDeque<u8>,
    cut: bool,
}

impl<const BYTES: usize> Tail<BYTES> {
    pub(crate) fn push(&mut self, text: &str) {
        self.cut |= self.bytes.len() + text.len() > BYTES;
        let new = &text.as_bytes()[text.len().saturating_sub(BYTES)..];
        self.bytes.drain(..(self.bytes.len() + new.len()).saturating_sub(BYTES));
        let room = (self.bytes.len() + new.len()).next_power_of_two().min(BYTES);
        self.bytes.reserve_exact(room - self.bytes.len());
        self.bytes.extend(new);
    }

    pub(crate) fn into_text(self) -> String {
        // Only the first character can be incomplete.
        Vec::from(self.bytes).utf8_chunks().map(|chunk| chunk.valid()).collect()
    }
}

/// The first and the last `BYTES` of a text.
#[derive(Default)]
pub(crate) struct Excerpt<const BYTES: usize> {
    start: String,
    start_is_full: bool,
    end: Tail<BYTES>,
}

impl<const BYTES: usize> Excerpt<BYTES> {
    pub(crate) fn of(text: &str) -> String {
        let mut excerpt = Self::default();
        excerpt.push(text);
        excerpt.into_text()
    }

    pub(crate) fn push(&mut self, text: &str) {
        let room = if self.start_is_full { 0 } else { BYTES - self.start.len() };
        let (start, rest) = text.split_at(text.floor_char_boundary(room));
        self.start.push_str(start);
        self.start_is_full |= !rest.is_empty();
        self.end.push(rest);
    }

    pub(crate) fn into_text(self) -> String {
        let gap = if self.end.cut { " […] " } else { "" };
        [&self.start, gap, &self.end.into_text()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_fits_is_kept_whole() {
        assert_eq!(Excerpt::<4>::of("abcdefgh"), "abcdefgh");
    }

    #[test]
    fn cuts_fall_between_characters_however_the_text_arrives() {
        let text = "가나다라마바사";
        let mut piecemeal = Excerpt::<7>::default();
        text.split_inclusive(|_| true).for_each(|letter| piecemeal.push(letter));
        assert_eq!(piecemeal.into_text(), "가나 […] 바사");
        assert_eq!(Excerpt::<7>::of(text), "가나 […] 바사");
    }
}
