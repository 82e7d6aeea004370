//! The record of one signed transaction.

use purser_protocol::{
    TxHash,
    chain::{Fee, Rejection},
};
use serde::{Deserialize, Serialize};

use crate::model::{Inclusion, OperationId, Receipt, Submission, TransactionPurpose};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TransactionAttempt {
    pub(crate) operation: OperationId,
    pub(crate) purpose: TransactionPurpose,
    pub(crate) hash: TxHash,
    /// The signed bytes, in base64.
    pub(crate) bytes: String,
    pub(crate) sequence: u64,
    /// The block at which `sequence` was seen unspent.
    pub(crate) signed_height: u64,
    pub(crate) timeout_height: u64,
    pub(crate) fee: Fee,
    pub(crate) fate: TransactionFate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TransactionFate {
    /// It may still land. Nothing else may be signed until this changes.
    Unknown,
    /// It never left this process.
    Withheld,
    /// The node refused it the first time that it was sent.
    Refused(String),
    Committed {
        height: u64,
        /// The id of the lease that it created, as the node gave it.
        lease: Option<String>,
    },
    Failed {
        height: u64,
        rejection: Rejection,
        fee_paid: bool,
    },
    /// Its timeout passed with its sequence unspent.
    Expired,
    /// Another transaction spent its sequence.
    Displaced,
    /// Its sequence was spent by this height, but the blocks that would show by what cannot be read.
    Undetermined {
        height: u64,
    },
}

impl TransactionAttempt {
    pub(crate) fn receipt(&self) -> Option<Receipt> {
        let TransactionFate::Committed { height, .. } = self.fate else { return None };
        Some(Receipt { transaction_hash: self.hash, height, fee: self.fee.clone() })
    }

    pub(crate) fn submission(&self) -> Submission {
        let inclusion = match &self.fate {
            TransactionFate::Failed { height, rejection, .. } => {
                Some(Inclusion { height: *height, rejection: rejection.clone() })
            }
            _ => None,
        };
        Submission { hash: self.hash, purpose: self.purpose, inclusion }
    }

    /// Whether it took effect, or may have.
    pub(crate) fn may_count(&self) -> bool {
        matches!(
            self.fate,
            TransactionFate::Unknown | TransactionFate::Committed { .. } | TransactionFate::Undetermined { .. }
        )
    }

    /// Whether its fee was taken, or may have been.
    pub(crate) fn may_have_paid(&self) -> bool {
        self.may_count() || matches!(self.fate, TransactionFate::Failed { fee_paid: true, .. })
    }

    /// A block that reads must not be older than, to show what became of it.
    pub(crate) fn settled_height(&self) -> u64 {
        match self.fate {
            TransactionFate::Committed { height, .. }
            | TransactionFate::Failed { height, .. }
            | TransactionFate::Undetermined { height } => height,
            _ => 0,
        }
    }
}
