//! A key that stays locked until it is needed.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use purser_protocol::{AccountKey, AccountName, KeySigner, SignRequest, Signed, Signer, SignerAccount, SignerError};

type Unlocked = Result<KeySigner, SignerError>;

/// A [`Signer`] that gets its key when first asked for the account or a signature.
#[derive(Clone)]
pub struct LazySigner {
    key: Arc<LazyLock<Unlocked, Box<dyn FnOnce() -> Unlocked + Send>>>,
    recall: Arc<dyn Fn() -> Option<SignerAccount> + Send + Sync>,
}

impl LazySigner {
    /// `unlock` runs at most once, on a thread where it may block, as a password prompt does.
    ///
    /// A failure is kept too, so that requests made together do not each ask again.
    pub fn new(unlock: impl FnOnce() -> Result<KeySigner, SignerError> + Send + 'static) -> Self {
        Self { key: Arc::new(LazyLock::new(Box::new(unlock))), recall: Arc::new(|| None) }
    }

    /// Until the key is unlocked, `recall` may give its account to work that signs nothing.
    pub fn recalling(self, recall: impl Fn() -> Option<SignerAccount> + Send + Sync + 'static) -> Self {
        Self { recall: Arc::new(recall), ..self }
    }

    async fn key(&self) -> Result<&KeySigner, SignerError> {
        if LazyLock::get(&self.key).is_none() {
            let key = self.key.clone();
            let unlocking = tokio::task::spawn_blocking(move || _ = LazyLock::force(&key));
            unlocking.await.map_err(|_| SignerError::Failed("unlocking the wallet was cut short".to_owned()))?;
        }
        LazyLock::force(&self.key).as_ref().map_err(Clone::clone)
    }
}

#[async_trait]
impl Signer for LazySigner {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        self.key().await?.account().await
    }

    fn account_while_locked(&self) -> Option<SignerAccount> {
        match LazyLock::get(&self.key) {
            Some(Ok(_)) => None,
            _ => (self.recall)(),
        }
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        self.key().await?.sign_direct(request).await
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        self.key().await?.sign_arbitrary(data).await
    }

    async fn derive_secret(&self, purpose: &str) -> Result<Option<[u8; 32]>, SignerError> {
        self.key().await?.derive_secret(purpose).await
    }

    async fn derive_account(&self, chain_id: &str, index: u32, name: &AccountName) -> Result<AccountKey, SignerError> {
        self.key().await?.derive_account(chain_id, index, name).await
    }
}

impl fmt::Debug for LazySigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LazySigner").field(&LazyLock::get(&self.key)).finish()
    }
}
