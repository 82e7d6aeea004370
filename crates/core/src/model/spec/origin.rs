//! Where a spec came from, and what was changed on the way.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{Position, Provenance, SpecProblem};

/// What was read to make a spec. Every part is safe to print, and none holds a variable's value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The files, in the order read.
    pub files: Vec<String>,
    /// The names of the variables that were read and had a value, sorted.
    pub variables: Vec<String>,
    /// How the spec differs from those files.
    pub findings: Vec<Finding>,
    /// The services whose image's name holds a variable's value that must stay on this machine until a plan is approved.
    #[doc(hidden)]
    #[serde(skip)]
    pub withheld_images: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub provenance: Provenance,
}

/// One thing that an import changed, doubts or cannot do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The service, as the file names it.
    pub service: Option<String>,
    /// The key, such as `ports` or `deploy.replicas`; empty if it is about a whole file.
    pub key: String,
    /// What is the matter and, after a semicolon, what to do.
    pub message: String,
    /// The file.
    pub file: Option<String>,
    /// The place in that file.
    #[serde(flatten)]
    pub position: Option<Position>,
    #[doc(hidden)]
    #[serde(skip)]
    pub topic: Option<FindingTopic>,
}

/// A matter on which a plan may know more than the files do. The plan then leaves the finding out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum FindingTopic {
    /// Providers may refuse the registry of an image whose name is shown.
    Registry,
    /// Which port the provider's HTTPS address leads to.
    HttpsPort,
    /// That a volume lasts only under a `VOLUME` of the image.
    Persistence,
}

/// How much a [`Finding`] matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// A change that is unlikely to be noticed.
    Note,
    /// The app may behave differently, or not start.
    Warning,
    /// Data is likely to be lost.
    Risk,
    /// There is no spec until this is put right.
    Error,
}

impl Finding {
    /// A finding with no service and no place. Its text must be safe to print.
    #[doc(hidden)]
    pub fn new(severity: Severity, key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            severity,
            service: None,
            key: key.into(),
            message: message.into(),
            file: None,
            position: None,
            topic: None,
        }
    }

    /// A line to print for each thing that is said, from the least grave to the most. What is said alike of
    /// several services takes one line, as in `compose.yaml:4,9: web, db: restart: message`.
    pub fn summary<'a>(findings: impl IntoIterator<Item = &'a Self>) -> Vec<(Severity, String)> {
        let mut groups: IndexMap<_, Vec<&Self>> = IndexMap::new();
        for finding in findings {
            groups.entry((finding.severity, &finding.file, &finding.key, &finding.message)).or_default().push(finding);
        }
        groups.sort_by_key(|(severity, ..), _| *severity);
        groups.into_iter().map(|((severity, ..), group)| (severity, line(&group))).collect()
    }
}

impl From<SpecProblem> for Finding {
    fn from(SpecProblem { path, message, position, hint, .. }: SpecProblem) -> Self {
        let (service, key) = match path.strip_prefix("services.") {
            Some(rest) => rest.split_once('.').map_or((Some(rest), ""), |(service, key)| (Some(service), key)),
            None => (None, path.as_str()),
        };
        let message = hint.map_or(message.clone(), |hint| format!("{message}; {hint}"));
        Self { service: service.map(str::to_owned), position, ..Self::new(Severity::Error, key, message) }
    }
}

/// As `compose.yaml:12: db: ports: message`, without the severity.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&line(&[self]))
    }
}

/// Findings that differ only in service and position.
fn line(group: &[&Finding]) -> String {
    let Some(first) = group.first() else { return String::new() };
    let distinct = |part: fn(&Finding) -> Option<String>, separator| {
        Vec::from_iter(group.iter().filter_map(|finding| part(finding)).collect::<IndexSet<_>>()).join(separator)
    };
    let place = match (first.file.clone(), distinct(|finding| Some(finding.position?.line.to_string()), ",")) {
        (file, lines) if lines.is_empty() => file.unwrap_or_default(),
        (Some(file), lines) => format!("{file}:{lines}"),
        (None, lines) => format!("line {lines}"),
    };
    let parts = [place, distinct(|finding| finding.service.clone(), ", "), first.key.clone(), first.message.clone()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Risk => "risk",
            Self::Error => "error",
        })
    }
}
