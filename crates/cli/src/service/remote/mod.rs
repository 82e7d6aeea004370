//! The commands of remote access.

mod adapter;
mod connect;
#[cfg(unix)]
mod device_routes;
mod devices;
mod export;
mod host;
mod offer;
mod relay;
mod settings;

use std::path::PathBuf;

use purser_relay::StoreError;

#[cfg(unix)]
pub(super) use self::adapter::{Machine, PairingArguments, service};
use crate::{Globals, failure::Failure, home::Home};

const RELAY_TOKEN_VARIABLE: &str = "PURSER_RELAY_TOKEN";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a relay, through which paired devices reach their machines
    Relay(relay::Arguments),
    /// Put any Agent Service on a relay
    Adapter(adapter::Arguments),
    /// Pair this computer with a machine, and use that machine's agents from here
    Connect(connect::Arguments),
    /// List or revoke the devices that are paired with this machine
    Devices(devices::Arguments),
    /// Write the console as static files, for a phone to load
    #[command(subcommand)]
    Console(export::Command),
}

pub(super) async fn run(command: Command, home: &Home, globals: &Globals) -> Result<(), Failure> {
    match command {
        Command::Relay(arguments) => relay::run(arguments, globals.json).await,
        Command::Adapter(arguments) => adapter::run(arguments, home, globals).await,
        Command::Connect(arguments) => connect::run(arguments, home, globals.json).await,
        Command::Devices(arguments) => devices::run(arguments, home, globals.json),
        Command::Console(command) => export::run(command, globals.json),
    }
}

/// Where this computer keeps its keys as a machine.
fn adapter_folder(home: &Home) -> PathBuf {
    home.data.join("remote")
}

fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::failed("STORAGE_FAILED", error.to_string())
    }
}
