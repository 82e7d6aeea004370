//! What a simulation is to do, as plain data.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use purser_protocol::{Coin, MetaHash, manifest::Service};
use purser_sandbox::{Fault, MFX, PWR};
use serde_json::json;

use super::mishap::Mishap;
use crate::{
    OperationId, Recovery,
    plan::services_of,
    spec::{AppName, AppSpec},
};

#[derive(Clone, Debug)]
pub(super) struct Script {
    pub(super) setting: Setting,
    /// The runs of one round are at work together, and the next round starts when all have ended.
    pub(super) rounds: Vec<Vec<Run>>,
}

impl Script {
    pub(super) fn one_by_one(setting: Setting, runs: impl IntoIterator<Item = Run>) -> Self {
        Self { setting, rounds: runs.into_iter().map(|run| vec![run]).collect() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub(super) seed: u64,
    /// With zero, each transaction gets a block at once.
    pub(super) block_time: Duration,
    pub(super) latency: Duration,
    pub(super) start_time: Duration,
    /// How many seconds the clients' time of day is ahead.
    pub(super) clock_error: i64,
    /// Faults that last through every round.
    pub(super) conditions: Vec<Fault>,
    /// Whether the clients ask registries about images.
    pub(super) checks_images: bool,
}

impl Default for Setting {
    fn default() -> Self {
        Self {
            seed: 0,
            block_time: Duration::from_millis(500),
            latency: Duration::from_millis(100),
            start_time: Duration::ZERO,
            clock_error: 0,
            conditions: Vec::new(),
            checks_images: false,
        }
    }
}

/// One command, from the start of its process to the end.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub(super) flow: Flow,
    /// Each machine has its own journal, and all have the same key.
    pub(super) machine: usize,
    pub(super) delay: Duration,
    /// How many questions get a yes before the user tires of them.
    pub(super) yeses: usize,
    /// Whether a yes is also given to the risk `data-loss`.
    pub(super) accepts_loss: bool,
    pub(super) recovery: Option<Recovery>,
    pub(super) mishaps: Vec<(Moment, Mishap)>,
}

impl From<Flow> for Run {
    fn from(flow: Flow) -> Self {
        Self {
            flow,
            machine: 0,
            delay: Duration::ZERO,
            yeses: 5,
            accepts_loss: true,
            recovery: None,
            mishaps: Vec::new(),
        }
    }
}

impl Run {
    pub(super) fn meeting(mut self, moment: Moment, mishap: impl Into<Mishap>) -> Self {
        self.mishaps.push((moment, mishap.into()));
        self
    }

    pub(super) fn recovering(self, choice: Recovery) -> Self {
        Self { recovery: Some(choice), ..self }
    }

    pub(super) fn refusing_loss(self) -> Self {
        Self { accepts_loss: false, ..self }
    }

    pub(super) fn on_machine(self, machine: usize) -> Self {
        Self { machine, ..self }
    }

