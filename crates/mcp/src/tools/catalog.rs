//! The tools of `manifest-mcp-fred` that come before a deploy.

use futures_util::future::join_all;
use purser_core::{Catalog, CreditReport, Error};
use purser_protocol::{
    MetaHash, ProviderUuid, SkuUuid,
    chain::Sku,
    manifest::{self, FredPolicy},
    text::{clean, clean_to},
};
use serde_json::{Map, Value, json};

use super::views;
use crate::{
    Output, Tool,
    arguments::{Kind, Parameter, invalid, optional},
    spec,
    tool::Effect,
    toolbox::Context,
};

/// The first is the alternative to all the others.
const PREVIEW: &[Parameter] = &[
    optional("manifest", Kind::Text, "A finished manifest, as JSON text, in place of all other arguments."),
    optional("image", Kind::Text, "The image of a one-container app."),
    optional("port", Kind::Whole(1, 65535), "The TCP port that `image` listens on."),
    optional("env", Kind::Object, "Environment variables."),
    optional("command", Kind::Texts, "Replaces the image's ENTRYPOINT."),
    optional("args", Kind::Texts, "Replaces the image's CMD."),
    optional("user", Kind::Text, "The user to run as."),
    optional("tmpfs", Kind::Texts, "Folders to keep in memory."),
    optional("health_check", Kind::Object, "As in Docker Compose."),
    optional("stop_grace_period", Kind::Text, "Such as 30s."),
    optional("init", Kind::Flag, "Whether to run an init process."),
    optional("expose", Kind::Texts, "Ports that only the user's own apps can reach."),
    optional("labels", Kind::Object, "Container labels."),
    optional("depends_on", Kind::Object, "Services to wait for, each with a `condition`."),
    optional("services", Kind::Object, "Named containers, in place of `image` and `port`."),
];

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "browse_catalog",
        title: "Browse sizes and prices",
        description: "Lists the sizes of machine (SKUs) that apps can be deployed on, with their prices, and the \
            providers that offer them, with their health. A size's `name` is the `size` of a deploy. A `price` is in \
            millionths of a token for each `unit` of time; get_skus names the token.",
        effect: Effect::Reads,
        parameters: &[],
        results: &[("providers", "array"), ("skus", "array")],
        run: |context| Box::pin(browse(context)),
    },
    Tool {
        name: "check_deployment_readiness",
        title: "Check the wallet before a deploy",
        description: "Checks that the wallet has tokens for fees, that it has credit, and that a size is on offer. \
            `missing_steps` says what to mend. `plan` is exact, once the app is known.",
        effect: Effect::Reads,
        parameters: &[
            optional("size", Kind::Text, "The name of a size."),
            optional("image", Kind::Text, "An image, which is only repeated in the answer."),
            optional("provider_uuid", Kind::Text, "Only this provider's sizes."),
            optional("sku_uuid", Kind::Text, "The exact size, by id."),
        ],
        results: &[
            ("tenant", "string"),
            ("image", "string|null"),
            ("size", "string|null"),
            ("wallet_balances", "array"),
            ("credits", "object|null"),
            ("current_balance?", "array"),
            ("hours_remaining?", "string"),
            ("sku", "object|null"),
            ("sku_candidates", "array"),
            ("available_skus", "array"),
            ("ready", "boolean"),
            ("missing_steps", "array"),
        ],
        run: |context| Box::pin(readiness(context)),
    },
    Tool {
        name: "build_manifest_preview",
        title: "Preview a manifest",
        description: "Builds the manifest (the JSON that a provider runs) from an app's fields, or takes a finished \
            one, and checks it by the default provider rules. It needs no network. The answer repeats the `env` given.",
        effect: Effect::Reads,
        parameters: PREVIEW,
        results: &[
            ("manifest_json", "string"),
            ("manifest", "object"),
            ("format", "string"),
            ("meta_hash_hex", "string"),
            ("validation", "object"),
        ],
        run: |context| Box::pin(async { preview(context) }),
    },
];

async fn browse(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let (Catalog { providers, skus, .. }, inspector) = tokio::try_join!(purser.catalog(), purser.inspect())?;
    let healths = join_all(providers.iter().map(|provider| inspector.health(provider))).await;
    let shown_providers = providers.iter().zip(healths).map(|(provider, health)| {
        let fault = health.map_or_else(|error| Some(error.to_string()), |health| health.complaint());
        views::merged(
            views::provider(provider),
            views::present(json!({"healthy": fault.is_none(), "healthError": fault})),
        )
    });
    let shown_skus = skus.iter().map(|sku| {
        json!({
            "name": clean(&sku.name),
            "sku_uuid": sku.sku_uuid,
            "provider_uuid": sku.provider_uuid,
            "provider_url": providers.iter().find(|found| found.provider_uuid == sku.provider_uuid).map(views::url),
            "price": sku.price.as_ref().map(|price| price.amount.to_string()),
            "unit": views::unit(sku),
            "active": sku.active,
        })
    });
    let content = json!({"providers": shown_providers.collect::<Value>(), "skus": shown_skus.collect::<Value>()});
    Ok(Output::new(content, views::prices(&skus, &purser.network().denoms)))
}

