//! `check_deployment_readiness`.

use std::str::FromStr;

use purser_core::CreditReport;
use purser_operations::{Context, Declaration, Failure};
use purser_protocol::{
    Address, Coin, ProviderUuid, SkuUuid,
    chain::Sku,
    text::{clean, clean_to},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    READING, Reply, UpstreamTool,
    records::{self, Record, record, without_nulls},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct CheckDeploymentReadiness {
    /// The name of a size.
    size: Option<String>,
    /// An image, which is only repeated in the answer.
    image: Option<String>,
    /// Only this provider's sizes.
    provider_uuid: Option<String>,
    /// The exact size, by id.
    sku_uuid: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Readiness {
    tenant: Address,
    image: Option<String>,
    size: Option<String>,
    wallet_balances: Vec<Coin>,
    credits: Option<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current_balance: Option<Vec<Coin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hours_remaining: Option<String>,
    sku: Option<Record>,
    sku_candidates: Vec<Record>,
    available_skus: Vec<Record>,
    ready: bool,
    missing_steps: Vec<&'static str>,
}

impl UpstreamTool for CheckDeploymentReadiness {
    const DECLARATION: &Declaration = &Declaration {
        name: "check_deployment_readiness",
        title: "Check the wallet before a deploy",
        description: "Checks that the wallet has tokens for fees, that it has credit, and that a size is on offer. \
            `missing_steps` says what to mend. `plan` is exact, once the app is known.",
        ..READING
    };

    type Output = Readiness;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let id = parse_uuid::<SkuUuid>("sku_uuid", self.sku_uuid.as_deref())?;
        let provider = parse_uuid::<ProviderUuid>("provider_uuid", self.provider_uuid.as_deref())?;
        let size = self.size.as_deref().map(str::trim);
        let purser = context.purser;
        let tenant = purser.address().await?;
        let (catalog, (report, account)) =
            tokio::try_join!(purser.catalog(), async { purser.inspect().await?.credit(&tenant).await })?;

        let is_named = |sku: &&Sku| id.map_or(size == Some(&sku.name), |id| id == sku.sku_uuid);
        let is_from_provider = |sku: &&Sku| provider.is_none_or(|wanted| wanted == sku.provider_uuid);
        let candidates: Vec<_> = catalog.skus.iter().filter(is_named).filter(is_from_provider).collect();
        let sku = if let [only] = candidates[..] { Some(only) } else { None };
        let mut missing_steps = steps_for_wallet(&report, sku);
        match candidates.len() {
            0 if size.is_some() || id.is_some() => {
                missing_steps.push("That size is not on offer: choose from available_skus.");
            }
            0 | 1 => {}
            _ => missing_steps.push("Several sizes have that name: choose one of sku_candidates by its sku_uuid."),
        }
        Ok(Reply::bare(Readiness {
            tenant,
            image: self.image.as_deref().map(|image| clean_to(image, 256)),
            size: sku.map(|sku| sku.name.as_str()).or(size).map(clean),
            credits: account.as_ref().map(records::credits),
            current_balance: Some(records::credit_left(&report)),
            hours_remaining: account.is_some().then(|| records::hours_remaining(&report)),
            wallet_balances: report.wallet_balances,
            sku: sku.map(with_price),
            sku_candidates: candidates.into_iter().map(with_price).collect(),
            available_skus: catalog.skus.iter().map(by_name).collect(),
            ready: missing_steps.is_empty(),
            missing_steps,
        }))
    }
}

fn parse_uuid<T: FromStr>(name: &str, text: Option<&str>) -> Result<Option<T>, Failure> {
    let parsed = text.map(|text| text.trim().parse()).transpose();
    parsed.map_err(|_| Failure::bad_input(format!("`{name}` must be a UUID")))
}

fn by_name(sku: &Sku) -> Record {
    record(json!({"name": clean(&sku.name), "uuid": sku.sku_uuid, "provider_uuid": sku.provider_uuid}))
}

fn with_price(sku: &Sku) -> Record {
    let mut shown = by_name(sku);
    shown.extend(without_nulls(json!({"price": sku.price, "active": sku.active})));
    shown
}

fn steps_for_wallet(report: &CreditReport, sku: Option<&Sku>) -> Vec<&'static str> {
    let mut missing = Vec::new();
    if report.wallet_balances.iter().all(|coin| coin.amount.is_zero()) {
        missing.push("The wallet has no tokens for fees: send it some.");
    }
    let charged = sku.and_then(|sku| sku.price.as_ref()).map(|price| &price.denom);
    let mut usable = report.credit.iter().filter(|line| charged.is_none_or(|denom| *denom == line.denom));
    if usable.all(|line| line.left().amount <= line.reserved) {
        missing.push("There is no free credit to pay for it: call fund_credit, or let the deploy's plan buy some.");
    }
    missing
}
