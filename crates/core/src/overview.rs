//! How all of a wallet's apps stand, from one look at the chain and one at each provider.

use std::{collections::HashMap, pin::pin, time::Duration};

use futures_util::{
    future::{Either, join_all, select},
    try_join,
};
use indexmap::IndexMap;
use purser_protocol::{
    LeaseUuid, ProviderUuid,
    chain::{Lease, LeaseState, Provider},
    provider::{Connection, FailureRecord, ProviderClient, ProviderError, ProvisionStatus},
};

use crate::{App, AppStatus, CreditLine, Error, Purser, apps::Listing, session::Session, status::Word};

/// A provider allows a tenant ten requests at once.
const AT_ONCE: usize = 4;
/// How long a provider may take over so many leases before it is asked about no more.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a provider is asked about a running app.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    Addresses,
    Failures,
}

/// What a provider says of an active lease.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// Absent if it has nothing for the lease.
    pub(crate) status: Option<ProvisionStatus>,
    pub(crate) record: FailureRecord,
    connection: Connection,
}

pub(crate) struct Standing {
    pub(crate) status: AppStatus,
    /// Only an active lease has one. An error says why it is unknown.
    pub(crate) view: Option<Result<View, String>>,
}

impl Purser {
    /// The condition, addresses, cost and credit of each pending or active lease, oldest first.
    ///
    /// A provider that does not answer leaves only its own apps' condition unknown.
    pub async fn statuses(&self) -> Result<Vec<AppStatus>, Error> {
        self.list_statuses(false).await
    }

    /// The same for every lease that the wallet has had.
    pub async fn all_statuses(&self) -> Result<Vec<AppStatus>, Error> {
        self.list_statuses(true).await
    }

    async fn list_statuses(&self, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
        let (standings, _) = Box::pin(self.quiet_session().await?.overview(with_ended, Interest::Addresses)).await?;
        Ok(standings.into_iter().map(|standing| standing.status).collect())
    }
}

impl Session<'_> {
    /// Each app's standing, and the wallet's credit.
    pub(crate) async fn overview(
        &self,
        with_ended: bool,
        interest: Interest,
    ) -> Result<(Vec<Standing>, Vec<CreditLine>), Error> {
        let account = async { Ok(self.chain.credit_account(self.tenant()).await?) };
        let (Listing { apps, leases, providers, time }, account) = try_join!(self.listing(with_ended), account)?;
        let open: Vec<_> = leases.iter().filter(|lease| !lease.state.is_terminal()).cloned().collect();
        let credit = CreditLine::all(account.as_ref(), &open, time);
        let mut views = self.views(&open, &providers, interest).await;
        let standing = |(app, lease): (App, &Lease)| {
            let is_charged = |line: &&CreditLine| lease.items.iter().any(|item| item.locked_price.denom == line.denom);
            let credit = credit.iter().filter(is_charged).filter(|_| !lease.state.is_terminal()).cloned().collect();
            Standing::new(app, views.remove(&lease.uuid), credit)
        };
        let standings = apps.into_iter().zip(&leases).map(standing).collect();
        Ok((standings, credit))
    }

    async fn views(&self, leases: &[Lease], providers: &[Provider], interest: Interest) -> Views {
        let mut by_provider = IndexMap::<ProviderUuid, Vec<LeaseUuid>>::new();
        for lease in leases.iter().filter(|lease| lease.state == LeaseState::Active) {
            by_provider.entry(lease.provider_uuid).or_default().push(lease.uuid);
        }
        let urls: HashMap<_, _> = providers.iter().map(|found| (found.provider_uuid, found.api_url.as_str())).collect();
        let mut rounds = Vec::new();
        for (provider, leases) in &by_provider {
            rounds.push(self.ask_provider_about(urls.get(provider).copied().unwrap_or_default(), leases, interest));
        }
        join_all(rounds).await.into_iter().flatten().collect()
    }

    async fn ask_provider_about(&self, url: &str, leases: &[LeaseUuid], interest: Interest) -> Views {
        let (mut views, mut provider) = (Views::new(), self.provider_at(url).map_err(|error| error.to_string()));
        for batch in leases.chunks(AT_ONCE) {
            let Ok(client) = provider.clone() else { break };
            let mut questions = Vec::new();
            for &lease in batch {
                questions.push(view(&client, lease, interest));
            }
            let Either::Left((answers, _)) = select(join_all(questions), pin!(self.clock.sleep(PATIENCE))).await else {
                provider = Err(format!("the provider did not answer within {} s", PATIENCE.as_secs()));
                break;
            };
            if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(is_outage)) {
                provider = Err(error.to_string());
            }
            let answers = answers.into_iter().map(|answer| answer.map_err(|error| error.to_string()));
            views.extend(batch.iter().copied().zip(answers));
        }
        if let Err(fault) = provider {
            leases.iter().for_each(|&lease| _ = views.entry(lease).or_insert_with(|| Err(fault.clone())));
        }
        views
    }
}

type Views = HashMap<LeaseUuid, Result<View, String>>;

fn is_outage(answer: &Result<View, ProviderError>) -> bool {
    answer.as_ref().is_err_and(|error| error.is_transient() || matches!(error, ProviderError::Transport(_)))
}

/// One request for an app that runs: a provider gives the addresses only of one that is ready.
async fn view(provider: &ProviderClient, lease: LeaseUuid, interest: Interest) -> Result<View, ProviderError> {
    if interest == Interest::Addresses {
        match provider.connection(lease).await {
            Ok(Some(connection)) => {
                return Ok(View { status: Some(ProvisionStatus::Ready), connection, ..View::default() });
            }
            Err(error @ ProviderError::Transport(_)) => return Err(error),
            _ => {}
        }
    }
    match provider.status(lease).await {
        Ok(status) => Ok(View { status: status.provision_status, record: status.record, ..View::default() }),
        Err(error) if error.is_absent() => Ok(View::default()),
        Err(error) => Err(error),
    }
}

impl Standing {
    fn new(app: App, view: Option<Result<View, String>>, credit: Vec<CreditLine>) -> Self {
        let View { status, connection, .. } = view.clone().and_then(Result::ok).unwrap_or_default();
        let word = if matches!(view, Some(Err(_))) { Word::Unknown } else { Word::Said(status) };
        Self { status: AppStatus::new(app, word, &connection, credit), view }
    }
}
