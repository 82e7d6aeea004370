//! `liftedinit.sku.v1.Query`.

use purser_protocol::proto::{PageRequest, sku::*};

use super::{Handler, Query, Reply, absent, given, invalid, page::Pager, reply};
use crate::chain::{
    address,
    catalog::{providers_index, skus_index},
};

pub(super) fn handler(method: &str) -> Option<Handler> {
    Some(match method {
        "Params" => |_| reply(QueryParamsResponse { params: Some(Params::default()) }),
        "Provider" => |query| {
            let QueryByUuidRequest { uuid } = query.request()?;
            let found = provider(query, given(&uuid, "uuid")?).ok_or_else(|| absent("provider not found"))?;
            reply(QueryProviderResponse { provider: Some(found) })
        },
        "SKU" => |query| {
            let QueryByUuidRequest { uuid } = query.request()?;
            let found = query.state.sku(given(&uuid, "uuid")?).ok_or_else(|| absent("sku not found"))?;
            reply(QuerySkuResponse { sku: Some(found) })
        },
        "Providers" => |query| {
            let QueryListRequest { pagination, active_only } = query.request()?;
            providers(query, None, active_only, pagination)
        },
        "ProviderByAddress" => |query| {
            let QueryProviderByAddressRequest { address, pagination, active_only } = query.request()?;
            let address = address::canonical(given(&address, "address")?).map_err(|_| invalid("invalid address"))?;
            providers(query, Some(&address), active_only, pagination)
        },
        "SKUs" => |query| {
            let QueryListRequest { pagination, active_only } = query.request()?;
            skus(query, None, active_only, pagination)
        },
        "SKUsByProvider" => |query| {
            let QuerySkusByProviderRequest { provider_uuid, pagination, active_only } = query.request()?;
            skus(query, Some(given(&provider_uuid, "provider_uuid")?), active_only, pagination)
        },
        _ => return None,
    })
}

/// Only the path of a provider's address is stored, since processes reach one state at different origins.
fn provider(query: &Query<'_>, uuid: &str) -> Option<Provider> {
    let mut provider = query.state.provider(uuid)?;
    if provider.api_url.starts_with('/') {
        provider.api_url.insert_str(0, query.origin);
    }
    Some(provider)
}

fn providers(query: &Query<'_>, address: Option<&str>, active_only: bool, page: Option<PageRequest>) -> Reply {
    let (pager, index) = (Pager::filter_if(address.is_some() || active_only), providers_index(address, active_only));
    let (providers, pagination) = query.page(pager, &index, page, |uuid| provider(query, uuid))?;
    reply(QueryProvidersResponse { providers, pagination })
}

fn skus(query: &Query<'_>, provider: Option<&str>, active_only: bool, page: Option<PageRequest>) -> Reply {
    let (pager, index) = (Pager::filter_if(provider.is_some() || active_only), skus_index(provider, active_only));
    let (skus, pagination) = query.page(pager, &index, page, |uuid| query.state.sku(uuid))?;
    reply(QuerySkusResponse { skus, pagination })
}
