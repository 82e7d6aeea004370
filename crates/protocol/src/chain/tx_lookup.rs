//! Finding what became of a transaction.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::{Message, Name};
use serde::Deserialize;
use serde_json::json;

use super::{
    ChainClient, ChainError, Rejection, RpcFault,
    rpc::{Bytes, from_text},
};
use crate::{
    TxHash,
    proto::{billing::MsgCreateLeaseResponse, cosmos::base::abci::v1beta1::TxMsgData},
};

/// A transaction that a block holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TxResult {
    /// The block.
    pub height: u64,
    /// Why it failed, if it did.
    pub failure: Option<Rejection>,
    /// Whether its fee was taken. One that expires inside a block pays nothing.
    pub fee_paid: bool,
    /// The id of the lease that it created, as the node gave it.
    pub created_lease: Option<String>,
    /// Its gas limit, if the node says.
    pub gas_wanted: Option<u64>,
    /// The gas that it used, likewise.
    pub gas_used: Option<u64>,
    /// What it emitted.
    pub events: Vec<TxEvent>,
}

/// One event of a transaction. Its text comes from the node unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TxEvent {
    /// Its type, such as `transfer`.
    pub kind: String,
    /// Its keys and values, in order.
    pub attributes: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Execution {
    code: u32,
    #[serde(default)]
    codespace: String,
    #[serde(default)]
    log: String,
    #[serde(default)]
    data: Bytes,
    events: Option<Vec<Event>>,
    gas_wanted: Option<String>,
    gas_used: Option<String>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    attributes: Option<Vec<Attribute>>,
}

#[derive(Deserialize)]
struct Attribute {
    key: String,
    value: Option<String>,
}

impl Execution {
    fn attribute(&self, kind: &str, key: &str) -> Option<&str> {
        let events = self.events.iter().flatten().filter(|event| event.kind == kind);
        events.flat_map(|event| event.attributes.iter().flatten()).find(|found| found.key == key)?.value.as_deref()
    }

    fn created_lease(&self) -> Option<String> {
        let responses = TxMsgData::decode(&*self.data.0).unwrap_or_default().msg_responses;
        let response = responses.iter().find(|any| any.type_url == MsgCreateLeaseResponse::type_url());
        let decoded = response.and_then(|any| MsgCreateLeaseResponse::decode(&*any.value).ok());
        decoded
            .map(|response| response.lease_uuid)
            .or_else(|| self.attribute("lease_created", "lease_uuid").map(Into::into))
    }

    fn at(self, height: u64) -> TxResult {
        let event = |Event { kind, attributes }| {
            let pair = |Attribute { key, value }| (key, value.unwrap_or_default());
            TxEvent { kind, attributes: attributes.into_iter().flatten().map(pair).collect() }
        };
        TxResult {
            height,
            failure: (self.code != 0).then(|| Rejection::new(&self.codespace, self.code, &self.log)),
            fee_paid: self.code == 0 || self.attribute("tx", "fee").is_some(),
            created_lease: self.created_lease(),
            gas_wanted: self.gas_wanted.and_then(|gas| gas.parse().ok()),
            gas_used: self.gas_used.and_then(|gas| gas.parse().ok()),
            events: self.events.into_iter().flatten().map(event).collect(),
        }
    }
}

impl ChainClient {
    /// Looks a hash up in the node's index. `None` proves nothing: it may be pending, or the node behind.
    pub async fn transaction(&self, hash: TxHash) -> Result<Option<TxResult>, ChainError> {
        #[derive(Deserialize)]
        struct Found {
            hash: TxHash,
            #[serde(deserialize_with = "from_text")]
            height: u64,
            tx_result: Execution,
        }
        match self.read::<Found>("tx", json!({"hash": BASE64_STANDARD.encode(hash.as_bytes()), "prove": false})).await {
            Ok(found) if found.hash == hash => Ok(Some(found.tx_result.at(found.height))),
            Ok(_) => Err(ChainError::malformed("it answered with another transaction")),
            Err(ChainError::Rpc { fault: RpcFault::TxNotFound, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Looks for a hash in one block, which needs no index. `None` proves that this block does not hold it.
    pub async fn transaction_in_block(&self, hash: TxHash, height: u64) -> Result<Option<TxResult>, ChainError> {
        #[derive(Deserialize)]
        struct Reply {
            block: Option<Block>,
        }
        #[derive(Deserialize)]
        struct Block {
            header: Header,
            data: Data,
        }
        #[derive(Deserialize)]
        struct Header {
            #[serde(deserialize_with = "from_text")]
            height: u64,
        }
        #[derive(Deserialize)]
        struct Data {
            txs: Option<Vec<Bytes>>,
        }
        #[derive(Deserialize)]
        struct Results {
            txs_results: Option<Vec<Execution>>,
        }
        let at = json!({"height": height.to_string()});
        let block = self.read::<Reply>("block", at.clone()).await?.block.filter(|block| block.header.height == height);
        let block =
            block.ok_or_else(|| ChainError::Rpc { fault: RpcFault::Pruned, message: format!("no block {height}") })?;
        let Some(index) = block.data.txs.iter().flatten().position(|bytes| TxHash::of(&bytes.0) == hash) else {
            return Ok(None);
        };
        let results = self.read::<Results>("block_results", at).await?.txs_results;
        let result = results.into_iter().flatten().nth(index);
        Ok(Some(result.ok_or_else(|| ChainError::malformed("a block has fewer results than transactions"))?.at(height)))
    }
}
