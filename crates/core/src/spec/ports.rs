//! What a port's number says of the program behind it.

/// Those of SQL Server, Oracle, etcd, MySQL, Postgres, CouchDB, Redis, Neo4j, Cassandra, Elasticsearch, memcached,
/// CockroachDB and MongoDB.
const DATABASE_PORTS: [u16; 15] =
    [1433, 1521, 2379, 3306, 33060, 5432, 5984, 6379, 7687, 9042, 9200, 9300, 11211, 26257, 27017];

/// Whether a database or a cache usually listens on this port.
#[doc(hidden)]
pub fn is_database_port(port: u16) -> bool {
    DATABASE_PORTS.contains(&port)
}
