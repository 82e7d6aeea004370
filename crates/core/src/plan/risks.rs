//! Likely losses, each of which must be accepted by name.

use std::{fmt, str::FromStr};

use purser_protocol::{
    chain::{Lease, LeaseState},
    manifest::Service,
    text::clean,
};
use serde::{Deserialize, Serialize};

use super::{ItemKind, PlannedItem};
use crate::Error;

/// A likely loss.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Risk {
    /// The name that accepts it.
    pub name: RiskKind,
    /// What may be lost, and how to avoid that.
    pub message: String,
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
}

impl RiskKind {
    const NAMES: [(Self, &str); 10] = [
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
    ];

    pub(crate) fn because(self, message: impl Into<String>) -> Risk {
        Risk { name: self, message: message.into() }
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

/// The risks of creating a lease with these items, beside the wallet's other leases.
pub(super) fn of_new_lease<'a>(items: &[PlannedItem], others: impl Iterator<Item = &'a Lease>) -> Vec<Risk> {
    let mut risks = Vec::new();
    if items.iter().any(|item| item.kind == ItemKind::Storage) {
        risks.push(RiskKind::Storage.because(
            "Fred's Docker backend rejects a lease with a storage item, after the fee is paid. Nor does a SKU's name \
             show that data persists. Give the service a `size` that has disk instead.",
        ));
    }
    let compute = items.iter().filter(|item| item.kind == ItemKind::Compute);
    let ours: Vec<_> = compute.map(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME)).collect();
    for lease in others.filter(|lease| items.iter().any(|item| item.sku.provider_uuid == lease.provider_uuid)) {
        let mut theirs: Vec<_> =
            lease.items.iter().map(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME)).collect();
        theirs.dedup();
        let shared: Vec<_> = ours.iter().filter(|name| theirs.contains(name)).map(|name| format!("`{name}`")).collect();
        // An app of one service calls no other by name.
        if !shared.is_empty() && (ours.len() > 1 || theirs.len() > 1) {
            risks.push(RiskKind::SharedServiceName.because(format!(
                "Lease {} on this provider also has {}. A shared name resolves to both apps, so one can write to \
                 the other's data. Rename the service.",
                lease.uuid,
                shared.join(", ")
            )));
        }
    }
    risks
}

pub(super) fn unidentified(lease: &Lease) -> Risk {
    let doubt = match lease.state {
        LeaseState::Pending => format!("Lease {} is pending, so nobody can yet say which app it is", lease.uuid),
        _ => format!("The provider of lease {} did not say which app it runs", lease.uuid),
    };
    RiskKind::UnidentifiedLease.because(format!("{doubt}. If it is this one, you would pay for both."))
}
