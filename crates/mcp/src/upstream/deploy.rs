//! `deploy_app_orchestrated` and `deploy_app`. Unlike `up`, they make an app with no name, on a new lease.

use std::time::Duration;

use purser_core::{DeployResult, Options};
use purser_operations::{
    Context, Declaration, Effect, Failure, Operation, WarningHost, arguments::spec_schema, operations::Up, text::Screen,
};
use purser_protocol::{LeaseUuid, ProviderUuid};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Reply, UpstreamTool, lenient_spec,
    manifest_preview::SpecFields,
    provider_records,
    records::{self, Record, UnusedGasMultiplier, without_nulls},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct DeployAppOrchestrated {
    /// What to run, and on what size of machine.
    #[schemars(schema_with = "spec_with_size")]
    spec: Value,
    /// String. Credit to buy with the new lease, such as 5PWR. It is not refundable.
    // Upstream's schema lets an unknown argument have any type, and ours may not allow less.
    #[schemars(with = "Option<Value>")]
    fund: Option<String>,
}

fn spec_with_size(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = spec_schema(generator);
    schema.insert("required".to_owned(), json!(["size"]));
    schema
}

impl UpstreamTool for DeployAppOrchestrated {
    const DECLARATION: &Declaration = &Declaration {
        name: "deploy_app_orchestrated",
        title: "Deploy a container app",
        description: "Runs a container app on the Manifest Network, a hosting service paid in tokens, and returns its \
            public URLs. It rents a machine (a lease), which costs a fee now and prepaid credit for as long as it stays \
            open. The user is shown the price and asked first. If the call is cut short, call again with the same spec: \
            that continues the same lease. A different spec makes a second lease, so prefer `up` for an app that will \
            be changed later.",
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: false },
        ..*Up::DECLARATION
    };
    const RENAMES: &[(&str, &str)] = &[("size", "spec.size")];

    type Output = DeployResult;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        deploy(self.spec.clone(), self.fund.as_deref(), context.options.clone(), context).await
    }
}

async fn deploy(
    spec: Value,
    fund: Option<&str>,
    options: Options,
    context: &Context<'_>,
) -> Result<Reply<DeployResult>, Failure> {
    let (spec, warnings) = lenient_spec::read(spec)?;
    let host = WarningHost::new(context.host, warnings);
    let funding = fund.map(|amount| context.purser.network().denoms.parse(amount)).transpose()?;
    let options = funding.into_iter().fold(options, Options::fund);
    let result = context.purser.deploy_app(spec, &host, &options).await?;
    let mut screen = Screen::default();
    screen.say(format!("The app is running as lease {}.", result.lease_uuid));
    result.warnings.iter().for_each(|warning| screen.warn(warning));
    result.urls.iter().for_each(|url| screen.data(url));
    // A provider chooses an app's addresses, and another scheme could start a program.
    let links = result.urls.iter().filter(|url| url.starts_with("https://") || url.starts_with("http://"));
    Ok(Reply { links: links.cloned().collect(), result, screen })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DeployApp {
    /// The name of a size, from browse_catalog.
    size: String,
    #[serde(flatten)]
    containers: SpecFields,
    /// Only this provider's sizes.
    provider_uuid: Option<String>,
    /// The exact size, by id.
    sku_uuid: Option<String>,
    /// A storage SKU's name. Providers reject these, so choose a size with disk instead.
    storage: Option<String>,
    /// A domain of the user's own, such as app.example.com.
    custom_domain: Option<String>,
    /// Which of `services` the domain leads to.
    service_name: Option<String>,
    /// How long to wait for the app. The default is 600.
    #[schemars(range(min = 1, max = 1800))]
    timeout_seconds: Option<u64>,
    #[serde(flatten)]
    _gas: UnusedGasMultiplier,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct DeployedLease {
    lease_uuid: LeaseUuid,
    provider_uuid: ProviderUuid,
    provider_url: String,
    /// Upstream's schema allows any number here, and ours may not allow less.
    #[schemars(with = "f64")]
    state: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<Record>,
    #[serde(rename = "connectionError", skip_serializing_if = "Option::is_none")]
    connection_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom_domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_name: Option<String>,
}

impl UpstreamTool for DeployApp {
    const DECLARATION: &Declaration = &Declaration {
        name: "deploy_app",
        description: "The same as deploy_app_orchestrated, with the spec's fields as arguments. It rents a new machine \
            at each call, and the user is shown the price and asked first. Prefer `up`.",
        ..*DeployAppOrchestrated::DECLARATION
    };

    type Output = DeployedLease;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let mut spec = without_nulls(json!(self.containers));
        spec.extend(without_nulls(json!({
            "size": self.size,
            "providerUuid": self.provider_uuid,
            "skuUuid": self.sku_uuid,
            "storage": self.storage,
            "customDomain": self.custom_domain,
            "serviceName": self.service_name,
        })));
        let timeout = self.timeout_seconds.map(Duration::from_secs);
        let options = timeout.into_iter().fold(context.options.clone(), Options::ready_timeout);
        let reply = deploy(spec.into(), None, options, context).await?;

        // The app runs by now, so a look that fails is no failure of the call.
        let mut provider_url = String::new();
        let look = async {
            let hosted = context.purser.inspect().await?.hosted(reply.result.lease_uuid).await?;
            provider_url = records::text(&hosted.provider().api_url);
            hosted.connection().await
        };
        let connection = context.unless_aborted(look).await.and_then(|looked| looked);
        Ok(reply.map(|app| DeployedLease {
            lease_uuid: app.lease_uuid,
            provider_uuid: app.provider_uuid,
            provider_url,
            state: records::state_number(app.lease_state),
            url: app.urls.first().or(app.tcp_addresses.first()).cloned(),
            connection_error: connection.as_ref().err().map(ToString::to_string),
            connection: connection.ok().flatten().map(|found| provider_records::connection(&found, &app.urls)),
            service_name: app.custom_domain.as_ref().and(self.service_name.as_deref()).map(records::text),
            custom_domain: app.custom_domain.map(|domain| domain.to_string()),
        }))
    }
}
