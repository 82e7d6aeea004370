//! Running any operation by its name.
//!
//! Nothing here makes a `dyn Call`, whose table of methods would bring every operation's text into the module.

use futures_util::future::LocalBoxFuture;
use purser_core::Policy;
use purser_operations::{
    Call, Failure, Operation, Visitor,
    operations::{Resume, visit_all},
    perform,
};
use serde_json::{Map, Value};
use wasm_bindgen::JsValue;

use crate::{arguments, hooks::Callbacks, outbound::output_to_js, settings::Settings, timeout};

pub(crate) async fn run(name: &str, argument: Value, settings: &Settings) -> Result<JsValue, Failure> {
    struct Finding<'a> {
        name: &'a str,
        arguments: &'a Map<String, Value>,
        settings: &'a Settings,
        found: Option<LocalBoxFuture<'a, Result<JsValue, Failure>>>,
    }
    impl Visitor for Finding<'_> {
        fn visit<O: Operation>(&mut self) {
            if O::DECLARATION.name == self.name {
                self.found = Some(Box::pin(run_operation::<O>(self.arguments, self.settings)));
            }
        }
    }
    let Value::Object(arguments) = argument else {
        return Err(Failure::bad_input("the first argument must be an object").hint("pass `{}` if it needs no keys"));
    };
    let mut finding = Finding { name, arguments: &arguments, settings, found: None };
    visit_all(&mut finding);
    let work = finding.found.ok_or_else(|| Failure::bad_input(format!("there is no operation `{name}`")))?;
    timeout::limit(work, settings).await
}

async fn run_operation<O: Operation>(given: &Map<String, Value>, settings: &Settings) -> Result<JsValue, Failure> {
    let operation = arguments::read::<O>(given)?;
    let funding = operation.funding(&settings.purser.network().denoms)?;
    let policy = funding.into_iter().fold(settings.policy.clone(), Policy::fund_up_to);
    let callbacks = Callbacks::new(settings, policy);
    let context = settings.context(&callbacks);
    let output = perform(&operation, &context).await?;
    // A program calls `resume` as it starts, and reads what went wrong from each entry's `error`.
    if O::DECLARATION.name != Resume::DECLARATION.name
        && let Some(trouble) = O::trouble(&output, &context)
    {
        return Err(trouble);
    }
    Ok(output_to_js(&output, &context, &settings.host).await)
}
