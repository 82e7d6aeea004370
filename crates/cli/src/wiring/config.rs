//! The keys of `config.toml` that concern deploying.

use std::collections::BTreeMap;

use purser_protocol::text::{clean, nearest};
use serde::{Deserialize, de::IgnoredAny};

use super::NetworkName;
use crate::{failure::Failure, home::Home, output};

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(super) network: Option<NetworkName>,
    pub(super) key_file: Option<String>,
}

impl Config {
    /// Other keys are the Agent Service's. One that nearly spells ours would silently pick another network or wallet.
    pub(crate) fn read(home: &Home) -> Result<Self, Failure> {
        const KEYS: [&str; 2] = ["network", "key_file"];
        for key in home.config::<BTreeMap<String, IgnoredAny>>()?.keys() {
            if let Some(meant) = nearest(key, KEYS).filter(|meant| meant != key) {
                let message = format!("{}: `{}` is not a setting", output::path(&home.config_file), clean(key));
                return Err(Failure::bad_input(message).hint(format!("did you mean `{meant}`?")));
            }
        }
        home.config()
    }
}
