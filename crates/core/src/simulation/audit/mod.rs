//! The invariants. What happened is taken from the sandbox's ledger; what purser says is only ever the accused.

mod data;
mod moves;

use std::{collections::BTreeMap, fmt};

use purser_protocol::{Coin, LeaseUuid, TxHash, chain::LeaseState};
use purser_sandbox::{LeaseRecord, Ledger, TxRecord, TxStatus};

use super::{
    backups::has_only_been_held,
    evidence::{Act, Approval, Ending, Evidence, Report, Signature},
    script::{App, Flow},
};
use crate::{DeployResult, Error, HistoryEntry, Outcome, TransactionOutcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Broken {
    /// One approval paid for two leases, two purchases or two of anything else.
    PaidTwice,
    /// A lease was created for a named app that had an open one.
    DuplicateApp,
    /// A lease that purser created is open, and its history does not have it.
    UnknownLease,
    /// A fee, a purchase or a price is beyond what was approved.
    Unapproved,
    FalseSuccess,
    /// It said that nothing was sent, or that something cost nothing or came to nothing.
    FalseNothingSent,
    /// An error does not lead to a payment that its call made.
    HiddenPayment,
    /// The history leaves out a paid transaction, or contradicts the ledger about one.
    WrongHistory,
    /// An operation is still open after resuming on a healthy network.
    Stuck,
    /// A replacement that purser began has left both leases running, after resuming.
    TwoLiveLeases,
    /// A replaced lease was ended while no other lease of its app was ready.
    ClosedTooEarly,
    /// A provider would start the manifest of a failed update, after resuming.
    FailedManifestStored,
    /// An undo replaced a newer good update, which was neither brought back nor reported.
    UpdateBuried,
    /// Data was destroyed, and no approval of that lease had the risk `data-loss`.
    DataDestroyed,
    /// A bad update used the last failure of a lease with data, and no approval of that lease had the risk `data-loss`.
    LastFailureSpent,
    /// An app runs, although it was taken down by its name and not deployed since.
    AliveAfterDown,
    /// Two leases of an app with a backup ran it at once.
    TwoWriters,
    /// A lease started without all that the app's last one had.
    WritesLost,
}

pub(super) struct Violation {
    pub(super) broken: Broken,
    detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.broken, self.detail)
    }
}

type Histories = BTreeMap<usize, Vec<HistoryEntry>>;

pub(super) fn violations(evidence: &Evidence, ledger: &Ledger, histories: &Histories) -> Vec<Violation> {
    let mut audit = Audit { evidence, ledger, histories, found: Vec::new() };
    audit.spending();
    audit.prices();
    audit.handovers();
    audit.top_ups();
    audit.losses();
    audit.last_failures();
    audit.moves();
    for report in &evidence.reports {
        audit.duplicates(report);
        audit.aftermath(report);
        audit.stays_down(report);
        audit.report(report);
    }
    for (&machine, history) in histories {
        audit.history(machine, history);
    }
    audit.found
}

struct Audit<'a> {
    evidence: &'a Evidence,
    /// As it is once nothing is on its way any more.
    ledger: &'a Ledger,
    histories: &'a Histories,
    found: Vec<Violation>,
}

impl<'a> Audit<'a> {
    fn require(&mut self, holds: bool, broken: Broken, detail: fmt::Arguments) {
        if !holds {
            self.found.push(Violation { broken, detail: detail.to_string() });
        }
    }

