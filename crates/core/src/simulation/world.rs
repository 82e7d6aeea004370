//! The sandbox, the machines that use it, and the playing of a script.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::join_all;
use jiff::SignedDuration;
use purser_protocol::{Clock, KeySigner, Mnemonic};
use purser_sandbox::{
    LeaseRecord, Ledger, NewImage, Options, Sandbox, StartFailure, TxRecord, VirtualClock, built_in_sizes,
};
use tokio::time::sleep;

use super::{
    audit::{self, Violation},
    backups::Backups,
    evidence::{Ending, Evidence, Report},
    host::Host,
    process::Process,
    script::{App, Flow, Run, Script, Setting, Step},
};
use crate::{BuildDestination, BuildSettings, HistoryEntry, MemoryJournal, Network, Purser, Recovery};

/// The key of every sandbox that is in memory.
pub(super) static KEY: LazyLock<KeySigner> =
    LazyLock::new(|| KeySigner::from_mnemonic(&Mnemonic::from_entropy(&[0; 32]), "manifest").unwrap());

/// No command may take longer than this, whatever befalls it.
const LONGEST_RUN: Duration = Duration::from_secs(3600);
/// Longer than any transaction can be on its way.
const QUIET: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct World(Arc<Parts>);

pub(super) struct Parts {
    pub(super) setting: Setting,
    pub(super) sandbox: Sandbox,
    pub(super) clock: VirtualClock,
    pub(super) backups: Backups,
    disks: Mutex<BTreeMap<usize, MemoryJournal>>,
    evidence: Mutex<Evidence>,
}

impl Deref for World {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

/// A script that has been played to its end, and judged.
pub(super) struct Played {
    pub(super) violations: Vec<Violation>,
    /// The names of the faults, mishaps and recoveries that had an effect.
    pub(super) struck: BTreeSet<&'static str>,
    pub(super) ledger: Ledger,
    /// How each of the script's runs ended.
    pub(super) endings: Vec<Ending>,
    pub(super) steps_before_recovery: HashMap<Step, usize>,
    pub(super) trace: String,
}

impl Played {
    /// The transactions of ours that cost a fee.
    pub(super) fn paid(&self) -> impl Iterator<Item = &TxRecord> {
        self.ledger.transactions.iter().filter(|tx| tx.fee_paid && !tx.from_other_client)
    }

    pub(super) fn leases_created(&self) -> usize {
        self.paid().map(|tx| tx.leases_created.len()).sum()
    }

    pub(super) fn purchases(&self) -> usize {
        self.paid().map(|tx| tx.credit_bought.len()).sum()
    }

    #[track_caller]
    pub(super) fn assert_sound(&self, what: impl fmt::Display) {
        let violations: Vec<_> = self.violations.iter().map(ToString::to_string).collect();
        assert!(violations.is_empty(), "{}\n\n{}\n\n{what}", self.trace, violations.join("\n"));
    }
}

pub(super) fn play(script: &Script) -> Played {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::new(script.setting.clone());
        let mut endings = Vec::new();
        for round in &script.rounds {
            endings.extend(world.round(round).await);
        }
        Played { endings, ..world.finish().await }
    })
}

impl World {
    pub(super) fn new(setting: Setting) -> Self {
        let clock = VirtualClock::new(setting.seed);
        let options =
            Options::default().block_time(setting.block_time).latency(setting.latency).start_time(setting.start_time);
        let sandbox = Sandbox::in_memory(Arc::new(clock.clone()), options);
        for app in (0..2).flat_map(|number| App { number, ..App::PLAIN }.variants()).filter(|app| app.version.works()) {
            let image = if app.has_volume { NewImage::default().volume("/data") } else { NewImage::default() };
            sandbox.publish_image(&app.image(), image).unwrap();
        }
        // The sandbox does not see through a launcher to its program. One that is held enters no folder.
        sandbox.fail_starts("enter '/crash'", Some(StartFailure::Exit)).unwrap();
        let world = Self(Arc::new(Parts {
            setting,
            sandbox,
            clock,
            backups: Backups::default(),
            disks: Mutex::default(),
            evidence: Mutex::default(),
        }));
        world.log(format_args!("{:?}", world.setting));
        world
    }

    /// Runs these together. The faults that they meet end with the round.
    pub(super) async fn round(&self, runs: &[Run]) -> Vec<Ending> {
        self.setting.conditions.iter().for_each(|&fault| self.sandbox.inject(fault));
        let endings = join_all(runs.iter().map(|run| self.launch(run.clone(), runs.len() > 1))).await;
        self.sandbox.clear_faults();
        endings
    }

    pub(super) async fn run(&self, run: impl Into<Run>) -> Ending {
        self.round(&[run.into()]).await.remove(0)
    }

    async fn launch(&self, run: Run, has_rival: bool) -> Ending {
        sleep(run.delay).await;
        let process = Arc::new(Process::new(self, run, has_rival));
        let Run { flow, machine, .. } = &process.run;
        process.log(format_args!("starts on machine {machine}: {flow:?}"));
        process.glance_at_ledger();
        let (host, started_at) = (Host::new(process.clone()), self.clock.elapsed());
        let ending = tokio::select! {
            biased;
            () = process.death.cancelled() => Ending::Crashed,
            ending = Box::pin(host.command()) => ending.unwrap_or_else(Ending::Failed),
            () = sleep(LONGEST_RUN) => panic!("{}\nprocess {} never ends", self.evidence().trace.join("\n"), process.id),
        };
        process.glance_at_ledger();
        process.log(format_args!("ends: {}", summarise(&ending)));
        let ledgers = std::mem::take(&mut *process.ledgers.lock().unwrap());
        self.evidence().reports.push(Report {
            process: process.id,
            machine: *machine,
            started_at,
            ended_at: self.clock.elapsed(),
            flow: flow.clone(),
            ending: ending.clone(),
            ledgers,
        });
        ending
    }

