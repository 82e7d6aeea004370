//! The read-only tools of `manifest-mcp-lease`.

use purser_core::{DomainArgs, DomainResult, Error, ErrorKind, describe_credit_ending, describe_runway};
use purser_protocol::{Coin, chain::LeaseState, text::clean};
use serde_json::{Value, json};

use super::{TENANT, views};
use crate::{
    Output, Tool,
    arguments::{Kind, Parameter, optional, required},
    tool::Effect,
    toolbox::Context,
};

const ACTIVE_ONLY: Parameter =
    optional("active_only", Kind::Flag, "False includes those withdrawn. The default is true.");

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "credit_balance",
        title: "Show balances and credit",
        description: "Shows a wallet's tokens (`balances`, which pay fees and buy credit), its prepaid hosting credit, \
            what its apps spend in an hour and how many hours that leaves. The apps are then closed, and their data \
            is destroyed. Amounts are in millionths of a token.",
        effect: Effect::Reads,
        parameters: &[TENANT],
        results: &[
            ("credits", "object|null"),
            ("balances", "array"),
            ("current_balance?", "array"),
            ("spending_per_hour?", "array"),
            ("hours_remaining?", "string"),
            ("running_apps?", "string"),
        ],
        run: |context| Box::pin(credit(context)),
    },
    Tool {
        name: "leases_by_tenant",
        title: "List a wallet's leases",
        description: "Lists a wallet's leases (rentals of machines, one for each app) as the blockchain records them, \
            oldest first. list_apps is shorter, and gives names.",
        effect: Effect::Reads,
        parameters: &[
            TENANT,
            optional(
                "state",
                Kind::OneOf(&["all", "pending", "active", "closed", "rejected", "expired"]),
                "Only leases in this state. Those that are active are billed.",
            ),
            optional("limit", Kind::Whole(1, 100), "How many to give. The default is 50."),
            optional("offset", Kind::Whole(0, (1 << 53) - 1), "How many to skip."),
            optional("reverse", Kind::Flag, "Whether to start with the newest."),
        ],
        results: &[("leases", "array"), ("total", "string")],
        run: |context| Box::pin(leases(context)),
    },
    Tool {
        name: "lease_by_custom_domain",
        title: "Show the lease of a domain",
        description: "Gives the whole lease (a deployed app) that holds a custom domain, and the service that the \
            domain leads to. It fails if the domain is free.",
        effect: Effect::Reads,
        parameters: &[required("custom_domain", Kind::Text, "The domain, such as app.example.com.")],
        results: &[("lease", "object"), ("service_name", "string")],
        run: |context| Box::pin(by_domain(context)),
    },
    Tool {
        name: "get_skus",
        title: "List machine sizes",
        description: "Lists the SKUs: the sizes of machine that providers rent out, each with its price.",
        effect: Effect::Reads,
        parameters: &[ACTIVE_ONLY],
        results: &[("skus", "array")],
        run: |context| Box::pin(skus(context)),
    },
    Tool {
        name: "get_providers",
        title: "List providers",
        description: "Lists the providers: the operators whose machines run apps.",
        effect: Effect::Reads,
        parameters: &[ACTIVE_ONLY],
        results: &[("providers", "array")],
        run: |context| Box::pin(providers(context)),
    },
];

async fn credit(context: &Context<'_>) -> Result<Output, Error> {
    let (tenant, purser) = (context.tenant().await?, context.purser()?);
    let inspector = purser.inspect().await?;
    let ((report, account), active) =
        tokio::try_join!(inspector.credit(&tenant), inspector.leases(&tenant, Some(LeaseState::Active)))?;
    let (denoms, left) = (&purser.network().denoms, views::credit_left(&report));
    let charged = report.credit.iter().filter(|line| !line.per_day.is_zero());
    let hourly = charged.filter_map(|line| Some(Coin::new(line.per_day.checked_div(&24.into())?, line.denom.clone())));
    let estimate = account.as_ref().map(|_| {
        views::present(json!({
            "current_balance": left,
            "spending_per_hour": hourly.collect::<Vec<_>>(),
            "hours_remaining": views::hours_remaining(&report),
            "running_apps": active.len().to_string(),
        }))
    });
    let content = json!({"credits": views::credits(account.as_ref()), "balances": report.wallet_balances});
    let runway = report.credit.iter().filter_map(|line| line.runway_seconds).min();
    let text = format!(
        "The wallet holds {}. Its credit is {}{}.{}",
        denoms.format_all(&report.wallet_balances),
        denoms.format_all(&left),
        runway.map(|seconds| format!(", which lasts {}", describe_runway(seconds))).unwrap_or_default(),
        report.runs_out_at.map(|at| format!(" {}", describe_credit_ending(at))).unwrap_or_default()
    );
    Ok(Output::new(views::merged(content, estimate.unwrap_or_default()), text))
}

async fn leases(context: &Context<'_>) -> Result<Output, Error> {
    let arguments = &context.arguments;
    let state = views::STATES.into_iter().find(|state| arguments.text("state") == Some(&state.to_string()));
    let (tenant, purser) = (context.tenant().await?, context.purser()?);
    let mut leases = purser.inspect().await?.leases(&tenant, state).await?;
    if arguments.flag("reverse") == Some(true) {
        leases.reverse();
    }
    let count = |name, default| usize::try_from(arguments.whole(name).unwrap_or(default)).unwrap_or(usize::MAX);
    let page = leases.iter().skip(count("offset", 0)).take(count("limit", 50));
    let text =
        views::list(page.clone().map(|lease| format!("{}: {}", lease.uuid, lease.state)), "There are no leases.");
    let page: Vec<_> = page.map(views::lease).collect();
    Ok(Output::new(json!({"leases": page, "total": leases.len().to_string()}), text))
}

async fn by_domain(context: &Context<'_>) -> Result<Output, Error> {
    let (domain, purser) = (context.arguments.needed("custom_domain")?.to_ascii_lowercase(), context.purser()?);
    let found =
        purser.manage_domain(DomainArgs::Lookup { fqdn: domain.clone() }, &context.hooks(), &context.options).await?;
    let DomainResult::Lookup { lease: Some(holder), .. } = found else {
        return Err(Error::new(ErrorKind::Missing, "no lease holds that domain"));
    };
    let lease = purser.inspect().await?.lease(holder.lease_uuid).await?;
    let item = lease.items.iter().find(|item| item.custom_domain.as_ref() == Some(&domain));
    let service = item.and_then(|item| item.service_name.as_deref()).map(clean).unwrap_or_default();
    let content = json!({"lease": views::lease(&lease), "service_name": service});
    Ok(Output::new(content, format!("Lease {} holds that domain.", lease.uuid)))
}

async fn skus(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let skus = purser.inspect().await?.skus(context.arguments.flag("active_only").unwrap_or(true)).await?;
    let shown = skus.iter().map(|sku| {
        json!({
            "uuid": sku.sku_uuid,
            "providerUuid": sku.provider_uuid,
            "name": clean(&sku.name),
            "basePrice": sku.price,
            "unit": views::unit(sku),
            "active": sku.active,
        })
    });
    Ok(Output::new(json!({"skus": shown.collect::<Value>()}), views::prices(&skus, &purser.network().denoms)))
}

async fn providers(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let providers = purser.inspect().await?.providers(context.arguments.flag("active_only").unwrap_or(true)).await?;
    let lines = providers.iter().map(|provider| format!("{}: {}", provider.provider_uuid, views::url(provider)));
    let shown: Value = providers.iter().map(views::provider).collect();
    Ok(Output::new(json!({"providers": shown}), views::list(lines, "There are no providers.")))
}
