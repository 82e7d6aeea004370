//! The tools that list sizes and providers.

use futures_util::future::join_all;
use purser_operations::{Context, Declaration, Failure, Operation, operations::Catalog};
use purser_protocol::text::clean;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    READING, Reply, Served, UpstreamTool, perform_with,
    records::{self, Record, record, without_nulls},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct BrowseCatalog {}

#[derive(Serialize, JsonSchema)]
pub(super) struct Offers {
    providers: Vec<Record>,
    skus: Vec<Record>,
}

impl UpstreamTool for BrowseCatalog {
    const DECLARATION: &Declaration = &Declaration {
        name: "browse_catalog",
        description: "Lists the sizes of machine (SKUs) that apps can be deployed on, with their prices, and the \
            providers that offer them, with their health. A size's `name` is the `size` of a deploy. A `price` is in \
            millionths of the token whose denom is `unit`. It is for an hour or a day, as get_skus says.",
        ..*Catalog::DECLARATION
    };
    const SERVES: &[Served] = &[Served::of::<Catalog>()];

    type Output = Offers;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let examine_providers = async {
            let inspector = context.purser.inspect().await?;
            let providers = inspector.providers(true).await?;
            let healths = join_all(providers.iter().map(|provider| inspector.health(&provider.api_url))).await;
            Ok::<_, Failure>(providers.into_iter().zip(healths))
        };
        let (catalog, providers) = tokio::try_join!(perform_with::<Catalog>(json!({}), context), examine_providers)?;
        let catalog = catalog.result;
        let providers = providers.map(|(provider, health)| {
            let fault = health.as_ref().map_or_else(|error| Some(error.to_string()), |health| health.complaint());
            let health = health.ok();
            without_nulls(json!({
                "uuid": records::text(&provider.uuid),
                "address": records::text(&provider.address),
                "apiUrl": records::text(&provider.api_url),
                "active": provider.active,
                "healthy": fault.is_none(),
                "health_status": health.as_ref().map(|health| clean(&health.status)),
                "providerUuid": health.as_ref().and_then(|health| records::sentence(&health.provider_uuid)),
                "healthError": fault,
            }))
        });
        let skus = catalog.skus.iter().map(|sku| {
            let provider = catalog.providers.iter().find(|provider| provider.provider_uuid == sku.provider_uuid);
            record(json!({
                "name": clean(&sku.name),
                "sku_uuid": sku.sku_uuid,
                "provider_uuid": sku.provider_uuid,
                "provider_url": provider.map(|provider| records::text(&provider.api_url)),
                "price": sku.price.as_ref().map(|price| price.amount.to_string()),
                "unit": sku.price.as_ref().map(|price| records::text(price.denom.as_str())),
                "active": sku.active,
            }))
        });
        Ok(Reply::bare(Offers { providers: providers.collect(), skus: skus.collect() }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetSkus {
    /// False includes those withdrawn. The default is true.
    active_only: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Skus {
    skus: Vec<Record>,
}

impl UpstreamTool for GetSkus {
    const DECLARATION: &Declaration = &Declaration {
        name: "get_skus",
        title: "List machine sizes",
        description: "Lists the SKUs: the sizes of machine that providers rent out, each with its price. That is for \
            an hour if `unit` is 1, and for a day if it is 2.",
        ..READING
    };

    type Output = Skus;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let skus = context.purser.inspect().await?.skus(self.active_only.unwrap_or(true)).await?;
        Ok(Reply::bare(Skus { skus: skus.iter().map(records::sku).collect() }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetProviders {
    /// False includes those withdrawn. The default is true.
    active_only: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Providers {
    providers: Vec<Record>,
}

impl UpstreamTool for GetProviders {
    const DECLARATION: &Declaration = &Declaration {
        name: "get_providers",
        title: "List providers",
        description: "Lists the providers: the operators whose machines run apps.",
        ..READING
    };

    type Output = Providers;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let providers = context.purser.inspect().await?.providers(self.active_only.unwrap_or(true)).await?;
        Ok(Reply::bare(Providers { providers: providers.iter().map(records::provider).collect() }))
    }
}
