//! Which of an app's addresses suit a browser, and which are a database's.

use purser_protocol::{
    manifest::{ImageRef, Port, Protocol},
    provider::{Connection, WebAddress},
};

use crate::model::spec::is_port_of_database;

/// The ports on which databases serve HTTP: those of etcd, CouchDB, Qdrant, Neo4j, Chroma and SurrealDB, Redis Stack,
/// CockroachDB, InfluxDB, Couchbase, ClickHouse, ArangoDB, QuestDB and Elasticsearch.
const DATABASE_PORTS_WITH_HTTP: [u16; 13] =
    [2379, 5984, 6333, 7474, 8000, 8001, 8080, 8086, 8091, 8123, 8529, 9000, 9200];

fn is_database(image: Option<&str>, tcp_port: u16) -> bool {
    let image = image.and_then(|image| image.parse::<ImageRef>().ok());
    is_port_of_database(image.as_ref(), tcp_port, Protocol::Tcp)
}

/// A provider gives every container with a TCP port an HTTPS name, but most databases could not answer there.
pub(crate) fn may_speak_http(image: Option<&str>, tcp_port: u16) -> bool {
    !is_database(image, tcp_port) || DATABASE_PORTS_WITH_HTTP.contains(&tcp_port)
}

/// The app's own addresses, among which is no database's.
pub(crate) fn web_addresses(connection: &Connection) -> Vec<WebAddress> {
    connection.web_addresses(|image, port| !is_database(image, port))
}

pub(crate) fn web_urls(connection: &Connection) -> Vec<String> {
    web_addresses(connection).into_iter().map(|address| address.url).collect()
}

/// The addresses of the databases that are reached over HTTP.
pub(crate) fn database_urls(connection: &Connection) -> Vec<String> {
    let own = web_urls(connection);
    let urls = connection.web_addresses(may_speak_http).into_iter().map(|address| address.url);
    urls.filter(|url| !own.contains(url)).collect()
}

/// `host:port` for each published port of a database.
pub(crate) fn database_addresses(connection: &Connection) -> Vec<String> {
    let mut published = connection.published_ports();
    published.retain(|(service, key, _)| {
        Port::parse(key, false).is_some_and(|port| is_database(connection.image_of(service), port.number))
    });
    published.into_iter().map(|(.., address)| address).collect()
}
