//! The SDK's own queries: accounts, balances and the node's minimum prices.

use prost::Message;
use purser_protocol::proto::{
    Any,
    cosmos::{auth::v1beta1 as auth, bank::v1beta1 as bank},
};

use super::{Handler, Query, Reply, absent, invalid, page::Pager, reply};
use crate::chain::{
    address,
    bank::balances_prefix,
    coins::{self, MFX, PWR},
    error::{Outcome, sdk},
};

#[derive(Message)]
struct Config {
    #[prost(string, tag = "1")]
    minimum_gas_price: String,
    #[prost(string, tag = "2")]
    pruning_keep_recent: String,
    #[prost(string, tag = "3")]
    pruning_interval: String,
}

pub(super) fn handler(path: &str) -> Option<Handler> {
    Some(match path {
        "/cosmos.auth.v1beta1.Query/Account" => account,
        "/cosmos.bank.v1beta1.Query/Balance" | "/cosmos.bank.v1beta1.Query/SpendableBalanceByDenom" => balance,
        "/cosmos.bank.v1beta1.Query/AllBalances" | "/cosmos.bank.v1beta1.Query/SpendableBalances" => balances,
        "/cosmos.base.node.v1beta1.Service/Config" => |_| {
            reply(Config {
                minimum_gas_price: format!("0.370000000000000000{PWR},1.000000000000000000{MFX}"),
                pruning_keep_recent: "0".into(),
                pruning_interval: "0".into(),
            })
        },
        _ => return None,
    })
}

fn account(query: &Query<'_>) -> Reply {
    let auth::QueryAccountRequest { address } = query.request()?;
    if address.is_empty() {
        return Err(invalid("Address cannot be empty"));
    }
    let stored = address::canonical(&address).map_err(|cause| sdk::INVALID_REQUEST.with(cause))?;
    let account = query.state.account(&stored).ok_or_else(|| absent(format_args!("account {address} not found")))?;
    let account = Any { type_url: "/cosmos.auth.v1beta1.BaseAccount".into(), value: account.encode_to_vec() };
    reply(auth::QueryAccountResponse { account: Some(account) })
}

pub(super) fn holder(address: &str) -> Outcome<String> {
    address::canonical(address).map_err(|cause| invalid(format_args!("invalid address: {cause}")))
}

fn balance(query: &Query<'_>) -> Reply {
    let bank::QueryBalanceRequest { address, denom } = query.request()?;
    if !coins::is_denom(&denom) {
        return Err(invalid(format_args!("invalid denom: {denom}")));
    }
    reply(bank::QueryBalanceResponse {
        balance: Some(coins::coin(&denom, &query.state.balance(&holder(&address)?, &denom))),
    })
}

fn balances(query: &Query<'_>) -> Reply {
    let request: bank::QueryAllBalancesRequest = query.request()?;
    let address = holder(&request.address)?;
    let load = |denom: &str| Some(coins::coin(denom, &query.state.balance(&address, denom)));
    let (balances, pagination) = query.page(Pager::Sdk, &balances_prefix(&address), request.pagination, load)?;
    reply(bank::QueryAllBalancesResponse { balances, pagination })
}
