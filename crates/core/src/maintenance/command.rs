//! Getting one command to a provider, and learning from its releases what came of it.
//!
//! The reply says little: a 202 comes before the work, and after a 5xx or no reply the work may still be done.

use std::time::Duration;

use purser_protocol::{
    LeaseUuid,
    manifest::FredPolicy,
    provider::{ProviderClient, ProviderError, Release},
};

use super::Deployed;
use crate::{Error, ErrorKind, Progress, plan::is_same_manifest, records::Command, session::Session};

const FIRST_POLL: Duration = Duration::from_millis(100);
/// A look takes two requests, and a provider allows a tenant five a second.
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// How long a command that may have arrived has to show as a release, before it is sent again.
const RESEND_AFTER: Duration = Duration::from_secs(5);
/// How long the provider may fail to answer, or to take the command.
const SILENCE: Duration = Duration::from_secs(90);

pub(super) enum Ending {
    /// A release of its manifest is the active one.
    Worked(Deployed),
    Failed(Release, Deployed),
    /// Somebody else's release came first, or has come since.
    Overtaken,
    /// The provider will never run it.
    Refused(ProviderError),
    LeaseEnded,
}

pub(super) struct Sending<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) provider_url: &'a str,
    pub(super) lease: LeaseUuid,
    pub(super) command: Command,
    pub(super) manifest: &'a [u8],
    /// Whether an earlier process may have sent it.
    pub(super) is_resumed: bool,
    pub(super) patience: Duration,
}

impl Sending<'_> {
    /// An error leaves the outcome unknown.
    pub(super) async fn see_through(&self) -> Result<Ending, Error> {
        let (session, clock) = (self.session, &self.session.clock);
        let provider = session.provider_at(self.provider_url)?.without_retries();
        let policy = session.fred_policy(self.provider_url).await;
        let (start, mut poll) = (clock.elapsed(), FIRST_POLL);
        let (mut send_at, mut heard_at) = (start, start);
        let (mut is_accepted, mut may_have_arrived, mut fault) = (false, self.is_resumed, None);
        loop {
            match Deployed::read(&provider, self.lease, policy).await {
                Ok(now) if now.status.state.is_terminal() => return Ok(Ending::LeaseEnded),
                Ok(now) => {
                    let (is_under_way, is_busy) = (self.own_release(&now).is_some(), now.is_busy());
                    let is_overtaken = !is_under_way && !is_accepted && now.latest() > self.command.after;
                    if let Some(ending) = self.judge(now).or(is_overtaken.then_some(Ending::Overtaken)) {
                        return Ok(ending);
                    }
                    if is_under_way || is_accepted || is_busy {
                        (heard_at, fault) = (clock.elapsed(), None);
                    } else if clock.elapsed() >= send_at {
                        match self.send(&provider, policy).await {
                            Ok(()) => (is_accepted, poll) = (true, FIRST_POLL),
                            Err(error) if is_final(&error, may_have_arrived) => return Ok(Ending::Refused(error)),
                            Err(error) => {
                                may_have_arrived |= error.may_have_arrived();
                                (send_at, fault) = (clock.elapsed() + RESEND_AFTER, Some(error));
                            }
                        }
                    }
                }
                Err(ProviderError::Signer(error)) => return Err(error.into()),
                Err(error) => {
                    // A provider that has gone for good must not keep the record open.
                    let lease = session.chain.without_retries().lease(self.lease).await.ok().flatten();
                    if lease.is_some_and(|lease| lease.state.is_terminal()) {
                        return Ok(Ending::LeaseEnded);
                    }
                    (poll, fault) = (SLOWEST_POLL, Some(error));
                }
            }
            if clock.elapsed() >= (heard_at + SILENCE).min(start + self.patience) {
                return Err(unconfirmed(fault));
            }
            clock.sleep(poll).await;
            poll = SLOWEST_POLL.min(poll * 2);
        }
    }

    async fn send(&self, provider: &ProviderClient, policy: FredPolicy) -> Result<(), ProviderError> {
        // Fred v0.13 ignores the header, but its CORS rules keep a page from sending it.
        let key = (policy != FredPolicy::V0_13 || cfg!(not(target_arch = "wasm32"))).then_some(self.command.key);
        self.session.call.emit(Progress::ReleaseRequested { lease_uuid: self.lease });
        match self.command.sends_manifest {
            true => provider.update(self.lease, self.manifest, key).await,
            false => provider.restart(self.lease, key).await,
        }
    }

    fn own_release<'r>(&self, now: &'r Deployed) -> Option<&'r Release> {
        let is_ours =
            |release: &&Release| release.manifest().is_none_or(|found| is_same_manifest(&found, self.manifest));
        now.releases.iter().filter(|release| release.version > self.command.after).rfind(is_ours)
    }

    fn judge(&self, now: Deployed) -> Option<Ending> {
        let release = self.own_release(&now).filter(|_| !now.is_busy())?.clone();
        match &*release.status {
            "active" => Some(Ending::Worked(now)),
            "superseded" => Some(Ending::Overtaken),
            "failed" => Some(Ending::Failed(release, now)),
            _ => None,
        }
    }
}

/// A refusal of the bytes holds for every send of them. Any other speaks only for this one.
fn is_final(error: &ProviderError, may_have_arrived: bool) -> bool {
    match error.status() {
        Some(400 | 410 | 413 | 422) => true,
        Some(409) => false,
        _ => !error.is_transient() && !error.may_have_arrived() && !may_have_arrived,
    }
}

fn unconfirmed(fault: Option<ProviderError>) -> Error {
    match fault {
        Some(fault) => Error::new(ErrorKind::Unconfirmed, fault.to_string()).caused_by(fault),
        None => Error::new(ErrorKind::Unconfirmed, "the provider did not finish in the time allowed"),
    }
}
