//! What a service's spec asks of the launcher, as its plain manifest holds it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use purser_protocol::manifest::{
    Service,
    launcher::{BACKUP_PREFIX, FILES_PREFIX, REPLACED, SECRET_FILE_PREFIX, STEPS, WISHES},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    backing_up::SnapshotSource,
    carried_files::{CarriedFiles, FileRecord},
};

const VERSION: u64 = 1;
const COMPLETED: &str = "service_completed_successfully";

/// It has no `Debug` form, since a job's variables may be secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Wishes {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) working_dir: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) files: BTreeMap<String, FileRecord>,
    /// Present if the service's own program is a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) job: Option<JobSettings>,
    /// They run in its container, in this order, before its own program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) jobs: Vec<InlineJob>,
    /// Whether its program is started again when it dies, if the spec says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) supervise: Option<bool>,
    /// Whether its container starts and runs nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) held: bool,
    /// The tag of a snapshot to take once, which is a cold one if the service is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) snapshot_as: Option<String>,
    /// The snapshot that a held service fills its empty volumes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) restore: Option<SnapshotSource>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobSettings {
    #[serde(default = "once")]
    pub(crate) attempts: u8,
}

/// A job that runs in another service's container, with that service's image, user and files.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InlineJob {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) command: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) args: Vec<String>,
    /// All of its variables. It gets none of the service's.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) env: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) working_dir: Option<String>,
    #[serde(default = "once")]
    pub(crate) attempts: u8,
}

fn once() -> u8 {
    1
}

pub(crate) fn is_launcher_variable(name: &str) -> bool {
    [WISHES, REPLACED, STEPS].contains(&name)
        || [FILES_PREFIX, SECRET_FILE_PREFIX, BACKUP_PREFIX].iter().any(|prefix| name.starts_with(prefix))
}

impl Wishes {
    /// Turns a spec's service into that of a plain manifest. Whatever is malformed is left for the spec's check.
    pub(crate) fn write_into(service: &mut Value, is_held: bool) {
        // A provider knows no such condition. Wrapping makes every service wait for the jobs before it.
        let dependencies = service.get_mut("depends_on").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, dependency) in dependencies.filter(|(_, dependency)| dependency["condition"] == COMPLETED) {
            dependency["condition"] = "service_started".into();
        }
        let (files, _) = CarriedFiles::read(&service["files"]);
        let wishes = Self {
            working_dir: service["working_dir"].as_str().map(str::to_owned),
            files: files.records(),
            job: JobSettings::deserialize(&service["job"]).ok(),
            jobs: Vec::deserialize(&service["jobs"]).unwrap_or_default(),
            supervise: service["supervise"].as_bool(),
            held: is_held,
            snapshot_as: service["snapshot_as"].as_str().map(str::to_owned),
            restore: SnapshotSource::deserialize(&service["restore"]).ok(),
        };
        if wishes == Self::default() || !(service["env"].is_null() || service["env"].is_object()) {
            return;
        }
        let mut record = json!(wishes);
        record["version"] = VERSION.into();
        service["env"][WISHES] = record.to_string().into();
        for (name, value) in files.variables() {
            service["env"][name] = value.into();
        }
    }

    /// Nothing, for a service whose record another client or a later release has written.
    pub(crate) fn of(service: &Service) -> Self {
        let record = service.env.get(WISHES).and_then(|text| serde_json::from_str::<Value>(text).ok());
        let record = record.filter(|record| record["version"] == VERSION);
        record.and_then(|record| Self::deserialize(record).ok()).unwrap_or_default()
    }

    /// What it does in place of running, if it is held.
    pub(crate) fn hold(&self) -> Option<(Option<&String>, Option<&SnapshotSource>)> {
        self.held.then_some((self.snapshot_as.as_ref(), self.restore.as_ref()))
    }

    pub(crate) fn runs_jobs(&self) -> bool {
        self.job.is_some() || !self.jobs.is_empty()
    }

    /// The files and folders that lie inside no other, each with whether it is a folder.
    pub(crate) fn mounts(&self) -> impl Iterator<Item = (&str, bool)> {
        let is_outermost = |path: &str| path.match_indices('/').all(|(end, _)| !self.files.contains_key(&path[..end]));
        let outermost = self.files.iter().filter(move |(path, _)| is_outermost(path));
        outermost.map(|(path, record)| (path.as_str(), record.digest.is_none()))
    }
}

impl InlineJob {
    /// The job as if it had a container of its own.
    pub(crate) fn as_service(&self, host: &Service) -> Service {
        let mut service = host.clone();
        service.name.clone_from(&self.name);
        service.command.clone_from(&self.command);
        service.args.clone_from(&self.args);
        service.env.clone_from(&self.env);
        service.ports.clear();
        service.health_check = None;
        service
    }
}
