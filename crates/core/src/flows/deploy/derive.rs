//! Between approval and payment: the host makes the images that the launcher needs.

use super::{DeployContext, publish::pull_as_a_provider};
use crate::{
    model::{
        Error,
        launcher::{Derivation, DerivedImage},
    },
    plan::WantedApp,
};

pub(super) async fn derive_images(
    deploy: &DeployContext<'_>,
    derivations: &[&Derivation],
    wanted: &mut WantedApp,
) -> Result<(), Error> {
    for derivation in derivations {
        let derived = async {
            match deploy.hooks.derive_image(derivation).await? {
                DerivedImage::InEngine(name) => Ok::<_, Error>(name),
                DerivedImage::Pushed(name) => {
                    let digest = pull_as_a_provider(deploy, &name, None).await?.manifest_digest.unwrap_or_default();
                    Ok(format!("{name}@{digest}"))
                }
            }
        };
        let name = deploy.session.call.race(Box::pin(derived)).await?;
        wanted.launchers.add_derived_image(derivation.key.clone(), name);
    }
    Ok(())
}
