//! The `purser` binary: configuration, wiring and the terminal host.

mod failure;
mod home;
mod sandbox;
mod service;

use std::process::ExitCode;

use clap::Parser;

use crate::{failure::Failure, home::Home};

/// Deploy container apps on the Manifest Network.
#[derive(Parser)]
#[command(name = "purser", version)]
struct Cli {
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve or reset the local sandbox
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    #[command(flatten)]
    Service(service::Command),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = Home::locate().and_then(|home| match cli.command {
        Command::Sandbox(command) => sandbox::run(command, &home, cli.json),
        Command::Service(command) => service::run(command, &home, cli.json),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => Failure::report(&failure, cli.json),
    }
}
