//! Reading the chain's state.

use std::sync::atomic::Ordering;

use prost::Message;
use serde::Deserialize;
use serde_json::json;

use super::{
    Account, At, BillingParams, ChainClient, ChainError, CreditAccount, CreditEstimate, Lease, LeaseState, NodeStatus,
    Provider, Rejection, RejectionKind, Sku,
    model::{coin, coins, parse, present},
    rpc::{Bytes, from_text},
};
use crate::{
    Address, Coin, Denom, GasPrice, LeaseUuid, ProviderUuid, SkuUuid,
    proto::{
        PageRequest, PageResponse, billing,
        cosmos::{auth::v1beta1 as auth, bank::v1beta1 as bank, vesting::v1beta1 as vesting},
        sku,
    },
};

/// The largest page that newer chains give.
const PAGE: u64 = 1000;
/// A listing of more pages than this is a node that never stops.
const MAX_PAGES: usize = 1000;

impl ChainClient {
    /// The node's chain id, latest block and abilities.
    pub async fn status(&self) -> Result<NodeStatus, ChainError> {
        #[derive(Deserialize)]
        struct Status {
            node_info: NodeInfo,
            sync_info: SyncInfo,
        }
        #[derive(Deserialize)]
        struct NodeInfo {
            network: String,
            other: Other,
        }
        #[derive(Deserialize)]
        struct Other {
            tx_index: String,
        }
        #[derive(Deserialize)]
        struct SyncInfo {
            #[serde(deserialize_with = "from_text")]
            latest_block_height: u64,
            latest_block_time: jiff::Timestamp,
            catching_up: bool,
        }
        let params = json!({});
        let (Status { node_info, sync_info }, answered_at) =
            self.retrying(|| self.call_dated("status", &params)).await?;
        Ok(NodeStatus {
            chain_id: node_info.network,
            height: sync_info.latest_block_height,
            time: sync_info.latest_block_time,
            indexes_transactions: node_info.other.tx_index == "on",
            catching_up: sync_info.catching_up,
            answered_at,
        })
    }

    /// Any ABCI query, with its reply undecoded. What the chain says is absent is `None`.
    pub async fn query_raw(&self, path: &str, data: &[u8]) -> Result<At<Option<Vec<u8>>>, ChainError> {
        #[derive(Deserialize)]
        struct Reply {
            response: Answer,
        }
        #[derive(Deserialize)]
        struct Answer {
            code: u32,
            #[serde(default)]
            codespace: String,
            #[serde(default)]
            log: String,
            #[serde(default)]
            value: Bytes,
            #[serde(deserialize_with = "from_text")]
            height: u64,
        }
        let height = self.height.unwrap_or(0).to_string();
        let params = json!({"path": path, "data": hex::encode(data), "height": height, "prove": false});
        self.retrying(|| async {
            let needed = self.height.unwrap_or_else(|| self.floor.load(Ordering::Relaxed));
            let Answer { code, codespace, log, value, height } =
                self.call::<Reply>("abci_query", &params).await?.response;
            let value = match (code != 0).then(|| Rejection::new(&codespace, code, &log)) {
                None => Some(value.0),
                Some(rejection) if rejection.kind() == RejectionKind::NotFound => None,
                Some(rejection) => return Err(ChainError::Rejected(rejection)),
            };
            if height < needed { Err(ChainError::Behind { height, needed }) } else { Ok(At { value, height }) }
        })
        .await
    }

    async fn find<R: Message + Default>(&self, path: &str, request: impl Message) -> Result<At<Option<R>>, ChainError> {
        let found = self.query_raw(path, &request.encode_to_vec()).await?;
        found.try_map(|bytes| bytes.map(|bytes| R::decode(&*bytes).map_err(ChainError::malformed)).transpose())
    }

    async fn get<R: Message + Default>(&self, path: &str, request: impl Message) -> Result<At<R>, ChainError> {
        self.find(path, request).await?.try_map(present)
    }

    /// Every page of a listing. Later pages are read at the first one's height, because a filtered
    /// listing silently ends early when the entry at its cursor changes.
    pub(super) async fn list<Q: Message, R: Message + Default, T>(
        &self,
        path: &str,
        request: impl Fn(Option<PageRequest>) -> Q,
        split: impl Fn(R) -> (Vec<T>, Option<PageResponse>),
    ) -> Result<At<Vec<T>>, ChainError> {
        let (mut client, mut all, mut key) = (self.clone(), Vec::new(), Vec::new());
        for _ in 0..MAX_PAGES {
            let page = PageRequest { key: key.clone(), limit: PAGE, ..Default::default() };
            let At { value, height } = client.get(path, request(Some(page))).await?;
            let (entries, page) = split(value);
            all.extend(entries);
            match page.map(|page| page.next_key).filter(|next| !next.is_empty()) {
                None => return Ok(At { value: all, height }),
                Some(next) if next == key => break,
                Some(next) => key = next,
            }
            client = self.at_height(height);
        }
        Err(ChainError::malformed("a listing has no last page"))
    }

