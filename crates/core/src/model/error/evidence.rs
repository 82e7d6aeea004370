//! What is known of a transaction.

use purser_protocol::{
    TxHash,
    chain::{Fee, Rejection},
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Error;
use crate::model::operation::TransactionPurpose;

/// A transaction that succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Receipt {
    /// Its hash.
    pub transaction_hash: TxHash,
    /// The block that holds it.
    pub height: u64,
    /// What it cost.
    pub fee: Fee,
}

impl Receipt {
    pub(super) fn details(&self) -> Value {
        json!({"transaction_hash": self.transaction_hash, "transaction_confirmed": true, "transaction_code": 0})
    }
}

/// A transaction that was sent and is not known to have succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submission {
    /// Its hash, computed from the signed bytes.
    pub hash: TxHash,
    /// What it was for.
    pub purpose: TransactionPurpose,
    /// Where and why it failed, if a block holds it.
    pub inclusion: Option<Inclusion>,
}

/// A failure inside a block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inclusion {
    /// The block.
    pub height: u64,
    /// The chain's reason.
    pub rejection: Rejection,
}

impl Submission {
    pub(super) fn details(&self) -> Value {
        let Some(Inclusion { height, rejection }) = &self.inclusion else {
            return json!({"transactionHash": self.hash});
        };
        json!({
            "transactionHash": self.hash,
            "confirmed": true,
            "code": rejection.code,
            "height": height.to_string(),
            "rawLog": rejection.log,
            "module": "billing",
            "subcommand": self.purpose,
        })
    }
}

/// Why a teardown's transaction failed, kept beside whatever the lease's state then turned out to be.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "serde_json::Value"))]
pub struct Reconciliation(Error);

impl Reconciliation {
    pub(crate) fn of(error: Error) -> Self {
        Self(error)
    }

    /// The original error, which is never serialised.
    pub fn error(&self) -> &Error {
        &self.0
    }

    /// Whether the transaction was sent. `None` proves nothing.
    pub fn sent(&self) -> Option<bool> {
        self.0.sent()
    }
}

impl Serialize for Reconciliation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let submission = self.0.submission();
        let inclusion = submission.and_then(|submission| submission.inclusion.as_ref());
        let fields = [
            ("errorCode", json!(self.0.code())),
            ("sent", json!(self.sent())),
            ("transactionHash", json!(submission.map(|submission| submission.hash))),
            ("transactionCode", json!(inclusion.map(|inclusion| inclusion.rejection.code))),
            ("transactionHeight", json!(inclusion.map(|inclusion| inclusion.height.to_string()))),
            ("transactionConfirmed", json!(inclusion.map(|_| true))),
        ];
        serializer.collect_map(fields.into_iter().filter(|(_, value)| !value.is_null()))
    }
}
