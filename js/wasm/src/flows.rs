//! The flows, by name.

use js_sys::Promise;
use purser_core::{Abort, DomainArgs, Error, spec::AppSpec};
use purser_protocol::{LeaseUuid, text::clean_to};
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use crate::{
    hooks::Callbacks,
    host::{Host, JsHost},
    outbound::Outbound,
    settings::{Settings, invalid},
};

/// One call of a flow.
#[wasm_bindgen]
#[derive(Default)]
pub struct Call(Abort);

#[wasm_bindgen]
impl Call {
    /// A call that has not begun.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops it. The flow sees this at once, even from inside a callback.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Runs a flow, whose argument and options are JSON.
    pub fn run(&self, flow: String, argument: String, options: String, host: JsHost) -> Promise {
        let (host, abort) = (Host::new(host), self.0.clone());
        future_to_promise(async move {
            run(&flow, &argument, &options, &host, abort).await.map_err(|error| error.to_js(&host))
        })
    }
}

async fn run(flow: &str, argument: &str, options: &str, host: &Host, abort: Abort) -> Result<JsValue, Error> {
    let Settings { purser, options, policy } = Settings::read(&json(options)?, host, abort)?;
    let (argument, hooks, options) = (json(argument)?, &Callbacks::new(host.clone(), policy), &options);
    Ok(match flow {
        "deployApp" => purser.deploy_app(AppSpec::from_value(argument)?, hooks, options).await?.to_js(host),
        "up" => {
            let spec = AppSpec::from_value(argument)?;
            let name = spec.name().cloned().ok_or_else(|| invalid("the spec has no `name`").hint("give it one"))?;
            purser.up(name, spec, hooks, options).await?.to_js(host)
        }
        "resume" => purser.resume(hooks, options).await?.to_js(host),
        "manageDomain" => purser.manage_domain(domain_args(argument)?, hooks, options).await?.to_js(host),
        "troubleshootDeployment" => {
            purser.troubleshoot_deployment(lease(&argument)?, hooks, options).await?.to_js(host)
        }
        "closeLease" => purser.close_lease(lease(&argument)?, hooks, options).await?.to_js(host),
        _ => return Err(invalid(format!("`{flow}` is not a flow"))),
    })
}

/// The text comes from `JSON.stringify`, so few things can be wrong with it.
fn json(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text)
        .map_err(|_| invalid("an argument is nested too deeply, or holds half of a UTF-16 surrogate pair"))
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
