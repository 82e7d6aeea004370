//! The wallet's leases, by the names of their apps.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::try_join;
use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, ProviderUuid, SkuUuid,
    chain::{Lease, LeaseState, Provider, Sku},
    manifest::Service,
    text::{clean, clean_to, nearest},
};
use serde::Serialize;

use super::identity::{LearntNames, LeaseIdentity, identify_leases, identify_leases_until_found, read_learnt_names};
use crate::{
    journal::{Deployment, Records, Rollout, history_of, history_of_app, records_of_app, search_records},
    model::{
        Advice, CALLED_OFF, Cost, Error, ErrorKind, JournalSearch, ListedProblem, Outcome, ProblemKind, Session,
        count_of, spec::AppName, successor_in_reason,
    },
};

/// How far back the names of ended apps are looked for, to suggest one in place of a name that is unknown.
const OPERATIONS_FOR_SUGGESTIONS: u32 = 200;

/// A lease and the app that it runs. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct App {
    /// Its name, if it has one that could be learnt.
    pub name: Option<AppName>,
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// The lease's state.
    pub lease_state: LeaseState,
    /// Who runs it.
    pub provider_uuid: ProviderUuid,
    /// The SKU of each item, by name.
    pub sizes: Vec<String>,
    /// Each item, with its service.
    pub services: Vec<LeasedService>,
    /// What an hour of it costs.
    pub per_hour: Vec<Coin>,
    /// The domains of its items.
    pub custom_domains: Vec<String>,
    /// When the lease was created.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub created_at: Timestamp,
}

/// One item of a lease. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LeasedService {
    /// The service's name, which is `app` in a spec without `services`.
    pub name: String,
    /// The name of its size.
    pub size: String,
    /// How many containers it has.
    pub replicas: u64,
    /// Its custom domain.
    pub domain: Option<String>,
}

impl App {
    pub(crate) fn new(lease: &Lease, name: Option<AppName>, skus: &[Sku]) -> Self {
        let size = |uuid| {
            skus.iter().find(|sku| sku.sku_uuid == uuid).map_or_else(|| uuid.to_string(), |sku| clean(&sku.name))
        };
        let hourly = lease.items.iter().map(|item| {
            Coin::new(&(&item.locked_price.amount * item.quantity) * 3600, item.locked_price.denom.clone())
        });
        let services = lease.items.iter().map(|item| LeasedService {
            name: clean(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME)),
            size: size(item.sku_uuid),
            replicas: item.quantity,
            domain: item.custom_domain.as_deref().map(|domain| clean_to(domain, 253)),
        });
        let domains = lease.items.iter().filter_map(|item| item.custom_domain.as_deref());
        Self {
            name,
            lease_uuid: lease.uuid,
            lease_state: lease.state,
            provider_uuid: lease.provider_uuid,
            sizes: lease.items.iter().map(|item| size(item.sku_uuid)).collect(),
            services: services.collect(),
            per_hour: Cost::sum(hourly),
            custom_domains: domains.map(|domain| clean_to(domain, 253)).collect(),
            created_at: lease.created_at,
        }
    }
}

/// What the chain says of the wallet's leases.
pub(crate) struct LeaseListing {
    pub(crate) leases: Vec<Lease>,
    pub(crate) providers: Vec<Provider>,
    /// The chain's.
    pub(crate) time: Timestamp,
    skus: HashMap<SkuUuid, Sku>,
}

impl LeaseListing {
    /// In the order of `leases`.
    pub(crate) fn apps(&self, identities: &HashMap<LeaseUuid, LeaseIdentity>) -> Vec<App> {
        let app = |lease: &Lease| {
            let own: Vec<_> = lease.items.iter().filter_map(|item| self.skus.get(&item.sku_uuid)).cloned().collect();
            App::new(lease, identities.get(&lease.uuid).and_then(LeaseIdentity::name).cloned(), &own)
        };
        self.leases.iter().map(app).collect()
    }
}

pub(crate) async fn read_listing(session: &Session<'_>, with_ended: bool) -> Result<LeaseListing, Error> {
    let leases = async {
        match with_ended {
            true => Ok(session.chain.leases(session.tenant(), None).await?.value),
            false => session.open_leases(session.tenant()).await,
        }
    };
    let catalog = async { Ok(try_join!(session.chain.skus(false), session.chain.providers(false))?) };
    let (status, leases, (skus, providers)) = try_join!(session.node_status(), leases, catalog)?;
    let skus = skus.into_iter().map(|sku| (sku.sku_uuid, sku)).collect();
    Ok(LeaseListing { leases, providers, time: status.time, skus })
}

