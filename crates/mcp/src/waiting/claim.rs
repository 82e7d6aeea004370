//! Answering one waiting plan.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use purser_core::{Error, ErrorKind, Purser};
use purser_native::RecordLock;
use purser_operations::{Answer, Call, Ending, Failure, Host};
use purser_protocol::text::clean;
use serde_json::{Map, Value};

use super::{
    KeyfileMark, Outcome, PlanId, Record, Stage, Status, WaitingPlan, WaitingPlans, arguments::SealedFor,
    record::expired, watched_host::WatchedHost,
};
use crate::{Tool, ToolCall, ToolDialect, envelope, toolbox};

/// The sole right to answer a plan. [Open](Claim::open) its call, run that with a [watched](Claim::watching) host, and
/// [conclude](Claim::conclude).
pub struct Claim {
    plans: WaitingPlans,
    id: PlanId,
    /// As it was while it waited.
    record: Record,
    tool: &'static Tool,
    arguments: Map<String, Value>,
    has_begun: AtomicBool,
    has_expired: AtomicBool,
    _lock: RecordLock,
}

impl Claim {
    pub(super) fn new(plans: WaitingPlans, id: PlanId, record: Record, lock: RecordLock) -> Result<Self, Failure> {
        Ok(Self {
            tool: toolbox::find(&record.tool)?,
            plans,
            id,
            record,
            arguments: Map::new(),
            has_begun: AtomicBool::new(false),
            has_expired: AtomicBool::new(false),
            _lock: lock,
        })
    }

    /// What to tell the person of it.
    pub fn plan(&self) -> WaitingPlan {
        self.record.shown(self.id, true)
    }

    /// Where its files are. A model chose them, so they must be read under the rules for that.
    pub fn folder(&self) -> &Path {
        &self.record.folder
    }

    /// The words for its hints, which the model gets.
    pub fn dialect(&self) -> ToolDialect {
        ToolDialect(self.tool)
    }

    /// The model's call, if `purser` has the network, the wallet and the account that the model's server had.
    ///
    /// `keyfile` is the one that `purser` signs with, if any.
    pub async fn open(&mut self, purser: &Purser, keyfile: Option<&KeyfileMark>) -> Result<Box<dyn Call>, Failure> {
        let Record { tool, folder, chain_id, stage, .. } = &self.record;
        let here = &purser.network().chain_id;
        if here != chain_id {
            let what = format!("this plan is for the chain {}, not for {}", clean(chain_id), clean(here));
            let hint = "run `purser approve` with the MCP server's settings for the network, such as COSMOS_CHAIN_ID \
                        and COSMOS_RPC_URL";
            return Err(Failure::bad_input(what).hint(hint));
        }
        self.record.require_own_wallet(purser, keyfile).await?;
        if let Stage::Waiting(stored) = stage {
            self.arguments = stored.open(SealedFor { tool, folder }, purser).await?;
        }
        match self.tool.read(&self.arguments)? {
            ToolCall::Pending(call) if self.tool.asks_first() => Ok(call),
            _ => Err(Failure::bad_input(format!("`{}` has nothing to approve", self.tool.name()))),
        }
    }

    /// A host that passes each question on, lets it expire, and keeps the model told of how things stand.
    pub fn watching<'a>(&'a self, host: &'a dyn Host) -> impl Host + 'a {
        WatchedHost { claim: self, host }
    }

    /// Gives the model the outcome. The plan waits again, and this answers true, if the person only walked away.
    pub fn conclude(&self, outcome: &Result<Answer, Failure>, was_stopped: bool) -> Result<bool, Failure> {
        let outcome = match outcome {
            Ok(Answer { document, trouble: None, .. }) => {
                Outcome { status: Status::Succeeded, document: self.tool.result(document.clone()) }
            }
            Ok(Answer { trouble: Some(failure), .. }) | Err(failure) => match self.status_of(failure, was_stopped) {
                Some(status) => Outcome { status, document: envelope(self.tool.name(), &self.arguments, failure) },
                None => {
                    self.plans.write(self.id, &self.record)?;
                    return Ok(true);
                }
            },
        };
        self.enter(Stage::Ended(outcome))?;
        Ok(false)
    }

    /// `None` if nothing was decided and nothing was done.
    fn status_of(&self, failure: &Failure, was_stopped: bool) -> Option<Status> {
        let error = failure.error();
        let has_sent = failure.ending() == Ending::Unfinished || error.sent() == Some(true);
        match (failure.ending(), error.kind()) {
            (Ending::NotApproved, _) if was_stopped => None,
            (Ending::NotApproved, _) if self.has_expired.load(Ordering::Relaxed) => Some(Status::Expired),
            (Ending::NotApproved, _) => Some(Status::Declined),
            (_, ErrorKind::WalletMissing | ErrorKind::WalletFailed) if !has_sent => None,
            (_, ErrorKind::Interrupted(_)) => Some(Status::Interrupted),
            _ => Some(Status::Failed),
        }
    }

    /// Puts a question, which waits as long as the plan itself was to.
    pub(super) async fn ask<T>(&self, question: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.note_question()?;
        tokio::time::timeout(self.record.lifetime(), question).await.unwrap_or_else(|_| {
            self.has_expired.store(true, Ordering::Relaxed);
            Err(expired())
        })
    }

    pub(super) fn note_question(&self) -> Result<(), Error> {
        if self.has_begun.load(Ordering::Relaxed) { self.enter(Stage::AskingAgain) } else { Ok(()) }
    }

    /// It comes before the work, so that a plan whose answerer dies is never taken for one that did nothing.
    pub(super) fn note_consent(&self) -> Result<(), Error> {
        self.has_begun.store(true, Ordering::Relaxed);
        self.enter(Stage::Running)
    }

    fn enter(&self, stage: Stage) -> Result<(), Error> {
        self.plans.write(self.id, &Record { stage, ..self.record.clone() })
    }
}
