//! The adapter: it keeps a machine on a relay, and lets paired devices use an Agent Service over its HTTP contract.
//!
//! `uplink` holds the socket, and gives each device a `channel`. A request passes from there to `exchange`, which
//! checks it against `routes` and `policy`, makes it act `once`, and sends it to the `service`.

mod channel;
pub mod devices;
mod exchange;
mod identity;
mod management;
mod notices;
mod once;
mod pairing;
mod policy;
mod push;
mod roster;
mod routes;
mod service;
mod sessions;
mod uplink;

use std::{convert::Infallible, fs::File, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use url::Url;

use self::{
    devices::Devices, identity::Identity, once::Outcomes, pairing::Links, push::Subscriptions, roster::Roster,
    sessions::BegunSessions,
};
pub use self::{
    notices::{Notice, Reason},
    service::Service,
};
use crate::{ConsoleUrl, Dialler, PairLink, Problem, RelayUrl, Scope, StoreError, files};

/// The longest that a link works.
pub const LINK_LIFETIME: Duration = Duration::from_secs(600);

/// What the program around the adapter does for it.
#[async_trait]
pub trait Host: Send + Sync {
    /// Signs with a key that agents cannot read. The same statement must always give the same signature.
    ///
    /// The adapter's files are open to agents, so a stored `approve` device counts only with this signature.
    async fn sign(&self, statement: &str) -> Result<Vec<u8>, String>;

    /// Posts an empty body to an address that a device chose, and gives the status.
    async fn push(&self, endpoint: Url, headers: Vec<(&'static str, String)>) -> Result<u16, String>;

    /// A session needs a person, or its turn has ended. Called only with [`Options::wants_notices`].
    async fn notify(&self, notice: &Notice);

    /// Something for the person at the machine to know. It may hold text from a device.
    fn tell(&self, news: &str);
}

/// How an adapter is set up.
#[non_exhaustive]
pub struct Options {
    /// Where its keys and devices are kept. One adapter at a time can use it.
    pub folder: PathBuf,
    /// The relay to stay on.
    pub relay: RelayUrl,
    /// The relay's registration token.
    pub relay_token: Option<SecretString>,
    /// How to reach the relay.
    pub dialler: Dialler,
    /// What links open.
    pub console: Option<ConsoleUrl>,
    /// What devices call this machine.
    pub name: String,
    /// The service's approval key. It is added to a device's approval here, and never travels.
    pub approval_key: Option<SecretString>,
    /// Whether a device may begin a turn with `allow_all`.
    pub allow_all: bool,
    /// How long a link works, up to [`LINK_LIFETIME`].
    pub link_lifetime: Duration,
    /// Whether [`Host::notify`] does anything.
    pub wants_notices: bool,
    /// How often to ask whether devices would still be sent to the relay that this machine is on.
    pub place_check_every: Duration,
}

impl Options {
    /// No token, console or approval key.
    pub fn new(folder: PathBuf, relay: RelayUrl, dialler: Dialler, name: String) -> Self {
        Self {
            folder,
            relay,
            relay_token: None,
            dialler,
            console: None,
            name,
            approval_key: None,
            allow_all: false,
            link_lifetime: LINK_LIFETIME,
            wants_notices: false,
            place_check_every: Duration::from_secs(15),
        }
    }
}

/// One machine's adapter. Clones are the same adapter.
#[derive(Clone)]
pub struct Adapter(Arc<State>);

struct State {
    options: Options,
    host: Box<dyn Host>,
    identity: Identity,
    devices: Devices,
    links: Links,
    subscriptions: Subscriptions,
    roster: Roster,
    outcomes: Outcomes,
    sessions: BegunSessions,
    _lock: File,
}

/// An adapter that has its service.
#[derive(Clone)]
struct Running {
    state: Arc<State>,
    service: Arc<Service>,
}

impl Adapter {
    /// Reads its folder, and makes its keys the first time.
    pub fn open(mut options: Options, host: impl Host + 'static) -> Result<Self, StoreError> {
        options.name = plain_name(&options.name, "machine");
        let folder = &options.folder;
        files::make_folder(folder)?;
        let lock = File::create(folder.join("adapter.lock")).map_err(|error| StoreError::new(folder, error))?;
        lock.try_lock().map_err(|error| match error {
            std::fs::TryLockError::WouldBlock => StoreError::new(folder, "another adapter is using it"),
            std::fs::TryLockError::Error(error) => StoreError::new(folder, error),
        })?;
        let identity = Identity::open(folder)?;
        Ok(Self(Arc::new(State {
            devices: Devices::open(folder, |error| host.tell(&format!("A device is refused: {error}.")))?,
            links: Links::default(),
            subscriptions: Subscriptions::open(folder, |error| {
                host.tell(&format!("A device gets no notifications: {error}."))
            })?,
            roster: Roster::open(folder, &identity)?,
            outcomes: Outcomes::new(folder),
            sessions: BegunSessions::default(),
            identity,
            host: Box::new(host),
            options,
            _lock: lock,
        })))
    }

    /// Whether any device is paired.
    pub fn has_devices(&self) -> bool {
        !self.0.devices.is_empty()
    }

    /// Makes a link that pairs one device.
    pub async fn make_link(&self, scope: Scope) -> Result<PairLink, Problem> {
        pairing::make_link(&self.0, scope).await
    }

    /// Stays on the relay, whatever happens to it, until this is dropped.
    pub async fn run(&self, service: Service) -> Infallible {
        let running = Running { state: self.0.clone(), service: Arc::new(service) };
        tokio::select! {
            never = uplink::keep(&running) => never,
            never = roster::keep_current(&running) => never,
            never = notices::watch(&running) => never,
            never = self.0.outcomes.prune_regularly() => never,
        }
    }
}

/// One short line, with nothing in it that a terminal would act on or that reorders text.
fn plain_name(name: &str, otherwise: &str) -> String {
    let is_plain = |letter: &char| letter.is_alphanumeric() || letter.is_ascii_graphic() || " ’".contains(*letter);
    let name: String = name.chars().filter(is_plain).take(64).collect();
    if name.trim().is_empty() { otherwise.to_owned() } else { name.trim().to_owned() }
}
