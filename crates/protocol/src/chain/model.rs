//! What the chain holds, in checked types.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ChainError;
use crate::{
    Address, Coin, LeaseUuid, MetaHash, ParseError, ProviderUuid, SkuUuid,
    proto::{self, billing, sku},
};

/// An answer, and the block that it was read at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct At<T> {
    /// The answer.
    pub value: T,
    /// The block.
    pub height: u64,
}

impl<T> At<T> {
    pub(super) fn try_map<U>(self, convert: impl FnOnce(T) -> Result<U, ChainError>) -> Result<At<U>, ChainError> {
        Ok(At { value: convert(self.value)?, height: self.height })
    }
}

/// What a node says of itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeStatus {
    /// The chain that it follows.
    pub chain_id: String,
    /// Its latest block.
    pub height: u64,
    /// That block's time.
    pub time: Timestamp,
    /// Whether it finds transactions by hash.
    pub indexes_transactions: bool,
    /// Whether it is still fetching old blocks.
    pub catching_up: bool,
    /// When it answered, by its own clock. A browser is not always shown that.
    pub answered_at: Option<Timestamp>,
}

/// What a signature must name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// The account's number.
    pub number: u64,
    /// How many of its transactions have been committed. Pending ones do not count.
    pub sequence: u64,
}

impl Account {
    /// The account with this number, at this sequence.
    pub fn new(number: u64, sequence: u64) -> Self {
        Self { number, sequence }
    }
}

/// Where a lease is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum LeaseState {
    /// Waiting for the provider. This time is free.
    #[serde(rename = "LEASE_STATE_PENDING")]
    Pending,
    /// Acknowledged, and billed.
    #[serde(rename = "LEASE_STATE_ACTIVE")]
    Active,
    /// Ended after it was active.
    #[serde(rename = "LEASE_STATE_CLOSED")]
    Closed,
    /// Refused by the provider, or cancelled by the tenant.
    #[serde(rename = "LEASE_STATE_REJECTED")]
    Rejected,
    /// Left pending for too long.
    #[serde(rename = "LEASE_STATE_EXPIRED")]
    Expired,
    /// No state, or one that this version does not know.
    #[serde(rename = "LEASE_STATE_UNSPECIFIED", other)]
    Unspecified,
}

impl LeaseState {
    /// Whether the lease has ended for good.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Closed | Self::Rejected | Self::Expired)
    }

    const WIRE: [(Self, billing::LeaseState); 5] = [
        (Self::Pending, billing::LeaseState::Pending),
        (Self::Active, billing::LeaseState::Active),
        (Self::Closed, billing::LeaseState::Closed),
        (Self::Rejected, billing::LeaseState::Rejected),
        (Self::Expired, billing::LeaseState::Expired),
    ];

    pub(super) fn to_wire(self) -> i32 {
        Self::WIRE.iter().find(|(state, _)| *state == self).map_or(0, |(_, wire)| *wire as i32)
    }

    fn from_wire(number: i32) -> Self {
        Self::WIRE.iter().find(|(_, wire)| *wire as i32 == number).map_or(Self::Unspecified, |(state, _)| *state)
    }
}

impl fmt::Display for LeaseState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Active => "active",
            Self::Closed => "closed",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Unspecified => "in an unknown state",
        })
    }
}

/// A lease. Its text fields come from the chain unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// Its id.
    pub uuid: LeaseUuid,
    /// Who pays.
    pub tenant: Address,
    /// Who runs it.
    pub provider_uuid: ProviderUuid,
    /// What is leased. Items never change.
    pub items: Vec<LeaseItem>,
    /// Its state.
    pub state: LeaseState,
    /// When it was made.
    pub created_at: Timestamp,
    /// When its provider took it on, which is when billing began.
    pub acknowledged_at: Option<Timestamp>,
    /// What it has used since then is owed, but not yet taken from the credit.
    pub last_settled_at: Timestamp,
    /// When it was closed, rejected or expired.
    pub ended_at: Option<Timestamp>,
    /// Why it was closed or rejected.
    pub reason: Option<String>,
    /// The hash of its first manifest, if it has one of that length.
    pub meta_hash: Option<MetaHash>,
    /// For how many seconds it holds credit back.
    pub min_lease_duration_at_creation: u64,
}

/// One line of a lease.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeaseItem {
    /// The SKU.
    pub sku_uuid: SkuUuid,
    /// How many.
    pub quantity: u64,
    /// What one costs each second.
    pub locked_price: Coin,
    /// The service that it sizes. A lease's items are all named, or none is.
    pub service_name: Option<String>,
    /// Its domain. An ended lease still shows one, but no longer holds it.
    pub custom_domain: Option<String>,
}

impl Lease {
    /// Whether its tenant ended it while it was pending. The chain calls that "rejected", as it does a provider's no.
    pub fn was_cancelled(&self) -> bool {
        self.reason.as_deref() == Some("cancelled by tenant")
    }
}

impl TryFrom<billing::Lease> for Lease {
    type Error = ChainError;

