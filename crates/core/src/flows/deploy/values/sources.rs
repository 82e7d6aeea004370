//! The manifests from which an app's secrets can be read.

use std::collections::BTreeMap;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    provider::Release,
};

use super::{ValuesReview, adoption::running_value, listed};
use crate::{
    flows::deploy::retained_advice::{closed_leases_like, has_no_last_data, recorded_leases},
    model::{
        Advice, AppValues, Error, ErrorKind, RemarkKind, RiskKind, SecretName, SecretSource, SecretValue, Session,
        spec::{AppName, AppSpec, MarkedText, is_address_variable},
    },
    plan::{AppLeases, Retention, WantedApp, known_app_name, read_retention},
};

#[derive(Default)]
pub(super) struct SecretSources {
    /// What the app's leases run, or last ran. The lease that keeps the data comes first.
    current: Vec<(Vec<u8>, AppValues)>,
    /// The records of its other releases, newest first. Even one that failed may have given a database its password.
    other: Vec<AppValues>,
    gap: Option<UnreadLease>,
}

/// A lease that may have secrets which could not be read.
enum UnreadLease {
    Silent(LeaseUuid),
    Retained(LeaseUuid),
    /// It is closed, and either its name or the fate of its data is unknown.
    Doubtful(LeaseUuid),
}

pub(super) async fn read_secret_sources(
    session: &Session<'_>,
    wanted: &WantedApp,
    app_leases: &AppLeases,
    needed: &AppValues,
    review: &mut ValuesReview,
) -> Result<SecretSources, Error> {
    let needs_secrets = needed.texts.iter().flat_map(MarkedText::names).any(|name| !is_address_variable(name));
    let mut sources = SecretSources::default();
    if let Some(kept) = &app_leases.kept {
        let good = kept.deployed.as_ref().and_then(|deployed| deployed.good()).map(|(_, manifest)| manifest);
        match good.or_else(|| kept.first_manifest.clone().map(String::into_bytes)) {
            Some(manifest) => sources.add(manifest)?,
            None => sources.gap = Some(UnreadLease::Silent(kept.lease.uuid)),
        }
        if let Some(deployed) = kept.deployed.as_ref().filter(|_| needs_secrets) {
            let manifests = deployed.releases.iter().rev().filter_map(Release::manifest);
            sources.other.extend(manifests.filter_map(|manifest| AppValues::of(&manifest).ok()));
        }
    }
    for old in app_leases.replaced.iter().filter(|old| old.lease.state == LeaseState::Active) {
        match &old.manifest {
            Some(manifest) => sources.add(manifest.clone())?,
            None if needs_secrets => {
                sources.add_own_copy(session, old.lease.uuid, review).await?;
                sources.gap = Some(UnreadLease::Silent(old.lease.uuid));
            }
            None => {}
        }
    }
    if let Some(name) = &wanted.name
        && needs_secrets
        && sources.current.is_empty()
        && sources.gap.is_none()
        && let Some(closed) = Box::pin(find_closed_lease(session, name, wanted)).await?
    {
        let (UnreadLease::Silent(lease) | UnreadLease::Retained(lease) | UnreadLease::Doubtful(lease)) = closed;
        let is_this_app = known_app_name(session, lease).await.as_ref() == Some(name);
        if is_this_app {
            sources.add_own_copy(session, lease, review).await?;
        }
        // Another machine may have added a secret since the copy was made.
        sources.gap = Some(closed);
    }
    sources.other.extend(wanted.paid_values.clone());
    Ok(sources)
}

impl SecretSources {
    pub(super) fn present_values(&self) -> AppValues {
        self.current.first().map(|(_, values)| values.clone()).unwrap_or_default()
    }

    /// The app starts on the data of those snapshots, so no closed lease has a secret that it still needs.
    pub(super) fn add_snapshots(&mut self, secrets: &BTreeMap<SecretName, SecretValue>) {
        let mut values = AppValues::default();
        secrets.iter().for_each(|(name, value)| values.insert_secret(name.clone(), value.clone()));
        self.other.push(values);
        self.gap = None;
    }

    pub(super) fn running_secret(&self, name: &SecretName) -> Option<SecretValue> {
        self.current.iter().find_map(|(_, recorded)| recorded.secret(name.as_str()))
    }

