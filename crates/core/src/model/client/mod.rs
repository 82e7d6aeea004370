//! The handles through which everything else reaches the chain, the providers, the registries and the journal.

mod block_schedule;
mod call;
mod fred_version;
mod images;
mod leases;
mod provider_deadline;
mod session;
mod stale_node;

use std::sync::Arc;

use async_trait::async_trait;
use purser_protocol::{
    AccountName, Address, Clock, Decimal, Http, LocalImages, SignRequest, Signed, Signer, SignerAccount, SignerError,
    chain::{ChainClient, NodeStatus},
    provider::{ProviderClient, Tokens},
    retry,
    text::clean,
};

pub(crate) use block_schedule::CHAIN_POLL;
pub use call::{Abort, Interruption, Options};
pub(crate) use call::{Call, run_observer};
pub(crate) use fred_version::FredVersions;
pub use images::{BuildDestination, BuildSettings, PublicImage, image_repository};
pub(crate) use images::{
    DeployedImage, FRESH, IMAGE_LABEL, Image, ImageCheck, ImageLookupFailure, ImageLookups, ImageRecord,
    ImageRecordsToWrite, ImageRefusal, RECENT,
};
pub(crate) use leases::read_leases;
pub(crate) use provider_deadline::{LeaseAtProvider, ProviderDeadline, ask_providers_about_each};
pub(crate) use session::{Session, address_only_session, quiet_session};
use stale_node::require_current_node;

use super::{
    advice::Advice,
    backup::Repositories,
    error::{Error, ErrorKind},
    limits::Limits,
    network::Network,
    progress::Progress,
    storage::{Journal, ManifestStore},
};

/// All that a host has handed in, with the clients and caches that are made from it.
pub(crate) struct Client {
    pub(crate) network: Network,
    pub(crate) chain: ChainClient,
    pub(crate) http: Arc<dyn Http>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) signer: Arc<dyn Signer>,
    tokens: Arc<Tokens>,
    pub(crate) tenant: Option<Address>,
    /// The account that the signer is, for hints. A session has the rest, once the key is unlocked.
    pub(crate) acting_account: Option<AccountName>,
    pub(crate) fred: FredVersions,
    pub(crate) manifests: Option<Arc<dyn ManifestStore>>,
    pub(crate) images: Option<ImageCheck>,
    /// A container engine, which the launcher asks about an image even if the image check is off.
    pub(crate) engine: Option<Arc<dyn LocalImages>>,
    pub(crate) builds: Option<BuildSettings>,
    pub(crate) repositories: Option<Arc<dyn Repositories>>,
    pub(crate) limits: Limits,
}

impl Client {
    pub(crate) fn new(network: Network, http: Arc<dyn Http>, clock: Arc<dyn Clock>, journal: Arc<dyn Journal>) -> Self {
        let signer = Arc::new(NoWallet);
        Self {
            tokens: Arc::new(Tokens::new(signer.clone(), clock.clone())),
            signer,
            chain: ChainClient::new(http.clone(), clock.clone(), network.rpc_url.clone()),
            network,
            http,
            clock,
            journal,
            tenant: None,
            acting_account: None,
            fred: FredVersions::default(),
            manifests: None,
            images: None,
            engine: None,
            builds: None,
            repositories: None,
            limits: Limits::default(),
        }
    }

    pub(crate) fn set_signer(&mut self, signer: Arc<dyn Signer>) {
        self.tokens = Arc::new(Tokens::new(signer.clone(), self.clock.clone()));
        self.signer = signer;
    }

    /// A client on the same network for another key. It can read, resume and close that key's apps, and builds none.
    pub(crate) fn for_signer(&self, signer: Arc<dyn Signer>) -> Self {
        let mut client = Self {
            chain: self.chain.clone(),
            fred: self.fred.with_same_settings(),
            manifests: self.manifests.clone(),
            images: self.images.as_ref().map(ImageCheck::with_same_settings),
            engine: self.engine.clone(),
            repositories: self.repositories.clone(),
            limits: self.limits.clone(),
            ..Self::new(self.network.clone(), self.http.clone(), self.clock.clone(), self.journal.clone())
        };
        client.set_signer(signer);
        client
    }

    pub(crate) async fn retry<T, F>(&self, options: &Options, mut work: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let call = Call::new(&*self.clock, options, &|_: &Progress| {})?;
        let mut attempt = 0;
        loop {
            call.check()?;
            match work().await {
                Err(error) if error.is_retryable() && attempt < retry::RETRIES => {}
                outcome => return outcome,
            }
            call.pause(retry::backoff(&*self.clock, attempt, None)).await?;
            attempt += 1;
        }
    }

    pub(crate) fn provider_at(&self, api_url: &str) -> Result<ProviderClient, Error> {
        Ok(ProviderClient::new(self.http.clone(), self.clock.clone(), self.tokens.clone(), api_url)?)
    }

    pub(crate) fn check_settings(&self) -> Result<(), Error> {
        if self.network.gas_multiplier < Decimal::hundredths(100) {
            return Err(Error::invalid("the gas multiplier must be at least 1"));
        }
        Ok(())
    }

    /// The node's status, if it follows the configured chain and is up to date with it.
    pub(crate) async fn node_status(&self) -> Result<NodeStatus, Error> {
        let status = self.chain.status().await?;
        if status.chain_id != self.network.chain_id {
            let found = clean(&status.chain_id);
            let wanted = clean(&self.network.chain_id);
            let message = format!("the node follows the chain `{found}`, not `{wanted}`");
            return Err(Error::new(ErrorKind::WrongChain, message)
                .hint("correct the node's address or the chain id")
                .advise(Advice::UseAnotherNode));
        }
        require_current_node(&status, self.clock.now())?;
        Ok(status)
    }
}

struct NoWallet;

fn no_wallet<T>() -> Result<T, SignerError> {
    Err(SignerError::Missing("this needs a wallet, and none was given".to_owned()))
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Signer for NoWallet {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        no_wallet()
    }

    async fn sign_direct(&self, _: &SignRequest) -> Result<Signed, SignerError> {
        no_wallet()
    }

    async fn sign_arbitrary(&self, _: &[u8]) -> Result<[u8; 64], SignerError> {
        no_wallet()
    }
}
