//! What really happened, for a test to judge a client by. No fault touches this view.

use std::str::FromStr;

use prost::Message;
use purser_protocol::{
    Address, Amount, Coin, LeaseUuid, ProviderUuid, SkuUuid, TxHash,
    chain::LeaseState,
    proto::{self, Any, billing},
};

use crate::{
    DataLoss, DataState, Ending, Sandbox, SandboxError, StartRecord, Volume,
    chain::{
        billing::Of,
        decode::{Msg, Tx},
        error::Outcome,
        sha256, tx_hash,
    },
    store::Span,
    world::World,
};

/// Every lease, and every transaction that a client sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ledger {
    /// The latest block.
    pub height: u64,
    /// Oldest first.
    pub leases: Vec<LeaseRecord>,
    /// In the order of their first arrival. The providers' and the faucet's own are left out.
    pub transactions: Vec<TxRecord>,
    /// How many requests [`Fault::LateDelivery`](crate::Fault::LateDelivery) has yet to deliver.
    pub late_requests: usize,
}

/// A lease as the chain and its provider have it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeaseRecord {
    /// Its id.
    pub uuid: LeaseUuid,
    /// Who pays.
    pub tenant: Address,
    /// Who is paid.
    pub provider: ProviderUuid,
    /// Its state on the chain.
    pub state: LeaseState,
    /// Why it was rejected or closed; empty otherwise.
    pub reason: String,
    /// What it rents.
    pub items: Vec<ItemRecord>,
    /// The hash that it was created with.
    pub meta_hash: Vec<u8>,
    /// The manifest that was uploaded for it.
    pub uploaded: Option<Vec<u8>>,
    /// The manifest that the provider's next sweep would start.
    pub stored: Option<Vec<u8>>,
    /// The manifest that its containers run, if any do.
    pub running: Option<Vec<u8>>,
    /// Whether the provider calls it `ready`.
    pub ready: bool,
    /// How often it has failed.
    pub fail_count: u32,
    /// The custom domains that its containers answer for.
    pub routed_domains: Vec<String>,
    /// Every attempt to start its containers, oldest first.
    pub starts: Vec<StartRecord>,
    /// Every volume that it has had on a size with disk.
    pub volumes: Vec<Volume>,
    /// Where its data is now.
    pub data: DataState,
    /// Each time that it lost data, oldest first. An ending after which the data is retained is no loss.
    pub losses: Vec<DataLoss>,
    /// Who or what ended it.
    pub ending: Option<Ending>,
    /// The lease whose data it took over.
    pub restored_from: Option<LeaseUuid>,
}

impl LeaseRecord {
    /// Whether it is pending or active.
    pub fn is_open(&self) -> bool {
        matches!(self.state, LeaseState::Pending | LeaseState::Active)
    }

    /// Whether it is open and its containers run, whatever its provider says.
    pub fn is_alive(&self) -> bool {
        self.is_open() && self.running.is_some()
    }

    /// Whether it has data in its volumes now.
    pub fn holds_data(&self) -> bool {
        self.data == DataState::Held
    }
}

/// One line of a lease.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ItemRecord {
    /// The SKU.
    pub sku: SkuUuid,
    /// How many.
    pub quantity: u64,
    /// The price of one for a second.
    pub locked_price: Coin,
    /// Its service; empty for none.
    pub service_name: String,
    /// Its domain; empty for none.
    pub custom_domain: String,
}

