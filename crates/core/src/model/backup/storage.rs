//! The kinds of storage that can hold a repository: the form of each one's address, and the variables that it takes.
//!
//! restic also runs on the user's machine, and there obeys variables that run a command or read a file. An address and
//! its variables may come from a provider, so only those that are listed here ever reach it.

use std::collections::BTreeSet;

use url::{Host, Url};

use crate::model::secret::SecretName;

/// Listed among the credentials, it takes the place of the password that the wallet's key gives.
pub(crate) const PASSWORD_VARIABLE: &str = "RESTIC_PASSWORD";
/// It holds the text of a key file for Google Cloud Storage.
pub(super) const GOOGLE_KEY_VARIABLE: &str = "GOOGLE_CREDENTIALS";
/// These hold the text of a private key, and the lines that say which key the server has.
pub(super) const SSH_KEY_VARIABLE: &str = "SSH_PRIVATE_KEY";
pub(super) const SSH_HOSTS_VARIABLE: &str = "SSH_KNOWN_HOSTS";

pub(super) const EXAMPLE: &str = "write one such as `s3:https://s3.example.com/BUCKET`";
const SFTP_EXAMPLE: &str = "write `sftp:USER@HOST:FOLDER`, or `sftp://USER@HOST:PORT/FOLDER`";

/// The kinds that restic lacks, and whose login lasts. OneDrive and Box replace theirs as it is used, and a container
/// has nowhere to keep the new one.
const RCLONE_KINDS: &str =
    "drive dropbox fichier filescom ftp gofile koofr mega opendrive pcloud pixeldrain seafile smb storj webdav yandex";
/// None of these names a command or a file.
const RCLONE_SETTINGS: &str = "ACCESS_GRANT ACCESS_TOKEN API_KEY BEARER_TOKEN CLIENT_ID CLIENT_SECRET DOMAIN ENDPOINT \
    EXPLICIT_TLS HOST HOSTNAME LIBRARY LIBRARY_KEY PASS PASSWORD PORT PROVIDER ROOT_FOLDER_ID SCOPE SITE TEAM_DRIVE TLS \
    TOKEN URL USER USERNAME VENDOR";

/// What is wrong with a setting, and what to do. Neither repeats a value, which may be a secret in the wrong place.
pub(super) struct SettingFault {
    pub(super) message: String,
    pub(super) hint: String,
}

