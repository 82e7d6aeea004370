//! Ending an app by its name: every lease that it has, and any that an interrupted deploy would still start.

use std::time::Duration;

use purser_protocol::{
    chain::{Lease, LeaseState},
    provider::LeaseStatus,
};

use super::{close_one_lease, result::CloseResult};
use crate::{
    flows::{deploy::reopen_deploy, run::run_flow},
    journal::{InterruptedOperations, Locking, Operation, read_records},
    model::{Advice, Client, Error, ErrorKind, FlowHooks, Options, Progress, Selection, Session, spec::AppName},
    money::{MAX_CHANGES, keeps_changing_error, settle_all_transactions},
    plan::{LeaseIdentity, find_lease_of_app, identify_leases, provider_status_of, store_learnt_names, take_snapshot},
};

/// How long a lease from another machine is given to start, and so to show which app it is.
const START_WAIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(1);

/// The wallet's open leases, as they bear on one name. Both lists are oldest first.
struct LeasesByName {
    own: Vec<Lease>,
    unidentified: Vec<Lease>,
}

pub(crate) async fn close_app(
    client: &Client,
    name_or_id: &str,
    hooks: &dyn FlowHooks<CloseResult>,
    options: &Options,
) -> Result<CloseResult, Error> {
    run_flow!(client, hooks, options, |session| {
        match (name_or_id.trim().parse(), name_or_id.trim().parse()) {
            (Ok(lease), _) => close_one_lease(&session, lease, None, hooks).await,
            (_, Ok(name)) => Box::pin(close_by_name(&session, &name, hooks)).await,
            _ => {
                let lease = session.call.race(find_lease_of_app(&session, name_or_id)).await?;
                close_one_lease(&session, lease, None, hooks).await
            }
        }
    })
}

async fn close_by_name(
    session: &Session<'_>,
    name: &AppName,
    hooks: &dyn FlowHooks<CloseResult>,
) -> Result<CloseResult, Error> {
    settle_deploys_of(session, name).await?;
    let mut first = None::<CloseResult>;
    let mut deadline = None;
    let mut closes = 0;
    loop {
        let looked = session.call.race(Box::pin(leases_by_name(session, name))).await;
        let LeasesByName { own, unidentified } = looked.map_err(|error| after(first.as_ref(), error))?;
        // The oldest has the data, so a refusal of that risk comes before anything is ended.
        if let Some(lease) = own.into_iter().next() {
            closes += 1;
            if closes > MAX_CHANGES {
                return Err(after(first.as_ref(), keeps_changing_error()));
            }
            let closed = Box::pin(close_one_lease(session, lease.uuid, Some(name.clone()), hooks)).await;
            let closed = closed.map_err(|error| after(first.as_ref(), error))?;
            match first {
                None => first = Some(closed),
                Some(_) => {
                    session.notice(closed.to_string());
                    // The name must go on leading to the lease that had the data, for a restore.
                    store_learnt_names(session, [(lease.uuid, None)].into()).await;
                }
            }
            continue;
        }
        let Some(closed) = &first else {
            let lease = session.call.race(find_lease_of_app(session, name.as_str())).await?;
            return Box::pin(close_one_lease(session, lease, Some(name.clone()), hooks)).await;
        };
        // Any of them may be the other half of a replacement that another machine began.
        let Some(stranger) = first_that_may_run(session, unidentified).await else {
            return Ok(closed.clone());
        };
        let is_first_wait = deadline.is_none();
        if stranger.state != LeaseState::Pending
            || session.clock.elapsed() >= *deadline.get_or_insert(session.clock.elapsed() + START_WAIT)
        {
            let message = format!(
                "{name} may still have a lease: the provider of lease {} has not said which app that is",
                stranger.uuid
            );
            let error = Error::new(ErrorKind::QueryFailed, message)
                .hint("try again when it answers, or close that lease by its id")
                .advise(Advice::RunAgainLater)
                .advise(Advice::close(stranger.uuid));
            return Err(after(first.as_ref(), error));
        }
        if is_first_wait {
            let reason = format!("lease {}, made elsewhere, to start and show which app it is", stranger.uuid);
            session.call.emit(Progress::Waiting { reason });
        }
        session.call.pause(POLL).await.map_err(|error| after(first.as_ref(), error))?;
    }
}

/// Learns what each interrupted deploy of the app has paid for, without sending its transaction again.
async fn settle_deploys_of(session: &Session<'_>, name: &AppName) -> Result<(), Error> {
    let is_deploy_of_app = |found: &Operation| found.name() == Some(name) && found.deployment().is_some();
    let mut interrupted = InterruptedOperations::find(session, Locking::SkipIfTaken, is_deploy_of_app).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        settle_all_transactions(session).await?;
        Box::pin(reopen_deploy(session, &mut earlier.operation)).await?;
    }
    Ok(())
}

async fn leases_by_name(session: &Session<'_>, name: &AppName) -> Result<LeasesByName, Error> {
    let seen = take_snapshot(session, None).await?;
    let identities = identify_leases(session, &seen.leases, &seen.providers).await?;
    let open = read_records(session, Selection::Open).await?.operations;
    let deployments =
        open.iter().filter(|operation| operation.name() == Some(name)).filter_map(|operation| operation.deployment());
    let replaced: Vec<_> = deployments.flat_map(|found| &found.succession).flat_map(|found| &found.leases).collect();
    let mut namesakes = LeasesByName { own: Vec::new(), unidentified: Vec::new() };
    for lease in seen.leases {
        match identities.get(&lease.uuid) {
            found if found.and_then(LeaseIdentity::name) == Some(name) || replaced.contains(&&lease.uuid) => {
                namesakes.own.push(lease)
            }
            Some(LeaseIdentity::Unknown) => namesakes.unidentified.push(lease),
            _ => {}
        }
    }
    Ok(namesakes)
}

/// A pending successor that has no manifest yet is never started: its machine first finds that the app is down.
async fn first_that_may_run(session: &Session<'_>, leases: Vec<Lease>) -> Option<Lease> {
    for lease in leases {
        let is_idle = |status: LeaseStatus| !status.payload_received && status.state != LeaseState::Active;
        if lease.state != LeaseState::Pending || !provider_status_of(session, &lease).await.is_some_and(is_idle) {
            return Some(lease);
        }
    }
    None
}

/// Gives an error the evidence of the lease that was ended before it.
fn after(first: Option<&CloseResult>, error: Error) -> Error {
    match first {
        None => error,
        Some(closed) => {
            let lease = error.lease().unwrap_or(closed.lease_uuid);
            error
                .after_payment(format!("Before that, {closed}."))
                .with_receipt(closed.receipt.clone())
                .with_lease(lease)
        }
    }
}
