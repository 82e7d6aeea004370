//! What the library asks of the network before it can show a plan, for a wallet with no leases.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use purser_core::{MemoryJournal, Policy, spec::AppSpec};
use purser_native::SystemClock;
use purser_protocol::{Http, Request, Response, TransportError};
use purser_sandbox::{Options, Sandbox};
use serde_json::{Map, json};

use crate::{
    node::{block_on, clients},
    report::{Figure, Row, SCALES, Unit},
};

pub(crate) fn rows() -> Vec<Row> {
    let tallies = SCALES.map(plan);
    // Nothing can be planned without asking once.
    let figures = |count: fn(Tally) -> u32| tallies.map(|tally| Figure { value: count(tally).into(), floor: 1.0 });
    vec![
        Row::new("Round trips to a plan (1 service)", Unit::Count, figures(|tally| tally.round_trips)).target(2.0),
        Row::new("Requests to a plan", Unit::Count, figures(|tally| tally.requests)).target(12.0),
    ]
}

fn plan(services: u32) -> Tally {
    let sandbox = Sandbox::in_memory(Arc::new(SystemClock), Options::default().latency(Duration::from_millis(100)));
    let wire = Arc::new(Wire { sandbox: sandbox.clone(), tally: Mutex::default() });
    let client = clients(&sandbox, wire.clone(), Arc::new(MemoryJournal::default()))();
    let service = |number| (format!("web-{number}"), json!({"image": "nginx", "ports": {"80/tcp": {}}}));
    let spec = json!({"size": "docker-nano", "services": Map::from_iter((0..services).map(service))});
    let (name, spec) = (Some("measured".parse().unwrap()), AppSpec::from_value(spec).unwrap());
    block_on(client.plan(name, spec, &Policy::approve(), &Default::default())).unwrap();
    *wire.tally.lock().unwrap()
}

#[derive(Clone, Copy, Default)]
struct Tally {
    requests: u32,
    /// The longest chain of requests of which each was sent after the answer to the one before.
    round_trips: u32,
}

struct Wire {
    sandbox: Sandbox,
    tally: Mutex<Tally>,
}

#[async_trait]
impl Http for Wire {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let before = self.tally.lock().unwrap().round_trips;
        let reply = self.sandbox.send(request).await;
        let mut tally = self.tally.lock().unwrap();
        *tally = Tally { requests: tally.requests + 1, round_trips: tally.round_trips.max(before + 1) };
        reply
    }
}
