//! From what a pass saw to what it means.

use std::time::Duration;

use indexmap::IndexMap;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    provider::{FailureRecord, ProvisionStatus},
    text::clean_to,
};

use super::{
    Pass, WatchEvent,
    WatchEventKind::{self, Crashed, Ended, LowRunway, NotRunning, SlowStart, SpareLease, Unfinished, Unreachable},
    memory::{PATIENCE_SECONDS, Seen, Trouble},
};
use crate::{
    App, CreditLine, Error, Outcome, Resumed, describe_runway,
    doctor::describe_failure,
    overview::{Standing, View},
    runway::seconds_between,
    spec::AppName,
};

impl Pass<'_> {
    pub(super) fn raise(&mut self, key: String, kind: WatchEventKind, message: String) {
        self.troubles.push(Trouble { key, event: WatchEvent::alarm(self.at, kind, message) });
    }

    pub(super) fn note_resumed(&mut self, Resumed { operation_id, description, outcome, error, .. }: Resumed) {
        let key = format!("operation:{operation_id}");
        let why = error.as_ref().map(|error| format!(" {}", explain(error))).unwrap_or_default();
        let subject = format!("The interrupted attempt to {description} (operation {operation_id})");
        let Some(outcome) = outcome else {
            return self.raise(key, Unfinished, format!("{subject} is unfinished.{why}"));
        };
        self.memory.forget(&key);
        let event = match outcome {
            Outcome::Done => WatchEvent::note(self.at, WatchEventKind::Resumed, format!("{subject} is done.")),
            Outcome::Dropped => WatchEvent::note(
                self.at,
                WatchEventKind::Resumed,
                format!("{subject} had no effect, and cost nothing."),
            ),
            _ => WatchEvent::alarm(self.at, WatchEventKind::Resumed, format!("{subject} did not succeed.{why}")),
        };
        self.memory.tell(WatchEvent { lease_uuid: error.and_then(|error| error.lease()), ..event });
    }

    pub(super) fn note_no_resuming(&mut self, error: &Error) {
        self.raise("resume".to_owned(), Unfinished, format!("Nothing can be resumed. {}", explain(error)));
    }

    pub(super) fn note_blindness(&mut self, error: &Error) {
        let message = format!("The apps cannot be listed, so none is watched. {}", explain(error));
        self.raise(Trouble::NODE.to_owned(), Unreachable, message);
    }

    pub(super) fn note_runway(&mut self, line: &CreditLine, least: Duration) {
        let Some(seconds) = line.runway_seconds.filter(|&seconds| seconds < least.as_secs()) else { return };
        let denoms = &self.session.network.denoms;
        let (symbol, left, runway) =
            (denoms.symbol(&line.denom), denoms.format(&line.left()), describe_runway(seconds));
        let message = format!(
            "Credit in {symbol} is low. {left} is left, which lasts {runway}; then its apps are closed and their data \
             may be destroyed. Buy credit."
        );
        self.raise(format!("credit:{}", line.denom.as_str()), LowRunway, message);
    }

    pub(super) async fn note_apps(&mut self, standings: &[Standing]) {
        let mut gone = std::mem::take(&mut self.memory.leases);
        for Standing { status, view } in standings {
            let (app, earlier) = (&status.app, gone.remove(&status.app.lease_uuid));
            let (name, failures) = earlier.map(|seen| (seen.name, seen.fail_count)).unwrap_or_default();
            // A failure is told of, and so counted, once the app has come to rest.
            let at_rest = view.iter().flatten().find(|view| !matches!(view.status, Some(ProvisionStatus::Changing(_))));
            let counted = at_rest.map(|view| view.record.fail_count);
            let seen = Seen { name: app.name.clone().or(name), fail_count: counted.or(failures) };
            self.note_app(app, seen.name.as_ref(), view.as_ref(), failures);
            self.memory.leases.insert(app.lease_uuid, seen);
        }
        for (uuid, seen) in gone {
            match self.session.call.race(self.session.existing_lease(uuid)).await {
                Ok(lease) if lease.state.is_terminal() => self.note_end(&lease, seen.name.as_ref()),
                // A node that lags does not list it yet.
                _ => _ = self.memory.leases.insert(uuid, seen),
            }
        }
    }

    /// A replacement has two leases for a while, and may be under way on another machine.
    pub(super) fn note_spare_leases(&mut self, standings: &[Standing]) {
        let mut by_name = IndexMap::<&AppName, Vec<&App>>::new();
        for app in standings.iter().map(|standing| &standing.status.app) {
            if let Some(name) = self.memory.leases.get(&app.lease_uuid).and_then(|seen| seen.name.as_ref()) {
                by_name.entry(name).or_default().push(app);
            }
        }
        for (name, apps) in by_name {
            let [_, second, ..] = apps[..] else { continue };
            if seconds_between(second.created_at, self.at) < PATIENCE_SECONDS {
                continue;
            }
            let leases: Vec<_> = apps.iter().map(|app| app.lease_uuid.to_string()).collect();
            let message = format!(
                "The app `{name}` has more than one open lease. They are {}, and each is billed while it is active. \
                 Deploy the app again, which keeps the one that fits its file, or close the spare one.",
                leases.join(" and ")
            );
            let event = WatchEvent::alarm(self.at, SpareLease, message).about(second.lease_uuid, Some(name));
            self.troubles.push(Trouble { key: format!("spare:{name}"), event });
        }
    }

    fn note_app(
        &mut self,
        app: &App,
        name: Option<&AppName>,
        view: Option<&Result<View, String>>,
        failures: Option<u64>,
    ) {
        let (lease, who) = (app.lease_uuid, subject(app.lease_uuid, name));
        let (kind, message) = match view {
            None => (SlowStart, format!("{who} is still pending. Its provider has not started it.")),
            Some(Err(fault)) => (Unreachable, format!("{who} cannot be checked. It is billed, but {fault}.")),
            Some(Ok(View { status: Some(ProvisionStatus::Ready), record, .. })) => {
                if failures.is_some_and(|before| record.fail_count > before) {
                    let message = format!("{who} failed, and runs again.{}", failure(record));
                    self.memory.tell(WatchEvent::alarm(self.at, Crashed, message).about(lease, name));
                }
                return;
            }
            Some(Ok(View { status: Some(status @ ProvisionStatus::Changing(_)), record, .. })) => {
                (SlowStart, format!("{who} is still {status}.{}", failure(record)))
            }
            Some(Ok(View { status: Some(status), record, .. })) => {
                (NotRunning, format!("{who} is billed, not running. It is {status}.{}", failure(record)))
            }
            Some(Ok(_)) => {
                (NotRunning, format!("{who} is billed, not running. Its provider shows no containers for it."))
            }
        };
        let event = WatchEvent::alarm(self.at, kind, message).about(lease, name);
        self.troubles.push(Trouble { key: Trouble::app_key(lease), event });
    }

    fn note_end(&mut self, lease: &Lease, name: Option<&AppName>) {
        self.memory.forget(&Trouble::app_key(lease.uuid));
        let has_successor = name.is_some() && self.memory.leases.values().any(|seen| seen.name.as_ref() == name);
        let reason = lease.reason.as_deref().filter(|_| !lease.was_cancelled());
        let why = reason.map(|reason| format!(": {}", clean_to(reason, 256))).unwrap_or_default();
        let message = format!("{} has ended. Lease {} is {}{why}.", subject(lease.uuid, name), lease.uuid, lease.state);
        let event = match has_successor {
            true => WatchEvent::note(
                self.at,
                Ended,
                format!("Lease {} is {}{why}, and its app has another.", lease.uuid, lease.state),
            ),
            // purser gives no reason when it closes a lease; providers and the chain do.
            false if reason.is_some() || lease.state == LeaseState::Expired => {
                WatchEvent::alarm(self.at, Ended, message)
            }
            false => WatchEvent::note(self.at, Ended, message),
        };
        self.memory.tell(event.about(lease.uuid, name));
    }
}

fn subject(lease: LeaseUuid, name: Option<&AppName>) -> String {
    name.map_or_else(|| format!("The app of lease {lease}"), |name| format!("The app `{name}`"))
}

fn failure(record: &FailureRecord) -> String {
    let Some((why, remedy)) = describe_failure(record) else { return String::new() };
    format!(" Failure {} was {why}; {remedy}. A provider closes a lease that keeps failing.", record.fail_count.max(1))
}

/// An error's first line and its advice. The rest can quote an app's logs.
pub(super) fn explain(error: &Error) -> String {
    let text = error.to_string();
    let advice = error.next_step().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("The cause: {}{advice}.", text.lines().next().unwrap_or_default().trim_end_matches(':'))
}
