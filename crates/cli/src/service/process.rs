//! What the commands that stay running share: their port, their secrets, their first words and their end.

use std::{env, io};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::TOKEN_VARIABLE;
use crate::{failure::Failure, output, variables};

pub(super) const PORT_VARIABLE: &str = "MANIFOLDONE_AGENT_SERVICE_PORT";
pub(super) const KEY_VARIABLE: &str = "PURSER_APPROVAL_KEY";
/// Any program on the machine can try keys as fast as the service answers.
const MIN_KEY_CHARACTERS: usize = 16;

/// How to reach a port that has the contract's routes and the console.
pub(super) struct Greeting<'a> {
    pub(super) url: String,
    pub(super) approval_key: &'a SecretString,
    pub(super) made_token: Option<&'a SecretString>,
}

impl Greeting<'_> {
    /// With `json`, prints one line that has those keys too.
    pub(super) fn print(&self, headline: &str, json: Option<Value>) -> Result<(), Failure> {
        let made_token = self.made_token.map(ExposeSecret::expose_secret);
        if let Some(mut hello) = json {
            hello["url"] = self.url.as_str().into();
            hello["approval_key"] = self.approval_key.expose_secret().into();
            if let Some(token) = made_token {
                hello["token"] = token.into();
            }
            return output::json(&hello);
        }
        output::data(&self.url)?;
        output::say(format!("{headline} Stop it with Ctrl-C."));
        output::say(invitation(&self.url, self.approval_key.expose_secret()));
        if let Some(token) = made_token {
            output::say(format!(
                "This system cannot tell which user calls, so clients need a token. Set {TOKEN_VARIABLE} to choose \
                 one that lasts. Until the service stops, it is: {token}"
            ));
        }
        Ok(())
    }
}

/// A browser sends no server the part after `#`. A key that outlasts this run is kept out of log files.
fn invitation(url: &str, key: &str) -> String {
    if env::var_os(KEY_VARIABLE).is_some() && !io::IsTerminal::is_terminal(&io::stderr()) {
        return format!("The console is at {url}/ and asks for {KEY_VARIABLE} when you approve.");
    }
    let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
    format!("The console, with the approval key that no agent may see: {url}/#key={key}")
}

pub(super) fn port(given: Option<u16>) -> Result<u16, Failure> {
    match given {
        Some(port) => Ok(port),
        None => Ok(variables::parsed(PORT_VARIABLE, "a port from 0 to 65535")?.unwrap_or(purser_service::DEFAULT_PORT)),
    }
}

pub(super) fn supplied_key() -> Result<Option<SecretString>, Failure> {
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
pub(super) fn hide_secrets() -> Result<(), Failure> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_dumpable(false)
        .map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot hide its secrets from agents: {error}")))?;
    Ok(())
}

/// Agents have process groups of their own, so a closed terminal reaches them only through us.
#[cfg(unix)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>, Failure> {
    use tokio::signal::unix::{SignalKind, signal};

    let signal =
        |kind| signal(kind).map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot start: {error}")));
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

#[cfg(windows)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>, Failure> {
    let mut interrupt = tokio::signal::windows::ctrl_c()
        .map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot start: {error}")))?;
    Ok(async move { _ = interrupt.recv().await })
}
