//! The public handle. Its methods hand over to the functions of the other groups, none of which can call it.

mod accounts;
mod backups;
mod builds;
mod entry;
mod flows;
mod named_account;
mod reads;
mod secrets;

use std::sync::Arc;

use purser_protocol::{Address, Clock, Http, LocalImages, Signer, SignerError, manifest::FredCompatibility};

use crate::model::{Client, Error, FredVersions, ImageCheck, Journal, Limits, ManifestStore, Network, Options};

/// One wallet on one network. It reads no file and no variable: everything is handed to it.
pub struct Purser {
    pub(crate) client: Client,
}

impl Purser {
    /// A handle without a wallet, which can read the chain and nothing else.
    pub fn new(network: Network, http: Arc<dyn Http>, clock: Arc<dyn Clock>, journal: Arc<dyn Journal>) -> Self {
        Self { client: Client::new(network, http, clock, journal) }
    }

    /// Gives it a wallet.
    pub fn with_signer(mut self, signer: Arc<dyn Signer>) -> Self {
        self.client.set_signer(signer);
        self
    }

    /// Refuses to act, before any query, unless the wallet has this address.
    pub fn expecting_tenant(mut self, tenant: Address) -> Self {
        self.client.tenant = Some(tenant);
        self
    }

    /// Says which providers run which version of Fred. The others' versions are told from their health.
    pub fn with_fred_compatibility(mut self, fred: FredCompatibility) -> Self {
        self.client.fred = FredVersions::new(fred);
        self
    }

    /// Saves a copy of each deployed manifest there, with its variables' values unencrypted.
    pub fn with_manifest_store(mut self, store: Arc<dyn ManifestStore>) -> Self {
        self.client.manifests = Some(store);
        self
    }

    /// Its network.
    pub fn network(&self) -> &Network {
        &self.client.network
    }

    /// The wallet's address. A signer that knows it stays locked.
    pub async fn address(&self) -> Result<Address, Error> {
        match self.client.signer.account_while_locked() {
            Some(account) => Ok(account.address),
            None => Ok(self.client.signer.account().await?.address),
        }
    }

    /// [`Signer::derive_secret`], for a host whose signers all have their keys.
    #[doc(hidden)]
    pub async fn derive_secret(&self, purpose: &str) -> Result<[u8; 32], Error> {
        let secret = self.client.signer.derive_secret(purpose).await?;
        secret.ok_or_else(|| SignerError::Failed("this wallet only signs, and derives no secret".to_owned()).into())
    }

    /// Repeats `call`, up to three times, while its error [is retryable](Error::is_retryable).
    ///
    /// The flows already repeat their own reads, so this is for a host's own calls.
    pub async fn with_retry<T, F>(&self, options: &Options, call: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.client.retry(options, call).await
    }

    /// Has each plan ask the images' registries, anonymously, whether they can be pulled and which paths persist.
    ///
    /// An image that is missing, private or not for linux/amd64 fails the plan. A registry that does not
    /// answer within five seconds is a note. Without the check an app's images are unknown, so closing or changing
    /// the app usually raises the risk `data-loss`.
    pub fn with_image_check(mut self) -> Self {
        self.client.images = Some(ImageCheck::new(self.client.http.clone(), true));
        self
    }

    /// [`Purser::with_image_check`] for the sandbox, whose own `Http` reaches no registry, so that `http` must.
    ///
    /// An image may exist only in the sandbox's container engine, so one that cannot be pulled is a warning.
    pub fn with_sandbox_image_check(mut self, http: Arc<dyn Http>) -> Self {
        self.client.images = Some(ImageCheck::new(http, false));
        self
    }

    /// Has the image check, if it is on by now, read the images that `local` has from there and not from a registry.
    ///
    /// The plan notes that a real provider may be unable to pull them. A sandbox with an engine is such a source.
    pub fn with_local_images(mut self, local: Arc<dyn LocalImages>) -> Self {
        if let Some(check) = &mut self.client.images {
            check.local = Some(local.clone());
        }
        self.client.engine = Some(local);
        self
    }

    /// Holds every transaction, whoever approved it, to these limits.
    ///
    /// What was spent is read from the journal, so processes that share one share the limits.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.client.limits = limits;
        self
    }
}
