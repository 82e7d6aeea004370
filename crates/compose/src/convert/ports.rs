//! `ports` and `expose`. All that a manifest lists under `ports` is open to the internet.

use std::{net::IpAddr, ops::RangeInclusive};

use indexmap::{IndexMap, IndexSet};
use purser_core::spec::{FindingTopic, KnownImage, Severity, is_database_port};
use purser_protocol::manifest::Port;
use serde_json::{Map, json};

use super::{Draft, service::Service, settings::Settings};
use crate::{
    field::{Field, listed},
    import::Import,
    value::Value,
    variables::SecretNames,
};

const MAX_PORTS: usize = 64;

/// Those of FTP, SSH, mail, DNS, TLS, MQTT, AMQP, Kafka and Minecraft.
const NOT_HTTP: [u16; 17] = [21, 22, 2222, 25, 53, 110, 143, 443, 465, 587, 993, 995, 1883, 5672, 8883, 9092, 25565];

#[derive(Default)]
pub(super) struct Ports {
    pub(super) has_https: bool,
    public: Vec<(u16, &'static str)>,
    private: IndexSet<u16>,
    /// The ports of the developer's machine that Docker would lead to the service.
    published: Vec<u16>,
}

/// One entry of `ports`.
struct Mapping<'a> {
    field: Field<'a>,
    numbers: RangeInclusive<u16>,
    /// The host's port, if it is one number. It shows what the service is for.
    published: Option<u16>,
    protocol: &'static str,
    /// Whether it is bound to one address of the host, which is how a port is kept from the world.
    is_local: bool,
    is_web: bool,
}

pub(super) fn convert<'a>(
    service: &Field<'a>,
    settings: &Settings,
    known: Option<KnownImage>,
    draft: &mut Draft<'a>,
) -> Ports {
    let (ports, expose) = (service.get("ports"), service.get("expose"));
    let (mut public, mut private) = (IndexMap::new(), IndexSet::new());
    for entry in expose.iter().flat_map(Field::items) {
        private.extend(exposed(&entry).into_iter().flatten());
    }
    let is_public = |mapping: &Mapping| {
        let mut numbers = mapping.numbers.clone().chain(mapping.published);
        let is_database = known.is_some_and(KnownImage::is_private) || numbers.any(is_database_port);
        settings.is_public || !(mapping.is_local || is_database)
    };
    let (opened, kept): (Vec<_>, Vec<_>) = ports.iter().flat_map(Field::items).filter_map(mapping).partition(is_public);
    let published = opened.iter().chain(&kept).filter_map(|mapping| mapping.published).collect();
    for mapping in opened {
        for number in mapping.numbers {
            *public.entry((number, mapping.protocol)).or_insert(false) |= mapping.is_web;
        }
    }
    for mapping in kept {
        if let Some(number) = mapping.numbers.clone().find(|number| public.contains_key(&(*number, mapping.protocol))) {
            mapping.field.warn(format!(
                "port {number} stays open to the internet, because another entry lists it too; \
                 remove that one, or write `ports: !override` in an override file"
            ));
            private.extend(mapping.numbers);
            continue;
        }
        let reason = if mapping.is_local { "is bound to one address" } else { "is a database's" };
        mapping.field.warn(format!(
            "port {} {reason}, so only the wallet's own services can reach it; \
             `x-purser: {{public: true}}` opens it to the internet",
            shown(&mapping.numbers)
        ));
        private.extend(mapping.numbers);
    }

    let ingress = ingress(&public, settings);
    if let Some(field) = ports.as_ref().filter(|_| !public.is_empty()) {
        let keys: Vec<_> = public.keys().map(|(number, protocol)| format!("{number}/{protocol}")).collect();
        let unmarked: Vec<_> = keys.iter().filter_map(|key| Port::parse(key, false)).collect();
        let routed = ingress.map(|number| format!("{number}/tcp"));
        let marked = routed.as_ref().filter(|key| Port::routed(&unmarked).is_some_and(|port| port.key != **key));
        describe(field, &keys, ingress);
        let config = |key: &String| if marked == Some(key) { json!({"ingress": true}) } else { json!({}) };
        draft.set("ports", keys.iter().map(|key| (key.clone(), config(key))).collect::<Map<_, _>>(), field);
    }
    if let Some(field) = expose.or(ports) {
        draft.set("expose", private.iter().map(u16::to_string).collect::<Vec<_>>(), &field);
    }
    Ports { has_https: ingress.is_some(), public: public.into_keys().collect(), private, published }
}

impl Ports {
    pub(super) fn listens_on(&self, port: u16) -> bool {
        self.private.contains(&port) || self.public.iter().any(|(number, _)| *number == port)
    }

    pub(super) fn is_published_as(&self, port: u16) -> bool {
        self.published.contains(&port)
    }

    /// The public ports that an earlier form of the service, if there was one, did not open to the world.
    pub(super) fn added_since(&self, earlier: Option<&Value>, import: &Import) -> Vec<String> {
        // The earlier form is not deployed, so its faults are reported to an import that is thrown away.
        let unheard = Import::new(import.request, SecretNames::Unknown);
        let ports = earlier.and_then(|service| Field::root(&unheard, service).get("ports"));
        let mappings: Vec<_> = ports.iter().flat_map(Field::items).filter_map(mapping).collect();
        let was_open = |(number, protocol): &(u16, &str)| {
            mappings.iter().any(|old| !old.is_local && old.protocol == *protocol && old.numbers.contains(number))
        };
        self.public
            .iter()
            .filter(|port| !was_open(port))
            .map(|(number, protocol)| format!("{number}/{protocol}"))
            .collect()
    }
}

