//! Encrypting a short-lived record with XChaCha20-Poly1305.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit},
};
use secrecy::zeroize::Zeroizing;
use sha2::{Digest, Sha256};

/// A key for sealed text.
pub struct SealingKey(XChaCha20Poly1305);

impl SealingKey {
    /// `secret` is not stretched, so it must be as hard to guess as a key. A password will not do.
    pub fn new(secret: &[u8]) -> Self {
        let key: Zeroizing<[u8; 32]> = Zeroizing::new(Sha256::digest(secret).into());
        Self(XChaCha20Poly1305::new((&*key).into()))
    }

    /// The nonce and the ciphertext, in base64.
    pub fn seal(&self, plaintext: &[u8]) -> io::Result<String> {
        let mut nonce = [0; 24];
        getrandom::fill(&mut nonce).map_err(io::Error::other)?;
        let ciphertext = self.0.encrypt(&nonce.into(), plaintext).map_err(io::Error::other)?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &ciphertext[..]].concat()))
    }

    /// `None` if another key sealed it, or if it was changed.
    pub fn open(&self, sealed: &str) -> Option<Vec<u8>> {
        let bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, ciphertext) = bytes.split_first_chunk::<24>()?;
        self.0.decrypt(&(*nonce).into(), ciphertext).ok()
    }
}