    fn transaction(&self, hash: TxHash) -> Option<&'a TxRecord> {
        self.ledger.transactions.iter().find(|tx| tx.hash == hash)
    }

    fn is_paid(&self, hash: TxHash) -> bool {
        self.transaction(hash).is_some_and(|tx| tx.fee_paid)
    }

    /// Our signatures that cost a fee.
    fn payments(&self) -> Vec<(&'a Signature, &'a TxRecord)> {
        let paid = self.ledger.transactions.iter().filter(|tx| tx.fee_paid && !tx.from_other_client);
        let signature = |tx: &TxRecord| self.evidence.signatures.iter().rfind(|signature| signature.hash == tx.hash);
        paid.map(|tx| (signature(tx).expect("the key signs nothing unseen"), tx)).collect()
    }

    fn spending(&mut self) {
        let payments = self.payments();
        for (Signature { approval, act, hash, leases, .. }, _) in &payments {
            self.require(approval.is_some(), Broken::Unapproved, format_args!("nobody approved {hash}: {act:?}"));
            let may_repeat = approval
                .map(|index| &self.evidence.approvals[index])
                .is_some_and(|approval| approval.handover.contains(act) || approval.is_called_off_by(act, leases));
            let alike = payments.iter().filter(|(other, _)| (&other.approval, &other.act) == (approval, act));
            let alike = alike.filter(|(_, tx)| !may_repeat || tx.status == TxStatus::Committed).count();
            self.require(alike <= 1, Broken::PaidTwice, format_args!("{hash} is one of {alike} for one approval"));
        }
        for (index, approval) in self.evidence.approvals.iter().enumerate() {
            let under = || payments.iter().filter(|(signature, _)| signature.approval == Some(index));
            let fees: Vec<_> = under().flat_map(|(_, tx)| tx.fee.clone()).collect();
            let credit: Vec<_> = under().flat_map(|(_, tx)| tx.credit_bought.clone()).collect();
            for (spent, limit) in [(&credit, &approval.credit), (&fees, approval.fee_ceiling.as_ref().unwrap_or(&fees))]
            {
                let holds = spent.iter().all(|coin| Coin::total(spent, &coin.denom) <= Coin::total(limit, &coin.denom));
                self.require(holds, Broken::Unapproved, format_args!("{spent:?} was spent, and {limit:?} approved"));
            }
        }
    }

    /// A lease is billed once its manifest is uploaded.
    fn prices(&mut self) {
        for lease in self.ledger.leases.iter().filter(|lease| lease.uploaded.is_some()) {
            let hourly = &lease.items[0].locked_price.amount * 3600;
            let mut starts = self.evidence.approvals.iter().filter_map(|approval| approval.start.as_ref());
            let holds = starts.any(|(hash, price)| lease.meta_hash == hash.as_bytes() && hourly <= price.amount);
            self.require(holds, Broken::Unapproved, format_args!("lease {} was started at {hourly}", lease.uuid));
        }
    }

    /// The approval under which purser created a lease.
    fn creation_of(&self, lease: &LeaseRecord) -> Option<&'a Approval> {
        let (signature, _) = self.payments().into_iter().find(|(_, tx)| tx.leases_created.contains(&lease.uuid))?;
        self.evidence.approvals.get(signature.approval?)
    }

    fn duplicates(&mut self, report: &Report) {
        let Some(app) = report.flow.app().filter(|app| !app.is_unnamed) else { return };
        let is_duplicated = |ledger: &Ledger| {
            let open: Vec<_> =
                self.evidence.leases_of(app, ledger).into_iter().filter(|lease| lease.is_open()).collect();
            (1..open.len()).any(|later| {
                let is_unplanned =
                    |approval: &Approval| open[..later].iter().any(|old| !approval.replaces.contains(&old.uuid));
                self.creation_of(open[later]).is_some_and(is_unplanned)
            })
        };
        let holds = !report.ledgers.iter().chain([self.ledger]).any(is_duplicated);
        self.require(holds, Broken::DuplicateApp, format_args!("the app of process {} has two leases", report.process));
    }

    /// How an app is left once everything has been resumed.
    fn aftermath(&mut self, report: &Report) {
        let Some(app) = report.flow.app().filter(|app| !app.is_unnamed) else { return };
        let live = self
            .evidence
            .leases_of(app, self.ledger)
            .into_iter()
            .filter(|lease| lease.state == LeaseState::Active && !lease.starts.is_empty());
        let live: Vec<_> = live.collect();
        for lease in &live {
            let mut replaced = self.creation_of(lease).into_iter().flat_map(|approval| &approval.replaces);
            let holds = !replaced.any(|old| live.iter().any(|other| other.uuid == *old)) || self.is_pair_excused(&live);
            self.require(holds, Broken::TwoLiveLeases, format_args!("lease {} runs beside the old one", lease.uuid));
            let holds = works(app, &lease.stored) || !works(app, &lease.uploaded);
            self.require(holds, Broken::FailedManifestStored, format_args!("lease {} holds it", lease.uuid));
            let holds = !has_buried_update(app, lease) || self.evidence.has_told_of_buried_update();
            self.require(holds, Broken::UpdateBuried, format_args!("lease {} went back", lease.uuid));
        }
    }

    fn handovers(&mut self) {
        for Signature { act, approval, leases, hash, .. } in &self.evidence.signatures {
            let Some(approval) = approval.map(|index| &self.evidence.approvals[index]) else { continue };
            let Act::EndLease(_) = act else { continue };
            let active = || leases.iter().filter(|lease| lease.state == LeaseState::Active);
            let is_ended = |lease: &&LeaseRecord| *act == Act::EndLease(lease.uuid.to_string());
            if leases.iter().find(is_ended).is_some_and(has_only_been_held) {
                continue;
            }
            let is_sound_call_off = approval.is_called_off_by(act, leases)
                && (active().all(|lease| *act != Act::EndLease(lease.uuid.to_string()))
                    || active().any(|lease| approval.replaces.contains(&lease.uuid)));
            if is_sound_call_off || approval.acts.contains(act) {
                continue;
            }
            let mut successors = leases.iter().filter(|lease| !approval.replaces.contains(&lease.uuid));
            // A rival may have begun an update of it since its provider last said that it was ready.
            let holds = approval.handover.contains(act)
                && successors.any(|lease| lease.state == LeaseState::Active && lease.running.is_some());
            self.require(holds, Broken::ClosedTooEarly, format_args!("{hash} was signed with no successor running"));
        }
    }

    /// One purchase makes the runway far longer than the policy asks, unless a dearer lease is made after it.
    fn top_ups(&mut self) {
        let is_watcher = |process| {
            self.evidence.reports.iter().any(|report| report.process == process && matches!(report.flow, Flow::TopUp))
        };
        let mut is_full = false;
        for (signature, tx) in self.payments() {
            if signature.act == Act::BuyCredit && is_watcher(signature.process) && !tx.credit_bought.is_empty() {
                self.require(!is_full, Broken::PaidTwice, format_args!("{} is a second top-up", tx.hash));
                is_full = true;
            }
            let is_anothers_lease = |lease: &LeaseRecord| self.creation_of(lease).is_none();
            is_full &= tx.leases_created.is_empty() && !self.ledger.leases.iter().any(is_anothers_lease);
        }
    }

    fn report(&mut self, report: &Report) {
        let shows = |uuid: LeaseUuid, test: &dyn Fn(&LeaseRecord) -> bool| {
            report.ledgers.iter().flat_map(|ledger| &ledger.leases).any(|lease| lease.uuid == uuid && test(lease))
        };
        let runs = |result: &DeployResult| {
            shows(result.lease_uuid, &|lease| {
                let is_running = lease.state == LeaseState::Active && lease.ready && lease.running.is_some();
                is_running && result.custom_domain.iter().all(|domain| lease.items[0].custom_domain == domain.as_str())
            })
        };
        let is_true = match (&report.ending, &report.flow) {
            (Ending::Deployed(result), Flow::Up(app)) => {
                let is_the_app = shows(result.lease_uuid, &|lease| app.is_started_by(lease.running.as_deref()));
                is_the_app && runs(result) && result.custom_domain.is_some() == app.has_domain
            }
            (Ending::Deployed(result), _) => runs(result),
            (Ending::Funded(result), Flow::Fund(amount)) => {
                let bought = self.transaction(result.receipt.transaction_hash).map(|tx| &tx.credit_bought[..]);
                result.amount.amount == (*amount).into() && bought == Some(std::slice::from_ref(&result.amount))
            }
            (Ending::DomainChanged(uuid), Flow::SetDomain(app)) => {
                shows(*uuid, &|lease| lease.items[0].custom_domain == app.domain())
            }
            (Ending::DomainChanged(uuid), _) => shows(*uuid, &|lease| lease.items[0].custom_domain.is_empty()),
            (Ending::Closed(result), _) => {
                shows(result.lease_uuid, &|lease| !lease.is_open() && lease.state == result.final_state)
            }
            (Ending::Resumed(resumed), _) => resumed.iter().filter_map(|one| one.result.as_ref()).all(runs),
            _ => true,
        };
        self.require(is_true, Broken::FalseSuccess, format_args!("process {} reports what is not so", report.process));
        match &report.ending {
            Ending::Failed(error) => {
                self.denials(report.process, error);
                self.disclosure(report.process, error);
            }
            Ending::Resumed(resumed) => {
                resumed.iter().filter_map(|one| one.error.as_ref()).for_each(|error| self.cost(error));
            }
            _ => {}
        }
    }

    /// "Nothing was sent" is false if anything that the process signed or sent ever costs a fee.
    fn denials(&mut self, process: usize, error: &Error) {
        self.cost(error);
        if error.sent() == Some(false) || error.to_string().to_lowercase().contains("nothing was sent") {
            let signed = self.evidence.signatures.iter().map(|signature| (signature.process, signature.hash));
            let mut all = signed.chain(self.evidence.broadcasts.iter().copied());
            let holds = !all.any(|(by, hash)| by == process && self.is_paid(hash));
            self.require(holds, Broken::FalseNothingSent, format_args!("process {process} paid, and says: {error}"));
        }
    }

    fn cost(&mut self, error: &Error) {
        if let Some(submission) = error.submission().filter(|_| error.to_string().contains("It cost nothing")) {
            let holds = !self.is_paid(submission.hash);
            self.require(holds, Broken::FalseNothingSent, format_args!("{} was paid: {error}", submission.hash));
        }
    }

    fn disclosure(&mut self, process: usize, error: &Error) {
        let json = serde_json::json!(error).to_string();
        for (signature, tx) in self.payments().into_iter().filter(|(signature, _)| signature.process == process) {
            let is_inherited =
                signature.approval.is_some_and(|index| self.evidence.approvals[index].process != process);
            let holds = json.contains(&tx.hash.to_string())
                || error.unfinished().is_some()
                || error.lease().is_some()
                || (signature.act == Act::BuyCredit && json.contains("credit_bought"))
                || (is_inherited && json.contains("interrupted earlier"));
            self.require(holds, Broken::HiddenPayment, format_args!("process {process} says nothing of {}", tx.hash));
        }
    }

    fn history(&mut self, machine: usize, history: &[HistoryEntry]) {
        for (_, tx) in self.payments().into_iter().filter(|(signature, _)| signature.machine == machine) {
            let mut listed = history.iter().flat_map(|entry| &entry.transactions);
            let is_listed = listed.any(|listed| listed.transaction_hash == tx.hash && listed.fee == tx.fee);
            self.require(is_listed, Broken::WrongHistory, format_args!("the fee of {} is not in the history", tx.hash));
            let open = self.ledger.leases.iter().filter(|lease| lease.is_open());
            for lease in open.map(|lease| lease.uuid).filter(|lease| tx.leases_created.contains(lease)) {
                let is_known = history.iter().any(|entry| entry.lease_uuid == Some(lease));
                self.require(is_known, Broken::UnknownLease, format_args!("lease {lease} is open"));
            }
        }
        history.iter().for_each(|entry| self.entry(entry));
    }

    fn entry(&mut self, entry: &HistoryEntry) {
        let (id, mut has_effect) = (&entry.operation_id, false);
        for listed in &entry.transactions {
            let (hash, tx) = (listed.transaction_hash, self.transaction(listed.transaction_hash));
            let is_committed = tx.is_some_and(|tx| tx.status == TxStatus::Committed);
            let holds = match listed.outcome {
                TransactionOutcome::Unknown => true,
                TransactionOutcome::Committed => is_committed,
                TransactionOutcome::Withheld => tx.is_none(),
                _ => !is_committed && listed.fee.is_empty() != self.is_paid(hash),
            };
            self.require(holds, Broken::WrongHistory, format_args!("{hash} is listed as {:?}", listed.outcome));
            has_effect |= is_committed;
        }
        match entry.outcome {
            None => self.require(false, Broken::Stuck, format_args!("operation {id} is open")),
            Some(Outcome::Done) => {
                let holds = self.is_done(entry, has_effect);
                self.require(holds, Broken::FalseSuccess, format_args!("operation {id} is not done"));
            }
            Some(Outcome::Abandoned) => {}
            Some(outcome) => {
                // A deploy can fail after its lease is paid for. What has no lease to show has done nothing.
                let holds = !has_effect || (outcome != Outcome::Dropped && entry.lease_uuid.is_some());
                self.require(holds, Broken::FalseNothingSent, format_args!("operation {id} took effect"));
            }
        }
    }

    /// Whether the ledger ever showed what an operation says that it set out to do.
    fn is_done(&self, entry: &HistoryEntry, has_effect: bool) -> bool {
        let ledgers = self.evidence.reports.iter().flat_map(|report| &report.ledgers).chain([self.ledger]);
        let mut views = ledgers.flat_map(|ledger| &ledger.leases).filter(|lease| Some(lease.uuid) == entry.lease_uuid);
        match entry.description.split(' ').collect::<Vec<_>>()[..] {
            ["buy", ..] => has_effect,
            ["deploy" | "replace" | "move", ..] => views.any(|lease| {
                (lease.uploaded.is_some() || lease.stored.is_some()) && lease.state != LeaseState::Pending
            }),
            ["restore", ..] => views.any(|lease| lease.restored_from.is_some() && lease.uploaded.is_none()),
            ["update" | "restart" | "roll", ..] => views.any(|lease| lease.ready),
            ["close", ..] => views.any(|lease| !lease.is_open()),
            ["set", .., domain] => has_effect || views.any(|lease| lease.items[0].custom_domain == domain),
            ["clear", ..] => has_effect || views.any(|lease| lease.items[0].custom_domain.is_empty()),
            _ => panic!("the audit cannot judge `{}`", entry.description),
        }
    }
}

/// Whether a manifest, if there is one, is not one of the app's that fail.
fn works(app: App, manifest: &Option<Vec<u8>>) -> bool {
    app.variants().all(|variant| variant.version.works() || !variant.is_started_by(manifest.as_deref()))
}

/// Whether a lease runs an undo's manifest, and that is another version than the last one that somebody chose.
fn has_buried_update(app: App, lease: &LeaseRecord) -> bool {
    let mut worked = lease.starts.iter().rev().filter(|start| !start.has_failed).map(|start| &start.manifest[..]);
    let latest = worked.clone().next();
    let chosen = worked.find(|manifest| !String::from_utf8_lossy(manifest).contains("purser.undo"));
    chosen.is_some() && app.variants().any(|variant| variant.is_started_by(chosen) != variant.is_started_by(latest))
}