pub(crate) async fn known_app_name(session: &Session<'_>, lease: LeaseUuid) -> Option<AppName> {
    let records = search_records(session, JournalSearch::OutlinesOf(vec![lease])).await.ok()?;
    let mut history = history_of(session, &records);
    history.retain(|entry| entry.lease_uuid == Some(lease));
    match history.into_iter().find_map(|entry| entry.name) {
        Some(name) => Some(name),
        None => read_learnt_names(session).await.0.remove(&lease)?,
    }
}

pub(crate) async fn list_apps(session: &Session<'_>, with_ended: bool) -> Result<Vec<App>, Error> {
    let listing = read_listing(session, with_ended).await?;
    Ok(listing.apps(&identify_leases(session, &listing.leases, &listing.providers).await?))
}

/// Those that were to take over from another lease, or from its data, and never did. None of them stands for its app.
async fn find_spare_leases(session: &Session<'_>, suspects: HashSet<LeaseUuid>) -> Result<HashSet<LeaseUuid>, Error> {
    if suspects.is_empty() {
        return Ok(suspects);
    }
    // Any of a lease's rollouts can show that it took over.
    let search = JournalSearch::OperationsOn(suspects.iter().copied().collect());
    Ok(&suspects & &spare_leases(&search_records(session, search).await?))
}

fn spare_leases(records: &Records) -> HashSet<LeaseUuid> {
    let mut spares = HashSet::new();
    let mut proven = HashSet::new();
    for operation in &records.operations {
        let Some(lease) = operation.lease else { continue };
        let takes_over = |found: &Deployment| !found.is_adopted && (found.replaces_any() || found.restores.is_some());
        // A step of a move that has worked does not show that its lease has taken over.
        let is_step = operation.rollout().is_some_and(|rollout| rollout.is_step_of_move);
        let may_have_started = operation.changes() == [Rollout::START_OF_MOVED_APP];
        if may_have_started || (operation.outcome == Some(Outcome::Done) && operation.name().is_some() && !is_step) {
            proven.insert(lease);
        } else if operation.deployment().is_some_and(takes_over) {
            spares.insert(lease);
        }
    }
    &spares - &proven
}

/// The lease that a lease id or an app's name stands for: its open one, else the last that this machine knew.
pub(crate) async fn find_lease_of_app(session: &Session<'_>, name_or_id: &str) -> Result<LeaseUuid, Error> {
    let wanted = name_or_id.trim();
    if let Ok(lease) = wanted.parse() {
        return Ok(lease);
    }
    let name = wanted.parse::<AppName>().ok();
    let is_wanted = |other: Option<&AppName>| name.is_some() && other == name.as_ref();
    let listing = Box::pin(read_listing(session, false)).await?;
    let identities = identify_leases_until_found(session, &listing.leases, &listing.providers, name.as_ref()).await?;
    let apps = listing.apps(&identities);
    let named: Vec<_> = apps.iter().filter(|app| is_wanted(app.name.as_ref())).map(|app| app.lease_uuid).collect();
    match named[..] {
        [] => {}
        [lease] => return Ok(lease),
        _ => {
            let error = Error::invalid(format!("{} open leases are named `{}`:", named.len(), clean(wanted)));
            let problem = |lease| ListedProblem::new(ProblemKind::SharedAppName, lease, "it shares its name");
            let error = named.iter().fold(error, Error::note).with_problems(named.iter().map(problem));
            return Err(error.hint("give the lease's id").advise(Advice::ListApps));
        }
    }
    let LearntNames(mut learnt) = read_learnt_names(session).await;
    learnt.retain(|_, name| is_wanted(name.as_ref()));
    let (mut history, spares) = match &name {
        Some(name) => {
            let records = records_of_app(session, name).await?;
            let suspects = spare_leases(&records).into_iter().chain(learnt.keys().copied()).collect();
            (history_of_app(session, &records, name), find_spare_leases(session, suspects).await?)
        }
        None => Default::default(),
    };
    if let Some(entry) = history.iter().find(|entry| entry.outcome.is_none() && entry.lease_uuid.is_none()) {
        let message = format!("a deploy of `{wanted}` is unfinished, and may yet create its lease");
        return Err(Error::new(ErrorKind::TransactionUnknown, message)
            .hint("let it end or resume it, then try again")
            .advise(Advice::RunAgain)
            .left_open(&entry.operation_id));
    }
    history.retain(|entry| entry.lease_uuid.is_none_or(|lease| !spares.contains(&lease)));
    learnt.retain(|lease, _| !spares.contains(lease));
    let last_learnt = learnt.keys().next_back().copied();
    // The chain's ids grow with time.
    let last = history.iter().rev().find_map(|entry| entry.lease_uuid).max(last_learnt);
    let unknown: Vec<_> = apps.iter().filter(|app| identities[&app.lease_uuid] == LeaseIdentity::Unknown).collect();
    let mut recorded_names = Vec::new();
    if last.is_none() {
        let recent = search_records(session, JournalSearch::LastStarted(OPERATIONS_FOR_SUGGESTIONS)).await?;
        recorded_names.extend(recent.operations.iter().filter_map(|operation| operation.name().cloned()));
    }
    let nearest = nearest_app(wanted, &apps, &recorded_names);
    if name.is_some() && !unknown.is_empty() {
        return Err(may_be_one_of(wanted, &unknown, last, nearest));
    }
    let last = last.ok_or_else(|| no_such_app(session, wanted, &apps, nearest))?;
    let known = history.iter().filter_map(|entry| entry.lease_uuid).chain(learnt.into_keys()).collect();
    Box::pin(lease_with_last_data(session, last, known)).await
}

