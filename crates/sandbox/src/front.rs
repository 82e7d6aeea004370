//! What lies between a client and the services: routing, and the faults of the way.

use purser_protocol::{Request, Response, TransportError, TransportFault};
use serde_json::Value;

use crate::{
    Fault, Fred, Target, rpc,
    time::{self, MINUTE},
    world::World,
};

pub(crate) const RPC: &str = "/rpc";
pub(crate) const FAUCET: &str = "/faucet";

/// A service, and the part of the path that is its own.
enum Service<'a> {
    Node(rpc::Calls),
    Provider(Fred, &'a str),
    Faucet(&'a str),
    /// With its reply, since a registry only reads.
    Registry(Response),
    None,
}

impl<'a> Service<'a> {
    fn of(request: &'a Request) -> Self {
        let below =
            |base| request.url.path().strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let provider = Fred::BOTH.into_iter().find_map(|fred| Some(Self::Provider(fred, below(fred.path())?)));
        let node = || below(RPC).map(|path| Self::Node(rpc::Calls::read(path, request)));
        provider.or_else(node).or_else(|| below(FAUCET).map(Self::Faucet)).unwrap_or(Self::None)
    }

    fn target(&self) -> Target {
        match self {
            Self::Node(calls) if calls.broadcasts() => Target::Broadcast,
            Self::Node(_) => Target::Chain,
            Self::Provider(_, path) => match path.rsplit('/').next() {
                Some("data") => Target::Upload,
                Some("restart" | "update" | "restore") => Target::Maintenance,
                _ => Target::Provider,
            },
            Self::Faucet(_) => Target::Faucet,
            Self::Registry(_) => Target::Registry,
            Self::None => Target::Any,
        }
    }

    fn provider(&self) -> Option<Fred> {
        if let Self::Provider(fred, _) = self { Some(*fred) } else { None }
    }
}

impl World<'_> {
    pub(crate) fn answer(&mut self, request: &Request) -> Result<Response, TransportError> {
        let service = if request.url.origin().ascii_serialization() == self.options.origin {
            Service::of(request)
        } else {
            Service::Registry(self.registry(request).ok_or_else(|| unknown_host(request))?)
        };
        self.faults.request = Some(service.target());
        self.faults.provider = service.provider();
        let skewed = matches!(service, Service::Provider(..)) && self.faults.bite(Fault::ClockSkew);
        let clock = self.now + if skewed { 2 * MINUTE } else { 0 };
        let reply = self.carry(service, request, clock);
        self.faults.request = None;
        self.faults.provider = None;
        let date = time::timestamp(clock).strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        Ok(reply?.with_header("date", date))
    }

    fn carry(
        &mut self,
        service: Service<'_>,
        request: &Request,
        clock: time::Nanos,
    ) -> Result<Response, TransportError> {
        let broken = || Err(TransportError::new(TransportFault::Reset, "the connection was reset"));
        if matches!(service, Service::Provider(..)) && self.faults.bite(Fault::ProviderDown) {
            return Err(TransportError::new(TransportFault::Refused, "the connection was refused"));
        } else if self.faults.bite(Fault::Hang) {
            return Err(TransportError::new(TransportFault::TimedOut, "no reply came in time"));
        } else if self.faults.bite(Fault::LostRequest) {
            return broken();
        } else if self.faults.bite(Fault::RateLimited) {
            return Ok(page(429, "429 Too Many Requests").with_header("retry-after", "1"));
        } else if self.faults.bite(Fault::ServerError) {
            return Ok(page(502, "502 Bad Gateway"));
        } else if self.faults.bite(Fault::ProxyPage) {
            return Ok(page(200, "Checking your browser"));
        }
        let changes_an_app = matches!(service.target(), Target::Upload | Target::Maintenance);
        if let Service::Provider(fred, path) = service
            && changes_an_app
            && let Some(late) = self.faults.strike(Fault::LateDelivery, Some(fred))
        {
            self.deliver_later(fred, path, request, late.delay());
            return Ok(page(504, "504 Gateway Time-out"));
        }
        let to_node = matches!(service, Service::Node(_));
        let reply = match service {
            Service::Node(calls) => self.node(calls),
            Service::Provider(fred, path) => self.provider(fred, path, request, clock),
            Service::Faucet(path) => self.faucet(path, request),
            Service::Registry(reply) => reply,
            Service::None => no_such_page(),
        };
        if to_node && self.faults.bite(Fault::NodeRestart) {
            self.catch_up();
            self.restart_node();
            broken()
        } else if self.faults.bite(Fault::LostReply) {
            broken()
        } else if self.faults.bite(Fault::GatewayTimeout) {
            Ok(page(504, "504 Gateway Time-out"))
        } else if changes_an_app && self.faults.bite(Fault::LateForbidden) {
            Ok(page(403, "403 Forbidden"))
        } else {
            Ok(reply)
        }
    }
}

fn unknown_host(request: &Request) -> TransportError {
    let host = request.url.host_str().unwrap_or_default();
    TransportError::new(TransportFault::UnknownHost, format!("the sandbox has no host {host}"))
}

pub(crate) fn json(status: u16, body: &Value) -> Response {
    Response::new(status, body.to_string()).with_header("content-type", "application/json")
}

pub(crate) fn text(status: u16, body: impl Into<String>) -> Response {
    Response::new(status, body.into()).with_header("content-type", "text/plain; charset=utf-8")
}

pub(crate) fn no_such_page() -> Response {
    text(404, "404 page not found\n")
}

fn page(status: u16, title: &str) -> Response {
    let body = format!("<html>\r\n<head><title>{title}</title></head>\r\n<body><h1>{title}</h1></body>\r\n</html>\r\n");
    Response::new(status, body).with_header("content-type", "text/html")
}
