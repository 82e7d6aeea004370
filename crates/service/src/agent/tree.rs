//! Ending everything that an agent started.
//!
//! Agents give their commands process groups and sessions of their own, and an orphan forgets its parent. What a process
//! does keep is its environment, so each agent gets a marked one. The mark names the store, which is how a restarted
//! service finds what a killed one left behind without trusting a remembered pid.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::{process::Child, sync::Mutex, time};
use uuid::Uuid;

use crate::platform::{end_process, group_of};

pub(super) const MARK_VARIABLE: &str = "PURSER_AGENT_PROCESS";
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// A process that outlasts this is stuck in the kernel, or belongs to another user.
const PATIENCE: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(25);

/// Ends the processes of every agent that was started for the store `owner`.
pub(crate) async fn sweep(owner: &str) {
    Tree::new(None, format!("{owner}/")).signal_until_gone(None).await;
}

pub(super) struct Tree {
    group: Option<Pid>,
    mark: String,
    /// Members by pid and start time, remembered because one that has no mark is untraceable once its parent dies.
    known: HashSet<(Pid, u64)>,
}

impl Tree {
    pub(super) fn new_mark(owner: &str) -> String {
        format!("{owner}/{}", Uuid::new_v4().simple())
    }

    pub(super) fn new(leader: Option<u32>, mark: String) -> Self {
        Self { group: leader.map(Pid::from_u32), mark, known: HashSet::new() }
    }

    pub(super) async fn end(&mut self, leader: &mut Child) {
        self.signal_until_gone(Some(leader)).await;
        let _ = leader.try_wait();
    }

    async fn signal_until_gone(&mut self, mut leader: Option<&mut Child>) {
        let (began, mut warned) = (Instant::now(), HashSet::new());
        while began.elapsed() < PATIENCE {
            let members = self.members(&scan().await);
            if members.is_empty() {
                return;
            }
            let late = began.elapsed() > GRACE;
            for pid in members.into_iter().filter(|&pid| warned.insert(pid) || late) {
                end_process(pid, late);
            }
            match leader.take() {
                Some(leader) => drop(time::timeout(GRACE, leader.wait()).await),
                None => time::sleep(POLL).await,
            }
        }
    }

    fn members(&mut self, table: &[Entry]) -> Vec<Pid> {
        let mut children = HashMap::<_, Vec<_>>::new();
        table.iter().for_each(|entry| children.entry(entry.parent).or_default().push(entry));
        let mut queue: Vec<_> = table.iter().filter(|entry| self.claims(entry)).collect();
        let mut members = HashSet::new();
        while let Some(entry) = queue.pop() {
            if members.insert(entry.pid) {
                self.known.insert((entry.pid, entry.started));
                queue.extend(children.get(&Some(entry.pid)).into_iter().flatten());
            }
        }
        members.into_iter().collect()
    }

    fn claims(&self, entry: &Entry) -> bool {
        entry.mark.as_ref().is_some_and(|mark| mark.starts_with(&self.mark))
            || (self.group.is_some() && entry.group == self.group)
            || self.known.contains(&(entry.pid, entry.started))
    }
}

struct Entry {
    pid: Pid,
    started: u64,
    parent: Option<Pid>,
    group: Option<Pid>,
    mark: Option<String>,
}

/// The live processes, as of some moment after the call. Callers that wait together share one scan.
async fn scan() -> Arc<[Entry]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Entry]>)>> = Mutex::const_new(None);
    let asked = Instant::now();
    let mut latest = LATEST.lock().await;
    if let Some((_, table)) = latest.as_ref().filter(|(began, _)| *began >= asked) {
        return table.clone();
    }
    let began = Instant::now();
    let table = tokio::task::spawn_blocking(read_table).await.unwrap_or_default();
    *latest = Some((began, table.clone()));
    table
}

fn read_table() -> Arc<[Entry]> {
    let Ok(mut system) = System::new() else { return Arc::default() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);

    // A service that was restarted from an agent's shell carries that agent's mark.
    let own = Pid::from_u32(std::process::id());
    let ancestry: Vec<_> = std::iter::successors(Some(own), |&pid| system.process(pid)?.parent()).take(256).collect();
    let entry = |process: &sysinfo::Process| Entry {
        pid: process.pid(),
        started: process.start_time(),
        parent: process.parent(),
        group: group_of(process.pid()),
        mark: process
            .environ()
            .iter()
            .find_map(|variable| Some(variable.to_str()?.strip_prefix(MARK_VARIABLE)?.strip_prefix('=')?.to_owned())),
    };
    let processes = system.processes().values().filter(|process| !ancestry.contains(&process.pid()));
    processes.filter(|process| process.status() != ProcessStatus::Zombie).map(entry).collect()
}
