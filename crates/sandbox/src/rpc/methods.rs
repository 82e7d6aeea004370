//! What each method answers.

use base64::prelude::*;
use serde_json::{Value, json};

use super::{
    Error, Node, Params,
    render::{self, bytes_or_null},
};
use crate::{
    Fault,
    chain::{
        query::{Horizon, SIMULATE},
        tx_hash,
    },
    world::World,
};

/// The names of a method's arguments, in their order.
pub(super) fn parameters(method: &str) -> Option<&'static [&'static str]> {
    Some(match method {
        "health" | "status" | "abci_info" | "num_unconfirmed_txs" => &[],
        "abci_query" => &["path", "data", "height", "prove"],
        "broadcast_tx_sync" | "broadcast_tx_async" => &["tx"],
        "tx" => &["hash", "prove"],
        "tx_search" => &["query", "prove", "page", "per_page", "order_by"],
        "header" | "block" | "block_results" => &["height"],
        "blockchain" => &["minHeight", "maxHeight"],
        "unconfirmed_txs" => &["limit"],
        _ => return None,
    })
}

impl World<'_> {
    pub(super) fn method(&mut self, method: &str, params: &Params, node: Node) -> Result<Value, Error> {
        Ok(match method {
            "health" => json!({}),
            "status" => self.status(node),
            "abci_info" => json!({"response": {
                "data": "manifest",
                "last_block_height": node.horizon.latest.to_string(),
                "last_block_app_hash": BASE64_STANDARD.encode(self.digest("app", node.horizon.latest)),
            }}),
            "abci_query" => self.abci_query(params, node)?,
            "broadcast_tx_sync" => self.broadcast_tx(&params.base64("tx")?, true)?,
            "broadcast_tx_async" => self.broadcast_tx(&params.base64("tx")?, false)?,
            "tx" => {
                let hash = hex::encode_upper(params.base64("hash")?);
                node.require_index()?;
                if hash.is_empty() {
                    return Err(Error::Internal("transaction hash cannot be empty".into()));
                }
                let found = self.find_tx(&hash).filter(|tx| tx.height <= node.horizon.latest);
                render::tx(&found.ok_or_else(|| Error::Internal(format!("tx ({hash}) not found")))?)
            }
            "tx_search" => self.tx_search(params, node)?,
            "header" => json!({"header": self.header(node.height(params)?)}),
            "block" => self.whole_block(node.height(params)?),
            "blockchain" => self.blockchain(params, node.horizon)?,
            "block_results" => self.block_results(node.height(params)?),
            "num_unconfirmed_txs" => self.unconfirmed(None),
            "unconfirmed_txs" => self.unconfirmed(Some(page_size(params.number("limit")?))),
            _ => return Err(Error::UnknownMethod),
        })
    }

    fn status(&self, Node { horizon, indexed }: Node) -> Value {
        let hash = |kind, height| hex::encode_upper(self.digest(kind, height));
        json!({
            "node_info": {
                "protocol_version": {"p2p": "8", "block": "11", "app": "0"},
                "id": hex::encode(&self.digest("node", 0)[..20]),
                "listen_addr": "tcp://127.0.0.1:26656",
                "network": self.genesis.chain_id,
                "version": "0.38.19",
                "channels": "402021222330386061",
                "moniker": "purser-sandbox",
                "other": {"tx_index": if indexed { "on" } else { "off" }, "rpc_address": "tcp://127.0.0.1:26657"},
            },
            "sync_info": {
                "latest_block_hash": hash("block", horizon.latest),
                "latest_app_hash": hash("app", horizon.latest),
                "latest_block_height": horizon.latest.to_string(),
                "latest_block_time": self.shown_time(horizon.latest),
                "earliest_block_hash": hash("block", horizon.earliest),
                "earliest_app_hash": hash("app", horizon.earliest),
                "earliest_block_height": horizon.earliest.to_string(),
                "earliest_block_time": self.shown_time(horizon.earliest),
                "catching_up": false,
            },
            "validator_info": {
                "address": self.validator(),
                "pub_key": {"type": "tendermint/PubKeyEd25519", "value": BASE64_STANDARD.encode(self.digest("validator", 0))},
                "voting_power": "1",
            },
        })
    }

    fn abci_query(&mut self, params: &Params, node: Node) -> Result<Value, Error> {
        let height = params.number("height")?.unwrap_or_default();
        let path = params.text("path")?;
        let (height, reply) = self.query(path, &params.hex("data")?, height, node.horizon);
        let (code, codespace, log, value) = match reply {
            Ok(value) => (0, if path == SIMULATE { "sdk" } else { "" }, String::new(), value),
            Err(error) => (error.code, error.codespace, error.log, Vec::new()),
        };
        Ok(json!({"response": {
            "code": code,
            "log": log,
            "info": "",
            "index": "0",
            "key": null,
            "value": bytes_or_null(&value),
            "proofOps": null,
            "height": height.to_string(),
            "codespace": codespace,
        }}))
    }

    fn broadcast_tx(&mut self, bytes: &[u8], with_verdict: bool) -> Result<Value, Error> {
        let refusal = self.broadcast(bytes).map_err(Error::Internal)?.err().filter(|_| with_verdict);
        let (code, codespace, log) = refusal.map(|error| (error.code, error.codespace, error.log)).unwrap_or_default();
        let hash = if self.faults.bite(Fault::WrongHash) { tx_hash(tx_hash(bytes).as_bytes()) } else { tx_hash(bytes) };
        Ok(json!({"code": code, "data": "", "log": log, "codespace": codespace, "hash": hash}))
    }

    /// The headers of up to twenty blocks, newest first.
    fn blockchain(&self, params: &Params, Horizon { earliest, latest }: Horizon) -> Result<Value, Error> {
        let bound = |name| {
            u64::try_from(params.number(name)?.unwrap_or_default())
                .map_err(|_| Error::Internal("heights must be non-negative".into()))
        };
        let most = match bound("maxHeight")? {
            0 => latest,
            height => height.min(latest),
        };
        let least = bound("minHeight")?.max(earliest).max(most.saturating_sub(19));
        if least > most {
            return Err(Error::Internal(format!("min height {least} can't be greater than max height {most}")));
        }
        let blocks = (least..=most).rev().map(|height| self.block_meta(height));
        Ok(json!({"last_height": latest.to_string(), "block_metas": Value::from_iter(blocks)}))
    }

    fn block_results(&self, height: u64) -> Value {
        let results: Vec<_> = self.block_txs(height).iter().map(render::tx_result).collect();
        json!({
            "height": height.to_string(),
            "txs_results": (!results.is_empty()).then_some(results),
            "finalize_block_events": render::events(&self.block_events(height)),
            "validator_updates": null,
            "consensus_param_updates": null,
            "app_hash": BASE64_STANDARD.encode(self.digest("app", height)),
        })
    }

    fn unconfirmed(&mut self, listed: Option<usize>) -> Value {
        let all = self.mempool_txs();
        let txs = listed.map(|most| all.iter().take(most).map(|tx| BASE64_STANDARD.encode(tx)).collect::<Vec<_>>());
        json!({
            "n_txs": txs.as_ref().map_or(all.len(), Vec::len).to_string(),
            "total": all.len().to_string(),
            "total_bytes": all.iter().map(Vec::len).sum::<usize>().to_string(),
            "txs": txs,
        })
    }
}

pub(super) fn page_size(asked: Option<i64>) -> usize {
    asked.filter(|size| *size > 0).map_or(30, |size| size.min(100) as usize)
}

impl Node {
    pub(super) fn require_index(self) -> Result<(), Error> {
        if self.indexed { Ok(()) } else { Err(Error::Internal("transaction indexing is disabled".into())) }
    }

    fn height(self, params: &Params) -> Result<u64, Error> {
        let (earliest, latest) = (self.horizon.earliest, self.horizon.latest);
        let Some(height) = params.number("height")? else { return Ok(latest) };
        Err(Error::Internal(match u64::try_from(height) {
            Ok(0) | Err(_) => format!("height must be greater than 0, but got {height}"),
            Ok(height) if height > latest => {
                format!("height {height} must be less than or equal to the current blockchain height {latest}")
            }
            Ok(height) if height < earliest => format!("height {height} is not available, lowest height is {earliest}"),
            Ok(height) => return Ok(height),
        }))
    }
}
