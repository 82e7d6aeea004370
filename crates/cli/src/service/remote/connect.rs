//! `purser connect`.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use hyper::{Request, Response, body::Bytes};
use purser_protocol::text::clean_to;
use purser_relay::{PairLink, Problem, Secret, device::Device, wire::MAX_BODY_BYTES};
use purser_service::{Gateway, Responder, ResponseBody};
use secrecy::SecretString;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{host::tell, host_name};
use crate::{
    failure::Failure,
    home::Home,
    input,
    service::{
        process::{Greeting, PORT_VARIABLE, hide_secrets, port, stop_signal, supplied_key},
        token,
    },
    wiring,
};

const MAX_LINK_BYTES: usize = 4096;
/// How long the first line waits for the machines, so that whoever reads it then finds a true roster.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(after_help = "It serves the console and the Agent Service's routes on 127.0.0.1, and admits whom \
    `purser serve` would. PURSER_SERVICE_TOKEN and PURSER_APPROVAL_KEY apply to this port, not to the machine.")]
pub(crate) struct Arguments {
    /// The pairing link, or - to read it from standard input [default: reconnect to the machines already paired]
    link: Option<String>,
    /// The port on 127.0.0.1, or 0 for any free one [default: MANIFOLDONE_AGENT_SERVICE_PORT, else 8790]
    #[arg(long)]
    port: Option<u16>,
    /// What the machine lists this computer as [default: its host name]
    #[arg(long, requires = "link")]
    name: Option<String>,
}

struct Port {
    device: Device,
    approval_key: SecretString,
}

pub(super) async fn run(arguments: Arguments, home: &Home, json: bool) -> Result<(), Failure> {
    hide_secrets()?;
    let link = arguments.link.as_deref().map(read_link).transpose()?;
    let approval_key = supplied_key()?.unwrap_or_else(|| String::from(Secret::random()).into());
    let device = Device::open(&home.data.join("machines"), wiring::http::dialler()?, Arc::new(tell))?;
    if link.is_none() && device.machines().is_empty() {
        return Err(Failure::bad_input("this computer is not paired with a machine")
            .hint("on the machine, run `purser serve --relay URL --pair drive`, and give this command its link"));
    }
    // A link works once, so whatever else can fail comes first.
    let gateway = Gateway::start(port(arguments.port)?, token()?).await.map_err(|error| {
        Failure::failed("SERVICE_FAILED", error.to_string())
            .hint(format!("choose another port with --port or {PORT_VARIABLE}"))
    })?;
    if let Some(link) = link {
        let machine = device.pair(&link, &arguments.name.unwrap_or_else(host_name)).await.map_err(not_paired)?;
        let about = machine.presence().borrow().about.clone();
        tell(&format!("Paired with {}. This computer may {}.", about.name, about.scope));
    }
    let deadline = Instant::now() + FIRST_CONTACT;
    for machine in device.machines() {
        _ = timeout_at(deadline, machine.presence().wait_for(|it| it.online || it.problem.is_some())).await;
    }

    let stop = stop_signal()?;
    let greeting = Greeting { url: gateway.url(), approval_key: &approval_key, made_token: gateway.made_token() };
    greeting.print("This computer is listening for its machines' clients.", json.then(|| json!({})))?;
    gateway.run(Arc::new(Port { device, approval_key }), MAX_BODY_BYTES, stop).await;
    Ok(())
}

/// The parser of the command line would repeat a bad link, and its secret with it.
fn read_link(argument: &str) -> Result<PairLink, Failure> {
    let text = match argument {
        "-" => String::from_utf8_lossy(&input::read(Path::new("-"), MAX_LINK_BYTES)?).into_owned(),
        link => link.to_owned(),
    };
    text.parse().map_err(|fault: &str| Failure::bad_input(fault).hint("copy the whole link that the machine printed"))
}

fn not_paired(problem: Problem) -> Failure {
    let failure = Failure::failed("PAIRING_FAILED", clean_to(&problem.message, 600)).detail("reason", &problem.code);
    match problem.code.as_str() {
        "LINK_SPENT" => failure.hint("if it paired this computer, run `purser connect` with no link"),
        "LINK_FORGED" => failure.hint("use only a link that the machine itself printed"),
        _ => failure.hint("check that the machine says that it is connected to the relay, then use the link again"),
    }
}

#[async_trait]
impl Responder for Port {
    async fn respond(&self, request: Request<Bytes>) -> Response<ResponseBody> {
        self.device.serve(request, &self.approval_key).await
    }
}
