//! Asking providers without being held up by one that hangs.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::{Either, join_all, select};
use indexmap::IndexMap;
use purser_protocol::{
    Clock, LeaseUuid, ProviderUuid, TransportError, TransportFault,
    chain::{Lease, Provider},
    provider::{ProviderClient, ProviderError},
    text::clean_to,
};
use url::Url;

use super::{Client, call::Call, session::Session};
use crate::model::progress::Progress;

/// How long a provider gets for all that one read asks of it, retries included.
const PATIENCE: Duration = Duration::from_secs(15);
/// A provider allows a tenant five requests a second, so many leases take time even from one that answers at once.
const EARNED_BY_AN_ANSWER: Duration = Duration::from_secs(1);
const SAY_SO_AFTER: Duration = Duration::from_secs(2);
/// A provider allows a tenant ten requests at once, and a lease takes two.
const LEASES_AT_ONCE: usize = 4;

/// One provider's time to answer.
pub(crate) struct ProviderDeadline<'a> {
    clock: &'a dyn Clock,
    call: &'a Call<'a>,
    provider_url: &'a str,
    deadline: Duration,
    has_said_so: AtomicBool,
}

/// The providers that have used up their time in one call. A deploy looks several times, and should wait only once.
#[derive(Clone, Default)]
pub(crate) struct SilentProviders(Arc<Mutex<HashSet<ProviderUuid>>>);

/// A lease, and the way to its provider.
#[derive(Clone)]
pub(crate) struct LeaseAtProvider {
    pub(crate) lease: Lease,
    pub(crate) url: String,
    pub(crate) client: ProviderClient,
}

pub(crate) type ProviderAnswers<T> = HashMap<LeaseUuid, Result<T, ProviderError>>;

impl<'a> ProviderDeadline<'a> {
    pub(crate) fn new(clock: &'a dyn Clock, call: &'a Call<'a>, provider_url: &'a str) -> Self {
        Self { clock, call, provider_url, deadline: clock.elapsed() + PATIENCE, has_said_so: AtomicBool::new(false) }
    }

    /// The answer, unless the provider's time runs out first.
    pub(crate) async fn wait<T>(
        &self,
        answer: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, ProviderError> {
        match select(pin!(answer), pin!(self.run_out())).await {
            Either::Left((answer, _)) => answer,
            Either::Right(_) => Err(out_of_time()),
        }
    }

    async fn run_out(&self) {
        self.clock.sleep(self.left().min(SAY_SO_AFTER)).await;
        if !self.has_said_so.swap(true, Ordering::Relaxed) {
            let url = Url::parse(self.provider_url).ok();
            let host = clean_to(url.as_ref().and_then(Url::host_str).unwrap_or_default(), 253);
            let reason = format!("the provider at {host} to answer, for up to {} s", PATIENCE.as_secs());
            self.call.emit(Progress::Waiting { reason });
        }
        self.clock.sleep(self.left()).await;
    }

    fn left(&self) -> Duration {
        self.deadline.saturating_sub(self.clock.elapsed())
    }
}

fn out_of_time() -> ProviderError {
    TransportError::new(TransportFault::TimedOut, format!("no reply within {} s", PATIENCE.as_secs())).into()
}

impl SilentProviders {
    fn providers(&self) -> MutexGuard<'_, HashSet<ProviderUuid>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Client {
    /// A client whose errors hide the secrets of the manifest that was saved for the lease.
    pub(crate) async fn provider_for(&self, url: &str, lease: LeaseUuid) -> Result<ProviderClient, ProviderError> {
        let client = self.provider_at(url).map_err(|_| ProviderError::NoAddress)?;
        Ok(match self.saved_manifest_of(lease).await {
            Some(manifest) => client.hiding(manifest.as_bytes()),
            None => client,
        })
    }

    pub(crate) async fn saved_manifest_of(&self, lease: LeaseUuid) -> Option<String> {
        Some(self.manifests.as_ref()?.load(lease).await?.manifest_json)
    }
}

/// Asks about each lease at its provider. Providers are asked side by side, and each has its own time.
pub(crate) async fn ask_providers_about_each<T, F>(
    session: &Session<'_>,
    leases: Vec<Lease>,
    providers: &[Provider],
    ask: impl Fn(LeaseAtProvider) -> F,
) -> ProviderAnswers<T>
where
    F: Future<Output = Result<T, ProviderError>>,
{
    let mut by_provider = IndexMap::<ProviderUuid, Vec<Lease>>::new();
    for lease in leases {
        by_provider.entry(lease.provider_uuid).or_default().push(lease);
    }
    let mut rounds = Vec::new();
    for (uuid, leases) in by_provider {
        let provider = providers.iter().find(|provider| provider.provider_uuid == uuid);
        let url = provider.map(|provider| provider.api_url.clone()).unwrap_or_default();
        rounds.push(ask_one_provider(session, uuid, url, leases, &ask));
    }
    join_all(rounds).await.into_iter().flatten().collect()
}

async fn ask_one_provider<T, F>(
    session: &Session<'_>,
    provider: ProviderUuid,
    url: String,
    leases: Vec<Lease>,
    ask: &impl Fn(LeaseAtProvider) -> F,
) -> ProviderAnswers<T>
where
    F: Future<Output = Result<T, ProviderError>>,
{
    let silent = &session.call.silent_providers;
    let mut patience = ProviderDeadline::new(&*session.clock, &session.call, &url);
    let mut outage = silent.providers().contains(&provider).then(out_of_time);
    let mut answers = ProviderAnswers::new();
    for batch in leases.chunks(LEASES_AT_ONCE) {
        if let Some(outage) = &outage {
            answers.extend(batch.iter().map(|lease| (lease.uuid, Err(outage.clone()))));
            continue;
        }
        let mut questions = Vec::new();
        for lease in batch {
            questions.push(patience.wait(async {
                let client = session.provider_for(&url, lease.uuid).await?;
                ask(LeaseAtProvider { lease: lease.clone(), url: url.clone(), client }).await
            }));
        }
        let replies = join_all(questions).await;
        patience.deadline += EARNED_BY_AN_ANSWER * replies.iter().flatten().count() as u32;
        if patience.left().is_zero() {
            silent.providers().insert(provider);
            outage = Some(out_of_time());
        } else if replies.iter().all(is_outage) {
            outage = replies.iter().find_map(|reply| reply.as_ref().err().cloned());
        }
        answers.extend(batch.iter().map(|lease| lease.uuid).zip(replies));
    }
    answers
}

fn is_outage<T>(answer: &Result<T, ProviderError>) -> bool {
    answer.as_ref().is_err_and(|error| error.is_transient() || matches!(error, ProviderError::Transport(_)))
}
