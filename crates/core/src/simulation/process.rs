//! One run of a client. It reaches the network, the disk and the key only through here, so every step that it
//! takes is counted and can be interrupted, including steps that are added to the flows later.

use std::{
    collections::HashMap,
    future::pending,
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use purser_protocol::{
    Clock, Http, LeaseUuid, Request, Response, SignRequest, Signed, Signer, SignerAccount, SignerError, TransportError,
    TxHash,
    proto::cosmos::tx::v1beta1::{TxBody, TxRaw},
};
use purser_sandbox::Ledger;
use serde_json::Value;

use super::{
    evidence::Act,
    node::{Detours, Way},
    script::{Moment, Run, Side, Step},
    world::{KEY, World},
};
use crate::{Abort, Entry, Journal, Lock, MemoryJournal, Scope, Selection, StorageError};

pub(super) struct Process {
    pub(super) id: usize,
    pub(super) world: World,
    pub(super) run: Run,
    pub(super) abort: Abort,
    pub(super) death: tokio_util::sync::CancellationToken,
    pub(super) ledgers: Mutex<Vec<Ledger>>,
    has_rival: bool,
    disk: MemoryJournal,
    detours: Mutex<Detours>,
    troubles: Mutex<Troubles>,
    steps: Mutex<HashMap<Step, usize>>,
}

/// What is wrong with the disk.
#[derive(Default)]
pub(super) struct Troubles {
    /// How many, and whether their data is kept.
    pub(super) failing_writes: (u32, bool),
    pub(super) failing_reads: u32,
}

impl Process {
    pub(super) fn new(world: &World, run: Run, has_rival: bool) -> Self {
        let id = world.evidence().processes;
        world.evidence().processes += 1;
        Self {
            id,
            world: world.clone(),
            disk: world.disk(run.machine),
            run,
            has_rival,
            abort: Abort::new(),
            death: Default::default(),
            ledgers: Mutex::default(),
            detours: Mutex::default(),
            troubles: Mutex::default(),
            steps: Mutex::default(),
        }
    }

    pub(super) fn detours(&self) -> MutexGuard<'_, Detours> {
        self.detours.lock().unwrap()
    }

    pub(super) fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.troubles.lock().unwrap()
    }

    pub(super) fn steps(&self, kind: Step) -> usize {
        self.steps.lock().unwrap().get(&kind).copied().unwrap_or_default()
    }

    pub(super) fn log(&self, line: impl std::fmt::Display) {
        self.world.log(format_args!("process {}: {line}", self.id));
    }

    pub(super) fn glance_at_ledger(&self) {
        self.ledgers.lock().unwrap().push(self.world.ledger());
    }

    /// The flow is never woken again. It is dropped where it stands, which lets go of its locks.
    pub(super) async fn die(&self) {
        self.death.cancel();
        pending().await
    }

    pub(super) async fn step<T>(&self, kind: Step, effect: impl Future<Output = T>) -> T {
        let counts = [Step::Any, kind].map(|step| {
            let nth = self.steps(step);
            self.steps.lock().unwrap().insert(step, nth + 1);
            (step, nth)
        });
        self.pass(Side::Before, counts).await;
        let outcome = effect.await;
        self.pass(Side::After, counts).await;
        outcome
    }

    async fn pass(&self, side: Side, counts: [(Step, usize); 2]) {
        if self.death.is_cancelled() {
            self.die().await;
        }
        let now = counts.map(|(step, nth)| Moment { side, step, nth });
        for (_, mishap) in self.run.mishaps.iter().filter(|(moment, _)| now.contains(moment)) {
            self.log(format_args!("{side:?} {:?} {}: {mishap:?}", counts[1].0, counts[1].1));
            mishap.befall(self).await;
        }
    }

    async fn broadcast(&self, request: Request) -> Result<Response, TransportError> {
        let call: Value = serde_json::from_slice(&request.body).unwrap();
        let hash = TxHash::of(&BASE64_STANDARD.decode(call["params"]["tx"].as_str().unwrap()).unwrap());
        self.world.evidence().broadcasts.push((self.id, hash));
        self.log(format_args!("broadcasts {hash}"));
        self.way().broadcast(request).await
    }

    fn way(&self) -> Way<'_> {
        Way { world: &self.world, detours: &self.detours }
    }
}

