//! Getting one command to a provider, and learning from its releases what came of it.
//!
//! The reply says little: a 202 comes before the work, and after a 5xx or no reply the work may still be done.

use std::time::Duration;

use purser_protocol::{
    manifest::FredPolicy,
    provider::{ProviderClient, ProviderError, Release},
    text::clean,
};

use super::rollout::RolloutInProgress;
use crate::{
    flows::readiness_reporter::{ReadinessReporter, StartingApp},
    journal::ReleaseCommand,
    model::{Error, ErrorKind, Progress},
    plan::{ProviderReleases, UndoMark, is_same_manifest, services_of},
};

const FIRST_POLL: Duration = Duration::from_millis(100);
/// A look takes two requests, and a provider allows a tenant five a second.
pub(super) const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// The pause before a command is sent again, where a second copy could do no harm.
const RESEND_AFTER: Duration = Duration::from_secs(5);
/// How long a request that went unanswered can still take effect. A provider takes a token that is up to 30 s old,
/// and a token can be dated up to 10 s ahead.
pub(super) const IN_FLIGHT: Duration = Duration::from_secs(45);
/// How long the provider may fail to answer, or to take the command.
const SILENCE: Duration = Duration::from_secs(90);

pub(super) enum CommandOutcome {
    /// A release of its manifest is the active one.
    Worked(ProviderReleases),
    Failed(Release, ProviderReleases),
    /// Somebody else's release came first, or has come since.
    Overtaken,
    /// It never arrived, and is not sent now, for this reason.
    Withdrawn(&'static str),
    /// The provider will never run it.
    Refused(ProviderError),
    LeaseEnded,
}

pub(super) struct CommandToSend<'a> {
    pub(super) command: ReleaseCommand,
    pub(super) manifest: &'a str,
    /// Whether an earlier process may have sent it.
    pub(super) is_resumed: bool,
    /// False for a command that its user no longer wants, which is only watched in case it has arrived.
    pub(super) may_send: bool,
}

/// What is known of the requests for one command.
struct Delivery {
    is_accepted: bool,
    may_have_arrived: bool,
    /// Until then one of them may still land.
    in_flight_until: Duration,
    send_at: Duration,
    /// A refusal that ends the command, once it is certain that the request had no effect.
    refusal: Option<ProviderError>,
    fault: Option<ProviderError>,
}

