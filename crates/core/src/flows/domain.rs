//! Setting, clearing and looking up custom domains.

use futures_util::future::OptionFuture;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseItem, Message},
    manifest::{Domain, Service},
    text::{clean, clean_to},
};
use serde::{Deserialize, Serialize};

use super::{
    domain_address::AddressUser,
    run::{report_failure, run_call},
    single_transaction::lock_lease,
};
use crate::{
    journal::{Operation, OperationPurpose, TransactionAttempt, conclude_failed_operation, conclude_operation},
    model::{Advice, Client, Error, ErrorKind, FlowHooks, Options, Outcome, Receipt, Session, TransactionPurpose},
    money::{TransactionNeed, TransactionProposal, ask_and_send, read_wallet},
    plan::known_app_name,
};

/// What to do about a domain. In JSON it is tagged by `action`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "action", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum DomainArgs {
    /// Claim a domain for a lease, in place of any that it has.
    Set {
        /// The lease.
        lease_uuid: LeaseUuid,
        /// The domain; it is trimmed and put in lower case.
        fqdn: String,
        /// The service, if the lease has several.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service_name: Option<String>,
    },
    /// Release a lease's domain.
    Clear {
        /// The lease.
        lease_uuid: LeaseUuid,
        /// The service, if several have a domain.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service_name: Option<String>,
    },
    /// Find the lease that holds a domain. This needs no wallet.
    Lookup {
        /// The domain.
        fqdn: String,
    },
}

/// What became of a [`DomainArgs`]. In JSON it is tagged by `action`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "action", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum DomainResult {
    /// The lease holds the domain.
    Set(DomainState),
    /// The lease holds none.
    Clear(DomainState),
    /// Who holds a domain.
    #[non_exhaustive]
    Lookup {
        /// The domain.
        fqdn: String,
        /// The lease, unless it is unclaimed.
        lease: Option<DomainHolder>,
    },
}

/// A lease's domain, as the chain shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DomainState {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// Always true: a mismatch is an error.
    pub verified: bool,
    /// Its domain.
    pub final_custom_domain: Option<Domain>,
    /// The transaction, if one was needed and the node has shown it.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
}

/// The lease that holds a domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DomainHolder {
    /// Its id.
    pub lease_uuid: LeaseUuid,
}

/// The domain that one item of a lease is to have.
pub(crate) struct DomainChange {
    pub(crate) lease: LeaseUuid,
    pub(crate) service: Option<String>,
    pub(crate) domain: Option<Domain>,
}

impl DomainChange {
    fn item<'a>(&self, lease: &'a Lease) -> Option<&'a LeaseItem> {
        lease.items.iter().find(|item| item.service_name == self.service)
    }

    pub(crate) fn is_shown_by(&self, lease: &Lease) -> bool {
        self.item(lease).is_some_and(|item| item.custom_domain.as_deref() == self.domain.as_ref().map(Domain::as_str))
    }
}

pub(crate) async fn manage_domain(
    client: &Client,
    args: DomainArgs,
    hooks: &dyn FlowHooks<DomainResult>,
    options: &Options,
) -> Result<DomainResult, Error> {
    run_call!(client, hooks, options, |call| match args {
        DomainArgs::Set { lease_uuid, fqdn, service_name } => {
            let change = DomainChange { lease: lease_uuid, service: service_name, domain: Some(fqdn.parse()?) };
            change_domain(&Session::open(client, &call).await?, change, hooks, options).await.map(DomainResult::Set)
        }
        DomainArgs::Clear { lease_uuid, service_name } => {
            let change = DomainChange { lease: lease_uuid, service: service_name, domain: None };
            change_domain(&Session::open(client, &call).await?, change, hooks, options).await.map(DomainResult::Clear)
        }
        DomainArgs::Lookup { fqdn } => {
            // What is plainly no host name may be a secret, which the node must not get.
            if fqdn.split_whitespace().count() != 1 || fqdn.contains(['/', '@']) {
                fqdn.parse::<Domain>()?;
            }
            let read = async {
                let holder = client.chain.lease_by_domain(fqdn.trim()).await?;
                client.node_status().await.map(|_| holder)
            };
            let found = call.race(read).await.map_err(|error| report_failure(hooks, error))?;
            let lease = found.map(|lease| DomainHolder { lease_uuid: lease.uuid });
            Ok(DomainResult::Lookup { fqdn: fqdn.trim().to_owned(), lease })
        }
    })
}

