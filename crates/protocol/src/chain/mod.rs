//! The chain, over CometBFT JSON-RPC.

mod allowance;
mod error;
mod faucet;
mod model;
mod query;
mod recent_blocks;
mod rpc;
mod spending;
mod transaction;
mod tx_lookup;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

pub use allowance::{Allowance, AllowanceScope};
pub use error::{ChainError, Rejection, RejectionKind, RpcFault};
pub use faucet::{Faucet, FaucetError, FaucetStatus};
pub use model::{
    Account, At, BillingParams, BillingUnit, CreditAccount, CreditEstimate, Lease, LeaseItem, LeaseState, NodeStatus,
    Provider, Sku,
};
pub use recent_blocks::RecentBlocks;
pub use spending::{Payout, PayoutKind, Spending};
pub use transaction::{Admission, Draft, Fee, Message, NewItem, SignedTx};
pub use tx_lookup::{TxEvent, TxResult};
use url::Url;

use crate::{Clock, Http};

/// A client for one node. Clones share a rate limit of 10 requests a second, in bursts of up to 30.
#[derive(Clone)]
pub struct ChainClient {
    http: Arc<dyn Http>,
    clock: Arc<dyn Clock>,
    url: Url,
    pace: Arc<rpc::Pace>,
    floor: Arc<AtomicU64>,
    retries: u32,
    height: Option<u64>,
}

impl ChainClient {
    /// A client for the node at `url`, whose path is kept.
    pub fn new(http: Arc<dyn Http>, clock: Arc<dyn Clock>, url: Url) -> Self {
        Self {
            http,
            clock,
            url,
            pace: Arc::default(),
            floor: Arc::default(),
            retries: crate::retry::RETRIES,
            height: None,
        }
    }

    /// The same client, trying each read once, for a caller with a polling loop of its own.
    pub fn without_retries(&self) -> Self {
        Self { retries: 0, ..self.clone() }
    }

    /// The same client, reading the state as it was at `height`.
    pub fn at_height(&self, height: u64) -> Self {
        Self { height: Some(height), ..self.clone() }
    }

    /// From now on, an answer from before `height` counts as a lagging node's and is asked for again.
    ///
    /// One URL can front several nodes, so without this a committed change may seem not to have happened.
    pub fn require_height(&self, height: u64) {
        self.floor.fetch_max(height, Ordering::Relaxed);
    }
}