    fn try_from(lease: billing::Lease) -> Result<Self, ChainError> {
        let item = |item: billing::LeaseItem| {
            Ok(LeaseItem {
                sku_uuid: parse(&item.sku_uuid)?,
                quantity: item.quantity,
                locked_price: coin(present(item.locked_price)?)?,
                service_name: non_empty(item.service_name),
                custom_domain: non_empty(item.custom_domain),
            })
        };
        let created_at = time(present(lease.created_at)?)?;
        Ok(Self {
            uuid: parse(&lease.uuid)?,
            tenant: parse(&lease.tenant)?,
            provider_uuid: parse(&lease.provider_uuid)?,
            items: lease.items.into_iter().map(item).collect::<Result<_, ChainError>>()?,
            state: LeaseState::from_wire(lease.state),
            created_at,
            acknowledged_at: lease.acknowledged_at.map(time).transpose()?,
            last_settled_at: lease.last_settled_at.map_or(Ok(created_at), time)?,
            ended_at: lease.closed_at.or(lease.rejected_at).or(lease.expired_at).map(time).transpose()?,
            reason: non_empty(lease.rejection_reason).or(non_empty(lease.closure_reason)),
            meta_hash: <[u8; 32]>::try_from(lease.meta_hash).ok().map(MetaHash::from),
            min_lease_duration_at_creation: lease.min_lease_duration_at_creation,
        })
    }
}

/// The period that a price is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BillingUnit {
    /// An hour.
    Hour,
    /// A day.
    Day,
}

impl BillingUnit {
    /// How many of these make a day.
    pub fn per_day(self) -> u64 {
        match self {
            Self::Hour => 24,
            Self::Day => 1,
        }
    }
}

/// One provider's offer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sku {
    /// Its id.
    pub sku_uuid: SkuUuid,
    /// Who offers it.
    pub provider_uuid: ProviderUuid,
    /// Its name, which is not unique and comes from the chain unchecked.
    pub name: String,
    /// Whether it can be leased.
    pub active: bool,
    /// Its price, unless that is missing or unreadable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Coin>,
    /// The period of the price, unless that is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billing_unit: Option<BillingUnit>,
}

impl TryFrom<sku::Sku> for Sku {
    type Error = ChainError;

    fn try_from(sku: sku::Sku) -> Result<Self, ChainError> {
        Ok(Self {
            sku_uuid: parse(&sku.uuid)?,
            provider_uuid: parse(&sku.provider_uuid)?,
            active: sku.active,
            billing_unit: match sku.unit() {
                sku::Unit::PerHour => Some(BillingUnit::Hour),
                sku::Unit::PerDay => Some(BillingUnit::Day),
                sku::Unit::Unspecified => None,
            },
            price: sku.base_price.filter(|price| !price.denom.trim().is_empty()).and_then(|price| coin(price).ok()),
            name: sku.name,
        })
    }
}

/// A seller of compute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Provider {
    /// Its id.
    pub provider_uuid: ProviderUuid,
    /// Whether it takes new leases.
    pub active: bool,
    /// The base of its API. Anyone can choose this, and it may be empty.
    pub api_url: String,
}

impl TryFrom<sku::Provider> for Provider {
    type Error = ChainError;

    fn try_from(provider: sku::Provider) -> Result<Self, ChainError> {
        Ok(Self { provider_uuid: parse(&provider.uuid)?, active: provider.active, api_url: provider.api_url })
    }
}

/// The billing module's parameters.
pub type BillingParams = billing::Params;

/// A tenant's prepaid credit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CreditAccount {
    /// The address that holds it.
    pub address: Address,
    /// What it holds, in every denom, before unsettled charges.
    pub balances: Vec<Coin>,
    /// What open leases hold back from new ones.
    pub reserved: Vec<Coin>,
    /// How many of its tenant's leases are active.
    pub active_leases: u64,
    /// How many are pending.
    pub pending_leases: u64,
}

/// The chain's own estimate of runway. It overstates: it ignores unsettled charges and pending leases.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CreditEstimate {
    /// What active leases cost each second.
    pub rate_per_second: Vec<Coin>,
    /// Seconds left, or 0 without an active lease.
    pub seconds: u64,
}

pub(super) fn parse<T: FromStr<Err = ParseError>>(text: &str) -> Result<T, ChainError> {
    text.parse().map_err(ChainError::malformed)
}

pub(super) fn present<T>(field: Option<T>) -> Result<T, ChainError> {
    field.ok_or_else(|| ChainError::malformed("a required field is missing"))
}

pub(super) fn coin(coin: proto::Coin) -> Result<Coin, ChainError> {
    Ok(Coin { denom: coin.denom.as_str().into(), amount: parse(&coin.amount)? })
}

pub(super) fn coins(coins: Vec<proto::Coin>) -> Result<Vec<Coin>, ChainError> {
    coins.into_iter().map(coin).collect()
}

fn time(time: proto::Timestamp) -> Result<Timestamp, ChainError> {
    Timestamp::new(time.seconds, time.nanos).map_err(ChainError::malformed)
}

pub(super) fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
