//! What a plan starts from.

use purser_protocol::{Coin, LeaseUuid, MetaHash, SkuUuid};

use crate::spec::{AppName, AppSpec};

/// What the user asked for.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) spec: AppSpec,
    pub(crate) name: Option<AppName>,
    pub(crate) fund: Vec<Coin>,
    /// The choice among SKUs of one name.
    pub(crate) pick: Option<SkuUuid>,
    pub(crate) is_edited: bool,
    /// The leases of the same manifest that the user was told of, once there has been an approval.
    pub(crate) known_twins: Option<Vec<LeaseUuid>>,
}

impl Wanted {
    pub(crate) fn new(spec: AppSpec, name: Option<AppName>, fund: Vec<Coin>) -> Self {
        Self { spec, name, fund, pick: None, is_edited: false, known_twins: None }
    }

    pub(crate) fn manifest(&self) -> String {
        self.spec.manifest_json(self.name.as_ref())
    }

    pub(crate) fn meta_hash(&self) -> MetaHash {
        MetaHash::of(self.manifest().as_bytes())
    }
}
