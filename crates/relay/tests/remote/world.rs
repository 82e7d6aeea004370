//! A machine, and devices that pair with it.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use purser_relay::{
    Dialler, Reply, Scope,
    adapter::{Adapter, Host, Notice, Options, Service},
    device::{Device, Events, Machine, Response},
    relay::{Relay, Settings},
    wire::RequestHead,
};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{task::JoinHandle, time::sleep};
use url::Url;

use crate::service::StandIn;

pub(crate) const APPROVAL_KEY: &str = "the-machine's-own-key";

pub(crate) struct World {
    pub(crate) service: StandIn,
    pub(crate) relay: String,
    pub(crate) folder: TempDir,
    running: Option<(Adapter, JoinHandle<()>)>,
}

pub(crate) struct Paired {
    pub(crate) device: Device,
    pub(crate) machine: Machine,
    _folder: TempDir,
}

struct Wallet;

#[async_trait]
impl Host for Wallet {
    async fn sign(&self, statement: &str) -> Result<Vec<u8>, String> {
        Ok(statement.bytes().rev().collect())
    }

    async fn push(&self, _: Url, _: Vec<(&'static str, String)>) -> Result<u16, String> {
        Ok(201)
    }

    async fn notify(&self, _: &Notice) {}

    fn tell(&self, _: &str) {}
}

pub(crate) fn dialler() -> Dialler {
    Dialler::new(b"", "", "")
}

pub(crate) fn start_relay(settings: Settings) -> String {
    let relay = Relay::bind("127.0.0.1:0".parse().unwrap(), settings).unwrap();
    let url = relay.url();
    tokio::spawn(relay.run());
    url
}

impl World {
    pub(crate) async fn start() -> Self {
        Self::on(start_relay(Settings::default()), |_| {}).await
    }

    pub(crate) async fn on(relay: String, adjust: impl FnOnce(&mut Options)) -> Self {
        Self::with_service(StandIn::start().await, relay, adjust).await
    }

    pub(crate) async fn with_service(service: StandIn, relay: String, adjust: impl FnOnce(&mut Options)) -> Self {
        let mut world = Self { service, relay, folder: TempDir::new().unwrap(), running: None };
        world.restart(adjust).await;
        world
    }

    pub(crate) async fn restart(&mut self, adjust: impl FnOnce(&mut Options)) {
        if let Some((_, task)) = self.running.take() {
            task.abort();
            _ = task.await;
        }
        // A request that the service never answered still holds the old adapter, which a real kill would end.
        _ = std::fs::remove_file(self.path("adapter.lock"));
        let mut options = Options::new(self.path(""), self.relay.parse().unwrap(), dialler(), "desk".to_owned());
        options.approval_key = Some(APPROVAL_KEY.into());
        adjust(&mut options);
        let adapter = Adapter::open(options, Wallet).unwrap();
        let (running, service) = (adapter.clone(), Service::new(&self.service.url, None).unwrap());
        self.running = Some((adapter, tokio::spawn(async move { match running.run(service).await {} })));
    }

    pub(crate) fn adapter(&self) -> &Adapter {
        &self.running.as_ref().unwrap().0
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub(crate) async fn pair(&self, scope: Scope) -> Paired {
        self.pair_through(&self.relay, scope).await
    }

    pub(crate) async fn pair_through(&self, relay: &str, scope: Scope) -> Paired {
        let link = self.adapter().make_link(scope).await.unwrap().expose().replace(&self.relay, relay);
        let folder = TempDir::new().unwrap();
        let device = Device::open(folder.path(), dialler(), Arc::new(|_| {})).unwrap();
        let machine = device.pair(&link.parse().unwrap(), "phone").await.unwrap();
        machine.presence().wait_for(|it| it.online).await.unwrap();
        Paired { device, machine, _folder: folder }
    }

    pub(crate) fn posted(&self) -> Vec<Value> {
        self.service.posted.lock().unwrap().clone()
    }
}

impl Paired {
    pub(crate) async fn send(&self, method: &str, path: &str, once: Option<&str>, body: impl ToString) -> Reply {
        let head =
            RequestHead { method: method.into(), path: path.into(), once: once.map(Into::into), last_event_id: None };
        match self.machine.request(head, body.to_string().into()).await {
            Response::Whole(reply) => reply,
            Response::Stream(_) => panic!("{path} is a stream"),
        }
    }

    pub(crate) async fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, None, body).await
    }

    pub(crate) async fn events(&self, session: &str) -> Events {
        let path = format!("/sessions/{session}/stream");
        match self.machine.request(RequestHead { method: "GET".into(), path, ..Default::default() }, "".into()).await {
            Response::Stream(events) => events,
            Response::Whole(reply) => panic!("{reply:?}"),
        }
    }

    pub(crate) fn id(&self) -> String {
        self.machine.presence().borrow().about.device.to_string()
    }
}

/// Reads a stream to its end, checks that its ids go on from `last` with no gap, and gives the last.
pub(crate) async fn read_in_order(events: &mut Events, mut last: u64) -> u64 {
    while let Some(bytes) = events.next().await.unwrap() {
        for id in str::from_utf8(&bytes).unwrap().lines().filter_map(|line| line.strip_prefix("id: ")) {
            last += 1;
            assert_eq!(id.parse(), Ok(last));
        }
    }
    last
}

pub(crate) async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}
