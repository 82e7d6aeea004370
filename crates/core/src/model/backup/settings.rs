//! The key `backup` of a spec.

use std::collections::BTreeSet;

use purser_protocol::{
    manifest::{child_path, parse_duration},
    text::nearest,
};
use serde_json::Value;
use url::{Host, Url};

use crate::model::{secret::SecretName, spec::SpecProblem};

/// Listed among the credentials, it takes the place of the password that the wallet's key gives.
pub(crate) const PASSWORD_VARIABLE: &str = "RESTIC_PASSWORD";
/// It holds the text of a key file for Google Cloud Storage.
pub(super) const GOOGLE_KEY_VARIABLE: &str = "GOOGLE_CREDENTIALS";

const KEYS: [&str; 4] = ["repository", "credentials", "every", "keep"];
const DEFAULT_EVERY_SECONDS: u64 = 6 * 3600;
const MAX_EVERY_SECONDS: u64 = 31 * 24 * 3600;
const DEFAULT_KEEP: u64 = 14;
const MAX_KEEP: u64 = 1000;
const MAX_REPOSITORY_BYTES: usize = 500;
const EXAMPLE: &str = "write one such as `s3:https://s3.example.com/BUCKET`";

/// A kind of storage that restic reaches with no other program.
struct Backend {
    scheme: &'static str,
    /// How the names of its variables start. restic runs on the user's machine too, so it is given no others.
    prefixes: &'static [&'static str],
    /// One name of each group is needed. Without them, restic would ask the machine's cloud for an identity.
    needed: &'static [&'static [&'static str]],
}

const BACKENDS: [Backend; 6] = [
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BackupSettings {
    /// As restic names it. Each app has a repository of its own under this one.
    pub(crate) repository: String,
    /// The app's secrets that restic gets as variables.
    pub(crate) credentials: BTreeSet<SecretName>,
    pub(crate) every_seconds: u64,
    pub(crate) keep: u64,
}

impl BackupSettings {
    /// No problem repeats a value, which may be a secret in the wrong place.
    pub(crate) fn read(value: &Value) -> Result<Self, Vec<SpecProblem>> {
        let problem = |key: &str, (message, hint): (String, String)| {
            SpecProblem::new(child_path("backup", key), message).with_hint(hint)
        };
        let Some(fields) = value.as_object() else {
            return Err(vec![SpecProblem::new("backup", "must be an object with a `repository`").with_hint(EXAMPLE)]);
        };
        let mut problems = Vec::new();
        for key in fields.keys().filter(|key| !KEYS.contains(&key.as_str())).take(KEYS.len()) {
            let hint = match nearest(key, KEYS) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("remove it, or use one of {}", KEYS.join(", ")),
            };
            problems.push(problem(key, ("unknown key".to_owned(), hint)));
        }
        let repository = value["repository"].as_str().unwrap_or_default().trim();
        let backend = backend_of(repository).map_err(|fault| problems.push(problem("repository", fault))).ok();
        let credentials = backend.and_then(|backend| {
            credentials(&value["credentials"], backend)
                .map_err(|fault| problems.push(problem("credentials", fault)))
                .ok()
        });
        let every_seconds = match &value["every"] {
            Value::Null => Some(DEFAULT_EVERY_SECONDS),
            every => {
                every.as_str().and_then(parse_duration).and_then(|nanos| u64::try_from(nanos / 1_000_000_000).ok())
            }
        };
        let every_seconds = every_seconds.filter(|seconds| (1..=MAX_EVERY_SECONDS).contains(seconds));
        if every_seconds.is_none() {
            problems.push(problem("every", fault("must be a time from 1s to 744h", "write one such as `6h` or `30m`")));
        }
        let keep = if value["keep"].is_null() { Some(DEFAULT_KEEP) } else { value["keep"].as_u64() };
        let keep = keep.filter(|keep| (1..=MAX_KEEP).contains(keep));
        if keep.is_none() {
            let message = format!("must be a whole number from 1 to {MAX_KEEP}");
            problems.push(problem("keep", fault(&message, "give the number of snapshots to keep")));
        }
        match (credentials, every_seconds, keep) {
            (Some(credentials), Some(every_seconds), Some(keep)) if problems.is_empty() => {
                Ok(Self { repository: repository.to_owned(), credentials, every_seconds, keep })
            }
            _ => Err(problems),
        }
    }

    /// The repository whose path goes on with these folders.
    pub(crate) fn location_under(&self, folders: &[&str]) -> String {
        let base = self.repository.trim_end_matches('/');
        // These kinds put a colon between the bucket and the path.
        let separator = match base.split(':').collect::<Vec<_>>()[..] {
            ["azure" | "gs" | "swift", _] => ":/",
            ["b2", _] => ":",
            ["b2", _, ""] => "",
            _ => "/",
        };
        format!("{base}{separator}{}", folders.join("/"))
    }
}

