//! What is on offer.

use futures_util::try_join;
use purser_protocol::chain::{Provider, Sku};
use serde::Serialize;

use crate::model::{Client, Error};

/// The SKUs that can be leased, and their providers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Catalog {
    /// The providers that take new leases.
    pub providers: Vec<Provider>,
    /// Their offers.
    pub skus: Vec<Sku>,
}

pub(crate) async fn read_catalog(client: &Client) -> Result<Catalog, Error> {
    let lists = async { Ok(try_join!(client.chain.providers(true), client.chain.skus(true))?) };
    let (_, (providers, mut skus)) = try_join!(client.node_status(), lists)?;
    skus.retain(|sku| providers.iter().any(|provider| provider.provider_uuid == sku.provider_uuid));
    Ok(Catalog { providers, skus })
}
