//! The values that an app's images must not hold.

use std::fs;

use purser_core::{
    BuildSettings, Error,
    spec::{AppSpec, BuildState},
};
use purser_images::Secrets;
use purser_protocol::text::clean;
use serde_json::json;

use super::{Builder, BuildingHost};

/// A keyfile is a few hundred bytes.
const MAX_KEY_FILE_BYTES: u64 = 16 << 10;
/// Stands for each build while the app is looked at. No registry is asked about it.
const IMAGE_TO_COME: &str = "purser.invalid/to-come";
const WALLET_VARIABLES: [&str; 3] = ["COSMOS_MNEMONIC", "MANIFEST_KEY_PASSWORD", "PURSER_ACCOUNT_KEY"];

/// Those of every service count for every image, since one project's files can hold them all.
pub(super) fn of_app(spec: &AppSpec, settings: &BuildSettings) -> Secrets {
    let mut secrets = Secrets::default();
    let document = json!(spec);
    for service in document["services"].as_object().into_iter().flat_map(|services| services.values()) {
        let jobs = service["jobs"].as_array().into_iter().flatten();
        for (name, value) in jobs.chain([service]).filter_map(|process| process["env"].as_object()).flatten() {
            secrets.add_variable(name, value.as_str().unwrap_or_default());
        }
        let files = service["files"].as_object().into_iter().flatten();
        for (path, file) in files.filter(|(_, file)| file["secret"] == true) {
            secrets.add(format!("the secret {}", clean(path)), file["content"].as_str().unwrap_or_default().trim());
        }
    }
    let builds = spec.origin().provenance.services.values().filter_map(|service| service.build.as_ref());
    for (name, value) in builds.flat_map(|build| &build.arguments) {
        secrets.add_variable(name, value);
    }
    for name in WALLET_VARIABLES {
        secrets.add_variable(name, &std::env::var(name).unwrap_or_default());
    }
    if let Some(path) = &settings.key_file
        && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_KEY_FILE_BYTES)
        && let Ok(text) = fs::read_to_string(path)
    {
        secrets.add("your wallet".to_owned(), &text);
    }
    secrets
}

/// Reads the app's secrets from its provider, and asks now for those that the deploy would ask for.
pub(super) async fn add_those_kept_with_the_app(
    builder: &Builder<'_>,
    spec: &AppSpec,
    secrets: &mut Secrets,
) -> Result<(), Error> {
    let provenance = &spec.origin().provenance;
    let Some(name) = spec.name().filter(|_| !provenance.secrets.is_empty() || spec.has_backups()) else {
        return Ok(());
    };
    let built = provenance.services.iter().filter(|(_, service)| service.build.is_some());
    let unbuilt = built.fold(spec.clone(), |spec, (service, _)| {
        spec.with_built_image(service, IMAGE_TO_COME, BuildState::Deferred { will_be_published: true })
    });
    let context = builder.context;
    let hooks = BuildingHost { host: context.host, builder };
    let kept =
        context.purser.secrets_for_deploy(name.clone(), unbuilt, &hooks, builder.wishes.may_ask, &context.options);
    for (name, value) in Box::pin(kept).await? {
        secrets.add(format!("the secret `{name}`"), value.expose());
    }
    Ok(())
}
