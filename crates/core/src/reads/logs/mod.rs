//! An app's logs, read once or followed.

mod cursor;
mod follow;

use std::{pin::pin, time::Duration};

use futures_util::{future::select, try_join};
use indexmap::{IndexMap, IndexSet};
use purser_protocol::{
    LeaseUuid, TransportFault,
    chain::Lease,
    manifest::Service,
    provider::{ProviderClient, ProviderError},
    secrets::Scrubber,
    text::{clean, clean_to},
};
use serde::Serialize;

pub use follow::LogEvent;
pub(crate) use follow::follow_logs;

use crate::{
    model::{Advice, Client, Error, ErrorKind, Session, quiet_session},
    plan::{LogTail, read_logs, scrubber_for},
};

/// The most lines of one container that a provider gives.
const MAX_TAIL: u32 = 10_000;

/// Which logs to read. The default is the last 100 lines of every container.
#[derive(Clone, Debug)]
pub struct LogQuery {
    tail: u32,
    services: Vec<String>,
}

impl Default for LogQuery {
    fn default() -> Self {
        Self { tail: 100, services: Vec::new() }
    }
}

impl LogQuery {
    /// Takes this many lines from the end of each container's log, up to 10,000.
    pub fn tail(self, lines: u32) -> Self {
        Self { tail: lines, ..self }
    }

    /// Takes this service, and leaves out those that are not named.
    pub fn service(mut self, name: impl Into<String>) -> Self {
        self.services.push(name.into());
        self
    }

    /// A container is `service/index`; a newer provider keeps a failed one as `failed/service/index`.
    fn selects(&self, container: &str) -> bool {
        let service = container.rsplit('/').nth(1).unwrap_or(container);
        self.services.is_empty() || self.services.iter().any(|wanted| wanted == service)
    }

    fn check_services(&self, lease: &Lease) -> Result<(), Error> {
        let names = lease.items.iter().map(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME));
        let names: IndexSet<_> = names.collect();
        let Some(unknown) = self.services.iter().find(|wanted| !names.contains(wanted.as_str())) else { return Ok(()) };
        let choices: Vec<_> = names.into_iter().map(clean).collect();
        let error = Error::invalid(format!("this app has no service `{}`", clean(unknown)));
        Err(error.hint(format!("choose from {}", choices.join(", "))).advise(Advice::NameService { choices }))
    }
}

/// The end of an app's logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Logs {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// Each container's lines by `service/index`, without control codes or secrets.
    pub logs: IndexMap<String, String>,
    /// How many lines of each the provider could deliver, if that is fewer than were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_to: Option<u32>,
}

pub(crate) async fn read_log_tails(client: &Client, lease: LeaseUuid, query: &LogQuery) -> Result<Logs, Error> {
    let session = quiet_session(client).await?;
    let source = Box::pin(open_log_source(&session, lease, query)).await?;
    let read = async { try_join!(source.read(query.tail.max(1)), source.scrubber()) };
    let (tail, scrubber) = source.unless_hung(Box::pin(read)).await?;
    let fit = |(container, text): (&String, &String)| {
        let lines: Vec<_> = last(text.lines().collect(), query.tail).map(|line| scrubber.scrub(line)).collect();
        (shown(container), lines.join("\n"))
    };
    let cut_to = (tail.lines < query.tail).then_some(tail.lines);
    Ok(Logs { lease_uuid: lease, logs: tail.logs.iter().map(fit).collect(), cut_to })
}

/// One lease's logs at its provider.
struct LogSource<'a> {
    session: &'a Session<'a>,
    provider_url: String,
    provider: ProviderClient,
    lease: Lease,
    query: &'a LogQuery,
}

async fn open_log_source<'a>(
    session: &'a Session<'a>,
    uuid: LeaseUuid,
    query: &'a LogQuery,
) -> Result<LogSource<'a>, Error> {
    if query.tail > MAX_TAIL {
        let error = Error::invalid(format!("a provider gives at most {MAX_TAIL} lines of each container"));
        return Err(error.hint("ask for fewer"));
    }
    let lease = session.own_lease(uuid).await?;
    query.check_services(&lease)?;
    let Some(provider) = session.chain.provider(lease.provider_uuid).await? else {
        let message = format!("the chain does not know provider {}", lease.provider_uuid);
        return Err(Error::new(ErrorKind::QueryFailed, message)
            .with_lease(uuid)
            .hint("try another node")
            .advise(Advice::UseAnotherNode));
    };
    let provider_url = provider.api_url;
    Ok(LogSource { session, provider: session.provider_for(&provider_url, uuid).await?, provider_url, lease, query })
}

impl LogSource<'_> {
    async fn read(&self, lines: u32) -> Result<LogTail, Error> {
        let mut tail = read_logs(&self.provider, self.lease.uuid, lines).await.map_err(unavailable)?;
        tail.logs.retain(|container, _| self.query.selects(container));
        Ok(tail)
    }

    /// Long logs may rightly take a while, so the read has no deadline of its own. If it is slow, the provider's
    /// health tells whether anything answers at all.
    async fn unless_hung<T>(&self, read: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        const SLOW: Duration = Duration::from_secs(4);
        let hang = async {
            self.session.clock.sleep(SLOW).await;
            match self.session.provider_health(&self.provider_url).await {
                Err(ProviderError::Transport(error)) if error.fault == TransportFault::TimedOut => {
                    Err(ProviderError::Transport(error).into())
                }
                _ => std::future::pending().await,
            }
        };
        select(pin!(read), pin!(hang)).await.factor_first().0
    }

    async fn scrubber(&self) -> Result<Scrubber, Error> {
        let releases = self.provider.releases(self.lease.uuid).await.map_err(unavailable)?;
        Ok(scrubber_for(self.session, &self.provider, self.lease.uuid, &releases).await)
    }
}

/// A provider that is busy with other logs, or that cannot reach the app's host, says so with a 500 or a 503.
fn unavailable(error: ProviderError) -> Error {
    match error.status() {
        Some(500..) => Error::from(error)
            .hint("try again later; this says nothing of the app, and leaves its lease as it is")
            .advise(Advice::RunAgainLater),
        _ => error.into(),
    }
}

fn last(lines: Vec<&str>, count: u32) -> impl Iterator<Item = &str> {
    let extra = lines.len().saturating_sub(count as usize);
    lines.into_iter().skip(extra)
}

/// `failed/`, a service's 63 characters and an index fit.
fn shown(container: &str) -> String {
    clean_to(container, 80)
}