async fn change_domain(
    session: &Session<'_>,
    mut change: DomainChange,
    hooks: &dyn FlowHooks<DomainResult>,
    options: &Options,
) -> Result<DomainState, Error> {
    let find_user = async { AddressUser::find(session, &session.own_lease(change.lease).await?).await };
    let user = session.call.race(Box::pin(find_user)).await?;
    let _app_held = OptionFuture::from(user.as_ref().map(|user| user.lock(session))).await.transpose()?;
    let (lock, _held) = lock_lease(session, change.lease).await?;
    change.service = choose_service(&session.call.race(session.own_lease(change.lease)).await?, &change)?;
    let user = user.filter(|user| change.service.as_ref() == Some(&user.service));
    let purpose = OperationPurpose::SetDomain {
        service: change.service.clone(),
        domain: change.domain.clone(),
        updates_address: user.is_some(),
    };
    let mut operation = Operation::new(&*session.clock, &lock, purpose, Some(change.lease));
    let propose = || async {
        let mut need = propose_domain(session, &change).await?;
        user.iter().for_each(|user| user.add_to(&mut need));
        Ok(need)
    };
    let sent = match ask_and_send(session, &mut operation, hooks, propose).await {
        Ok(sent) => sent,
        Err(error) => {
            return Err(conclude_failed_operation(session, &mut operation, error.with_lease(change.lease)).await);
        }
    };
    let verified = verify_domain(session, &change, sent.attempt()).await;
    let followed = match user.as_ref().filter(|_| verified.is_ok()) {
        Some(user) => Box::pin(user.follow(session, &operation, hooks, options.ready_timeout)).await,
        None => Ok(()),
    };
    match &verified {
        Err(error) if error.receipt().is_none() => {
            return Err(report_failure(hooks, conclude_failed_operation(session, &mut operation, error.clone()).await));
        }
        _ => conclude_operation(session, &mut operation, Outcome::Done, None).await,
    };
    verified.map_err(|error| report_failure(hooks, error))?;
    let receipt = sent.attempt().and_then(TransactionAttempt::receipt);
    followed.map_err(|error| error.with_receipt(receipt.clone()))?;
    Ok(DomainState { lease_uuid: change.lease, verified: true, final_custom_domain: change.domain, receipt })
}

pub(super) async fn propose_domain(session: &Session<'_>, change: &DomainChange) -> Result<TransactionNeed<()>, Error> {
    let wallet = read_wallet(session).await?;
    let lease = session.own_lease(change.lease).await?;
    if lease.state.is_terminal() {
        return Err(Error::invalid(format!("lease {} is {}, so it can hold no domain", lease.uuid, lease.state)));
    }
    if change.is_shown_by(&lease) {
        return Ok(TransactionNeed::Done(()));
    }
    let service = clean(change.service.as_deref().unwrap_or(Service::SINGLE_NAME));
    let old = change.item(&lease).and_then(|item| item.custom_domain.as_deref()).map(|old| clean_to(old, 253));
    let mut lines = vec![match &change.domain {
        Some(domain) => format!("Set the domain {domain} on service {service} of lease {}.", lease.uuid),
        None => format!("Clear the domain of service {service} of lease {}.", lease.uuid),
    }];
    lines.extend(old.map(|old| format!("{old} is released, and anyone can then claim it.")));
    lines.push("A provider applies the change within about five minutes, by recreating the containers.".to_owned());
    let app = known_app_name(session, lease.uuid)
        .await
        .map_or_else(|| format!("lease {}", lease.uuid), |name| name.to_string());
    let target = if change.service.is_some() { format!("{service} of {app}") } else { app };
    let headline = match &change.domain {
        Some(domain) => format!("Set the domain {domain} on {target}."),
        None => format!("Clear the domain of {target}."),
    };
    let summary = [&[headline], &lines[1..]].concat().join("\n");
    let domain = change.domain.as_ref().map(Domain::to_string);
    let message = Message::SetDomain { lease: lease.uuid, service: change.service.clone(), domain };
    let purpose = TransactionPurpose::SetItemCustomDomain;
    Ok(TransactionNeed::Send(Box::new(TransactionProposal {
        wallet,
        purpose,
        messages: vec![message],
        text: lines.join("\n"),
        summary,
        risks: Vec::new(),
    })))
}

