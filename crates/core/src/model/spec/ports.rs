//! What a port's number says of the program behind it.

use purser_protocol::manifest::{ImageRef, Protocol};

use super::KnownImage;

/// Those of SQL Server, Oracle, etcd, MySQL, Postgres, CouchDB, Redis, Neo4j, Cassandra, Elasticsearch, memcached,
/// CockroachDB and MongoDB.
const DATABASE_PORTS: [u16; 15] =
    [1433, 1521, 2379, 3306, 33060, 5432, 5984, 6379, 7687, 9042, 9200, 9300, 11211, 26257, 27017];

/// Those of Delve, Visual Studio, Java, debugpy, Node.js and Chrome.
const DEBUGGER_PORTS: [u16; 8] = [2345, 40000, 4024, 5005, 5678, 5858, 9229, 9222];
/// Images that serve their own pages on a debugger's port.
const WEB_PORTS_OF_IMAGES: [(&str, u16); 3] = [("n8n", 5678), ("http-echo", 5678), ("rasa", 5005)];

/// Whether a database or a cache usually listens on this port.
#[doc(hidden)]
pub fn is_database_port(port: u16) -> bool {
    DATABASE_PORTS.contains(&port)
}

/// Whether a database or a cache listens on this port of this image.
///
/// A database can be told to listen anywhere, so its image counts too. But port 80 is how one asks for a web page.
pub(crate) fn is_port_of_database(image: Option<&ImageRef>, port: u16, protocol: Protocol) -> bool {
    let is_database_image = image.and_then(KnownImage::of).is_some_and(KnownImage::is_private);
    (is_database_image && port != 80) || (protocol == Protocol::Tcp && is_database_port(port))
}

/// Whether a debugger usually listens on this port of this image. A debugger runs the code of whoever connects.
pub(crate) fn is_debugger_port(port: u16, image: Option<&ImageRef>) -> bool {
    let name = image.and_then(|image| image.path().rsplit('/').next()).unwrap_or_default();
    DEBUGGER_PORTS.contains(&port) && !WEB_PORTS_OF_IMAGES.contains(&(name, port))
}
