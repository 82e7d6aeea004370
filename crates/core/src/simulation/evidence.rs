//! What was seen from outside the flows: each yes, each signature, each broadcast and each answer.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use prost::{Message, Name};
use purser_protocol::{
    Coin, LeaseUuid, MetaHash, TxHash,
    proto::{Any, billing},
};
use purser_sandbox::{LeaseRecord, Ledger};

use super::{
    backups::has_only_been_held,
    script::{App, Flow, Step},
};
use crate::{CloseResult, DeployResult, Error, FundResult, Resumed, WatchReport};

#[derive(Default)]
pub(super) struct Evidence {
    pub(super) approvals: Vec<Approval>,
    /// The approval that each operation was begun under, by the operation's id.
    pub(super) operations: HashMap<String, usize>,
    pub(super) signatures: Vec<Signature>,
    /// The process that sent them, and the bytes' hash.
    pub(super) broadcasts: Vec<(usize, TxHash)>,
    /// Each update, restart or restore: the process that sent it, and its lease.
    pub(super) commands: Vec<(usize, LeaseUuid)>,
    /// The leases whose containers were made to crash.
    pub(super) crashed: Vec<LeaseUuid>,
    pub(super) reports: Vec<Report>,
    /// The mishaps that had an effect, beside the sandbox's own faults.
    pub(super) struck: BTreeSet<&'static str>,
    /// How many steps of each kind had been taken when a recovery was last asked for.
    pub(super) steps_before_recovery: HashMap<Step, usize>,
    pub(super) trace: Vec<String>,
    pub(super) processes: usize,
}

/// One yes. It pays for each of its acts once.
pub(super) struct Approval {
    pub(super) process: usize,
    pub(super) machine: usize,
    /// The number of the app that it is about.
    pub(super) app: Option<usize>,
    pub(super) acts: Vec<Act>,
    /// The domain of a deploy, which whoever finishes that deploy may claim.
    pub(super) claim: Option<Act>,
    /// What follows the start of a successor. Whoever finishes it may send these, and again if they fail.
    pub(super) handover: Vec<Act>,
    /// The leases that it replaces.
    pub(super) replaces: Vec<LeaseUuid>,
    /// The leases whose data it allows to be destroyed.
    pub(super) may_destroy: Vec<LeaseUuid>,
    pub(super) credit: Vec<Coin>,
    /// A recovery is offered as "one more fee", with no figure.
    pub(super) fee_ceiling: Option<Vec<Coin>>,
    /// The manifest that may be started, and its price for an hour.
    pub(super) start: Option<(MetaHash, Coin)>,
}

impl Approval {
    /// Whether the act ends the new lease of this replacement, which is how one is called off.
    pub(super) fn is_called_off_by(&self, act: &Act, leases: &[LeaseRecord]) -> bool {
        let is_successor = |lease: &LeaseRecord| {
            !self.replaces.contains(&lease.uuid)
                && self.start.as_ref().is_some_and(|(hash, _)| lease.meta_hash == hash.as_bytes())
        };
        let mut ended = leases.iter().filter(|lease| *act == Act::EndLease(lease.uuid.to_string()));
        !self.replaces.is_empty() && ended.any(is_successor)
    }
}

/// What a transaction does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Act {
    CreateLease(Vec<u8>),
    BuyCredit,
    /// Empty to clear it.
    SetDomain(String),
    EndLease(String),
}

impl Act {
    /// Credit that is bought with a lease comes before it.
    pub(super) fn of(messages: &[Any]) -> Self {
        fn read<M: Message + Name + Default>(any: &Any) -> Option<M> {
            (any.type_url == M::type_url()).then(|| M::decode(&*any.value).unwrap())
        }
        let last = messages.last().unwrap();
        (read(last).map(|create: billing::MsgCreateLease| Self::CreateLease(create.meta_hash)))
            .or_else(|| read(last).map(|_: billing::MsgFundCredit| Self::BuyCredit))
            .or_else(|| read(last).map(|set: billing::MsgSetItemCustomDomain| Self::SetDomain(set.custom_domain)))
            .or_else(|| read(last).map(|end: billing::MsgCancelLease| Self::EndLease(end.lease_uuids.concat())))
            .or_else(|| read(last).map(|end: billing::MsgCloseLease| Self::EndLease(end.lease_uuids.concat())))
            .expect("the flows send no other message")
    }
}

