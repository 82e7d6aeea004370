//! The `purser` binary: configuration, wiring and the terminal host.

mod commands;
mod duration;
mod failure;
mod help;
mod home;
mod mcp;
mod output;
mod sandbox;
mod service;
mod source;
mod terminal;
mod variables;
mod wiring;

use std::{env, process::ExitCode};

use clap::{FromArgMatches, Parser, error::ErrorKind};
use purser_core::RiskKind;
use purser_protocol::text::clean_lines;

use crate::{failure::Failure, home::Home, wiring::NetworkName};

/// Deploy container apps on the Manifest Network.
#[derive(Parser)]
#[command(name = "purser", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Try it with play money:  purser up --image nginxinc/nginx-unprivileged:1.27 --port 8080

Exit status: 0 done, 1 failed, 2 bad input, 3 declined or approval needed, 4 paid for or sent and unfinished";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// Where to act [default: PURSER_NETWORK, the COSMOS_* variables, config.toml, else the sandbox]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    network: Option<NetworkName>,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Approve without asking. This accepts warnings, but no risk and no purchase of credit
    #[arg(long, short, global = true)]
    yes: bool,
    /// Accept a risk that a plan names; may be repeated
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    accept_risk: Vec<RiskKind>,
    /// Do not ask registries about images before paying; the same as PURSER_IMAGE_CHECK=off
    #[arg(long, global = true)]
    no_image_check: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Apps(commands::Command),
    /// Serve the tools to an MCP client, on standard input and output
    Mcp,
    /// Serve or reset the local sandbox
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    #[command(flatten)]
    Service(service::Command),
    /// Print a script that completes purser's commands and flags in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Cli { globals, command } =
        match help::command().try_get_matches().and_then(|found| Cli::from_arg_matches(&found)) {
            Ok(cli) => cli,
            Err(error) => return misused(&error),
        };
    let json = globals.json;
    let outcome = match command {
        Command::Apps(command) => Home::locate().and_then(|home| commands::run(command, home, globals)),
        Command::Mcp => Home::locate().and_then(|home| mcp::run(home, globals)),
        Command::Sandbox(command) => Home::locate().and_then(|home| sandbox::run(command, &home, json)),
        Command::Service(command) => Home::locate().and_then(|home| service::run(command, &home, &globals)),
        Command::Completions { shell } => help::completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(json),
    }
}

fn misused(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = clean_lines(&error.render().to_string());
    let json = env::args_os().any(|argument| argument == "--json");
    Failure::bad_input(text.trim_start_matches("error: ").trim_end()).report(json)
}
