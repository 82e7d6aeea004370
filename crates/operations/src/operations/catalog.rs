//! `catalog`.

use purser_protocol::{
    Coin,
    chain::Sku,
    text::{clean, clean_to},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    text::{Screen, Table, or_dash},
};

/// Lists the sizes on offer.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Catalog {}

impl Operation for Catalog {
    const DECLARATION: &Declaration = &Declaration {
        name: "catalog",
        command: "catalog",
        other_commands: &["sizes", "prices"],
        title: "Browse sizes and prices",
        summary: "List the sizes on offer and their prices",
        description: "Lists the sizes of machine (SKUs) that apps can be deployed on, with their prices, and the \
            providers that offer them. A size's `name` is the `size` of a deploy.",
        effect: Effect::Reads,
        journal: JournalUse::Unused,
        examples: &[("Compare the sizes", "catalog")],
    };

    type Output = purser_core::Catalog;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        Ok(context.purser.catalog().await?)
    }

    fn text(&self, catalog: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        let is_name_shared = |sku: &Sku| catalog.skus.iter().filter(|other| other.name == sku.name).count() > 1;
        for provider in &catalog.providers {
            let skus = catalog.skus.iter().filter(|sku| sku.provider_uuid == provider.provider_uuid);
            let columns = if context.is_verbose() { 5 } else { 4 };
            let id = if context.is_verbose() { format!(" {},", provider.provider_uuid) } else { String::new() };
            screen.gap();
            screen.data(format!("Provider{id} {}", clean_to(&provider.api_url, 128)));
            let rows = skus.clone().map(|sku| row(sku, context)[..columns].to_vec());
            screen.table(Table::new(&["SIZE", "PRICE", "A MONTH", "DISK", "SKU"][..columns], rows));
            for sku in skus.filter(|sku| !context.is_verbose() && is_name_shared(sku)) {
                screen.data(format!("To pick this {}, use the size {}.", clean(&sku.name), sku.sku_uuid));
            }
        }
        if catalog.skus.is_empty() {
            screen.say("Nothing is on offer on this network.");
        }
        screen
    }
}

fn row(sku: &Sku, context: &Context<'_>) -> [String; 5] {
    let denoms = context.denoms();
    let monthly = sku
        .price
        .as_ref()
        .zip(sku.billing_unit)
        .map(|(price, unit)| denoms.format(&Coin::new(&price.amount * (unit.per_day() * 30), price.denom.clone())));
    let price = if monthly.is_some() { denoms.price_of(sku) } else { "no usable price".to_owned() };
    let disk = match context.purser.network().has_disk(sku) {
        Some(true) => "yes",
        Some(false) => "no",
        None => "unknown",
    };
    [clean(&sku.name), price, or_dash(monthly), disk.to_owned(), sku.sku_uuid.to_string()]
}