fn fault(message: &str, hint: &str) -> (String, String) {
    (message.to_owned(), hint.to_owned())
}

fn backend_of(repository: &str) -> Result<&'static Backend, (String, String)> {
    if repository.is_empty() {
        return Err(fault("a repository is required", EXAMPLE));
    }
    let (scheme, place) = repository.split_once(':').unwrap_or_default();
    let Some(backend) = BACKENDS.iter().find(|backend| backend.scheme == scheme) else {
        return Err(match scheme {
            "sftp" => fault(
                "is reached by running `ssh` in the app's container, and purser adds only restic to its image",
                "run restic's rest-server on that machine, and use `rest:`",
            ),
            "rclone" => fault(
                "is reached by running `rclone`, whose settings could have this machine run any command during a plan",
                "run `rclone serve restic` on a machine of your own, and use `rest:`",
            ),
            _ => fault("must start with `s3:`, `b2:`, `azure:`, `gs:`, `swift:` or `rest:`", EXAMPLE),
        });
    };
    if place.contains('@') {
        return Err(fault("must hold no login", "take that out, and list its variables under `credentials`"));
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:/[]%+=".contains(&byte);
    if place.is_empty() || repository.len() > MAX_REPOSITORY_BYTES || !place.bytes().all(is_plain) {
        return Err(fault("is not an address of a repository", EXAMPLE));
    }
    if scheme == "gs" && place.split(':').next().is_some_and(|bucket| bucket.is_empty() || bucket.contains('/')) {
        return Err(fault("must name a bucket as restic does", "write `gs:BUCKET`, or `gs:BUCKET:/FOLDER`"));
    }
    if !["s3", "rest"].contains(&scheme) {
        return Ok(backend);
    }
    let address = match place.contains("://") || scheme == "rest" {
        true => place.to_owned(),
        false => format!("https://{}", place.trim_start_matches('/')),
    };
    let Some(url) = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme())) else {
        return Err(fault("is not an address of a repository", EXAMPLE));
    };
    // `s3://bucket/folder` is how other tools name a bucket at Amazon.
    if scheme == "s3" && (url.path() == "/" || (place.starts_with("//") && !url.host_str().unwrap_or("").contains('.')))
    {
        return Err(fault("must name a server and a bucket", EXAMPLE));
    }
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_link_local(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unicast_link_local(),
        None => true,
    };
    match is_local {
        true => Err(fault(
            "is an address at which a container would not reach this server",
            "use one that both this machine and the app's containers reach",
        )),
        false => Ok(backend),
    }
}

