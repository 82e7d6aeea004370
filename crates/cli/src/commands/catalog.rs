//! `purser catalog`.

use purser_core::DenomMap;
use purser_protocol::{
    Coin,
    chain::Sku,
    text::{clean, clean_to},
};

use super::{Context, denoms, or_dash};
use crate::{failure::Failure, output, wiring::Records};

pub(super) async fn run(context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Unused)?;
    let catalog = purser.catalog().await.map_err(|error| terminal.explain(error))?;
    let denoms = denoms(&purser);
    let row = |sku: &Sku| {
        let disk = match purser.network().has_disk(sku) {
            Some(true) => "yes",
            Some(false) => "no",
            None => "unknown",
        };
        [clean(&sku.name), price(sku, denoms), or_dash(monthly(sku, denoms)), disk.to_owned(), sku.sku_uuid.to_string()]
    };
    context.print(&catalog, || {
        let sections = catalog.providers.iter().map(|provider| {
            let skus = catalog.skus.iter().filter(|sku| sku.provider_uuid == provider.provider_uuid);
            let header = ["SIZE", "PRICE", "30 DAYS", "DISK", "SKU"].map(String::from);
            let table = output::table([header].into_iter().chain(skus.map(row)));
            format!("Provider {}, {}\n{table}", provider.provider_uuid, clean_to(&provider.api_url, 128))
        });
        sections.collect::<Vec<_>>().join("\n\n")
    })?;
    if catalog.skus.is_empty() {
        output::say("Nothing is on offer on this network.");
    }
    Ok(())
}

/// Sizes as lines to pick from.
pub(crate) fn choices(skus: &[Sku], denoms: &DenomMap) -> Vec<String> {
    let line =
        |sku: &Sku| format!("{} at {}, from provider {}", clean(&sku.name), price(sku, denoms), sku.provider_uuid);
    skus.iter().map(line).collect()
}

fn price(sku: &Sku, denoms: &DenomMap) -> String {
    if sku.price.is_some() && sku.billing_unit.is_some() { denoms.price_of(sku) } else { "no usable price".to_owned() }
}

fn monthly(sku: &Sku, denoms: &DenomMap) -> Option<String> {
    let price = sku.price.as_ref()?;
    Some(denoms.format(&Coin::new(&price.amount * (sku.billing_unit?.per_day() * 30), price.denom.clone())))
}
