//! The four functions of `@manifest-network/manifest-agent-core`, which keep its arguments and results.

use purser_core::{DomainArgs, Error, Policy, spec::AppSpec};
use purser_operations::{Context, Failure};
use purser_protocol::{Coin, LeaseUuid, text::clean_to};
use serde_json::Value;
use wasm_bindgen::JsValue;

use crate::{
    hooks::Callbacks,
    outbound::result_to_js,
    settings::{Settings, invalid, optional},
};

#[derive(Clone, Copy)]
pub(crate) enum Function {
    DeployApp,
    ManageDomain,
    TroubleshootDeployment,
    CloseLease,
}

impl Function {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "deployApp" => Some(Self::DeployApp),
            "manageDomain" => Some(Self::ManageDomain),
            "troubleshootDeployment" => Some(Self::TroubleshootDeployment),
            "closeLease" => Some(Self::CloseLease),
            _ => None,
        }
    }

    pub(crate) async fn run(self, argument: Value, options: &Value, settings: &Settings) -> Result<JsValue, Failure> {
        let amount = optional::<String>(options, "fund", "an amount such as \"5PWR\"")?;
        let funding = amount.map(|amount| settings.purser.network().denoms.parse(&amount)).transpose()?;
        let policy = funding.iter().cloned().fold(settings.policy.clone(), Policy::fund_up_to);
        let callbacks = Callbacks::new(settings, policy);
        let context = settings.context(&callbacks);
        match self.run_flow(argument, funding, &callbacks, &context).await {
            Ok(result) => Ok(result),
            Err(error) => Err(context.explain(error).await),
        }
    }

    async fn run_flow(
        self,
        argument: Value,
        funding: Option<Coin>,
        callbacks: &Callbacks,
        context: &Context<'_>,
    ) -> Result<JsValue, Error> {
        let Context { purser, options, .. } = context;
        let host = &callbacks.host;
        Ok(match self {
            Self::DeployApp => {
                let options = funding.into_iter().fold(options.clone(), |options, amount| options.fund(amount));
                result_to_js(&purser.deploy_app(AppSpec::from_value(argument)?, callbacks, &options).await?, host)
            }
            Self::ManageDomain => {
                result_to_js(&purser.manage_domain(domain_args(argument)?, callbacks, options).await?, host)
            }
            Self::TroubleshootDeployment => {
                result_to_js(&purser.troubleshoot_deployment(lease(&argument)?, callbacks, options).await?, host)
            }
            Self::CloseLease => result_to_js(&purser.close_lease(lease(&argument)?, callbacks, options).await?, host),
        })
    }
}

fn lease(argument: &Value) -> Result<LeaseUuid, Error> {
    Ok(argument["leaseUuid"].as_str().ok_or_else(|| invalid("`leaseUuid` must be a lease's id"))?.parse()?)
}

fn domain_args(argument: Value) -> Result<DomainArgs, Error> {
    serde_json::from_value(argument).map_err(|error| {
        invalid(format!("these are not arguments for a domain: {}", clean_to(&error.to_string(), 200)))
            .hint("`set` takes `leaseUuid` and `fqdn`, `clear` takes `leaseUuid`, and `lookup` takes `fqdn`")
    })
}
