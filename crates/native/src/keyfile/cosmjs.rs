//! CosmJS's encrypted wallet: Argon2id, then XChaCha20-Poly1305.

use std::io;

use argon2::{Algorithm, Argon2, Params, Version};
use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit},
};
use purser_protocol::{KeySigner, Mnemonic, text::clean};
use secrecy::{ExposeSecret, SecretString, zeroize::Zeroizing};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::malformed;

const FORMAT: &str = "directsecp256k1hdwallet-v1";
const KDF: &str = "argon2id";
const CIPHER: &str = "xchacha20poly1305-ietf";

/// The format has no place for a salt of our own.
const SALT: &[u8] = b"The CosmJS salt.";

/// What CosmJS writes.
const COST: Cost = Cost { output_length: 32, ops_limit: 24, mem_limit_kib: 12 << 10 };

/// A file chooses its own cost. These admit libsodium's dearest preset, four passes over 1 GiB.
const MAX_MEMORY_KIB: u32 = 1 << 20;
const MAX_WORK_KIB: u32 = 4 * MAX_MEMORY_KIB;

pub(super) struct Sealed {
    cost: Cost,
    nonce: [u8; 24],
    ciphertext: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Account {
    pub(super) hd_path: String,
    pub(super) prefix: String,
}

impl Sealed {
    pub(super) fn parse(format: &str, text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Envelope {
            kdf: Kdf,
            encryption: Encryption,
            data: String,
        }
        #[derive(Deserialize)]
        struct Kdf {
            algorithm: String,
            params: Cost,
        }
        #[derive(Deserialize)]
        struct Encryption {
            algorithm: String,
        }
        let expect = |found: &str, known: &str| {
            let unknown =
                || format!("it uses `{}`, and only `{known}` is known; import its recovery phrase", clean(found));
            (found == known).then_some(()).ok_or_else(unknown)
        };
        expect(format, FORMAT)?;
        let Envelope { kdf, encryption, data } = serde_json::from_str(text).map_err(malformed)?;
        expect(&kdf.algorithm, KDF)?;
        expect(&encryption.algorithm, CIPHER)?;
        kdf.params.checked()?;
        let data = BASE64_STANDARD.decode(data).ok();
        let parts = data.as_deref().and_then(<[u8]>::split_first_chunk);
        let (nonce, ciphertext) = parts.ok_or("its `data` is damaged; restore it, or import its recovery phrase")?;
        Ok(Self { cost: kdf.params, nonce: *nonce, ciphertext: ciphertext.to_vec() })
    }

    /// The phrase and the first account; `None` if the password is wrong.
    pub(super) fn open(&self, password: &SecretString) -> Result<Option<(SecretString, Account)>, String> {
        #[derive(Deserialize)]
        struct Wallet {
            mnemonic: SecretString,
            accounts: Vec<Account>,
        }
        let opened = self.cost.cipher(password)?.decrypt(&self.nonce.into(), self.ciphertext.as_slice());
        let Ok(plaintext) = opened.map(Zeroizing::new) else { return Ok(None) };
        let wallet: Wallet = serde_json::from_slice(&plaintext).map_err(|_| "what it encrypts is not a wallet")?;
        let account = wallet.accounts.into_iter().next().ok_or("it holds no account")?;
        Ok(Some((wallet.mnemonic, account)))
    }
}

/// The text of a new wallet file.
pub(super) fn seal(mnemonic: &Mnemonic, prefix: &str, password: &SecretString) -> io::Result<String> {
    #[derive(Serialize)]
    struct Wallet<'a> {
        mnemonic: &'a str,
        accounts: [Account; 1],
    }
    let phrase = mnemonic.phrase();
    let accounts = [Account { hd_path: KeySigner::HD_PATH.to_owned(), prefix: prefix.to_owned() }];
    // Large enough never to move, which would leave a copy that is not wiped.
    let mut plaintext = Zeroizing::new(Vec::with_capacity(1024));
    serde_json::to_writer(&mut *plaintext, &Wallet { mnemonic: phrase.expose_secret(), accounts })?;

    let mut nonce = [0; 24];
    getrandom::fill(&mut nonce).map_err(io::Error::other)?;
    let cipher = COST.cipher(password).map_err(io::Error::other)?;
    let ciphertext = cipher.encrypt(&nonce.into(), plaintext.as_slice()).map_err(io::Error::other)?;
    let file = json!({
        "type": FORMAT,
        "kdf": {"algorithm": KDF, "params": COST},
        "encryption": {"algorithm": CIPHER},
        "data": BASE64_STANDARD.encode([&nonce, ciphertext.as_slice()].concat()),
    });
    Ok(format!("{file}\n"))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cost {
    output_length: usize,
    ops_limit: u32,
    mem_limit_kib: u32,
}

impl Cost {
    fn checked(self) -> Result<Params, String> {
        if self.mem_limit_kib > MAX_MEMORY_KIB || self.mem_limit_kib.saturating_mul(self.ops_limit) > MAX_WORK_KIB {
            return Err("opening it would take over 1 GiB of memory, or more work than four passes over that; \
                        import its recovery phrase"
                .to_owned());
        }
        let params = Params::new(self.mem_limit_kib, self.ops_limit, 1, Some(self.output_length)).ok();
        let params = params.filter(|_| self.output_length == COST.output_length);
        params.ok_or_else(|| "its `kdf` parameters are damaged; restore it, or import its recovery phrase".to_owned())
    }

    fn cipher(self, password: &SecretString) -> Result<XChaCha20Poly1305, String> {
        let mut key = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, self.checked()?)
            .hash_password_into(password.expose_secret().as_bytes(), SALT, &mut *key)
            .map_err(|error| format!("its key could not be derived: {error}"))?;
        Ok(XChaCha20Poly1305::new((&*key).into()))
    }
}