/// Another machine may have moved the app on from the last lease that this one knows, or called off a move to it.
async fn lease_with_last_data(
    session: &Session<'_>,
    mut last: LeaseUuid,
    known: BTreeSet<LeaseUuid>,
) -> Result<LeaseUuid, Error> {
    let mut seen = HashSet::new();
    while seen.insert(last) {
        let next = match session.chain.lease(last).await?.and_then(|lease| lease.reason).as_deref() {
            Some(CALLED_OFF) => known.range(..last).next_back().copied(),
            reason => reason.and_then(successor_in_reason),
        };
        last = next.unwrap_or(last);
    }
    Ok(last)
}

/// Another machine may have replaced or deployed the app, so neither an old lease nor "no such app" is known to be true.
fn may_be_one_of(wanted: &str, unknown: &[&App], last: Option<LeaseUuid>, nearest: Option<AppName>) -> Error {
    let message = format!("whether `{wanted}` has an open lease is unknown{}", suggestion(nearest.as_ref()));
    let mut error = Error::new(ErrorKind::QueryFailed, message);
    for App { lease_uuid, lease_state, .. } in unknown {
        let doubt = match lease_state {
            LeaseState::Pending => format!("Lease {lease_uuid} is pending, so nobody can yet say which app it is."),
            _ => format!("Lease {lease_uuid} is billed, and its provider did not say which app it runs."),
        };
        error =
            error.note(&doubt).with_problems([ListedProblem::new(ProblemKind::UnidentifiedLease, lease_uuid, doubt)]);
    }
    if let Some(last) = last {
        error = error.note(format!("The last lease of `{wanted}` that this machine knows is {last}."));
    }
    let leases: Vec<_> = unknown.iter().map(|app| app.lease_uuid).collect();
    let error = error.detail("unidentified_leases", leases);
    let error = error.hint("try again later, or give a lease's id in place of the name");
    with_nearest_app(error, nearest).advise(Advice::RunAgainLater).advise(Advice::ListApps)
}

fn no_such_app(session: &Session<'_>, wanted: &str, apps: &[App], nearest: Option<AppName>) -> Error {
    let message =
        format!("{} has no app named `{}`{}", session.describe_signer(), clean(wanted), suggestion(nearest.as_ref()));
    let error = with_nearest_app(Error::new(ErrorKind::Missing, message).detail("in_service", false), nearest)
        .advise(Advice::ListApps);
    match apps.iter().filter(|app| app.name.is_none()).count() {
        0 => error,
        nameless => error.note(format!("It has {} with no known name; use a lease's id.", count_of(nameless, "lease"))),
    }
}

/// The name that was probably meant: an open app's if one is near, else that of an app that has ended.
fn nearest_app(wanted: &str, open: &[App], ended: &[AppName]) -> Option<AppName> {
    let open = open.iter().filter_map(|app| app.name.as_ref()).map(AppName::as_str);
    let ended = ended.iter().map(AppName::as_str).filter(|name| *name != wanted);
    nearest(wanted, open).or_else(|| nearest(wanted, ended))?.parse().ok()
}

fn suggestion(nearest: Option<&AppName>) -> String {
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

fn with_nearest_app(error: Error, nearest: Option<AppName>) -> Error {
    match nearest {
        Some(name) => error.detail("nearest_app", &name).advise(Advice::UseApp { name }),
        None => error,
    }
}
