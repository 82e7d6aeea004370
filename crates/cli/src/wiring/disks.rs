//! Which sizes have disk. Neither the chain nor a provider says, so it comes from the sandbox and from `config.toml`.

use std::collections::BTreeMap;

use purser_core::Network;
use purser_protocol::text::{clean, nearest};
use purser_sandbox::{CHAIN_ID_PREFIX, built_in_sizes};
use serde::Deserialize;

use crate::{failure::Failure, home::Home, output};

const KEY: &str = "sizes_with_disk";

/// A size's name means nothing on another network, so each network has a list of its own.
#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    sizes_with_disk: BTreeMap<String, toml::Value>,
}

pub(super) fn with_known_disks(mut network: Network, home: &Home) -> Result<Network, Failure> {
    let is_sandbox = network.chain_id.starts_with(CHAIN_ID_PREFIX);
    if is_sandbox {
        network = built_in_sizes().fold(network, |network, (size, has_disk)| network.with_disk(size, has_disk));
    }
    let Document { sizes_with_disk } = home.config(&[KEY])?;
    for (name, sizes) in sizes_with_disk {
        let fault = |what: &str| {
            Failure::bad_input(format!(
                "{}: `{}` under `[{KEY}]` {what}",
                output::path(&home.config_file),
                clean(&name)
            ))
            .hint(r#"give a network or a chain id, and its sizes: mainnet = ["docker-small"]"#)
        };
        let sizes: Vec<String> = sizes.try_into().map_err(|_| fault("is not a list of sizes"))?;
        let is_for_this_network = match name.as_str() {
            "sandbox" => is_sandbox,
            "testnet" => network.chain_id == Network::testnet().chain_id,
            "mainnet" => network.chain_id == Network::mainnet().chain_id,
            chain_id if chain_id == network.chain_id => true,
            other if nearest(other, ["sandbox", "testnet", "mainnet"]).is_some() => return Err(fault("is no network")),
            _ => false,
        };
        if is_for_this_network {
            network = sizes.iter().fold(network, |network, size| network.with_disk(size.trim(), true));
        }
    }
    Ok(network)
}
