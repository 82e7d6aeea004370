//! Keys, and the trait through which everything is signed.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use k256::ecdsa::{Signature, SigningKey, signature::Signer as _};
use prost::Message;
use ripemd::Ripemd160;
use secrecy::{ExposeSecret, SecretString, zeroize::Zeroizing};
use sha2::{Digest, Sha256};

use crate::{AccountKey, AccountName, Address, ParseError, Shared, Sponsor, proto::cosmos::tx::v1beta1::SignDoc};

/// Signs for one account. The key may live elsewhere, and may be unlocked on first use.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Signer: Shared {
    /// The account that this signs for.
    async fn account(&self) -> Result<SignerAccount, SignerError>;

    /// The same, if that can be told without unlocking the key. It is only for work that signs nothing.
    fn account_while_locked(&self) -> Option<SignerAccount> {
        None
    }

    /// Signs a transaction in direct mode. A wallet may change the fee or the memo, but nothing else.
    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError>;

    /// Signs data as ADR-036 describes, and returns the 64 bytes of `r` and `s`.
    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError>;

    /// A secret that is always the same for this key and purpose, and tells nothing of the key or of another purpose's.
    ///
    /// A wallet that only signs has none.
    async fn derive_secret(&self, _purpose: &str) -> Result<Option<[u8; 32]>, SignerError> {
        Ok(None)
    }

    /// The key of the wallet's account at `index` on one chain. Only a signer that has the recovery phrase can give it.
    async fn derive_account(
        &self,
        _chain_id: &str,
        _index: u32,
        _name: &AccountName,
    ) -> Result<AccountKey, SignerError> {
        Err(no_phrase())
    }
}

fn no_phrase() -> SignerError {
    SignerError::Failed("accounts come from a wallet's recovery phrase, and this signer does not have one".to_owned())
}

/// A signer's identity.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignerAccount {
    /// The address.
    pub address: Address,
    /// The key that the address is derived from.
    pub public_key: PublicKey,
    /// Who pays its fees, if it is an [`AccountKey`].
    pub sponsor: Option<Sponsor>,
}

impl SignerAccount {
    /// The account with this address and key.
    pub fn new(address: Address, public_key: PublicKey) -> Self {
        Self { address, public_key, sponsor: None }
    }
}

/// A compressed secp256k1 public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey([u8; 33]);

impl PublicKey {
    /// The 33 bytes.
    pub fn as_bytes(&self) -> &[u8; 33] {
        &self.0
    }

    /// This key's address under a prefix.
    pub fn address(&self, prefix: &str) -> Result<Address, ParseError> {
        Address::encode(prefix, &Ripemd160::digest(Sha256::digest(self.0)))
    }
}

impl From<[u8; 33]> for PublicKey {
    fn from(bytes: [u8; 33]) -> Self {
        Self(bytes)
    }
}

/// The parts of a transaction's `SignDoc`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignRequest {
    /// The encoded `TxBody`.
    pub body_bytes: Vec<u8>,
    /// The encoded `AuthInfo`.
    pub auth_info_bytes: Vec<u8>,
    /// The chain that the transaction is for.
    pub chain_id: String,
    /// The signer's account number.
    pub account_number: u64,
}

impl SignRequest {
    /// The encoded `SignDoc`, whose SHA-256 is signed.
    pub fn sign_bytes(&self) -> Vec<u8> {
        let Self { body_bytes, auth_info_bytes, chain_id, account_number } = self.clone();
        SignDoc { body_bytes, auth_info_bytes, chain_id, account_number }.encode_to_vec()
    }
}

/// What a signer signed, and the signature.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signed {
    /// The request, with any change that the wallet made to it.
    pub request: SignRequest,
    /// The 64 bytes of `r` and `s`.
    pub signature: [u8; 64],
}

impl Signed {
    /// A signature over `request`.
    pub fn new(request: SignRequest, signature: [u8; 64]) -> Self {
        Self { request, signature }
    }
}

/// Why a signer gave no answer. The messages never hold a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SignerError {
    /// There is no wallet.
    #[error("{0}")]
    Missing(String),
    /// The recovery phrase is not valid.
    #[error("{0}")]
    InvalidMnemonic(String),
    /// The wallet has no account of the name that was asked for.
    #[error("{0}")]
    UnknownAccount(String),
    /// The wallet could not be opened, or would not sign.
    #[error("{0}")]
    Failed(String),
}

/// A BIP-39 recovery phrase in English. It is wiped when dropped and hidden from `Debug`.
#[derive(Clone)]
pub struct Mnemonic(bip39::Mnemonic);

