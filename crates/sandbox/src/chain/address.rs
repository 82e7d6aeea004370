//! Addresses, and the signatures that prove them.

use bech32::{Bech32, Hrp, primitives::decode::CheckedHrpstring};
use k256::ecdsa::{Signature, VerifyingKey, signature::hazmat::PrehashVerifier};
use ripemd::{Digest, Ripemd160};

use super::sha256;

pub(crate) const PREFIX: &str = "manifest";

pub(crate) fn encode(bytes: &[u8]) -> String {
    bech32::encode::<Bech32>(Hrp::parse_unchecked(PREFIX), bytes).expect("an address has at most 255 bytes")
}

pub(crate) fn decode(address: &str) -> Result<Vec<u8>, String> {
    if address.trim().is_empty() {
        return Err("empty address string is not allowed".into());
    }
    let checked =
        CheckedHrpstring::new::<Bech32>(address).map_err(|error| format!("decoding bech32 failed: {error}"))?;
    let prefix = checked.hrp().to_lowercase();
    if prefix != PREFIX {
        return Err(format!("invalid Bech32 prefix; expected {PREFIX}, got {prefix}"));
    }
    let bytes: Vec<u8> = checked.byte_iter().collect();
    if (1..=255).contains(&bytes.len()) { Ok(bytes) } else { Err("invalid address length".into()) }
}

/// Checks an address and gives the one spelling under which it is stored.
pub(crate) fn canonical(address: &str) -> Result<String, String> {
    decode(address).map(|_| address.to_ascii_lowercase())
}

/// An address as some of the node's logs print it: its raw bytes, control characters included.
pub(crate) fn raw(address: &str) -> String {
    String::from_utf8_lossy(&decode(address).unwrap_or_default()).into_owned()
}

pub(crate) fn of_key(public_key: &[u8]) -> String {
    encode(&Ripemd160::digest(sha256(public_key)))
}

pub(crate) fn of_module(name: &str) -> String {
    encode(&sha256(name)[..20])
}

/// The account that holds a valid tenant's credit.
pub(crate) fn of_credit(tenant: &str) -> String {
    let key = sha256([b"billing/credit/".as_slice(), &decode(tenant).unwrap_or_default()].concat());
    encode(&sha256([sha256("module").as_slice(), b"billing\0", &key].concat()))
}

/// Verifies 64 bytes of `r` and low `s` over the SHA-256 of `message`.
pub(crate) fn verify(public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let (Ok(key), Ok(signature)) = (VerifyingKey::from_sec1_bytes(public_key), Signature::from_slice(signature)) else {
        return false;
    };
    public_key.len() == 33
        && signature.normalize_s() == signature
        && key.verify_prehash(&sha256(message), &signature).is_ok()
}

pub(crate) fn with_low_s(signature: &[u8]) -> Option<Vec<u8>> {
    Some(Signature::from_slice(signature).ok()?.normalize_s().to_bytes().to_vec())
}
