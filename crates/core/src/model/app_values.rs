//! An app's secrets and its address, as its manifest records them.
//!
//! One service carries the record in a label. No container can read a label, and a provider shows it only to the
//! wallet. The record also says which texts hold each value, so a value can be changed without the project's files.

use std::collections::{BTreeMap, BTreeSet};

use purser_protocol::{
    LeaseUuid,
    manifest::{self, Service},
    secrets::VALUES_LABEL,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    advice::Advice,
    backup::{BackupRecord, PASSWORD_VARIABLE, Repository, needs_rclone},
    error::Error,
    launcher::edit_launched_manifest,
    secret::{SecretName, SecretValue},
    spec::{AppSpec, HOST_VARIABLE, MarkedText, URL_VARIABLE},
};

const VERSION: u64 = 1;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AppValues {
    secrets: BTreeMap<SecretName, String>,
    /// The secrets that were set while nothing used them. Their values win over the running app's variables.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) set_in_advance: BTreeSet<SecretName>,
    /// The service that the address leads to, if a text uses the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address_service: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<AppAddress>,
    /// The services that run nothing until the address is known.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) held: BTreeSet<String>,
    pub(crate) texts: Vec<MarkedText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backup: Option<BackupRecord>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AppAddress {
    pub(crate) url: String,
    pub(crate) host: String,
    /// The lease that a provider gave it to. A custom domain has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lease: Option<LeaseUuid>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    #[serde(flatten)]
    values: AppValues,
}

impl AppAddress {
    pub(crate) fn of_domain(domain: &str) -> Self {
        Self { url: format!("https://{domain}"), host: domain.to_owned(), lease: None }
    }
}

impl AppValues {
    /// A manifest with no record has no values. One whose record cannot be read is an error, never "no secrets".
    pub(crate) fn of(manifest: &[u8]) -> Result<Self, Error> {
        Self::from_label(manifest::label(manifest, VALUES_LABEL).as_deref())
    }

    pub(crate) fn of_services(services: &[Service]) -> Result<Self, Error> {
        Self::from_label(services.iter().find_map(|service| service.labels.get(VALUES_LABEL)).map(String::as_str))
    }

    fn from_label(label: Option<&str>) -> Result<Self, Error> {
        let Some(label) = label else { return Ok(Self::default()) };
        // The parser's message could quote a secret.
        match serde_json::from_str::<Record>(label) {
            Ok(Record { version: VERSION, values }) => Ok(values),
            _ => Err(Error::invalid("the app's secrets are recorded in a form that this purser cannot read")
                .hint("use the release of purser that last deployed the app, or a later one")),
        }
    }

    pub(crate) fn secret(&self, name: &str) -> Option<SecretValue> {
        self.secrets.get(name).cloned().map(SecretValue)
    }

    pub(crate) fn secret_names(&self) -> impl Iterator<Item = &SecretName> {
        self.secrets.keys()
    }

    pub(crate) fn insert_secret(&mut self, name: SecretName, value: SecretValue) {
        self.secrets.insert(name, value.0);
    }

    pub(crate) fn services_using(&self, name: &str) -> BTreeSet<&str> {
        self.texts.iter().filter(|text| text.uses(name)).map(|text| text.service.as_str()).collect()
    }

    pub(crate) fn is_used(&self, name: &str) -> bool {
        self.texts.iter().any(|text| text.uses(name)) || self.is_credential(name)
    }

    /// Whether the backups need this secret.
    pub(crate) fn is_credential(&self, name: &str) -> bool {
        self.backup.as_ref().is_some_and(|backup| backup.credentials.contains(name))
    }

    pub(crate) fn needs_rclone(&self) -> bool {
        self.backup.as_ref().is_some_and(|backup| needs_rclone(&backup.location))
    }

    /// `None` if the app has no backups, or a credential is not known.
    pub(crate) fn repository(&self) -> Option<Repository> {
        let backup = self.backup.as_ref()?;
        let password = backup.password.clone().map(SecretValue).or_else(|| self.secret(PASSWORD_VARIABLE))?;
        let names = backup.credentials.iter().filter(|name| name.as_str() != PASSWORD_VARIABLE);
        let credentials = names.map(|name| Some((name.clone(), self.secret(name.as_str())?))).collect::<Option<_>>()?;
        Some(Repository { location: backup.location.clone(), password, credentials })
    }

    /// The secrets as each snapshot holds them. Whoever can read one has the repository's credentials already.
    pub(crate) fn secrets_document(&self) -> String {
        let mut secrets = self.secrets.clone();
        secrets.retain(|name, _| !self.is_credential(name.as_str()) || !self.services_using(name.as_str()).is_empty());
        json!({"version": VERSION, "secrets": secrets}).to_string()
    }

    pub(crate) fn awaits_address(&self) -> bool {
        self.address_service.is_some() && self.address.is_none()
    }

    pub(crate) fn with_address(&self, address: AppAddress) -> Self {
        Self { address: Some(address), held: BTreeSet::new(), ..self.clone() }
    }

    /// The spec with its marks filled in, and with this record.
    pub(crate) fn fill(&self, spec: &AppSpec) -> AppSpec {
        let mut label = self.label();
        let spec = spec.clone().with_edited_services(|name, service| {
            for text in self.texts.iter().filter(|text| text.service == name) {
                if let Some(place) = service.pointer_mut(&text.place) {
                    *place = self.filled(text).into();
                }
            }
            if let Some(label) = label.take() {
                service["labels"][VALUES_LABEL] = label.into();
            }
        });
        self.held.iter().fold(spec, |spec, service| spec.with_held_service(service))
    }

    /// A manifest that was filled in before, with these values in place of the ones that it records.
    pub(crate) fn refill(&self, manifest: &[u8]) -> Result<String, Error> {
        let earlier = Self::of(manifest)?;
        let mut label = self.label();
        let mut is_as_recorded = true;
        let refilled = edit_launched_manifest(manifest, |name, service| {
            for text in self.texts.iter().filter(|text| text.service == name) {
                let (was, now) = (earlier.filled(text), self.filled(text));
                match service.pointer_mut(&text.place) {
                    Some(place) if *place == was => *place = now.into(),
                    _ => is_as_recorded &= was == now,
                }
            }
            if earlier.held.contains(name) || self.held.contains(name) {
                service["held"] = self.held.contains(name).into();
            }
            if let Some(labels) = service.get_mut("labels").and_then(Value::as_object_mut) {
                labels.shift_remove(VALUES_LABEL);
                labels.extend(label.take().map(|label| (VALUES_LABEL.to_owned(), label.into())));
            }
        });
        refilled.filter(|_| is_as_recorded && label.is_none()).ok_or_else(|| {
            Error::invalid("the app was last changed by another client, so where the value goes is not known")
                .hint("deploy the app from its files, and then try again")
                .advise(Advice::Deploy)
        })
    }

    /// Whether an earlier release has backups, and images that lack the rclone which the present repository needs.
    pub(crate) fn is_out_of_reach_of(&self, earlier: &[u8]) -> bool {
        self.needs_rclone() && Self::of(earlier).is_ok_and(|then| then.backup.is_some() && !then.needs_rclone())
    }

    /// An earlier release as it would run now: at the present address, and keeping the secrets that came since.
    /// `None` if it never ran the app.
    pub(crate) fn carry_back_to(&self, earlier: Vec<u8>) -> Option<Vec<u8>> {
        let recorded = Self::of(&earlier).ok().filter(|recorded| !recorded.awaits_address())?;
        let mut carried = recorded.clone();
        carried.secrets = self.secrets.clone().into_iter().chain(recorded.secrets.clone()).collect();
        // Snapshots go on to the present repository, whose old credentials may have been revoked.
        if let (Some(_), Some(backup)) = (&recorded.backup, &self.backup) {
            let credentials = self.secrets.iter().filter(|(name, _)| backup.credentials.contains(*name));
            carried.secrets.extend(credentials.map(|(name, value)| (name.clone(), value.clone())));
            carried.backup = Some(backup.clone());
        }
        if self.address.is_some() && self.address_service == recorded.address_service {
            carried.address.clone_from(&self.address);
        }
        if carried == recorded { Some(earlier) } else { carried.refill(&earlier).ok().map(String::into_bytes) }
    }

    fn label(&self) -> Option<String> {
        (*self != Self::default()).then(|| json!(Record { version: VERSION, values: self.clone() }).to_string())
    }

    fn filled(&self, text: &MarkedText) -> String {
        text.filled(|name| match (name, &self.address) {
            (URL_VARIABLE, Some(address)) => &address.url,
            (HOST_VARIABLE, Some(address)) => &address.host,
            _ => self.secrets.get(name).map_or("", String::as_str),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_with_backups_and_no_rclone_cannot_reach_a_repository_that_needs_it() {
        let manifest = |location: Option<&str>| {
            let backup = location.map(|at| json!({"location": at, "credentials": [], "every_seconds": 1, "keep": 1}));
            json!({"image": "a", "labels": {VALUES_LABEL: json!({"version": 1, "backup": backup}).to_string()}})
                .to_string()
        };
        let is_out_of_reach = |present, earlier| {
            AppValues::of(manifest(present).as_bytes()).unwrap().is_out_of_reach_of(manifest(earlier).as_bytes())
        };
        let (rest, sftp) = (Some("rest:https://example.com/a"), Some("sftp:me@example.com:a"));
        assert!(is_out_of_reach(sftp, rest));
        assert!(!is_out_of_reach(rest, sftp) && !is_out_of_reach(sftp, sftp) && !is_out_of_reach(sftp, None));
    }
}
