//! JavaScript writes half of a surrogate pair when it cuts a string inside an emoji. Rust's strings cannot hold one.

const ESCAPE_BYTES: usize = 6;

/// The same JSON, with U+FFFD for each escape of an unpaired surrogate.
pub(super) fn replace_lone(json: &[u8]) -> Vec<u8> {
    let (mut mended, mut at) = (json.to_vec(), 0);
    let unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match (unit(at), unit(at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                mended[at..at + ESCAPE_BYTES].copy_from_slice(br"\ufffd");
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
    mended
}

#[test]
fn only_unpaired_halves_are_replaced() {
    let mended = replace_lone(br#""\ud83d\ude00 \ud83d \ude00\ud83d\ud83d\ude00 \\ud83d\ud83d""#);
    assert_eq!(serde_json::from_slice::<String>(&mended).unwrap(), "😀 \u{fffd} \u{fffd}\u{fffd}😀 \\ud83d\u{fffd}");
    assert_eq!(replace_lone(br"\u12\"), br"\u12\");
}
