//! A computer as a device: it pairs with machines, stays connected to them, and offers their routes to local programs.

mod cards;
mod connection;
mod events;
mod machine;
mod pairing;
mod port;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tokio_util::task::AbortOnDropHandle;

use self::{cards::ShownCards, pairing::Pairing};
pub use self::{
    events::Events,
    machine::{Machine, Presence, Response},
};
use crate::{Dialler, MachineId, PairLink, Problem, StoreError, files, lock};

/// Hears when a machine is reached or lost. What it is told may hold text from that machine.
pub type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// The machines that this computer is paired with. Dropping it disconnects them.
pub struct Device {
    folder: PathBuf,
    dialler: Dialler,
    listener: Listener,
    cards: Arc<ShownCards>,
    /// The most recently paired first.
    machines: Mutex<Vec<(Machine, AbortOnDropHandle<()>)>>,
}

impl Device {
    /// Begins to connect to each machine that `folder` has a pairing for. It needs a runtime.
    pub fn open(folder: &Path, dialler: Dialler, listener: Listener) -> Result<Self, StoreError> {
        files::make_folder(folder)?;
        let mut pairings: Vec<Pairing> =
            files::read_all(folder, |error| listener(&format!("A machine is left out: {error}.")))?;
        pairings.sort_by_key(|pairing| pairing.paired_at);
        let device =
            Self { folder: folder.to_owned(), dialler, listener, cards: Arc::default(), machines: Mutex::default() };
        for pairing in pairings {
            device.keep_connected(pairing);
        }
        Ok(device)
    }

    /// Pairs with a machine under the name `name`, in place of any earlier pairing with it.
    pub async fn pair(&self, link: &PairLink, name: &str) -> Result<Machine, Problem> {
        // The relay knows a machine's id, and could put it in a link of its own.
        let earlier = files::read::<Pairing>(&self.path_of(link.machine)).ok().flatten();
        if earlier.is_some_and(|earlier| earlier.keys.machine_key != link.machine_key) {
            let message = "this link names a machine that is already paired, with another key, so it is not genuine";
            return Err(Problem::new("LINK_FORGED", message));
        }
        let pairing = Pairing::make(link, name, &self.dialler).await?;
        files::write(&self.path_of(link.machine), &pairing)
            .map_err(|error| Problem::new("STORAGE_FAILED", error.to_string()))?;
        Ok(self.keep_connected(pairing))
    }

    /// Its machines, the most recently paired first.
    pub fn machines(&self) -> Vec<Machine> {
        lock(&self.machines).iter().map(|(machine, _)| machine.clone()).collect()
    }

    fn forget(&self, id: MachineId) -> Result<(), StoreError> {
        files::remove(&self.path_of(id))?;
        lock(&self.machines).retain(|(machine, _)| machine.id() != id);
        Ok(())
    }

    fn keep_connected(&self, pairing: Pairing) -> Machine {
        let machine = Machine::new(&pairing);
        let path = self.path_of(machine.id());
        let task = tokio::spawn(machine.clone().keep(pairing, path, self.dialler.clone(), self.listener.clone()));
        let mut machines = lock(&self.machines);
        machines.retain(|(other, _)| other.id() != machine.id());
        machines.insert(0, (machine.clone(), AbortOnDropHandle::new(task)));
        machine
    }

    fn path_of(&self, id: MachineId) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}
