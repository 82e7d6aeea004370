//! What a plan must read about a move, beyond the app's open leases.

use std::collections::BTreeMap;

use purser_protocol::LeaseUuid;

use crate::{
    model::{
        Advice, AppValues, BackupSnapshot, CALLED_OFF, Error, ErrorKind, FlowHooks, Prompt, RemarkKind, Repository,
        RiskKind, Session, SnapshotChoice, spec::AppSpec,
    },
    money::ask_for_approval,
    plan::{AppLeases, ChosenSnapshots, MoveReview, WantedApp, choose_snapshots},
};

pub(super) fn repository_of(manifest: &[u8]) -> Result<Repository, Error> {
    AppValues::of(manifest)?.repository().ok_or_else(no_backup)
}

pub(super) fn no_backup() -> Error {
    Error::new(ErrorKind::NotRetained, "the app has no backup")
        .hint("give `x-purser.backup` a `repository` and its `credentials`, and deploy the app")
}

/// A model could have this machine call any address, and send it the credentials.
pub(crate) async fn allow_repository(
    session: &Session<'_>,
    spec: &AppSpec,
    hooks: &dyn FlowHooks<()>,
) -> Result<(), Error> {
    let Some(settings) = spec.backup().filter(|_| spec.origin().provenance.is_confined) else { return Ok(()) };
    let text = format!(
        "Look for the app's snapshots in {}, which is sent the backup's credentials. Nothing is paid or changed yet.",
        settings.location_under(&[])
    );
    ask_for_approval(session, hooks, (), Prompt::free(text.clone(), text, Vec::new())).await.map(drop)
}

/// What a spec's app is asked to start from. `values` have the record of its backups.
pub(in crate::flows::deploy) async fn snapshots_for_spec(
    session: &Session<'_>,
    wanted: &WantedApp,
    values: &AppValues,
) -> Result<Option<ChosenSnapshots>, Error> {
    let Some(choice) = &wanted.start_from else { return Ok(None) };
    let look = wanted.repository_look.as_ref().ok_or_else(no_backup)?;
    if look.is_deferred {
        return Err(Error::invalid("the app's repository has not been read, so there is no snapshot to start from")
            .hint("restore the app, which asks first and takes the backup's credentials"));
    }
    Box::pin(read_chosen_snapshots(session, values, &look.snapshots, choice)).await.map(Some)
}

/// `all` are the snapshots of the repository in `values`.
pub(super) async fn read_chosen_snapshots(
    session: &Session<'_>,
    values: &AppValues,
    all: &[BackupSnapshot],
    choice: &SnapshotChoice,
) -> Result<ChosenSnapshots, Error> {
    let repository = values.repository().ok_or_else(no_backup)?;
    let mut snapshots = choose_snapshots(all, choice)?;
    snapshots.sort_by_key(|snapshot| snapshot.taken_at);
    let mut secrets = BTreeMap::new();
    let mut of_data = BTreeMap::new();
    for snapshot in &snapshots {
        let mut then = session.call.race(session.repositories()?.secrets(&repository, snapshot)).await?;
        secrets.extend(then.clone());
        then.retain(|name, _| values.services_using(name.as_str()).contains(snapshot.service.as_str()));
        of_data.extend(then);
    }
    // A password must be the one from the snapshot of the database that has it.
    secrets.extend(of_data);
    Ok(ChosenSnapshots { snapshots, secrets })
}

/// A lease that is held has the app's last data only if the lease that it was held for has never run the app.
pub(in crate::flows::deploy) async fn review_held_leases(
    session: &Session<'_>,
    app_leases: &AppLeases,
    choice: Option<&SnapshotChoice>,
    review: &mut MoveReview,
) -> Result<(), Error> {
    if app_leases.kept.as_ref().is_some_and(|kept| kept.held_for().is_some()) {
        let message = "It is held for a move that was not finished, and first runs again as it did before.";
        review.remarks.push(RemarkKind::BackInService.saying(message));
    }
    for (lease, successor) in
        app_leases.releases().filter_map(|(lease, now)| Some((lease, now.held_for()?))).collect::<Vec<_>>()
    {
        if app_leases.releases().any(|(other, _)| other == successor) {
            continue;
        }
        let new = session.own_lease(successor).await?;
        if !new.state.is_terminal() {
            return Err(unknown_successor(lease, successor));
        }
        if new.reason.as_deref() != Some(CALLED_OFF) && choice.is_none() {
            let message = format!(
                "Lease {lease} was held so that lease {successor} could take over, and that one has been closed. \
                 Whatever it took in is not in lease {lease}. Look for a later snapshot, and start the app on that."
            );
            review.risks.push(RiskKind::DataLoss.because(message).advise(Advice::RestoreSnapshot));
        }
    }
    Ok(())
}

fn unknown_successor(lease: LeaseUuid, successor: LeaseUuid) -> Error {
    let message = format!("the app was being moved to lease {successor}, whose provider does not say what it runs");
    Error::new(ErrorKind::Unconfirmed, message)
        .note(format!("It may have taken writes, so lease {lease} stays held."))
        .having_sent_nothing()
        .hint("try again when it answers, or close that lease and deploy again")
        .advise(Advice::RunAgainLater)
        .advise(Advice::close(successor))
}
