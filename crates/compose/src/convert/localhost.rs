//! Variables that point at the developer's machine. On a provider, `localhost` is only the container itself.

use std::net::IpAddr;

use purser_core::spec::is_database_port;
use purser_protocol::manifest::shown_key;

use super::{
    addresses::{self, Address},
    service::Service,
};
use crate::{field::Field, value::Kind};

const NAMES_OF_THE_ENGINES_HOST: [&str; 4] =
    ["host.docker.internal", "gateway.docker.internal", "host.containers.internal", "docker.for.mac.localhost"];

/// Words in the name of a variable that says where to listen, what to check or whom to let in.
const NOT_DESTINATIONS: &str = "LISTEN LISTENER LISTENERS BIND BINDING HEALTH HEALTHCHECK PROBE LIVENESS READINESS \
    ALLOW ALLOWED ALLOWLIST WHITELIST TRUSTED CORS ORIGINS";
const VARIABLES_THAT_ARE_NOT_DESTINATIONS: [&str; 4] = ["NO_PROXY", "ASPNETCORE_URLS", "DOTNET_URLS", "URLS"];

/// Words in the name of a variable that leads to another program. `HOST` alone is as often where to listen.
const OTHER_PROGRAMS: &str = "DB DATABASE PG PGHOST POSTGRES POSTGRESQL MYSQL MARIADB MONGO MONGODB REDIS VALKEY \
    MEMCACHED CACHE ELASTICSEARCH RABBITMQ AMQP BROKER SMTP MAIL EMAIL";

pub(super) fn check(services: &[Service]) {
    for service in services {
        for (name, (value, field)) in &service.environment {
            let Some(text) = text_to_judge(value, field).filter(|_| may_be_destination(name)) else { continue };
            let found = addresses::in_variable(name, text);
            if let Some(problem) = found.iter().find_map(|address| problem(address, name, service, services)) {
                field.warn(format!("`{}` {problem}", shown_key(name)));
            }
        }
    }
}

/// The public service whose page a variable names on the developer's machine, and the path of that page.
pub(super) fn page_of_public_service<'v, 's, 'a>(
    name: &str,
    value: &'v str,
    services: &'v [Service<'s, 'a>],
) -> Option<(&'v Service<'s, 'a>, &'v str)> {
    let rest =
        value.strip_prefix("http://").filter(|_| may_be_destination(name) || has_word_among(name, "CORS ORIGINS"))?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
    let port = port.parse().ok().filter(|_| is_loopback(host))?;
    let public = services.iter().find(|service| service.ports.has_https && service.ports.is_published_as(port))?;
    Some((public, path))
}

/// A model could learn a withheld value from which warning it causes, so only what the Compose file spells out counts.
fn text_to_judge<'t>(value: &'t str, field: &'t Field) -> Option<&'t str> {
    if !field.import.request.is_confined {
        return Some(value);
    }
    match &field.value.kind {
        Kind::Text(scalar) if field.key == "environment" && scalar.is_withheld => scalar.written.as_deref(),
        Kind::Text(_) if field.key == "environment" => Some(value),
        _ => None,
    }
}

fn may_be_destination(name: &str) -> bool {
    !has_word_among(name, NOT_DESTINATIONS)
        && !VARIABLES_THAT_ARE_NOT_DESTINATIONS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn has_word_among(name: &str, words: &str) -> bool {
    addresses::words_of(name).iter().any(|word| words.split_whitespace().any(|known| known == word))
}

/// What is wrong with an address and how to cure it, in words that follow the variable's name.
fn problem(address: &Address, name: &str, own: &Service, services: &[Service]) -> Option<String> {
    let is_engines_host = NAMES_OF_THE_ENGINES_HOST.iter().any(|known| known.eq_ignore_ascii_case(address.host));
    if !is_engines_host && !is_loopback(address.host) {
        return None;
    }
    let is_web = matches!(address.scheme, Some("http" | "https" | "ws" | "wss"));
    let port = address.port.or((address.scheme == Some("http")).then_some(80));
    let publishes = |service: &Service| port.is_some_and(|port| service.ports.is_published_as(port));
    let listens = |service: &Service| port.is_some_and(|port| service.ports.listens_on(port));

    let public_address = "write `${PURSER_URL}`, which is the app's own address";
    if is_web && publishes(own) && own.ports.has_https {
        return Some(format!("names a port that is published only on your machine; {public_address}"));
    }
    if !is_engines_host && (listens(own) || own.is_database || !leads_to_another_program(address, name)) {
        return None;
    }
    let mut others = services.iter().filter(|service| service.member.name != own.member.name);
    let other = others.clone().find(|service| publishes(service)).or_else(|| others.find(|service| listens(service)));
    Some(match other {
        Some(other) if is_web && other.ports.has_https => format!(
            "names a port of `{0}` on your machine; for a container, write `{0}` and its container port, \
             and for a browser, {public_address}",
            other.member.name
        ),
        Some(other) => format!(
            "names a port of `{0}` on your machine; write `{0}` as the host, with its container port",
            other.member.name
        ),
        None if is_engines_host => "points at your machine, which a provider cannot reach; \
             run that program as a service and write the service's name, or write a public address"
            .to_owned(),
        None => "points at the container itself, which lists no such port; \
                 write the name of the service that it should reach, or a public address"
            .to_owned(),
    })
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Whether a loopback address is one to connect to, and not one to listen on.
fn leads_to_another_program(address: &Address, name: &str) -> bool {
    let is_url = address.scheme.is_some_and(|scheme| !matches!(scheme, "tcp" | "udp" | "file"));
    let is_connection_string = address.has_own_label && has_word_among(name, "DSN CONNECTION CONNECTIONSTRINGS");
    is_url || is_connection_string || address.port.is_some_and(is_database_port) || has_word_among(name, OTHER_PROGRAMS)
}
