//! The handle on a sandbox.

#[cfg(feature = "containers")]
use std::sync::OnceLock;
use std::{
    fmt,
    path::Path,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use purser_protocol::{
    Address, Clock, Http, Mnemonic, ProviderUuid, Request, Response, TransportError, TransportFault,
    manifest::FredCompatibility,
};
use url::Url;

#[cfg(feature = "containers")]
use crate::fred::engine::Tender;
use crate::{
    Fred, Options, SandboxError,
    chain::blocks::Head,
    fault::Faults,
    fred::Limits,
    front,
    genesis::Genesis,
    keys::Key,
    store::{Memory, Sqlite, Store},
    time,
    world::World,
};

/// A chain, two providers and a faucet. Clones are the same sandbox, with the same faults.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    clock: Arc<dyn Clock>,
    options: Options,
    genesis: Genesis,
    parts: Mutex<Parts>,
    #[cfg(feature = "containers")]
    tender: OnceLock<Tender>,
}

pub(crate) struct Parts {
    store: Box<dyn Store>,
    pub(crate) faults: Faults,
    limits: Limits,
}

impl Sandbox {
    /// A new sandbox that ends with its last handle. All of these have the same recovery phrase, so a test
    /// need derive the key only once.
    pub fn in_memory(clock: Arc<dyn Clock>, options: Options) -> Self {
        const ENTROPY: [u8; 32] = [0; 32];
        static WALLET: LazyLock<Key> = LazyLock::new(|| Key::of_wallet(&ENTROPY));
        let (mut store, now) = (Memory::default(), time::instant(clock.now()));
        let genesis = Genesis::create(&mut store, clock.random() as u32, ENTROPY, &WALLET, now, options.interval());
        Self::new(Box::new(store), genesis, clock, options)
    }

    /// The sandbox kept in `dir`, which is created if need be. Several processes may have it open.
    pub fn open(dir: impl AsRef<Path>, clock: Arc<dyn Clock>, options: Options) -> Result<Self, SandboxError> {
        let mut store: Box<dyn Store> = Box::new(Sqlite::open(dir.as_ref())?);
        store.begin()?;
        let genesis = match store.load(Genesis::KEY) {
            Some(genesis) => genesis,
            None => {
                let mut entropy = [0; 32];
                getrandom::fill(&mut entropy).map_err(|error| SandboxError::Entropy(error.to_string()))?;
                let (wallet, now) = (Key::of_wallet(&entropy), time::instant(clock.now()));
                Genesis::create(&mut *store, clock.random() as u32, entropy, &wallet, now, options.interval())
            }
        };
        store.commit()?;
        Ok(Self::new(store, genesis, clock, options))
    }

    /// Empties the sandbox in `dir`, and gives the id of the chain that was there, if it could be read.
    pub fn reset(dir: impl AsRef<Path>) -> Result<Option<String>, SandboxError> {
        let clear = |mut store: Sqlite| {
            store.begin()?;
            let genesis = <dyn Store>::load::<Genesis>(&store, Genesis::KEY);
            store.clear();
            store.commit().map(|()| genesis.map(|genesis| genesis.chain_id))
        };
        match Sqlite::open(dir.as_ref()).and_then(clear) {
            Err(SandboxError::Damaged { .. }) => Sqlite::remove(dir.as_ref()).map(|()| None),
            outcome => outcome,
        }
    }

    fn new(store: Box<dyn Store>, genesis: Genesis, clock: Arc<dyn Clock>, options: Options) -> Self {
        let parts = Mutex::new(Parts { store, faults: Faults::default(), limits: Limits::default() });
        Self(Arc::new(Shared {
            clock,
            options,
            genesis,
            parts,
            #[cfg(feature = "containers")]
            tender: OnceLock::new(),
        }))
    }

    /// [`CHAIN_ID_PREFIX`](crate::CHAIN_ID_PREFIX) and eight random hex digits.
    pub fn chain_id(&self) -> &str {
        &self.0.genesis.chain_id
    }

