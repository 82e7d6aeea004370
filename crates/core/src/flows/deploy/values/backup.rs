//! Finding what a spec's backups need: the credentials, the password, and whether the repository is there.

use purser_protocol::{
    chain::LeaseState,
    text::{clean, clean_to},
};

use super::{listed, sources::SecretSources};
use crate::{
    flows::deploy::{
        DeployContext,
        planning::PlanAudience,
        retained_advice::{closed_leases_like, recorded_leases},
    },
    model::{
        AppValues, BackupRecord, BackupSettings, BuildDestination, Error, MAX_LOCATION_LETTERS, PASSWORD_VARIABLE,
        RepositoryFault, Risk, RiskKind, SecretName, SecretValue, Session, spec::AppName,
    },
    plan::{AppLeases, RepositoryLook, WantedApp},
};

/// Gives `values` the record of the backups and their credentials, and `wanted` a look at the repository.
pub(super) async fn settle_backup(
    deploy: &DeployContext<'_>,
    wanted: &mut WantedApp,
    app_leases: &AppLeases,
    sources: &SecretSources,
    audience: PlanAudience,
    values: &mut AppValues,
) -> Result<(), Error> {
    let session = &deploy.session;
    wanted.repository_look = None;
    let destination = session.builds.as_ref().map(|settings| &settings.destination);
    let runs_nothing = destination == Some(&BuildDestination::SimulatedSandbox) && session.repositories.is_none();
    let Some(settings) = wanted.spec.backup().filter(|_| !runs_nothing) else { return Ok(()) };
    let Some(name) = wanted.name.clone() else {
        return Err(
            Error::invalid("an app with backups needs a name, by which they are found").hint("give it a `name`")
        );
    };
    let present = sources.present_values();
    let mut record = record_of(session, &name, &settings, present.backup.as_ref()).await?;

    let mut needed = settings.credentials.clone();
    let asks_for_password = record.password.is_none() && needed.insert(PASSWORD_VARIABLE.parse()?);
    let mut unanswered = Vec::new();
    for name in needed {
        match find_credential(deploy, wanted, sources, &name, audience).await? {
            Some(value) if asks_for_password && name.as_str() == PASSWORD_VARIABLE => record.password = Some(value.0),
            Some(value) => values.insert_secret(name, value),
            None => unanswered.push(name),
        }
    }
    if audience != PlanAudience::Reader && !unanswered.is_empty() {
        return Err(Error::invalid(format!("the app's backups need a value for {}", listed(&unanswered)))
            .having_sent_nothing()
            .detail("missing_secrets", &unanswered)
            .hint("have a person run this in a terminal, which asks for each, or set the variables of those names"));
    }
    // Such a plan is only shown, and is never carried out.
    unanswered.iter().for_each(|name| values.insert_secret(name.clone(), SecretValue(format!("${{{name}}}"))));
    values.backup = Some(record);

    let repository = values.repository().filter(|_| unanswered.is_empty());
    let is_as_it_runs = repository.is_some() && repository == present.repository();
    // A model could have this machine call any address, and send it the credentials.
    let may_ask = is_as_it_runs
        || wanted.is_approved
        || wanted.may_read_repository
        || !wanted.spec.origin().provenance.is_confined;
    let look = match repository.filter(|_| may_ask) {
        None => RepositoryLook { is_deferred: true, ..RepositoryLook::default() },
        // An app must stay open to updates while its storage is down.
        Some(_)
            if is_as_it_runs
                && app_leases.kept.is_some()
                && app_leases.replaced.is_empty()
                && wanted.start_from.is_none() =>
        {
            RepositoryLook::default()
        }
        Some(repository) => match wanted.last_repository_look.get(&repository) {
            Some(look) => look,
            None => {
                let listing = async {
                    match session.repositories()?.snapshots(&repository).await {
                        Err(error) if error.fault == RepositoryFault::Missing => Ok(None),
                        listed => listed.map(Some).map_err(Error::from),
                    }
                };
                let snapshots = session.call.race(listing).await.map_err(Error::having_sent_nothing)?;
                let exists = Some(snapshots.is_some());
                let look = RepositoryLook { snapshots: snapshots.unwrap_or_default(), exists, is_deferred: false };
                wanted.last_repository_look.set(repository, look.clone());
                look
            }
        },
    };
    wanted.repository_look = Some(look);
    Ok(())
}

