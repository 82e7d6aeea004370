//! `liftedinit.billing.v1.Query`.

use purser_protocol::proto::{PageRequest, billing::*};

use super::{Handler, Query, Reply, absent, given, invalid, page::Pager, reply};
use crate::chain::{
    address,
    billing::{Of, accrued, rate},
    coins::Coins,
    error::Outcome,
};

pub(super) fn handler(method: &str) -> Option<Handler> {
    Some(match method {
        "Params" => |query| reply(QueryParamsResponse { params: Some(query.state.params()) }),
        "Lease" => |query| reply(QueryLeaseResponse { lease: Some(lease(query)?) }),
        "Leases" => |query| {
            let request: QueryLeasesRequest = query.request()?;
            leases(query, Of::All, request.state_filter, request.pagination)
        },
        "LeasesByTenant" => |query| {
            let request: QueryLeasesByTenantRequest = query.request()?;
            leases(query, Of::Tenant(&tenant(&request.tenant)?), request.state_filter, request.pagination)
        },
        "LeasesByProvider" => |query| {
            let request: QueryLeasesByProviderRequest = query.request()?;
            let of = Of::Provider(given(&request.provider_uuid, "provider_uuid")?);
            leases(query, of, request.state_filter, request.pagination)
        },
        "LeasesBySKU" => |query| {
            let request: QueryLeasesBySkuRequest = query.request()?;
            leases(query, Of::Sku(given(&request.sku_uuid, "sku_uuid")?), request.state_filter, request.pagination)
        },
        "LeaseByCustomDomain" => by_domain,
        "CreditAccount" => credit_account,
        "CreditAddress" => |query| {
            let request: QueryCreditAddressRequest = query.request()?;
            reply(QueryCreditAddressResponse { credit_address: address::of_credit(&tenant(&request.tenant)?) })
        },
        "CreditEstimate" => credit_estimate,
        "WithdrawableAmount" => {
            |query| reply(QueryWithdrawableAmountResponse { amounts: withdrawable(query, &lease(query)?).to_proto() })
        }
        "ProviderWithdrawable" => provider_withdrawable,
        _ => return None,
    })
}

fn tenant(address: &str) -> Outcome<String> {
    address::canonical(given(address, "tenant")?).map_err(|_| invalid("invalid tenant address"))
}

fn lease(query: &Query<'_>) -> Outcome<Lease> {
    let QueryLeaseRequest { lease_uuid } = query.request()?;
    query.state.lease(given(&lease_uuid, "lease_uuid")?).ok_or_else(|| absent("lease not found"))
}

fn account(query: &Query<'_>) -> Outcome<CreditAccount> {
    let request: QueryCreditAccountRequest = query.request()?;
    query.state.credit_account(&tenant(&request.tenant)?).ok_or_else(|| absent("credit account not found"))
}

fn leases(query: &Query<'_>, of: Of<'_>, state: i32, page: Option<PageRequest>) -> Reply {
    let pager = Pager::filter_if(state != 0 || !matches!(of, Of::All));
    let (leases, pagination) = query.page(pager, &of.index(state), page, |uuid| query.state.lease(uuid))?;
    reply(QueryLeasesResponse { leases, pagination })
}

fn by_domain(query: &Query<'_>) -> Reply {
    let domain = query.request::<QueryLeaseByCustomDomainRequest>()?.custom_domain.trim().to_lowercase();
    let lease = query
        .state
        .domain_holder(given(&domain, "custom_domain")?)
        .ok_or_else(|| absent(format_args!("no lease with custom_domain {domain}")))?;
    let service_name =
        lease.items.iter().find(|item| item.custom_domain == domain).map(|item| item.service_name.clone());
    reply(QueryLeaseByCustomDomainResponse { lease: Some(lease), service_name: service_name.unwrap_or_default() })
}

/// The credit in the denoms of `used`, or all of it if that has none.
fn credit_in(query: &Query<'_>, account: &CreditAccount, used: &Coins) -> Coins {
    let all = query.state.balances(&account.credit_address);
    if used.is_empty() { all } else { used.iter().map(|(denom, _)| (denom, all.get(denom))).collect() }
}

fn credit_account(query: &Query<'_>) -> Reply {
    let account = account(query)?;
    let reserved = Coins::from_proto(&account.reserved_amounts);
    let balances = credit_in(query, &account, &reserved);
    reply(QueryCreditAccountResponse {
        credit_account: Some(account),
        balances: balances.to_proto(),
        available_balances: balances.minus(&reserved).to_proto(),
        pagination: None,
    })
}

fn credit_estimate(query: &Query<'_>) -> Reply {
    let account = account(query)?;
    let active = query.state.leases(Of::Tenant(&account.tenant), LeaseState::Active);
    let total = active.fold(Coins::default(), |total, lease| total.plus(&rate(&lease)));
    let balances = credit_in(query, &account, &total);
    let seconds = total.iter().map(|(denom, rate)| u64::try_from(balances.get(denom) / rate).unwrap_or(u64::MAX)).min();
    reply(QueryCreditEstimateResponse {
        current_balance: balances.to_proto(),
        total_rate_per_second: total.to_proto(),
        estimated_duration_seconds: seconds.unwrap_or_default(),
        active_lease_count: account.active_lease_count,
    })
}

fn withdrawable(query: &Query<'_>, lease: &Lease) -> Coins {
    accrued(lease, query.time).capped_by(&query.state.credit(&lease.tenant))
}

fn provider_withdrawable(query: &Query<'_>) -> Reply {
    let request: QueryProviderWithdrawableRequest = query.request()?;
    let index = Of::Provider(given(&request.provider_uuid, "provider_uuid")?).index(LeaseState::Active.into());
    let due = |uuid: &str| Some(withdrawable(query, &query.state.lease(uuid)?)).filter(|due| !due.is_empty());
    let (amounts, pagination) = query.page(Pager::Sdk, &index, request.pagination, due)?;
    let total = amounts.iter().fold(Coins::default(), |total, amount| total.plus(amount));
    reply(QueryProviderWithdrawableResponse {
        amounts: total.to_proto(),
        lease_count: amounts.len() as u64,
        pagination,
    })
}
