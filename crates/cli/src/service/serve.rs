//! `purser serve`.

use std::{env, ffi::OsStr, sync::Arc};

use purser_mcp::Connection;
use purser_relay::RelayUrl;
use purser_service::{Config, Service, StartError};
use serde_json::json;

use super::{
    process::{Greeting, PORT_VARIABLE, hide_secrets, port, stop_signal, supplied_key},
    relay_tools,
    remote::{self, Machine},
    token,
};
use crate::{Globals, failure::Failure, home::Home, output, variables};

const TURNS_VARIABLE: &str = "MANIFOLDONE_MAX_CONCURRENT_THREADS";
/// Whole families are withheld from agents, so that a wallet variable added later is too.
const PRIVATE_PREFIXES: [&str; 3] = ["COSMOS_", "MANIFEST_", "PURSER_"];

#[derive(clap::Args)]
#[command(
    after_help = "Only your own user can call the service. Set PURSER_SERVICE_TOKEN to admit instead whoever sends that \
    bearer token, and PURSER_APPROVAL_KEY to choose the key that approves deploys."
)]
pub(crate) struct Arguments {
    /// The port on 127.0.0.1, or 0 for any free one [default: MANIFOLDONE_AGENT_SERVICE_PORT, else 8790]
    #[arg(long)]
    port: Option<u16>,
    /// Let paired devices reach the service through this relay
    #[arg(long, value_name = "URL")]
    relay: Option<RelayUrl>,
    #[command(flatten)]
    pairing: remote::PairingArguments,
}

pub(super) async fn run(arguments: Arguments, home: &Home, globals: &Globals) -> Result<(), Failure> {
    hide_secrets()?;
    let mut config = configure(&arguments, home)?;
    let connection = attach_operations(&mut config, home, globals);
    let approval_key = config.approval_key.clone();
    // This may ask for the wallet's password, which Ctrl-C must still be able to end.
    let remote = match arguments.relay {
        Some(relay) => {
            let machine = Machine::open(relay, arguments.pairing, Some(approval_key.clone()), connection, home)?;
            Some((machine.offer_link(globals.json).await?, machine))
        }
        None => None,
    };
    let stop = stop_signal()?;
    let service = Service::start(config).await.map_err(|error| explain(&error, home))?;
    let more = remote.as_ref().map_or_else(|| json!({}), |(offer, _)| offer.to_json());
    let greeting = Greeting { url: service.url(), approval_key: &approval_key, made_token: service.made_token() };
    greeting.print("The Agent Service is listening.", globals.json.then_some(more))?;
    let Some((offer, machine)) = remote else {
        service.run(stop).await;
        return Ok(());
    };
    if !globals.json {
        offer.show();
    }
    let reached_at = remote::service(&service.url(), service.token().cloned())?;
    tokio::select! {
        () = service.with_devices(machine.device_routes()).run(stop) => Ok(()),
        never = machine.run(reached_at) => match never {},
    }
}

fn configure(arguments: &Arguments, home: &Home) -> Result<Config, Failure> {
    let working_folder =
        env::current_dir().map_err(|error| Failure::bad_input(format!("cannot use the current folder: {error}")))?;
    let mut config = Config::new(home.data.join("service"), working_folder);
    config.settings = home.config(&["service", "agents"])?;
    config.port = port(arguments.port)?;
    if let Some(turns) = variables::parsed(TURNS_VARIABLE, "a whole number above 0")? {
        config.settings.set_max_concurrent_turns(turns);
    }
    config.token = token()?;
    config.approval_key = supplied_key()?.unwrap_or(config.approval_key);
    config.environment = env::vars_os().filter(|(name, _)| !is_private(name)).collect();
    Ok(config)
}

fn attach_operations(config: &mut Config, home: &Home, globals: &Globals) -> Arc<Connection> {
    let waiting_plans = purser_mcp::WaitingPlans::in_data_folder(&home.data);
    let connection = Arc::new(crate::mcp::connection(home, globals));
    purser_bridge::attach(config, crate::mcp::private_paths(home), waiting_plans, connection.clone());
    let program = env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    config.relay = program.map(|program| vec![program, relay_tools::NAME.to_owned()]).unwrap_or_default();
    connection
}

fn is_private(name: &OsStr) -> bool {
    PRIVATE_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn explain(error: &StartError, home: &Home) -> Failure {
    let failure = Failure::failed("SERVICE_FAILED", error.to_string());
    match error {
        StartError::Listen { .. } => failure.hint(format!("choose another port with --port or {PORT_VARIABLE}")),
        StartError::AlreadyRunning { .. } => failure.hint("use that one, or give this one its own PURSER_HOME"),
        StartError::NewerFormat { .. } => failure.hint("upgrade purser"),
        StartError::Storage { .. } => {
            failure.hint("check the folder and its disk; moving it away starts with no sessions")
        }
        StartError::NoCommand { .. } => Failure::bad_input(format!("{}: {error}", output::path(&home.config_file))),
        _ => failure,
    }
}
