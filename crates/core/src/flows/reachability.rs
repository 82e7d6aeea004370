//! Whether anything answers at a running app's addresses.
//!
//! Without a health check, a provider calls an app ready if its containers stay up. It does not look at their ports.

use std::time::Duration;

use futures_util::future::join_all;
use purser_protocol::{
    Request, TransportFault,
    manifest::{FredPolicy, Service, read_as_fred},
    provider::Connection,
    text::clean_to,
};
use url::Url;

use crate::model::{Client, Remedy, web_addresses};

const MAX_SERVICES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);

/// What was learnt of the port that a service's address leads to.
pub(crate) struct PortCheck {
    service: String,
    port: u16,
    pub(crate) reply: AddressReply,
    /// What the image `EXPOSE`s, if that gives cause to doubt the port.
    exposed_instead: Vec<u16>,
}

/// What came of trying an address. Each text starts with that address.
pub(crate) enum AddressReply {
    Answered(String),
    /// The request got to the provider's host, and the app did not take it.
    Unanswered(String),
    /// The request did not get that far, which says nothing of the app.
    Unreached(String),
    NotTried,
}

/// Checks each service that publishes a TCP port. An app that does not answer is given `time_to_start`.
pub(crate) async fn check_ports(
    client: &Client,
    manifest: &[u8],
    connection: &Connection,
    time_to_start: Duration,
) -> Vec<PortCheck> {
    let services = read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services).unwrap_or_default();
    let addresses = web_addresses(connection);
    let mut checks = Vec::new();
    for service in &services {
        let Some(port) = service.ingress_port().map(|port| port.number) else { continue };
        let mut own = addresses.iter().filter(|address| address.service == service.name);
        let address = own.find(|address| address.port.is_none_or(|own| own == port));
        let url = address.and_then(|address| Url::parse(&address.url).ok());
        checks.push(check_port(client, service, port, url, time_to_start));
    }
    checks.truncate(MAX_SERVICES);
    join_all(checks).await
}

async fn check_port(
    client: &Client,
    service: &Service,
    port: u16,
    url: Option<Url>,
    time_to_start: Duration,
) -> PortCheck {
    let mut reply = AddressReply::NotTried;
    if let Some(url) = url.filter(can_be_tried) {
        let deadline = client.clock.elapsed() + time_to_start;
        reply = try_address(client, &url).await;
        while matches!(reply, AddressReply::Unanswered(_)) && client.clock.elapsed() < deadline {
            client.clock.sleep(PAUSE).await;
            reply = try_address(client, &url).await;
        }
    }
    // An app can be told to listen elsewhere than its image says, so an answer or such a setting outweighs that.
    let is_in_doubt = match reply {
        AddressReply::Answered(_) => false,
        AddressReply::Unanswered(_) => true,
        AddressReply::Unreached(_) | AddressReply::NotTried => !is_configured_with(service, port),
    };
    let exposed = if is_in_doubt { client.exposed_ports(&service.image).await } else { None };
    let exposed_instead = exposed.filter(|exposed| !exposed.contains(&port)).unwrap_or_default();
    PortCheck { service: service.name.clone(), port, reply, exposed_instead }
}

/// The provider chose the address, so the request is an untrusted one, and goes through the guard.
async fn try_address(client: &Client, url: &Url) -> AddressReply {
    let mut request = Request::get(url.clone());
    request.timeout = TIMEOUT;
    request.reports_redirect = true;
    request.max_reply_bytes = 64 << 10;
    match client.http.send(request).await {
        // These come from the provider's proxy when it gets nothing from the container.
        Ok(reply) if matches!(reply.status, 502..=504) => {
            AddressReply::Unanswered(format!("{url} gives HTTP {}", reply.status))
        }
        Ok(reply) => AddressReply::Answered(format!("{url} answers, with HTTP {}", reply.status)),
        Err(error) => {
            let cause = clean_to(&error.message, 200);
            match error.fault {
                TransportFault::TooLarge => AddressReply::Answered(format!("{url} answers")),
                // An address with a port of its own has no proxy before the container.
                TransportFault::Refused | TransportFault::Reset if url.port().is_some() => {
                    AddressReply::Unanswered(format!("{url} takes no request ({cause})"))
                }
                _ => AddressReply::Unreached(format!("{url} could not be tried from here: {cause}")),
            }
        }
    }
}

/// Names under `.invalid`, which the sandbox gives to simulated containers, never resolve. And a browser lets no page
/// read another site's reply, which would look the same as a fault.
fn can_be_tried(url: &Url) -> bool {
    !cfg!(target_arch = "wasm32") && url.host_str().is_some_and(|host| !host.ends_with(".invalid"))
}

fn is_configured_with(service: &Service, port: u16) -> bool {
    let port = port.to_string();
    let mut settings = service.env.values().chain(&service.command).chain(&service.args);
    settings.any(|setting| setting.split(|c: char| !c.is_ascii_digit()).any(|number| number == port))
}

impl PortCheck {
    /// A clause on why the port seems to be wrong, and what to do; `None` if nothing speaks against it.
    pub(crate) fn problem(&self) -> Option<(String, Remedy)> {
        let Self { service, port, .. } = self;
        let exposed: Vec<_> = self.exposed_instead.iter().take(10).map(u16::to_string).collect();
        let exposed = exposed.join(", ");
        let problem = match &self.reply {
            AddressReply::Unanswered(what) if exposed.is_empty() => {
                format!("nothing answers on port {port} of `{service}`: {what}")
            }
            AddressReply::Unanswered(what) => {
                format!("nothing answers on port {port} of `{service}`: {what}, and its image exposes {exposed}")
            }
            _ if exposed.is_empty() => return None,
            _ => format!("port {port} of `{service}` may be wrong: its image exposes {exposed}"),
        };
        let remedy = match self.exposed_instead[..] {
            [] => {
                "unless the app is still starting or speaks no HTTP, publish the port that it listens on, and have it \
                   listen on 0.0.0.0 rather than localhost"
                    .to_owned()
            }
            [only] => format!("publish port {only}, or have the app listen on {port}"),
            _ => format!("publish the one that the app listens on, or have it listen on {port}"),
        };
        Some((problem, Remedy::new(remedy, &[])))
    }

    /// A line for the end of a deploy.
    pub(crate) fn warning(&self) -> Option<String> {
        match (self.problem(), &self.reply) {
            (Some((problem, remedy)), _) => Some(format!("{problem}; {remedy}")),
            (None, AddressReply::Unreached(what)) => Some(what.clone()),
            (None, _) => None,
        }
    }
}
