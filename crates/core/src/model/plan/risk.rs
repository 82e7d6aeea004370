//! Likely losses, each of which must be accepted by name.

use std::{fmt, str::FromStr};

use purser_protocol::text::clean;
use serde::{Deserialize, Serialize};

use crate::model::{advice::Advice, error::Error};

/// A likely loss.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Risk {
    /// The name that accepts it.
    pub name: RiskKind,
    /// What may be lost, and how to avoid that.
    pub message: String,
    /// The steps that the message names as a way around it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
}

impl Risk {
    pub(crate) fn advise(mut self, advice: Advice) -> Self {
        self.advice.push(advice);
        self
    }
}

/// The kinds of [`Risk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RiskKind {
    /// The lease has a `storage` item, which providers are known to reject after the fee is paid.
    Storage,
    /// Two apps on one provider have a service of the same name, which then resolves to both.
    SharedServiceName,
    /// An open lease could not be identified, and may be this very app.
    UnidentifiedLease,
    /// Stored data will be destroyed.
    DataLoss,
    /// An operation is given up although its payment may have been made.
    Abandon,
    /// Data that the app is expected to keep will not outlast a restart or an update.
    EphemeralData,
    /// A name that was only guessed belongs to a running app from another project or file.
    OtherProject,
    /// A variable that has a value in the running app would be emptied, because its source is unset.
    BlankVariable,
    /// A database's or a debugger's port, or one that only a development override adds, becomes public.
    PublicPort,
    /// The fee will probably buy nothing: the provider does not answer, or would refuse the registry or the image.
    LikelyRejected,
    /// A build becomes public, in a repository from which the running app has none yet.
    Publish,
}

impl RiskKind {
    const NAMES: [(Self, &str); 11] = [
        (Self::Storage, "storage"),
        (Self::SharedServiceName, "shared-service-name"),
        (Self::UnidentifiedLease, "unidentified-lease"),
        (Self::DataLoss, "data-loss"),
        (Self::Abandon, "abandon"),
        (Self::EphemeralData, "ephemeral-data"),
        (Self::OtherProject, "other-project"),
        (Self::BlankVariable, "blank-variable"),
        (Self::PublicPort, "public-port"),
        (Self::LikelyRejected, "likely-rejected"),
        (Self::Publish, "publish"),
    ];

    pub(crate) fn because(self, message: impl Into<String>) -> Risk {
        Risk { name: self, message: message.into(), advice: Vec::new() }
    }
}

impl fmt::Display for RiskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES.iter().find(|(kind, _)| kind == self).map_or("", |(_, name)| name))
    }
}

impl FromStr for RiskKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::NAMES.iter().find(|(_, name)| *name == text).map(|(kind, _)| *kind).ok_or_else(|| {
            let names = Self::NAMES.map(|(_, name)| name).join(", ");
            Error::invalid(format!("`{}` is not a risk; the risks are {names}", clean(text)))
        })
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "risk ({}): {}", self.name, self.message)
    }
}
