//! A project's folder, and what a test asks of an import.

use std::{fs, path::PathBuf};

use purser_compose::{Loaded, Request, load};
use purser_core::spec::Severity;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const WEB: &str = "services: {web: {image: app, ports: ['80:80']}}";

/// A folder called `shop`, inside one that nothing else uses.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("")).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("shop").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn load(&self, request: impl FnOnce(Request) -> Request) -> Import {
        Import::of(&request(Request::new(self.path(""))))
    }
}

pub(crate) fn files(files: &[(&str, &str)]) -> Import {
    Folder::with(files).load(|request| request)
}

pub(crate) fn compose(text: &str) -> Import {
    files(&[("compose.yaml", text)])
}

/// One service, `web`, with an image and these keys.
pub(crate) fn web(keys: &str) -> Import {
    compose(&format!("services:\n  web:\n    image: app\n    {}\n", keys.replace('\n', "\n    ")))
}

pub(crate) struct Import(pub(crate) Loaded);

impl Import {
    pub(crate) fn of(request: &Request) -> Self {
        let loaded = load(request);
        assert_eq!(loaded.spec.is_none(), loaded.findings.iter().any(|finding| finding.severity == Severity::Error));
        Self(loaded)
    }

    pub(crate) fn report(&self) -> String {
        self.0.findings.iter().map(|finding| format!("{} {finding}\n", finding.severity)).collect()
    }

    #[track_caller]
    pub(crate) fn spec(&self) -> Value {
        assert!(self.0.spec.is_some(), "{}", self.report());
        json!(self.0.spec)
    }

    #[track_caller]
    pub(crate) fn web(&self) -> Value {
        self.spec()["services"]["web"].take()
    }

    #[track_caller]
    pub(crate) fn services(&self) -> Vec<String> {
        self.spec()["services"].as_object().unwrap().keys().cloned().collect()
    }

    /// There is a finding of this severity whose line holds `text`.
    #[track_caller]
    pub(crate) fn says(self, severity: &str, text: &str) -> Self {
        let report = self.report();
        assert!(
            report.lines().any(|line| line.starts_with(severity) && line.contains(text)),
            "no {severity} with {text:?}:\n{report}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn hides(self, text: &str) -> Self {
        let shown = format!("{:?} {:?}", self.0, self.0.app().err());
        assert!(!shown.contains(text), "{text:?} is shown:\n{shown}");
        self
    }
}