/// A well-formed transaction that reached the node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TxRecord {
    /// The hash of its bytes.
    pub hash: TxHash,
    /// Its first signer.
    pub signer: Address,
    /// The sequence that it was signed with.
    pub sequence: u64,
    /// Its memo.
    pub memo: String,
    /// The last block that may hold it; 0 for any.
    pub timeout_height: u64,
    /// Its messages.
    pub messages: Vec<Any>,
    /// The fee that it offers.
    pub fee: Vec<Coin>,
    /// Whether that fee was taken.
    pub fee_paid: bool,
    /// The credit that it bought; none unless it is committed.
    pub credit_bought: Vec<Coin>,
    /// The leases that it created; none unless it is committed.
    pub leases_created: Vec<LeaseUuid>,
    /// How often these bytes arrived.
    pub arrivals: u32,
    /// Whether [`Sandbox::send_as_other_client`] sent it, or a fault that acts as another client.
    pub from_other_client: bool,
    /// What became of it.
    pub status: TxStatus,
}

/// What became of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TxStatus {
    /// It was never admitted, most recently for this reason.
    Refused(String),
    /// It is in the mempool.
    Pending,
    /// It was admitted, and left the mempool without reaching a block.
    Dropped,
    /// A block holds it, and its messages took effect.
    Committed,
    /// A block holds it, where it failed with this log.
    Failed(String),
}

#[derive(Message)]
struct Arrival {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
    #[prost(uint32, tag = "2")]
    count: u32,
    #[prost(bool, tag = "3")]
    admitted: bool,
    #[prost(string, tag = "4")]
    refusal: String,
    #[prost(bool, tag = "5")]
    from_other_client: bool,
    #[prost(uint64, tag = "6")]
    number: u64,
}

impl Sandbox {
    /// The ledger as of now.
    pub fn ledger(&self) -> Result<Ledger, SandboxError> {
        self.with(|world| {
            let pending = world.mempool_txs();
            let arrivals = world.store.scan(Span::prefix("arrival/"));
            let mut arrivals: Vec<Arrival> =
                arrivals.filter_map(|(key, bytes)| world.store.decode(&key, &bytes)).collect();
            arrivals.sort_by_key(|arrival| arrival.number);
            let state = world.state();
            let leases = state.leases(Of::All, billing::LeaseState::Unspecified);
            Ledger {
                height: world.head.height,
                leases: leases.filter_map(|lease| world.lease_record(lease)).collect(),
                transactions: arrivals.into_iter().filter_map(|arrival| world.tx_record(arrival, &pending)).collect(),
                late_requests: world.late_requests(),
            }
        })
    }

    /// What a wallet holds of one denom.
    pub fn balance(&self, address: &Address, denom: &str) -> Result<Amount, SandboxError> {
        self.with(|world| parsed(&world.state().balance(address.as_str(), denom).to_string()).unwrap_or(Amount::ZERO))
    }

    /// A tenant's credit in one denom, before reservations and unsettled charges.
    pub fn credit(&self, tenant: &Address, denom: &str) -> Result<Amount, SandboxError> {
        self.with(|world| parsed(&world.state().credit(tenant.as_str()).get(denom).to_string()).unwrap_or(Amount::ZERO))
    }
}

