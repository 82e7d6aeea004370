//! Blocks. An empty one is never stored: its time follows from the last pace that was set before it.

use prost::Message;
use purser_protocol::{
    TxHash,
    proto::{billing::LeaseState, cosmos::base::abci::v1beta1::TxMsgData},
};
use serde::{Deserialize, Serialize};

use super::{
    decode::Tx,
    exec::{Event, Exec, Execution, Mode},
    state::State,
    tx_hash,
};
use crate::{
    store::{Span, Store},
    time::{MILLISECOND, Nanos},
    world::World,
};

/// A block, and the pace of the empty ones after it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) height: u64,
    pub(crate) time: Nanos,
    pub(crate) interval: Nanos,
}

impl Head {
    pub(crate) const KEY: &str = "head";

    pub(crate) fn time_of(self, height: u64) -> Nanos {
        let blocks = Nanos::try_from(height.saturating_sub(self.height)).unwrap_or(Nanos::MAX);
        self.time.saturating_add(blocks.saturating_mul(self.interval))
    }

    /// The last block that is due at `time`.
    pub(crate) fn height_at(self, time: Nanos) -> u64 {
        self.height + (time - self.time).max(0).checked_div(self.interval).unwrap_or_default() as u64
    }

    pub(crate) fn save_pace(self, store: &mut dyn Store) {
        store.save(&format!("pace/{:020}", self.height), &self);
    }
}

/// A transaction that reached a block.
#[derive(Message)]
pub(crate) struct Included {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) bytes: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(crate) height: u64,
    #[prost(uint32, tag = "3")]
    pub(crate) index: u32,
    #[prost(uint32, tag = "4")]
    pub(crate) code: u32,
    #[prost(string, tag = "5")]
    pub(crate) codespace: String,
    #[prost(string, tag = "6")]
    pub(crate) log: String,
    #[prost(bytes = "vec", tag = "7")]
    pub(crate) data: Vec<u8>,
    #[prost(uint64, tag = "8")]
    pub(crate) gas_wanted: u64,
    #[prost(uint64, tag = "9")]
    pub(crate) gas_used: u64,
    #[prost(message, repeated, tag = "10")]
    pub(crate) events: Vec<Event>,
}

#[derive(Message)]
struct BlockEvents {
    #[prost(message, repeated, tag = "1")]
    events: Vec<Event>,
}

/// What the search index covers: addresses and ids, which are what a search narrows by.
pub(crate) fn is_indexed(key: &str) -> bool {
    matches!(key, "sender" | "recipient" | "spender" | "receiver" | "tenant" | "grantee" | "lease_uuid")
}

