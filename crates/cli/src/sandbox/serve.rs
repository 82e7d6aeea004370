//! `purser sandbox serve`.

use std::{net::Ipv4Addr, time::Duration};

use purser_sandbox::{Fault, Fred, Injection, Options, PWR, Sandbox};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use url::Url;

use super::{FAILED, Opened, containers, folder, open, server};
use crate::{failure::Failure, home::Home};

#[derive(clap::Args)]
#[command(after_long_help = fault_list())]
pub(crate) struct Arguments {
    /// The port on 127.0.0.1, or 0 for any free one
    #[arg(long, default_value_t = 8791)]
    port: u16,
    /// The time between blocks, such as 1s or 500ms [default: a block for each transaction]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    block_time: Option<Duration>,
    /// How long a provider takes to start, restart or update an app [default: no time]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    start_time: Option<Duration>,
    /// How long a closed app takes to stop, before its data shows as retained [default: 3s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    stop_time: Option<Duration>,
    /// The time between a provider's sweeps, which restart failed apps and route domains [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = sweep)]
    sweep: Option<Duration>,
    /// Have the first provider, like the second, retain the data of a closed app
    #[arg(long)]
    retention: bool,
    /// Have the providers take images from this registry too, such as 127.0.0.1:5000; may be repeated
    #[arg(long = "allow-registry", value_name = "HOST")]
    registries: Vec<String>,
    /// Something to go wrong; may be repeated. --help lists the names
    #[arg(long = "fault", value_name = "NAME[=COUNT]", value_parser = fault)]
    faults: Vec<(Fault, Injection)>,
    /// Confine the faults of providers to this one
    #[arg(long, value_name = "PROVIDER", requires = "faults")]
    fault_provider: Option<Provider>,
    /// The age of the last block under --fault stalled-node [default: 10 days]
    #[arg(long, value_name = "DURATION", value_parser = age, requires = "faults")]
    stall_age: Option<Duration>,
    /// How long --fault late-delivery holds a request [default: 8s]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "faults")]
    delivery_delay: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Provider {
    First,
    Second,
}

impl Arguments {
    fn options(&self, origin: &Url) -> Options {
        let mut options = Options::default()
            .origin(origin)
            .block_time(self.block_time.unwrap_or_default())
            .start_time(self.start_time.unwrap_or_default());
        if let Some(delay) = self.stop_time {
            options = options.stop_time(delay);
        }
        if let Some(interval) = self.sweep {
            options = options.sweep(interval);
        }
        options = self.registries.iter().fold(options, Options::allow_registry);
        if self.retention { options.with_retention() } else { options }
    }

    /// A fault as the other flags shape it, and a line that says what it does.
    fn stage(&self, fault: Fault, mut injection: Injection) -> (Injection, String) {
        let mut line = format!("Fault {fault}: {}", fault.description());
        let delay = match fault {
            Fault::StalledNode => self.stall_age,
            Fault::LateDelivery => self.delivery_delay,
            _ => None,
        };
        if let Some(delay) = delay {
            injection = injection.late_by(delay);
            line += &format!(" Here that time is {} s.", delay.as_secs_f64());
        }
        if let Some(provider) = self.fault_provider
            && fault.is_of_a_provider()
        {
            let (fred, name) = match provider {
                Provider::First => (Fred::First, "first"),
                Provider::Second => (Fred::Second, "second"),
            };
            injection = injection.at(fred);
            line += &format!(" It strikes only the {name} provider.");
        }
        (injection, line)
    }
}

pub(super) async fn run(arguments: Arguments, home: &Home, json: bool) -> Result<(), Failure> {
    let port = arguments.port;
    let cannot_listen = |error| {
        Failure::failed(FAILED, format!("cannot listen on 127.0.0.1:{port}: {error}"))
            .hint("choose another port with --port; 0 picks a free one")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let origin = Url::parse(&format!("http://{address}")).expect("a socket address makes a URL");
    let Opened { sandbox, engine_socket, containers } = open(home, arguments.options(&origin))?;

    let variables = variables(&sandbox, engine_socket.is_some(), home);
    if json {
        println!("{}", json!({"env": Value::from_iter(variables)}));
    } else {
        for (name, value) in variables {
            println!("export {name}='{}'", value.replace('\'', r"'\''"));
        }
    }
    eprintln!("The sandbox is listening on {address}. Its money is play money, and {containers}");
    for &(fault, injection) in &arguments.faults {
        let (injection, line) = arguments.stage(fault, injection);
        eprintln!("{line}");
        sandbox.inject(injection);
    }
    eprintln!("Stop it with Ctrl-C.");
    // Each request is committed before it is answered, so a signal may end the process at any moment.
    tokio::select! {
        biased;
        never = sandbox.keep_tending() => match never {},
        never = server::serve(listener, origin, sandbox.clone()) => match never {},
    }
}

/// What points a client at the sandbox.
fn variables(sandbox: &Sandbox, has_engine: bool, home: &Home) -> [(&'static str, String); 12] {
    [
        ("COSMOS_RPC_URL", sandbox.rpc_url().into()),
        ("COSMOS_CHAIN_ID", sandbox.chain_id().to_owned()),
        ("COSMOS_MNEMONIC", sandbox.mnemonic().phrase().expose_secret().to_owned()),
        // A keyfile outranks a mnemonic, so clients are sent to look where there is none.
        ("MANIFEST_KEY_FILE", folder(home).join("no-keyfile").display().to_string()),
        ("MANIFEST_FRED_COMPATIBILITY", sandbox.fred_compatibility_json()),
        // Upstream's servers need these four.
        ("COSMOS_GAS_PRICE", format!("0.37{PWR}")),
        ("MANIFEST_FAUCET_URL", sandbox.faucet_url().into()),
        ("MANIFEST_AGENT_FETCH_GUARDED", "0".to_owned()),
        ("MANIFEST_FRED_FETCH_GUARDED", "0".to_owned()),
        ("PURSER_FAUCET_URL", sandbox.faucet_url().into()),
        ("PURSER_ALLOW_LOOPBACK", "1".to_owned()),
        (containers::VARIABLE, if has_engine { "on" } else { "off" }.to_owned()),
    ]
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = purser_operations::arguments::parse_duration(text).filter(|span| *span <= Duration::from_hours(1));
    span.ok_or("give a number and a unit, such as 6s or 500ms, of at most an hour")
}

fn sweep(text: &str) -> Result<Duration, &'static str> {
    let span = duration(text).ok().filter(|span| *span >= Duration::from_secs(1));
    span.ok_or("give a number and a unit, such as 10s, from a second to an hour")
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let span =
        purser_operations::arguments::parse_duration(text).filter(|span| *span <= Duration::from_hours(365 * 24));
    span.ok_or("give a number and a unit, such as 20m or 3d, of at most 365 days")
}

fn fault(text: &str) -> Result<(Fault, Injection), String> {
    let (name, count) = text.split_once('=').map_or((text, None), |(name, count)| (name, Some(count)));
    let fault = name.parse::<Fault>().map_err(|error| error.to_string())?;
    let Some(count) = count else { return Ok((fault, fault.rehearsal())) };
    let count =
        count.parse().ok().filter(|count| *count > 0).ok_or("the count after = must be a whole number above 0")?;
    Ok((fault, fault.rehearsal().times(count)))
}

fn fault_list() -> String {
    let lines: String = Fault::ALL.iter().map(|fault| format!("  {fault}\n      {}\n", fault.description())).collect();
    format!("Faults:\n{lines}\nA condition lasts, and an accident happens once, unless =COUNT says how often.")
}