/// A provider can read the password, so each app has its own, and so has each chain, on which a wallet is the same.
async fn record_of(
    session: &Session<'_>,
    name: &AppName,
    settings: &BackupSettings,
    present: Option<&BackupRecord>,
) -> Result<BackupRecord, Error> {
    let chain = clean(&session.network.chain_id);
    let password = match present.and_then(|record| record.password.clone()) {
        _ if settings.credentials.contains(PASSWORD_VARIABLE) => None,
        Some(password) => Some(password),
        None => session.signer.derive_secret(&format!("backup/{chain}/{name}")).await?.map(hex::encode),
    };
    Ok(BackupRecord {
        location: settings.location_under(&[&chain, &session.tenant().to_string(), name.as_str()]),
        credentials: settings.credentials.clone(),
        password,
        every_seconds: settings.every_seconds,
        keep: settings.keep,
    })
}

async fn find_credential(
    deploy: &DeployContext<'_>,
    wanted: &WantedApp,
    sources: &SecretSources,
    name: &SecretName,
    audience: PlanAudience,
) -> Result<Option<SecretValue>, Error> {
    // A service's own variable of this name is for other storage, unless the files make it the app's secret.
    let known = match wanted.spec.origin().provenance.secrets.contains_key(name) {
        true => sources.find(name, &wanted.spec, &wanted.spec.marked_texts())?,
        false => sources.running_secret(name),
    };
    if let Some(value) = known.or_else(|| wanted.new_secrets.get(name)) {
        return Ok(Some(value));
    }
    if let Some(value) = wanted.paid_values.as_ref().and_then(|paid| paid.secret(name.as_str())) {
        return Ok(Some(value));
    }
    if audience == PlanAudience::Reader {
        return Ok(None);
    }
    let answer = deploy.session.call.race(deploy.hooks.ask_for_secret(name)).await?;
    answer.iter().for_each(|value| wanted.new_secrets.insert(name.clone(), value.clone()));
    Ok(answer)
}

/// A repository that is mistyped looks like that of an app which has never had a snapshot.
pub(super) async fn risk_of_new_repository(
    session: &Session<'_>,
    wanted: &WantedApp,
    app_leases: &AppLeases,
) -> Option<Risk> {
    let is_missing = wanted.repository_look.as_ref().is_some_and(|look| look.exists == Some(false));
    let name =
        wanted.name.as_ref().filter(|_| is_missing && app_leases.kept.is_none() && app_leases.replaced.is_empty())?;
    let mut closed = closed_leases_like(session, name, wanted).await.unwrap_or_default();
    for uuid in recorded_leases(session, name).await.unwrap_or_default() {
        closed.extend(session.chain.lease(uuid).await.ok().flatten().filter(|lease| lease.state == LeaseState::Closed));
    }
    // The chain's ids grow with time.
    let last = closed.into_iter().map(|lease| lease.uuid).max()?;
    let saved = session.saved_manifest_of(last).await.and_then(|manifest| AppValues::of(manifest.as_bytes()).ok());
    let earlier = match saved.map(|values| values.backup) {
        Some(None) => return None,
        Some(Some(record)) => format!("was backed up to {}", clean_to(&record.location, MAX_LOCATION_LETTERS)),
        None => "may have been this app, with backups elsewhere".to_owned(),
    };
    Some(RiskKind::DataLoss.because(format!(
        "This starts the app empty, with a new repository, although the closed lease {last} {earlier}. Check `repository`."
    )))
}

/// Between approval and payment. Nothing else creates a repository, since a mistyped one would pass for an empty one.
pub(in crate::flows::deploy) async fn create_repository(
    session: &Session<'_>,
    wanted: &WantedApp,
) -> Result<(), Error> {
    let is_missing = wanted.repository_look.as_ref().is_some_and(|look| look.exists == Some(false));
    let Some(repository) = wanted.values.as_ref().and_then(AppValues::repository).filter(|_| is_missing) else {
        return Ok(());
    };
    let creating = async { session.repositories()?.create(&repository).await.map_err(Error::from) };
    session.call.race(creating).await.map_err(|error| error.note("Nothing was paid."))?;
    wanted.last_repository_look.set(repository, RepositoryLook { exists: Some(true), ..RepositoryLook::default() });
    Ok(())
}

/// The repository of a spec's app, which need not run.
pub(in crate::flows::deploy) async fn look_at_repository_of_spec(
    deploy: &DeployContext<'_>,
    wanted: &mut WantedApp,
) -> Result<AppValues, Error> {
    let mut values = AppValues::default();
    let sources = SecretSources::default();
    settle_backup(deploy, wanted, &AppLeases::default(), &sources, PlanAudience::User, &mut values).await?;
    Ok(values)
}
