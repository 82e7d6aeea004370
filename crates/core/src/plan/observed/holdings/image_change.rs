//! Whether a service's data follows it to another image.

use indexmap::IndexSet;
use purser_protocol::{
    manifest::path_segments,
    text::{clean, clean_to},
};

use super::LeaseHoldings;
use crate::model::{Risk, RiskKind, list_briefly, spec::shown_image};

impl LeaseHoldings {
    /// The risk of giving a service another image, whose `VOLUME`s may be unknown.
    pub(crate) fn risk_of_image(&self, service: &str, image: &str, volumes: Option<&[String]>) -> Option<Risk> {
        let held = self.services.get(service).filter(|held| held.may_hold_data())?;
        let name = format!("`{}`", clean(service));
        let image = clean_to(&shown_image(image), 400);
        let message = match (&held.image_volumes, volumes) {
            (Some(old), Some(new)) => {
                // A provider keeps each volume by its exact path, so even a move to the parent folder starts empty.
                let kept: IndexSet<_> = new.iter().map(|volume| path_segments(volume)).collect();
                let lost: Vec<_> = old.iter().filter(|volume| !kept.contains(&path_segments(volume))).collect();
                if lost.is_empty() {
                    return None;
                }
                format!(
                    "{name} has its data in the VOLUME {}, but {image} declares {}, so the data will not follow. Export \
                     it first, or stay on an image with the same VOLUME.",
                    list_briefly(lost),
                    list_briefly(new)
                )
            }
            (Some(old), None) if old.is_empty() => return None,
            (Some(old), None) => format!(
                "{name} has its data in the VOLUME {}, and {image} could not be read. The data is lost unless that image \
                 declares the same VOLUME. Try again when the registry answers.",
                list_briefly(old)
            ),
            (None, _) => format!(
                "The VOLUMEs of the image that {name} runs now are not known. Any data there is lost unless {image} \
                 declares the same ones."
            ),
        };
        Some(RiskKind::DataLoss.because(message))
    }

    pub(crate) fn has_volume(&self, service: &str) -> bool {
        self.services.get(service).is_some_and(|held| !held.paths().is_empty() && held.has_disk != Some(false))
    }

    /// Whether the image that the service runs is known to declare no `VOLUME`.
    pub(crate) fn has_had_no_volume(&self, service: &str) -> bool {
        self.services.get(service).and_then(|held| held.image_volumes.as_ref()).is_some_and(IndexSet::is_empty)
    }

    /// These holdings, for a service whose tag may have moved with no record of what it was.
    pub(crate) fn without_image_of(mut self, service: &str) -> Self {
        if let Some(held) = self.services.get_mut(service) {
            held.image_volumes = None;
        }
        self
    }
}
