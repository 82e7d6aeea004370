//! What a new sandbox starts with.

use purser_protocol::proto::{
    billing::Params,
    sku::{Provider, Sku, Unit},
};
use serde::{Deserialize, Serialize};

use crate::{
    CHAIN_ID_PREFIX, Fred, MFX, PWR,
    chain::{
        billing::PARAMS,
        blocks::Head,
        coins::{Coins, coin},
        exec::Exec,
        state::State,
    },
    fred::Offer,
    keys::{HOUSE, Key},
    store::Store,
    time::Nanos,
};

pub(crate) const TOKEN: u64 = 1_000_000;

/// The empty blocks that a new chain already has, so that a node has some to lag behind or to prune.
const PAST_BLOCKS: Nanos = 100;

/// Provider, name, unit, price, denom and whether it has disk.
const CATALOG: [(Fred, &str, Unit, u64, &str, bool); 8] = [
    (Fred::First, "docker-nano", Unit::PerHour, 3600, PWR, false),
    (Fred::First, "docker-small", Unit::PerHour, 36_000, PWR, true),
    (Fred::First, "docker-medium", Unit::PerHour, 108_000, PWR, true),
    (Fred::First, "docker-large", Unit::PerDay, 5_184_000, PWR, true),
    (Fred::Second, "docker-medium", Unit::PerHour, 72_000, PWR, true),
    (Fred::Second, "vault-small", Unit::PerHour, 36_000, MFX, true),
    (Fred::Second, "vault-large", Unit::PerDay, 4_320_000, MFX, true),
    (Fred::Second, "storage-10g", Unit::PerDay, 86_400, PWR, true),
];

/// The name of each size that every sandbox starts with, and whether it has disk. Both providers offer one of them.
pub fn built_in_sizes() -> impl Iterator<Item = (&'static str, bool)> {
    CATALOG.into_iter().map(|(_, name, _, _, _, has_disk)| (name, has_disk))
}

/// The facts about a sandbox that never change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Genesis {
    pub(crate) chain_id: String,
    pub(crate) born: Nanos,
    /// Of the funded wallet's recovery phrase.
    pub(crate) entropy: [u8; 32],
    pub(crate) address: String,
    pub(crate) providers: [String; 2],
}

impl Genesis {
    pub(crate) const KEY: &str = "genesis";

    /// Fills an empty store.
    pub(crate) fn create(
        store: &mut dyn Store,
        id: u32,
        entropy: [u8; 32],
        wallet: &Key,
        now: Nanos,
        interval: Nanos,
    ) -> Self {
        let chain_id = format!("{CHAIN_ID_PREFIX}{id:08x}");
        let head = Head { height: 1, time: (now - PAST_BLOCKS * interval).max(0), interval };
        let mut exec = Exec::new(State::latest(store), &chain_id, head.height, head.time);
        let params = Params {
            max_leases_per_tenant: 100,
            max_pending_leases_per_tenant: 10,
            max_items_per_lease: 20,
            min_lease_duration: 3600,
            pending_timeout: 1800,
            allowed_list: Vec::new(),
            reserved_domain_suffixes: Fred::BOTH.map(|fred| format!(".{}", fred.domain())).into(),
        };
        exec.state.put(PARAMS.to_owned(), &params);

        let tokens = |pwr: u64, mfx: u64| Coins::one(PWR, pwr * TOKEN).plus(&Coins::one(MFX, mfx * TOKEN));
        HOUSE.iter().for_each(|key| exec.state.deposit(&key.address, &tokens(1_000_000_000, 1_000_000_000)));
        exec.state.endow(&wallet.address, &tokens(10_000, 1000), &tokens(100, 100));

        let providers = Fred::BOTH.map(|fred| {
            let address = HOUSE[fred as usize].address.clone();
            let provider = Provider {
                uuid: exec.mint_uuid("providers"),
                payout_address: address.clone(),
                address,
                active: true,
                api_url: fred.path().to_owned(),
                ..Default::default()
            };
            exec.state.put_provider(&provider);
            provider.uuid
        });
        let offers = CATALOG.map(|(fred, name, unit, price, denom, disk)| {
            let sku = Sku {
                uuid: exec.mint_uuid("skus"),
                provider_uuid: providers[fred as usize].clone(),
                name: name.to_owned(),
                unit: unit.into(),
                base_price: Some(coin(denom, &price.into())),
                active: true,
                ..Default::default()
            };
            exec.state.put_sku(&sku);
            (sku.uuid, Offer { disk, billing_only: false })
        });

        let changes = exec.state.changes;
        State::commit(store, changes, None);
        offers.iter().for_each(|(sku, offer)| store.save(&Offer::key(sku), offer));
        head.save_pace(store);
        store.save(Head::KEY, &head);
        store.set(&wallet_key(&wallet.address), Some(wallet.to_bytes()));
        let genesis = Self { chain_id, born: now, entropy, address: wallet.address.clone(), providers };
        store.save(Self::KEY, &genesis);
        store.set(&genesis.mark(), Some(Vec::new()));
        genesis
    }

    /// A key that only this chain's store has, by which a handle notices a reset.
    pub(crate) fn mark(&self) -> String {
        format!("chain/{}", self.chain_id)
    }
}

/// Where the secret of one of the sandbox's own wallets is kept.
pub(crate) fn wallet_key(address: &str) -> String {
    format!("wallet/{address}")
}

impl State<'_> {
    /// Adds to a wallet and to its credit. Either account is opened only if it gets something.
    pub(crate) fn endow(&mut self, address: &str, balances: &Coins, credit: &Coins) {
        if !balances.is_empty() {
            self.deposit(address, balances);
        }
        if !credit.is_empty() {
            let credit_address = self.open_credit_account(address);
            self.deposit(&credit_address, credit);
        }
    }
}
