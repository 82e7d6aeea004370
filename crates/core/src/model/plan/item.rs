//! One line of a lease that is planned.

use purser_protocol::{
    Coin,
    chain::{NewItem, Sku},
};
use serde::{Deserialize, Serialize};

use crate::model::runway::DAY;

/// The chain wants all items named or none, so beside named ones a storage item goes by this name.
pub(crate) const STORAGE: &str = "storage";

/// One line of a lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedItem {
    /// What it is for.
    pub kind: ItemKind,
    /// The offer, with its price.
    pub sku: Sku,
    /// How many: a service's replicas.
    pub quantity: u64,
    /// The service that it sizes, in a stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_name: Option<String>,
}

/// What an item is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ItemKind {
    /// Running a service.
    Compute,
    /// The spec's `storage`.
    Storage,
}

impl PlannedItem {
    pub(crate) fn on_the_wire(items: &[Self]) -> Vec<NewItem> {
        let is_named = items.iter().any(|item| item.service_name.is_some());
        let wire = |item: &Self| NewItem {
            sku_uuid: item.sku.sku_uuid,
            quantity: item.quantity,
            service_name: item.service_name.clone().or_else(|| is_named.then(|| STORAGE.to_owned())),
        };
        items.iter().map(wire).collect()
    }

    /// Whether a price for each second is more than this item was approved at, if it had a price.
    pub(crate) fn is_exceeded_by(&self, per_second: &Coin) -> bool {
        let Some((price, unit)) = self.sku.price.as_ref().zip(self.sku.billing_unit) else { return false };
        price.denom != per_second.denom || &per_second.amount * DAY > &price.amount * unit.per_day()
    }
}
