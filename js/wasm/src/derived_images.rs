//! The derived images of a host that can run a container engine.

use purser_core::{
    BuildDestination, BuildSettings, Derivation, DerivedImage, Error, ErrorKind, Purser, image_repository,
};
use serde_json::{Value, json};

use crate::{
    host::{Host, finish},
    settings::{invalid, optional},
};

/// Present if the options name a `registry`.
pub(crate) fn build_settings(given: &Value) -> Result<Option<BuildSettings>, Error> {
    let Some(written) = optional::<String>(given, "registry", "text")? else { return Ok(None) };
    let repository = image_repository(written.trim()).ok_or_else(|| {
        invalid("`registry` is not a repository")
            .hint("write one in lower case and with no tag, such as `ghcr.io/me/shop`")
    })?;
    Ok(Some(BuildSettings {
        destination: BuildDestination::Registry,
        repository: Some(repository),
        builder: None,
        key_file: None,
        searched_layers: Default::default(),
    }))
}

/// Takes the image from the registry, and has the host build and push it only if it is not there.
pub(crate) async fn derive(host: &Host, purser: &Purser, derivation: &Derivation) -> Result<DerivedImage, Error> {
    let repository = purser.build_settings().and_then(|settings| settings.repository.as_deref());
    let repository = repository.ok_or_else(|| invalid("this app needs a derived image").hint("pass `registry`"))?;
    let name = derivation.name_in(repository);
    if purser.find_published_image(&name).await?.is_none() {
        let wanted = json!({"dockerfile": derivation.dockerfile, "repository": repository, "name": name});
        finish(host.derive_image(&wanted.to_string())).await.map_err(|thrown| {
            let message = host.explain(&format!("no image could be derived from {}", derivation.base), thrown);
            let hint = format!("check that Docker with buildx, or Podman, works and may push to {repository}");
            Error::new(ErrorKind::BuildFailed, format!("{message}\nNothing was paid.")).hint(hint)
        })?;
    }
    Ok(DerivedImage::Pushed(name))
}
