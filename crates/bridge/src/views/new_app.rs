//! What a new app can be made from: the service's folder, a template or an image, on one of the catalog's sizes.

use std::{sync::Arc, time::Duration};

use clap::ValueEnum;
use purser_core::{
    Purser,
    spec::{Finding, Severity},
};
use purser_operations::{Source, Template, arguments::AppFiles};
use purser_protocol::text::{clean, clean_to};
use serde_json::{Value, json};

use super::{Listing, PATIENCE, Readings, list::is_open};

pub(super) const PROJECT_LASTS: Duration = Duration::from_secs(2);
pub(super) const SIZES_LAST: Duration = Duration::from_secs(60);

pub(super) async fn document(readings: &Arc<Readings>, purser: &Arc<Purser>, listing: Option<&Listing>) -> Value {
    let (project, sizes) = tokio::join!(
        readings.project.get(0, PATIENCE, read_project(readings.clone())),
        readings.sizes.get(0, PATIENCE, read_sizes(readings.clone(), purser.clone())),
    );
    let open = listing.iter().flat_map(|listing| &listing.survey.apps).filter(|app| is_open(app));
    let names: Vec<_> = open.filter_map(|app| readings.conditions.add_to(app).0.status.app.name).collect();
    let templates: Vec<_> = Template::value_variants().iter().map(|template| template.card()).collect();
    json!({
        "folder": clean_to(&readings.runner.folders.service_folder().to_string_lossy(), 400),
        "project": project.value.as_deref(),
        "templates": templates,
        "sizes": sizes.value.as_deref(),
        "namesInUse": names,
    })
}

/// Null if the folder has no project. The files are read under a job's rules, so no finding holds a variable's value.
async fn read_project(readings: Arc<Readings>) -> Result<Value, String> {
    let folders = &readings.runner.folders;
    let Ok(request) = folders.folder_at(folders.service_folder()).request(&AppFiles::default()) else {
        return Ok(Value::Null);
    };
    let source = tokio::task::spawn_blocking(|| Source::load(request)).await.map_err(|error| error.to_string())?;
    let loaded = source.loaded();
    if loaded.file.is_none() {
        return Ok(Value::Null);
    }
    let errors = loaded.findings.iter().filter(|finding| finding.severity == Severity::Error);
    let blockers: Vec<_> = Finding::summary(errors).into_iter().map(|(_, line)| line).collect();
    Ok(json!({"file": source.label(), "name": source.name(), "blockers": blockers}))
}

async fn read_sizes(readings: Arc<Readings>, purser: Arc<Purser>) -> Result<Value, String> {
    let skus = purser.catalog().await.map_err(|error| readings.describe(error))?.skus;
    let network = purser.network();
    let sizes = skus.iter().filter(|sku| sku.price.is_some()).map(|sku| {
        let is_ambiguous = skus.iter().filter(|other| other.name == sku.name).count() > 1;
        json!({
            "argument": if is_ambiguous { sku.sku_uuid.to_string() } else { clean(&sku.name) },
            "name": clean(&sku.name),
            "price": network.denoms.price_of(sku),
            "hasDisk": network.has_disk(sku),
        })
    });
    Ok(sizes.collect())
}