    /// With every fault gone, each machine resumes what it has open. Then the ledger is audited.
    pub(super) async fn finish(&self) -> Played {
        self.log("all faults end");
        self.sandbox.hold_mempool(false).unwrap();
        let machines: Vec<_> = self.disks.lock().unwrap().keys().copied().collect();
        let mut histories = BTreeMap::new();
        for &machine in &machines {
            // A resume offers one recovery, and a lease can need two: one for its domain, and one if it runs nothing.
            // A provider that was down takes up its work again only at its next sweep.
            for delay in [0, 0, 300] {
                if self.history(machine).await.iter().any(|entry| entry.outcome.is_none()) {
                    let resume = Run::from(Flow::Resume).on_machine(machine).recovering(Recovery::SalvageWithoutDomain);
                    self.launch(resume.after_seconds(delay), false).await;
                }
            }
        }
        for machine in machines {
            histories.insert(machine, self.history(machine).await);
        }
        sleep(QUIET).await;
        let ledger = self.ledger();
        for tx in &ledger.transactions {
            self.log(format_args!("ledger: {} `{}`, sequence {}: {:?}", tx.hash, tx.memo, tx.sequence, tx.status));
        }
        for lease in &ledger.leases {
            self.log(format_args!("ledger: lease {} is {}", lease.uuid, lease.state));
        }
        let evidence = self.evidence();
        let notes = || histories.values().flatten().filter_map(|entry| entry.note.as_ref());
        let call_offs = [("called-off", "Its new lease"), ("both-kept", "still open and billed")];
        let call_offs = call_offs.into_iter().filter(|(_, words)| notes().any(|note| note.contains(words)));
        let faults = self.sandbox.faults_struck().into_iter().map(|fault| fault.name());
        Played {
            violations: audit::violations(&evidence, &ledger, &histories),
            struck: faults.chain(evidence.struck.iter().copied()).chain(call_offs.map(|(name, _)| name)).collect(),
            ledger,
            endings: Vec::new(),
            steps_before_recovery: evidence.steps_before_recovery.clone(),
            trace: evidence.trace.join("\n"),
        }
    }

    pub(super) fn client(&self, process: &Arc<Process>) -> Purser {
        let clock = self.clock.skewed(SignedDuration::from_secs(self.setting.clock_error));
        let purser = Purser::new(self.network(), process.clone(), Arc::new(clock), process.clone())
            .with_signer(process.clone())
            .with_fred_compatibility(self.sandbox.fred_compatibility());
        let destination = BuildDestination::SimulatedSandbox;
        let builds = BuildSettings {
            destination,
            repository: None,
            builder: None,
            key_file: None,
            searched_layers: Default::default(),
        };
        let has_backup = process.run.flow.app().is_some_and(|app| app.has_backup);
        let purser =
            if has_backup { purser.with_build_settings(builds) } else { purser }.with_repositories(process.clone());
        if self.setting.checks_images { purser.with_image_check() } else { purser }
    }

    /// A client on a machine, which meets no mishap and whose doings are no evidence.
    pub(super) fn unwatched_client(&self, machine: usize) -> Purser {
        let (http, clock) = (Arc::new(self.sandbox.clone()), Arc::new(self.clock.clone()));
        Purser::new(self.network(), http, clock, Arc::new(self.disk(machine))).with_signer(Arc::new(KEY.clone()))
    }

    /// A chain with another id, which is soon taller than ours.
    pub(super) fn other_chain(&self) -> Sandbox {
        let options = Options::default().block_time(Duration::from_millis(10)).latency(self.setting.latency);
        Sandbox::in_memory(Arc::new(self.clock.clone()), options)
    }

    fn network(&self) -> Network {
        let Network { gas_prices, denoms, .. } = Network::mainnet();
        let network = Network { gas_prices, denoms, ..Network::new(self.sandbox.chain_id(), self.sandbox.rpc_url()) };
        built_in_sizes().fold(network, |network, (size, has_disk)| network.with_disk(size, has_disk))
    }

    pub(super) async fn history(&self, machine: usize) -> Vec<HistoryEntry> {
        self.unwatched_client(machine).history().await.unwrap()
    }

    pub(super) fn disk(&self, machine: usize) -> MemoryJournal {
        self.disks.lock().unwrap().entry(machine).or_default().clone()
    }

    pub(super) fn ledger(&self) -> Ledger {
        self.sandbox.ledger().unwrap()
    }

    /// Oldest first.
    pub(super) fn leases_of(&self, app: App) -> Vec<LeaseRecord> {
        let ledger = self.ledger();
        self.evidence().leases_of(app, &ledger).into_iter().cloned().collect()
    }

    pub(super) fn evidence(&self) -> MutexGuard<'_, Evidence> {
        self.evidence.lock().unwrap()
    }

    /// Notes that a mishap had an effect, and says whether that is new.
    pub(super) fn struck(&self, name: &'static str) -> bool {
        self.evidence().struck.insert(name)
    }

    pub(super) fn log(&self, line: impl fmt::Display) {
        let line = format!("{:>9.3} s  {line}", self.clock.elapsed().as_secs_f64());
        self.evidence().trace.push(line);
    }
}

fn summarise(ending: &Ending) -> String {
    match ending {
        Ending::Failed(error) => serde_json::json!(error).to_string(),
        Ending::Resumed(resumed) => serde_json::json!(resumed).to_string(),
        Ending::Watched(report) => serde_json::json!(report.news).to_string(),
        other => format!("{other:?}"),
    }
}
