//! Variables, files of them, and whole Compose files and specs.

use std::{fs, sync::LazyLock};

use purser_compose::{Loaded, Request};
use purser_core::spec::Severity;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::assert_printable;

/// Longer than the comparisons from which libFuzzer learns, so that no input comes to hold them.
const SECRET: &str = "q7vk2mzx9hw4jt6bn3yd8rf5cl1gs0pe-a-value-of-the-users-that-is-never-shown";
const WITHHELD: &str = "e0sg1lc5fr8dy3nb6tj4wh9xzm2kv7qp-a-value-of-pursers-that-is-never-sent";

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// No finding shows a variable's value or a control character, and no spec holds purser's own secrets.
pub(crate) fn check_file(text: &str) {
    load(text);
}

/// The same for values and `.env` files. Escaped text comes back as it was, and Windows line ends change nothing.
pub(crate) fn check_interpolation(text: &str) {
    let value_of = |written: &str| value(&load_service(json!({"image": "a", "environment": {"V": written}})));
    let expanded = value_of(text);
    if let Some(literal) = value_of(&text.replace('$', "$$")) {
        assert_eq!(literal, text);
    }
    if let Some((expanded, as_default)) =
        expanded.filter(|_| !text.contains(['{', '}'])).zip(value_of(&format!("${{UNSET:-{text}}}")))
    {
        assert_eq!(as_default, expanded);
    }

    let from_file = |file: &str| {
        fs::write(FOLDER.path().join("app.env"), file).unwrap();
        load_service(json!({"image": "a", "env_file": "app.env"}))
    };
    let as_saved = from_file(text);
    if !text.contains('\r') {
        let from_windows = from_file(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!((json!(from_windows.spec), from_windows.findings), (json!(as_saved.spec), as_saved.findings));
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        if let Some(quoted) = value(&from_file(&format!("V=\"{escaped}\""))) {
            assert_eq!(quoted, text);
        }
    }
}

fn value(loaded: &Loaded) -> Option<String> {
    let spec = json!(loaded.spec.as_ref()?);
    Some(spec["services"]["web"]["env"]["V"].as_str().unwrap().to_owned())
}

pub(crate) fn load_service(service: Value) -> Loaded {
    load(&json!({"x-purser": {}, "services": {"web": service}}).to_string())
}

fn load(text: &str) -> Loaded {
    let variables = [("S", SECRET), ("COSMOS_MNEMONIC", WITHHELD), ("E", ""), ("N", "80"), ("D", "$S")];
    let loaded = purser_compose::load(&Request::new(FOLDER.path()).text("input", text).variables(variables).confined());
    assert_eq!(loaded.spec.is_none(), loaded.findings.iter().any(|finding| finding.severity == Severity::Error));
    assert!(loaded.findings.len() <= 1002);
    for finding in loaded.findings.iter().map(ToString::to_string) {
        assert_printable(&finding);
        assert!(!finding.contains(&SECRET[..32]) && !finding.contains(&WITHHELD[..32]), "{finding}");
    }
    assert!(!json!(loaded.spec).to_string().contains(WITHHELD));
    loaded
}
