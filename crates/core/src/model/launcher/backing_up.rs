//! What the launcher is told about a service's backups.

use std::collections::BTreeMap;

use purser_protocol::manifest::{clean_path, launcher::BACKUP_PREFIX};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    fitting::Fitting,
    placement::is_under,
    shell::{call, compact, quoted},
    wrapping::{replaced_in, services_in},
};
use crate::model::{AppValues, BackupSnapshot, SnapshotId};

const SCRIPT: &str = include_str!("backup.sh");
/// Linux takes 128 KiB in one variable.
const PART_BYTES: usize = 100_000;
/// A series counts the snapshots of so many earlier ones toward `keep`.
const MAX_ANCESTORS: usize = 16;

/// A snapshot, as far as a container needs to know it to fill its volumes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SnapshotSource {
    pub(crate) id: SnapshotId,
    paths: Vec<String>,
    is_base_backup: bool,
    /// Its series, and those before that.
    family: Vec<String>,
}

impl SnapshotSource {
    pub(crate) fn of(snapshot: &BackupSnapshot) -> Self {
        Self {
            id: snapshot.id.clone(),
            paths: snapshot.paths.clone(),
            is_base_backup: snapshot.is_base_backup,
            family: [&snapshot.series].into_iter().chain(&snapshot.ancestors).take(MAX_ANCESTORS).cloned().collect(),
        }
    }
}

/// The folders that each service of a wrapped manifest backs up. A service with none is left out.
pub(crate) fn backed_up_volumes(manifest: &[u8]) -> BTreeMap<String, Vec<String>> {
    volumes_in_fit(manifest, "backed_up")
}

/// The same for every volume that holds data, backed up or not.
pub(crate) fn volumes_with_data(manifest: &[u8]) -> BTreeMap<String, Vec<String>> {
    volumes_in_fit(manifest, "volumes")
}

fn volumes_in_fit(manifest: &[u8], key: &str) -> BTreeMap<String, Vec<String>> {
    let mut document: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let volumes = |(name, service): (String, &mut Value)| {
        Some((name, Vec::deserialize(&replaced_in(service)?["fit"][key]).ok()?))
    };
    services_in(&mut document).into_iter().filter_map(volumes).collect()
}

/// The `VOLUME`s that hold data and lie inside no other.
pub(crate) fn data_volumes<'a>(volumes: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut volumes: Vec<_> = volumes.map(|volume| clean_path(volume)).collect();
    volumes.retain(|volume| volume != "/" && !["/tmp", "/run", "/var/run"].iter().any(|own| is_under(volume, own)));
    volumes.sort();
    let mut outermost: Vec<String> = Vec::new();
    for volume in volumes {
        if !outermost.iter().any(|outer| is_under(&volume, outer)) {
            outermost.push(volume);
        }
    }
    outermost
}

impl Fitting {
    pub(crate) fn backed_up_volumes(&self) -> &[String] {
        &self.fit.backed_up
    }

    /// The variables that hold `backup.sh` with this service's settings. Only a service with data gets the credentials.
    pub(super) fn backup_variables(&self) -> Vec<(String, String)> {
        let values = self.launch.values.as_deref().filter(|_| !self.fit.backed_up.is_empty());
        let Some(settings) = values.and_then(|values| self.backup_settings(values)) else { return Vec::new() };
        let text = format!("{}\n{settings}main \"$@\" < /dev/null\n", compact(SCRIPT));
        let mut rest = text.as_str();
        let mut variables = Vec::new();
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            variables.push((format!("{BACKUP_PREFIX}{}", variables.len()), part.to_owned()));
        }
        variables
    }

    fn backup_settings(&self, values: &AppValues) -> Option<String> {
        let record = values.backup.as_ref()?;
        let repository = values.repository()?;
        let wishes = &self.launch.wishes;
        let source = wishes.restore.as_ref();
        let first_start_seconds = self.fit.first_start_seconds.map(|seconds| seconds.to_string());
        let settings = [
            ("service", self.launch.service.name.clone()),
            ("every", record.every_seconds.to_string()),
            ("keep", record.keep.to_string()),
            ("first_start_seconds", first_start_seconds.unwrap_or_default()),
            ("tag", wishes.snapshot_as.clone().unwrap_or_default()),
            ("secrets", values.secrets_document()),
            ("source", source.map(|source| source.id.to_string()).unwrap_or_default()),
            ("source_method", if source.is_some_and(|it| it.is_base_backup) { "postgres" } else { "files" }.to_owned()),
            ("source_family", source.map(|source| source.family.join(" ")).unwrap_or_default()),
        ];
        let settings = settings.map(|(name, value)| format!("{name}={}\n", quoted(&value))).concat();
        let login = repository.login();
        let exports = call("export", login.variables.iter().map(|(name, value)| format!("{name}={value}")));
        let key_files: String =
            login.key_files.iter().map(|(name, text)| call("write_key_file", [name, text])).collect();
        Some(format!(
            "settings() {{\n{exports}{settings}}}\nwrite_key_files() {{\n{key_files}true\n}}\n\
             with_volumes() {{\n{}}}\nwith_source_paths() {{\n{}}}\n",
            call("\"$@\"", &self.fit.backed_up),
            call("\"$@\"", source.into_iter().flat_map(|source| &source.paths)),
        ))
    }
}
