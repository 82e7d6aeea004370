//! `purser relay`.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
};

use purser_relay::relay::{Relay, Settings};
use serde_json::json;

use super::RELAY_TOKEN_VARIABLE;
use crate::{
    failure::Failure,
    output,
    service::{process::stop_signal, token_in},
};

#[derive(clap::Args)]
#[command(
    after_help = "It speaks plain HTTP, so put a proxy that does TLS in front of it. With PURSER_RELAY_TOKEN set, \
    only machines that have the same token can register."
)]
pub(crate) struct Arguments {
    /// The port, or 0 for any free one
    #[arg(long, default_value_t = 8792)]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The most connections, of machines and devices together
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().max_connections)]
    max_connections: NonZeroU32,
    /// The most devices that one machine has connected, and that it gets in a second
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().max_devices)]
    max_devices: NonZeroU32,
    /// The most that is read from one connection, in MiB a second
    #[arg(long, value_name = "MIB", default_value_t = Settings::default().rate)]
    rate: NonZeroU32,
}

pub(super) async fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    let mut settings = Settings::default();
    settings.token = token_in(RELAY_TOKEN_VARIABLE)?;
    settings.max_connections = arguments.max_connections;
    settings.max_devices = arguments.max_devices;
    settings.rate = arguments.rate;
    let stop = stop_signal()?;
    let address = SocketAddr::new(arguments.bind, arguments.port);
    let relay = Relay::bind(address, settings).map_err(|error| {
        Failure::failed("RELAY_FAILED", format!("cannot listen on {address}: {error}"))
            .hint("choose another port with --port, or an address of this computer with --bind")
    })?;
    if json {
        output::json(&json!({"url": relay.url()}))?;
    } else {
        output::data(relay.url())?;
        output::say("The relay is listening. Stop it with Ctrl-C.");
    }
    tokio::select! {
        () = stop => Ok(()),
        never = relay.run() => match never {},
    }
}
