//! A waiting plan as it is stored, and as a person is shown it.

use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use jiff::Timestamp;
use purser_core::{Error, ErrorKind};
use purser_operations::Failure;
use purser_protocol::{
    AccountName, Address,
    text::{clean, clean_to},
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{KeyfileMark, StoredArguments};
use crate::envelope;

pub(super) const VERSION: u64 = 1;
const ID_DIGITS: usize = 8;

/// Names a waiting plan: eight hex digits. A model knows it as a `job_id`. It is no secret, and approves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlanId(u32);

impl PlanId {
    pub(super) fn random() -> Self {
        Self(uuid::Uuid::new_v4().as_fields().0)
    }
}

impl FromStr for PlanId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let digits = text.trim();
        let is_id = digits.len() == ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = if is_id { u32::from_str_radix(digits, 16).ok() } else { None };
        number.map(Self).ok_or("a plan's id is eight hex digits")
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:0ID_DIGITS$x}", self.0)
    }
}

impl Serialize for PlanId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(super) version: u64,
    pub(super) tool: String,
    pub(super) title: String,
    /// What the MCP client calls itself.
    pub(super) client: Option<String>,
    /// The server's working folder.
    pub(super) folder: PathBuf,
    pub(super) chain_id: String,
    /// Absent if the server could not unlock it.
    pub(super) wallet: Option<Address>,
    /// Which wallet it is, in that case.
    pub(super) keyfile: Option<KeyfileMark>,
    /// The account that the server acts as.
    pub(super) account: Option<AccountName>,
    pub(super) created_at: Timestamp,
    pub(crate) expires_at: Timestamp,
    pub(crate) stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// Nobody has said yes. No later stage keeps the arguments.
    Waiting(StoredArguments),
    Running,
    /// It has had a yes, and a further question is open.
    AskingAgain,
    Ended(Outcome),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    /// The tool's result, or the envelope of its failure.
    pub(crate) document: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Succeeded,
    Declined,
    Expired,
    Failed,
    Interrupted,
}

/// A plan that nobody has answered. Its text is safe to show.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WaitingPlan {
    /// Its id.
    pub id: PlanId,
    /// What the call sets out to do, such as "Deploy blog".
    pub title: String,
    /// What the MCP client that left it calls itself.
    pub client: String,
    /// The folder whose files it may read.
    pub folder: String,
    /// The chain that it is for.
    pub chain_id: String,
    /// The address that it is for, unless the wallet was locked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    /// The account that it is for, if not the wallet itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountName>,
    /// Until when it waits.
    pub expires_at: Timestamp,
    /// Whether somebody is being asked about it now.
    pub is_open: bool,
}

impl Record {
    pub(super) fn shown(&self, id: PlanId, is_open: bool) -> WaitingPlan {
        WaitingPlan {
            id,
            title: clean_to(&self.title, 120),
            client: self.client.as_deref().map_or_else(|| "an MCP client".to_owned(), clean),
            folder: clean_to(&self.folder.to_string_lossy(), 512),
            chain_id: clean(&self.chain_id),
            address: self.wallet.clone(),
            account: self.account.clone(),
            expires_at: self.expires_at,
            is_open,
        }
    }

    pub(super) fn lifetime(&self) -> Duration {
        self.expires_at.duration_since(self.created_at).try_into().unwrap_or_default()
    }

    /// How it has ended, given that nobody is answering it. `None` if it still waits, or has its outcome.
    pub(super) fn outcome_if_abandoned(&self, now: Timestamp) -> Option<Outcome> {
        let (status, failure) = match self.stage {
            Stage::Waiting(_) if now >= self.expires_at => {
                (Status::Expired, Failure::from(expired()).hint("if the user still wants it, make the call again"))
            }
            Stage::Waiting(_) | Stage::Ended(_) => return None,
            Stage::Running | Stage::AskingAgain => {
                let message = "the user approved this, and the program that was carrying it out has stopped";
                let failure = Failure::from(Error::new(ErrorKind::Unconfirmed, message));
                let hint = "`history` shows what was sent, and `resume` finishes it; do not propose it again first";
                (Status::Interrupted, failure.hint(hint))
            }
        };
        Some(Outcome { status, document: envelope(&self.tool, &Map::new(), &failure) })
    }
}

pub(super) fn expired() -> Error {
    Error::new(ErrorKind::Declined, "the plan expired before it was answered")
}
