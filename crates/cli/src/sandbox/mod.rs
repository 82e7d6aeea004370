//! The commands of the sandbox.

mod containers;
mod engine_sockets;
mod reset;
mod serve;
mod server;

use std::{path::PathBuf, sync::Arc};

use containers::Containers;
pub(crate) use containers::served;
use purser_native::SystemClock;
use purser_sandbox::{Options, Sandbox, SandboxError};

use crate::{failure::Failure, home::Home};

const FAILED: &str = "SANDBOX_FAILED";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Let any Cosmos client use the sandbox, over loopback
    Serve(serve::Arguments),
    /// Erase the sandbox's chain, apps, containers and wallet, and its records in the journal
    Reset,
}

pub(crate) fn run(command: Command, home: &Home, json: bool) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::failed(FAILED, format!("cannot start: {error}")))?;
    match command {
        Command::Serve(arguments) => runtime.block_on(serve::run(arguments, home, json)),
        Command::Reset => runtime.block_on(reset::run(home, json)),
    }
}

/// The sandbox in the data folder, and what becomes of its containers.
pub(crate) struct Opened {
    pub(crate) sandbox: Sandbox,
    pub(crate) engine_socket: Option<PathBuf>,
    /// The end of a sentence, such as `containers are simulated, not run.`
    pub(crate) containers: String,
}

pub(crate) fn open(home: &Home, options: Options) -> Result<Opened, Failure> {
    let (containers, clock) = (Containers::choose()?, Arc::new(SystemClock));
    let sandbox = match containers.engine() {
        Some(engine) => Sandbox::open_with_engine(folder(home), clock, options, engine.clone()),
        None => Sandbox::open(folder(home), clock, options),
    };
    let sandbox = sandbox.map_err(unusable)?;
    let placement = sandbox.placement().map_err(unusable)?;
    let engine_socket = containers.engine().map(|engine| engine.socket().to_owned());
    Ok(Opened { sandbox, engine_socket, containers: containers.describe(&placement) })
}

fn folder(home: &Home) -> PathBuf {
    home.data.join("sandbox")
}

fn unusable(error: SandboxError) -> Failure {
    Failure::failed(FAILED, error.to_string())
}
