//! Reading a repository through the program restic, as `launcher/backup.sh` has written it.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use jiff::Timestamp;
use purser_protocol::{
    Shared,
    manifest::is_dns_label,
    text::{REDACTED, clean_to},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    login::ResticLogin,
    repository::{Repositories, Repository, RepositoryError, RepositoryFault},
    snapshot::{BackupSnapshot, SnapshotId, SnapshotKind},
};
use crate::model::secret::{SecretName, SecretValue};

/// Its `/usr/bin/restic` is static, and so runs in any image.
#[doc(hidden)]
pub const RESTIC_IMAGE: &str = "docker.io/restic/restic:0.18.1";

const SECRETS_FILE: &str = "/purser-secrets.json";
const SECRETS_VERSION: u64 = 1;
const BASE_BACKUP: &str = "/base.tar";

/// One run of restic.
#[non_exhaustive]
pub struct ResticRun<'a> {
    /// Its arguments, which hold no secret.
    pub arguments: &'a [&'a str],
    /// Its variables. It must get no other that names a repository or a login.
    pub variables: Vec<(String, String)>,
    /// The variables that must name a file, each with that file's text, which is secret.
    pub key_files: Vec<(String, String)>,
    /// Whether it reads a whole snapshot. It then has no time limit, and its output is thrown away.
    pub reads_data: bool,
}

impl ResticRun<'_> {
    /// Whether to end a run that has printed these errors. Left alone, restic retries a request for 15 minutes.
    pub fn is_stuck(errors: &str) -> bool {
        let mut requests =
            errors.lines().rev().filter_map(|line| Some(line.split_once(" returned error, retrying")?.0));
        requests.next().is_some_and(|last| requests.filter(|request| *request == last).count() >= 2)
    }
}

/// How a run of restic ended.
#[derive(Default)]
pub struct ResticOutput {
    /// Its exit status, unless it was ended.
    pub status: Option<i32>,
    /// Its standard output.
    pub output: Vec<u8>,
    /// Its standard error.
    pub errors: String,
}

/// A host's way to run restic.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait ResticProgram: Shared {
    /// The error says why restic could not be started. Dropping the future ends the program.
    async fn run(&self, run: &ResticRun<'_>) -> Result<ResticOutput, String>;
}

/// Reaches repositories through a host's restic.
pub struct Restic<P>(pub P);

