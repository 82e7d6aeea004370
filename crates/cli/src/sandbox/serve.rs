//! `purser sandbox serve`.

use std::{net::Ipv4Addr, time::Duration};

use purser_sandbox::{Fault, Injection, Options, Sandbox};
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
    /// Something to go wrong; may be repeated. --help lists the names
    #[arg(long = "fault", value_name = "NAME[=COUNT]", value_parser = fault)]
    faults: Vec<(Fault, Injection)>,
}

pub(super) async fn run(
    Arguments { port, block_time, start_time, faults }: Arguments,
    home: &Home,
    json: bool,
) -> Result<(), Failure> {
    let cannot_listen = |error| {
        Failure::failed(FAILED, format!("cannot listen on 127.0.0.1:{port}: {error}"))
            .hint("choose another port with --port; 0 picks a free one")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let origin = Url::parse(&format!("http://{address}")).expect("a socket address makes a URL");
    let options = Options::default()
        .origin(&origin)
        .block_time(block_time.unwrap_or_default())
        .start_time(start_time.unwrap_or_default());
    let Opened { sandbox, has_engine, containers } = open(home, options)?;

    let variables = variables(&sandbox, has_engine, home);
    if json {
        println!("{}", json!({"env": Value::from_iter(variables)}));
    } else {
        for (name, value) in variables {
            println!("export {name}='{}'", value.replace('\'', r"'\''"));
        }
    }
    eprintln!("The sandbox is listening on {address}. Its money is play money, and {containers}");
    for (fault, injection) in faults {
        eprintln!("Fault {fault}: {}", fault.description());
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
fn variables(sandbox: &Sandbox, has_engine: bool, home: &Home) -> [(&'static str, String); 8] {
    [
        ("COSMOS_RPC_URL", sandbox.rpc_url().into()),
        ("COSMOS_CHAIN_ID", sandbox.chain_id().to_owned()),
        ("COSMOS_MNEMONIC", sandbox.mnemonic().phrase().expose_secret().to_owned()),
        // A keyfile outranks a mnemonic, so clients are sent to look where there is none.
        ("MANIFEST_KEY_FILE", folder(home).join("no-keyfile").display().to_string()),
        ("MANIFEST_FRED_COMPATIBILITY", sandbox.fred_compatibility_json()),
        ("PURSER_FAUCET_URL", sandbox.faucet_url().into()),
        ("PURSER_ALLOW_LOOPBACK", "1".to_owned()),
        (containers::VARIABLE, if has_engine { "on" } else { "off" }.to_owned()),
    ]
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = crate::duration::parse(text).filter(|span| *span <= Duration::from_hours(1));
    span.ok_or("give a number and a unit, such as 6s or 500ms, of at most an hour")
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
