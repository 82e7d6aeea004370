//! What a pass makes of each app.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    provider::{FailureRecord, ProvisionStatus},
    secrets::Scrubber,
    text::clean_to,
};

use super::{
    WatchPass,
    event::{
        WatchEvent,
        WatchEventKind::{AboutToClose, Crashed, Ended, LastFailure, NotRunning, SlowStart, SpareLease, Unreachable},
    },
    memory::{PATIENCE_SECONDS, WatchProblem, WatchedLease},
};
use crate::{
    model::{
        Error, Rescue, ask_providers_about_each, cause_remedy, describe_failure, is_pursers_reason, seconds_between,
        spec::AppName,
    },
    plan::{
        App, AppCondition, FailureBudget, FailureOutlook, HELD_BACK, ProviderViewOrFault, Retention, describe_stopped,
        read_provider_view, remedy_for_held_app,
    },
    reads::{
        overview::{ObservedApp, Overview},
        status::describe_with_remedy,
    },
};

impl WatchPass<'_> {
    pub(super) async fn note_apps(&mut self, overview: &Overview) {
        let mut gone = std::mem::take(&mut self.memory.leases);
        for ObservedApp { status, viewed, .. } in &overview.apps {
            let lease = status.app.lease_uuid;
            let WatchedLease { name, fail_count: failures, restarted_at } = gone.remove(&lease).unwrap_or_default();
            // A failure is told of, and so counted, once the app has come to rest.
            let mut views = viewed.iter().flatten();
            let at_rest = views.find(|view| !matches!(view.provision, Some(ProvisionStatus::Changing(_))));
            let counted = at_rest.map(|view| view.record.fail_count);
            let mut seen =
                WatchedLease { name: status.app.name.clone().or(name), fail_count: counted.or(failures), restarted_at };
            // A crash loop is an alert of its own.
            for restarts in
                status.restarts.iter().filter(|restarts| status.running && Some(restarts.last_at) > restarted_at)
            {
                let message = format!("{} runs, but {}.", subject(lease, seen.name.as_ref()), restarts.describe());
                self.memory.tell(WatchEvent::alarm(self.at, Crashed, message).about(lease, seen.name.as_ref()));
                seen.restarted_at = seen.restarted_at.max(Some(restarts.last_at));
            }
            match viewed {
                Some(viewed) => self.note_active_app(lease, seen.name.as_ref(), viewed, failures, overview.time),
                None => self.note_pending_app(lease, seen.name.as_ref()),
            }
            self.memory.leases.insert(lease, seen);
        }
        let mut ended = Vec::new();
        for (uuid, seen) in gone {
            match self.session.call.race(self.session.existing_lease(uuid)).await {
                Ok(lease) if lease.state.is_terminal() => ended.push((lease, seen.name)),
                // A node that lags does not list it yet.
                _ => {
                    self.unchecked.push(WatchProblem::failures_key(uuid));
                    self.memory.leases.insert(uuid, seen);
                }
            }
        }
        self.note_ends(ended, overview).await;
    }

    /// A replacement has two leases for a while, and may be under way on another machine.
    pub(super) fn note_spare_leases(&mut self, observed: &[ObservedApp]) {
        let mut by_name = IndexMap::<&AppName, Vec<&App>>::new();
        for app in observed.iter().map(|observed| &observed.status.app) {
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
            let headline = format!("The app `{name}` has more than one open lease");
            let message = format!(
                "{headline}. They are {}, and each is billed while it is active. \
                 Deploy the app again, which keeps the one that fits its file, or close the spare one.",
                leases.join(" and ")
            );
            let event = WatchEvent::alarm(self.at, SpareLease, message).about(second.lease_uuid, Some(name));
            self.troubles.push(WatchProblem { key: format!("spare:{name}"), headline, event });
        }
    }

    fn note_pending_app(&mut self, lease: LeaseUuid, name: Option<&AppName>) {
        let headline = format!("{} is still pending", subject(lease, name));
        let message = format!("{headline}. Its provider has not started it.");
        let event = WatchEvent::alarm(self.at, SlowStart, message).about(lease, name);
        self.troubles.push(WatchProblem { key: WatchProblem::app_key(lease), headline, event });
    }

    /// `failures` is the provider's count at the last pass.
    fn note_active_app(
        &mut self,
        lease: LeaseUuid,
        name: Option<&AppName>,
        viewed: &ProviderViewOrFault,
        failures: Option<u64>,
        now: Timestamp,
    ) {
        let who = subject(lease, name);
        let record = viewed.as_ref().map(|view| view.record.clone()).unwrap_or_default();
        let budget = viewed.as_ref().ok().and_then(|view| FailureBudget::of(view, now));
        self.note_failure_budget(lease, name, budget.as_ref());
        let condition = AppCondition::of(viewed);
        let label = condition.label();
        let (kind, headline, rest) = match condition {
            AppCondition::Running => {
                if failures.is_some_and(|before| record.fail_count > before) {
                    let message = format!("{who} failed, and runs again.{}", failure(&record));
                    self.memory.tell(WatchEvent::alarm(self.at, Crashed, message).about(lease, name));
                }
                return;
            }
            AppCondition::Unknown(fault) => (
                Unreachable,
                format!("{who} cannot be checked"),
                format!(" It is billed, but whether it runs is unknown: {fault}."),
            ),
            AppCondition::Changing(status) => (SlowStart, format!("{who} is still {status}"), failure(&record)),
            AppCondition::Stopped { services, .. } => {
                (NotRunning, format!("{who} is {label}: {}", describe_stopped(&services)), String::new())
            }
            AppCondition::JobFailed(job) => (
                NotRunning,
                format!("{who} is billed, but {}", job.describe()),
                format!(" What to do: {}.", job.remedy()),
            ),
            AppCondition::CrashLoop(restarts) => {
                (NotRunning, format!("{who} is billed, and keeps crashing"), format!(" {}.", restarts.describe()))
            }
            AppCondition::Held => (
                NotRunning,
                format!("{who} is billed, but {HELD_BACK}"),
                format!(" What to do: {}.", remedy_for_held_app()),
            ),
            AppCondition::Unpulled => (NotRunning, format!("{who} is {label}"), failure(&record)),
            AppCondition::Failed(status) => {
                (NotRunning, format!("{who} is {label}"), format!(" It is {status}.{}", failure(&record)))
            }
            AppCondition::Absent => {
                (NotRunning, format!("{who} is {label}"), " Its provider shows no containers for it.".to_owned())
            }
        };
        let mut message = format!("{headline}.{rest}");
        // A closure is an alert of its own, so that it is news even if the app was known to be down.
        let retry =
            budget.filter(|budget| budget.outlook == FailureOutlook::Retry).and_then(|budget| budget.describe());
        let rescue = retry.is_some().then_some(Rescue::Restart);
        if let Some(retry) = retry {
            message = format!("{message} {}", describe_with_remedy(retry));
        }
        let event = WatchEvent { rescue, ..WatchEvent::alarm(self.at, kind, message).about(lease, name) };
        self.troubles.push(WatchProblem { key: WatchProblem::app_key(lease), headline, event });
    }

    fn note_failure_budget(&mut self, lease: LeaseUuid, name: Option<&AppName>, budget: Option<&FailureBudget>) {
        let key = WatchProblem::failures_key(lease);
        let Some(budget) = budget else { return self.unchecked.push(key) };
        let (kind, danger, rescue) = match budget.outlook {
            FailureOutlook::LastFailure => (LastFailure, "is one failure from losing its lease", None),
            FailureOutlook::Closure => (AboutToClose, "is about to lose its lease", Some(Rescue::Restart)),
            FailureOutlook::Retry => return self.unchecked.push(key),
            FailureOutlook::Safe => return,
        };
        let detail = budget.describe().map(describe_with_remedy).unwrap_or_default();
        let headline = format!("{} {danger}", subject(lease, name));
        let message = format!("{headline}. {detail}");
        let event = WatchEvent { rescue, ..WatchEvent::alarm(self.at, kind, message).about(lease, name) };
        self.troubles.push(WatchProblem { key, headline, event });
    }

    async fn note_ends(&mut self, ended: Vec<(Lease, Option<AppName>)>, overview: &Overview) {
        let session = self.session;
        let mut closed: Vec<_> = ended.iter().map(|(lease, _)| lease.clone()).collect();
        closed.retain(|lease| lease.state == LeaseState::Closed);
        let asking = async {
            Ok::<_, Error>(
                ask_providers_about_each(session, closed, &overview.providers, |at| read_provider_view(session, at))
                    .await,
            )
        };
        let mut views = session.call.race(Box::pin(asking)).await.unwrap_or_default();
        for (mut lease, name) in ended {
            let viewed = views.remove(&lease.uuid).and_then(Result::ok).ok_or_else(String::new);
            let retention = Retention::of(&lease, &viewed, overview.time);
            if let Some(reason) = &mut lease.reason {
                let manifest = session.saved_manifest_of(lease.uuid).await;
                *reason = Scrubber::new(manifest).scrub(reason);
            }
            self.note_end(&lease, name.as_ref(), retention);
        }
    }

    fn note_end(&mut self, lease: &Lease, name: Option<&AppName>, retention: Retention) {
        let Lease { uuid, state, .. } = *lease;
        self.memory.forget(&WatchProblem::app_key(uuid));
        self.memory.forget(&WatchProblem::failures_key(uuid));
        self.memory.forget(&super::backups::key_of(uuid));
        let reason = if lease.was_cancelled() { None } else { lease.reason.as_deref() };
        let why = reason.map(|reason| format!(": {}", clean_to(reason, 256))).unwrap_or_default();
        if let Some(app) = name
            && self.memory.leases.values().any(|seen| seen.name.as_ref() == name)
        {
            let message = format!("Lease {uuid} is {state}{why}, and the app `{app}` has another.");
            return self.memory.tell(WatchEvent::note(self.at, Ended, message).about(uuid, name));
        }
        let data = match (retention.describe(), reason.and_then(cause_remedy)) {
            (Some((data, restore)), Some(first)) => format!(" {}", describe_with_remedy((data, first.and(restore)))),
            (Some(advice), None) => format!(" {}", describe_with_remedy(advice)),
            (None, _) if state == LeaseState::Closed => " The provider holds no data for it.".to_owned(),
            (None, _) => String::new(),
        };
        let message = format!("{} has ended. Lease {uuid} is {state}{why}.{data}", subject(uuid, name));
        let needs_person = reason.is_some_and(|reason| !is_pursers_reason(reason)) || state == LeaseState::Expired;
        let event = WatchEvent::note(self.at, Ended, message).about(uuid, name);
        self.memory.tell(WatchEvent { needs_person, rescue: retention.rescue(), ..event });
    }
}

pub(super) fn subject(lease: LeaseUuid, name: Option<&AppName>) -> String {
    name.map_or_else(|| format!("The app of lease {lease}"), |name| format!("The app `{name}`"))
}

fn failure(record: &FailureRecord) -> String {
    let Some((why, remedy)) = describe_failure(record) else { return String::new() };
    format!(" Failure {} was {why}; {remedy}.", record.fail_count.max(1))
}
