//! What restic is given to open a repository, in a container and on the user's machine alike.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use url::{Host, Url};

use super::{
    repository::{Repository, RepositoryError, RepositoryFault},
    storage::{
        GOOGLE_KEY_VARIABLE, SSH_HOSTS_VARIABLE, SSH_KEY_VARIABLE, SettingFault, SftpAddress, Storage, require_remote,
    },
};
use crate::model::secret::SecretName;

/// Each credential that is a file's text, with the variable that must name that file.
const KEY_FILES: [(&str, &str); 3] = [
    (GOOGLE_KEY_VARIABLE, "GOOGLE_APPLICATION_CREDENTIALS"),
    (SSH_KEY_VARIABLE, "RCLONE_SFTP_KEY_FILE"),
    (SSH_HOSTS_VARIABLE, "RCLONE_SFTP_KNOWN_HOSTS_FILE"),
];
/// rclone reads no file of settings, and leaves it to restic to try a request again. What is pruned must not go to a
/// bin, where it would still take up room.
const RCLONE_VARIABLES: [(&str, &str); 7] = [
    ("RCLONE_CONFIG", "/notfound"),
    ("RCLONE_LOG_LEVEL", "ERROR"),
    ("RCLONE_LOW_LEVEL_RETRIES", "1"),
    ("RCLONE_CONTIMEOUT", "20s"),
    ("RCLONE_DRIVE_USE_TRASH", "false"),
    ("RCLONE_MEGA_HARD_DELETE", "true"),
    ("RCLONE_YANDEX_HARD_DELETE", "true"),
];
/// How the names of the credentials end that tell rclone where its server is.
const SERVER_ENDINGS: [&str; 4] = ["_URL", "_HOST", "_HOSTNAME", "_ENDPOINT"];
/// The same for all that only say where the storage is, and whose it is.
const SETTING_ENDINGS: &str = "_URL _HOST _HOSTS _HOSTNAME _ENDPOINT _SUFFIX _PORT _TLS _REGION _DOMAIN _SITE _PROVIDER \
    _VENDOR _VERSION _SCOPE _LIBRARY _NAME _USER _USERNAME";
/// Each type of a server's key, with the algorithms that ask for it.
const HOST_KEY_TYPES: [(&str, &str); 5] = [
    ("ssh-ed25519", "ssh-ed25519"),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"),
    ("ssh-rsa", "rsa-sha2-512 rsa-sha2-256"),
];

/// It has no `Debug` form, since it is all in clear.
#[derive(Default)]
pub(crate) struct ResticLogin {
    pub(crate) variables: Vec<(String, String)>,
    /// The variables that must name a file, each with that file's text.
    pub(crate) key_files: Vec<(String, String)>,
}

impl ResticLogin {
    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    fn reach_by_sftp(&mut self, SftpAddress { user, host, port, folder }: SftpAddress, known_hosts: &str) {
        self.set("RESTIC_REPOSITORY", format!("rclone::sftp:{folder}"));
        self.set("RCLONE_SFTP_USER", user);
        self.set("RCLONE_SFTP_HOST", host);
        self.set("RCLONE_SFTP_PORT", port.to_string());
        // A server shows the first kind of key that is asked for, and any but a known one counts as an impostor's.
        self.set("RCLONE_SFTP_HOST_KEY_ALGORITHMS", host_key_algorithms(known_hosts));
        // rclone would otherwise run commands on the server, to learn what it is and to hash each file.
        self.set("RCLONE_SFTP_SHELL_TYPE", "none");
        self.set("RCLONE_SFTP_DISABLE_HASHCHECK", "true");
    }
}

impl Repository {
    pub(crate) fn login(&self) -> ResticLogin {
        let mut login = ResticLogin::default();
        match Storage::at(&self.location) {
            Ok(Storage::Sftp(address)) => {
                login.reach_by_sftp(address, self.credential(SSH_HOSTS_VARIABLE).unwrap_or(""))
            }
            _ => login.set("RESTIC_REPOSITORY", &self.location),
        }
        login.set("RESTIC_PASSWORD", self.password.expose());
        if needs_rclone(&self.location) {
            RCLONE_VARIABLES.into_iter().for_each(|(name, value)| login.set(name, value));
        }
        for (name, value) in &self.credentials {
            match KEY_FILES.iter().find(|(credential, _)| *credential == name.as_str()) {
                Some((_, variable)) => login.key_files.push(((*variable).to_owned(), file_text(value.expose()).into())),
                None => login.set(name.as_str(), value.expose()),
            }
        }
        login
    }

