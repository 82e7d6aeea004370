//! Whether a lease that is kept needs another manifest.

use purser_protocol::manifest::MAX_UPDATE_BYTES;

use super::{Wanted, changes, images_of, standing::Kept};
use crate::{Error, ErrorKind, maintenance::no_release};

/// What every new release means for an app.
pub(crate) const RECREATED: &str =
    "The containers are recreated: the app is down meanwhile, and only images' VOLUMEs last, on sizes with disk.";

pub(crate) struct Update {
    /// The latest release that the plan saw.
    pub(crate) after: u64,
    /// Each service, and the image that it runs now.
    pub(crate) running: Vec<(String, String)>,
    pub(super) changes: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Update {
    pub(super) fn of(kept: &Kept, wanted: &Wanted) -> Result<Option<Self>, Error> {
        let Some(deployed) = &kept.deployed else { return Ok(None) };
        let Some((_, running)) = deployed.good() else {
            let is_first_manifest = kept.lease.meta_hash == Some(wanted.meta_hash());
            return if is_first_manifest { Ok(None) } else { Err(no_release(kept.lease.uuid, ErrorKind::AppExists)) };
        };
        let manifest = wanted.manifest();
        let mut changes = changes(&running, manifest.as_bytes());
        if changes.is_empty() && !deployed.needs_good_manifest() {
            return Ok(None);
        } else if changes.is_empty() {
            changes.push("none, but an update has failed since, so this manifest is sent again".to_owned());
        }
        if manifest.len() > MAX_UPDATE_BYTES {
            let message = format!("the manifest has {} bytes, and an update takes {MAX_UPDATE_BYTES}", manifest.len());
            return Err(Error::invalid(message).hint("move large values out of the variables, into the image"));
        }
        let mut warnings = vec![RECREATED.to_owned()];
        warnings.extend(deployed.last_chance());
        if running.len() > MAX_UPDATE_BYTES {
            warnings.push("The present manifest is too large for an update, so it cannot be put back.".to_owned());
        }
        Ok(Some(Self { after: deployed.latest(), running: images_of(&running), changes, warnings }))
    }
}
