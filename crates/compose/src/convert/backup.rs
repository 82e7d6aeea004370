//! `x-purser.backup`. The rules of a spec check its values.

use purser_core::SecretSource;
use serde_json::{Map, Value};

use super::{Draft, durations};
use crate::field::Field;

pub(super) fn convert<'a>(root: &Field<'a>, draft: &mut Draft<'a>) {
    let Some(settings) = root.get("x-purser") else { return };
    let Some(value) = settings.value.get("backup") else { return };
    let backup = Field { key: "x-purser.backup".to_owned(), value, ..settings };
    let mut document = Map::new();
    if backup.value.as_map().is_none() {
        return backup.error("must be a map with a `repository`; indent that under it");
    }
    backup.allow(&["repository", "credentials", "every", "keep"]);
    for key in ["repository", "credentials", "every", "keep"] {
        let Some(field) = backup.get(key) else { continue };
        let value = match key {
            "repository" if field.value.is_withheld() => {
                field.error("plans show the repository, so it cannot hold this variable's value; write it out");
                return;
            }
            "repository" => field.text().map(Value::from),
            "credentials" => Some(field.one_or_more().iter().filter_map(|name| credential(name, draft)).collect()),
            "every" => durations::read(&field).map(Value::from),
            _ => field.number().map(Value::from),
        };
        document.extend(value.map(|value| (key.to_owned(), value)));
        draft.fields.insert(format!("backup.{key}"), field);
    }
    // Even an empty one is kept, so that it is an error and never an app with no backups.
    draft.document.insert("backup".to_owned(), document.into());
    draft.fields.insert("backup".to_owned(), backup);
}

fn credential<'a>(field: &Field<'a>, draft: &Draft<'a>) -> Option<&'a str> {
    let name = field.text()?;
    if draft.secrets.get(name) == Some(&SecretSource::Generate) {
        field.error("a generated value would be lost with the app, and its backups with it; take it out of `secrets`");
    }
    Some(name)
}

/// The names that the backups use.
pub(super) fn credentials(root: &Field) -> Vec<String> {
    let listed =
        root.get("x-purser").and_then(|settings| Some(settings.get("backup")?.get("credentials")?.one_or_more()));
    listed.iter().flatten().filter_map(|name| Some(name.value.as_text()?.to_owned())).collect()
}
