//! Providers and SKUs.

use num_bigint::BigInt;
use purser_protocol::proto::sku::{Provider, Sku, Unit};

use super::{coins, state::State};

/// The index of providers, or of those with one address.
pub(crate) fn providers_index(address: Option<&str>, active_only: bool) -> String {
    format!("s/providers/{}/{active_only}/", address.unwrap_or_default())
}

/// The index of SKUs, or of one provider's.
pub(crate) fn skus_index(provider: Option<&str>, active_only: bool) -> String {
    format!("s/skus/{}/{active_only}/", provider.unwrap_or_default())
}

/// The price of a second, if the base price divides into whole seconds.
pub(crate) fn price_per_second(sku: &Sku) -> Option<(&str, BigInt)> {
    let price = sku.base_price.as_ref().filter(|price| coins::is_positive(price))?;
    let (amount, seconds) = (coins::amount_of(price), if sku.unit() == Unit::PerDay { 86_400 } else { 3600 });
    (&amount % seconds == BigInt::ZERO).then(|| (price.denom.as_str(), amount / seconds))
}

impl State<'_> {
    pub(crate) fn provider(&self, uuid: &str) -> Option<Provider> {
        self.get(&format!("s/provider/{uuid}"))
    }

    pub(crate) fn sku(&self, uuid: &str) -> Option<Sku> {
        self.get(&format!("s/sku/{uuid}"))
    }

    pub(crate) fn put_provider(&mut self, provider: &Provider) {
        self.put(format!("s/provider/{}", provider.uuid), provider);
        self.list(providers_index, &provider.address, &provider.uuid, provider.active);
    }

    pub(crate) fn put_sku(&mut self, sku: &Sku) {
        self.put(format!("s/sku/{}", sku.uuid), sku);
        self.list(skus_index, &sku.provider_uuid, &sku.uuid, sku.active);
    }

    fn list(&mut self, index: fn(Option<&str>, bool) -> String, owner: &str, uuid: &str, active: bool) {
        for owner in [None, Some(owner)] {
            self.put(index(owner, false) + uuid, &());
            if active { self.put(index(owner, true) + uuid, &()) } else { self.delete(index(owner, true) + uuid) }
        }
    }
}
