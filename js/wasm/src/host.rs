//! The JavaScript object through which one call reaches the world. `src/host.ts` is its other side.

use std::{cell::RefCell, ops::Deref, rc::Rc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use js_sys::Uint8Array;
use purser_protocol::{Clock, text::clean_to};
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// A `Host` of `src/host.ts`.
    #[derive(Clone)]
    pub type JsHost;

    #[wasm_bindgen(method)]
    fn elapsed(this: &JsHost) -> f64;
    #[wasm_bindgen(method)]
    fn random(this: &JsHost) -> u64;
    #[wasm_bindgen(method)]
    fn sleep(this: &JsHost, milliseconds: f64) -> JsTask;
    #[wasm_bindgen(method)]
    pub(crate) fn send(this: &JsHost, head: &str, body: Vec<u8>) -> JsTask;
    #[wasm_bindgen(method)]
    pub(crate) fn restic(this: &JsHost, run: &str) -> JsTask;
    #[wasm_bindgen(method, js_name = deriveImage)]
    pub(crate) fn derive_image(this: &JsHost, derivation: &str) -> JsTask;

    #[wasm_bindgen(method, catch)]
    pub(crate) async fn account(this: &JsHost) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = signDirect)]
    pub(crate) async fn sign_direct(
        this: &JsHost,
        body: Vec<u8>,
        auth_info: Vec<u8>,
        chain_id: &str,
        account_number: u64,
    ) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = signArbitrary)]
    pub(crate) async fn sign_arbitrary(this: &JsHost, data: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = tryLock)]
    pub(crate) async fn try_lock(this: &JsHost, chain_id: &str, signer: &str, name: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    pub(crate) fn unlock(this: &JsHost, lock: &JsValue);
    #[wasm_bindgen(method, catch)]
    pub(crate) async fn write(this: &JsHost, chain_id: &str, signer: &str, entry: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub(crate) async fn read(this: &JsHost, chain_id: &str, signer: &str, which: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = saveManifest)]
    pub(crate) async fn save_manifest(this: &JsHost, lease: &str, text: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = loadManifest)]
    pub(crate) async fn load_manifest(this: &JsHost, lease: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method)]
    pub(crate) fn has(this: &JsHost, callback: &str) -> bool;
    #[wasm_bindgen(method, catch)]
    pub(crate) async fn ask(this: &JsHost, callback: &str, arguments: JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    pub(crate) fn tell(this: &JsHost, callback: &str, argument: JsValue);
    #[wasm_bindgen(method)]
    pub(crate) fn symbol(this: &JsHost, denom: &str) -> Option<String>;
    #[wasm_bindgen(method)]
    pub(crate) fn error(this: &JsHost, parts: JsValue, cause: JsValue, reconciled: JsValue) -> JsValue;
    #[wasm_bindgen(method)]
    pub(crate) fn reconcile(this: &JsHost, holder: &JsValue, error: JsValue);
    #[wasm_bindgen(method)]
    pub(crate) fn describe(this: &JsHost, thrown: &JsValue) -> String;

    /// A timer or a request.
    pub(crate) type JsTask;
    #[wasm_bindgen(method, getter)]
    fn done(this: &JsTask) -> js_sys::Promise;
    #[wasm_bindgen(method)]
    fn cancel(this: &JsTask);
}

/// A [`JsHost`], and what its parts have thrown.
#[derive(Clone)]
pub(crate) struct Host {
    js: JsHost,
    /// The core's errors hold only text, so that text leads back to the value when a `cause` is wanted.
    thrown: Rc<RefCell<Vec<(String, JsValue)>>>,
}

impl Deref for Host {
    type Target = JsHost;

    fn deref(&self) -> &JsHost {
        &self.js
    }
}

impl Host {
    const REMEMBERED: usize = 32;

    pub(crate) fn new(js: JsHost) -> Self {
        Self { js, thrown: Rc::default() }
    }

    /// `context` and what `thrown` says, safe to show.
    pub(crate) fn explain(&self, context: &str, thrown: JsValue) -> String {
        self.remember(format!("{context}: {}", clean_to(&self.describe(&thrown), 400)), thrown)
    }

    /// Makes `thrown` the cause of an error with this message.
    pub(crate) fn remember(&self, message: String, thrown: JsValue) -> String {
        let mut all = self.thrown.borrow_mut();
        all.insert(0, (message.clone(), thrown));
        all.truncate(Self::REMEMBERED);
        message
    }

    pub(crate) fn thrown_behind(&self, message: &str) -> JsValue {
        let all = self.thrown.borrow();
        all.iter().find(|(text, _)| message.contains(text)).map(|(_, thrown)| thrown.clone()).unwrap_or_default()
    }
}

/// Waits for a task, and cancels it if the wait is dropped.
pub(crate) async fn finish(task: JsTask) -> Result<JsValue, JsValue> {
    struct Running(JsTask);
    impl Drop for Running {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }
    let running = Running(task);
    wasm_bindgen_futures::JsFuture::from(running.0.done()).await
}

/// A property of one of the host's answers; `undefined` if it has none.
pub(crate) fn field(object: &JsValue, name: &str) -> JsValue {
    js_sys::Reflect::get(object, &name.into()).unwrap_or_default()
}

pub(crate) fn bytes(object: &JsValue, name: &str) -> Vec<u8> {
    field(object, name).dyn_ref().map(Uint8Array::to_vec).unwrap_or_default()
}

/// Reads an answer that is JSON text. The parser's message could quote a secret, so it is dropped.
pub(crate) fn parsed<T: DeserializeOwned>(text: &JsValue) -> Option<T> {
    serde_json::from_str(&text.as_string()?).ok()
}

#[async_trait(?Send)]
impl Clock for Host {
    fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(js_sys::Date::now() as i64).unwrap_or_default()
    }

    fn elapsed(&self) -> Duration {
        Duration::from_micros((self.js.elapsed() * 1000.0) as u64)
    }

    async fn sleep(&self, duration: Duration) {
        drop(finish(self.js.sleep(duration.as_micros().div_ceil(1000) as f64)).await);
    }

    fn random(&self) -> u64 {
        self.js.random()
    }
}
