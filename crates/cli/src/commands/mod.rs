//! The commands that concern apps and money, a module each.

pub(crate) mod catalog;
mod check;
mod credit;
mod doctor;
mod domain;
mod down;
mod history;
mod journal;
mod logs;
mod ls;
mod plan;
mod release;
mod restore;
mod resume;
mod status;
mod up;
mod wallet;
mod watch;

use purser_core::{DenomMap, Purser};
use purser_protocol::LeaseUuid;
use serde::Serialize;

use crate::{
    Globals,
    failure::Failure,
    home::Home,
    output,
    terminal::Terminal,
    wiring::{self, Records},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create, update or replace an app: show the plan, ask, and wait until it runs
    Up(up::Arguments),
    /// Show what `up` would do and cost, and send nothing
    Plan(plan::Arguments),
    /// Validate a Compose file, a spec or a manifest, with no network and no wallet
    Check(check::Arguments),
    /// List this wallet's apps
    Ls(ls::Arguments),
    /// Show whether an app runs, and where
    Status(AppArgument),
    /// Print an app's logs, or follow them
    Logs(logs::Arguments),
    /// Find out why an app is down
    Doctor(AppArgument),
    /// Recreate an app's containers, keeping their volumes
    Restart(release::Arguments),
    /// Go back to the manifest that ran before
    Rollback(release::Arguments),
    /// Start a closed app again, on data that its provider has retained
    Restore(restore::Arguments),
    /// End an app and stop paying for it
    Down(AppArgument),
    /// Set, clear or look up a custom domain
    #[command(subcommand)]
    Domain(domain::Command),
    /// Finish what was interrupted
    Resume(resume::Arguments),
    /// Keep apps alive unattended: resume, report trouble, and buy credit as config.toml says
    Watch(watch::Arguments),
    /// List past operations, each with its fee, hash and outcome
    History,
    /// Set a damaged journal aside
    #[command(subcommand)]
    Journal(journal::Command),
    /// List the sizes on offer and their prices
    Catalog,
    /// Show how long the credit lasts, or buy more
    Credit(credit::Arguments),
    /// Create or import a wallet, show its address, or ask the faucet
    #[command(subcommand)]
    Wallet(wallet::Command),
}

#[derive(clap::Args)]
pub(crate) struct AppArgument {
    /// The app's name, or its lease's id
    app: String,
}

pub(crate) fn run(command: Command, home: Home, globals: Globals) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::failed("START_FAILED", format!("cannot start: {error}")))?;
    let context = &Context { home, globals };
    let outcome = runtime.block_on(async {
        match command {
            Command::Up(arguments) => up::run(arguments, context).await,
            Command::Plan(arguments) => plan::run(arguments, context).await,
            Command::Check(arguments) => check::run(arguments, context),
            Command::Ls(arguments) => ls::run(arguments, context).await,
            Command::Status(app) => status::run(app, context).await,
            Command::Logs(arguments) => logs::run(arguments, context).await,
            Command::Doctor(app) => doctor::run(app, context).await,
            Command::Restart(arguments) => release::run(release::Kind::Restart, arguments, context).await,
            Command::Rollback(arguments) => release::run(release::Kind::Rollback, arguments, context).await,
            Command::Restore(arguments) => restore::run(arguments, context).await,
            Command::Down(app) => down::run(app, context).await,
            Command::Domain(command) => domain::run(command, context).await,
            Command::Resume(arguments) => resume::run(arguments, context).await,
            Command::Watch(arguments) => watch::run(arguments, context).await,
            Command::History => history::run(context).await,
            Command::Journal(command) => journal::run(command, context),
            Command::Catalog => catalog::run(context).await,
            Command::Credit(arguments) => credit::run(arguments, context).await,
            Command::Wallet(command) => wallet::run(command, context).await,
        }
    });
    // A name look-up that was given up on must not hold the exit.
    runtime.shutdown_background();
    outcome
}

struct Context {
    home: Home,
    globals: Globals,
}

impl Context {
    fn connect(&self, records: Records) -> Result<(Purser, Terminal), Failure> {
        let purser = wiring::connect(&self.home, &self.globals, records)?;
        let terminal = Terminal::new(&self.globals, purser.network());
        Ok((purser, terminal))
    }

    /// Prints a command's result, as JSON or for a person. Empty text prints nothing.
    fn print(&self, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.globals.json {
            return output::json(document);
        }
        Some(text()).filter(|text| !text.is_empty()).map_or(Ok(()), output::data)
    }
}

impl AppArgument {
    async fn find(&self, purser: &Purser, terminal: &Terminal) -> Result<LeaseUuid, Failure> {
        let found = terminal.read(purser.reader(terminal).find_app(&self.app)).await;
        let lease = found.map_err(|error| Self::explain(error, terminal))?;
        self.teach_name(lease, purser, terminal).await;
        Ok(lease)
    }

    fn explain(error: purser_core::Error, terminal: &Terminal) -> Failure {
        match error.kind() {
            purser_core::ErrorKind::Missing => Failure::from(error).hint(format!("see {}", terminal.command("ls"))),
            _ => terminal.explain(error),
        }
    }

    /// Lets the terminal's hints name the app of this lease.
    async fn teach_name(&self, lease: LeaseUuid, purser: &Purser, terminal: &Terminal) {
        let given = self.app.trim();
        match given.parse() {
            Ok(name) if given.parse::<LeaseUuid>().is_err() => terminal.learn_found_name(lease, name),
            _ => terminal.learn_name(lease, purser.known_name(lease).await),
        }
    }
}

fn denoms(purser: &Purser) -> &DenomMap {
    &purser.network().denoms
}

/// A table's cell for something that may be absent.
fn or_dash(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
}
