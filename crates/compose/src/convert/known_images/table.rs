//! What much-used images need in order to start on a read-only root with no capabilities.
//!
//! Two facts about providers limit what a row may say:
//!
//! - A tmpfs belongs to root, and takes the mode of the folder that it covers. `/run` is a tmpfs too, so a folder
//!   under it is new, and anyone may write there. Elsewhere, a tmpfs helps only a program that runs as root.
//! - A provider does not give existing data to a new user. So a row may name a user only if the image's server cannot
//!   start as root. The data of a running app then belongs to that user already, since a provider runs an image that
//!   names no user as the owner of its `VOLUME`s.

use purser_protocol::manifest::ImageRef;

pub(super) struct Needs {
    repositories: &'static [&'static str],
    tags: Tags,
    /// The first words of a command that starts the server in the image's usual way.
    pub(super) servers: &'static [&'static str],
    pub(super) user: Option<&'static str>,
    pub(super) tmpfs: &'static [&'static str],
    pub(super) start: Option<Start>,
}

enum Tags {
    Any,
    Containing(&'static str),
    MajorVersionBelow(u32),
}

/// Another way to start the server, where no user and no tmpfs would be enough.
pub(super) struct Start {
    /// A script for `sh` that gets the command as its arguments, in place of the image's entrypoint.
    pub(super) script: &'static str,
    /// The command, if the file has none.
    pub(super) command: &'static [&'static str],
    /// An option in the file's command with which the user has taken the matter in hand.
    pub(super) yields_to: &'static str,
    /// Completes "the server is started…".
    pub(super) effect: &'static str,
    /// Completes "it gets…".
    pub(super) summary: &'static str,
    /// The warning for a service that starts the server in a way of its own.
    pub(super) otherwise: &'static str,
}

/// nginx gives its workers to the user that its configuration names, which takes a capability, and only root can write
/// its process id to `/run`. So it reads a copy that names root. The links keep relative `include`s working.
const NGINX_SCRIPT: &str = r#"set -e
mkdir -p /tmp/nginx
ln -sf /etc/nginx/* /tmp/nginx/
rm /tmp/nginx/nginx.conf
printf 'user root; ' > /tmp/nginx/nginx.conf
sed 's/^[[:space:]]*user[[:space:]][^;]*;//' /etc/nginx/nginx.conf >> /tmp/nginx/nginx.conf
if [ -x /docker-entrypoint.sh ]; then set -- /docker-entrypoint.sh "$@"; fi
exec "$@" -c /tmp/nginx/nginx.conf"#;

const NOTHING: Needs = Needs { repositories: &[], tags: Tags::Any, servers: &[], user: None, tmpfs: &[], start: None };

/// The first row that fits an image applies.
const TABLE: &[Needs] = &[
    Needs {
        repositories: &["library/postgres", "postgis/postgis", "pgvector/pgvector"],
        servers: &["postgres"],
        user: Some("postgres"),
        tmpfs: &["/var/run/postgresql"],
        ..NOTHING
    },
    Needs { repositories: &["library/mariadb"], tags: Tags::Containing("ubi"), tmpfs: &["/run/mariadb"], ..NOTHING },
    Needs {
        repositories: &["library/mysql", "library/mariadb"],
        servers: &["mysqld", "mariadbd"],
        user: Some("mysql"),
        tmpfs: &["/run/mysqld"],
        ..NOTHING
    },
    Needs { repositories: &["library/mongo"], servers: &["mongod"], user: Some("mongodb"), ..NOTHING },
    // Redis 8 has another entrypoint, which may stay root. Its data could then be root's.
    Needs {
        repositories: &["library/redis"],
        tags: Tags::MajorVersionBelow(8),
        servers: &["redis-server"],
        user: Some("redis"),
        ..NOTHING
    },
    Needs { repositories: &["valkey/valkey"], servers: &["valkey-server"], user: Some("valkey"), ..NOTHING },
    Needs { repositories: &["library/wordpress"], tags: Tags::Containing("cli"), ..NOTHING },
    Needs {
        repositories: &["library/wordpress", "library/nextcloud", "library/php"],
        tags: Tags::Containing("fpm"),
        servers: &["php-fpm"],
        user: Some("www-data"),
        ..NOTHING
    },
    Needs {
        repositories: &["library/wordpress", "library/nextcloud"],
        servers: &["apache2-foreground"],
        user: Some("www-data"),
        tmpfs: &["/var/run/apache2", "/run/lock"],
        ..NOTHING
    },
    // Apache itself goes on as root when it cannot switch user. Only the entrypoints of the row above do not.
    Needs { repositories: &["library/httpd"], tmpfs: &["/usr/local/apache2/logs"], ..NOTHING },
    Needs {
        repositories: &["library/nginx"],
        servers: &["nginx", "nginx-debug"],
        tmpfs: &["/var/cache/nginx"],
        start: Some(Start {
            script: NGINX_SCRIPT,
            command: &["nginx", "-g", "daemon off;"],
            yields_to: "-c",
            effect: "on a copy of `nginx.conf` that says `user root`, as a container cannot switch user",
            summary: "`user root` in its configuration",
            otherwise: "nginx switches user as it starts, which a container cannot; \
                        put `user root;` in its configuration, or use `nginxinc/nginx-unprivileged` on port 8080",
        }),
        ..NOTHING
    },
];

pub(super) fn needs_of(image: &ImageRef) -> Option<&'static Needs> {
    let tag = image.tag().unwrap_or_default();
    TABLE.iter().find(|row| row.repositories.contains(&image.path()) && row.tags.include(tag))
}

impl Tags {
    fn include(&self, tag: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Containing(word) => tag.contains(word),
            Self::MajorVersionBelow(limit) => {
                let major = tag.split(['.', '-']).next().unwrap_or_default();
                major.parse::<u32>().is_ok_and(|major| major < *limit)
            }
        }
    }
}
