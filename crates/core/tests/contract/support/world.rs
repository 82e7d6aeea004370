//! One sandbox, and one wallet on one machine.

use std::{
    pin::Pin,
    sync::{Arc, LazyLock, Mutex},
};

use async_trait::async_trait;
use purser_core::{
    CloseResult, DenomMap, DeployHooks, DeployResult, DomainArgs, DomainResult, Entry, Error, FlowHooks, Journal, Lock,
    ManifestStore, MemoryJournal, Network, Options, Plan, Purser, Report, SavedManifest, Scope, Selection,
    StorageError, UpResult, spec::AppSpec,
};
use purser_protocol::{Address, Coin, KeySigner, LeaseUuid, Mnemonic, manifest::FredCompatibility};
use purser_sandbox::{LeaseRecord, Sandbox, TxRecord, VirtualClock};
use tokio::sync::Notify;

use super::{Host, Wire, web};

/// Boxing a flow once keeps each test's own future small, and shows that the flow's is `Send`.
type Flow<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) sandbox: Sandbox,
    pub(crate) clock: Arc<VirtualClock>,
    pub(crate) wire: Arc<Wire>,
    pub(crate) network: Network,
    pub(crate) fred: FredCompatibility,
    pub(crate) options: Options,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) shelf: Option<Arc<Shelf>>,
    checks_images: bool,
    signer: Arc<KeySigner>,
}

impl World {
    /// The funded wallet, with instant blocks.
    pub(crate) fn new() -> Self {
        Self::with(purser_sandbox::Options::default())
    }

    pub(crate) fn with(options: purser_sandbox::Options) -> Self {
        static FUNDED: LazyLock<Arc<KeySigner>> = LazyLock::new(|| signer(&Mnemonic::from_entropy(&[0; 32])));
        let clock = Arc::new(VirtualClock::new(1));
        let sandbox = Sandbox::in_memory(clock.clone(), options);
        let mut network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
        (network.denoms, network.faucet_url) = (DenomMap::manifest(), Some(sandbox.faucet_url()));
        Self {
            wire: Arc::new(Wire::new(sandbox.clone(), clock.clone())),
            fred: sandbox.fred_compatibility(),
            options: Options::default(),
            journal: Arc::new(Disk::default()),
            shelf: None,
            checks_images: false,
            signer: FUNDED.clone(),
            sandbox,
            clock,
            network,
        }
    }

    /// A new wallet on the same chain.
    pub(crate) fn wallet(&self, balances: &[Coin], credit: &[Coin]) -> Self {
        Self { signer: signer(&self.sandbox.add_wallet(balances, credit).unwrap()), ..self.clone() }
    }

    /// A machine that has only the key of one of this wallet's accounts.
    pub(crate) async fn account(&self, name: &str) -> Self {
        let key = self.purser().account_key(&name.parse().unwrap()).await.unwrap();
        Self { signer: Arc::new(key.signer().clone()), ..self.on_another_machine() }
    }

    /// The same wallet, with an empty journal.
    pub(crate) fn on_another_machine(&self) -> Self {
        Self { journal: Arc::new(Disk::default()), ..self.clone() }
    }

    /// The same, for a client that asks the sandbox's registry about images.
    pub(crate) fn checking_images(&self) -> Self {
        Self { checks_images: true, ..self.clone() }
    }

    pub(crate) fn with_options(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    pub(crate) fn address(&self) -> &Address {
        self.signer.address()
    }

    pub(crate) fn signer(&self) -> Arc<KeySigner> {
        self.signer.clone()
    }

    pub(crate) fn without_wallet(&self) -> Purser {
        Purser::new(self.network.clone(), self.wire.clone(), self.clock.clone(), self.journal.clone())
            .with_fred_compatibility(self.fred.clone())
    }

    /// A new handle, as a new process would have.
    pub(crate) fn purser(&self) -> Purser {
        let purser = self.without_wallet().with_signer(self.signer.clone());
        let purser = if self.checks_images { purser.with_image_check() } else { purser };
        self.shelf.iter().fold(purser, |purser, shelf| purser.with_manifest_store(shelf.clone()))
    }

    pub(crate) fn plan(&self, spec: AppSpec) -> Flow<'_, Plan> {
        Box::pin(async move { self.purser().plan(None, spec, &Host::new(), &self.options).await })
    }

    pub(crate) fn deploy<'a>(&'a self, spec: AppSpec, hooks: &'a dyn DeployHooks) -> Flow<'a, DeployResult> {
        Box::pin(async move { self.purser().deploy_app(spec, hooks, &self.options).await })
    }

