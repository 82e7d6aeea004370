//! Blocks and transactions as JSON.
//!
//! There is no consensus, so a block's hashes are only distinct and stable: they prove nothing.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    chain::{blocks::Included, exec::Event, sha256, tx_hash},
    world::World,
};

pub(super) fn tx(tx: &Included) -> Value {
    json!({
        "hash": tx_hash(&tx.bytes),
        "height": tx.height.to_string(),
        "index": tx.index,
        "tx_result": tx_result(tx),
        "tx": BASE64_STANDARD.encode(&tx.bytes),
    })
}

pub(super) fn tx_result(tx: &Included) -> Value {
    json!({
        "code": tx.code,
        "data": bytes_or_null(&tx.data),
        "log": tx.log,
        "info": "",
        "gas_wanted": tx.gas_wanted.to_string(),
        "gas_used": tx.gas_used.to_string(),
        "events": events(&tx.events),
        "codespace": tx.codespace,
    })
}

pub(crate) fn events(events: &[Event]) -> Value {
    let render = |event: &Event| {
        let attributes =
            event.attributes.iter().map(|pair| json!({"key": pair.key, "value": pair.value, "index": true}));
        json!({"type": event.kind, "attributes": Value::from_iter(attributes)})
    };
    events.iter().map(render).collect()
}

pub(super) fn bytes_or_null(bytes: &[u8]) -> Value {
    (!bytes.is_empty()).then(|| BASE64_STANDARD.encode(bytes)).into()
}

impl World<'_> {
    pub(super) fn digest(&self, kind: &str, height: u64) -> [u8; 32] {
        sha256(format!("{}/{kind}/{height}", self.genesis.chain_id))
    }

    pub(super) fn validator(&self) -> String {
        hex::encode_upper(&sha256(self.digest("validator", 0))[..20])
    }

    pub(super) fn whole_block(&self, height: u64) -> Value {
        let txs: Vec<_> = self.block_txs(height).iter().map(|tx| BASE64_STANDARD.encode(&tx.bytes)).collect();
        let before = height - 1;
        json!({
            "block_id": self.block_id(height),
            "block": {
                "header": self.header(height),
                "data": {"txs": txs},
                "evidence": {"evidence": []},
                "last_commit": {"height": before.to_string(), "round": 0, "block_id": self.block_id(before), "signatures": []},
            },
        })
    }

    /// Its size counts only its transactions.
    pub(super) fn block_meta(&self, height: u64) -> Value {
        let txs = self.block_txs(height);
        json!({
            "block_id": self.block_id(height),
            "block_size": txs.iter().map(|tx| tx.bytes.len()).sum::<usize>().to_string(),
            "header": self.header(height),
            "num_txs": txs.len().to_string(),
        })
    }

    pub(super) fn header(&self, height: u64) -> Value {
        let hash = |kind, height| hex::encode_upper(self.digest(kind, height));
        json!({
            "version": {"block": "11"},
            "chain_id": self.genesis.chain_id,
            "height": height.to_string(),
            "time": self.shown_time(height),
            "last_block_id": self.block_id(height - 1),
            "last_commit_hash": hash("commit", height - 1),
            "data_hash": hash("data", height),
            "validators_hash": hash("validators", 0),
            "next_validators_hash": hash("validators", 0),
            "consensus_hash": hash("consensus", 0),
            "app_hash": hash("app", height - 1),
            "last_results_hash": hash("results", height - 1),
            "evidence_hash": hex::encode_upper(sha256("")),
            "proposer_address": self.validator(),
        })
    }

    fn block_id(&self, height: u64) -> Value {
        let hash = |kind| if height == 0 { String::new() } else { hex::encode_upper(self.digest(kind, height)) };
        json!({"hash": hash("block"), "parts": {"total": height.min(1), "hash": hash("parts")}})
    }
}
