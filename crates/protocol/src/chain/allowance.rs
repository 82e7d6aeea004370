//! Fee allowances, through which a wallet pays the fees of another key.

use prost::{Message as _, Name};
use serde::Deserialize;
use serde_json::json;

use super::{
    ChainClient, ChainError,
    model::{coins, parse, present},
    rpc::Bytes,
    transaction::{unpack, wire_coin},
};
use crate::{
    Address, Coin,
    proto::{
        self, Any, billing,
        cosmos::{feegrant::v1beta1 as feegrant, tx::v1beta1 as tx},
    },
};

/// The messages that an allowance pays for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllowanceScope {
    /// Creating leases, setting their domains and ending them.
    Leases,
    /// Only ending leases.
    Endings,
}

impl AllowanceScope {
    fn type_urls(self) -> Vec<String> {
        let mut urls = vec![billing::MsgCancelLease::type_url(), billing::MsgCloseLease::type_url()];
        if self == Self::Leases {
            urls.extend([billing::MsgCreateLease::type_url(), billing::MsgSetItemCustomDomain::type_url()]);
        }
        urls
    }
}

/// An allowance as the chain has it now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// Who pays.
    pub granter: Address,
    /// Whose fees.
    pub grantee: Address,
    /// What is left of its limit. One that another program granted may have no limit, and then this is empty.
    pub left: Vec<Coin>,
    /// What it pays for; `None` if it is not of the form that purser grants.
    pub scope: Option<AllowanceScope>,
}

/// The chain takes a list of coins only in the order of their denoms.
pub(super) fn encode_allowance(limit: &[Coin], scope: AllowanceScope) -> Any {
    let mut spend_limit: Vec<_> = limit.iter().map(wire_coin).collect();
    spend_limit.sort_by(|one, other| one.denom.cmp(&other.denom));
    let basic = proto::pack(&feegrant::BasicAllowance { spend_limit, expiration: None });
    proto::pack(&feegrant::AllowedMsgAllowance { allowance: Some(basic), allowed_messages: scope.type_urls() })
}

/// What is left of an allowance's limit, and its scope.
pub(super) fn decode_allowance(any: &Any) -> Result<(Vec<Coin>, Option<AllowanceScope>), ChainError> {
    let (inner, messages) = match unpack::<feegrant::AllowedMsgAllowance>(any) {
        Some(listed) => (present(listed.allowance)?, listed.allowed_messages),
        None => (any.clone(), Vec::new()),
    };
    let basic = unpack::<feegrant::BasicAllowance>(&inner);
    let scopes = [AllowanceScope::Leases, AllowanceScope::Endings];
    let scope = scopes.into_iter().find(|scope| basic.is_some() && scope.type_urls() == messages);
    let basic = basic.or_else(|| unpack::<feegrant::PeriodicAllowance>(&inner)?.basic);
    Ok((coins(basic.unwrap_or_default().spend_limit)?, scope))
}

fn convert(grant: feegrant::Grant) -> Result<Allowance, ChainError> {
    let (left, scope) = decode_allowance(&present(grant.allowance)?)?;
    Ok(Allowance { granter: parse(&grant.granter)?, grantee: parse(&grant.grantee)?, left, scope })
}

impl ChainClient {
    /// One allowance; `None` if it was never granted, or is revoked, used up or expired.
    pub async fn allowance(&self, granter: &Address, grantee: &Address) -> Result<Option<Allowance>, ChainError> {
        // The query for a single allowance reports absence with the code of any other fault.
        let request = |pagination| feegrant::QueryAllowancesRequest { grantee: grantee.to_string(), pagination };
        let split = |reply: feegrant::QueryAllowancesResponse| (reply.allowances, reply.pagination);
        let grants = self.list("/cosmos.feegrant.v1beta1.Query/Allowances", request, split).await?.value;
        grants.into_iter().find(|grant| grant.granter == granter.as_str()).map(convert).transpose()
    }

    /// Every allowance that a wallet has granted.
    pub async fn allowances_by_granter(&self, granter: &Address) -> Result<Vec<Allowance>, ChainError> {
        let request =
            |pagination| feegrant::QueryAllowancesByGranterRequest { granter: granter.to_string(), pagination };
        let split = |reply: feegrant::QueryAllowancesByGranterResponse| (reply.allowances, reply.pagination);
        let grants = self.list("/cosmos.feegrant.v1beta1.Query/AllowancesByGranter", request, split).await?.value;
        grants.into_iter().map(convert).collect()
    }

    /// The memos of the first few transactions in the node's index that granted this allowance, oldest first.
    ///
    /// Only the granter can have signed them. A node may have pruned any of them.
    pub async fn memos_of_grants(&self, granter: &Address, grantee: &Address) -> Result<Vec<String>, ChainError> {
        #[derive(Deserialize)]
        struct Reply {
            txs: Option<Vec<Found>>,
        }
        #[derive(Deserialize)]
        struct Found {
            tx: Bytes,
        }
        let query = format!("set_feegrant.grantee='{grantee}' AND set_feegrant.granter='{granter}'");
        let params = json!({"query": query, "prove": false, "page": "1", "per_page": "5", "order_by": "asc"});
        let memo = |found: Found| {
            let raw = tx::TxRaw::decode(&*found.tx.0).ok()?;
            Some(tx::TxBody::decode(&*raw.body_bytes).ok()?.memo)
        };
        Ok(self.read::<Reply>("tx_search", params).await?.txs.into_iter().flatten().filter_map(memo).collect())
    }
}
