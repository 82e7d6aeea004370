//! The settings for building images. They are checked only when something is built.

use purser_core::{BuildDestination, BuildSettings};

use super::{Config, key_file};
use crate::{failure::Failure, home::Home, variables};

pub(super) fn settings(home: &Home, config: &Config, destination: BuildDestination) -> Result<BuildSettings, Failure> {
    Ok(BuildSettings {
        destination,
        repository: variables::text("PURSER_REGISTRY")?.or_else(|| config.registry.clone()),
        builder: variables::text("PURSER_BUILDER")?,
        key_file: key_file(config).ok(),
        searched_layers: home.data.join("searched-layers"),
    })
}