impl Mnemonic {
    /// Reads a phrase, whatever its case and spacing.
    pub fn parse(phrase: &SecretString) -> Result<Self, SignerError> {
        let phrase = Zeroizing::new(phrase.expose_secret().trim_start_matches('\u{feff}').to_lowercase());
        bip39::Mnemonic::parse(phrase.as_str()).map(Self).map_err(|error| {
            SignerError::InvalidMnemonic(match error {
                _ if phrase.contains(|c: char| !c.is_alphabetic() && !c.is_whitespace()) => {
                    "the recovery phrase holds more than words; give them in order, with no numbers, commas or quotes"
                        .to_owned()
                }
                bip39::Error::BadWordCount(count) => {
                    format!("a recovery phrase has 12, 15, 18, 21 or 24 words, and this one has {count}")
                }
                bip39::Error::UnknownWord(index) => {
                    format!("word {} of the recovery phrase is not on the BIP-39 English list", index + 1)
                }
                _ => "the recovery phrase fails its checksum: a word is wrong or out of order".to_owned(),
            })
        })
    }

    /// The 24-word phrase for 32 random bytes.
    pub fn from_entropy(entropy: &[u8; 32]) -> Self {
        Self(bip39::Mnemonic::from_entropy(entropy).expect("32 bytes is a valid length"))
    }

    /// The words, with single spaces between them.
    pub fn phrase(&self) -> SecretString {
        self.0.to_string().into()
    }
}

impl fmt::Debug for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mnemonic([REDACTED])")
    }
}

/// A [`Signer`] whose key is in memory.
#[derive(Clone)]
pub struct KeySigner {
    pub(crate) key: SigningKey,
    pub(crate) account: SignerAccount,
    /// The phrase's, from which the wallet's accounts are derived.
    seed: Option<Arc<Zeroizing<Vec<u8>>>>,
}

impl KeySigner {
    /// The derivation path of a wallet's first account.
    pub const HD_PATH: &str = "m/44'/118'/0'/0/0";

    /// The first account of a phrase.
    pub fn from_mnemonic(mnemonic: &Mnemonic, prefix: &str) -> Result<Self, SignerError> {
        Self::derive(mnemonic, Self::HD_PATH, prefix)
    }

    /// The account of a phrase at a BIP-32 path.
    pub fn derive(mnemonic: &Mnemonic, path: &str, prefix: &str) -> Result<Self, SignerError> {
        let seed = Zeroizing::new(mnemonic.0.to_seed(""));
        let signer = Self::of_key(key_at(seed.as_slice(), path)?, prefix)?;
        Ok(Self { seed: Some(Arc::new(Zeroizing::new(seed.as_slice().to_vec()))), ..signer })
    }

    pub(crate) fn of_key(key: SigningKey, prefix: &str) -> Result<Self, SignerError> {
        let public_key = PublicKey(bip32::PublicKey::to_bytes(key.verifying_key()));
        let address = public_key.address(prefix).map_err(|error| SignerError::Failed(error.to_string()))?;
        Ok(Self { key, account: SignerAccount::new(address, public_key), seed: None })
    }

    /// The account's address.
    pub fn address(&self) -> &Address {
        &self.account.address
    }

    /// The key that the address is derived from.
    pub fn public_key(&self) -> PublicKey {
        self.account.public_key
    }

    fn sign(&self, bytes: &[u8]) -> [u8; 64] {
        let signature: Signature = self.key.sign(bytes);
        signature.to_bytes().into()
    }
}

fn key_at(seed: &[u8], path: &str) -> Result<SigningKey, SignerError> {
    let key = path.parse().and_then(|path| bip32::XPrv::derive_from_path(seed, &path));
    let key = key.map_err(|_| SignerError::Failed("the key's derivation path is not valid".to_owned()))?;
    Ok(key.private_key().clone())
}

impl fmt::Debug for KeySigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeySigner").field(self.address()).finish()
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Signer for KeySigner {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        Ok(self.account.clone())
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        Ok(Signed::new(request.clone(), self.sign(&request.sign_bytes())))
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        // Amino JSON: keys in sorted order, no white space.
        let value = serde_json::json!({"data": BASE64_STANDARD.encode(data), "signer": self.address()});
        let document = serde_json::json!({
            "account_number": "0",
            "chain_id": "",
            "fee": {"amount": [], "gas": "0"},
            "memo": "",
            "msgs": [{"type": "sign/MsgSignData", "value": value}],
            "sequence": "0",
        });
        Ok(self.sign(document.to_string().as_bytes()))
    }

    /// HKDF-SHA256 of the private key, with the salt `purser`.
    async fn derive_secret(&self, purpose: &str) -> Result<Option<[u8; 32]>, SignerError> {
        let mut secret = [0; 32];
        let key = Zeroizing::new(<[u8; 32]>::from(self.key.to_bytes()));
        let expanded =
            hkdf::Hkdf::<Sha256>::new(Some(b"purser"), key.as_slice()).expand(purpose.as_bytes(), &mut secret);
        Ok(expanded.ok().map(|()| secret))
    }

    async fn derive_account(&self, chain_id: &str, index: u32, name: &AccountName) -> Result<AccountKey, SignerError> {
        let seed = self.seed.as_ref().ok_or_else(no_phrase)?;
        let sponsor = Sponsor { wallet: self.address().clone(), name: name.clone(), chain_id: chain_id.to_owned() };
        AccountKey::new(key_at(seed.as_slice(), &AccountKey::path(chain_id, index))?, sponsor)
    }
}
