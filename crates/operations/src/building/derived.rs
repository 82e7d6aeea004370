//! Making the derived images that an approved plan needs.

use purser_core::{Derivation, DerivedImage, Error, ErrorKind};
use purser_images::BuildError;

use super::{
    Builder,
    destination::{Destination, local_name},
    failed, lock, parsed,
};

impl Builder<'_> {
    /// Takes the image from the registry, else from the engine, and builds it only if neither has it.
    pub(super) async fn derive(&self, derivation: &Derivation) -> Result<DerivedImage, Error> {
        let Derivation { key, base, dockerfile } = derivation;
        let destination = lock(&self.destination).clone();
        let destination = destination.ok_or_else(|| Error::new(ErrorKind::BuildFailed, "nothing is built here"))??;
        let name = destination.derived_name(derivation);
        let is_pushed = matches!(destination, Destination::Repository(_));
        if is_pushed && self.context.purser.find_published_image(&name).await?.is_some() {
            return Ok(DerivedImage::Pushed(name));
        }
        let cannot_derive = |error: BuildError| {
            let message = format!("no image could be derived from {base}: {}\nNothing was paid.", error.message);
            failed(BuildError { message, ..error })
        };
        let engine = destination.engine(self.context.purser).await.map_err(|error| {
            cannot_derive(BuildError {
                message: error.to_string(),
                hint: error.next_step().unwrap_or_default().to_owned(),
            })
        })?;
        self.report(format!("deriving an image from {base} with {}", engine.program()));
        let image = engine.derive(dockerfile, &local_name(&format!("derived-{key}"))).await.map_err(cannot_derive)?;
        if !is_pushed {
            return Ok(DerivedImage::InEngine(name));
        }
        self.report(format!("pushing {name}"));
        let report = |line| self.report(format!("| {line}"));
        engine.push(&image, &parsed(&name)?, &report).await.map_err(cannot_derive)?;
        Ok(DerivedImage::Pushed(name))
    }
}
