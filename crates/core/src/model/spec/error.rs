//! What is wrong with a spec, and where.

use std::fmt;

use purser_protocol::manifest::Problem;
use serde::Serialize;

/// Every reason why a spec was refused. It holds no value of a variable or a label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError {
    pub(super) problems: Vec<SpecProblem>,
}

impl SpecError {
    /// The problems; at least one. Those of a text come in the order of their positions.
    pub fn problems(&self) -> &[SpecProblem] {
        &self.problems
    }
}

impl From<SpecProblem> for SpecError {
    fn from(problem: SpecProblem) -> Self {
        Self { problems: vec![problem] }
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for SpecError {}

/// One fault in a spec. Every part is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SpecProblem {
    /// Where, such as `services.web.env.PORT`; empty for the whole spec.
    pub path: String,
    /// What is wrong.
    pub message: String,
    /// Where in the text, if the spec was read from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// How to put it right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Whether the fault is a key that specs do not have.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_unknown_key: bool,
}

impl SpecProblem {
    pub(crate) fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), position: None, hint: None, is_unknown_key: false }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }
}

impl From<Problem> for SpecProblem {
    fn from(problem: Problem) -> Self {
        let (fault, remedy) = problem.parts();
        Self { hint: remedy.map(str::to_owned), ..Self::new(&problem.path, fault) }
    }
}

impl fmt::Display for SpecProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = self.position {
            write!(f, "{position}: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}
