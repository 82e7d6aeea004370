//! Which of an app's addresses suit a browser.

use purser_protocol::{
    manifest::Port,
    provider::{Connection, WebAddress},
};

use crate::spec::is_database_port;

/// etcd, CouchDB and Elasticsearch are databases that are reached over HTTP.
const DATABASE_PORTS_WITH_HTTP: [u16; 3] = [2379, 5984, 9200];

pub(crate) fn may_speak_http(port: u16) -> bool {
    !is_database_port(port) || DATABASE_PORTS_WITH_HTTP.contains(&port)
}

/// A provider gives a database an HTTPS name too, but nothing could answer there.
pub(crate) fn web_addresses(connection: &Connection) -> Vec<WebAddress> {
    connection.web_addresses(may_speak_http)
}

pub(crate) fn web_urls(connection: &Connection) -> Vec<String> {
    web_addresses(connection).into_iter().map(|address| address.url).collect()
}

/// `host:port` for each published port of a database.
pub(crate) fn database_addresses(connection: &Connection) -> Vec<String> {
    let mut published = connection.published_ports();
    published.retain(|(_, key, _)| Port::parse(key, false).is_some_and(|port| !may_speak_http(port.number)));
    published.into_iter().map(|(.., address)| address).collect()
}
