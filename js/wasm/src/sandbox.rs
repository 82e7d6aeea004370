//! What the command line knows of a sandbox, whose crate does not build for WebAssembly.

use purser_core::Network;

const CHAIN_ID_PREFIX: &str = "purser-sandbox-";

/// Each size that every sandbox starts with, and whether it has disk.
const BUILT_IN_SIZES: [(&str, bool); 7] = [
    ("docker-nano", false),
    ("docker-small", true),
    ("docker-medium", true),
    ("docker-large", true),
    ("vault-small", true),
    ("vault-large", true),
    ("storage-10g", true),
];

pub(crate) fn is_sandbox(network: &Network) -> bool {
    network.chain_id.starts_with(CHAIN_ID_PREFIX)
}

/// Any other network is left as it is.
pub(crate) fn with_built_in_sizes(network: Network) -> Network {
    if !is_sandbox(&network) {
        return network;
    }
    BUILT_IN_SIZES.into_iter().fold(network, |network, (size, has_disk)| network.with_disk(size, has_disk))
}
