//! Likely losses, each of which must be accepted by name.

use std::{collections::BTreeSet, fmt, str::FromStr};

use purser_protocol::{
    chain::{Lease, LeaseState},
    manifest::{FredPolicy, ImageRef, Service},
    text::clean,
};
use serde::{Deserialize, Serialize};

use super::{ItemKind, PlannedItem};
use crate::{Advice, Error, spec::AppSpec};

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

/// The risk of a storage item among the items of a new lease.
pub(super) fn of_storage(items: &[PlannedItem]) -> Option<Risk> {
    items.iter().any(|item| item.kind == ItemKind::Storage).then(|| {
        RiskKind::Storage.because(
            "Fred's Docker backend rejects a lease with a storage item, after the fee is paid. Nor does a SKU's name \
             show that data persists. Give the service a `size` that has disk instead.").advise(Advice::ChooseSize)
    })
}

/// The risks of creating a lease with these items beside the wallet's other leases.
pub(super) fn of_neighbours<'a>(
    items: &[PlannedItem],
    others: impl Iterator<Item = &'a Lease>,
    policy: FredPolicy,
) -> Vec<Risk> {
    let mut risks = Vec::new();
    for lease in others {
        // A flat spec gives its one service no name, so nobody calls it by one.
        let are_both_flat = items.iter().all(|item| item.service_name.is_none())
            && lease.items.iter().all(|item| item.service_name.is_none());
        if let Some(shared) = shared_names(items, lease, policy).filter(|_| !are_both_flat) {
            risks.push(RiskKind::SharedServiceName.because(format!(
                "Lease {} on this provider also has {shared}. A shared name resolves to both apps, so one can write to \
                 the other's data. Rename the service.",
                lease.uuid,
            )));
        }
    }
    risks
}

/// The names that would resolve to services of both, such as `` `web`, `db` ``. From v0.14 each lease has its own network.
pub(super) fn shared_names(items: &[PlannedItem], other: &Lease, policy: FredPolicy) -> Option<String> {
    let mut shared = Vec::new();
    for item in
        items.iter().filter(|item| item.kind == ItemKind::Compute && item.sku.provider_uuid == other.provider_uuid)
    {
        let name = item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME);
        if other.items.iter().any(|theirs| theirs.service_name.as_deref().unwrap_or(Service::SINGLE_NAME) == name) {
            shared.push(format!("`{}`", clean(name)));
        }
    }
    (policy == FredPolicy::V0_13 && !shared.is_empty()).then(|| shared.join(", "))
}

/// The risk of the registries that providers refuse by default, unless this one is seen to run an image from there.
pub(super) fn of_registries(spec: &AppSpec, running_there: &[Service]) -> Option<Risk> {
    let registry = |name: &str| {
        let image = name.parse::<ImageRef>().ok()?;
        (!image.is_on_default_registry()).then(|| clean(image.registry()))
    };
    let mut registries: BTreeSet<_> = spec.services().iter().filter_map(|service| registry(&service.image)).collect();
    registries.retain(|wanted| running_there.iter().all(|service| registry(&service.image).as_ref() != Some(wanted)));
    if registries.is_empty() {
        return None;
    }
    let allowed = ImageRef::DEFAULT_REGISTRIES.join(" and ");
    let registries = Vec::from_iter(registries).join(", ");
    Some(RiskKind::LikelyRejected.because(format!(
        "Providers pull only from {allowed} by default, so this one will probably reject {registries} after the fee is \
         paid. Push the image to one of those, unless the provider has said that it allows yours."
    )))
}

pub(super) fn unidentified(lease: &Lease) -> Risk {
    let doubt = match lease.state {
        LeaseState::Pending => format!("Lease {} is pending, so nobody can yet say which app it is", lease.uuid),
        _ => format!("The provider of lease {} did not say which app it runs", lease.uuid),
    };
    RiskKind::UnidentifiedLease
        .because(format!("{doubt}. If it is this one, you would pay for both."))
        .advise(Advice::RunAgainLater)
}
