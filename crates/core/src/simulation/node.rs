//! A process's own way to the node, on which things can go wrong that the sandbox has no fault for.

use std::{ops::Range, sync::Mutex, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_protocol::{Http, Request, Response, TransportError, TransportFault};
use purser_sandbox::Sandbox;
use serde_json::Value;

use super::world::World;

#[derive(Default)]
pub(super) struct Detours {
    /// The next broadcast times out, and arrives this much later.
    pub(super) broadcast_delay: Option<Duration>,
    pub(super) gas_percent: Option<u64>,
    /// The node that answers in place of ours.
    pub(super) other_chain: Option<Sandbox>,
    /// The blocks that the node has yet to replay, one with each query. Meanwhile it answers as of the first.
    pub(super) to_replay: Range<u64>,
}

pub(super) struct Way<'a> {
    pub(super) world: &'a World,
    pub(super) detours: &'a Mutex<Detours>,
}

impl Way<'_> {
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, TransportError> {
        let sandbox = &self.world.sandbox;
        if request.url != sandbox.rpc_url() {
            return sandbox.send(request).await;
        }
        let other_chain = self.detours.lock().unwrap().other_chain.clone();
        if let Some(other) = other_chain {
            self.world.struck("other-chain");
            return other.send(request).await;
        }
        self.hold_back(&mut request);
        sandbox.send(request).await
    }

    fn hold_back(&self, request: &mut Request) {
        let to_replay = &mut self.detours.lock().unwrap().to_replay;
        if to_replay.is_empty() {
            return;
        }
        let mut call: Value = serde_json::from_slice(&request.body).unwrap();
        if call["method"] == "abci_query" && call["params"]["height"] == "0" {
            self.world.struck("replaying-node");
            call["params"]["height"] = to_replay.next().unwrap().to_string().into();
            request.body = call.to_string().into_bytes();
        }
    }

    pub(super) async fn broadcast(&self, request: Request) -> Result<Response, TransportError> {
        let delay = self.detours.lock().unwrap().broadcast_delay.take();
        let Some(delay) = delay else { return self.send(request).await };
        self.world.struck("late-broadcast");
        let sandbox = self.world.sandbox.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            sandbox.send(request).await
        });
        Err(TransportError::new(TransportFault::TimedOut, "no reply came in time"))
    }

    pub(super) async fn simulate(&self, request: Request) -> Result<Response, TransportError> {
        let mut reply = self.send(request).await?;
        let percent = self.detours.lock().unwrap().gas_percent;
        if let Some(body) = percent.and_then(|percent| scale_gas(&reply.body, percent)) {
            self.world.struck("wrong-gas");
            reply.body = body;
        }
        Ok(reply)
    }
}

fn scale_gas(body: &[u8], percent: u64) -> Option<Vec<u8>> {
    let mut reply: Value = serde_json::from_slice(body).ok()?;
    let value = reply.pointer_mut("/result/response/value")?;
    let mut simulation: Value = serde_json::from_slice(&BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()?;
    let gas = simulation.pointer_mut("/gas_info/gas_used")?;
    *gas = (gas.as_str()?.parse::<u64>().ok()? * percent / 100).to_string().into();
    *value = BASE64_STANDARD.encode(simulation.to_string()).into();
    Some(reply.to_string().into_bytes())
}