impl<P: ResticProgram> Restic<P> {
    async fn run(
        &self,
        repository: &Repository,
        arguments: &[&str],
        reads_data: bool,
    ) -> Result<Vec<u8>, RepositoryError> {
        let ResticLogin { variables, key_files } = repository.checked_login()?;
        let run = ResticRun { arguments, variables, key_files, reads_data };
        let ended = self.0.run(&run).await.map_err(|why| {
            RepositoryError::new(
                RepositoryFault::NoProgram,
                format!("the app's backups need restic: {}", clean_to(&why, 300)),
            )
        })?;
        let location = &repository.location;
        let (fault, message) = match ended.status {
            Some(0) => return Ok(ended.output),
            Some(10) => (RepositoryFault::Missing, format!("there is no repository at {location}")),
            Some(12) => {
                (RepositoryFault::WrongPassword, format!("the password does not open the repository {location}"))
            }
            _ if ended.errors.contains(": executable file not found in ") => {
                (RepositoryFault::NoProgram, format!("the repository {location} needs rclone, which is not on PATH"))
            }
            _ => {
                let cause = cause_in(&ended.errors, repository);
                (RepositoryFault::Unreachable, format!("the repository {location} cannot be used: {cause}"))
            }
        };
        Err(RepositoryError::new(fault, message))
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<P: ResticProgram> Repositories for Restic<P> {
    async fn snapshots(&self, repository: &Repository) -> Result<Vec<BackupSnapshot>, RepositoryError> {
        let listing = self.run(repository, &["snapshots", "--no-lock", "--json"], false).await?;
        let listed: Option<Vec<Value>> =
            serde_json::from_slice(&listing).map_err(|_| unreadable("list of snapshots"))?;
        Ok(sealed_snapshots(listed.unwrap_or_default()))
    }

    async fn create(&self, repository: &Repository) -> Result<(), RepositoryError> {
        // Asking first also keeps restic from making a bucket whose name was mistyped.
        match self.run(repository, &["cat", "config", "--no-lock"], false).await {
            Err(error) if error.fault == RepositoryFault::Missing => self.run(repository, &["init"], false).await,
            opened => opened,
        }
        .map(drop)
    }

    async fn secrets(
        &self,
        repository: &Repository,
        snapshot: &BackupSnapshot,
    ) -> Result<BTreeMap<SecretName, SecretValue>, RepositoryError> {
        #[derive(Deserialize)]
        struct Document {
            version: u64,
            secrets: BTreeMap<SecretName, String>,
        }
        let seal = snapshot.seal.as_ref().unwrap_or(&snapshot.id).to_string();
        let file = self.run(repository, &["dump", "--no-lock", &seal, SECRETS_FILE], false).await?;
        match serde_json::from_slice(&file) {
            Ok(Document { version: SECRETS_VERSION, secrets }) => {
                Ok(secrets.into_iter().map(|(name, value)| (name, SecretValue(value))).collect())
            }
            _ => Err(unreadable("record of the app's secrets")),
        }
    }

    async fn verify(&self, repository: &Repository, snapshot: &BackupSnapshot) -> Result<(), RepositoryError> {
        self.run(repository, &["dump", "--no-lock", "--no-cache", &snapshot.id.to_string(), "/"], true).await.map(drop)
    }
}

fn unreadable(what: &str) -> RepositoryError {
    RepositoryError::new(
        RepositoryFault::Unreachable,
        format!("the repository's {what} is in a form that this purser cannot read"),
    )
}

/// restic's first complaint, since the later ones follow from it.
fn cause_in(errors: &str, repository: &Repository) -> String {
    let lines = || errors.lines().map(str::trim).filter(|line| !line.is_empty());
    let retried =
        lines().find_map(|line| Some(line.split_once(" returned error, retrying after ")?.1.split_once(": ")?.1));
    let line = lines()
        .find_map(complaint_of_rclone)
        .or(retried)
        .or_else(|| lines().find(|line| line.contains("Fatal: ")))
        .or_else(|| lines().next_back());
    let Some(line) = line else { return "it did not answer".to_owned() };
    let document: Value = serde_json::from_str(line).unwrap_or_default();
    let cause = document["message"].as_str().and_then(|message| message.lines().next()).unwrap_or(line);
    let secrets = repository.credentials.values().chain([&repository.password]).map(SecretValue::expose);
    let cause = cause.trim_start_matches("Fatal: ").trim_start_matches("Stat: ").trim_end_matches('.').to_owned();
    clean_to(&secrets.fold(cause, |cause, secret| cause.replace(secret, REDACTED)), 300)
}

/// restic only says that rclone has failed. It passes rclone's own lines on, each with a time and a level before it.
fn complaint_of_rclone(line: &str) -> Option<&str> {
    let (_, complaint) = line.strip_prefix("rclone: ")?.split_once(": ")?;
    let cause = complaint.strip_prefix("Failed to create file system for ").and_then(|rest| rest.split_once("\": "));
    Some(cause.map_or(complaint, |(_, cause)| cause))
}

#[derive(Deserialize)]
struct Listed {
    id: SnapshotId,
    time: Timestamp,
    paths: Vec<String>,
    tags: Vec<String>,
    #[serde(default)]
    summary: Value,
}

impl Listed {
    /// The app can write to its repository, so only a plain word is taken from a tag.
    fn values_of<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let values = self.tags.iter().filter_map(move |tag| tag.strip_prefix(key)?.strip_prefix('='));
        values.filter(|value| is_dns_label(value) || value.parse::<SnapshotId>().is_ok())
    }

    fn value_of<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.values_of(key).next()
    }
}

