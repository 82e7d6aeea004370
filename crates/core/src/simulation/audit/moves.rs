//! The invariants of a move: one lease takes writes at a time, and each has all that the one before it took.

use jiff::Timestamp;
use purser_protocol::LeaseUuid;
use purser_sandbox::{Ending as LeaseEnding, LeaseRecord, StartRecord};

use super::{Audit, Broken};
use crate::{
    SnapshotKind,
    simulation::{
        backups::{restored_on, runs_the_app, snapshots_in},
        script::Flow,
    },
};

impl<'a> Audit<'a> {
    pub(super) fn moves(&mut self) {
        let reports = &self.evidence.reports;
        let Some(app) = reports.iter().find_map(|report| report.flow.app().filter(|app| app.has_backup)) else {
            return;
        };
        let leases = self.evidence.leases_of(app, self.ledger);
        let starts = |lease: &&'a LeaseRecord| {
            let lease = *lease;
            lease.starts.iter().filter(|start| runs_the_app(start)).map(move |start| (lease, start))
        };
        let mut runs: Vec<(&LeaseRecord, &StartRecord)> = leases.iter().flat_map(starts).collect();
        runs.sort_by_key(|(_, start)| start.at);
        for (index, (lease, start)) in runs.iter().enumerate() {
            let mut others = runs[..index].iter().filter(|(other, _)| other.uuid != lease.uuid);
            let beside = others.find(|(_, earlier)| earlier.until.is_none_or(|until| until > start.at));
            let holds = beside.is_none_or(|(other, _)| self.is_loss_accepted(other.uuid));
            self.require(holds, Broken::TwoWriters, format_args!("lease {} starts beside another", lease.uuid));
        }
        // A start that fails counts too, since some of its services may have taken writes.
        let may_go_back = reports.iter().any(|report| matches!(report.flow, Flow::RestoreBackup(_) | Flow::GoBack(_)));
        for pair in runs.windows(2).filter(|_| !may_go_back) {
            let [(old, _), (new, start)] = pair else { continue };
            let holds = old.uuid == new.uuid || self.has_all_of(old, new, start.at) || self.is_loss_accepted(old.uuid);
            self.require(holds, Broken::WritesLost, format_args!("lease {} lacks those of {}", new.uuid, old.uuid));
        }
        let Some((last, _)) = runs.last() else { return };
        let is_closed = matches!(last.ending, Some(LeaseEnding::Tenant(_)));
        let holds = !is_closed || self.is_loss_accepted(last.uuid);
        self.require(holds, Broken::DataDestroyed, format_args!("lease {} had the only copy", last.uuid));
    }

    /// Whether a lease's data has a cold snapshot, and another lease has started since.
    pub(super) fn has_moved_on(&self, old: &LeaseRecord) -> bool {
        let Some(stopped) = self.last_cold_snapshot(old) else { return false };
        let mut starts = self.ledger.leases.iter().filter(|new| new.uuid != old.uuid).flat_map(|new| &new.starts);
        starts.any(|start| start.at > stopped && !start.has_failed && runs_the_app(start))
    }

    fn last_cold_snapshot(&self, lease: &LeaseRecord) -> Option<Timestamp> {
        let taken = snapshots_in(self.ledger, Timestamp::MAX).into_iter().rfind(|taken| taken.lease == lease.uuid)?;
        (taken.snapshot.kind == SnapshotKind::Cold).then_some(taken.snapshot.taken_at)
    }

    /// Whether `new` was filled, before `time`, from a cold snapshot that followed the last run of `old`.
    fn has_all_of(&self, old: &LeaseRecord, new: &LeaseRecord, time: Timestamp) -> bool {
        let ran_at =
            old.starts.iter().filter(|start| start.at < time && runs_the_app(start)).map(|start| start.at).max();
        let restored = restored_on(new, time);
        snapshots_in(self.ledger, time).iter().any(|taken| {
            taken.lease == old.uuid
                && taken.snapshot.kind == SnapshotKind::Cold
                && Some(taken.snapshot.taken_at) > ran_at
                && restored.contains(&taken.snapshot.id)
        })
    }

    fn is_loss_accepted(&self, lease: LeaseUuid) -> bool {
        self.evidence.approvals.iter().any(|approval| approval.may_destroy.contains(&lease))
    }
}
