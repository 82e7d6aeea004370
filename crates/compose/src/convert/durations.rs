//! Durations. Compose has days and weeks, which a provider does not.

use crate::field::Field;

/// The duration in a provider's units. One that is malformed is passed on, for the manifest's rules to report.
pub(super) fn read(field: &Field) -> Option<String> {
    let text = field.text()?;
    if text.parse::<f64>().is_ok_and(|number| number != 0.0) {
        field.error("a duration needs a unit; write it as `30s` or `1m30s`");
        return None;
    }
    Some(text.split_inclusive(char::is_alphabetic).map(in_hours_at_most).collect())
}

fn in_hours_at_most(part: &str) -> String {
    for (unit, hours) in [('d', 24.0), ('w', 7.0 * 24.0)] {
        if let Some(Ok(count)) = part.strip_suffix(unit).map(str::parse::<f64>) {
            return format!("{}h", count * hours);
        }
    }
    part.to_owned()
}