async fn readiness(context: &Context<'_>) -> Result<Output, Error> {
    let arguments = &context.arguments;
    let id = arguments.parsed::<SkuUuid>("sku_uuid", "a UUID")?;
    let (size, provider) = (arguments.text("size"), arguments.parsed::<ProviderUuid>("provider_uuid", "a UUID")?);
    let purser = context.purser()?;
    let tenant = purser.address().await?;
    let (catalog, (report, account)) =
        tokio::try_join!(purser.catalog(), async { purser.inspect().await?.credit(&tenant).await })?;
    let is_named = |sku: &&Sku| id.map_or(size == Some(&sku.name), |id| id == sku.sku_uuid);
    let named = catalog.skus.iter().filter(is_named);
    let candidates: Vec<_> = named.filter(|sku| provider.is_none_or(|wanted| wanted == sku.provider_uuid)).collect();
    let sku = candidates.first().copied().filter(|_| candidates.len() == 1);
    let mut missing = lacking(&report, sku);
    match candidates.len() {
        0 if size.is_some() || id.is_some() => missing.push("That size is not on offer: choose from available_skus."),
        0 | 1 => {}
        _ => missing.push("Several sizes have that name: choose one of sku_candidates by its sku_uuid."),
    }
    let brief = |sku: &Sku| json!({"name": clean(&sku.name), "uuid": sku.sku_uuid, "provider_uuid": sku.provider_uuid});
    let full = |sku: &Sku| views::merged(brief(sku), views::present(json!({"price": sku.price, "active": sku.active})));
    let content = json!({
        "tenant": tenant,
        "image": arguments.text("image").map(|image| clean_to(image, 256)),
        "size": sku.map(|sku| sku.name.as_str()).or(size).map(clean),
        "wallet_balances": report.wallet_balances,
        "credits": views::credits(account.as_ref()),
        "current_balance": views::credit_left(&report),
        "sku": sku.map(full),
        "sku_candidates": candidates.into_iter().map(full).collect::<Value>(),
        "available_skus": catalog.skus.iter().map(brief).collect::<Value>(),
        "ready": missing.is_empty(),
        "missing_steps": missing,
    });
    let content = views::merged(content, views::present(json!({"hours_remaining": views::hours_remaining(&report)})));
    Ok(Output::new(content, views::list(missing.into_iter().map(Into::into), "The wallet is ready to deploy.")))
}

fn lacking(report: &CreditReport, sku: Option<&Sku>) -> Vec<&'static str> {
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

fn preview(context: &Context<'_>) -> Result<Output, Error> {
    let given = |parameter: &Parameter| Some((parameter.name.into(), context.arguments.get(parameter.name)?.clone()));
    let fields: Map<_, _> = PREVIEW[1..].iter().filter_map(given).collect();
    let (text, ignored) = match context.arguments.get("manifest").and_then(Value::as_str) {
        Some(text) if fields.is_empty() => (text.to_owned(), Vec::new()),
        Some(_) => return Err(invalid("`manifest` stands in place of the other arguments").hint("give it alone")),
        None => {
            // A spec must have a size, which is no part of its manifest.
            let (spec, ignored) = spec::read(views::merged(fields.into(), json!({"size": "any"})))?;
            (spec.manifest_json(None), ignored)
        }
    };
    let manifest: Map<String, Value> =
        serde_json::from_str(&text).map_err(|_| invalid("`manifest` must be the JSON text of an object"))?;
    let problems = manifest::validate(text.as_bytes(), FredPolicy::default());
    let errors: Vec<_> = problems.iter().map(ToString::to_string).collect();
    let content = json!({
        "manifest_json": text,
        "format": if manifest.contains_key("services") { "stack" } else { "single" },
        "manifest": manifest,
        "meta_hash_hex": MetaHash::of(text.as_bytes()),
        "validation": {"valid": errors.is_empty(), "errors": errors},
    });
    Ok(Output::new(content, views::list(errors.into_iter().chain(ignored), "The manifest is valid.")))
}
