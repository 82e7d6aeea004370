//! The machine's agents: every kind that its service has ever listed, and whether it lists it now.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{Running, identity::Identity};
use crate::{StoreError, files, keys::short_id, wire::Agent};

const POLL: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(3);
/// With these, a roster fits one message.
const MAX_KINDS: usize = 200;
const MAX_KIND_BYTES: usize = 128;

pub(super) struct Roster {
    path: PathBuf,
    agents: watch::Sender<Vec<Agent>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    kinds: Vec<String>,
}

impl Roster {
    pub(super) fn open(folder: &Path, identity: &Identity) -> Result<Self, StoreError> {
        let path = folder.join("roster.json");
        let Stored { kinds } = files::read(&path)?.unwrap_or_default();
        let agents = kinds.iter().map(|kind| mint(identity, kind)).collect();
        Ok(Self { path, agents: watch::Sender::new(agents) })
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Agent>> {
        self.agents.subscribe()
    }
}

/// Asking may have the service start each agent's program, so it is done only at boot and while a device looks.
pub(super) async fn keep_current(running: &Running) -> Infallible {
    refresh(running).await;
    loop {
        sleep(POLL).await;
        if running.state.roster.agents.receiver_count() > 0 {
            refresh(running).await;
        }
    }
}

/// A service that does not answer has no agent online.
pub(super) async fn refresh(running: &Running) {
    let listing = timeout(PATIENCE, running.service.read("/capabilities")).await;
    let listing = listing.ok().and_then(Result::ok).unwrap_or_default();
    let kinds = listing["agents"].as_array().into_iter().flatten().filter_map(|agent| agent["kind"].as_str());
    let listed: Vec<_> = kinds.filter(|kind| serde_json::json!(kind).to_string().len() <= MAX_KIND_BYTES + 2).collect();

    let Roster { path, agents } = &running.state.roster;
    agents.send_if_modified(|agents| {
        let before = agents.clone();
        for kind in &listed {
            if agents.len() < MAX_KINDS && agents.iter().all(|agent| agent.kind != *kind) {
                agents.push(mint(&running.state.identity, kind));
            }
        }
        agents.iter_mut().for_each(|agent| agent.online = listed.contains(&agent.kind.as_str()));
        if agents.len() > before.len()
            && let Err(error) = files::write(path, &Stored { kinds: agents.iter().map(|it| it.kind.clone()).collect() })
        {
            running.state.host.tell(&format!("The roster was not saved: {error}."));
        }
        *agents != before
    });
}

fn mint(identity: &Identity, kind: &str) -> Agent {
    let id = short_id(&identity.roster_key.derive(kind).0);
    Agent { id, node: identity.id, kind: kind.to_owned(), online: false }
}
