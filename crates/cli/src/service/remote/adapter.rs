//! `purser adapter`, and the adapter inside `purser serve`.

use std::{
    convert::Infallible,
    io::{self, IsTerminal},
    sync::Arc,
    time::Duration,
};

use purser_mcp::Connection;
use purser_relay::{
    ConsoleUrl, RelayUrl, Scope,
    adapter::{Adapter, Options, Service},
};
use secrecy::SecretString;

use super::{RELAY_TOKEN_VARIABLE, adapter_folder, host::AdapterHost, host_name, offer::Offer, settings::Settings};
use crate::{
    Globals,
    failure::Failure,
    home::Home,
    output,
    service::{
        process::{KEY_VARIABLE, hide_secrets, stop_signal, supplied_key},
        token, token_in,
    },
    wiring::{self, Records},
};

#[derive(clap::Args)]
#[command(
    after_help = "PURSER_SERVICE_TOKEN is sent to the service, and PURSER_RELAY_TOKEN to the relay. For devices \
    to approve, set PURSER_APPROVAL_KEY to the service's approval key."
)]
pub(crate) struct Arguments {
    /// The relay to stay on
    #[arg(long, value_name = "URL")]
    relay: RelayUrl,
    /// The Agent Service, such as http://127.0.0.1:8790
    #[arg(long, value_name = "URL")]
    service: String,
    #[command(flatten)]
    pairing: PairingArguments,
}

#[derive(clap::Args)]
pub(crate) struct PairingArguments {
    /// Print a link that pairs one device to watch, drive or approve [default: a link only if no device is paired]
    #[arg(long, value_name = "SCOPE", requires = "relay")]
    pair: Option<Scope>,
    /// Where you host the exported console, so that a phone can open the link
    #[arg(long, value_name = "URL", requires = "relay")]
    console: Option<ConsoleUrl>,
}

/// This computer, as a machine that devices reach.
pub(crate) struct Machine {
    adapter: Adapter,
    wanted_scope: Option<Scope>,
    has_approval_key: bool,
    link_lifetime: Duration,
}

pub(super) async fn run(arguments: Arguments, home: &Home, globals: &Globals) -> Result<(), Failure> {
    hide_secrets()?;
    let service = service(&arguments.service, token()?)?;
    let (own_home, own_globals) =
        (Home { config_file: home.config_file.clone(), data: home.data.clone() }, globals.clone());
    let connection =
        Connection::new(move || wiring::connect(&own_home, &own_globals, Records::Unused).map_err(Failure::into_error));
    let machine = Machine::open(arguments.relay, arguments.pairing, supplied_key()?, Arc::new(connection), home)?;
    let offer = machine.offer_link(globals.json).await?;
    let stop = stop_signal()?;
    if globals.json {
        output::json(&offer.to_json())?;
    } else {
        output::say("The adapter is running. Stop it with Ctrl-C.");
        offer.show();
    }
    tokio::select! {
        () = stop => Ok(()),
        never = machine.run(service) => match never {},
    }
}

pub(crate) fn service(url: &str, token: Option<SecretString>) -> Result<Service, Failure> {
    Service::new(url, token).map_err(|rule| Failure::bad_input(format!("--service: {rule}")))
}

impl Machine {
    pub(crate) fn open(
        relay: RelayUrl,
        pairing: PairingArguments,
        approval_key: Option<SecretString>,
        connection: Arc<Connection>,
        home: &Home,
    ) -> Result<Self, Failure> {
        let Settings { name, console, allow_all, command, link_seconds } = Settings::read(home)?;
        let console = pairing.console.or(console);
        if console.as_ref().is_some_and(ConsoleUrl::uses_tls) && !relay.is_secure() {
            return Err(Failure::bad_input("a browser does not let a console on https reach a relay on plain http")
                .hint("put a proxy that does TLS in front of the relay, and give its https address"));
        }
        let mut options =
            Options::new(adapter_folder(home), relay, wiring::http::dialler()?, name.unwrap_or_else(host_name));
        options.relay_token = token_in(RELAY_TOKEN_VARIABLE)?;
        if options.relay_token.is_some() && !options.relay.is_secure() {
            let message =
                format!("{RELAY_TOKEN_VARIABLE} would travel in clear, since the relay's address is not https");
            return Err(Failure::bad_input(message).hint(
                "put a proxy that does TLS in front of the relay, and give its https address; or unset the variable",
            ));
        }
        options.console = console;
        options.approval_key = approval_key;
        options.allow_all = allow_all;
        options.wants_notices = command.is_some();
        if let Some(seconds) = link_seconds {
            options.link_lifetime = Duration::from_secs(seconds.get().into());
        }
        let (has_approval_key, link_lifetime) = (options.approval_key.is_some(), options.link_lifetime);
        let adapter = Adapter::open(options, AdapterHost { connection, http: wiring::http::guarded()?, command })?;
        Ok(Self { adapter, wanted_scope: pairing.pair, has_approval_key, link_lifetime })
    }

    /// A link that nobody asked for goes only to a person or to the program that started this, never to a log.
    pub(crate) async fn offer_link(&self, json: bool) -> Result<Offer, Failure> {
        let offer = async |scope| {
            let link = self.adapter.make_link(scope).await;
            link.map(|link| Offer::Link { link: Box::new(link), scope, lifetime: self.link_lifetime })
        };
        let is_logged = !json && !io::stderr().is_terminal();
        if let Some(scope) = self.wanted_scope {
            if scope == Scope::Approve && self.has_approval_key && is_logged {
                return Err(Failure::bad_input(
                    "a link that approves is not written to a log, where agents could read it",
                )
                .hint("run this once in a terminal, or make the link under Devices in the console"));
            }
            return offer(scope).await.map_err(|problem| {
                let hint = match self.has_approval_key {
                    true => "make or unlock the wallet, or use --pair drive".to_owned(),
                    false => format!("set {KEY_VARIABLE} to that key, or use --pair drive"),
                };
                Failure::bad_input(problem.message).hint(hint)
            });
        }
        if self.adapter.has_devices() || is_logged {
            return Ok(Offer::None);
        }
        if self.has_approval_key {
            match offer(Scope::Approve).await {
                Ok(offer) => return Ok(offer),
                Err(problem) => output::warn(format!("the link will not approve, because {problem}")),
            }
        }
        offer(Scope::Drive).await.map_err(|problem| Failure::bad_input(problem.message))
    }

    #[cfg(unix)]
    pub(crate) fn device_routes(&self) -> Arc<dyn purser_service::Responder> {
        Arc::new(super::device_routes::DeviceRoutes(self.adapter.clone()))
    }

    pub(crate) async fn run(&self, service: Service) -> Infallible {
        self.adapter.run(service).await
    }
}
