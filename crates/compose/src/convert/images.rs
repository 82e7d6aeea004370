//! What is known of much-used images from their names alone.

use purser_protocol::manifest::ImageRef;

use super::Draft;
use crate::field::Field;

const DATABASES: &str = "postgres postgresql postgis pgvector pgvecto-rs pgautoupgrade timescaledb timescaledb-ha \
    cockroach mysql mysql-server mariadb percona percona-server mongo mongodb mongodb-community-server ferretdb \
    elasticsearch opensearch cassandra scylla couchdb couchbase neo4j arangodb rethinkdb influxdb clickhouse \
    clickhouse-server etcd zookeeper surrealdb qdrant postgresql-repmgr mariadb-galera chroma questdb";
const CACHES: &str = "redis redis-stack redis-stack-server valkey keydb dragonfly memcached pgbouncer";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    /// The official images, whose needs are known.
    Postgres,
    MySql,
    Nginx,
    PhpApache,
    Database,
    /// As private as a database, but often meant to forget.
    Cache,
}

impl Known {
    pub(super) fn of(image: &ImageRef) -> Option<Self> {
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

    pub(super) fn keeps_data(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql | Self::PhpApache | Self::Database)
    }

    pub(super) fn is_private(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql | Self::Database | Self::Cache)
    }
}

/// Says what an image needs to start on a read-only root with no capabilities, unless the service has it.
pub(super) fn advise(known: Known, service: &Field, draft: &Draft) {
    let mounts = draft.document.get("tmpfs").and_then(|mounts| mounts.as_array()).into_iter().flatten();
    let mut mounts = mounts.filter_map(|mount| mount.as_str());
    let (key, folder, message) = match known {
        Known::Postgres => (
            "tmpfs",
            "/run/postgresql",
            "Postgres may be unable to make its socket; add `tmpfs: [/var/run/postgresql]`",
        ),
        Known::MySql => {
            ("tmpfs", "/run/mysqld", "the server may be unable to make its socket; add `tmpfs: [/var/run/mysqld]`")
        }
        Known::PhpApache => (
            "tmpfs",
            "/run/apache2",
            "Apache may be unable to write its process id; add `tmpfs: [/var/run/apache2, /run/lock]`",
        ),
        Known::Nginx if !draft.document.contains_key("user") => (
            "image",
            "",
            "nginx changes owners as it starts, which takes a capability; \
             use `nginxinc/nginx-unprivileged`, on port 8080",
        ),
        _ => return,
    };
    if (folder.is_empty() || !mounts.any(|mount| mount.ends_with(folder)))
        && let Some(image) = service.get("image")
    {
        Field { key: key.to_owned(), ..image }.warn(message);
    }
}
