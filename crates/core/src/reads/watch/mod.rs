//! One pass of the unattended host: resume, top up, look, and tell what is new.

mod accounts;
mod apps;
mod backups;
mod event;
mod memory;
mod top_up;
mod troubles;

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use purser_protocol::Shared;
use serde::Serialize;

pub use event::{WatchEvent, WatchEventKind};
use memory::{WatchMemory, WatchProblem};

use super::{overview::read_overview, status::AppStatus};
use crate::{
    flows::{TopUp, resume_operations},
    journal::{read_side_document, write_side_document},
    model::{
        Advice, Call, Client, CreditLine, DAY, Error, ErrorKind, LimitKind, Options, Policy, Progress, Session,
        first_to_run_out,
    },
    plan::FoundAccount,
};

/// What [`Purser::watch_once`](crate::Purser::watch_once) warns of and may buy. The default warns under three days, and buys nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchPolicy {
    warn_below: Duration,
    top_up: Option<TopUp>,
    covers_accounts: bool,
    tops_up_accounts: bool,
}

impl Default for WatchPolicy {
    fn default() -> Self {
        Self { warn_below: Duration::from_secs(3 * DAY), top_up: None, covers_accounts: false, tops_up_accounts: false }
    }
}

impl WatchPolicy {
    /// Raises an alert while any credit would last less than this.
    pub fn warn_below(self, runway: Duration) -> Self {
        Self { warn_below: runway, ..self }
    }

    /// When credit would last less than `below`, buys what makes it last `to`.
    ///
    /// It needs [`Limits::credit_per_day`](crate::Limits::credit_per_day), which says in which tokens and how much.
    pub fn top_up(self, below: Duration, to: Duration) -> Self {
        Self { top_up: Some(TopUp { below, to }), ..self }
    }

    /// Also watches each of the wallet's accounts.
    pub fn cover_accounts(self) -> Self {
        Self { covers_accounts: true, ..self }
    }

    /// That, and [`WatchPolicy::top_up`] holds for each account that is not closed.
    ///
    /// With [`Limits::fees_per_day`](crate::Limits::fees_per_day) set, a low allowance is refilled too.
    pub fn top_up_accounts(self) -> Self {
        Self { covers_accounts: true, tops_up_accounts: true, ..self }
    }
}

/// What one pass found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WatchReport {
    /// When the pass began.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub at: Timestamp,
    /// Whether there is an alert, or news that needs a person.
    pub needs_person: bool,
    /// What has not been told before, oldest first.
    pub news: Vec<WatchEvent>,
    /// All that is wrong now, new or not.
    pub alerts: Vec<WatchEvent>,
    /// The open leases; none if the chain could not be read.
    pub apps: Vec<AppStatus>,
    /// The wallet's credit.
    pub credit: Vec<CreditLine>,
}

/// Where a watch's news goes.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait WatchHooks: Shared {
    /// Called when a pass has news. Unless it answers `true`, the next pass has that news again.
    async fn on_news(&self, report: &WatchReport) -> bool;
}

pub(crate) async fn watch_once(
    client: &Client,
    policy: &WatchPolicy,
    hooks: &dyn WatchHooks,
    options: &Options,
) -> Result<WatchReport, Error> {
    check_watch_policy(client, policy)?;
    let call = Call::new(&*client.clock, options, &|_: &Progress| {})?;
    let session = Session::open(client, &call).await?;
    let (mut report, found) = Box::pin(watch_tenant(&session, None, policy, hooks, options)).await?;
    for account in &found {
        Box::pin(accounts::watch_account(&session, account, &mut report, policy, hooks, options)).await?;
    }
    Ok(report)
}