    pub(crate) fn up<'a>(&'a self, name: &'a str, spec: AppSpec, hooks: &'a dyn DeployHooks) -> Flow<'a, UpResult> {
        Box::pin(async move { self.purser().up(name.parse().unwrap(), spec, hooks, &self.options).await })
    }

    pub(crate) fn close<'a>(
        &'a self,
        lease: LeaseUuid,
        hooks: &'a dyn FlowHooks<CloseResult>,
    ) -> Flow<'a, CloseResult> {
        Box::pin(async move { self.purser().close_lease(lease, hooks, &self.options).await })
    }

    /// Takes the arguments in their JSON form.
    pub(crate) fn domain<'a>(&'a self, args: serde_json::Value, hooks: &'a Host) -> Flow<'a, DomainResult> {
        let args: DomainArgs = serde_json::from_value(args).unwrap();
        Box::pin(async move { self.purser().manage_domain(args, hooks, &self.options).await })
    }

    pub(crate) fn doctor<'a>(&'a self, lease: LeaseUuid, hooks: &'a Host) -> Flow<'a, Report> {
        Box::pin(async move { self.purser().troubleshoot_deployment(lease, hooks, &self.options).await })
    }

    /// The lease of an app that runs.
    pub(crate) async fn running(&self, spec: AppSpec) -> LeaseUuid {
        let lease = self.deploy(spec, &Host::new()).await.unwrap().lease_uuid;
        self.wire.reset();
        lease
    }

    /// A lease whose deploy was killed before the upload.
    pub(crate) async fn pending(&self) -> LeaseUuid {
        self.kill_after("tx", self.deploy(web(), &Host::new())).await;
        self.wire.reset();
        self.leases().pop().unwrap().uuid
    }

    /// Drops a flow, as if its process had died, once such a request has taken effect.
    pub(crate) async fn kill_after<T>(&self, request: &'static str, flow: impl Future<Output = T>) {
        let killed = Arc::new(Notify::new());
        self.wire.hang_after(request, killed.clone());
        tokio::select! {
            _ = flow => panic!("the flow ended without a request named {request}"),
            () = killed.notified() => {}
        }
    }

    pub(crate) fn leases(&self) -> Vec<LeaseRecord> {
        self.sandbox.ledger().unwrap().leases.into_iter().filter(|lease| lease.tenant == *self.address()).collect()
    }

    #[track_caller]
    pub(crate) fn only_lease(&self) -> LeaseRecord {
        let [lease] = self.leases().try_into().expect("exactly one lease");
        lease
    }

    pub(crate) fn transactions(&self) -> Vec<TxRecord> {
        self.sandbox.ledger().unwrap().transactions.into_iter().filter(|tx| tx.signer == *self.address()).collect()
    }

    /// Each transaction's messages, such as `FundCredit+CreateLease`.
    pub(crate) fn messages(&self) -> Vec<String> {
        let names = |tx: &TxRecord| {
            tx.messages.iter().map(|any| any.type_url.rsplit(".Msg").next().unwrap()).collect::<Vec<_>>().join("+")
        };
        self.transactions().iter().map(names).collect()
    }

    #[track_caller]
    pub(crate) fn assert_nothing_sent(&self) {
        assert_eq!(self.messages(), [""; 0]);
    }
}

fn signer(mnemonic: &Mnemonic) -> Arc<KeySigner> {
    Arc::new(KeySigner::from_mnemonic(mnemonic, "manifest").unwrap())
}

/// A journal that outlives each handle, and so counts as durable.
#[derive(Default)]
struct Disk(MemoryJournal);

#[async_trait]
impl Journal for Disk {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        self.0.try_lock(scope, name).await
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        self.0.write(scope, entry).await
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        self.0.read(scope, selection).await
    }
}

/// Where manifests are saved.
#[derive(Default)]
pub(crate) struct Shelf {
    pub(crate) is_full: bool,
    pub(crate) saved: Mutex<Vec<SavedManifest>>,
}

#[async_trait]
impl ManifestStore for Shelf {
    async fn save(&self, manifest: &SavedManifest) -> Result<String, StorageError> {
        if self.is_full {
            return Err(StorageError::new("the shelf is full"));
        }
        self.saved.lock().unwrap().push(manifest.clone());
        Ok(format!("shelf/{}", manifest.lease_uuid))
    }

    async fn load(&self, lease: LeaseUuid) -> Option<SavedManifest> {
        self.saved.lock().unwrap().iter().rfind(|saved| saved.lease_uuid == lease).cloned()
    }
}
