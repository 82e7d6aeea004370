//! The `purser` binary: configuration, wiring and the terminal host.

// A deploy's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod commands;
mod failure;
mod help;
mod home;
mod input;
mod invocation;
#[cfg(all(test, unix))]
mod manual_lists;
mod mcp;
mod operation;
mod output;
mod sandbox;
mod service;
mod terminal;
mod user_command;
mod variables;
mod wiring;

use std::{env, process::ExitCode};

use clap::{Args, FromArgMatches, Subcommand, error::ErrorKind};
use purser_core::RiskKind;
use purser_operations::grammar;
use purser_protocol::AccountName;

use crate::{failure::Failure, home::Home, invocation::Invocation, wiring::NetworkName};

const AFTER_HELP: &str = "\
Try it with play money:  purser up --image nginxinc/nginx-unprivileged:1.27 --port 8080

Exit status: 0 done, 1 failed, 2 bad input, 3 declined or approval needed, 4 paid for or sent and unfinished";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// Where to act [default: PURSER_NETWORK, the COSMOS_* variables, config.toml, else the sandbox]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    network: Option<NetworkName>,
    /// Act as this account of the wallet [default: PURSER_ACCOUNT, or the one in PURSER_ACCOUNT_KEY]
    #[arg(long, global = true, value_name = "NAME")]
    account: Option<AccountName>,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Also show ids, hashes and notes
    #[arg(long, short, global = true)]
    verbose: bool,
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
    Local(commands::Command),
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
    let (globals, request) = match parse() {
        Ok(parsed) => parsed,
        Err(error) => return misused(&error),
    };
    let json = globals.json;
    let outcome = match request {
        Request::Own(Command::Completions { shell }) => help::completions(shell),
        request => Home::locate().and_then(|home| run(request, home, globals)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(json),
    }
}

enum Request {
    Operation(operation::Request),
    Own(Command),
}

/// The whole command line: the operations, and then the commands that only the terminal has.
fn command_line() -> clap::Command {
    let root = operation::with_terminal_flags(grammar::with_operations(clap::Command::new("purser")));
    Globals::augment_args(Command::augment_subcommands(root))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Deploy container apps on the Manifest Network")
        .after_help(AFTER_HELP)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn parse() -> Result<(Globals, Request), clap::Error> {
    let matches = help::with_examples(command_line()).try_get_matches()?;
    let request = match operation::Request::find(&matches)? {
        Some(request) => Request::Operation(request),
        None => Request::Own(Command::from_arg_matches(&matches)?),
    };
    Ok((Globals::from_arg_matches(&matches)?, request))
}

fn run(request: Request, home: Home, globals: Globals) -> Result<(), Failure> {
    match request {
        Request::Operation(request) => block_on(request.run(&Invocation { home, globals })),
        Request::Own(Command::Local(command)) => block_on(commands::run(command, &Invocation { home, globals })),
        Request::Own(Command::Mcp) => mcp::run(home, globals),
        Request::Own(Command::Sandbox(command)) => sandbox::run(command, &home, globals.json),
        Request::Own(Command::Service(command)) => service::run(command, &home, &globals),
        Request::Own(Command::Completions { shell }) => help::completions(shell),
    }
}

fn block_on(work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::failed("START_FAILED", format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(work);
    // A name look-up that was given up on must not hold the exit.
    runtime.shutdown_background();
    outcome
}

fn misused(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let failure = grammar::explain_misuse(error, &command_line(), &words, |command| format!("`purser {command}`"));
    Failure::from(failure).report(words.iter().any(|word| word == "--json"))
}
