//! What must hold of a search, whatever a layer holds.

use std::collections::HashSet;

use purser_protocol::text::clean_lines;

use super::{Content, layer::Scanner, values::Values};
use crate::Secrets;

/// Longer than the comparisons from which libFuzzer learns, so that no input comes to hold it.
const SECRET: &str = "q7vk2mzx9hw4jt6bn3yd8rf5cl1gs0pe-a-value-of-the-users-that-is-never-shown";

/// Searches `input` as a layer. Then takes its first line as a file's path and the rest as its content, and checks
/// that such a file does not hide a secret in the next one.
pub fn fuzz_layer(input: &[u8]) {
    if let Ok(Content::Layer(layer)) = Content::of(input) {
        findings_in(layer);
    }
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let path = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let mut layer = tar::Builder::new(Vec::new());
    for (path, content) in [(&*path, parts.next().unwrap_or_default()), ("app/leak", SECRET.as_bytes())] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        if layer.append_data(&mut header, path, content).is_err() {
            return;
        }
    }
    let findings = findings_in(&*layer.into_inner().unwrap());
    assert!(findings.is_none_or(|findings| findings.iter().any(|finding| finding.contains("app/leak"))));
}

/// `None` if the layer cannot be read, which stops a push too.
fn findings_in(layer: impl std::io::Read) -> Option<Vec<String>> {
    let mut secrets = Secrets::default();
    secrets.add_variable("DB_PASSWORD", SECRET);
    let values = Values::new(&secrets);
    let own_files = HashSet::new();
    let mut scanner = Scanner::new(&secrets, &values, &own_files);
    scanner.layer(layer).ok()?;
    for finding in &scanner.findings {
        assert!(
            clean_lines(finding) == *finding && !finding.contains('\n') && !finding.contains(SECRET),
            "{finding:?}"
        );
    }
    Some(Vec::from_iter(scanner.findings))
}

#[test]
fn a_damaged_archive_does_not_hide_the_next_file() {
    for input in [&b"a.zip\nPK\x03\x04\xff\xff"[..], b"a.gz\n\x1f\x8b\x08\0", b"\x1b[2J/.env\nA=1"] {
        fuzz_layer(input);
    }
}
