//! What the console shows of the apps. Every client is answered from the same readings, which are taken only while
//! someone looks.
//!
//! The chain lists all apps at once, so that comes first. A provider must be asked about each app, and allows few
//! requests, so its answers are added a few at a time.

mod app;
mod backups;
mod conditions;
mod list;
mod new_app;
mod pace;
mod parts;
mod reading;
mod waiting;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use purser_core::{BuildDestination, Error, Network, Purser, Survey};
use purser_operations::Failure;
use purser_protocol::{Address, LeaseUuid, text::clean};
use purser_service::Views;
use serde_json::{Value, json};

use self::{
    app::AppReadings,
    backups::Backups,
    conditions::Conditions,
    pace::Pace,
    reading::{Known, Reading},
};
use crate::runner::Runner;

const LISTING_LASTS: Duration = Duration::from_secs(5);
const BETWEEN_BACKUPS: Duration = Duration::from_secs(1);
/// How long a request waits for something that has not been read yet. It is then answered without.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct AppViews(Arc<Readings>);

struct Readings {
    runner: Arc<Runner>,
    pace: Pace,
    listing: Reading<Listing>,
    conditions: Conditions,
    /// The list's next few questions to the providers.
    round: Reading<()>,
    backups: Backups,
    /// The list's next question about an app's backups.
    backup_round: Reading<()>,
    apps: Mutex<HashMap<LeaseUuid, Arc<AppReadings>>>,
    project: Reading<Value>,
    sizes: Reading<Value>,
}

/// What the chain and the journal say.
struct Listing {
    address: Address,
    survey: Survey,
}

impl AppViews {
    pub(crate) fn new(runner: Arc<Runner>) -> Self {
        Self(Arc::new(Readings {
            runner,
            pace: Pace::default(),
            listing: Reading::new(LISTING_LASTS),
            conditions: Conditions::default(),
            round: Reading::new(Duration::ZERO),
            backups: Backups::default(),
            backup_round: Reading::new(BETWEEN_BACKUPS),
            apps: Mutex::default(),
            project: Reading::new(new_app::PROJECT_LASTS),
            sizes: Reading::new(new_app::SIZES_LAST),
        }))
    }
}

#[async_trait]
impl Views for AppViews {
    async fn read(&self, path: &str) -> Option<Value> {
        let view = match path.split('/').collect::<Vec<_>>()[..] {
            ["apps"] => View::List,
            ["apps", lease] => View::App(lease.parse().ok()?),
            ["apps", lease, "logs"] => View::Logs(lease.parse().ok()?),
            ["new"] => View::NewApp,
            ["waiting"] => return waiting::document(self.0.runner.waiting_plans.clone()).await,
            _ => return None,
        };
        let readings = &self.0;
        let purser = match readings.runner.connection.purser() {
            Ok(purser) => purser,
            Err(error) => return Some(json!({"problem": readings.describe(error)})),
        };
        let Known { value: listing, problem } = readings.listing(&purser).await;
        let mut document = match (&listing, view) {
            (_, View::NewApp) => new_app::document(readings, &purser, listing.as_deref()).await,
            (None, _) => json!({}),
            (Some(listing), View::List) => list::document(readings, &purser, &listing.survey).await,
            (Some(listing), View::App(lease)) => app::document(readings, &purser, &listing.survey, lease).await,
            (Some(listing), View::Logs(lease)) => app::logs(readings, &listing.survey, lease).await,
        };
        document["network"] = describe_network(&purser);
        document["account"] = json!(listing.map(|listing| listing.address.to_string()));
        document["accountName"] = json!(purser.acting_account());
        document["problem"] = json!(problem);
        Some(document)
    }
}

enum View {
    List,
    App(LeaseUuid),
    Logs(LeaseUuid),
    NewApp,
}

impl Readings {
    async fn listing(self: &Arc<Self>, purser: &Arc<Purser>) -> Known<Listing> {
        let (readings, purser) = (self.clone(), purser.clone());
        let read = async move {
            let survey = purser.survey(true, &[]).await.map_err(|error| readings.describe(error))?;
            let address = purser.address().await.map_err(|error| readings.describe(error))?;
            Ok(Listing { address, survey })
        };
        self.listing.get(self.changes(), PATIENCE, read).await
    }

    fn changes(&self) -> u64 {
        self.runner.changes.count()
    }

    fn describe(&self, error: Error) -> String {
        self.runner.connection.note_failure(&error);
        in_words(&error.into())
    }
}

fn in_words(failure: &Failure) -> String {
    failure.hints().iter().fold(failure.message().to_owned(), |text, hint| format!("{text}\nWhat to do: {hint}."))
}

fn describe_network(purser: &Purser) -> Value {
    let network = purser.network();
    let containers = match purser.build_settings().map(|settings| &settings.destination) {
        Some(BuildDestination::SimulatedSandbox) => Some("simulated"),
        Some(BuildDestination::SandboxEngine(_)) => Some("local"),
        Some(BuildDestination::ServedSandbox) => Some("unknown"),
        _ => None,
    };
    let kind = if network.is_mainnet {
        "mainnet"
    } else if containers.is_some() {
        "sandbox"
    } else if network.chain_id == Network::testnet().chain_id {
        "testnet"
    } else {
        "other"
    };
    json!({"kind": kind, "chainId": clean(&network.chain_id), "containers": containers})
}