impl RolloutInProgress<'_> {
    /// An error leaves the outcome unknown.
    pub(super) async fn see_through(&mut self, order: &CommandToSend<'_>) -> Result<CommandOutcome, Error> {
        let session = self.session;
        let clock = &self.session.clock;
        let provider = session.provider_at(&self.rollout.provider_url)?.without_retries();
        let policy = session.fred_policy(&self.rollout.provider_url).await;
        let start = clock.elapsed();
        let mut poll = FIRST_POLL;
        let in_flight_until = if order.is_resumed { self.in_flight_until } else { start };
        let mut delivery = Delivery {
            is_accepted: false,
            may_have_arrived: order.is_resumed,
            in_flight_until,
            // Only from v0.14 on does a provider run a command once, however often it arrives.
            send_at: if policy == FredPolicy::V0_13 { in_flight_until } else { start },
            refusal: None,
            fault: None,
        };
        let mut heard_at = start;
        let mut has_tried = false;
        let mut has_said_why = false;
        let patience = self.patience;
        let mut reporter = ReadinessReporter::new(&session.call, self.lease);
        let services = services_of(order.manifest.as_bytes()).unwrap_or_default();
        let deadline = |heard_at: Duration| (heard_at + SILENCE).min(start + patience);
        loop {
            let asked_at = clock.elapsed();
            let is_in_flight = asked_at < delivery.in_flight_until;
            match ProviderReleases::read(&provider, self.lease, policy).await {
                Ok(now) if now.status.state.is_terminal() => return Ok(CommandOutcome::LeaseEnded),
                Ok(now) if order.own_release(&now).is_some() || delivery.is_accepted || now.is_busy() => {
                    let starting = StartingApp {
                        state: Some(now.status.state),
                        provision_status: now.status.provision_status.clone(),
                        awaited_services: services.iter().map(|service| clean(&service.name)).collect(),
                    };
                    if let Some(ending) = order.judge(now) {
                        return Ok(ending);
                    }
                    reporter.report(starting, asked_at - start);
                    heard_at = clock.elapsed();
                    delivery.fault = None;
                }
                Ok(now) => match order.reason_not_to_send(&now, &delivery) {
                    Some(ending) if !is_in_flight => return Ok(ending),
                    None if asked_at >= delivery.send_at && (asked_at < deadline(heard_at) || !has_tried) => {
                        has_tried = true;
                        if let Some(refusal) = self.deliver(order, &provider, &now, &mut delivery).await? {
                            return Ok(CommandOutcome::Refused(refusal));
                        }
                        clock.sleep(FIRST_POLL).await;
                        poll = FIRST_POLL * 2;
                        continue;
                    }
                    _ if delivery.in_flight_until > asked_at + RESEND_AFTER && !has_said_why => {
                        let seconds = (delivery.in_flight_until - asked_at).as_secs();
                        let reason = format!("a request that may still reach the provider, for up to {seconds} s");
                        session.call.emit(Progress::Waiting { reason });
                        has_said_why = true;
                    }
                    _ => {}
                },
                Err(ProviderError::Signer(error)) => return Err(error.into()),
                Err(error) => {
                    // A provider that has gone for good must not keep the record open.
                    let lease = session.chain.without_retries().lease(self.lease).await.ok().flatten();
                    if lease.is_some_and(|lease| lease.state.is_terminal()) {
                        return Ok(CommandOutcome::LeaseEnded);
                    }
                    poll = SLOWEST_POLL;
                    delivery.fault = Some(error);
                }
            }
            // Giving up while a request can still land would leave a bad manifest with nobody to take it back.
            if asked_at >= deadline(heard_at).max(delivery.in_flight_until) {
                return Err(unconfirmed(delivery.fault));
            }
            clock.sleep(poll).await;
            poll = SLOWEST_POLL.min(poll * 2);
        }
    }

    /// Sends one request. It gives a refusal that is final at once.
    async fn deliver(
        &mut self,
        order: &CommandToSend<'_>,
        provider: &ProviderClient,
        now: &ProviderReleases,
        delivery: &mut Delivery,
    ) -> Result<Option<ProviderError>, Error> {
        let session = self.session;
        let clock = &self.session.clock;
        let policy = now.policy;
        let mut manifest = order.manifest.to_owned();
        // Fred v0.13 pulls each tag again at an update. A newer one does not, and wants the same bytes for one key.
        if order.command.sends_manifest && policy == FredPolicy::V0_13 {
            manifest = Box::pin(session.as_recorded(manifest)).await;
        }
        if order.command.sends_manifest {
            manifest = order.marked(&manifest, now).unwrap_or_else(|| UndoMark::removed_from(&manifest));
        }
        if order.command.is_undo {
            self.sent_undo = Some(order.command);
        }
        let earlier = self.rollout.unanswered_at.replace(clock.now());
        self.record().await;
        // Fred v0.13 ignores the header, but its CORS rules keep a page from sending it.
        let key = (policy != FredPolicy::V0_13 || cfg!(not(target_arch = "wasm32"))).then_some(order.command.key);
        session.call.emit(Progress::ReleaseRequested { lease_uuid: self.lease });
        let reply = match order.command.sends_manifest {
            true => provider.update(self.lease, manifest.as_bytes(), key).await,
            false => provider.restart(self.lease, key).await,
        };
        let Err(error) = reply else {
            delivery.is_accepted = true;
            self.rollout.unanswered_at = earlier;
            return Ok(None);
        };
        // A refusal of the bytes holds for every send of them.
        if matches!(error.status(), Some(400 | 410 | 413 | 422)) {
            return Ok(Some(error));
        }
        let is_refusal = !error.is_transient() && !error.may_have_arrived();
        let is_freds_own = matches!(error, ProviderError::Refused { message: Some(_), .. });
        // A proxy may refuse a request that it has passed on, but Fred's own 4xx comes after all that it does.
        let is_unanswered = match error.status() {
            Some(429) => false,
            Some(..500) => !is_freds_own,
            _ => error.may_have_arrived(),
        };
        let asked_for = if error.status() == Some(429) { error.retry_after() } else { None };
        delivery.send_at = clock.elapsed() + asked_for.unwrap_or(RESEND_AFTER).clamp(Duration::from_secs(1), IN_FLIGHT);
        if is_unanswered {
            delivery.in_flight_until = clock.elapsed() + IN_FLIGHT;
            self.in_flight_until = delivery.in_flight_until;
            if policy == FredPolicy::V0_13 {
                delivery.send_at = delivery.in_flight_until;
            }
        } else {
            self.rollout.unanswered_at = earlier;
        }
        // A newer provider may have queued an earlier request, so there a refusal speaks only for this one.
        if is_refusal && (policy == FredPolicy::V0_13 || !delivery.may_have_arrived) {
            delivery.refusal = Some(error.clone());
        }
        delivery.may_have_arrived |= error.may_have_arrived();
        delivery.fault = Some(error);
        Ok(None)
    }
}

