//! Durations as Go writes them, such as `1m30s`.

/// A duration such as `1m30s` in nanoseconds, if it is well formed and fits 64 bits.
pub fn parse_duration(text: &str) -> Option<i64> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        total = total.checked_add(scale(number, unit_nanos(unit)?)?)?;
        rest = tail;
        if rest.is_empty() {
            return (sign * total).try_into().ok();
        }
    }
}

fn unit_nanos(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    })
}

fn scale(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let whole: i128 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let part = fraction.bytes().rev().fold(0, |lower, digit| (lower + i128::from(digit - b'0') * unit) / 10);
    whole.checked_mul(unit)?.checked_add(part)
}

#[cfg(test)]
mod tests {
    use super::parse_duration as parse;

    #[test]
    fn go_durations_are_read_exactly() {
        assert_eq!(parse("1m2.5s"), Some(62_500_000_000));
        assert_eq!(parse("-.5ms"), Some(-500_000));
        assert_eq!(parse("+1.h1µs"), Some(3_600_000_001_000));
        assert_eq!(parse("-0"), Some(0));
        assert_eq!(parse("-9223372036854775808ns"), Some(i64::MIN));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "-", "20", "00", "s", ".s", "1..2s", "1 s", "1d", "1s2", "1S", "9223372036854775808ns"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
