//! What a provider remembers about a lease whose containers are real.
//!
//! A lease is real if the handle that took its manifest had an engine, and it stays so. The state machine never
//! waits for that engine: it records a [`Launch`], and any handle that has the same engine carries it out.

use purser_protocol::proto::billing::Lease;
use serde::{Deserialize, Serialize};

use super::{
    Fred,
    workload::{Failure, ManifestId, Workload},
};
use crate::{
    store::{Span, Store},
    world::World,
};

const PREFIX: &str = "run/";
/// The only address at which ports are published.
pub(super) const LOOPBACK: &str = "127.0.0.1";

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    /// The engine's socket.
    pub(super) engine: String,
    /// The lease after which its volumes are named: itself, unless it was restored.
    pub(super) data: String,
    /// The number of the latest launch.
    pub(super) launches: u32,
    pub(super) launch: Option<Launch>,
    /// Those of the last launch that worked. The next one asks for the same host ports.
    pub(super) containers: Vec<Container>,
    /// The most that the engine may hold for it.
    pub(super) held: Holding,
    /// The lease that it is being restored from, which gets its volumes back if that fails.
    pub(super) source: Option<(String, Workload)>,
    /// Whether its network is its alone, as on Fred v0.14. Otherwise it shares its tenant's.
    #[serde(default)]
    pub(super) has_own_network: bool,
}

/// An order to replace a lease's containers.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) manifest: ManifestId,
    /// The failure of the release that this launch rolls back.
    pub(super) undoes: Option<Failure>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Container {
    pub(super) service: String,
    pub(super) index: u64,
    pub(super) id: String,
    /// Keys such as `80/tcp`, each with its port on 127.0.0.1.
    pub(super) ports: Vec<(String, u16)>,
}

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Holding {
    Nothing,
    Volumes,
    Containers,
}

impl Run {
    fn new(fred: Fred, engine: String, data: String) -> Self {
        Self {
            engine,
            data,
            launches: 0,
            launch: None,
            containers: Vec::new(),
            held: Holding::Nothing,
            source: None,
            has_own_network: fred == Fred::Second,
        }
    }

    pub(super) fn order(&mut self, launch: Launch) {
        (self.launches, self.launch, self.held) = (self.launches + 1, Some(launch), Holding::Containers);
    }
}

/// Every real lease.
pub(super) fn runs(store: &dyn Store) -> impl Iterator<Item = (String, Run)> {
    let entries = store.scan(Span::prefix(PREFIX));
    entries.filter_map(move |(key, bytes)| Some((key[PREFIX.len()..].to_owned(), store.parse(&key, &bytes)?)))
}

impl World<'_> {
    pub(super) fn run(&self, lease: &str) -> Option<Run> {
        self.store.load(&format!("{PREFIX}{lease}"))
    }

    pub(super) fn save_run(&mut self, lease: &str, run: &Run) {
        self.store.save(&format!("{PREFIX}{lease}"), run);
    }

    pub(super) fn forget_run(&mut self, lease: &str) {
        self.store.set(&format!("{PREFIX}{lease}"), None);
    }

    /// Whether this handle has the engine that a lease's containers are in.
    pub(super) fn reaches(&self, run: &Run) -> bool {
        self.options.engine.as_ref() == Some(&run.engine)
    }

    pub(super) fn is_out_of_reach(&self, lease: &str) -> bool {
        self.run(lease).is_some_and(|run| !self.reaches(&run))
    }

    /// Makes a new lease real, if this handle has an engine.
    pub(super) fn place(&mut self, lease: &Lease) {
        if let Some(engine) = self.options.engine.clone() {
            self.save_run(&lease.uuid, &Run::new(self.fred_of(lease), engine, lease.uuid.clone()));
        }
    }

    /// Gives a retained lease's volumes, if they are real, to the lease that restores it.
    pub(super) fn hand_over(&mut self, from: &str, to: &Lease) {
        let Some(old) = self.run(from) else { return };
        let source = Some((from.to_owned(), self.workload(from)));
        self.save_run(
            &to.uuid,
            &Run { held: Holding::Volumes, source, ..Run::new(self.fred_of(to), old.engine, old.data) },
        );
        self.forget_run(from);
    }

    /// Calls off the launch of a lease that has ended. If it never ran, the volumes that it was given go back.
    pub(super) fn end_run(&mut self, lease: &Lease, workload: &Workload) {
        let Some(mut run) = self.run(&lease.uuid) else { return };
        if let Some((from, retained)) = run.source.take().filter(|_| workload.releases.is_empty()) {
            let data = std::mem::replace(&mut run.data, lease.uuid.clone());
            let returned = Run::new(self.fred_of(lease), run.engine.clone(), data);
            self.save_run(&from, &Run { held: Holding::Volumes, ..returned });
            self.save_workload(&from, &retained);
        }
        run.launch = None;
        self.save_run(&lease.uuid, &run);
    }
}
