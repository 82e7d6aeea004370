//! `public-port`: a port that is rarely meant for the internet is about to be opened to it.

use purser_protocol::{
    manifest::{ImageRef, Port, Protocol, Service},
    text::clean,
};

use crate::{
    Risk, RiskKind,
    spec::{AppSpec, KnownImage, is_database_port, is_debugger_port},
};

/// A port that the running app has open already is no new risk.
pub(super) fn risks(spec: &AppSpec, running: &[Service]) -> Vec<Risk> {
    let mut risks = Vec::new();
    for service in spec.services() {
        let name = service.name.as_deref().unwrap_or(Service::SINGLE_NAME);
        let provenance = spec.origin().provenance.services.get(name);
        if provenance.is_some_and(|provenance| provenance.is_public) {
            continue;
        }
        let image = service.image.parse::<ImageRef>().ok();
        let is_database = image.as_ref().and_then(KnownImage::of).is_some_and(KnownImage::is_private);
        let open: Vec<_> = running.iter().filter(|old| old.name == name).flat_map(|old| &old.ports).collect();
        // Only a Compose file gives a service its provenance, and only it has `x-purser`.
        let remedy = match provenance {
            Some(_) => "Move it to `expose`, or set `x-purser: {public: true}` on the service if it is meant.",
            None => "To keep it private, list it under a service's `expose`, beside the services that use it.",
        };
        for port in service.ports.iter().filter_map(|key| Port::parse(key, false)) {
            if open.iter().any(|old| old.number == port.number && old.protocol == port.protocol) {
                continue;
            }
            let is_tcp = port.protocol == Protocol::Tcp;
            let is_from_override = provenance.is_some_and(|provenance| provenance.override_ports.contains(&port.key));
            // A database can be told to listen anywhere, but port 80 is how one asks for a web page.
            let is_of_database = (is_database && port.number != 80) || (is_tcp && is_database_port(port.number));
            let reason = if is_of_database {
                "is a database's"
            } else if is_tcp && is_debugger_port(port.number, image.as_ref()) {
                "is a debugger's, through which anyone can run code"
            } else if is_from_override {
                "comes only from the override file, which is usually for development"
            } else {
                continue;
            };
            let mut message = format!(
                "Port {} of `{}` {reason}, and it would be open to the internet without TLS. {remedy}",
                port.number,
                clean(name)
            );
            if is_from_override {
                message.push_str(" To leave the override file out, name the Compose file.");
            }
            risks.push(RiskKind::PublicPort.because(message));
        }
    }
    risks
}
