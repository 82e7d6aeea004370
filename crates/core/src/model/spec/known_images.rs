//! What is known of much-used images from their names alone.

use purser_protocol::manifest::ImageRef;

const DATABASES: &str = "postgres postgresql postgis pgvector pgvecto-rs pgautoupgrade timescaledb timescaledb-ha \
    cockroach mysql mysql-server mariadb percona percona-server mongo mongodb mongodb-community-server ferretdb \
    elasticsearch opensearch cassandra scylla couchdb couchbase neo4j arangodb rethinkdb influxdb clickhouse \
    clickhouse-server etcd zookeeper surrealdb qdrant postgresql-repmgr mariadb-galera chroma questdb";
const CACHES: &str = "redis redis-stack redis-stack-server valkey keydb dragonfly memcached pgbouncer";

#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum KnownImage {
    /// The official images, whose needs are known.
    Postgres,
    MySql,
    Nginx,
    PhpApache,
    Database,
    /// As private as a database, but often meant to forget.
    Cache,
}

impl KnownImage {
    pub fn of(image: &ImageRef) -> Option<Self> {
        let name = image.path().rsplit('/').next()?;
        let is_among = |names: &str| names.split_whitespace().any(|known| known == name);
        let tag = image.tag().unwrap_or_default();
        Some(match image.path().strip_prefix("library/") {
            Some("postgres") => Self::Postgres,
            Some("mysql" | "mariadb") => Self::MySql,
            Some("nginx") => Self::Nginx,
            Some("wordpress" | "nextcloud") if !tag.contains("fpm") && !tag.contains("cli") => Self::PhpApache,
            _ if is_among(DATABASES) || image.path() == "mssql/server" => Self::Database,
            _ if is_among(CACHES) => Self::Cache,
            _ => return None,
        })
    }

    pub fn keeps_data(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql | Self::PhpApache | Self::Database)
    }

    pub fn is_private(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql | Self::Database | Self::Cache)
    }
}
