//! What is wanted, with the app's secrets and address filled in, and how two manifests differ in those.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use purser_protocol::{manifest::Service, secrets::VALUES_LABEL};

use super::{backups::backup_difference, wanted::WantedApp};
use crate::model::{AppValues, Arrival, Difference, SecretName, SecretValue, Sign, Subject, spec::AppSpec};

/// The secrets that one call has generated or asked for. Clones share them, so that each is made once for all plans.
#[derive(Clone, Default)]
pub(crate) struct NewSecrets(Arc<Mutex<BTreeMap<SecretName, SecretValue>>>);

impl NewSecrets {
    pub(crate) fn get(&self, name: &SecretName) -> Option<SecretValue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    pub(crate) fn insert(&self, name: SecretName, value: SecretValue) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name, value);
    }
}

impl WantedApp {
    /// The spec as its containers get it.
    pub(crate) fn filled_spec(&self) -> AppSpec {
        self.values.as_ref().map_or_else(|| self.spec.clone(), |values| values.fill(&self.spec))
    }

    /// The same wish with the values of a manifest, to tell whether that manifest was made from this spec.
    pub(crate) fn with_values_of(&self, manifest: &str) -> Self {
        let mut values = AppValues::of(manifest.as_bytes()).unwrap_or_default();
        values.texts = self.spec.marked_texts();
        Self { values: Some(values), arrival: Arrival::of(manifest.as_bytes()), ..self.clone() }
    }

    pub(crate) fn uses_address(&self) -> bool {
        self.values.as_ref().is_some_and(|values| values.address_service.is_some())
    }

    pub(crate) fn awaits_address(&self) -> bool {
        self.values.as_ref().is_some_and(AppValues::awaits_address)
    }
}

/// Adds the secrets that come, change and go to the differences between two manifests.
pub(super) fn add_secret_differences(old: &[Service], new: &[Service], found: &mut Vec<Difference>) {
    let before = AppValues::of_services(old).unwrap_or_default();
    let after = AppValues::of_services(new).unwrap_or_default();
    let mut secrets = Vec::new();
    for name in after.secret_names() {
        match before.secret(name.as_str()) {
            None => secrets.push((Sign::Added, name)),
            was if was != after.secret(name.as_str()) => secrets.push((Sign::Changed, name)),
            _ => {}
        }
    }
    let removed = before.secret_names().filter(|name| after.secret(name.as_str()).is_none());
    secrets.extend(removed.map(|name| (Sign::Removed, name)));
    found.extend(
        secrets.into_iter().map(|(sign, name)| Difference::of_app(sign, Subject::Secret).with_key(name.as_str())),
    );
    found.extend(backup_difference(before.backup.as_ref(), after.backup.as_ref()));
    // The containers get the same, but a later change of a value must reach each text that now uses it.
    if found.is_empty() && before.texts != after.texts {
        found.push(Difference::of_app(Sign::Changed, Subject::Label).with_key(VALUES_LABEL));
    }
}
