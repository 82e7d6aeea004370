//! An app's logs, read once or followed.

mod cursor;
mod follow;
mod scrub;

pub use follow::LogEvent;
use futures_util::try_join;
use indexmap::{IndexMap, IndexSet};
use purser_protocol::{
    LeaseUuid,
    chain::Lease,
    manifest::Service,
    provider::ProviderClient,
    text::{clean, clean_to},
};
pub(crate) use scrub::Scrubber;
use serde::Serialize;

use crate::{Error, ErrorKind, Purser, session::Session};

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
        let names = names.into_iter().map(clean).collect::<Vec<_>>().join(", ");
        Err(Error::invalid(format!("this app has no service `{}`", clean(unknown)))
            .hint(format!("choose from {names}")))
    }
}

/// The end of an app's logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Logs {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// Each container's lines by `service/index`, without control codes or the values of secret variables.
    pub logs: IndexMap<String, String>,
}

impl Purser {
    /// The end of each container's log. It is empty if the provider has none.
    pub async fn logs(&self, lease: LeaseUuid, query: &LogQuery) -> Result<Logs, Error> {
        let source = Box::pin(self.quiet_session().await?.log_source(lease, query)).await?;
        let (logs, scrubber) = try_join!(source.read(query.tail.max(1)), source.scrubber())?;
        let fit = |(container, text): (&String, &String)| {
            let lines: Vec<_> = last(text.lines().collect(), query.tail).map(|line| scrubber.scrub(line)).collect();
            (shown(container), lines.join("\n"))
        };
        Ok(Logs { lease_uuid: lease, logs: logs.iter().map(fit).collect() })
    }
}

/// One lease's logs at its provider.
struct Source<'a> {
    provider: ProviderClient,
    lease: Lease,
    query: &'a LogQuery,
}

impl Session<'_> {
    async fn log_source<'q>(&self, uuid: LeaseUuid, query: &'q LogQuery) -> Result<Source<'q>, Error> {
        if query.tail > MAX_TAIL {
            let error = Error::invalid(format!("a provider gives at most {MAX_TAIL} lines of each container"));
            return Err(error.hint("ask for fewer"));
        }
        let lease = self.own_lease(uuid).await?;
        query.check_services(&lease)?;
        let Some(provider) = self.chain.provider(lease.provider_uuid).await? else {
            let message = format!("the chain does not know provider {}", lease.provider_uuid);
            return Err(Error::new(ErrorKind::QueryFailed, message).with_lease(uuid).hint("try another node"));
        };
        Ok(Source { provider: self.provider_at(&provider.api_url)?, lease, query })
    }
}

impl Source<'_> {
    async fn read(&self, tail: u32) -> Result<IndexMap<String, String>, Error> {
        let mut logs = self.provider.logs(self.lease.uuid, tail).await?.unwrap_or_default();
        logs.retain(|container, _| self.query.selects(container));
        Ok(logs)
    }

    /// A log can outlive the release that wrote it, so the secrets of every release are hidden.
    async fn scrubber(&self) -> Result<Scrubber, Error> {
        let releases = self.provider.releases(self.lease.uuid).await?;
        Ok(Scrubber::new(releases.iter().filter_map(|release| release.manifest())))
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
