//! The transaction that ends a lease, and what its question says is at stake.

use std::sync::OnceLock;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Message},
    manifest::Service,
    text::{clean, clean_to},
};

use crate::{
    journal::read_records,
    model::{Error, ErrorKind, RiskKind, Selection, Session, TransactionPurpose, spec::AppName},
    money::{MAX_CHANGES, TransactionNeed, TransactionProposal, WalletState, keeps_changing_error, read_wallet},
    plan::{LOOK_LASTS, provider_status_of, read_holdings},
};

/// One attempt to end a lease, over all of its looks at the chain.
pub(super) struct CloseAttempt {
    lease: LeaseUuid,
    /// Only with a new question may a cancel become a close.
    is_asked_about: bool,
    pub(super) first_state: OnceLock<LeaseState>,
    pub(super) name: OnceLock<AppName>,
    /// Once data is found on the active lease, this is not asked again: a second answer could only differ in its words.
    stake: OnceLock<String>,
}

impl CloseAttempt {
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

pub(super) async fn propose_close(session: &Session<'_>, stop: &CloseAttempt) -> Result<TransactionNeed<Lease>, Error> {
    let uuid = stop.lease;
    let (wallet, lease, stake) = look_at_lease(session, stop).await?;
    if lease.state.is_terminal() {
        return Ok(TransactionNeed::Done(lease));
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
    Ok(TransactionNeed::Send(Box::new(TransactionProposal {
        wallet,
        purpose,
        messages: vec![message],
        text,
        summary,
        risks,
    })))
}

/// The lease as of the wallet's sequence, and what ending it would destroy.
///
/// A provider or a registry can take longer to answer than a transaction has to land. The chain is then read again.
async fn look_at_lease(
    session: &Session<'_>,
    stop: &CloseAttempt,
) -> Result<(WalletState, Lease, Option<String>), Error> {
    let mut judged = None;
    let mut stake = None;
    for _ in 0..MAX_CHANGES {
        let wallet = read_wallet(session).await?;
        let lease = session.own_lease(stop.lease).await?;
        if !stop.is_asked_about || lease.state.is_terminal() || judged == Some(lease.state) {
            return Ok((wallet, lease, stake));
        }
        let asked_at = session.clock.elapsed();
        judged = Some(lease.state);
        stake = match lease.state {
            LeaseState::Pending => Box::pin(stake_in_pending(session, &lease, stop)).await,
            _ => Box::pin(stake_in_active(session, &lease, stop)).await,
        };
        if session.clock.elapsed() < asked_at + LOOK_LASTS {
            return Ok((wallet, lease, stake));
        }
    }
    Err(keeps_changing_error())
}

/// Where no data was found, it looks again before the signing: the app may have been changed during the question.
async fn stake_in_active(session: &Session<'_>, lease: &Lease, stop: &CloseAttempt) -> Option<String> {
    if stop.stake.get().is_none() {
        let holdings = read_holdings(session, lease).await;
        if let Some(name) = holdings.name.clone() {
            _ = stop.name.set(name);
        }
        _ = stop.stake.set(holdings.at_stake(stop.subject())?);
    }
    stop.stake.get().cloned()
}

/// A pending lease holds data only while it is being restored into.
async fn stake_in_pending(session: &Session<'_>, lease: &Lease, stop: &CloseAttempt) -> Option<String> {
    let is_restoring = match provider_status_of(session, lease).await {
        Some(status) => status.provision_status.is_some() && !status.payload_received,
        None => read_records(session, Selection::Open).await.unwrap_or_default().operations.iter().any(|operation| {
            operation.lease == Some(lease.uuid) && operation.deployment().is_some_and(|found| found.restores.is_some())
        }),
    };
    is_restoring.then(|| {
        format!("A restore may have given its data to {} already, and that data is destroyed.", stop.subject())
    })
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