    /// An account, or `None` if it has never received coins.
    pub async fn account(&self, address: &Address) -> Result<At<Option<Account>>, ChainError> {
        let request = auth::QueryAccountRequest { address: address.to_string() };
        let found = self.find::<auth::QueryAccountResponse>("/cosmos.auth.v1beta1.Query/Account", request).await?;
        let decode = |reply: auth::QueryAccountResponse| {
            let any = present(reply.account)?;
            let base = match any.type_url.as_str() {
                "/cosmos.auth.v1beta1.BaseAccount" => {
                    auth::BaseAccount::decode(&*any.value).map_err(ChainError::malformed)?
                }
                // Every vesting account begins as this one does.
                kind if kind.starts_with("/cosmos.vesting.") => {
                    let account =
                        vesting::PermanentLockedAccount::decode(&*any.value).map_err(ChainError::malformed)?;
                    present(present(account.base_vesting_account)?.base_account)?
                }
                kind => return Err(ChainError::malformed(format!("an account of type {kind} cannot sign"))),
            };
            Ok(Account { number: base.account_number, sequence: base.sequence })
        };
        found.try_map(|reply| reply.map(decode).transpose())
    }

    /// What an address holds of one denom.
    pub async fn balance(&self, address: &Address, denom: &Denom) -> Result<Coin, ChainError> {
        let request = bank::QueryBalanceRequest { address: address.to_string(), denom: denom.as_str().to_owned() };
        coin(present(
            self.get::<bank::QueryBalanceResponse>("/cosmos.bank.v1beta1.Query/Balance", request).await?.value.balance,
        )?)
    }

    /// Everything that an address holds.
    pub async fn balances(&self, address: &Address) -> Result<Vec<Coin>, ChainError> {
        let request = |pagination| bank::QueryAllBalancesRequest {
            address: address.to_string(),
            pagination,
            resolve_denom: false,
        };
        let split = |reply: bank::QueryAllBalancesResponse| (reply.balances, reply.pagination);
        coins(self.list("/cosmos.bank.v1beta1.Query/AllBalances", request, split).await?.value)
    }

    /// The lowest gas prices that this node admits.
    pub async fn minimum_gas_prices(&self) -> Result<Vec<GasPrice>, ChainError> {
        // The reply's first field is the only one read, so it decodes as a lone string.
        let prices = self.get::<String>("/cosmos.base.node.v1beta1.Service/Config", ()).await?.value;
        prices.split(',').filter(|price| !price.is_empty()).map(parse).collect()
    }

    /// The billing module's parameters.
    pub async fn billing_params(&self) -> Result<BillingParams, ChainError> {
        present(self.get::<billing::QueryParamsResponse>(&billing_path("Params"), ()).await?.value.params)
    }

    /// One lease.
    pub async fn lease(&self, uuid: LeaseUuid) -> Result<Option<Lease>, ChainError> {
        Ok(self.lease_with_height(uuid).await?.value)
    }

    /// The same, with the block that it was read at.
    #[doc(hidden)]
    pub async fn lease_with_height(&self, uuid: LeaseUuid) -> Result<At<Option<Lease>>, ChainError> {
        let request = billing::QueryLeaseRequest { lease_uuid: uuid.to_string() };
        let found = self.find::<billing::QueryLeaseResponse>(&billing_path("Lease"), request).await?;
        found.try_map(|reply| reply.map(|reply| present(reply.lease)?.try_into()).transpose())
    }

    /// A tenant's leases, oldest first: all of them, or those in one state.
    pub async fn leases(&self, tenant: &Address, state: Option<LeaseState>) -> Result<At<Vec<Lease>>, ChainError> {
        let state_filter = state.map_or(0, LeaseState::to_wire);
        let request =
            |pagination| billing::QueryLeasesByTenantRequest { tenant: tenant.to_string(), pagination, state_filter };
        let split = |reply: billing::QueryLeasesResponse| (reply.leases, reply.pagination);
        self.list(&billing_path("LeasesByTenant"), request, split).await?.try_map(convert)
    }

    /// The open lease that holds a domain.
    pub async fn lease_by_domain(&self, domain: &str) -> Result<Option<Lease>, ChainError> {
        let request = billing::QueryLeaseByCustomDomainRequest { custom_domain: domain.to_owned() };
        let found = self
            .find::<billing::QueryLeaseByCustomDomainResponse>(&billing_path("LeaseByCustomDomain"), request)
            .await?;
        found.value.map(|reply| present(reply.lease)?.try_into()).transpose()
    }

