//! What can go wrong with the chain, classified by structure wherever the node gives any.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{TransportError, text::clean_to};

/// A request to the node failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    /// No reply arrived.
    #[error("the chain's node did not answer: {0}")]
    Transport(#[from] TransportError),
    /// Something that is not the node, such as a proxy, answered. A 404 here does not mean "absent".
    #[error("the chain's node answered with HTTP {status}")]
    Http {
        /// The status.
        status: u16,
        /// The reply's `Retry-After`.
        retry_after: Option<Duration>,
    },
    /// The reply is not JSON-RPC.
    #[error("the chain's address answered with something that is not CometBFT JSON-RPC")]
    NotRpc,
    /// The node refused the call.
    #[error("the chain's node refused the request: {message}")]
    Rpc {
        /// Why.
        fault: RpcFault,
        /// The node's words, made safe to show.
        message: String,
    },
    /// The chain refused a query or a simulation.
    #[error("{0}")]
    Rejected(Rejection),
    /// The node has not reached a block that is known to exist.
    #[error("the chain's node is behind: it answered from block {height}, not {needed}")]
    Behind {
        /// Where the node is.
        height: u64,
        /// Where it must be.
        needed: u64,
    },
    /// The reply does not have the promised shape.
    #[error("the chain's node sent a malformed reply: {0}")]
    Malformed(String),
}

impl ChainError {
    pub(super) fn malformed(error: impl ToString) -> Self {
        Self::Malformed(clean_to(&error.to_string(), 200))
    }

    /// Whether the same read may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Transport(error) => error.fault.is_transient(),
            Self::Http { status, .. } => matches!(status, 408 | 429 | 500..),
            Self::NotRpc | Self::Behind { .. } => true,
            Self::Rpc { fault, .. } => matches!(fault, RpcFault::MempoolBusy | RpcFault::HeightAhead),
            Self::Rejected(rejection) => {
                rejection.kind() == RejectionKind::HeightAhead || matches!(rejection.grpc_code(), Some(4 | 8 | 14))
            }
            Self::Malformed(_) => false,
        }
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Http { retry_after, .. } = self { *retry_after } else { None }
    }

    /// The node's reason, if it refused the call.
    pub fn rpc_fault(&self) -> Option<RpcFault> {
        if let Self::Rpc { fault, .. } = self { Some(*fault) } else { None }
    }
}

/// Why a node refused a JSON-RPC call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RpcFault {
    /// The transaction is pending, dropped or not yet indexed. This proves nothing.
    TxNotFound,
    /// The node keeps no index of transactions.
    IndexOff,
    /// The node has seen these bytes before.
    AlreadySeen,
    /// The mempool is full or rechecking; the same bytes can be sent later.
    MempoolBusy,
    /// The transaction is larger than the node takes.
    TxTooLarge,
    /// The node has not reached that block.
    HeightAhead,
    /// The node no longer has that block, or its results.
    Pruned,
    /// The node does not know the method.
    UnknownMethod,
    /// Anything else.
    Other,
}

impl RpcFault {
    /// CometBFT gives one code to every internal error, so here the text is all there is.
    pub(super) fn classify(code: i64, data: &str) -> Self {
        const TEXTS: [(&str, RpcFault); 9] = [
            ("transaction indexing is disabled", RpcFault::IndexOff),
            ("tx already exists in cache", RpcFault::AlreadySeen),
            ("mempool is full", RpcFault::MempoolBusy),
            ("mempool is still rechecking", RpcFault::MempoolBusy),
            ("Tx too large", RpcFault::TxTooLarge),
            ("must be less than or equal to the current blockchain height", RpcFault::HeightAhead),
            ("is not available, lowest height is", RpcFault::Pruned),
            ("could not find results for height", RpcFault::Pruned),
            ("node is not persisting", RpcFault::Pruned),
        ];
        match code {
            -32601 => Self::UnknownMethod,
            -32603 if data.starts_with("tx (") && data.ends_with(") not found") => Self::TxNotFound,
            -32603 => TEXTS.iter().find(|(text, _)| data.contains(text)).map_or(Self::Other, |(_, fault)| *fault),
            _ => Self::Other,
        }
    }
}

/// The chain's own refusal of a query, a simulation or a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{log} ({codespace} {code})")]
#[non_exhaustive]
pub struct Rejection {
    /// The module that refused.
    pub codespace: String,
    /// Its number for the reason.
    pub code: u32,
    /// Its words, made safe to show.
    pub log: String,
}

