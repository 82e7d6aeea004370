//! A machine's own keys.

use std::path::Path;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair},
};
use serde::{Deserialize, Serialize};

use crate::{
    MachineId, PublicKey, Secret, StoreError, files,
    keys::base64url,
    wire::{noise, registration::RegistrationKey},
};

pub(super) struct Identity {
    pub(super) id: MachineId,
    pub(super) registration_key: RegistrationKey,
    pub(super) private_key: Secret,
    pub(super) public_key: PublicKey,
    /// Agents' ids come from it, so that they outlast the roster's own file.
    pub(super) roster_key: Secret,
    pub(super) push_key: EcdsaKeyPair,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    seed: Secret,
    /// PKCS #8, in base64url.
    push_key: String,
}

impl Identity {
    pub(super) fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join("identity.json");
        let random = SystemRandom::new();
        let Stored { seed, push_key } = match files::read(&path)? {
            Some(stored) => stored,
            None => {
                let push_key =
                    EcdsaKeyPair::generate_pkcs8(&ES256, &random).map_err(|error| StoreError::new(&path, error))?;
                let stored = Stored { seed: Secret::random(), push_key: base64url(push_key) };
                files::write(&path, &stored)?;
                stored
            }
        };
        let push_key = BASE64_URL_SAFE_NO_PAD.decode(push_key).unwrap_or_default();
        let push_key = EcdsaKeyPair::from_pkcs8(&ES256, &push_key, &random)
            .map_err(|_| StoreError::new(&path, "its push key is damaged; restore it, or delete it and pair again"))?;
        let registration_key = RegistrationKey::new(&seed.derive("registration"));
        let private_key = seed.derive("channel");
        Ok(Self {
            id: registration_key.machine(),
            registration_key,
            public_key: noise::public_key(&private_key),
            private_key,
            roster_key: seed.derive("roster"),
            push_key,
        })
    }
}
