//! Which apps are not where a handle would put a new one.

use std::{collections::BTreeSet, path::Path};

use purser_protocol::proto::billing::LeaseState;

use super::run::{Holding, runs};
use crate::{Sandbox, SandboxError, chain::billing::Of, store::Sqlite};

/// The exceptions to "containers are real" on a handle with an engine, or to "they are simulated" on one without.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// How many active leases stay simulated although this handle has an engine.
    pub simulated: usize,
    /// The sockets of the engines that hold containers or volumes of this sandbox, and that this handle lacks.
    pub out_of_reach: BTreeSet<String>,
}

impl Sandbox {
    /// The sockets of the engines that hold something of the sandbox in `dir`, as far as its store can be read.
    pub fn engines(dir: impl AsRef<Path>) -> BTreeSet<String> {
        let Ok(store) = Sqlite::open(dir.as_ref()) else { return BTreeSet::new() };
        runs(&store).filter(|(_, run)| run.held > Holding::Nothing).map(|(_, run)| run.engine).collect()
    }

    /// Where the containers are that this handle does not run.
    pub fn placement(&self) -> Result<Placement, SandboxError> {
        self.with(|world| {
            let elsewhere = runs(world.store).filter(|(_, run)| run.held > Holding::Nothing && !world.reaches(run));
            let mut placement =
                Placement { simulated: 0, out_of_reach: elsewhere.map(|(_, run)| run.engine).collect() };
            if world.options.engine.is_some() {
                let is_simulated = |uuid: &str| world.run(uuid).is_none() && !world.workload(uuid).is_torn_down();
                let state = world.state();
                placement.simulated =
                    state.leases(Of::All, LeaseState::Active).filter(|lease| is_simulated(&lease.uuid)).count();
            }
            placement
        })
    }
}
