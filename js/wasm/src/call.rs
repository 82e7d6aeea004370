//! One call of one of the package's functions.

use js_sys::Promise;
use purser_core::{Abort, Error};
use purser_operations::Failure;
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use crate::{
    host::{Host, JsHost},
    operations,
    outbound::failure_to_js,
    settings::{Settings, invalid},
    upstream,
};

/// One call of an operation, or of one of upstream's functions.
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

    /// Runs what has this name. The argument and the options are JSON.
    pub fn run(&self, name: String, argument: String, options: String, host: JsHost) -> Promise {
        let host = Host::new(host);
        let abort = self.0.clone();
        future_to_promise(async move {
            run(&name, &argument, &options, &host, abort).await.map_err(|failure| failure_to_js(&failure, &host))
        })
    }
}

async fn run(name: &str, argument: &str, options: &str, host: &Host, abort: Abort) -> Result<JsValue, Failure> {
    let options = json(options)?;
    let settings = Settings::read(&options, host, abort)?;
    let argument = json(argument)?;
    match upstream::Function::named(name) {
        Some(function) => function.run(argument, &options, &settings).await,
        None => operations::run(name, argument, &settings).await,
    }
}

/// The text comes from `JSON.stringify`, so few things can be wrong with it.
fn json(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text)
        .map_err(|_| invalid("an argument is nested too deeply, or holds half of a UTF-16 surrogate pair"))
}