/// The port for HTTPS: the one chosen, else the likeliest to speak HTTP, which the lowest often is not.
fn ingress(public: &IndexMap<(u16, &str), bool>, settings: &Settings) -> Option<u16> {
    let mut tcp =
        public.iter().filter(|((_, protocol), _)| *protocol == "tcp").map(|((number, _), is_web)| (*number, *is_web));
    let Some(chosen) = &settings.ingress else {
        let rank = |&(number, is_web): &(u16, bool)| {
            (!is_web, number != 80, number != 8080, NOT_HTTP.contains(&number), number)
        };
        return tcp.min_by_key(rank).map(|(number, _)| number);
    };
    let wanted = chosen.number()?;
    let found = tcp.find(|(number, _)| u64::from(*number) == wanted);
    if found.is_none() {
        chosen.error(format!(
            "{wanted} is not one of the service's public TCP ports; name a container port from `ports`"
        ));
    }
    found.map(|(number, _)| number)
}

fn describe(field: &Field, keys: &[String], ingress: Option<u16>) {
    let web = ingress.filter(|number| !NOT_HTTP.contains(number));
    let others: Vec<_> = keys.iter().filter(|key| web.is_none_or(|web| **key != format!("{web}/tcp"))).collect();
    let https = web.map(|number| format!("the provider's HTTPS address leads to port {number}"));
    if others.is_empty() {
        let message = format!("{}, and no host port is kept; use that address", https.unwrap_or_default());
        return field.report_on(Some(FindingTopic::HttpsPort), Severity::Note, message);
    }
    let hint = if others.iter().any(|key| *key == "443/tcp") {
        "a proxy cannot get its own certificates there, so serve plain HTTP and set `x-purser.domain`"
    } else {
        "the app's status shows which, and `expose` keeps a port private"
    };
    let https = https.map(|https| format!("{https}, and ")).unwrap_or_default();
    field
        .warn(format!("{https}the internet reaches {} on a random host port, not a fixed one; {hint}", listed(others)));
}

pub(super) fn check_reachable(root: &Field, services: &[Service]) {
    if let Some(field) = root.get("services").filter(|_| services.iter().all(|service| service.ports.public.is_empty()))
    {
        Field { key: "ports".to_owned(), ..field }.warn(
            "no service has a public port, so the app has no address; list the port that it serves on under `ports`",
        );
    }
}

/// One entry of `expose`. It only documents a port, since services reach each other on any.
fn exposed(entry: &Field) -> Option<RangeInclusive<u16>> {
    let text = entry.text().filter(|text| !text.is_empty())?;
    let numbers = text.split('/').next()?.rsplit(':').next()?;
    if parse_range(numbers).is_some_and(|numbers| numbers.len() > MAX_PORTS) {
        entry.note(format!(
            "a range of over {MAX_PORTS} ports is dropped, and other services reach them all the same; it can be removed"
        ));
        return None;
    }
    range(entry, numbers)
}

fn mapping(field: Field) -> Option<Mapping> {
    let text = |key| field.get(key).and_then(|field| field.text());
    let (address, published, target, name) = if field.value.as_map().is_some() {
        field.allow(&["target", "published", "host_ip", "protocol", "app_protocol", "mode", "name"]);
        (text("host_ip"), text("published"), field.require("target")?.text()?, text("protocol"))
    } else {
        let text = field.text()?.trim();
        let (text, name) = text.rsplit_once('/').map_or((text, None), |(text, name)| (text, Some(name)));
        let mut parts = text.rsplitn(3, ':');
        let (target, published) = (parts.next()?, parts.next());
        (parts.next(), published, target, name)
    };
    let address = address.map(|address| address.trim_matches(['[', ']'])).filter(|address| !address.is_empty());
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let is_local = match address.map(str::parse::<IpAddr>) {
        // An address in the host port's place, as in `127.0.0.1:80`, must not be dropped with that port.
        _ if !published.is_none_or(is_number) => None,
        None => Some(false),
        Some(Ok(address)) => Some(!address.is_unspecified()),
        Some(Err(_)) => (address == Some("localhost")).then_some(true),
    };
    let Some(is_local) = is_local else {
        field.error("the host's side is not an IP address and a port; write `8080:80` or `127.0.0.1:8080:80`");
        return None;
    };
    let is_web = published == Some("80") || text("app_protocol") == Some("http");
    let (numbers, protocol) =
        (range(&field, target)?, protocol(&field, name.filter(|name| !name.is_empty()).unwrap_or("tcp"))?);
    Some(Mapping {
        field,
        numbers,
        published: published.and_then(|text| text.parse().ok()),
        protocol,
        is_local,
        is_web,
    })
}

fn protocol(field: &Field, name: &str) -> Option<&'static str> {
    let protocol = ["tcp", "udp"].into_iter().find(|known| known.eq_ignore_ascii_case(name));
    if protocol.is_none() {
        field.error("a provider has only `tcp` and `udp`; use one of them");
    }
    protocol
}

fn range(field: &Field, text: &str) -> Option<RangeInclusive<u16>> {
    match parse_range(text) {
        Some(numbers) if numbers.len() <= MAX_PORTS => return Some(numbers),
        Some(numbers) => field.error(format!(
            "the range {} is over the {MAX_PORTS} ports that a service may have; narrow it",
            shown(&numbers)
        )),
        None => field
            .error("the container's port is not a number from 1 to 65535; write one, or a range such as `8000-8005`"),
    }
    None
}

fn parse_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Some(first..=last),
        _ => None,
    }
}

fn shown(numbers: &RangeInclusive<u16>) -> String {
    let (first, last) = (numbers.start(), numbers.end());
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}