    pub(super) fn after_seconds(self, seconds: u64) -> Self {
        Self { delay: Duration::from_secs(seconds), ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Flow {
    Up(App),
    /// This many upwr.
    Fund(u64),
    /// One pass of a watcher whose policy calls for a purchase.
    TopUp,
    /// Ends the app by its name.
    Down(App),
    /// These act on the app's latest lease.
    Restart(App),
    Rollback(App),
    Restore(App),
    SetDomain(App),
    ClearDomain(App),
    Close(App),
    /// To a new lease, with no change.
    Move(App),
    /// A running app, to its first snapshot.
    GoBack(App),
    /// A closed app, from its last snapshot.
    RestoreBackup(App),
    Resume,
    Abandon(OperationId),
}

impl Flow {
    pub(super) fn app(&self) -> Option<App> {
        match *self {
            Self::Up(app) | Self::SetDomain(app) | Self::ClearDomain(app) | Self::Close(app) => Some(app),
            Self::Restart(app) | Self::Rollback(app) | Self::Restore(app) | Self::Down(app) => Some(app),
            Self::Move(app) | Self::GoBack(app) | Self::RestoreBackup(app) => Some(app),
            Self::Fund(_) | Self::TopUp | Self::Resume | Self::Abandon(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct App {
    pub(super) number: usize,
    /// Whether it is deployed by its spec alone, which may be done again beside a running copy.
    pub(super) is_unnamed: bool,
    /// Whether it has two services, of which the first gets any domain.
    pub(super) is_stack: bool,
    pub(super) has_domain: bool,
    pub(super) buys_credit: bool,
    /// Whether its image declares a `VOLUME`. Its spec names none.
    pub(super) has_volume: bool,
    /// Whether the second service of a stack has no `VOLUME`, although the first has.
    pub(super) has_stateless_worker: bool,
    pub(super) has_backup: bool,
    pub(super) version: Version,
    pub(super) size: Size,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Version {
    #[default]
    First,
    Second,
    /// Its image cannot be pulled.
    Mistyped,
    /// Its container exits.
    Crashing,
}

impl Version {
    pub(super) const ALL: [Self; 4] = [Self::First, Self::Second, Self::Mistyped, Self::Crashing];

    pub(super) fn works(self) -> bool {
        matches!(self, Self::First | Self::Second)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Size {
    #[default]
    Nano,
    Small,
    Large,
    /// On the provider that takes idempotency keys and retains data.
    Vault,
}

impl App {
    pub(super) const SIZE: &str = "docker-nano";
    /// The repository of the images that declare a `VOLUME`.
    pub(super) const DATABASE: &str = "ghcr.io/example/database";
    pub(super) const PLAIN: Self = Self {
        number: 0,
        is_unnamed: false,
        is_stack: false,
        has_domain: false,
        buys_credit: false,
        has_volume: false,
        has_stateless_worker: false,
        has_backup: false,
        version: Version::First,
        size: Size::Nano,
    };
    pub(super) const WITH_DOMAIN: Self = Self { has_domain: true, ..Self::PLAIN };
    pub(super) const WITH_CREDIT: Self = Self { buys_credit: true, ..Self::PLAIN };
    pub(super) const WITH_BOTH: Self = Self { has_domain: true, ..Self::WITH_CREDIT };

    pub(super) fn name(self) -> Option<AppName> {
        (!self.is_unnamed).then(|| format!("app{}", self.number).parse().unwrap())
    }

    pub(super) fn domain(self) -> String {
        format!("app{}.example.com", self.number)
    }

    pub(super) fn credit(self) -> Option<Coin> {
        self.buys_credit.then(|| Coin::new(2_000_000u64, if self.size == Size::Vault { MFX } else { PWR }))
    }

    /// The names of its lease's items.
    pub(super) fn services(self) -> &'static [Option<&'static str>] {
        if self.is_stack { &[Some("web"), Some("worker")] } else { &[None] }
    }

    pub(super) fn image(self) -> String {
        let tag = match self.version {
            Version::First => self.number.to_string(),
            Version::Mistyped => "absent".to_owned(),
            Version::Second | Version::Crashing => "next".to_owned(),
        };
        format!("{}:{tag}", if self.has_volume { Self::DATABASE } else { "ghcr.io/example/app" })
    }

    pub(super) fn spec(self) -> AppSpec {
        let mut first = json!({"image": self.image()});
        let worker =
            json!({"image": Self { has_volume: self.has_volume && !self.has_stateless_worker, ..self }.image()});
        if self.version == Version::Crashing {
            first["command"] = json!(["false"]);
            if self.has_backup {
                first["working_dir"] = "/crash".into();
            }
        }
        let mut spec = if self.is_stack {
            first["ports"] = json!({"80/tcp": {}});
            json!({"services": {"web": first, "worker": worker}})
        } else {
            first["port"] = 80.into();
            first
        };
        spec["size"] = json!(match self.size {
            Size::Nano => Self::SIZE,
            Size::Small => "docker-small",
            Size::Large => "docker-large",
            Size::Vault => "vault-small",
        });
        if self.has_backup {
            spec["backup"] = json!({"repository": "rest:https://backups.example.com"});
        }
        if self.has_domain {
            spec["customDomain"] = self.domain().into();
            if let Some(service) = self.services()[0] {
                spec["serviceName"] = service.into();
            }
        }
        AppSpec::from_value(spec).unwrap()
    }

    pub(super) fn manifest(self) -> Vec<u8> {
        self.spec().manifest_json(self.name().as_ref()).into_bytes()
    }

    pub(super) fn meta_hash(self) -> MetaHash {
        thread_local! {
            /// The audit asks for each many times.
            static HASHES: RefCell<HashMap<App, MetaHash>> = RefCell::default();
        }
        HASHES.with_borrow_mut(|hashes| *hashes.entry(self).or_insert_with(|| MetaHash::of(&self.manifest())))
    }

    /// Every version of it, with a volume and without.
    pub(super) fn variants(self) -> impl Iterator<Item = Self> {
        Version::ALL
            .into_iter()
            .flat_map(move |version| [false, true].map(|has_volume| Self { version, has_volume, ..self }))
    }

    /// Whether a manifest starts this version, whatever it records of the image and however a provider rewrote it.
    pub(super) fn is_started_by(self, manifest: Option<&[u8]>) -> bool {
        let services = manifest.and_then(services_of).unwrap_or_default();
        let first = services.iter().find(|found| found.name == self.services()[0].unwrap_or(Service::SINGLE_NAME));
        first.is_some_and(|first| {
            first.image.split('@').next() == Some(&self.image())
                && first.command.is_empty() != (self.version == Version::Crashing)
        })
    }
}

/// A point in a process's life: one side of its `nth` step of a kind, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Moment {
    pub(super) side: Side,
    pub(super) step: Step,
    pub(super) nth: usize,
}

impl Moment {
    /// Before the process has done anything.
    pub(super) const START: Self = Step::Any.before(0);
}

/// Whether a step has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    After,
}

/// Something that a process does to the world outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Every step is also one of these.
    Any,
    JournalWrite,
    Approval,
    Simulation,
    Broadcast,
    Upload,
    /// An update, a restart or a restore.
    Command,
    /// Any other request.
    Read,
}

impl Step {
    pub(super) const EACH: [Self; 7] = [
        Self::JournalWrite,
        Self::Approval,
        Self::Simulation,
        Self::Broadcast,
        Self::Upload,
        Self::Command,
        Self::Read,
    ];

    pub(super) const fn before(self, nth: usize) -> Moment {
        Moment { side: Side::Before, step: self, nth }
    }

    pub(super) const fn after(self, nth: usize) -> Moment {
        Moment { side: Side::After, step: self, nth }
    }
}
