//! The keys of `config.toml` that concern deploying.

use serde::Deserialize;

use super::NetworkName;
use crate::{failure::Failure, home::Home};

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(super) network: Option<NetworkName>,
    pub(super) key_file: Option<String>,
}

impl Config {
    pub(crate) fn read(home: &Home) -> Result<Self, Failure> {
        home.config(&["network", "key_file"])
    }
}