/// Reads back what a transaction should have done. An error keeps that transaction's evidence.
pub(super) async fn verify_domain(
    session: &Session<'_>,
    change: &DomainChange,
    attempt: Option<&TransactionAttempt>,
) -> Result<(), Error> {
    let Some(attempt) = attempt else { return Ok(()) };
    let error = match session.chain.lease(change.lease).await {
        Ok(Some(lease)) if change.is_shown_by(&lease) => return Ok(()),
        Ok(lease) => {
            let found = match lease.as_ref().and_then(|lease| change.item(lease)) {
                Some(item) => {
                    item.custom_domain.as_deref().map_or("no domain".to_owned(), |found| clean_to(found, 253))
                }
                None => "no such item".to_owned(),
            };
            let message = format!("after the transaction, the node shows {found} for lease {}", change.lease);
            Error::new(ErrorKind::VerificationFailed, message).hint("look the domain up again in a moment")
        }
        Err(error) => error.into(),
    };
    let error = match attempt.receipt() {
        None => error.with_submission(attempt.submission()),
        receipt => error.with_receipt(receipt),
    };
    Err(error
        .with_lease(change.lease)
        .detail("service_name", change.service.as_deref().unwrap_or_default())
        .detail("custom_domain", change.domain.as_ref().map_or("", Domain::as_str)))
}

/// The name that the chain wants for the item that is meant.
fn choose_service(lease: &Lease, change: &DomainChange) -> Result<Option<String>, Error> {
    let names: Vec<_> = lease.items.iter().filter_map(|item| item.service_name.as_deref()).collect();
    let with_domain: Vec<_> = lease.items.iter().filter(|item| item.custom_domain.is_some()).collect();
    let choose = |fault: String| {
        let choices: Vec<_> = names.iter().map(|name| clean(name)).collect();
        let error = Error::invalid(format!("lease {} {fault}", lease.uuid));
        Err(error
            .hint(format!("name one of its services: {}", choices.join(", ")))
            .advise(Advice::NameService { choices }))
    };
    match (change.service.as_deref(), &names[..]) {
        (_, []) if lease.items.len() > 1 => Err(Error::invalid(format!(
            "lease {} has several unnamed items, so it can never hold a domain",
            lease.uuid
        ))),
        (None | Some(Service::SINGLE_NAME), []) => Ok(None),
        (Some(_), []) => {
            Err(Error::invalid(format!("lease {} has no named services", lease.uuid)).hint("leave the service out"))
        }
        (Some(name), names) if names.contains(&name) => Ok(Some(name.to_owned())),
        (Some(name), _) => choose(format!("has no service `{}`", clean(name))),
        (None, [only]) => Ok(Some((*only).to_owned())),
        (None, [first, ..]) if change.domain.is_none() && with_domain.len() <= 1 => {
            Ok(with_domain.first().map_or(Some((*first).to_owned()), |item| item.service_name.clone()))
        }
        (None, _) => choose("has several services".to_owned()),
    }
}
