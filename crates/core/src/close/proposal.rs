//! The transaction that ends a lease, and what its question says is at stake.

use std::sync::OnceLock;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Message},
    manifest::Service,
    provider::LeaseStatus,
    text::{clean, clean_to},
};

use crate::{
    Error, ErrorKind, RiskKind, Selection, TransactionPurpose,
    money::{Look, MAX_CHANGES, Proposal, Wallet, keeps_changing},
    patience::Patience,
    session::Session,
    snapshot::LOOK_LASTS,
    spec::AppName,
};

/// One attempt to end a lease, over all of its looks at the chain.
pub(super) struct Stop {
    lease: LeaseUuid,
    /// Only with a new question may a cancel become a close.
    is_asked_about: bool,
    pub(super) first_state: OnceLock<LeaseState>,
    pub(super) name: OnceLock<AppName>,
    /// Once data is found on the active lease, this is not asked again: a second answer could only differ in its words.
    stake: OnceLock<String>,
}

impl Stop {
    pub(super) fn asked_about(lease: LeaseUuid, name: Option<AppName>) -> Self {
        Self { is_asked_about: true, name: name.map(OnceLock::from).unwrap_or_default(), ..Self::chosen_already(lease) }
    }

    pub(super) fn chosen_already(lease: LeaseUuid) -> Self {
        Self {
            lease,
            is_asked_about: false,
            first_state: OnceLock::new(),
            name: OnceLock::new(),
            stake: OnceLock::new(),
        }
    }

    /// Such as `blog (lease …)`.
    fn subject(&self) -> String {
        self.name.get().map_or(format!("lease {}", self.lease), |name| format!("{name} (lease {})", self.lease))
    }
}

impl Session<'_> {
    pub(super) async fn propose_stop(&self, stop: &Stop) -> Result<Look<Lease>, Error> {
        let uuid = stop.lease;
        let (wallet, lease, stake) = self.look_at_lease(stop).await?;
        if lease.state.is_terminal() {
            return Ok(Look::Done(lease));
        }
        let is_as_first_seen = *stop.first_state.get_or_init(|| lease.state) == lease.state;
        let (purpose, message) = match lease.state {
            LeaseState::Pending => (TransactionPurpose::CancelLease, Message::CancelLeases(vec![uuid])),
            LeaseState::Active if stop.is_asked_about || is_as_first_seen => {
                (TransactionPurpose::CloseLease, Message::CloseLeases(vec![uuid], String::new()))
            }
            state => return Err(Error::new(ErrorKind::TransactionFailed, format!("lease {uuid} is {state}"))),
        };
        let text = describe(&lease, &stop.subject(), stake.is_some());
        let summary = summarise(&lease, stop.name.get());
        let risks = Vec::from_iter(stake.map(|stake| RiskKind::DataLoss.because(stake)));
        Ok(Look::Send(Box::new(Proposal { wallet, purpose, message, text, summary, risks })))
    }

    /// The lease as of the wallet's sequence, and what ending it would destroy.
    ///
    /// A provider or a registry can take longer to answer than a transaction has to land. The chain is then read again.
    async fn look_at_lease(&self, stop: &Stop) -> Result<(Wallet, Lease, Option<String>), Error> {
        let (mut judged, mut stake) = (None, None);
        for _ in 0..MAX_CHANGES {
            let wallet = self.observe_wallet().await?;
            let lease = self.own_lease(stop.lease).await?;
            if !stop.is_asked_about || lease.state.is_terminal() || judged == Some(lease.state) {
                return Ok((wallet, lease, stake));
            }
            let asked_at = self.clock.elapsed();
            judged = Some(lease.state);
            stake = match lease.state {
                LeaseState::Pending => Box::pin(self.stake_in_pending(&lease, stop)).await,
                _ => Box::pin(self.stake_in_active(&lease, stop)).await,
            };
            if self.clock.elapsed() < asked_at + LOOK_LASTS {
                return Ok((wallet, lease, stake));
            }
        }
        Err(keeps_changing())
    }

    /// Where no data was found, it looks again before the signing: the app may have been changed during the question.
    async fn stake_in_active(&self, lease: &Lease, stop: &Stop) -> Option<String> {
        if stop.stake.get().is_none() {
            let holdings = self.holdings_now(lease).await;
            if let Some(name) = holdings.name.clone() {
                _ = stop.name.set(name);
            }
            _ = stop.stake.set(holdings.at_stake(stop.subject())?);
        }
        stop.stake.get().cloned()
    }

    /// `None` if the provider does not say.
    pub(crate) async fn provider_status_of(&self, lease: &Lease) -> Option<LeaseStatus> {
        let url = self.provider_url(lease).await.ok()?;
        let provider = self.provider_at(&url).ok()?;
        Patience::new(&*self.clock, &self.call, &url).wait(provider.status(lease.uuid)).await.ok()
    }

    /// A pending lease holds data only while it is being restored into.
    async fn stake_in_pending(&self, lease: &Lease, stop: &Stop) -> Option<String> {
        let is_restoring = match self.provider_status_of(lease).await {
            Some(status) => status.provision_status.is_some() && !status.payload_received,
            None => self.records(Selection::Open).await.unwrap_or_default().operations.iter().any(|operation| {
                operation.lease == Some(lease.uuid)
                    && operation.deployment().is_some_and(|found| found.restores.is_some())
            }),
        };
        is_restoring.then(|| {
            format!("A restore may have given its data to {} already, and that data is destroyed.", stop.subject())
        })
    }
}

fn describe(lease: &Lease, subject: &str, has_stake: bool) -> String {
    let mut services: Vec<_> =
        lease.items.iter().map(|item| clean(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME))).collect();
    services.dedup();
    let mut lines = match lease.state {
        LeaseState::Pending if has_stake => vec![format!("Cancel {subject}. This is permanent.")],
        LeaseState::Pending => {
            vec![format!("Cancel {subject}. This is permanent. It is pending, so it holds no data.")]
        }
        _ => vec![
            format!("Close {subject}. This is permanent."),
            format!("Its containers ({}) are destroyed, with all data in their volumes.", services.join(", ")),
            "Providers keep no copy unless they have turned retention on.".to_owned(),
        ],
    };
    lines.extend(released_domains(lease));
    lines.push("Unused credit stays in your credit account.".to_owned());
    lines.join("\n")
}

fn summarise(lease: &Lease, name: Option<&AppName>) -> String {
    let app = name.map_or_else(|| format!("lease {}", lease.uuid), AppName::to_string);
    let headline = match lease.state {
        LeaseState::Pending => format!("Cancel {app}, which has not started. This is permanent."),
        _ => format!("Close {app}. This is permanent, and its billing stops."),
    };
    [headline].into_iter().chain(released_domains(lease)).collect::<Vec<_>>().join("\n")
}

fn released_domains(lease: &Lease) -> impl Iterator<Item = String> {
    let domains = lease.items.iter().filter_map(|item| item.custom_domain.as_deref());
    domains.map(|domain| format!("The domain {} is released.", clean_to(domain, 253)))
}
