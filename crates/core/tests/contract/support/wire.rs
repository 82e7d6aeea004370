//! The way to the sandbox. It lists every request, and can change what comes back.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use purser_protocol::{
    Clock, Http, Request, Response, TransportError,
    proto::{billing, sku},
};
use purser_sandbox::{Sandbox, VirtualClock};
use serde_json::Value;
use tokio::sync::Notify;

pub(crate) const BROADCAST: &str = "broadcast_tx_sync";
pub(crate) const UPLOAD: &str = "provider/data";

type Reply = Result<Response, TransportError>;
type Rewrite = Box<dyn Fn(&mut Reply) + Send>;
type Action = Box<dyn FnOnce(&Wire) + Send>;

/// A request, named by its JSON-RPC method, its ABCI query (`Lease`) or its provider's route (`provider/status`).
#[derive(Clone)]
pub(crate) struct Sent {
    pub(crate) name: String,
    pub(crate) at: Duration,
    pub(crate) request: Request,
}

pub(crate) struct Wire {
    pub(crate) sandbox: Sandbox,
    clock: Arc<VirtualClock>,
    sent: Mutex<Vec<Sent>>,
    rewrites: Mutex<Vec<(&'static str, Rewrite)>>,
    actions: Mutex<Vec<(&'static str, bool, Action)>>,
    hang: Mutex<Option<(&'static str, Arc<Notify>)>>,
}

impl Wire {
    pub(super) fn new(sandbox: Sandbox, clock: Arc<VirtualClock>) -> Self {
        let (sent, rewrites, actions, hang) = Default::default();
        Self { sandbox, clock, sent, rewrites, actions, hang }
    }

    pub(crate) fn sent(&self) -> Vec<Sent> {
        self.sent.lock().unwrap().clone()
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        self.sent().iter().filter(|sent| sent.name == name).count()
    }

    /// Forgets the requests so far, and ends every rewrite and fault.
    pub(crate) fn reset(&self) {
        self.sent.lock().unwrap().clear();
        self.rewrites.lock().unwrap().clear();
        self.sandbox.clear_faults();
    }

    /// Acts once, just before the next such request arrives.
    pub(crate) fn before(&self, name: &'static str, action: impl FnOnce(&Self) + Send + 'static) {
        self.actions.lock().unwrap().push((name, true, Box::new(action)));
    }

    /// Acts once, just after the next such request has been answered.
    pub(crate) fn after(&self, name: &'static str, action: impl FnOnce(&Self) + Send + 'static) {
        self.actions.lock().unwrap().push((name, false, Box::new(action)));
    }

    /// Withholds the reply to the next such request for good, and says when that has begun.
    pub(crate) fn hang_after(&self, name: &'static str, hung: Arc<Notify>) {
        *self.hang.lock().unwrap() = Some((name, hung));
    }

    pub(crate) fn rewrite(&self, name: &'static str, rewrite: impl Fn(&mut Reply) + Send + 'static) {
        self.rewrites.lock().unwrap().push((name, Box::new(rewrite)));
    }

    /// Replaces the reply to each such request with a proxy's.
    pub(crate) fn refuse(&self, name: &'static str, status: u16) {
        self.rewrite(name, move |reply| *reply = Ok(Response::new(status, "refused")));
    }

    pub(crate) fn edit_json(&self, name: &'static str, edit: impl Fn(&mut Value) + Send + 'static) {
        self.rewrite(name, move |reply| {
            let Ok(reply) = reply else { return };
            let Ok(mut body) = serde_json::from_slice(&reply.body) else { return };
            edit(&mut body);
            reply.body = body.to_string().into();
        });
    }

    pub(crate) fn edit_lease(&self, edit: impl Fn(&mut billing::Lease) + Send + 'static) {
        self.edit_query("Lease", move |reply: &mut billing::QueryLeaseResponse| reply.lease.iter_mut().for_each(&edit));
    }

    /// Changes a SKU in the catalog's listing, to what the sandbox's chain would never hold.
    pub(crate) fn edit_sku(&self, name: &'static str, edit: impl Fn(&mut sku::Sku) + Send + 'static) {
        self.edit_query("SKUs", move |reply: &mut sku::QuerySkusResponse| {
            reply.skus.iter_mut().filter(|sku| sku.name == name).for_each(&edit);
        });
    }

    fn edit_query<M: Message + Default>(&self, name: &'static str, edit: impl Fn(&mut M) + Send + 'static) {
        self.edit_json(name, move |body| {
            let value = &mut body["result"]["response"]["value"];
            let Some(encoded) = value.as_str() else { return };
            let mut message = M::decode(&*BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            edit(&mut message);
            *value = BASE64_STANDARD.encode(message.encode_to_vec()).into();
        });
    }

    fn act(&self, name: &str, is_before: bool) {
        let is_due = |(wanted, before, _): &mut (&str, bool, Action)| *wanted == name && *before == is_before;
        let due: Vec<_> = self.actions.lock().unwrap().extract_if(.., is_due).collect();
        due.into_iter().for_each(|(.., action)| action(self));
    }
}

#[async_trait]
impl Http for Wire {
    async fn send(&self, request: Request) -> Reply {
        let name = name_of(&request);
        self.sent.lock().unwrap().push(Sent { name: name.clone(), at: self.clock.elapsed(), request: request.clone() });
        self.act(&name, true);
        let mut reply = self.sandbox.send(request).await;
        for (_, rewrite) in self.rewrites.lock().unwrap().iter().filter(|(wanted, _)| *wanted == name) {
            rewrite(&mut reply);
        }
        self.act(&name, false);
        let hang = self.hang.lock().unwrap().take_if(|(wanted, _)| *wanted == name);
        if let Some((_, hung)) = hang {
            hung.notify_one();
            std::future::pending::<()>().await;
        }
        reply
    }
}

fn name_of(request: &Request) -> String {
    let last = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    if request.url.path() != "/rpc" {
        let service = if request.url.path().starts_with("/faucet") { "faucet" } else { "provider" };
        return format!("{service}/{}", last(request.url.path()));
    }
    let call: Value = serde_json::from_slice(&request.body).unwrap();
    match call["params"]["path"].as_str() {
        Some(path) if path.ends_with("/simulate") => "Simulate".to_owned(),
        path => last(path.or(call["method"].as_str()).unwrap()),
    }
}
