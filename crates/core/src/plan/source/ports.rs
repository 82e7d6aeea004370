//! `public-port`: a port that is rarely meant for the internet is about to be opened to it.

use purser_protocol::{
    manifest::{ImageRef, Port, Protocol, Service},
    text::clean,
};

use crate::model::{
    Advice, Risk, RiskKind,
    spec::{AppSpec, is_debugger_port, is_port_of_database},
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
            let is_of_database = is_port_of_database(image.as_ref(), port.number, port.protocol);
            let reason = if is_of_database {
                "is a database's"
            } else if is_tcp && is_debugger_port(port.number, image.as_ref()) {
                "is a debugger's, through which anyone can run code"
            } else if is_from_override {
                "comes only from the override file, which is usually for development"
            } else {
                continue;
            };
            let name = clean(name);
            let message = format!(
                "Port {} of `{name}` {reason}, and it would be open to the internet without TLS. {remedy}",
                port.number
            );
            let risk = if is_from_override {
                let message = format!("{message} To leave the override file out, name the Compose file.");
                RiskKind::PublicPort.because(message).advise(Advice::NameFile)
            } else {
                RiskKind::PublicPort.because(message)
            };
            risks.push(risk);
        }
    }
    risks
}
