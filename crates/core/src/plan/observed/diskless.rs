//! The sizes on which a container has found that its volume is only memory. Neither the chain nor a provider says so.

use std::collections::BTreeSet;

use purser_protocol::{LeaseUuid, SkuUuid, manifest::Service};
use serde::{Deserialize, Serialize};

use crate::{
    journal::{SideDocument, read_side_document, write_side_document},
    model::{
        Session,
        launcher::{FailedJob, Refusal},
    },
};

#[derive(Default, Serialize, Deserialize)]
struct DisklessSizes(BTreeSet<SkuUuid>);

impl SideDocument for DisklessSizes {
    const NAME: &str = "diskless";
    const VERSION: u64 = 1;
}

/// Has the network know of those that this machine has seen.
pub(crate) async fn recall_diskless_sizes(session: &Session<'_>) {
    let DisklessSizes(sizes) = read_side_document(session).await.unwrap_or_default();
    session.network.learn_of_no_disk(&sizes);
}

/// If this fails, the next lease of that size only has to find out again.
pub(crate) async fn remember_diskless_size(session: &Session<'_>, lease: LeaseUuid, failure: Option<&FailedJob>) {
    let Some(failure) = failure.filter(|failure| failure.refusal == Some(Refusal::NoDisk)) else { return };
    let Ok(lease) = session.existing_lease(lease).await else { return };
    let items = lease.items.iter();
    let refused = items.filter(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME) == failure.name);
    let mut known: DisklessSizes = read_side_document(session).await.unwrap_or_default();
    known.0.extend(refused.map(|item| item.sku_uuid));
    session.network.learn_of_no_disk(&known.0);
    write_side_document(session, &known).await.ok();
}
