//! An account's key and its name.

use bech32::{Bech32m, Hrp};
use purser_protocol::{AccountKey, AccountName};

use crate::assert_printable;

pub(crate) fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    match text.parse::<AccountName>() {
        Ok(name) => assert_eq!(name.as_str(), text),
        Err(error) => assert_printable(&error.to_string()),
    }
    // Hardly any input has the right checksum by chance.
    let with_checksum = bech32::encode::<Bech32m>(Hrp::parse_unchecked("purseraccount"), input);
    for text in with_checksum.into_iter().chain([text]) {
        match AccountKey::parse(&text.into()) {
            Ok(key) => assert_eq!(AccountKey::parse(&key.reveal().unwrap()).unwrap().sponsor(), key.sponsor()),
            Err(error) => assert_printable(&error.to_string()),
        }
    }
}