impl SettingFault {
    pub(super) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

pub(super) enum Storage {
    /// restic reaches it with no other program.
    Direct(&'static Backend),
    /// rclone reaches it, since an app's image has no `ssh`, and none is built to run in any image.
    Sftp(SftpAddress),
    /// One of [`RCLONE_KINDS`].
    Rclone(&'static str),
}

pub(super) struct Backend {
    scheme: &'static str,
    /// How the names of its variables start.
    prefixes: &'static [&'static str],
    /// One name of each group is needed. Without them, restic would ask the machine's cloud for an identity.
    needed: &'static [&'static [&'static str]],
}

pub(super) struct SftpAddress {
    pub(super) user: String,
    pub(super) host: String,
    pub(super) port: u16,
    /// It lies under the user's home, unless it starts with `/`.
    pub(super) folder: String,
}

static BACKENDS: [Backend; 6] = [
    Backend { scheme: "s3", prefixes: &["AWS_"], needed: &[&["AWS_ACCESS_KEY_ID"], &["AWS_SECRET_ACCESS_KEY"]] },
    Backend { scheme: "b2", prefixes: &["B2_"], needed: &[&["B2_ACCOUNT_ID"], &["B2_ACCOUNT_KEY"]] },
    Backend {
        scheme: "azure",
        prefixes: &["AZURE_ACCOUNT_", "AZURE_ENDPOINT_SUFFIX"],
        needed: &[&["AZURE_ACCOUNT_NAME"], &["AZURE_ACCOUNT_KEY", "AZURE_ACCOUNT_SAS"]],
    },
    // With no GOOGLE_PROJECT_ID, restic cannot make a bucket whose name was mistyped.
    Backend { scheme: "gs", prefixes: &[GOOGLE_KEY_VARIABLE], needed: &[&[GOOGLE_KEY_VARIABLE]] },
    Backend { scheme: "swift", prefixes: &["OS_", "ST_"], needed: &[] },
    Backend { scheme: "rest", prefixes: &["RESTIC_REST_"], needed: &[] },
];

impl Storage {
    /// `address` is a repository as restic names it.
    pub(super) fn at(address: &str) -> Result<Self, SettingFault> {
        if address.is_empty() {
            return Err(SettingFault::new("a repository is required", EXAMPLE));
        }
        let (scheme, place) = address.split_once(':').unwrap_or_default();
        match (scheme, BACKENDS.iter().find(|backend| backend.scheme == scheme)) {
            (_, Some(backend)) => backend.check_place(place).map(|()| Self::Direct(backend)),
            ("sftp", _) => SftpAddress::read(place).map(Self::Sftp),
            ("rclone", _) => rclone_kind(place).map(Self::Rclone),
            _ => Err(SettingFault::new(
                "must start with `s3:`, `b2:`, `azure:`, `gs:`, `swift:`, `rest:`, `sftp:` or `rclone:`",
                EXAMPLE,
            )),
        }
    }

    pub(super) fn needs_rclone(&self) -> bool {
        !matches!(self, Self::Direct(_))
    }

    pub(super) fn check_credentials(&self, names: &BTreeSet<&SecretName>) -> Result<(), SettingFault> {
        for name in names.iter().map(|name| name.as_str()).filter(|name| *name != PASSWORD_VARIABLE) {
            self.check_credential(name)?;
        }
        let needed: &[&[&str]] = match self {
            Self::Direct(backend) => backend.needed,
            Self::Sftp(_) => &[&[SSH_KEY_VARIABLE], &[SSH_HOSTS_VARIABLE]],
            Self::Rclone(_) => &[],
        };
        let missing = needed.iter().filter(|group| !names.iter().any(|name| group.contains(&name.as_str())));
        let missing: Vec<_> = missing.map(|group| group.join(" or ")).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let message = format!("lacks {}", missing.join(" and "));
        Err(SettingFault::new(message, "list the names, and purser asks for their values"))
    }

    fn check_credential(&self, name: &str) -> Result<(), SettingFault> {
        match self {
            Self::Direct(Backend { scheme: "gs", .. }) if name != GOOGLE_KEY_VARIABLE => Err(SettingFault::new(
                "must name a key itself, since a path does not reach a container and an access token soon expires",
                "list GOOGLE_CREDENTIALS, and set it to the text of a service account's key file",
            )),
            Self::Direct(backend) if !backend.prefixes.iter().any(|start| name.starts_with(start)) => {
                Err(SettingFault::new(
                    format!("has a name that restic does not read for a `{}:` repository", backend.scheme),
                    format!("use names that start with {}", backend.prefixes.join(" or ")),
                ))
            }
            Self::Sftp(_) if ![SSH_KEY_VARIABLE, SSH_HOSTS_VARIABLE].contains(&name) => Err(SettingFault::new(
                "has a name that an `sftp:` repository does not use",
                format!("list {SSH_KEY_VARIABLE} and {SSH_HOSTS_VARIABLE}"),
            )),
            Self::Rclone(kind) => {
                let start = format!("RCLONE_{}_", kind.to_ascii_uppercase());
                if RCLONE_SETTINGS.split(' ').any(|setting| name.strip_prefix(&start) == Some(setting)) {
                    return Ok(());
                }
                Err(SettingFault::new(
                    format!("has a name that is not part of a login for rclone's `{kind}`"),
                    format!("use {start} with one of these after it: {}", RCLONE_SETTINGS.replace(' ', ", ")),
                ))
            }
            Self::Direct(_) | Self::Sftp(_) => Ok(()),
        }
    }
}

impl Backend {
    fn check_place(&self, place: &str) -> Result<(), SettingFault> {
        let malformed = || SettingFault::new("is not an address of a repository", EXAMPLE);
        if place.contains('@') {
            return Err(login_in_address());
        }
        if !is_plain(place) {
            return Err(malformed());
        }
        let bucket = place.split(':').next().unwrap_or_default();
        if self.scheme == "gs" && (bucket.is_empty() || bucket.contains('/')) {
            let hint = "write `gs:BUCKET`, or `gs:BUCKET:/FOLDER`";
            return Err(SettingFault::new("must name a bucket as restic does", hint));
        }
        if !["s3", "rest"].contains(&self.scheme) {
            return Ok(());
        }
        let address = match place.contains("://") || self.scheme == "rest" {
            true => place.to_owned(),
            false => format!("https://{}", place.trim_start_matches('/')),
        };
        let url = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(malformed)?;
        // `s3://bucket/folder` is how other tools name a bucket at Amazon.
        let lacks_server = place.starts_with("//") && !url.host_str().unwrap_or("").contains('.');
        if self.scheme == "s3" && (url.path() == "/" || lacks_server) {
            return Err(SettingFault::new("must name a server and a bucket", EXAMPLE));
        }
        require_remote(&url.host().ok_or_else(malformed)?.to_owned())
    }
}

impl SftpAddress {
    /// Takes restic's two forms. Only the one that is a URL has a port.
    fn read(place: &str) -> Result<Self, SettingFault> {
        let malformed = || SettingFault::new("must name a user, a server and a folder", SFTP_EXAMPLE);
        let (user, rest) = place.trim_start_matches("//").split_once('@').ok_or_else(malformed)?;
        if user.contains(':') {
            return Err(login_in_address());
        }
        let (server, folder) =
            rest.split_once(if place.starts_with("//") { '/' } else { ':' }).ok_or_else(malformed)?;
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| malformed())?),
            None => (server, 22),
        };
        if ![user, host, folder.trim_matches('/')].into_iter().all(is_plain) || folder.contains('%') {
            return Err(malformed());
        }
        if folder.starts_with('~') {
            let hint = "leave out `~/`: a folder that does not start with `/` lies in the user's home";
            return Err(SettingFault::new("has a `~`, which only a shell would understand", hint));
        }
        require_remote(&Host::parse(host).map_err(|_| malformed())?)?;
        let host = host.trim_matches(['[', ']']).to_owned();
        Ok(Self { user: user.to_owned(), host, port, folder: folder.to_owned() })
    }
}

