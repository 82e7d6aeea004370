//! What came of reading an app.

use std::{collections::HashMap, path::PathBuf};

use purser_core::{
    Error, ErrorKind,
    spec::{AppName, AppSpec, Finding, Position, Provenance, Severity, SpecProblem, SpecText},
};

use crate::{Request, Suggestions, disk, git};

/// An app, or every reason why there is none. All text but the spec's JSON form is safe to print.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The request's name, else the file's `name`, else one made from the file's, its folder's or the image's.
    pub name: Option<AppName>,
    /// Whether that name was made from the file's, its folder's or the image's.
    #[doc(hidden)]
    pub is_name_guessed: bool,
    /// There is none exactly when a finding is an error.
    pub spec: Option<AppSpec>,
    /// Every change, doubt and blocker, in the order of files and lines.
    pub findings: Vec<Finding>,
    /// What the first file turned out to be, if one could be read.
    pub format: Option<Format>,
    /// The first file, from the request's folder, unless text stood in for it.
    pub file: Option<PathBuf>,
    /// What messages call that file or text. An image has no label.
    pub label: Option<String>,
    /// An app spec's errors, with their paths.
    pub problems: Vec<SpecProblem>,
    /// The override file, if it was read only because it is there.
    #[doc(hidden)]
    pub automatic_override: Option<PathBuf>,
    pub(crate) places: Places,
    /// JSON pointers to the texts in the spec that hold a variable's value, besides the containers' own variables.
    pub(crate) filled: Vec<String>,
    pub(crate) suggestions: Suggestions,
}

/// The kinds of file that describe an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// An app spec.
    Spec,
    /// A Compose file.
    Compose,
}

#[derive(Clone, Debug)]
pub(crate) enum Places {
    Spec(SpecText),
    /// From paths in the spec to files and positions.
    Compose(HashMap<String, (String, Position)>),
}

impl Loaded {
    pub(crate) fn new(format: Option<Format>) -> Self {
        Self {
            name: None,
            is_name_guessed: false,
            spec: None,
            findings: Vec::new(),
            format,
            file: None,
            label: None,
            problems: Vec::new(),
            automatic_override: None,
            places: Places::Compose(HashMap::new()),
            filled: Vec::new(),
            suggestions: Suggestions::default(),
        }
    }

    /// The name and spec to deploy, or an error of invalid input that lists the blockers.
    pub fn app(&self) -> Result<(AppName, AppSpec), Error> {
        let spec = self.require_spec()?.clone();
        let nameless = || {
            Error::new(ErrorKind::InvalidInput, "this app has no name").hint("give it one, or put a `name` in the file")
        };
        Ok((self.name.clone().ok_or_else(nameless)?, spec))
    }

    /// The spec, which may have no name, or an error of invalid input that lists the blockers.
    pub fn require_spec(&self) -> Result<&AppSpec, Error> {
        self.spec.as_ref().ok_or_else(|| Error::new(ErrorKind::InvalidInput, self.refusal()))
    }

    /// The file and position that gave rise to a path in the spec, such as `services.web.size`, or to its parent.
    #[doc(hidden)]
    pub fn place(&self, path: &str) -> Option<(&str, Position)> {
        match &self.places {
            Places::Spec(text) => self.label.as_deref().zip(text.position(path)),
            Places::Compose(places) => {
                with_parents(path).find_map(|path| places.get(path)).map(|(file, position)| (file.as_str(), *position))
            }
        }
    }

    /// Where the first file lies, by which a plan tells this project from another with the same name.
    pub(crate) fn provenance(&self, request: &Request) -> Provenance {
        let location = self.file.as_deref().and_then(|file| disk::location(request, file));
        Provenance {
            guessed_name: self.name.clone().filter(|_| self.is_name_guessed),
            project: location.as_deref().and_then(git::project_of),
            path: location.map(|path| path.to_string_lossy().into_owned()),
            is_confined: request.is_confined,
            ..Provenance::default()
        }
    }

    fn refusal(&self) -> String {
        let errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let errors = Finding::summary(errors).into_iter().map(|(_, line)| line);
        let problems =
            self.problems.iter().cloned().map(|mut problem| match self.label.as_ref().zip(problem.position.take()) {
                Some((label, Position { line, column })) => format!("{label}:{line}:{column}: {problem}"),
                None => problem.to_string(),
            });
        let (headline, lines): (_, Vec<_>) = match (self.format, &self.label) {
            (Some(Format::Spec), Some(label)) => (Some(format!("{label} is not a valid spec:")), problems.collect()),
            (Some(Format::Spec), None) => (Some("the arguments do not make a valid spec:".into()), problems.collect()),
            (Some(Format::Compose), Some(label)) => {
                (Some(format!("{label} cannot be deployed as it is:")), errors.collect())
            }
            _ => (None, errors.collect()),
        };
        headline.into_iter().chain(lines).collect::<Vec<_>>().join("\n")
    }
}

/// A path in a spec, and then each of its parents.
pub(crate) fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]))
}