pub(super) struct Signature {
    pub(super) process: usize,
    pub(super) machine: usize,
    pub(super) hash: TxHash,
    pub(super) act: Act,
    /// The index of the latest approval that covers it.
    pub(super) approval: Option<usize>,
    /// How the leases stood, if it ends one.
    pub(super) leases: Vec<LeaseRecord>,
}

/// How a process ended.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Crashed,
    /// Its app has no lease for it to act on.
    Skipped,
    Failed(Error),
    Deployed(DeployResult),
    Funded(FundResult),
    Watched(WatchReport),
    DomainChanged(LeaseUuid),
    Closed(CloseResult),
    Resumed(Vec<Resumed>),
    Abandoned,
}

impl Ending {
    #[track_caller]
    pub(super) fn error(&self) -> &Error {
        if let Self::Failed(error) = self { error } else { panic!("no error: {self:?}") }
    }

    #[track_caller]
    pub(super) fn deployed(&self) -> &DeployResult {
        if let Self::Deployed(result) = self { result } else { panic!("not deployed: {self:?}") }
    }

    #[track_caller]
    pub(super) fn resumed(&self) -> &[Resumed] {
        if let Self::Resumed(resumed) = self { resumed } else { panic!("not resumed: {self:?}") }
    }
}

pub(super) struct Report {
    pub(super) process: usize,
    pub(super) machine: usize,
    pub(super) started_at: Duration,
    pub(super) ended_at: Duration,
    pub(super) flow: Flow,
    pub(super) ending: Ending,
    /// The ledger when it started, whenever it announced a result, and when it ended.
    pub(super) ledgers: Vec<Ledger>,
}

impl Evidence {
    /// The leases that were made for any version of an app, oldest first.
    pub(super) fn leases_of<'a>(&self, app: App, ledger: &'a Ledger) -> Vec<&'a LeaseRecord> {
        let plain: Vec<_> =
            app.variants().map(|variant| Act::CreateLease(variant.meta_hash().as_bytes().to_vec())).collect();
        let approved = self.approvals.iter().filter(|approval| approval.app == Some(app.number));
        let creations: Vec<_> = approved.flat_map(|approval| &approval.acts).chain(&plain).collect();
        ledger.leases.iter().filter(|lease| creations.contains(&&Act::CreateLease(lease.meta_hash.clone()))).collect()
    }

    /// Whether a notice or an error has said that another client's release must be deployed again.
    pub(super) fn has_told_of_buried_update(&self) -> bool {
        let words = ["which came meanwhile", "That change must be deployed again"];
        self.trace.iter().any(|line| words.iter().any(|words| line.contains(words)))
    }

    pub(super) fn recorded(&mut self, process: usize, entry_id: &str) {
        let approval = self.approvals.iter().rposition(|approval| approval.process == process);
        if let Some((id, approval)) = entry_id.strip_prefix("operation:").zip(approval) {
            self.operations.entry(id.to_owned()).or_insert(approval);
        }
    }

    pub(super) fn signed(
        &mut self,
        process: usize,
        machine: usize,
        hash: TxHash,
        memo: &str,
        act: Act,
        leases: Vec<LeaseRecord>,
    ) {
        // The question about a move does not show the manifest's hash, so the first that is signed for stands.
        if let Act::CreateLease(hash) = &act
            && let Some(approval) = self.approvals.iter_mut().rfind(|approval| approval.process == process)
            && approval.acts == [Act::CreateLease(Vec::new())]
        {
            approval.acts = vec![act.clone()];
            let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
            approval.start = Some((hex.parse().unwrap(), Coin::new(u64::MAX, purser_sandbox::PWR)));
        }
        let is_own = |approval: &Approval| approval.process == process && approval.acts.contains(&act);
        let is_inherited = |approval: &Approval| {
            let is_spare = leases.iter().any(|it| act == Act::EndLease(it.uuid.to_string()) && has_only_been_held(it));
            let is_handover = approval.handover.contains(&act) || approval.is_called_off_by(&act, &leases) || is_spare;
            approval.machine == machine && (approval.claim.as_ref() == Some(&act) || is_handover)
        };
        let begun_under = memo.strip_prefix("purser ").and_then(|id| self.operations.get(id)).copied();
        let begun_under = begun_under.filter(|&index| is_inherited(&self.approvals[index]));
        let approval =
            self.approvals.iter().rposition(is_own).or(begun_under).or(self.approvals.iter().rposition(is_inherited));
        self.signatures.push(Signature { process, machine, hash, act, approval, leases });
    }
}
