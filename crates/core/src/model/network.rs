//! Which chain to use, what to pay it for gas, and what is known of its sizes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
};

use purser_protocol::{Decimal, GasPrice, SkuUuid, chain::Sku};
use url::Url;

use super::denoms::{DenomMap, MFX, PWR};

const MAINNET: &str = "manifest-ledger-mainnet";
const TESTNET: &str = "manifest-ledger-testnet";

/// A chain and the settings for transacting on it. Start from a preset or [`Network::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Network {
    /// The chain's id. Nothing is signed unless the node reports the same.
    pub chain_id: String,
    /// A node's CometBFT JSON-RPC address.
    pub rpc_url: Url,
    /// Its faucet, if it has one.
    pub faucet_url: Option<Url>,
    /// Whether its tokens are real money.
    pub is_mainnet: bool,
    /// What its addresses start with.
    pub address_prefix: String,
    /// The first of these that the wallet can afford pays the fee. If there are none, the node is asked.
    pub gas_prices: Vec<GasPrice>,
    /// The gas limit is the simulated gas times this, which is at least 1.
    pub gas_multiplier: Decimal,
    /// A transaction that needs more gas is refused, since a node can inflate a simulation.
    pub max_gas: Option<u64>,
    /// How amounts are shown.
    pub denoms: DenomMap,
    /// Whether a size has disk, by its name or its SKU's id.
    pub(crate) disks: BTreeMap<String, bool>,
    /// What the journal and the containers have told a client since.
    pub(crate) seen_without_disk: Arc<Mutex<BTreeSet<SkuUuid>>>,
}

impl Network {
    /// Any chain. With the id of a public network it gets that one's gas prices, denom names and faucet.
    pub fn new(chain_id: impl Into<String>, rpc_url: Url) -> Self {
        let chain_id = chain_id.into();
        let is_public = [MAINNET, TESTNET].contains(&chain_id.as_str());
        let prices = [GasPrice::new(Decimal::hundredths(105), MFX), GasPrice::new(Decimal::hundredths(40), PWR)];
        let mut disks = BTreeMap::new();
        if chain_id == MAINNET {
            disks.insert("docker-nano".to_owned(), true);
        }
        Self {
            disks,
            seen_without_disk: Arc::default(),
            rpc_url,
            faucet_url: (chain_id == TESTNET).then(|| fixed("https://faucet.testnet.manifest.network")),
            is_mainnet: chain_id == MAINNET,
            address_prefix: "manifest".to_owned(),
            gas_prices: if is_public { prices.into() } else { Vec::new() },
            gas_multiplier: Decimal::hundredths(150),
            max_gas: Some(50_000_000),
            denoms: if is_public { DenomMap::manifest() } else { DenomMap::default() },
            chain_id,
        }
    }

    /// The public network on which tokens are real money.
    pub fn mainnet() -> Self {
        Self::new(MAINNET, fixed("https://nodes.manifest.network/manifest/rpc"))
    }

    /// The public test network.
    pub fn testnet() -> Self {
        Self::new(TESTNET, fixed("https://nodes.liftedinit.tech/manifest/testnet/rpc"))
    }

    /// States whether a size, given by its name or its SKU's id, has disk. The chain does not say.
    ///
    /// This replaces what was known of that size. Mainnet's `docker-nano` is known to have disk.
    pub fn with_disk(mut self, size: &str, has_disk: bool) -> Self {
        let size = size.trim();
        let key = size.parse::<SkuUuid>().map_or_else(|_| size.to_owned(), |uuid| uuid.to_string());
        self.disks.insert(key, has_disk);
        self
    }

    /// Whether data on this size outlasts a restart, if that is known. What was stated for its id wins over its name.
    pub fn has_disk(&self, sku: &Sku) -> Option<bool> {
        let stated = self.disks.get(&sku.sku_uuid.to_string()).or_else(|| self.disks.get(&sku.name)).copied();
        let seen_without_disk = self.seen_without_disk.lock().unwrap_or_else(PoisonError::into_inner);
        stated.or(seen_without_disk.contains(&sku.sku_uuid).then_some(false))
    }

    /// Takes sizes on which a container has found its volume to be only memory.
    pub(crate) fn learn_of_no_disk(&self, sizes: &BTreeSet<SkuUuid>) {
        self.seen_without_disk.lock().unwrap_or_else(PoisonError::into_inner).extend(sizes);
    }

    /// The network as a prompt names it.
    pub(crate) fn describe(&self) -> String {
        let id = purser_protocol::text::clean(&self.chain_id);
        if self.is_mainnet { format!("MAINNET ({id}), with real money") } else { id }
    }
}

fn fixed(url: &'static str) -> Url {
    Url::parse(url).expect("a preset's address is a valid URL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_pay_at_least_the_published_minimum_and_name_their_denoms() {
        for network in [Network::mainnet(), Network::testnet()] {
            let fees: Vec<_> = network.gas_prices.iter().map(|price| price.fee(100_000)).collect();
            assert_eq!(network.denoms.format_all(&fees), "0.105 MFX + 0.04 PWR");
            assert!(network.rpc_url.path().ends_with("/rpc"));
            assert_eq!(network.faucet_url.is_none(), network.is_mainnet);
        }
    }

    #[test]
    fn mainnet_is_not_guessed_from_a_word_in_the_chain_id() {
        assert!(!Network::new("my-domain-test", Network::mainnet().rpc_url).is_mainnet);
        assert!(Network::new(MAINNET, fixed("http://node.test")).is_mainnet);
    }
}