impl CommandToSend<'_> {
    /// `None` unless this command needs a mark, and the manifest has room for it.
    fn marked(&self, manifest: &str, now: &ProviderReleases) -> Option<String> {
        UndoMark::for_next_release(self.command.is_undo.then_some(self.command.key), now.update_with_failed_job())?
            .added_to(manifest)
    }

    /// For a command that shows in no release.
    fn reason_not_to_send(&self, now: &ProviderReleases, delivery: &Delivery) -> Option<CommandOutcome> {
        if now.latest() > self.command.after {
            Some(CommandOutcome::Overtaken)
        } else if let Some(refusal) = &delivery.refusal {
            Some(CommandOutcome::Refused(refusal.clone()))
        } else if !self.may_send {
            Some(CommandOutcome::Withdrawn("something else is wanted now"))
        } else if self.command.needs_spare_failure && now.is_on_last_chance() {
            Some(CommandOutcome::Withdrawn(
                "the app has failed since it was approved, and one more failure could close its lease",
            ))
        } else {
            None
        }
    }

    fn own_release<'r>(&self, now: &'r ProviderReleases) -> Option<&'r Release> {
        let is_ours = |release: &&Release| {
            release.manifest().is_none_or(|found| is_same_manifest(&found, self.manifest.as_bytes()))
        };
        let mut alike = now.releases.iter().filter(|release| release.version > self.command.after).filter(is_ours);
        let latest = alike.next_back()?;
        // A restart has the manifest of an undo, and does not do its work.
        let is_only_restarted = self.command.is_undo
            && alike.chain([latest]).all(|release| now.may_be_restart(release))
            && self.marked(self.manifest, now).is_some();
        (!is_only_restarted).then_some(latest)
    }

    fn judge(&self, now: ProviderReleases) -> Option<CommandOutcome> {
        if now.is_busy() {
            return None;
        }
        let release = self.own_release(&now)?.clone();
        match &*release.status {
            "active" if now.good().is_none_or(|(version, _)| version == release.version) => {
                Some(CommandOutcome::Worked(now))
            }
            "active" | "superseded" => Some(CommandOutcome::Overtaken),
            "failed" => Some(CommandOutcome::Failed(release, now)),
            _ => None,
        }
    }
}

fn unconfirmed(fault: Option<ProviderError>) -> Error {
    match fault {
        Some(fault) => Error::new(ErrorKind::Unconfirmed, fault.to_string()).caused_by(fault),
        None => Error::new(ErrorKind::Unconfirmed, "the provider did not finish in the time allowed"),
    }
}
