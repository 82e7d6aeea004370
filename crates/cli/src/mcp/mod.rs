//! `purser mcp`: the tools, on standard input and output.

mod dotenv;

use std::{env, num::NonZeroU64, path::PathBuf, sync::Arc, time::Duration};

use purser_mcp::{Connection, PlanHandover, Server, WaitingPlans};
use purser_operations::Folder;

use crate::{
    Globals,
    failure::Failure,
    home::Home,
    output,
    terminal::ask,
    variables,
    wiring::{self, Records},
};

/// Opens no journal, wallet or connection: the first tool call does, and reports what is wrong with them.
pub(crate) fn run(home: Home, globals: Globals) -> Result<(), Failure> {
    if globals.yes || !globals.accept_risk.is_empty() {
        return Err(Failure::bad_input("`purser mcp` takes neither --yes nor --accept-risk")
            .hint("leave them out: the client's user answers each question"));
    }
    let folder =
        env::current_dir().map_err(|error| Failure::bad_input(format!("cannot use the current folder: {error}")))?;
    variables::fall_back_on(dotenv::read(&folder.join(".env"))?);
    let plans = WaitingPlans::in_data_folder(&home.data);
    let handover = PlanHandover { plans, working_folder: folder.clone(), command: approve_command(&home)? };
    let folder = Folder::confined(&folder, &private_paths(&home));
    let mut server = Server::new(connection(&home, &globals), folder, handover);
    // As in the TypeScript server, a malformed value means the default.
    if let Ok(Some(limit)) = variables::parsed::<NonZeroU64>("MANIFEST_AGENT_ELICIT_TIMEOUT_MS", "") {
        server = server.form_timeout(Duration::from_millis(limit.get()));
    }
    if ask::has_terminal() {
        output::say("This is an MCP server, for a client to start. It is waiting for JSON-RPC; Ctrl-C ends it.");
    }
    let failed = |error| Failure::failed("MCP_FAILED", format!("the MCP server stopped: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let outcome = runtime.block_on(server.serve(tokio::io::stdin(), tokio::io::stdout()));
    // A read of standard input cannot be cancelled, and must not hold the exit.
    runtime.shutdown_background();
    outcome.map_err(failed)
}

/// For a server that leaves plans waiting, or answers them.
pub(crate) fn connection(home: &Home, globals: &Globals) -> Connection {
    let own_home = Home { config_file: home.config_file.clone(), data: home.data.clone() };
    let settings = Arc::new((own_home, globals.clone()));
    let same = settings.clone();
    Connection::new(move || wiring::connect(&settings.0, &settings.1, Records::Kept).map_err(Failure::into_error))
        .with_keyfile(move || wiring::keyfile_in_use(&same.0, &same.1))
}

/// The person's shell lacks the variables of the client's entry, and this one decides where plans wait.
fn approve_command(home: &Home) -> Result<String, Failure> {
    let data = home.data.to_string_lossy();
    Ok(match (variables::path("PURSER_HOME")?, shlex::try_quote(&data)) {
        (Some(_), Ok(folder)) => format!("PURSER_HOME={folder} purser approve"),
        _ => "purser approve".to_owned(),
    })
}

/// What no app may be made from. A client often starts its servers in the home folder, above all of these.
///
/// Settings that cannot be read name no keyfile; they also stop every tool that could send one.
pub(crate) fn private_paths(home: &Home) -> Vec<PathBuf> {
    let key_file = wiring::Config::read(home).and_then(|config| wiring::key_file(&config));
    let paths = [home.data.clone(), home.config_file.clone()].into_iter().chain(key_file);
    paths.filter_map(|path| std::path::absolute(path).ok()).collect()
}