impl World<'_> {
    pub(crate) fn state(&self) -> State<'_> {
        State::latest(self.store)
    }

    pub(crate) fn block_time(&self, height: u64) -> Nanos {
        let before = Span::prefix("pace/").reversed(true).from(format!("pace/{height:020}"));
        let pace = self.store.first(&before).and_then(|(key, bytes)| self.store.parse::<Head>(&key, &bytes));
        pace.unwrap_or_default().time_of(height)
    }

    /// Transactions in the chain's order, from those whose position starts with `prefix`.
    pub(crate) fn included(&self, prefix: &str) -> impl Iterator<Item = Included> + use<'_> {
        let store: &dyn Store = self.store;
        store.scan(Span::prefix(&format!("tx/{prefix}"))).filter_map(move |(key, bytes)| store.decode(&key, &bytes))
    }

    pub(crate) fn block_txs(&self, height: u64) -> Vec<Included> {
        self.included(&format!("{height:020}/")).collect()
    }

    pub(crate) fn block_events(&self, height: u64) -> Vec<Event> {
        let key = format!("events/{height:020}");
        self.store.get(&key).and_then(|bytes| self.store.decode::<BlockEvents>(&key, &bytes)).unwrap_or_default().events
    }

    pub(crate) fn find_tx(&self, hash: &str) -> Option<Included> {
        self.included(&self.store.load::<String>(&format!("hash/{hash}"))?).next()
    }

    pub(crate) fn txs_mentioning(&self, value: &str) -> Vec<Included> {
        let prefix = format!("mention/{value}/");
        self.store
            .scan(Span::prefix(&prefix))
            .filter_map(|(key, _)| self.included(&key[prefix.len()..]).next())
            .collect()
    }

    /// Makes a block now, out of turn, in which `work` acts with the chain's authority.
    pub(crate) fn decree<T>(&mut self, work: impl FnOnce(&mut Exec<'_>) -> T) -> T {
        self.block(self.now.max(self.head.time + MILLISECOND), Vec::new(), work)
    }

    /// Expires a lease now, unless its provider's verdict comes first in the same block.
    pub(crate) fn expire_early(&mut self, uuid: &str) {
        self.decree(|exec| {
            if let Some(lease) = exec.state.lease(uuid).filter(|lease| lease.state() == LeaseState::Pending) {
                exec.expire(&lease);
            }
        });
    }

    /// Makes the next block from the providers' transactions and what is ready in the mempool.
    pub(crate) fn next_block(&mut self, time: Nanos) {
        let ready = self.take_ready();
        self.block(time, ready, |_| ());
    }

    fn block<T>(&mut self, time: Nanos, admitted: Vec<Vec<u8>>, work: impl FnOnce(&mut Exec<'_>) -> T) -> T {
        let (height, orders) = (self.head.height + 1, self.take_orders());
        let mut exec = Exec::new(State::latest(self.store), &self.genesis.chain_id, height, time);
        let mut included = Vec::new();
        for order in orders {
            let bytes = order.into_tx(&exec);
            included.push(deliver(&mut exec, bytes, included.len()));
        }
        for bytes in admitted {
            included.push(deliver(&mut exec, bytes, included.len()));
        }
        let value = work(&mut exec);
        exec.expire_overdue();
        let (changes, events) = (exec.state.changes, exec.events);

        State::commit(self.store, changes, Some(height));
        self.head = Head { height, time, ..self.head };
        self.head.save_pace(self.store);
        included.iter().for_each(|tx| self.record(tx));
        for tx in &included {
            tx.events.iter().for_each(|event| self.notice(event, Some(TxHash::of(&tx.bytes))));
        }
        events.iter().for_each(|event| self.notice(event, None));
        if !events.is_empty() {
            self.store.set(&format!("events/{height:020}"), Some(BlockEvents { events }.encode_to_vec()));
        }
        value
    }

    fn record(&mut self, tx: &Included) {
        let (hash, position) = (tx_hash(&tx.bytes), format!("{:020}/{:06}", tx.height, tx.index));
        self.store.set(&format!("tx/{position}"), Some(tx.encode_to_vec()));
        self.store.save(&format!("hash/{hash}"), &position);
        let attributes = tx.events.iter().flat_map(|event| &event.attributes);
        let mentioned: std::collections::BTreeSet<_> =
            attributes.filter(|attribute| is_indexed(&attribute.key)).map(|attribute| &attribute.value).collect();
        for value in mentioned {
            self.store.set(&format!("mention/{value}/{position}"), Some(Vec::new()));
        }
        if tx.code != 0 {
            self.uncache(&hash);
        }
    }
}

fn deliver(exec: &mut Exec<'_>, bytes: Vec<u8>, index: usize) -> Included {
    let Execution { outcome, gas_wanted, gas_used, events } =
        Tx::decode(&bytes).map_or_else(Execution::undecoded, |tx| exec.run(&tx, Mode::Deliver));
    let tx = Included {
        bytes,
        height: exec.height,
        index: index as u32,
        gas_wanted,
        gas_used,
        events,
        ..Default::default()
    };
    match outcome {
        Ok(msg_responses) => Included { data: TxMsgData { msg_responses, ..Default::default() }.encode_to_vec(), ..tx },
        Err(error) => Included { code: error.code, codespace: error.codespace.to_owned(), log: error.log, ..tx },
    }
}