    /// The node's JSON-RPC endpoint.
    pub fn rpc_url(&self) -> Url {
        self.url(front::RPC)
    }

    /// The faucet's base URL.
    pub fn faucet_url(&self) -> Url {
        self.url(front::FAUCET)
    }

    /// A provider's base URL, as the chain gives it.
    pub fn provider_url(&self, provider: Fred) -> Url {
        self.url(provider.path())
    }

    /// A provider's id on the chain.
    pub fn provider_uuid(&self, provider: Fred) -> ProviderUuid {
        self.0.genesis.providers[provider as usize].parse().expect("the chain minted it")
    }

    /// The wallet that starts with 10,000 PWR and 1,000 MFX, and 100 of each in credit.
    pub fn mnemonic(&self) -> Mnemonic {
        Mnemonic::from_entropy(&self.0.genesis.entropy)
    }

    /// The address of [`Self::mnemonic`].
    pub fn address(&self) -> Address {
        self.0.genesis.address.parse().expect("the sandbox derived it")
    }

    /// Which rules each provider follows.
    pub fn fred_compatibility(&self) -> FredCompatibility {
        self.fred_compatibility_json().parse().expect("the map has two distinct URLs")
    }

    /// The same, as the value of `MANIFEST_FRED_COMPATIBILITY`.
    pub fn fred_compatibility_json(&self) -> String {
        let entries = Fred::BOTH.map(|fred| (String::from(self.provider_url(fred)), fred.policy().as_str()));
        serde_json::Value::from_iter(entries).to_string()
    }

    fn url(&self, path: &str) -> Url {
        format!("{}{path}", self.0.options.origin).parse().expect("an origin and a path make a URL")
    }

    pub(crate) fn parts(&self) -> MutexGuard<'_, Parts> {
        self.0.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg(feature = "containers")]
    pub(crate) fn tender(&self) -> &OnceLock<Tender> {
        &self.0.tender
    }

    async fn answer(&self, request: &Request) -> Result<Result<Response, TransportError>, SandboxError> {
        #[cfg(feature = "containers")]
        if let Some(tender) = self.0.tender.get() {
            Box::pin(tender.before(self)).await;
            let mut reply = self.with(|world| world.answer(request))?;
            Box::pin(tender.after(self, request, reply.as_mut().ok())).await;
            return Ok(reply);
        }
        self.with(|world| world.answer(request))
    }

    /// Does `work` in the present, as one transaction of the store.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut World<'_>) -> T) -> Result<T, SandboxError> {
        let Shared { clock, options, genesis, .. } = &*self.0;
        let Parts { store, faults, limits } = &mut *self.parts();
        store.begin()?;
        let Some(head) = store.get(&genesis.mark()).and_then(|_| store.load::<Head>(Head::KEY)) else {
            return store.commit().and(Err(SandboxError::Reset));
        };
        let present = time::instant(clock.now());
        let world =
            World { store: &mut **store, genesis, options, faults, limits, head, now: head.time.min(present), present };
        let value = world.act(work);
        store.commit().map(|()| value)
    }
}

#[async_trait]
impl Http for Sandbox {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let Shared { clock, options, .. } = &*self.0;
        let travel = || async {
            if !options.latency.is_zero() {
                clock.sleep(options.latency / 2).await;
            }
        };
        travel().await;
        let reply = self.answer(&request).await;
        if matches!(&reply, Ok(Err(error)) if error.fault == TransportFault::TimedOut) {
            clock.sleep(request.timeout).await;
        }
        travel().await;
        let reply = reply.map_err(|error| TransportError::new(TransportFault::Other, error.to_string()))??;
        if reply.body.len() > request.max_reply_bytes {
            let message = format!("the reply is over {} bytes", request.max_reply_bytes);
            return Err(TransportError::new(TransportFault::TooLarge, message));
        }
        Ok(reply)
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sandbox").field(&self.chain_id()).finish()
    }
}
