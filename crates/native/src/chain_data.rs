//! The names of tokens, from a chain data file.

use std::path::Path;

use purser_core::DenomMap;

use crate::files::{self, shown};

const MAX_BYTES: u64 = 1 << 20;

/// Reads a file like `{"feeTokens": [{"denom": "umfx", "symbol": "MFX"}]}`.
///
/// Names only change how amounts are shown, so a file that cannot be used is no reason to stop:
/// `warn` is told why, and the map is empty.
pub fn load_chain_denom_map(path: impl AsRef<Path>, warn: impl FnOnce(String)) -> DenomMap {
    let path = path.as_ref();
    let text = files::read_text(path, MAX_BYTES).map_err(|error| error.to_string());
    text.and_then(|text| DenomMap::from_chain_data(&text).map_err(|error| error.to_string())).unwrap_or_else(|cause| {
        warn(format!("no token names were read from {}: {cause}", shown(path)));
        DenomMap::default()
    })
}