    /// The same for this machine. A provider may have written the record, so it is held to the rules of a spec.
    pub(crate) fn checked_login(&self) -> Result<ResticLogin, RepositoryError> {
        let unusable = |message: String| RepositoryError::new(RepositoryFault::Unreachable, message);
        let refused = |key: &str, SettingFault { message, .. }| unusable(format!("the backup's `{key}` {message}"));
        let storage = Storage::at(&self.location).map_err(|fault| refused("repository", fault))?;
        storage.check_credentials(&self.credentials.keys().collect()).map_err(|fault| refused("credentials", fault))?;
        // restic takes a blank variable for an absent one, and would then look for this machine's own login.
        if let Some((name, _)) = self.credentials.iter().find(|(_, value)| value.expose().trim().is_empty()) {
            return Err(unusable(format!("the backup's {name} is blank")));
        }
        for server in self.rclone_servers() {
            require_remote(&server).map_err(|fault| unusable(format!("the backup's server {}", fault.message)))?;
        }
        let require = |name: &str, is_right: fn(&str) -> bool, form: &str| match self.credential(name) {
            Some(text) if !is_right(text) => Err(unusable(format!("{name} must be {form}"))),
            _ => Ok(()),
        };
        require(GOOGLE_KEY_VARIABLE, is_service_account, "the text of a service account's key file, which is JSON")?;
        require(SSH_KEY_VARIABLE, |key| key.contains("PRIVATE KEY-----"), "the text of a private key's file")?;
        require(SSH_HOSTS_VARIABLE, |hosts| !host_key_algorithms(hosts).is_empty(), "what `ssh-keyscan` prints")?;
        Ok(self.login())
    }

    /// An `rclone:` location does not show its server. These are all that the credentials name.
    pub(crate) fn rclone_servers(&self) -> Vec<Host> {
        let is_server =
            |name: &str| name.starts_with("RCLONE_") && SERVER_ENDINGS.iter().any(|end| name.ends_with(end));
        let host_in = |value: &str| {
            let in_url = Url::parse(value).ok().and_then(|url| Some(url.host()?.to_owned()));
            in_url.or_else(|| Host::parse(value).ok()).or_else(|| value.parse().ok().map(Host::Ipv6))
        };
        let settings = self.credentials.iter().filter(|(name, _)| is_server(name.as_str()));
        settings.filter_map(|(_, value)| host_in(value.expose())).collect()
    }

    /// What plain restic needs beside the location and the password.
    #[doc(hidden)]
    pub fn needs_of_plain_restic(&self) -> Vec<&str> {
        let names = self.credentials.keys().filter_map(|name| match name.as_str() {
            GOOGLE_KEY_VARIABLE => Some("GOOGLE_APPLICATION_CREDENTIALS"),
            SSH_KEY_VARIABLE => Some("an `ssh` that can log in there"),
            SSH_HOSTS_VARIABLE => None,
            other => Some(other),
        });
        names.collect()
    }

    fn credential(&self, name: &str) -> Option<&str> {
        self.credentials.get(name).map(|value| file_text(value.expose()))
    }
}

impl SecretName {
    /// For a backup's credential: whether it is a setting, such as a region, that any image might mention.
    pub(crate) fn names_a_storage_setting(&self) -> bool {
        SETTING_ENDINGS.split(' ').any(|ending| self.as_str().ends_with(ending))
    }

    /// Whether its value is a file's text, which nobody can type on one line.
    #[doc(hidden)]
    pub fn names_a_files_text(&self) -> bool {
        KEY_FILES.iter().any(|(credential, _)| *credential == self.as_str())
    }
}

/// Whether restic reaches the repository at this location through rclone.
pub(crate) fn needs_rclone(location: &str) -> bool {
    Storage::at(location).is_ok_and(|storage| storage.needs_rclone())
}

/// Some editors put this mark first, and none of the programs that read these files expects it.
fn file_text(value: &str) -> &str {
    value.trim_start_matches('\u{feff}')
}

/// Google's other kinds of key file can name a file of this machine, and an address to send it to.
fn is_service_account(key: &str) -> bool {
    // Google's reader takes a name in any case, and the last of several.
    let fields: BTreeMap<String, Value> = serde_json::from_str(key).unwrap_or_default();
    let kinds = fields.iter().filter(|(name, _)| name.eq_ignore_ascii_case("type")).map(|(_, kind)| kind);
    Vec::from_iter(kinds) == [&Value::from("service_account")]
}

