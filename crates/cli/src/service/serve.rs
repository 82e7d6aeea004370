//! `purser serve`.

use std::{env, ffi::OsStr, io};

use purser_service::{Config, Service, StartError};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{TOKEN_VARIABLE, relay, token};
use crate::{
    Globals,
    failure::Failure,
    home::Home,
    output, variables,
    wiring::{self, Records},
};

const PORT_VARIABLE: &str = "MANIFOLDONE_AGENT_SERVICE_PORT";
const TURNS_VARIABLE: &str = "MANIFOLDONE_MAX_CONCURRENT_THREADS";
const KEY_VARIABLE: &str = "PURSER_APPROVAL_KEY";
/// Any program on the machine can try keys as fast as the service answers.
const MIN_KEY_CHARACTERS: usize = 16;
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
}

pub(super) async fn run(arguments: Arguments, home: &Home, globals: &Globals) -> Result<(), Failure> {
    #[cfg(target_os = "linux")]
    hide_secrets()?;
    let mut config = configure(&arguments, home)?;
    attach_operations(&mut config, home, globals);
    let approval_key = config.approval_key.clone();
    let stop = stop_signal().map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot start: {error}")))?;
    let service = Service::start(config).await.map_err(|error| explain(&error, home))?;
    let made_token = service.made_token().map(ExposeSecret::expose_secret);
    if globals.json {
        let mut hello = json!({"url": service.url(), "approval_key": approval_key.expose_secret()});
        if let Some(token) = made_token {
            hello["token"] = token.into();
        }
        output::json(&hello)?;
    } else {
        output::data(service.url())?;
        output::say("The Agent Service is listening. Stop it with Ctrl-C.");
        output::say(invitation(&service.url(), approval_key.expose_secret()));
        if let Some(token) = made_token {
            output::say(format!(
                "This system cannot tell which user calls, so clients need a token. Set {TOKEN_VARIABLE} to choose \
                 one that lasts. Until the service stops, it is: {token}"
            ));
        }
    }
    service.run(stop).await;
    Ok(())
}

/// A browser sends no server the part after `#`. A key that outlasts this run is kept out of log files.
fn invitation(url: &str, key: &str) -> String {
    if env::var_os(KEY_VARIABLE).is_some() && !io::IsTerminal::is_terminal(&io::stderr()) {
        return format!("The console is at {url}/ and asks for {KEY_VARIABLE} when you approve.");
    }
    let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
    format!("The console, with the approval key that no agent may see: {url}/#key={key}")
}

fn configure(arguments: &Arguments, home: &Home) -> Result<Config, Failure> {
    let working_folder =
        env::current_dir().map_err(|error| Failure::bad_input(format!("cannot use the current folder: {error}")))?;
    let mut config = Config::new(home.data.join("service"), working_folder);
    config.settings = home.config(&["service", "agents"])?;
    config.port = match arguments.port {
        Some(port) => port,
        None => variables::parsed(PORT_VARIABLE, "a port from 0 to 65535")?.unwrap_or(config.port),
    };
    if let Some(turns) = variables::parsed(TURNS_VARIABLE, "a whole number above 0")? {
        config.settings.set_max_concurrent_turns(turns);
    }
    config.token = token()?;
    config.approval_key = supplied_key()?.unwrap_or(config.approval_key);
    config.environment = env::vars_os().filter(|(name, _)| !is_private(name)).collect();
    Ok(config)
}

fn attach_operations(config: &mut Config, home: &Home, globals: &Globals) {
    let (home, globals) = (Home { config_file: home.config_file.clone(), data: home.data.clone() }, globals.clone());
    let waiting_plans = purser_mcp::WaitingPlans::in_data_folder(&home.data);
    purser_bridge::attach(config, crate::mcp::private_paths(&home), waiting_plans, move || {
        wiring::connect(&home, &globals, Records::Kept).map_err(Failure::into_error)
    });
    let program = env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    config.relay = program.map(|program| vec![program, relay::NAME.to_owned()]).unwrap_or_default();
}

fn supplied_key() -> Result<Option<SecretString>, Failure> {
    match variables::text(KEY_VARIABLE)? {
        Some(key) if key.len() < MIN_KEY_CHARACTERS || !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
            let rule = format!("at least {MIN_KEY_CHARACTERS} characters of printable ASCII, with no spaces");
            Err(Failure::bad_input(format!("{KEY_VARIABLE} must be {rule}"))
                .hint("make one with `openssl rand -hex 16`, or unset the variable to get a random one"))
        }
        key => Ok(key.map(Into::into)),
    }
}

/// An agent runs as the same user, and could otherwise read our variables and memory from `/proc`.
#[cfg(target_os = "linux")]
fn hide_secrets() -> Result<(), Failure> {
    nix::sys::prctl::set_dumpable(false)
        .map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot hide its secrets from agents: {error}")))
}

fn is_private(name: &OsStr) -> bool {
    PRIVATE_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Agents have process groups of their own, so a closed terminal reaches them only through us.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let on_terminal = io::IsTerminal::is_terminal(&io::stderr());
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            // Under `nohup` there is no terminal, and a hang-up is meant to be ignored.
            _ = hangup.recv(), if on_terminal => {}
        }
    })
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