/// One signer's pass, and the accounts that are to be watched after it. `owner` is the wallet whose watch covers it.
async fn watch_tenant(
    session: &Session<'_>,
    owner: Option<(&Session<'_>, &FoundAccount)>,
    policy: &WatchPolicy,
    hooks: &dyn WatchHooks,
    options: &Options,
) -> Result<(WatchReport, Vec<FoundAccount>), Error> {
    let _turn = session.lock("watch", "another watcher's pass").await?;
    let known: WatchMemory = read_side_document(session).await?;
    let mut pass = WatchPass {
        session,
        funder: if policy.tops_up_accounts { owner } else { None },
        accounts: Vec::new(),
        memory: known.clone(),
        at: session.clock.now(),
        troubles: Vec::new(),
        unchecked: Vec::new(),
    };
    let looked = Box::pin(pass.run(policy, options)).await;
    let WatchPass { mut memory, at, troubles, unchecked, accounts: found, .. } = pass;
    let alerts = if looked.is_ok() { memory.update(troubles, &unchecked, at) } else { Vec::new() };
    // Before anything is told, and even after an interruption: news must not die with this process.
    let kept = if memory == known { Ok(()) } else { write_side_document(session, &memory).await };
    let news = memory.untold.clone();
    // A pass may have bought credit before it failed.
    let with_news = |error: Error| error.detail("news", (!news.is_empty()).then_some(&news));
    let (apps, credit) = looked.map_err(with_news)?;
    let needs_person = !alerts.is_empty() || news.iter().any(|event| event.needs_person);
    let mut report = WatchReport { at, needs_person, news: news.clone(), alerts, apps, credit };
    if let Some((_, account)) = owner {
        accounts::name_account_in(&mut report, &account.name);
    }
    let was_told = !report.news.is_empty() && hooks.on_news(&report).await;
    kept.map_err(|error| with_news(error.into()))?;
    if was_told {
        memory.untold.clear();
        write_side_document(session, &memory).await.map_err(|error| with_news(error.into()))?;
    }
    Ok((report, found))
}

fn check_watch_policy(client: &Client, policy: &WatchPolicy) -> Result<(), Error> {
    match policy.top_up {
        Some(TopUp { below, to }) if below >= to => {
            let error = Error::invalid("a top-up must lead to a longer runway than the one that sets it off");
            Err(error.hint("make `to` longer than `below`"))
        }
        Some(_) if !client.limits.limit_credit() => {
            let error = Error::invalid("a top-up needs a limit on the credit that is bought in a day");
            Err(error
                .hint("set the limit `credit_per_day`")
                .advise(Advice::RaiseLimit { limit: LimitKind::CreditPerDay }))
        }
        _ => Ok(()),
    }
}

struct WatchPass<'a> {
    session: &'a Session<'a>,
    /// The wallet that tops up the account which this pass is for.
    funder: Option<(&'a Session<'a>, &'a FoundAccount)>,
    /// Those that the policy covers, if this is a wallet's pass.
    accounts: Vec<FoundAccount>,
    memory: WatchMemory,
    at: Timestamp,
    troubles: Vec<WatchProblem>,
    /// The keys of the troubles that could not be looked for.
    unchecked: Vec<String>,
}

impl WatchPass<'_> {
    async fn run(
        &mut self,
        policy: &WatchPolicy,
        options: &Options,
    ) -> Result<(Vec<AppStatus>, Vec<CreditLine>), Error> {
        let session = self.session;
        match Box::pin(resume_operations(session, &Policy::approve(), options)).await {
            Ok(resumed) => resumed.into_iter().for_each(|resumed| self.note_resumed(resumed)),
            Err(error) => self.note_no_resuming(&error),
        }
        session.call.check()?;
        let mut overview = match session.call.race(Box::pin(read_overview(session, false))).await {
            Ok(overview) => overview,
            Err(error) if is_interruption(&error) => return Err(error),
            Err(error) => {
                self.note_blindness(&error);
                return Ok(Default::default());
            }
        };
        for line in &mut overview.credit {
            if let Some(top_up) = policy.top_up {
                Box::pin(self.top_up(line, top_up)).await?;
            }
            self.note_runway(line, policy.warn_below);
            for status in overview.apps.iter_mut().map(|app| &mut app.status) {
                status.credit.iter_mut().filter(|copy| copy.denom == line.denom).for_each(|copy| copy.clone_from(line));
                status.credit_runs_out_at = first_to_run_out(&status.credit, overview.time);
            }
        }
        Box::pin(self.note_apps(&overview)).await;
        Box::pin(self.note_backups(&mut overview)).await;
        self.note_spare_leases(&overview.apps);
        Box::pin(self.look_after_accounts(policy, overview.apps.len())).await?;
        Ok((overview.apps.into_iter().map(|app| app.status).collect(), overview.credit))
    }
}

fn is_interruption(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Interrupted(_))
}
