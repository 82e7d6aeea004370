//! Which network a command acts on.

use std::{fmt, num::NonZeroU64};

use clap::ValueEnum;
use purser_core::{DenomMap, Network};
use purser_native::load_chain_denom_map;
use purser_protocol::{Decimal, GasPrice, manifest::FredCompatibility};
use purser_sandbox::CHAIN_ID_PREFIX;
use serde::Deserialize;
use url::{Host, Url};

use super::Config;
use crate::{failure::Failure, output, variables};

const CHAIN_ID: &str = "COSMOS_CHAIN_ID";
const RPC_URL: &str = "COSMOS_RPC_URL";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NetworkName {
    Sandbox,
    Testnet,
    Mainnet,
}

impl NetworkName {
    pub(crate) fn of_public_chain(chain_id: &str) -> Option<Self> {
        let presets = [(Self::Testnet, Network::testnet()), (Self::Mainnet, Network::mainnet())];
        presets.into_iter().find(|(_, preset)| preset.chain_id == chain_id).map(|(name, _)| name)
    }
}

impl fmt::Display for NetworkName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub(super) enum Choice {
    /// The one in this process, with its own wallet.
    Sandbox,
    Node(Box<Node>),
}

pub(super) struct Node {
    pub(super) network: Network,
    pub(super) fred: FredCompatibility,
}

impl Choice {
    pub(super) fn make(flag: Option<NetworkName>, config: &Config) -> Result<Self, Failure> {
        let name = match flag {
            Some(name) => Some(name),
            None => named_by_variable()?,
        };
        let has_variables = has_node_variables();
        let network = match name.or(of_account_key()?.or(config.network).filter(|_| !has_variables)) {
            Some(NetworkName::Testnet) => Network::testnet(),
            Some(NetworkName::Mainnet) => Network::mainnet(),
            None if has_variables => described_by_variables()?,
            Some(NetworkName::Sandbox) | None => return Ok(Self::Sandbox),
        };
        let mut node = Node { network, fred: FredCompatibility::default() };
        // Settings that were made for another chain must not leak into this one.
        if variables::text(CHAIN_ID)?.is_none_or(|id| id == node.network.chain_id) {
            node.adjust()?;
        } else if points_at_sandbox()? {
            // The wallet's variables name a key that is stored in clear, and that a reset destroys.
            let message = format!("{CHAIN_ID} and the wallet's variables are those of a sandbox");
            return Err(Failure::bad_input(message)
                .hint("use a shell that does not have the variables of `purser sandbox serve`"));
        }
        Ok(Self::Node(Box::new(node)))
    }
}

/// Whether anything names a network, as opposed to leaving it to the default.
pub(crate) fn is_network_chosen(flag: Option<NetworkName>, config: &Config) -> Result<bool, Failure> {
    Ok(flag.is_some() || named_by_variable()?.is_some() || has_node_variables() || config.network.is_some())
}

/// An account's key works on one chain only, and says which.
fn of_account_key() -> Result<Option<NetworkName>, Failure> {
    let Some(key) = super::account::key()? else { return Ok(None) };
    let chain_id = &key.sponsor().chain_id;
    Ok(NetworkName::of_public_chain(chain_id).or(chain_id.starts_with(CHAIN_ID_PREFIX).then_some(NetworkName::Sandbox)))
}

fn has_node_variables() -> bool {
    [CHAIN_ID, RPC_URL, "COSMOS_REST_URL"].into_iter().any(|name| !matches!(variables::text(name), Ok(None)))
}

/// Whether the variables are those that `sandbox serve` prints.
pub(crate) fn points_at_sandbox() -> Result<bool, Failure> {
    Ok(variables::text(CHAIN_ID)?.is_some_and(|id| id.starts_with(CHAIN_ID_PREFIX)))
}

fn named_by_variable() -> Result<Option<NetworkName>, Failure> {
    const NAME: &str = "PURSER_NETWORK";
    let name = variables::text(NAME)?.map(|name| NetworkName::from_str(&name, true)).transpose();
    name.map_err(|_| variables::invalid(NAME, "sandbox, testnet or mainnet"))
}

