//! The invariants about data, and about apps that were taken down.

use jiff::SignedDuration;
use purser_sandbox::{DataLoss, Ending as LeaseEnding, LeaseRecord, LossCause, StartCause, StartRecord};

use super::{Audit, Broken};
use crate::{
    Outcome,
    simulation::{
        backups::has_only_been_held,
        evidence::{Ending, Report},
        script::{App, Flow, Size},
    },
};

/// No client can check and act in one instant. A request or a transaction lands at most this long after its last look,
/// so younger data may be lost to a decision that was sound when it was made.
const RACE: SignedDuration = SignedDuration::from_secs(180);

impl Audit<'_> {
    pub(super) fn losses(&mut self) {
        let (evidence, ledger) = (self.evidence, self.ledger);
        let at_stake = ledger.leases.iter().filter(|lease| !has_only_been_held(lease) && !self.has_moved_on(lease));
        for lease in at_stake.collect::<Vec<_>>() {
            for loss in lease.losses.iter().filter(|loss| age_of_data(lease, loss) > RACE) {
                let mut accepted = evidence
                    .approvals
                    .iter()
                    .enumerate()
                    .filter(|(_, approval)| approval.may_destroy.contains(&lease.uuid));
                let holds = match &loss.cause {
                    LossCause::Ended(LeaseEnding::Tenant(hash)) => {
                        let signature = evidence.signatures.iter().rfind(|signature| signature.hash == *hash);
                        accepted.any(|(index, _)| signature.is_some_and(|signature| signature.approval == Some(index)))
                    }
                    // A crash is nobody's act. Nor is a sweep that starts the bad manifest of a process that has died.
                    LossCause::Ended(LeaseEnding::FailureLimit) => {
                        let is_unattended = |report: &Report| {
                            leaves_work_open(report) && evidence.commands.contains(&(report.process, lease.uuid))
                        };
                        accepted.next().is_some()
                            || evidence.crashed.contains(&lease.uuid)
                            || evidence.reports.iter().any(is_unattended)
                    }
                    _ => accepted.next().is_some(),
                };
                self.require(holds, Broken::DataDestroyed, format_args!("lease {}: {loss:?}", lease.uuid));
            }
        }
    }

    /// A command is judged by how its lease stood when its process started, so that a rival's failure is not held against it.
    pub(super) fn last_failures(&mut self) {
        let evidence = self.evidence;
        for report in &evidence.reports {
            let Flow::Up(app) = report.flow else { continue };
            for before in report.ledgers.iter().take(1).flat_map(|ledger| &ledger.leases) {
                let after =
                    report.ledgers.iter().flat_map(|ledger| &ledger.leases).rfind(|lease| lease.uuid == before.uuid);
                let is_ours =
                    |start: &StartRecord| start.cause == StartCause::Update && app.is_started_by(Some(&start.manifest));
                let has_sent = evidence.commands.contains(&(report.process, before.uuid))
                    && after.is_some_and(|after| after.starts.iter().skip(before.starts.len()).any(is_ours));
                // A lease that a crash has left down with no failure to spare is closed anyway, unless a release saves it.
                let is_doomed = |seen: &LeaseRecord| {
                    seen.uuid == before.uuid
                        && seen.starts.len() == before.starts.len()
                        && seen.fail_count > 2
                        && !seen.is_alive()
                };
                let was_doomed = report.ledgers.iter().flat_map(|ledger| &ledger.leases).any(is_doomed);
                let is_last_chance =
                    app.size != Size::Vault && before.fail_count >= 2 && before.is_alive() && !was_doomed;
                let is_accepted = evidence.approvals.iter().any(|approval| approval.may_destroy.contains(&before.uuid));
                let holds = !(has_sent && !app.version.works() && is_last_chance && before.holds_data()) || is_accepted;
                self.require(holds, Broken::LastFailureSpent, format_args!("process {} sent it", report.process));
            }
        }
    }

    pub(super) fn stays_down(&mut self, report: &Report) {
        let (Flow::Down(app), Ending::Closed(closed)) = (&report.flow, &report.ending) else { return };
        let deploys =
            self.evidence.reports.iter().filter(
                |other| matches!(other.flow, Flow::Up(other) | Flow::Restore(other) | Flow::RestoreBackup(other) if other.number == app.number),
            );
        let deploys: Vec<_> = deploys.collect();
        // A transaction that is only in another machine's journal is displaced only if this one signs something.
        let may_be_unsent = closed.receipt.is_none()
            && deploys.iter().any(|other| other.machine != report.machine && leaves_work_open(other));
        if may_be_unsent || deploys.iter().any(|other| other.ended_at > report.started_at) {
            return;
        }
        for lease in self.evidence.leases_of(*app, self.ledger) {
            self.require(!lease.is_alive(), Broken::AliveAfterDown, format_args!("lease {} runs", lease.uuid));
        }
    }

    /// Two leases may both stay only if that was reported as a failure, and ending the one that was kept could
    /// lose something or was not approved.
    pub(super) fn is_pair_excused(&self, live: &[&LeaseRecord]) -> bool {
        let failures = self.histories.values().flatten().filter(|entry| entry.outcome == Some(Outcome::Failed));
        failures.filter_map(|entry| Some((entry.lease_uuid?, entry.note.as_ref()?))).any(|(uuid, note)| {
            let Some(kept) = live.iter().find(|lease| lease.uuid == uuid) else { return false };
            let is_true = |reason: &str, holds: bool| note.contains(reason) && holds;
            is_true("may hold data", kept.holds_data() || !is_known_to_be_stateless(kept))
                || is_true("domain has moved", kept.items.iter().any(|item| !item.custom_domain.is_empty()))
                || note.contains("there before")
                || note.contains("cost more")
        })
    }
}

/// Whether its manifest tells any client that its image has no `VOLUME`.
fn is_known_to_be_stateless(lease: &LeaseRecord) -> bool {
    let manifest = String::from_utf8_lossy(lease.running.as_deref().unwrap_or_default());
    manifest.contains("purser.image") && !manifest.contains(App::DATABASE)
}

fn leaves_work_open(report: &Report) -> bool {
    match &report.ending {
        Ending::Crashed => true,
        Ending::Failed(error) => error.unfinished().is_some(),
        _ => false,
    }
}

/// For how long the lease had run an image with a volume, without a break.
fn age_of_data(lease: &LeaseRecord, loss: &DataLoss) -> SignedDuration {
    let has_volume = |manifest: &[u8]| String::from_utf8_lossy(manifest).contains(App::DATABASE);
    let before = lease.starts.iter().rev().filter(|start| start.at <= loss.at && !start.has_failed);
    let oldest =
        before.skip_while(|start| !has_volume(&start.manifest)).take_while(|start| has_volume(&start.manifest)).last();
    oldest.map_or(SignedDuration::ZERO, |start| loss.at.duration_since(start.at))
}
