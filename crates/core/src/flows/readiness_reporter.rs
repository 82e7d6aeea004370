//! Turning a fast poll of a starting app into events at a pace that a person can follow.

use std::time::Duration;

use purser_protocol::{LeaseUuid, chain::LeaseState, provider::ProvisionStatus};

use crate::model::{Call, Progress};

const REPORT_EVERY: Duration = Duration::from_secs(3);

/// What one poll showed of an app that is not yet ready.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StartingApp {
    pub(crate) state: Option<LeaseState>,
    pub(crate) provision_status: Option<ProvisionStatus>,
    pub(crate) awaited_services: Vec<String>,
}

pub(crate) struct ReadinessReporter<'a> {
    call: &'a Call<'a>,
    lease: LeaseUuid,
    reports: u64,
    /// With the time into the wait at which it was reported.
    last_report: Option<(StartingApp, Duration)>,
}

impl<'a> ReadinessReporter<'a> {
    pub(crate) fn new(call: &'a Call<'a>, lease: LeaseUuid) -> Self {
        Self { call, lease, reports: 0, last_report: None }
    }

    pub(crate) fn report(&mut self, app: StartingApp, elapsed: Duration) {
        if self.last_report.as_ref().is_some_and(|(last, at)| *last == app && elapsed < *at + REPORT_EVERY) {
            return;
        }
        self.reports += 1;
        self.call.emit(Progress::PollingForReadiness {
            lease_uuid: self.lease,
            attempt: self.reports,
            elapsed_ms: u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX),
            state: app.state,
            provision_status: app.provision_status.as_ref().map(ToString::to_string),
            services: app.awaited_services.clone(),
        });
        self.last_report = Some((app, elapsed));
    }
}