/// The refusals that a tenant acts on. The rest are told apart by codespace and code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RejectionKind {
    /// The thing asked for does not exist.
    NotFound,
    /// The query named a height that the node has not reached.
    HeightAhead,
    /// Another transaction of this key is pending or done.
    WrongSequence,
    /// The transaction's timeout height has passed.
    TimedOut,
    /// The fee is below the node's minimum.
    FeeTooLow,
    /// The wallet does not exist, or cannot cover the fee or a purchase.
    WalletShort,
    /// The allowance that was to pay the fee is gone, too small, or for other messages.
    AllowanceShort,
    /// There is no credit account, or too little in it.
    CreditShort,
    /// The lease is not in the state that the message needs.
    WrongLeaseState,
    /// Another lease holds the domain.
    DomainTaken,
    /// Anything else.
    Other,
}

/// Codespace, code, meaning, and the words that end the error's log.
const KNOWN: [(&str, u32, RejectionKind, &str); 18] = [
    ("sdk", 5, RejectionKind::WalletShort, "insufficient funds"),
    ("sdk", 9, RejectionKind::WalletShort, "unknown address"),
    ("sdk", 13, RejectionKind::FeeTooLow, "insufficient fee"),
    ("sdk", 22, RejectionKind::NotFound, "key not found"),
    ("sdk", 26, RejectionKind::HeightAhead, "invalid height"),
    ("sdk", 30, RejectionKind::TimedOut, "tx timeout height"),
    ("sdk", 32, RejectionKind::WrongSequence, "incorrect account sequence"),
    ("sdk", 38, RejectionKind::AllowanceShort, "fee-grant not found: not found"),
    ("feegrant", 2, RejectionKind::AllowanceShort, "fee limit exceeded"),
    ("feegrant", 3, RejectionKind::AllowanceShort, "fee allowance expired"),
    ("feegrant", 7, RejectionKind::AllowanceShort, "message not allowed"),
    ("billing", 3, RejectionKind::WrongLeaseState, "lease not active"),
    ("billing", 4, RejectionKind::CreditShort, "insufficient credit balance"),
    ("billing", 8, RejectionKind::CreditShort, "credit account not found"),
    ("billing", 19, RejectionKind::WalletShort, "invalid credit operation"),
    ("billing", 22, RejectionKind::WrongLeaseState, "lease not in pending state"),
    ("billing", 30, RejectionKind::DomainTaken, "custom domain already claimed"),
    ("billing", 31, RejectionKind::WrongLeaseState, "lease state does not allow custom_domain edit"),
];

impl Rejection {
    pub(super) fn new(codespace: &str, code: u32, log: &str) -> Self {
        let (codespace, code) = match (codespace, code) {
            ("sdk", 6) => code_lost_in_simulation(log).unwrap_or((codespace, code)),
            _ => (codespace, code),
        };
        Self { codespace: clean_to(codespace, 32), code, log: clean_to(log, 1000) }
    }

    /// What the codespace and code mean.
    pub fn kind(&self) -> RejectionKind {
        let known = KNOWN.iter().find(|(codespace, code, ..)| *codespace == self.codespace && *code == self.code);
        known.map_or(RejectionKind::Other, |(_, _, kind, _)| *kind)
    }

    /// The gRPC status behind a failed query, which the SDK keeps only as a prefix of the log.
    #[doc(hidden)]
    pub fn grpc_code(&self) -> Option<u32> {
        let (name, _) = self.log.strip_prefix("rpc error: code = ")?.split_once(' ')?;
        let names = [
            ("Unknown", 2),
            ("InvalidArgument", 3),
            ("DeadlineExceeded", 4),
            ("NotFound", 5),
            ("ResourceExhausted", 8),
            ("Unimplemented", 12),
            ("Internal", 13),
            ("Unavailable", 14),
        ];
        names.iter().find(|(known, _)| *known == name).map(|(_, code)| *code)
    }
}

/// The gRPC simulation service reports every failure as sdk 6, with the real error's words before the gas used.
fn code_lost_in_simulation(log: &str) -> Option<(&'static str, u32)> {
    let (inner, _) = log.rsplit_once(" with gas used: ")?;
    let inner = inner.strip_suffix(']').and_then(|inner| inner.rsplit_once(" [")).map_or(inner, |(words, _)| words);
    KNOWN.iter().find(|(.., words)| inner.ends_with(words)).map(|(codespace, code, ..)| (*codespace, *code))
}