impl World<'_> {
    pub(crate) fn note_arrival(&mut self, bytes: &[u8], verdict: &Result<Outcome, String>, from_other_client: bool) {
        if Tx::decode(bytes).is_err() {
            return;
        }
        let key = format!("arrival/{}", tx_hash(bytes));
        let known = self.store.get(&key).and_then(|stored| self.store.decode(&key, &stored));
        let mut arrival = known.unwrap_or_else(|| {
            let number = self.store.load::<u64>("arrivals").unwrap_or_default();
            self.store.save("arrivals", &(number + 1));
            Arrival { bytes: bytes.to_vec(), from_other_client, number, ..Default::default() }
        });
        arrival.count = arrival.count.saturating_add(1);
        match verdict {
            Ok(Ok(())) => arrival.admitted = true,
            Ok(Err(error)) => arrival.refusal.clone_from(&error.log),
            Err(error) => arrival.refusal.clone_from(error),
        }
        self.store.set(&key, Some(arrival.encode_to_vec()));
    }

    fn lease_record(&self, lease: billing::Lease) -> Option<LeaseRecord> {
        let workload = self.workload(&lease.uuid);
        let bytes = |id: &Option<_>| id.as_ref().map(|id| self.manifest_bytes(id));
        let state = match lease.state() {
            billing::LeaseState::Pending => LeaseState::Pending,
            billing::LeaseState::Active => LeaseState::Active,
            billing::LeaseState::Closed => LeaseState::Closed,
            billing::LeaseState::Rejected => LeaseState::Rejected,
            billing::LeaseState::Expired => LeaseState::Expired,
            billing::LeaseState::Unspecified => return None,
        };
        let history = self.history(&lease.uuid);
        let data = match history.restored_into {
            Some(target) => DataState::RestoredInto(target),
            None if workload.retained_until.is_some() => DataState::Retained,
            None if self.holds_data(&lease, &workload) => DataState::Held,
            None if history.losses.is_empty() => DataState::None,
            None => DataState::Destroyed,
        };
        let routed_domains = self.routed_domains(&lease, &workload);
        let item = |item: billing::LeaseItem| {
            Some(ItemRecord {
                sku: parsed(&item.sku_uuid)?,
                quantity: item.quantity,
                locked_price: coin(&item.locked_price?)?,
                service_name: item.service_name,
                custom_domain: item.custom_domain,
            })
        };
        Some(LeaseRecord {
            uuid: parsed(&lease.uuid)?,
            tenant: parsed(&lease.tenant)?,
            provider: parsed(&lease.provider_uuid)?,
            state,
            reason: lease.rejection_reason + &lease.closure_reason,
            items: lease.items.into_iter().filter_map(item).collect(),
            meta_hash: lease.meta_hash,
            uploaded: bytes(&workload.uploaded),
            stored: bytes(&workload.stored),
            running: bytes(&workload.running),
            ready: workload.is_ready(),
            fail_count: workload.fail_count,
            routed_domains,
            starts: history.starts,
            volumes: history.volumes.into_iter().collect(),
            data,
            losses: history.losses,
            ending: history.ending,
            restored_from: history.restored_from,
        })
    }

    fn tx_record(&self, arrival: Arrival, pending: &[Vec<u8>]) -> Option<TxRecord> {
        let (tx, included) = (Tx::decode(&arrival.bytes).ok()?, self.find_tx(&tx_hash(&arrival.bytes)));
        let status = match &included {
            Some(included) if included.code == 0 => TxStatus::Committed,
            Some(included) => TxStatus::Failed(included.log.clone()),
            None if pending.contains(&arrival.bytes) => TxStatus::Pending,
            None if arrival.admitted => TxStatus::Dropped,
            None => TxStatus::Refused(arrival.refusal),
        };
        let events = included.map(|included| included.events).unwrap_or_default();
        let bought = tx.messages.iter().filter_map(|message| match message {
            Msg::Fund(fund) if status == TxStatus::Committed => coin(fund.amount.as_ref()?),
            _ => None,
        });
        let created = events.iter().filter(|event| event.kind == "lease_created");
        Some(TxRecord {
            hash: sha256(&arrival.bytes).into(),
            signer: parsed(tx.signers().first()?)?,
            sequence: tx.auth.signer_infos.first()?.sequence,
            fee: tx.fee.amount.iter().filter_map(coin).collect(),
            fee_paid: events.iter().any(|event| event.get("fee").is_some()),
            credit_bought: bought.collect(),
            leases_created: created.filter_map(|event| parsed(event.get("lease_uuid")?)).collect(),
            memo: tx.body.memo,
            timeout_height: tx.body.timeout_height,
            messages: tx.body.messages,
            arrivals: arrival.count,
            from_other_client: arrival.from_other_client,
            status,
        })
    }
}

fn parsed<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn coin(coin: &proto::Coin) -> Option<Coin> {
    Some(Coin::new(parsed::<Amount>(&coin.amount)?, coin.denom.as_str()))
}