/// Data with no seal was cut short or read while it changed, and a seal with no data is being pruned.
fn sealed_snapshots(listed: Vec<Value>) -> Vec<BackupSnapshot> {
    let listed: Vec<Listed> = listed.into_iter().filter_map(|entry| serde_json::from_value(entry).ok()).collect();
    let of_role = |role| listed.iter().filter(move |entry| entry.value_of("purser") == Some(role));
    let data: HashMap<_, _> = of_role("data").map(|entry| (&entry.id, entry)).collect();
    let join = |seal: &Listed| {
        let data = data.get(&seal.value_of("data")?.parse::<SnapshotId>().ok()?)?;
        let is_base_backup = match seal.value_of("method")? {
            "files" => false,
            "postgres" => true,
            _ => return None,
        };
        let ending = if is_base_backup { BASE_BACKUP } else { "" };
        let paths = data.paths.iter().map(|path| clean_to(path.strip_suffix(ending).unwrap_or(path), 4096));
        Some(BackupSnapshot {
            id: data.id.clone(),
            service: seal.value_of("service")?.to_owned(),
            taken_at: data.time,
            kind: if seal.value_of("kind")? == "cold" { SnapshotKind::Cold } else { SnapshotKind::Live },
            tag: seal.value_of("tag").map(str::to_owned),
            paths: paths.collect(),
            bytes: data.summary["total_bytes_processed"].as_u64(),
            is_base_backup,
            series: seal.value_of("series")?.to_owned(),
            ancestors: seal.values_of("after").map(str::to_owned).collect(),
            seal: Some(seal.id.clone()),
        })
    };
    let mut snapshots: Vec<_> = of_role("seal").filter_map(join).collect();
    snapshots.sort_by_key(|snapshot| snapshot.taken_at);
    snapshots
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(digit: char, tags: &str) -> Value {
        let tags: Vec<_> = tags.split(' ').chain(["service=db", "series=aa"]).collect();
        json!({"id": id(digit), "time": "2026-01-02T03:04:05.1+01:00", "paths": ["/data/base.tar"], "tags": tags})
    }

    fn id(digit: char) -> String {
        digit.to_string().repeat(64)
    }

    #[test]
    fn only_data_with_a_seal_is_a_snapshot() {
        let seal =
            |digit, data| entry(digit, &format!("purser=seal kind=live method=postgres after=bb data={}", id(data)));
        let listed = vec![
            entry('1', "purser=draft"),
            entry('2', "purser=data"),
            entry('3', "purser=data"),
            seal('4', '3'),
            seal('5', '1'),
            seal('6', 'f'),
            json!({"id": id('7'), "time": "2026-01-02T03:04:05Z", "paths": ["/home"]}),
        ];
        let [snapshot] = &sealed_snapshots(listed)[..] else { panic!() };
        assert_eq!((snapshot.id.to_string(), snapshot.seal.clone().unwrap().to_string()), (id('3'), id('4')));
        assert_eq!((&snapshot.paths[0][..], &snapshot.ancestors[0][..]), ("/data", "bb"));
    }

    #[test]
    fn the_cause_is_rclones_if_it_has_given_one() {
        let password = SecretValue("made-up".to_owned());
        let repository = Repository { location: "sftp:me@a:b".to_owned(), password, credentials: BTreeMap::new() };
        let errors = "rclone: 2026/01/02 03:04:05 CRITICAL: Failed to create file system for \":sftp:b\": key mismatch
            Fatal: unable to open repository at rclone::sftp:b: error talking HTTP to rclone: exit status 1";
        assert_eq!(cause_in(errors, &repository), "key mismatch");
    }

    #[test]
    fn a_run_is_stuck_at_the_third_failure_of_one_request() {
        let failure = |request| format!("{request} returned error, retrying after 1.2s: refused\n");
        assert!(!ResticRun::is_stuck(&["Load(a)", "Load(b)", "Load(b)"].map(failure).concat()));
        assert!(ResticRun::is_stuck(&["Load(b)", "Load(a)", "Load(b)", "Load(b)"].map(failure).concat()));
    }
}