fn credentials(value: &Value, backend: &Backend) -> Result<BTreeSet<SecretName>, (String, String)> {
    let listed = if value.is_null() { Some(&[][..]) } else { value.as_array().map(Vec::as_slice) };
    let names = listed.and_then(|listed| listed.iter().map(|name| name.as_str()?.parse().ok()).collect());
    let names: BTreeSet<SecretName> = names.ok_or_else(|| {
        fault("must list names of variables, without their values", "write [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]")
    })?;
    let is_known =
        |name: &str| name == PASSWORD_VARIABLE || backend.prefixes.iter().any(|start| name.starts_with(start));
    if !names.iter().all(|name| is_known(name.as_str())) {
        if backend.scheme == "gs" {
            return Err(fault(
                "must name a key itself, since a path does not reach a container and an access token soon expires",
                "list GOOGLE_CREDENTIALS, and set it to the text of a service account's key file",
            ));
        }
        let message = format!("has a name that restic does not read for a `{}:` repository", backend.scheme);
        return Err((message, format!("use names that start with {}", backend.prefixes.join(" or "))));
    }
    let missing = backend.needed.iter().filter(|group| !group.iter().any(|name| names.contains(*name)));
    let missing: Vec<_> = missing.map(|group| group.join(" or ")).collect();
    match missing.is_empty() {
        true => Ok(names),
        false => Err((
            format!("lacks {}", missing.join(" and ")),
            "list the names, and purser asks for their values".to_owned(),
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const S3: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

    #[test]
    fn each_kind_of_storage_gets_the_apps_folders_in_its_own_way() {
        let azure = ["AZURE_ACCOUNT_NAME", "AZURE_ACCOUNT_SAS"];
        let b2 = ["B2_ACCOUNT_ID", "B2_ACCOUNT_KEY"];
        for (repository, credentials, location) in [
            ("s3:https://s3.example.com/bucket/", &S3[..], "s3:https://s3.example.com/bucket/a/b"),
            ("s3:s3.example.com/bucket/more", &S3, "s3:s3.example.com/bucket/more/a/b"),
            ("rest:https://example.com:8000", &[], "rest:https://example.com:8000/a/b"),
            ("b2:bucket", &b2, "b2:bucket:a/b"),
            ("b2:bucket:more", &b2, "b2:bucket:more/a/b"),
            ("azure:box", &azure, "azure:box:/a/b"),
            ("azure:box:/", &azure, "azure:box:/a/b"),
            ("gs:bucket", &[GOOGLE_KEY_VARIABLE], "gs:bucket:/a/b"),
            ("gs:bucket:/more/", &[GOOGLE_KEY_VARIABLE], "gs:bucket:/more/a/b"),
            ("swift:box:/more", &["OS_AUTH_URL"], "swift:box:/more/a/b"),
        ] {
            let settings =
                BackupSettings::read(&json!({"repository": repository, "credentials": credentials})).unwrap();
            assert_eq!(settings.location_under(&["a", "b"]), location);
            assert_eq!((settings.every_seconds, settings.keep), (21_600, 14));
        }
    }

    #[test]
    fn a_mistake_is_named_and_its_value_is_not_repeated() {
        for (key, value, said) in [
            ("repository", json!("/mnt/hunter2"), "must start with"),
            ("repository", json!("sftp:hunter2:/x"), "running `ssh`"),
            ("repository", json!("rclone:hunter2:x"), "rclone serve restic"),
            ("repository", json!("gs://hunter2/folder"), "gs:BUCKET:/FOLDER"),
            ("repository", json!("gs:hunter2"), "list GOOGLE_CREDENTIALS"),
            ("repository", json!("rest:https://me:hunter2@example.com/"), "no login"),
            ("repository", json!("s3:https://hunter2.example.com"), "a server and a bucket"),
            ("repository", json!("s3://hunter2/folder"), "a server and a bucket"),
            ("repository", json!("s3:http://localhost:9000/hunter2"), "would not reach"),
            ("repository", json!("s3:https://a.example/hunter2'\n"), "not an address"),
            ("credentials", json!(["AWS_ACCESS_KEY_ID=hunter2"]), "without their values"),
            ("credentials", json!([S3[0], S3[1], "RESTIC_PASSWORD_COMMAND"]), "does not read"),
            ("credentials", json!([S3[0]]), "lacks AWS_SECRET_ACCESS_KEY"),
            ("every", json!(6), "must be a time"),
            ("every", json!("0s"), "must be a time"),
            ("keep", json!(0), "from 1 to"),
            ("kep", json!(3), "unknown key"),
        ] {
            let mut settings = json!({"repository": "s3:https://s3.example.com/bucket", "credentials": S3});
            settings[key] = value;
            let problems = format!("{:?}", BackupSettings::read(&settings).unwrap_err());
            assert!(problems.contains(said) && !problems.contains("hunter2"), "{settings}: {problems}");
        }
    }
}