fn described_by_variables() -> Result<Network, Failure> {
    let Some(chain_id) = variables::text(CHAIN_ID)? else {
        return Err(Failure::bad_input(format!("a node's address is set, but {CHAIN_ID} is not"))
            .hint(format!("set {CHAIN_ID} to the chain that the node follows, or pass --network")));
    };
    let preset = [Network::testnet(), Network::mainnet()].into_iter().find(|preset| preset.chain_id == chain_id);
    let Some(rpc_url) = url(RPC_URL)?.or(preset.map(|preset| preset.rpc_url)) else {
        return Err(Failure::bad_input(format!("{CHAIN_ID} is set, but {RPC_URL} is not"))
            .hint(format!("set {RPC_URL} to a node's JSON-RPC address; purser does not use REST")));
    };
    let mut network = Network::new(chain_id, rpc_url);
    network.denoms = DenomMap::manifest();
    Ok(network)
}

impl Node {
    fn adjust(&mut self) -> Result<(), Failure> {
        let network = &mut self.network;
        if let Some(rpc_url) = url(RPC_URL)? {
            network.rpc_url = rpc_url;
        }
        if let Some(faucet_url) = url("PURSER_FAUCET_URL")?.or(url("MANIFEST_FAUCET_URL")?) {
            network.faucet_url = Some(faucet_url);
        }
        if let Some(price) = gas_price()? {
            network.gas_prices = vec![price];
        }
        if let Some(multiplier) = gas_multiplier()? {
            network.gas_multiplier = multiplier;
        }
        network.max_gas = max_gas(network.max_gas)?;
        network.address_prefix = address_prefix()?;
        if let Some(path) = variables::path("MANIFEST_CHAIN_DATA_FILE")? {
            let named = load_chain_denom_map(path, output::warn);
            if named != DenomMap::default() {
                network.denoms = named;
            }
        }
        const FRED: &str = "MANIFEST_FRED_COMPATIBILITY";
        if let Some(text) = variables::text(FRED)? {
            self.fred = text.parse().map_err(|error| Failure::bad_input(format!("{FRED}: {error}")))?;
        }
        Ok(())
    }
}

pub(crate) fn address_prefix() -> Result<String, Failure> {
    Ok(variables::text("COSMOS_ADDRESS_PREFIX")?.unwrap_or_else(|| "manifest".to_owned()))
}

/// Gas is priced in a base denom. A symbol would be taken for a token that the wallet does not hold.
fn gas_price() -> Result<Option<GasPrice>, Failure> {
    let (name, expected) = ("COSMOS_GAS_PRICE", "a price and a whole base denom, such as 1.05umfx");
    let is_symbol = |denom: &str| ["mfx", "pwr"].contains(&denom.to_ascii_lowercase().as_str());
    match variables::parsed::<GasPrice>(name, expected)? {
        Some(price) if is_symbol(price.denom().as_str()) => Err(variables::invalid(name, expected)),
        price => Ok(price),
    }
}

fn gas_multiplier() -> Result<Option<Decimal>, Failure> {
    let (name, expected) = ("COSMOS_GAS_MULTIPLIER", "a number of at least 1, such as 1.5");
    match variables::parsed(name, expected)? {
        Some(multiplier) if multiplier < Decimal::hundredths(100) => Err(variables::invalid(name, expected)),
        multiplier => Ok(multiplier),
    }
}

fn max_gas(default: Option<u64>) -> Result<Option<u64>, Failure> {
    const NAME: &str = "COSMOS_MAX_GAS";
    if variables::text(NAME)?.as_deref() == Some("-1") {
        return Ok(None);
    }
    let limit = variables::parsed::<NonZeroU64>(NAME, "a whole number above 0, or -1 for no limit")?;
    Ok(limit.map(NonZeroU64::get).or(default))
}

/// A node decides what a plan says, so its answers must not cross a network in clear.
fn url(name: &str) -> Result<Option<Url>, Failure> {
    const EXPECTED: &str = "an https:// address, or an http:// one on this machine";
    let Some(url) = variables::parsed::<Url>(name, EXPECTED)? else { return Ok(None) };
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(Some(url)),
        "http" if is_local => Ok(Some(url)),
        _ => Err(variables::invalid(name, EXPECTED)),
    }
}
