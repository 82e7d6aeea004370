//! `deploy_app_orchestrated`.

use purser_core::{DeployResult, Options};
use purser_operations::{
    Context, Declaration, Effect, Failure, Operation, WarningHost, arguments::spec_schema, operations::Up, text::Screen,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, UpstreamTool, lenient_spec};

/// Unlike `up`, it makes an app with no name, on a new lease.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DeployApp {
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

impl UpstreamTool for DeployApp {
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
        let (spec, warnings) = lenient_spec::read(self.spec.clone())?;
        let host = WarningHost::new(context.host, warnings);
        let funding = self.fund.as_deref().map(|amount| context.purser.network().denoms.parse(amount)).transpose()?;
        let options = funding.into_iter().fold(context.options.clone(), Options::fund);
        let result = context.purser.deploy_app(spec, &host, &options).await?;
        let mut screen = Screen::default();
        screen.say(format!("The app is running as lease {}.", result.lease_uuid));
        result.warnings.iter().for_each(|warning| screen.warn(warning));
        result.urls.iter().for_each(|url| screen.data(url));
        // A provider chooses an app's addresses, and another scheme could start a program.
        let links = result.urls.iter().filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        Ok(Reply { links: links.cloned().collect(), result, screen })
    }
}
