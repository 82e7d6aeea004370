//! The whole sandbox during one request, and the passing of time before it.

use prost::Message;
use purser_protocol::proto::Any;

use crate::{
    Options,
    chain::{blocks::Head, exec::Exec},
    fault::Faults,
    fred::Limits,
    genesis::Genesis,
    keys::HOUSE,
    store::{Span, Store},
    time::{MILLISECOND, Nanos},
};

pub(crate) struct World<'a> {
    pub(crate) store: &'a mut (dyn Store + 'static),
    pub(crate) genesis: &'a Genesis,
    pub(crate) options: &'a Options,
    pub(crate) faults: &'a mut Faults,
    pub(crate) limits: &'a mut Limits,
    pub(crate) head: Head,
    /// The moment being acted out. It trails `present` while the world catches up.
    pub(crate) now: Nanos,
    pub(crate) present: Nanos,
}

/// A message that a provider or the faucet sends in the next block.
#[derive(Message)]
pub(crate) struct Order {
    /// An index into [`HOUSE`].
    #[prost(uint32, tag = "1")]
    signer: u32,
    #[prost(message, optional, tag = "2")]
    message: Option<Any>,
}

#[derive(Message)]
struct Orders {
    #[prost(message, repeated, tag = "1")]
    orders: Vec<Order>,
}

impl Order {
    pub(crate) fn into_tx(self, exec: &Exec<'_>) -> Vec<u8> {
        let key = &HOUSE[self.signer as usize % HOUSE.len()];
        let account = exec.state.account(&key.address).unwrap_or_default();
        key.sign(exec.chain_id, &account, self.message.into_iter().collect(), 10_000_000)
    }
}

impl World<'_> {
    /// Brings the world to the present, does `work`, and lets whatever follows at once from it happen.
    pub(crate) fn act<T>(mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let stored = self.head;
        self.catch_up();
        if self.head.interval != self.options.interval() {
            self.head.interval = self.options.interval();
            self.head.save_pace(self.store);
        }
        let value = work(&mut self);
        self.catch_up();
        if self.head != stored {
            self.store.save(Head::KEY, &self.head);
        }
        value
    }

    /// Acts out, in order, the blocks and timers that change something. The time between them costs nothing.
    pub(crate) fn catch_up(&mut self) {
        loop {
            let timer = self.next_timer().filter(|(time, _)| *time <= self.present);
            let limit = timer.as_ref().map_or(self.present, |(time, _)| self.now.max(*time));
            if let Some((height, time)) = self.next_busy_block().filter(|(_, time)| *time <= limit) {
                self.skip_to(height - 1);
                self.now = self.now.max(time);
                self.next_block(time.max(self.head.time + MILLISECOND));
                continue;
            }
            self.now = limit;
            self.skip_to(self.head.height_at(limit));
            let Some((time, name)) = timer else { return };
            self.store.set(&timer_key(time, &name), None);
            self.timer_rang(&name);
        }
    }

    fn next_busy_block(&self) -> Option<(u64, Nanos)> {
        let next = self.head.height + 1;
        let sent = self.store.get("orders").map(|_| 0).or_else(|| self.mempool_due());
        if sent == Some(0) && self.options.block_time.is_none() {
            return Some((next, self.now));
        }
        let expiry = self.state().next_expiry().map(|(_, deadline)| self.head.height_at(deadline) + 1);
        sent.into_iter()
            .chain(expiry)
            .min()
            .map(|height| height.max(next))
            .map(|height| (height, self.head.time_of(height)))
    }

    fn skip_to(&mut self, height: u64) {
        self.head = Head { height, time: self.head.time_of(height), ..self.head };
    }

    pub(crate) fn set_timer(&mut self, time: Nanos, name: &str) {
        self.store.set(&timer_key(time, name), Some(Vec::new()));
    }

    fn next_timer(&self) -> Option<(Nanos, String)> {
        let (key, _) = self.store.first(&Span::prefix("timer/"))?;
        let (time, name) = key.strip_prefix("timer/")?.split_once('/')?;
        Some((time.parse().ok()?, name.to_owned()))
    }

    /// The first moment after `time` at which something happens that recurs from the sandbox's creation.
    pub(crate) fn tick_after(&self, time: Nanos, period: Nanos) -> Nanos {
        time + period - (time - self.genesis.born).rem_euclid(period)
    }

    pub(crate) fn order(&mut self, signer: usize, message: Any) {
        let mut orders = self.take_orders();
        orders.push(Order { signer: signer as u32, message: Some(message) });
        self.store.set("orders", Some(Orders { orders }.encode_to_vec()));
    }

    pub(crate) fn take_orders(&mut self) -> Vec<Order> {
        let Some(bytes) = self.store.get("orders") else { return Vec::new() };
        self.store.set("orders", None);
        self.store.decode::<Orders>("orders", &bytes).unwrap_or_default().orders
    }
}

fn timer_key(time: Nanos, name: &str) -> String {
    format!("timer/{time:020}/{name}")
}
