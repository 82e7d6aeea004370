//! The key `backup` of a spec.

use std::collections::BTreeSet;

use purser_protocol::{
    manifest::{child_path, parse_duration},
    text::nearest,
};
use serde_json::Value;

use super::storage::{EXAMPLE, SettingFault, Storage};
use crate::model::{secret::SecretName, spec::SpecProblem};

const KEYS: [&str; 4] = ["repository", "credentials", "every", "keep"];
const DEFAULT_EVERY_SECONDS: u64 = 6 * 3600;
const MAX_EVERY_SECONDS: u64 = 31 * 24 * 3600;
const DEFAULT_KEEP: u64 = 14;
const MAX_KEEP: u64 = 1000;
const MAX_REPOSITORY_BYTES: usize = 500;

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
        let problem = |key: &str, SettingFault { message, hint }| {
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
            problems.push(problem(key, SettingFault::new("unknown key", hint)));
        }
        let repository = value["repository"].as_str().unwrap_or_default().trim();
        let storage = storage_at(repository).map_err(|fault| problems.push(problem("repository", fault))).ok();
        let credentials = storage.and_then(|storage| {
            credentials(&value["credentials"], &storage)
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
            let fault = SettingFault::new("must be a time from 1s to 744h", "write one such as `6h` or `30m`");
            problems.push(problem("every", fault));
        }
        let keep = if value["keep"].is_null() { Some(DEFAULT_KEEP) } else { value["keep"].as_u64() };
        let keep = keep.filter(|keep| (1..=MAX_KEEP).contains(keep));
        if keep.is_none() {
            let message = format!("must be a whole number from 1 to {MAX_KEEP}");
            problems.push(problem("keep", SettingFault::new(message, "give the number of snapshots to keep")));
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

fn storage_at(repository: &str) -> Result<Storage, SettingFault> {
    if repository.len() > MAX_REPOSITORY_BYTES {
        return Err(SettingFault::new(format!("is longer than {MAX_REPOSITORY_BYTES} bytes"), EXAMPLE));
    }
    Storage::at(repository)
}

fn credentials(value: &Value, storage: &Storage) -> Result<BTreeSet<SecretName>, SettingFault> {
    let listed = if value.is_null() { Some(&[][..]) } else { value.as_array().map(Vec::as_slice) };
    let names = listed.and_then(|listed| listed.iter().map(|name| name.as_str()?.parse().ok()).collect());
    let names: BTreeSet<SecretName> = names.ok_or_else(|| {
        let hint = "write [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]";
        SettingFault::new("must list names of variables, without their values", hint)
    })?;
    storage.check_credentials(&names.iter().collect())?;
    Ok(names)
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
            ("gs:bucket", &["GOOGLE_CREDENTIALS"], "gs:bucket:/a/b"),
            ("gs:bucket:/more/", &["GOOGLE_CREDENTIALS"], "gs:bucket:/more/a/b"),
            ("sftp:me@example.com:more", &["SSH_PRIVATE_KEY", "SSH_KNOWN_HOSTS"], "sftp:me@example.com:more/a/b"),
            ("rclone::webdav:more/", &["RCLONE_WEBDAV_URL"], "rclone::webdav:more/a/b"),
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
            ("repository", json!("sftp:hunter2:/x"), "sftp:USER@HOST:FOLDER"),
            ("repository", json!("sftp://me:hunter2@example.com/x"), "no login"),
            ("repository", json!("sftp:me@example.com:~/hunter2"), "leave out `~/`"),
            ("repository", json!("sftp:me@127.0.0.1:hunter2"), "would not reach"),
            ("repository", json!("sftp:me@example.com:hunter2"), "list SSH_PRIVATE_KEY and SSH_KNOWN_HOSTS"),
            ("repository", json!("rclone::drive:hunter2"), "use RCLONE_DRIVE_"),
            ("repository", json!("rclone:hunter2:x"), "rclone::webdav:FOLDER"),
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