#[async_trait]
impl Http for Process {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let body = std::str::from_utf8(&request.body).unwrap_or_default();
        if body.contains("\"broadcast_tx_sync\"") {
            self.step(Step::Broadcast, self.broadcast(request)).await
        } else if body.contains("\"/app/simulate\"") {
            self.step(Step::Simulation, self.way().simulate(request)).await
        } else {
            let route = request.url.path().rsplit('/').next().unwrap().to_owned();
            let kind = match &*route {
                "data" => Step::Upload,
                "update" | "restart" | "restore" => Step::Command,
                _ => Step::Read,
            };
            let send = async {
                if kind == Step::Command {
                    self.log(format_args!("asks for a {route}"));
                    let lease = request.url.path().rsplit('/').nth(1).unwrap().parse().unwrap();
                    self.world.evidence().commands.push((self.id, lease));
                }
                let lease = request.url.path().rsplit('/').nth(1).and_then(|id| id.parse::<LeaseUuid>().ok());
                let mut reply = self.way().send(request).await;
                if let (Ok(reply), "logs") = (&mut reply, &*route)
                    && let Some(lease) = self.world.ledger().leases.iter().find(|found| Some(found.uuid) == lease)
                {
                    self.world.backups.add_task_lines(reply, lease, self.world.clock.now());
                }
                // What a flow reports may be what it was told here, although a rival or a sweep has changed it since.
                if route == "status" || (self.has_rival && route == "releases") {
                    self.glance_at_ledger();
                }
                reply
            };
            self.step(kind, send).await
        }
    }
}

#[async_trait]
impl Journal for Process {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        self.disk.try_lock(scope, name).await
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        let write = async {
            self.world.evidence().recorded(self.id, &entry.id);
            let (failures, is_kept) = self.troubles().failing_writes;
            if failures == 0 || is_kept {
                self.disk.write(scope, entry).await?;
                self.log(format_args!("writes {} as {}", entry.id, if entry.open { "open" } else { "closed" }));
            }
            if failures == 0 {
                return Ok(());
            }
            self.troubles().failing_writes.0 -= 1;
            self.world.struck("failing-disk");
            Err(StorageError::new("no space left on device"))
        };
        self.step(Step::JournalWrite, write).await
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        if self.troubles().failing_reads == 0 {
            return self.disk.read(scope, selection).await;
        }
        self.troubles().failing_reads -= 1;
        self.world.struck("unreadable-disk");
        Err(StorageError::new("input/output error"))
    }
}

#[async_trait]
impl Signer for Process {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        KEY.account().await
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        let signed = KEY.sign_direct(request).await?;
        let SignRequest { body_bytes, auth_info_bytes, .. } = request.clone();
        let body = TxBody::decode(&*body_bytes).unwrap();
        let act = Act::of(&body.messages);
        let raw = TxRaw { body_bytes, auth_info_bytes, signatures: vec![signed.signature.to_vec()] };
        let leases = if matches!(act, Act::EndLease(_)) { self.world.ledger().leases } else { Vec::new() };
        self.world.evidence().signed(
            self.id,
            self.run.machine,
            TxHash::of(&raw.encode_to_vec()),
            &body.memo,
            act,
            leases,
        );
        Ok(signed)
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        KEY.sign_arbitrary(data).await
    }

    async fn derive_secret(&self, purpose: &str) -> Result<Option<[u8; 32]>, SignerError> {
        KEY.derive_secret(purpose).await
    }
}