/// A place such as `:webdav:backups` needs no file of settings, and leaves no room for a setting of its own.
fn rclone_kind(place: &str) -> Result<&'static str, SettingFault> {
    let Some((kind, folder)) = place.strip_prefix(':').and_then(|rest| rest.split_once(':')) else {
        return Err(SettingFault::new(
            "names a remote in this machine's rclone.conf, which the app's containers do not have",
            "name its kind, as in `rclone::webdav:FOLDER`, and list its settings, such as RCLONE_WEBDAV_URL, under \
             `credentials`",
        ));
    };
    let kind = RCLONE_KINDS.split(' ').find(|known| *known == kind).ok_or_else(|| {
        SettingFault::new(
            "is not a kind of storage that an app can reach through rclone",
            format!("use restic's own form of it if there is one, or else one of {}", RCLONE_KINDS.replace(' ', ", ")),
        )
    })?;
    match is_plain(folder.trim_matches('/')) {
        true => Ok(kind),
        false => Err(SettingFault::new("must name a folder", format!("write `rclone::{kind}:FOLDER`"))),
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~:/[]%+=".contains(&byte))
}

fn login_in_address() -> SettingFault {
    SettingFault::new("must hold no login", "take that out, and list its variables under `credentials`")
}

pub(super) fn require_remote(host: &Host) -> Result<(), SettingFault> {
    let is_local = match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback() || address.is_link_local(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unicast_link_local(),
    };
    match is_local {
        true => Err(SettingFault::new(
            "is an address at which a container would not reach this server",
            "use one that both this machine and the app's containers reach",
        )),
        false => Ok(()),
    }
}
