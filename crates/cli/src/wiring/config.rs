//! The keys of `config.toml` that concern deploying.

use serde::Deserialize;
use toml::Table;

use super::NetworkName;
use crate::{failure::Failure, home::Home, output};

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(super) network: Option<NetworkName>,
    pub(super) key_file: Option<String>,
    pub(super) registry: Option<String>,
    #[serde(flatten)]
    rest: Table,
}

impl Config {
    pub(crate) fn read(home: &Home) -> Result<Self, Failure> {
        let config: Self = home.config(&["network", "key_file", "registry"])?;
        let unset = [
            ("network", config.network.is_none()),
            ("key_file", config.key_file.is_none()),
            ("registry", config.registry.is_none()),
        ];
        match unset.into_iter().find(|(key, is_unset)| *is_unset && config.has_under_header(key)) {
            Some((key, _)) => {
                let message = format!("{}: `{key}` is under a `[header]`", output::path(&home.config_file));
                Err(Failure::bad_input(message).hint("move it to the top of the file, above the first header"))
            }
            None => Ok(config),
        }
    }

    /// A line added at the end of the file falls into its last table, such as `[watch]` or `[agents.mine]`.
    fn has_under_header(&self, key: &str) -> bool {
        let tables = || self.rest.values().filter_map(|value| value.as_table());
        let inner = tables().flat_map(|table| table.values().filter_map(|value| value.as_table()));
        tables().chain(inner).any(|table| table.get(key).is_some_and(|value| value.is_str()))
    }
}
