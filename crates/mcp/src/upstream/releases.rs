//! `app_releases`.

use purser_operations::{Context, Declaration, Failure, Operation, operations::Releases};
use purser_protocol::{
    LeaseUuid,
    manifest::{FredPolicy, read_as_fred},
    provider::Release,
    text::{clean, clean_to},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Reply, Served, UpstreamTool,
    app_reference::AppReference,
    records::{self, Record, without_nulls},
};

const MAX_RELEASES: usize = 20;

/// Upstream gives the provider's own words for a status and a failure, which the `releases` operation does not keep.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AppReleases {
    lease_uuid: AppReference,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LatestReleases {
    lease_uuid: LeaseUuid,
    releases: Vec<Record>,
    release_count: usize,
    truncated: bool,
}

impl UpstreamTool for AppReleases {
    const DECLARATION: &Declaration = &Declaration {
        name: "app_releases",
        description: "Lists the last 20 versions of a deployed app, oldest first, each with its image and whether it \
            worked. Environment variables are never included.",
        ..*Releases::DECLARATION
    };
    const SERVES: &[Served] = &[Served::of::<Releases>()];

    type Output = LatestReleases;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let lease_uuid = self.lease_uuid.find(context).await?;
        let all = context.purser.inspect().await?.hosted(lease_uuid).await?.releases().await?;
        let left_out = all.len().saturating_sub(MAX_RELEASES);
        let releases = all.iter().skip(left_out).map(release).collect();
        Ok(Reply::bare(LatestReleases { lease_uuid, releases, release_count: all.len(), truncated: left_out > 0 }))
    }
}

/// Of the manifest, which holds secrets, only its size and images.
fn release(release: &Release) -> Record {
    let manifest = release.manifest();
    let parsed = manifest.as_deref().and_then(|bytes| read_as_fred(bytes, FredPolicy::default()).ok());
    let services = parsed.map(|manifest| manifest.services).unwrap_or_default();
    let images: Vec<_> = services.iter().map(|service| clean_to(&service.image.to_string(), 256)).collect();
    without_nulls(json!({
        "version": release.version,
        "image": images.join(", "),
        "status": clean(&release.status),
        "created_at": release.created_at.map(|time| time.to_string()).unwrap_or_default(),
        "reason": records::sentence(&release.reason),
        "message": records::sentence(&release.message),
        "manifest_bytes": manifest.map(|bytes| bytes.len()),
    }))
}