    /// What the containers have now counts most, since a database was set up with that.
    pub(super) fn find(
        &self,
        name: &SecretName,
        spec: &AppSpec,
        texts: &[MarkedText],
    ) -> Result<Option<SecretValue>, Error> {
        for (manifest, recorded) in &self.current {
            if recorded.is_used(name.as_str()) || recorded.set_in_advance.contains(name) {
                return Ok(recorded.secret(name.as_str()));
            }
            // Whoever replaces `${TEST_KEY}` with `${LIVE_KEY}` expects to be asked for that.
            let is_asked_for = spec.origin().provenance.secrets.get(name) == Some(&SecretSource::Ask);
            let is_another_secret = |value: &SecretValue| {
                recorded
                    .secret_names()
                    .any(|other| other != name && recorded.secret(other.as_str()).as_ref() == Some(value))
            };
            let running = running_value(name, spec, texts, manifest)?;
            if let Some(value) = running.filter(|value| !(is_asked_for && is_another_secret(value))) {
                return Ok(Some(value));
            }
        }
        let mut records = self.current.iter().map(|(_, recorded)| recorded).chain(&self.other);
        Ok(records.find_map(|recorded| recorded.secret(name.as_str())))
    }

    /// Fails, or raises a risk, unless it is certain that the app has never had these secrets.
    pub(super) fn require_complete(&self, missing: &[SecretName], review: &mut ValuesReview) -> Result<(), Error> {
        let names = listed(missing);
        let stop = |kind, why: String| {
            Error::new(kind, format!("the app's secrets cannot be read: {why}"))
                .note(format!("No new value is made for {names}, since the app's data may depend on the old one."))
                .having_sent_nothing()
        };
        match self.gap {
            None => Ok(()),
            Some(UnreadLease::Silent(lease)) => {
                Err(stop(ErrorKind::QueryFailed, format!("the provider of lease {lease} does not say what it runs"))
                    .hint("try again when the provider answers")
                    .advise(Advice::RunAgainLater))
            }
            Some(UnreadLease::Retained(lease)) => {
                let why =
                    format!("it was closed, and the provider keeps the data of lease {lease} without showing them");
                Err(stop(ErrorKind::AppExists, why)
                    .hint("restore it, which brings its secrets back, or deploy under another name to start afresh")
                    .advise(Advice::restore(lease)))
            }
            Some(UnreadLease::Doubtful(lease)) => {
                let message = format!(
                    "The closed lease {lease} may be this app with its data retained, and its secrets cannot be read. \
                     This plan starts empty, with new values for {names}. Restoring that lease brings back both its \
                     data and its secrets."
                );
                review.risks.push(RiskKind::UnidentifiedLease.because(message).advise(Advice::restore(lease)));
                Ok(())
            }
        }
    }

    fn add(&mut self, manifest: Vec<u8>) -> Result<(), Error> {
        let values = AppValues::of(&manifest)?;
        self.current.push((manifest, values));
        Ok(())
    }

    /// Adds the lease's manifest, if this machine has saved it.
    async fn add_own_copy(
        &mut self,
        session: &Session<'_>,
        lease: LeaseUuid,
        review: &mut ValuesReview,
    ) -> Result<(), Error> {
        let Some(manifest) = session.saved_manifest_of(lease).await else { return Ok(()) };
        self.add(manifest.into_bytes())?;
        review.remarks.push(RemarkKind::SecretsFromCopy.saying(format!(
            "The secrets come from this machine's copy of lease {lease}. Set again any that another machine has \
             changed since."
        )));
        Ok(())
    }
}

/// The closed lease, if there is one, whose retained data may be this app's.
async fn find_closed_lease(
    session: &Session<'_>,
    name: &AppName,
    wanted: &WantedApp,
) -> Result<Option<UnreadLease>, Error> {
    let unread = || {
        Error::new(ErrorKind::QueryFailed, "the closed leases could not be read, and one may have the app's secrets")
            .hint("try again")
            .advise(Advice::RunAgain)
    };
    let mut leases = closed_leases_like(session, name, wanted).await.ok_or_else(unread)?;
    leases.retain(|lease| !is_flat(lease));
    for uuid in recorded_leases(session, name).await.ok_or_else(unread)? {
        let lease = session.chain.lease(uuid).await?;
        leases.extend(lease.filter(|lease| lease.state == LeaseState::Closed && !has_no_last_data(lease)));
    }
    // The chain's ids grow with time.
    leases.sort_by_key(|lease| std::cmp::Reverse(lease.uuid));
    leases.dedup_by_key(|lease| lease.uuid);
    let mut doubtful = None;
    for lease in leases {
        let url = session.provider_url(&lease).await.unwrap_or_default();
        let is_this_app = known_app_name(session, lease.uuid).await.as_ref() == Some(name);
        match read_retention(session, &lease, &url).await {
            Retention::Nothing => {}
            Retention::Undecided | Retention::Unknown if wanted.volumes().is_empty() => {}
            Retention::Kept { .. } | Retention::Undecided if is_this_app => {
                return Ok(Some(UnreadLease::Retained(lease.uuid)));
            }
            _ => doubtful = doubtful.or(Some(UnreadLease::Doubtful(lease.uuid))),
        }
    }
    Ok(doubtful)
}

/// An app with secrets comes from a Compose file, whose services have names.
fn is_flat(lease: &Lease) -> bool {
    lease.items.iter().any(|item| item.service_name.is_none())
}
