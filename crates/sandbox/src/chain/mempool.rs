//! Transactions that wait for a block, and the node's memory of those that it has seen.

use prost::Message;
use purser_protocol::proto::{Any, cosmos::bank::v1beta1::MsgSend, pack};

use super::{
    coins::{self, PWR},
    decode::{Msg, Tx},
    error::Outcome,
    exec::{Exec, Execution, Mode},
    state::State,
    tx_hash,
};
use crate::{Fault, genesis::wallet_key, keys::Key, time::MILLISECOND, world::World};

const MAX_TXS: usize = 5000;
const MAX_TX_BYTES: usize = 1 << 20;

#[derive(Message)]
struct Mempool {
    #[prost(message, repeated, tag = "1")]
    waiting: Vec<Waiting>,
}

#[derive(Message)]
struct Waiting {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
    /// The first block that may hold it, and so any that came after it.
    #[prost(uint64, tag = "2")]
    not_before: u64,
}

impl World<'_> {
    /// The outer error is CometBFT's, the inner one the application's.
    pub(crate) fn broadcast(&mut self, bytes: &[u8]) -> Result<Outcome, String> {
        self.race_signer(bytes);
        let verdict = self.admit(bytes);
        self.note_arrival(bytes, &verdict, false);
        verdict
    }

    /// The key of one of the sandbox's own wallets.
    pub(crate) fn wallet(&self, address: &str) -> Option<Key> {
        Key::from_bytes(&self.store.get(&wallet_key(address))?)
    }

    /// Sends messages as a second client with the same key would, after whatever that key has pending.
    pub(crate) fn send_beside(&mut self, key: &Key, messages: Vec<Any>, pending_blocks: u64) -> Outcome<Vec<u8>> {
        let mut pool = self.mempool();
        let mut exec = self.pending_state(&mut pool);
        let account = exec.state.account(&key.address).unwrap_or_default();
        let gas = 200_000 * (1 + messages.len() as u64);
        let bytes = key.sign(exec.chain_id, &account, messages, gas);
        exec.run(&Tx::decode(&bytes)?, Mode::Admit).outcome?;
        let not_before = if pending_blocks == 0 { 0 } else { pending_blocks.saturating_add(self.head.height + 1) };
        pool.push(Waiting { bytes: bytes.clone(), not_before });
        self.save_mempool(pool);
        self.note_arrival(&bytes, &Ok(Ok(())), true);
        Ok(bytes)
    }

    fn admit(&mut self, bytes: &[u8]) -> Result<Outcome, String> {
        let mut pool = self.mempool();
        let (count, size) = (pool.len(), pool.iter().map(|waiting| waiting.bytes.len()).sum::<usize>());
        if count >= MAX_TXS || self.faults.bite(Fault::MempoolFull) {
            let (count, size) = (count.max(1), size.max(bytes.len()));
            return Err(format!(
                "mempool is full: number of txs {count} (max: {count}), total txs bytes {size} (max: 1073741824)"
            ));
        }
        if bytes.len() > MAX_TX_BYTES {
            return Err(format!("Tx too large. Max size is {MAX_TX_BYTES}, but got {}", bytes.len()));
        }
        let cached = format!("cache/{}", tx_hash(bytes));
        if self.store.load(&cached) == Some(self.restarts()) {
            return Err("tx already exists in cache".into());
        }
        let mut exec = match self.faults.stall {
            Some(stall) if stall.height < self.head.height => self.past_state(stall.height),
            _ => self.pending_state(&mut pool),
        };
        let admitted = Tx::decode(bytes).and_then(|tx| exec.run(&tx, Mode::Admit).outcome.map(|_| tx));
        let tx = match admitted {
            Ok(tx) => tx,
            Err(refusal) => return Ok(Err(refusal)),
        };
        self.store.save(&cached, &self.restarts());
        self.race_cancels(&tx);
        if !self.faults.bite(Fault::EvictedTransaction) {
            let timeout = tx.body.timeout_height;
            let late = timeout > 0 && self.faults.bite(Fault::ExpiresInBlock);
            pool.push(Waiting { bytes: bytes.to_vec(), not_before: if late { timeout.saturating_add(1) } else { 0 } });
        }
        self.save_mempool(pool);
        Ok(Ok(()))
    }

    /// Runs a transaction on the state at `height`. The mempool's fees and sequences count; its messages do not.
    pub(crate) fn simulate(&mut self, bytes: &[u8], height: u64) -> Execution {
        let tx = match Tx::decode(bytes) {
            Ok(tx) => tx,
            Err(error) => return Execution::undecoded(error),
        };
        let execution = if height < self.head.height {
            self.past_state(height).run(&tx, Mode::Simulate)
        } else {
            self.pending_state(&mut self.mempool()).run(&tx, Mode::Simulate)
        };
        if execution.outcome.is_ok() {
            self.raise_prices(&tx);
        }
        execution
    }

    /// The first height at which a block can take something from the mempool; 0 if any can.
    pub(crate) fn mempool_due(&self) -> Option<u64> {
        let first = self.mempool().into_iter().next().filter(|_| !self.mempool_held())?;
        Some(first.not_before)
    }

    pub(super) fn take_ready(&mut self) -> Vec<Vec<u8>> {
        let mut pool = self.mempool();
        if pool.is_empty() || self.mempool_held() {
            return Vec::new();
        }
        self.pending_state(&mut pool);
        let ready = pool.iter().take_while(|waiting| waiting.not_before <= self.head.height + 1).count();
        let taken = pool.drain(..ready).map(|waiting| waiting.bytes).collect();
        self.save_mempool(pool);
        taken
    }

    pub(crate) fn mempool_txs(&self) -> Vec<Vec<u8>> {
        let mut pool = self.mempool();
        self.pending_state(&mut pool);
        pool.into_iter().map(|waiting| waiting.bytes).collect()
    }

    pub(crate) fn evict_mempool(&mut self) {
        self.save_mempool(Vec::new());
    }

    pub(crate) fn restart_node(&mut self) {
        self.evict_mempool();
        self.store.save("restarts", &(self.restarts() + 1));
    }

    pub(crate) fn hold_mempool(&mut self, held: bool) {
        self.store.set("mempool-held", held.then(Vec::new));
    }

    pub(super) fn uncache(&mut self, hash: &str) {
        self.store.set(&format!("cache/{hash}"), None);
    }

    /// The latest state after the pool's fees and sequences. Drops from the pool what can no longer land.
    fn pending_state(&self, pool: &mut Vec<Waiting>) -> Exec<'_> {
        let mut exec = Exec::new(self.state(), &self.genesis.chain_id, self.head.height, self.head.time);
        pool.retain(|waiting| Tx::decode(&waiting.bytes).is_ok_and(|tx| exec.run(&tx, Mode::Recheck).outcome.is_ok()));
        exec
    }

    fn past_state(&self, height: u64) -> Exec<'_> {
        Exec::new(State::at(self.store, height), &self.genesis.chain_id, height, self.block_time(height))
    }

    /// The other client sends one upwr to itself, so that only a fee and the sequence are spent.
    fn race_signer(&mut self, bytes: &[u8]) {
        let signer = Tx::decode(bytes).ok().and_then(|tx| tx.signers().into_iter().next());
        let Some(signer) = signer.filter(|signer| self.store.get(&wallet_key(signer)).is_some()) else { return };
        for (fault, pending_blocks) in [(Fault::OtherClientCommitted, 0), (Fault::OtherClientPending, 3)] {
            if self.faults.bite(fault)
                && let Some(key) = self.wallet(&signer)
            {
                let amount = vec![coins::coin(PWR, &1.into())];
                let message = pack(&MsgSend { from_address: signer.clone(), to_address: signer.clone(), amount });
                if self.send_beside(&key, vec![message], pending_blocks).is_ok() && pending_blocks == 0 {
                    self.next_block(self.now.max(self.head.time + MILLISECOND));
                }
            }
        }
    }

    fn race_cancels(&mut self, tx: &Tx) {
        for message in &tx.messages {
            if let Msg::Cancel(cancel) = message
                && self.faults.bite(Fault::AcknowledgeDuringCancel)
            {
                cancel.lease_uuids.iter().for_each(|uuid| self.acknowledge_early(uuid));
            }
        }
    }

    fn raise_prices(&mut self, tx: &Tx) {
        for message in &tx.messages {
            if let Msg::Create(create) = message
                && let Some(mut sku) = create.items.first().and_then(|item| self.state().sku(&item.sku_uuid))
                && let Some(price) = &mut sku.base_price
                && self.faults.bite(Fault::PriceChange)
            {
                price.amount = (coins::amount_of(price) * 2u8).to_string();
                self.decree(|exec| exec.state.put_sku(&sku));
            }
        }
    }

    fn restarts(&self) -> u64 {
        self.store.load("restarts").unwrap_or_default()
    }

    /// A stalled node has lost touch with the validators, so what it admits reaches no block either.
    fn mempool_held(&self) -> bool {
        self.faults.stall.is_some() || self.store.get("mempool-held").is_some()
    }

    fn mempool(&self) -> Vec<Waiting> {
        let pool = self.store.get("mempool").and_then(|bytes| self.store.decode::<Mempool>("mempool", &bytes));
        pool.unwrap_or_default().waiting
    }

    fn save_mempool(&mut self, waiting: Vec<Waiting>) {
        self.store.set("mempool", (!waiting.is_empty()).then(|| Mempool { waiting }.encode_to_vec()));
    }
}