    /// A tenant's credit, or `None` if it has never bought any, as is so for every new user.
    pub async fn credit_account(&self, tenant: &Address) -> Result<Option<CreditAccount>, ChainError> {
        let request = billing::QueryCreditAccountRequest { tenant: tenant.to_string() };
        let found = self.find::<billing::QueryCreditAccountResponse>(&billing_path("CreditAccount"), request).await?;
        let Some(reply) = found.value else { return Ok(None) };
        let account = present(reply.credit_account)?;
        let address = parse(&account.credit_address)?;
        // With open leases the reply lists only their denoms, so the bank is asked for the rest.
        let complete = account.active_lease_count == 0
            && account.pending_lease_count == 0
            && reply.pagination.is_none_or(|page| page.next_key.is_empty());
        let balances = if complete { coins(reply.balances)? } else { self.balances(&address).await? };
        Ok(Some(CreditAccount {
            address,
            balances,
            reserved: coins(account.reserved_amounts)?,
            active_leases: account.active_lease_count,
            pending_leases: account.pending_lease_count,
        }))
    }

    /// The address that holds, or would hold, a tenant's credit.
    pub async fn credit_address(&self, tenant: &Address) -> Result<Address, ChainError> {
        let request = billing::QueryCreditAddressRequest { tenant: tenant.to_string() };
        parse(
            &self
                .get::<billing::QueryCreditAddressResponse>(&billing_path("CreditAddress"), request)
                .await?
                .value
                .credit_address,
        )
    }

    /// The chain's estimate of a tenant's runway, or `None` without a credit account.
    pub async fn credit_estimate(&self, tenant: &Address) -> Result<Option<CreditEstimate>, ChainError> {
        let request = billing::QueryCreditEstimateRequest { tenant: tenant.to_string() };
        let found = self.find::<billing::QueryCreditEstimateResponse>(&billing_path("CreditEstimate"), request).await?;
        let Some(reply) = found.value else { return Ok(None) };
        Ok(Some(CreditEstimate {
            rate_per_second: coins(reply.total_rate_per_second)?,
            seconds: reply.estimated_duration_seconds,
        }))
    }

    /// The catalog: every SKU, or only those on offer.
    pub async fn skus(&self, active_only: bool) -> Result<Vec<Sku>, ChainError> {
        convert(self.sku_records(active_only).await?)
    }

    /// The same, unchecked and with every field.
    #[doc(hidden)]
    pub async fn sku_records(&self, active_only: bool) -> Result<Vec<sku::Sku>, ChainError> {
        let request = |pagination| sku::QueryListRequest { pagination, active_only };
        let split = |reply: sku::QuerySkusResponse| (reply.skus, reply.pagination);
        Ok(self.list(&sku_path("SKUs"), request, split).await?.value)
    }

    /// One SKU.
    pub async fn sku(&self, uuid: SkuUuid) -> Result<Option<Sku>, ChainError> {
        let request = sku::QueryByUuidRequest { uuid: uuid.to_string() };
        let found = self.find::<sku::QuerySkuResponse>(&sku_path("SKU"), request).await?;
        found.value.map(|reply| present(reply.sku)?.try_into()).transpose()
    }

    /// Every provider, or only those that take new leases.
    pub async fn providers(&self, active_only: bool) -> Result<Vec<Provider>, ChainError> {
        convert(self.provider_records(active_only).await?)
    }

    /// The same, unchecked and with every field.
    #[doc(hidden)]
    pub async fn provider_records(&self, active_only: bool) -> Result<Vec<sku::Provider>, ChainError> {
        let request = |pagination| sku::QueryListRequest { pagination, active_only };
        let split = |reply: sku::QueryProvidersResponse| (reply.providers, reply.pagination);
        Ok(self.list(&sku_path("Providers"), request, split).await?.value)
    }

    /// One provider.
    pub async fn provider(&self, uuid: ProviderUuid) -> Result<Option<Provider>, ChainError> {
        let request = sku::QueryByUuidRequest { uuid: uuid.to_string() };
        let found = self.find::<sku::QueryProviderResponse>(&sku_path("Provider"), request).await?;
        found.value.map(|reply| present(reply.provider)?.try_into()).transpose()
    }
}

fn billing_path(name: &str) -> String {
    format!("/liftedinit.billing.v1.Query/{name}")
}

fn sku_path(name: &str) -> String {
    format!("/liftedinit.sku.v1.Query/{name}")
}

fn convert<W, T: TryFrom<W, Error = ChainError>>(entries: Vec<W>) -> Result<Vec<T>, ChainError> {
    entries.into_iter().map(T::try_from).collect()
}
