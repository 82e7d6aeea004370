//! The faults that an error lists, as data.

use serde::Serialize;

use crate::model::spec::{Position, SpecProblem};

/// One of the faults that an error lists. Every part is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ListedProblem {
    /// What sort of fault it is.
    pub kind: ProblemKind,
    /// What has the fault: a path in the spec, an image, a token or a lease's id. It is empty for the whole.
    pub subject: String,
    /// What is wrong.
    pub message: String,
    /// Where in the text, for a spec that was read from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// How to put it right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The kinds of [`ListedProblem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// The spec has a key or a value that it may not have.
    InvalidSpec,
    /// The provider would reject the manifest, or could not start it.
    InvalidManifest,
    /// The registry has no such image.
    ImageMissing,
    /// The registry wants credentials for the image.
    ImagePrivate,
    /// The image has no build for linux/amd64.
    ImageForOtherPlatform,
    /// The name is that of some other artifact than an image.
    NotAnImage,
    /// The size's provider takes no new leases.
    SizeNotOffered,
    /// The wallet has no token that pays fees.
    NoTokensForFees,
    /// The wallet cannot buy the credit that the plan needs.
    CreditUnaffordable,
    /// This lease is one of several with the same name.
    SharedAppName,
    /// Nobody can say which app this lease is.
    UnidentifiedLease,
}

impl ListedProblem {
    pub(crate) fn new(kind: ProblemKind, subject: impl ToString, message: impl Into<String>) -> Self {
        Self { kind, subject: subject.to_string(), message: message.into(), position: None, hint: None }
    }

    pub(crate) fn in_spec(kind: ProblemKind, SpecProblem { path, message, position, hint, .. }: SpecProblem) -> Self {
        Self { kind, subject: path, message, position, hint }
    }
}
