//! The signer for an account that is known only by its name.

use std::sync::OnceLock;

use async_trait::async_trait;
use purser_protocol::{AccountKey, AccountName, KeySigner, SignRequest, Signed, Signer, SignerAccount, SignerError};

use crate::{
    model::{Client, Error, ErrorKind, quiet_session},
    plan::{find_account, key_of_account},
};

pub(super) struct NamedAccount {
    wallet: Client,
    name: AccountName,
    /// A failure is not kept, since it may be the network's.
    key: OnceLock<AccountKey>,
}

impl NamedAccount {
    pub(super) fn new(wallet: Client, name: AccountName) -> Self {
        Self { wallet, name, key: OnceLock::new() }
    }

    async fn signer(&self) -> Result<&KeySigner, SignerError> {
        if let Some(key) = self.key.get() {
            return Ok(key.signer());
        }
        // The wallet's own faults are reported as they are.
        self.wallet.signer.account().await?;
        let key = self.look_up().await.map_err(|error| match error.kind() {
            ErrorKind::Missing => SignerError::UnknownAccount(error.to_string()),
            _ => SignerError::Failed(format!("the account {} could not be looked up: {error}", self.name)),
        })?;
        Ok(self.key.get_or_init(|| key).signer())
    }

    async fn look_up(&self) -> Result<AccountKey, Error> {
        let session = quiet_session(&self.wallet).await?;
        key_of_account(&session, &find_account(&session, &self.name).await?).await
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Signer for NamedAccount {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        self.signer().await?.account().await
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        self.signer().await?.sign_direct(request).await
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        self.signer().await?.sign_arbitrary(data).await
    }

    async fn derive_secret(&self, purpose: &str) -> Result<Option<[u8; 32]>, SignerError> {
        self.signer().await?.derive_secret(purpose).await
    }
}
