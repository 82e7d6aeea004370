//! The handle through which every flow runs.

use std::sync::Arc;

use async_trait::async_trait;
use purser_protocol::{
    Address, Clock, Decimal, Http, SignRequest, Signed, Signer, SignerAccount, SignerError,
    chain::{ChainClient, NodeStatus},
    manifest::FredCompatibility,
    provider::{ProviderClient, Tokens},
    retry,
    text::clean,
};

use crate::{
    Advice, Error, ErrorKind, Journal, Limits, ManifestStore, Network, Options, Progress, call::Call,
    fred_version::FredVersions, images::ImageCheck,
};

/// One wallet on one network. It reads no file and no variable: everything is handed to it.
pub struct Purser {
    pub(crate) network: Network,
    pub(crate) chain: ChainClient,
    pub(crate) http: Arc<dyn Http>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) signer: Arc<dyn Signer>,
    tokens: Arc<Tokens>,
    pub(crate) tenant: Option<Address>,
    pub(crate) fred: FredVersions,
    pub(crate) manifests: Option<Arc<dyn ManifestStore>>,
    pub(crate) images: Option<ImageCheck>,
    pub(crate) limits: Limits,
}

impl Purser {
    /// A handle without a wallet, which can read the chain and nothing else.
    pub fn new(network: Network, http: Arc<dyn Http>, clock: Arc<dyn Clock>, journal: Arc<dyn Journal>) -> Self {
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
            fred: FredVersions::default(),
            manifests: None,
            images: None,
            limits: Limits::default(),
        }
    }

    /// Gives it a wallet.
    pub fn with_signer(self, signer: Arc<dyn Signer>) -> Self {
        let tokens = Arc::new(Tokens::new(signer.clone(), self.clock.clone()));
        Self { signer, tokens, ..self }
    }

    /// Refuses to act, before any query, unless the wallet has this address.
    pub fn expecting_tenant(self, tenant: Address) -> Self {
        Self { tenant: Some(tenant), ..self }
    }

    /// Says which providers run which version of Fred. The others' versions are told from their health.
    pub fn with_fred_compatibility(self, fred: FredCompatibility) -> Self {
        Self { fred: FredVersions::new(fred), ..self }
    }

    /// Saves a copy of each deployed manifest there.
    pub fn with_manifest_store(self, store: Arc<dyn ManifestStore>) -> Self {
        Self { manifests: Some(store), ..self }
    }

    /// Its network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The wallet's address.
    pub async fn address(&self) -> Result<Address, Error> {
        Ok(self.signer.account().await?.address)
    }

    /// Repeats `call`, up to three times, while its error [is retryable](Error::is_retryable).
    ///
    /// The flows already repeat their own reads, so this is for a host's own calls.
    pub async fn with_retry<T, F>(&self, options: &Options, mut call: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let limits = Call::new(&*self.clock, options, &|_: &Progress| {})?;
        let mut attempt = 0;
        loop {
            limits.check()?;
            match call().await {
                Err(error) if error.is_retryable() && attempt < retry::RETRIES => {}
                outcome => return outcome,
            }
            limits.pause(retry::backoff(&*self.clock, attempt, None)).await?;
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
            let (found, wanted) = (clean(&status.chain_id), clean(&self.network.chain_id));
            let message = format!("the node follows the chain `{found}`, not `{wanted}`");
            return Err(Error::new(ErrorKind::WrongChain, message)
                .hint("correct the node's address or the chain id")
                .advise(Advice::UseAnotherNode));
        }
        crate::stale_node::require_current(&status, self.clock.now())?;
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