fn host_key_algorithms(known_hosts: &str) -> String {
    let lines = known_hosts.lines().filter(|line| !line.starts_with('#'));
    let types: BTreeSet<_> = lines.filter_map(|line| line.split_whitespace().nth(1)).collect();
    let known = HOST_KEY_TYPES.iter().filter(|(key_type, _)| types.contains(key_type));
    known.map(|(_, algorithms)| *algorithms).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::secret::SecretValue;

    const SSH_KEY: (&str, &str) = (SSH_KEY_VARIABLE, "\u{feff}-----BEGIN OPENSSH PRIVATE KEY-----\r\nmade-up\r\n");
    const SSH_HOSTS: (&str, &str) = (SSH_HOSTS_VARIABLE, "# a ssh-rsa\r\nexample.com ssh-ed25519 AAAA\r\n");

    fn login(location: &str, credentials: &[(&str, &str)]) -> Result<ResticLogin, String> {
        let credentials = credentials.iter().map(|(name, text)| (name.parse().unwrap(), SecretValue(text.to_string())));
        let password = SecretValue("made-up".to_owned());
        let repository = Repository { location: location.to_owned(), password, credentials: credentials.collect() };
        repository.checked_login().map_err(|error| error.message)
    }

    #[test]
    fn both_forms_of_an_sftp_address_reach_the_same_folder_as_in_plain_restic() {
        for (location, expected) in [
            ("sftp:me@example.com:/srv/a", "rclone::sftp:/srv/a me example.com 22 ssh-ed25519"),
            ("sftp:me@example.com:a", "rclone::sftp:a me example.com 22 ssh-ed25519"),
            ("sftp://me@example.com:23/a", "rclone::sftp:a me example.com 23 ssh-ed25519"),
            ("sftp://me@[2001:db8::1]//srv/a", "rclone::sftp:/srv/a me 2001:db8::1 22 ssh-ed25519"),
        ] {
            let login = login(location, &[SSH_KEY, SSH_HOSTS]).unwrap();
            assert_eq!(Vec::from_iter(login.variables[..5].iter().map(|(_, value)| &**value)).join(" "), expected);
            assert!(login.key_files[1].1.starts_with("-----BEGIN"));
        }
    }

    #[test]
    fn a_record_that_would_run_a_command_or_use_this_machines_login_never_reaches_restic() {
        let bucket = "s3:https://s3.example.com/bucket";
        for (location, credentials, said) in [
            ("rest:https://example.com/a", &[("RESTIC_PASSWORD_COMMAND", "id")][..], "does not read"),
            ("rest:https://example.com/a", &[("LD_PRELOAD", "a.so")], "does not read"),
            ("/home/me/repository", &[], "must start with"),
            ("rclone:mine:a", &[], "rclone.conf"),
            ("rclone::sftp,ssh=id:a", &[], "not a kind"),
            ("rclone::local:/tmp", &[], "not a kind"),
            ("rclone::webdav:a", &[("RCLONE_WEBDAV_BEARER_TOKEN_COMMAND", "id")], "not part of a login"),
            ("rclone::webdav:a", &[("RCLONE_WEBDAV_URL", "http://localhost:8080/")], "would not reach"),
            ("rclone::ftp:a", &[("RCLONE_FTP_HOST", "::1")], "would not reach"),
            ("rclone::ftp:a", &[("RCLONE_FTP_ENDPOINT", "a.example"), ("RCLONE_FTP_HOST", "::1")], "would not reach"),
            (bucket, &[], "lacks AWS_ACCESS_KEY_ID"),
            (bucket, &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "a")], "is blank"),
            ("sftp:me@example.com:a", &[(SSH_KEY_VARIABLE, "~/.ssh/id_ed25519"), SSH_HOSTS], "a private key's file"),
            ("sftp:me@example.com:a", &[SSH_KEY, (SSH_HOSTS_VARIABLE, "ssh-ed25519 AAAA")], "ssh-keyscan"),
        ] {
            assert!(login(location, credentials).is_err_and(|message| message.contains(said)), "{location}: {said}");
        }
    }

    #[test]
    fn only_a_service_accounts_key_is_handed_to_restic() {
        let key_files = |key| login("gs:bucket:/a", &[(GOOGLE_KEY_VARIABLE, key)]).map(|login| login.key_files);
        let key = "{\r\n  \"type\": \"service_account\"\r\n}";
        assert_eq!(key_files(key), Ok(vec![("GOOGLE_APPLICATION_CREDENTIALS".to_owned(), key.to_owned())]));
        for other in ["key.json", r#"{"type": "external_account"}"#, r#"{"type": "service_account", "Type": "x"}"#] {
            assert!(key_files(other).is_err(), "{other}");
        }
    }
}
