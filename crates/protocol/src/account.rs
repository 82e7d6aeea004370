//! Accounts: keys that hold no tokens, and whose fees a wallet pays.

use std::{fmt, str::FromStr};

use bech32::{Bech32m, Hrp, primitives::decode::CheckedHrpstring};
use k256::ecdsa::SigningKey;
use secrecy::{ExposeSecret, SecretString, zeroize::Zeroizing};
use sha2::{Digest, Sha256};

use crate::{Address, KeySigner, ParseError, SignerError, ids::as_text};

/// The name of an account, such as `staging`. It is public, since the chain holds it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct AccountName(String);

impl AccountName {
    const MAX_BYTES: usize = 32;
    const NUMBERED: &str = "account-";

    /// The name that an account has by its index alone, such as `account-1` for the first.
    pub fn of_index(index: u32) -> Self {
        Self(format!("{}{}", Self::NUMBERED, u64::from(index) + 1))
    }

    /// Whether it has the form of [`AccountName::of_index`].
    pub fn is_numbered(&self) -> bool {
        self.0.strip_prefix(Self::NUMBERED).is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AccountName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_name = (1..=Self::MAX_BYTES).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && text.trim_matches('-') == text;
        if is_name {
            return Ok(Self(text.to_owned()));
        }
        // A long text may be a key that was given in the name's place.
        let shown = if text.len() > 2 * Self::MAX_BYTES { "..." } else { text };
        Err(ParseError::new(shown, "an account's name: up to 32 lower-case letters, digits and inner hyphens"))
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

as_text!(AccountName);

/// Whose account a key is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sponsor {
    /// The wallet that pays the account's fees and buys its credit.
    pub wallet: Address,
    /// What that wallet calls the account.
    pub name: AccountName,
    /// The one chain on which it is an account.
    pub chain_id: String,
}

/// All that a machine needs in order to act as an account. It gives no way to the wallet or to another account.
#[derive(Clone, Debug)]
pub struct AccountKey {
    signer: KeySigner,
    sponsor: Sponsor,
}

impl AccountKey {
    const PREFIX: &str = "purseraccount";
    const VERSION: u8 = 1;

    /// The path is one that no other wallet program uses, so the key holds nobody's tokens. It includes the chain, so
    /// that whoever was given a key for testnet does not have one for mainnet.
    pub(crate) fn path(chain_id: &str, index: u32) -> String {
        const PURSER: u32 = u32::from_be_bytes(*b"purs");
        let hash = Sha256::digest(chain_id.as_bytes());
        let chain = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 1;
        format!("m/44'/118'/{PURSER}'/{chain}'/{index}'")
    }

    pub(crate) fn new(key: SigningKey, sponsor: Sponsor) -> Result<Self, SignerError> {
        let mut signer = KeySigner::of_key(key, sponsor.wallet.prefix())?;
        signer.account.sponsor = Some(sponsor.clone());
        Ok(Self { signer, sponsor })
    }

    /// Reads what [`AccountKey::reveal`] gave. No error repeats any of it.
    pub fn parse(text: &SecretString) -> Result<Self, SignerError> {
        let invalid = |fault: &str| SignerError::Failed(format!("this is not an account's key: {fault}"));
        let text = text.expose_secret().trim_start_matches('\u{feff}').trim();
        if !text.starts_with(Self::PREFIX) {
            return Err(invalid(&format!("it does not start with `{}`", Self::PREFIX)));
        }
        let damaged = || invalid("part of it is missing or changed");
        let checked = CheckedHrpstring::new::<Bech32m>(text).map_err(|_| damaged())?;
        let bytes = Zeroizing::new(checked.byte_iter().collect::<Vec<u8>>());
        let Some((&Self::VERSION, rest)) = bytes.split_first() else { return Err(invalid("a newer purser made it")) };
        let (secret, words) = rest.split_at_checked(32).ok_or_else(damaged)?;
        let sponsor = str::from_utf8(words).ok().and_then(|words| {
            let mut words = words.splitn(3, ' ');
            let name = words.next()?.parse().ok()?;
            Some(Sponsor { name, wallet: words.next()?.parse().ok()?, chain_id: words.next()?.to_owned() })
        });
        Self::new(SigningKey::from_slice(secret).map_err(|_| damaged())?, sponsor.ok_or_else(damaged)?)
    }

    /// The key as one word with a checksum.
    pub fn reveal(&self) -> Result<SecretString, SignerError> {
        let Sponsor { wallet, name, chain_id } = &self.sponsor;
        let mut bytes = Zeroizing::new(Vec::with_capacity(512));
        bytes.push(Self::VERSION);
        bytes.extend(self.signer.key.to_bytes());
        bytes.extend(format!("{name} {wallet} {chain_id}").bytes());
        let text = bech32::encode::<Bech32m>(Hrp::parse_unchecked(Self::PREFIX), &bytes);
        text.map(Into::into).map_err(|_| SignerError::Failed("the chain's id is too long for a key".to_owned()))
    }

    /// Whose account it is.
    pub fn sponsor(&self) -> &Sponsor {
        &self.sponsor
    }

    /// Signs as the account. Each transaction names the wallet as the payer of its fee.
    pub fn signer(&self) -> &KeySigner {
        &self.signer
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mnemonic, Signer};

    async fn key(chain_id: &str, index: u32) -> AccountKey {
        let wallet = KeySigner::from_mnemonic(&Mnemonic::from_entropy(&[0; 32]), "manifest").unwrap();
        wallet.derive_account(chain_id, index, &"ci".parse().unwrap()).await.unwrap()
    }

    #[tokio::test]
    async fn each_chain_and_index_has_a_key_of_its_own_at_a_path_that_never_changes() {
        assert_eq!(AccountKey::path("manifest-ledger-mainnet", 2), "m/44'/118'/1886745203'/1120491184'/2'");
        let first = key("manifest-ledger-mainnet", 0).await;
        assert_eq!(first.signer().address().as_str(), "manifest1hamtdt3evehcm0jlpsu7xpu4jmmj8jadtm3pkq");
        for other in [key("manifest-ledger-mainnet", 1).await, key("manifest-ledger-testnet", 0).await] {
            assert_ne!(other.signer().address(), first.signer().address());
        }
        assert!(first.signer().derive_account("a", 0, &first.sponsor().name).await.is_err());
    }

    #[tokio::test]
    async fn a_key_is_read_back_as_people_save_it_and_a_damaged_one_is_refused() {
        let key = key("manifest-ledger-testnet", 0).await;
        let text = key.reveal().unwrap().expose_secret().to_owned();
        let read = AccountKey::parse(&format!("\u{feff}{text}\r\n").into()).unwrap();
        assert_eq!((read.signer().address(), read.sponsor()), (key.signer().address(), key.sponsor()));
        for damaged in [&text[..text.len() - 1], &text[1..], &text.replacen('q', "p", 1), ""] {
            let error = AccountKey::parse(&damaged.into()).unwrap_err().to_string();
            assert!(!error.contains(&text[14..24]), "{error}");
        }
        assert!(!format!("{key:?} {:?}", text.parse::<AccountName>()).contains(&text[14..24]));
    }
}
