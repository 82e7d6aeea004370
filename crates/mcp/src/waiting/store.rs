//! The folder of waiting plans. Only the holder of a record's lock changes it.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use purser_core::{Error, ErrorKind, Purser};
use purser_native::{RecordFolder, RecordLock};
use purser_operations::Failure;
use purser_protocol::text::clean_to;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Claim, KeyfileMark, PlanId, Record, Stage, Status, StoredArguments, WaitingPlan, arguments::SealedFor,
    record::VERSION,
};

/// More would only tire a person into approving unread.
const MAX_WAITING: usize = 8;
/// Room for the largest message that the server takes, in base64.
const MAX_RECORD_BYTES: u64 = 24 << 20;
/// How long after its expiry a plan's outcome can still be asked for.
const OUTCOME_KEPT: SignedDuration = SignedDuration::from_hours(24);
const LONGEST_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// The plans of every MCP server that shares a data folder.
#[derive(Clone, Debug)]
pub struct WaitingPlans(RecordFolder);

/// What [`WaitingPlans::list`] finds.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Those that nobody has answered, the first to expire first.
    pub plans: Vec<WaitingPlan>,
    /// Why each record that cannot be read is left out.
    pub unreadable: Vec<Failure>,
}

/// A call that is to wait.
pub(crate) struct Proposal<'a> {
    pub(crate) tool: &'a str,
    pub(crate) arguments: &'a Map<String, Value>,
    pub(crate) title: String,
    pub(crate) client: Option<String>,
    pub(crate) folder: &'a Path,
    pub(crate) lifetime: Duration,
    /// The one that the server signs with, if any.
    pub(crate) keyfile: Option<KeyfileMark>,
}

impl WaitingPlans {
    /// Reads nothing yet.
    pub fn in_data_folder(data: &Path) -> Self {
        Self(RecordFolder::new(data.join("waiting")))
    }

    /// Lists the plans. It also erases the arguments of those that have expired, and removes old outcomes.
    pub fn list(&self) -> Result<Listing, Failure> {
        let names = self.0.names().map_err(storage_failure)?;
        let mut listing = Listing::default();
        for id in names.iter().filter_map(|name| name.parse().ok()) {
            match self.look_at(id) {
                Ok(Some((record, lock))) if matches!(record.stage, Stage::Waiting(_)) => {
                    listing.plans.push(record.shown(id, lock.is_none()));
                }
                Ok(_) => {}
                Err(failure) => listing.unreadable.push(failure),
            }
        }
        listing.plans.sort_by_key(|plan| plan.expires_at);
        Ok(listing)
    }

    /// Takes a plan, so that nobody else answers it meanwhile. It waits again if the claim is dropped unanswered.
    pub async fn claim(&self, id: PlanId) -> Result<Claim, Failure> {
        // Whoever polls or lists holds the lock for a moment.
        for _ in 0..20 {
            let (record, lock) =
                self.look_at(id)?.ok_or_else(|| Failure::bad_input(format!("there is no plan {id}")))?;
            let fate = match (&record.stage, lock) {
                (Stage::Waiting(_), Some(lock)) => return Claim::new(self.clone(), id, record, lock),
                (Stage::Waiting(_), None) => {
                    tokio::time::sleep(Duration::from_millis(25)).await;
                    continue;
                }
                (Stage::Ended(outcome), _) if outcome.status == Status::Expired => "has expired",
                (Stage::Ended(outcome), _) if outcome.status == Status::Declined => "was declined",
                _ => "has been answered already",
            };
            return Err(Failure::bad_input(format!("plan {id} {fate}")).hint("the agent can propose it again"));
        }
        Err(Failure::bad_input(format!("plan {id} is open in another terminal, or in the console"))
            .hint("answer it there, or stop it there first"))
    }

    /// The record of a call, with its arguments sealed, for [`WaitingPlans::leave`].
    pub(crate) async fn record_of(proposal: Proposal<'_>, purser: &Purser) -> Result<Record, Failure> {
        let Proposal { tool, arguments, title, client, folder, lifetime, keyfile } = proposal;
        let (wallet, keyfile) = match purser.address().await {
            Ok(address) => (Some(address), None),
            Err(_) if keyfile.is_some() => (None, keyfile),
            Err(error) => return Err(error.into()),
        };
        let arguments = StoredArguments::new(arguments, SealedFor { tool, folder }, purser).await?;
        let created_at = Timestamp::now();
        Ok(Record {
            version: VERSION,
            tool: tool.to_owned(),
            title,
            client,
            folder: PathBuf::from(folder),
            chain_id: purser.network().chain_id.clone(),
            wallet,
            keyfile,
            account: purser.acting_account().cloned(),
            created_at,
            expires_at: created_at + lifetime.min(LONGEST_LIFETIME),
            stage: Stage::Waiting(arguments),
        })
    }

    pub(crate) fn leave(&self, record: &Record) -> Result<PlanId, Failure> {
        if self.list()?.plans.len() >= MAX_WAITING {
            return Err(Failure::bad_input(format!("{MAX_WAITING} plans are waiting already; nothing was sent"))
                .hint("have the user answer those first"));
        }
        let id = PlanId::random();
        self.write(id, record)?;
        Ok(id)
    }

    /// A plan as it stands, unless there is none.
    pub(crate) fn find(&self, id: PlanId) -> Result<Option<Record>, Failure> {
        Ok(self.look_at(id)?.map(|(record, _)| record))
    }

    pub(super) fn write(&self, id: PlanId, record: &Record) -> Result<(), Error> {
        let bytes = serde_json::to_vec(record).map_err(storage_failure)?;
        self.0.write(&id.to_string(), &bytes).map_err(storage_failure)
    }

    /// A record, with its lock if that was free. Then nobody is answering it, so it is first brought up to date.
    fn look_at(&self, id: PlanId) -> Result<Option<(Record, Option<RecordLock>)>, Failure> {
        let name = id.to_string();
        if !self.0.path(&name).exists() {
            return Ok(None);
        }
        let lock = self.0.try_lock(&name).map_err(storage_failure)?;
        let Some(mut record) = self.read(id)? else { return Ok(None) };
        let Some(lock) = lock else { return Ok(Some((record, None))) };
        let now = Timestamp::now();
        if now.duration_since(record.expires_at) > OUTCOME_KEPT {
            self.0.remove(&name, lock).map_err(storage_failure)?;
            return Ok(None);
        }
        if let Some(outcome) = record.outcome_if_abandoned(now) {
            record.stage = Stage::Ended(outcome);
            self.write(id, &record)?;
        }
        Ok(Some((record, Some(lock))))
    }

    fn read(&self, id: PlanId) -> Result<Option<Record>, Failure> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let name = id.to_string();
        let unreadable = |why: &str, remedy: &str| {
            let path = clean_to(&self.0.path(&name).to_string_lossy(), 512);
            Failure::from(Error::new(ErrorKind::JournalFailed, format!("{path} {why}")).hint(remedy))
        };
        let Some(bytes) = self.0.read(&name, MAX_RECORD_BYTES).map_err(storage_failure)? else { return Ok(None) };
        if serde_json::from_slice(&bytes).is_ok_and(|Versioned { version }| version > VERSION) {
            return Err(unreadable("was left by a newer purser", "answer it with that one"));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(|_| unreadable("is not a waiting plan", "delete it"))
    }
}

fn storage_failure(cause: impl Display) -> Error {
    Error::new(ErrorKind::JournalFailed, format!("the waiting plans cannot be read or written: {cause}"))
        .hint("check the folder `waiting` in purser's data folder, and its disk")
}
