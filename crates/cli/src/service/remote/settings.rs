//! The `[remote]` of `config.toml`.

use std::num::NonZeroU32;

use purser_relay::{ConsoleUrl, adapter::LINK_LIFETIME};
use serde::Deserialize;

use crate::{failure::Failure, home::Home, user_command::CommandLine};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) console: Option<ConsoleUrl>,
    pub(super) allow_all: bool,
    pub(super) command: Option<CommandLine>,
    pub(super) link_seconds: Option<NonZeroU32>,
}

impl Settings {
    pub(super) fn read(home: &Home) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            remote: Settings,
        }
        let Document { remote } = home.config(&["remote"])?;
        let longest = LINK_LIFETIME.as_secs();
        if remote.link_seconds.is_some_and(|seconds| u64::from(seconds.get()) > longest) {
            return Err(Failure::bad_input(format!("`link_seconds` in config.toml can be at most {longest}")));
        }
        Ok(remote)
    }
}
