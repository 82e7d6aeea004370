//! The queries about fee allowances.

use purser_protocol::proto::cosmos::feegrant::v1beta1::*;

use super::{Handler, Query, Reply, cosmos::holder, page::Pager, reply};
use crate::chain::{
    error::sdk,
    fee_grants::{by_grantee, by_granter, no_grant},
};

pub(super) fn handler(method: &str) -> Option<Handler> {
    Some(match method {
        "Allowance" => allowance,
        "Allowances" => allowances_of_grantee,
        "AllowancesByGranter" => allowances_by_granter,
        _ => return None,
    })
}

/// Unlike every other query, it reports absence as an internal fault.
fn allowance(query: &Query<'_>) -> Reply {
    let QueryAllowanceRequest { granter, grantee } = query.request()?;
    let absent = || sdk::UNKNOWN_REQUEST.with(format_args!("rpc error: code = Internal desc = {}", no_grant().log));
    let grant = query.state.grant(&holder(&granter)?, &holder(&grantee)?, query.time).ok_or_else(absent)?;
    reply(QueryAllowanceResponse { allowance: Some(grant) })
}

fn allowances_of_grantee(query: &Query<'_>) -> Reply {
    let request: QueryAllowancesRequest = query.request()?;
    let grantee = holder(&request.grantee)?;
    let load = |granter: &str| query.state.grant(granter, &grantee, query.time);
    let (allowances, pagination) = query.page(Pager::Sdk, &by_grantee(&grantee), request.pagination, load)?;
    reply(QueryAllowancesResponse { allowances, pagination })
}

fn allowances_by_granter(query: &Query<'_>) -> Reply {
    let request: QueryAllowancesByGranterRequest = query.request()?;
    let granter = holder(&request.granter)?;
    let load = |grantee: &str| query.state.grant(&granter, grantee, query.time);
    let (allowances, pagination) = query.page(Pager::Sdk, &by_granter(&granter), request.pagination, load)?;
    reply(QueryAllowancesByGranterResponse { allowances, pagination })
}
