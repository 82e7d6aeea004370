//! The host's wallet, which keeps the key.

use std::cell::OnceCell;

use async_trait::async_trait;
use purser_protocol::{Address, PublicKey, SignRequest, Signed, Signer, SignerAccount, SignerError};
use wasm_bindgen::JsValue;

use crate::host::{Host, bytes, field};

pub(crate) struct Wallet {
    host: Host,
    /// Asked for once, so that a call stays with one account.
    account: OnceCell<SignerAccount>,
}

impl Wallet {
    pub(crate) fn new(host: Host) -> Self {
        Self { host, account: OnceCell::new() }
    }

    fn failed(&self, context: &'static str) -> impl Fn(JsValue) -> SignerError {
        move |thrown| SignerError::Failed(self.host.explain(context, thrown))
    }
}

#[async_trait(?Send)]
impl Signer for Wallet {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        if let Some(account) = self.account.get() {
            return Ok(account.clone());
        }
        let given = self.host.account().await.map_err(self.failed("the wallet gave no account"))?;
        let address = field(&given, "address").as_string().unwrap_or_default().parse::<Address>();
        let address = address.map_err(|error| SignerError::Failed(format!("the wallet's account is odd: {error}")))?;
        let key = <[u8; 33]>::try_from(bytes(&given, "pubkey")).ok().map(PublicKey::from);
        let Some(key) = key.filter(|key| key.address(address.prefix()).is_ok_and(|derived| derived == address)) else {
            return Err(SignerError::Failed(format!("the wallet's `pubkey` is not the secp256k1 key of {address}")));
        };
        Ok(self.account.get_or_init(|| SignerAccount::new(address, key)).clone())
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        let (body, auth_info) = (request.body_bytes.clone(), request.auth_info_bytes.clone());
        let answer = self.host.sign_direct(body, auth_info, &request.chain_id, request.account_number).await;
        let answer = answer.map_err(self.failed("the wallet did not sign the transaction"))?;
        let mut signed = request.clone();
        (signed.body_bytes, signed.auth_info_bytes) = (bytes(&answer, "bodyBytes"), bytes(&answer, "authInfoBytes"));
        Ok(Signed::new(signed, signature(&answer)?))
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        let answer = self.host.sign_arbitrary(&String::from_utf8_lossy(data)).await;
        signature(&answer.map_err(self.failed("the wallet did not sign a token for the provider"))?)
    }
}

fn signature(answer: &JsValue) -> Result<[u8; 64], SignerError> {
    let odd = |_| SignerError::Failed("the wallet's signature is not 64 bytes of `r` and `s`".to_owned());
    bytes(answer, "signature").try_into().map_err(odd)
}
