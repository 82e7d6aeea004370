//! The keys that the sandbox holds: its wallets', the providers' and the faucet's.

use std::sync::LazyLock;

use k256::ecdsa::{Signature, SigningKey, signature::hazmat::PrehashSigner};
use prost::Message;
use purser_protocol::proto::{
    Any,
    cosmos::{
        auth::v1beta1::BaseAccount,
        crypto::secp256k1::PubKey,
        tx::v1beta1::{AuthInfo, Fee, ModeInfo, SignDoc, SignerInfo, TxBody, TxRaw, mode_info},
    },
    pack,
};

use crate::chain::{
    address,
    ante::{SIGN_MODE_DIRECT, minimum_fees},
    coins::{self, PWR},
    sha256,
};

/// The keys of the two providers, in their order, and of the faucet.
pub(crate) static HOUSE: LazyLock<[Key; 3]> = LazyLock::new(|| {
    ["first provider", "second provider", "faucet"]
        .map(|name| Key::new(SigningKey::from_slice(&sha256(name)).expect("these hashes are valid keys")))
});
pub(crate) const FAUCET: usize = 2;

#[derive(Clone)]
pub(crate) struct Key {
    secret: SigningKey,
    public: Vec<u8>,
    pub(crate) address: String,
}

impl Key {
    fn new(secret: SigningKey) -> Self {
        let public = secret.verifying_key().to_sec1_point(true).as_bytes().to_vec();
        Self { address: address::of_key(&public), secret, public }
    }

    /// The first account of the recovery phrase for these bytes.
    pub(crate) fn of_wallet(entropy: &[u8; 32]) -> Self {
        let seed = bip39::Mnemonic::from_entropy(entropy).expect("32 bytes is a valid length").to_seed("");
        let key = "m/44'/118'/0'/0/0".parse().and_then(|path| bip32::XPrv::derive_from_path(seed.as_slice(), &path));
        Self::new(key.expect("the path is valid").private_key().clone())
    }

    pub(crate) fn from_bytes(secret: &[u8]) -> Option<Self> {
        SigningKey::from_slice(secret).ok().map(Self::new)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.secret.to_bytes().to_vec()
    }

    /// A transaction that pays the least fee for `gas_limit`, in PWR.
    pub(crate) fn sign(&self, chain_id: &str, account: &BaseAccount, messages: Vec<Any>, gas_limit: u64) -> Vec<u8> {
        let signer = SignerInfo {
            public_key: Some(pack(&PubKey { key: self.public.clone() })),
            mode_info: Some(ModeInfo {
                sum: Some(mode_info::Sum::Single(mode_info::Single { mode: SIGN_MODE_DIRECT })),
            }),
            sequence: account.sequence,
        };
        let fee =
            Fee { amount: vec![coins::coin(PWR, &minimum_fees(gas_limit).get(PWR))], gas_limit, ..Default::default() };
        let document = SignDoc {
            body_bytes: TxBody { messages, ..Default::default() }.encode_to_vec(),
            auth_info_bytes: AuthInfo { signer_infos: vec![signer], fee: Some(fee), ..Default::default() }
                .encode_to_vec(),
            chain_id: chain_id.to_owned(),
            account_number: account.account_number,
        };
        let signature: Signature =
            self.secret.sign_prehash(&sha256(document.encode_to_vec())).expect("a hash has 32 bytes");
        let SignDoc { body_bytes, auth_info_bytes, .. } = document;
        TxRaw { body_bytes, auth_info_bytes, signatures: vec![signature.to_bytes().to_vec()] }.encode_to_vec()
    }
}
