//! What is checked and charged before a transaction's messages run, in the chain's order.

use base64::prelude::*;
use num_bigint::BigInt;
use prost::Message;
use purser_protocol::proto::cosmos::{
    crypto::secp256k1::PubKey,
    tx::v1beta1::{SignDoc, SignerInfo, mode_info::Sum},
};

use super::{
    address,
    coins::{self, Coins, MFX, PWR},
    decode::Tx,
    error::{Outcome, require, sdk},
    exec::{BLOCK_GAS, Exec, Mode},
};

pub(crate) const KEY_TYPE: &str = "/cosmos.crypto.secp256k1.PubKey";
pub(crate) const SIGN_MODE_DIRECT: i32 = 1;

/// The least fee for this much gas, in each denom that the node takes: 0.37 upwr or 1 umfx a unit.
pub(crate) fn minimum_fees(gas: u64) -> Coins {
    [(PWR, (BigInt::from(gas) * 37 + 99) / 100), (MFX, gas.into())].into_iter().collect()
}

impl Exec<'_> {
    pub(super) fn ante(&mut self, tx: &Tx, mode: Mode) -> Outcome {
        let gas = tx.fee.gas_limit;
        require!(gas <= BLOCK_GAS, sdk::INVALID_GAS_LIMIT, "tx gas limit {gas} exceeds block max gas {BLOCK_GAS}");
        self.charge(4429)?;
        if !tx.body.extension_options.is_empty() {
            return Err(sdk::UNKNOWN_EXTENSION.bare());
        }
        let signers = well_formed(tx)?;
        let (height, timeout) = (self.height, tx.body.timeout_height);
        require!(
            timeout == 0 || height <= timeout,
            sdk::TIMEOUT_HEIGHT,
            "block height: {height}, timeout height: {timeout}"
        );
        let memo = tx.body.memo.len();
        require!(
            memo <= 256,
            sdk::MEMO_TOO_LARGE,
            "maximum number of characters is 256 but received {memo} characters"
        );
        // A simulation is charged for the signatures that it leaves out.
        let missing = tx.raw.signatures.iter().filter(|signature| signature.is_empty()).count();
        self.charge(10 * (tx.size + 64 * missing) as u64)?;
        self.take_fee(tx, &signers[0], mode)?;
        require!(signers.len() <= 7, sdk::TOO_MANY_SIGNATURES, "signatures: {}, limit: 7", signers.len());
        let (expected, got) = (signers.len(), tx.auth.signer_infos.len());
        require!(expected == got, sdk::UNAUTHORIZED, "invalid number of signer;  expected: {expected}, got {got}");
        signers.iter().enumerate().try_for_each(|(index, signer)| self.authenticate(tx, index, signer, mode))
    }

    fn take_fee(&mut self, tx: &Tx, first_signer: &str, mode: Mode) -> Outcome {
        let offered = coins::list(&tx.fee.amount);
        if mode == Mode::Admit {
            let (fee, required) = (Coins::from_proto(&tx.fee.amount), minimum_fees(tx.fee.gas_limit));
            let enough = required.iter().any(|(denom, amount)| fee.get(denom) >= *amount);
            require!(enough, sdk::INSUFFICIENT_FEE, "insufficient fees; got: {offered} required: {required}");
        }
        let payer = if tx.fee.payer.is_empty() { first_signer.to_owned() } else { tx.fee.payer.to_ascii_lowercase() };
        let payer = self.draw_on_allowance(tx, payer)?;
        self.charge(1000)?;
        if self.state.account(&payer).is_none() {
            let raw = address::raw(&payer);
            return Err(sdk::UNKNOWN_ADDRESS.with(format_args!("fee payer address: {raw} does not exist")));
        }
        if !Coins::from_proto(&tx.fee.amount).is_empty() {
            let fee = Coins::checked(&tx.fee.amount)
                .ok_or_else(|| sdk::INSUFFICIENT_FEE.with(format_args!("invalid fee amount: {offered}")))?;
            self.transfer(&payer, &address::of_module("fee_collector"), &fee)
                .map_err(|error| sdk::INSUFFICIENT_FUNDS.with(error.log))?;
            self.charge(27_000)?;
        }
        self.emit("tx", &[("fee", &offered), ("fee_payer", &payer)]);
        Ok(())
    }

    fn authenticate(&mut self, tx: &Tx, index: usize, signer: &str, mode: Mode) -> Outcome {
        let (info, signature) = (&tx.auth.signer_infos[index], &tx.raw.signatures[index]);
        if let Some(key) = info.public_key.as_ref().filter(|_| mode == Mode::Admit) {
            let owned = key.type_url == KEY_TYPE && address::of_key(&key_bytes(&key.value)) == signer;
            require!(
                owned,
                sdk::INVALID_PUBKEY,
                "pubKey does not match signer address {signer} with signer index: {index}"
            );
        }
        let mut account = self
            .state
            .account(signer)
            .ok_or_else(|| sdk::UNKNOWN_ADDRESS.with(format_args!("account {signer} does not exist")))?;
        if account.pub_key.is_none() {
            account.pub_key.clone_from(&info.public_key);
            self.charge(8000)?;
        }
        self.charge(9000)?;
        require!(
            account.pub_key.is_some() || mode == Mode::Simulate,
            sdk::INVALID_PUBKEY,
            "pubkey on account is not set"
        );
        let (expected, got) = (account.sequence, info.sequence);
        require!(expected == got, sdk::WRONG_SEQUENCE, "account sequence mismatch, expected {expected}, got {got}");
        // Nothing that a signature covers can change later, so it is verified once, at admission.
        if mode == Mode::Admit {
            let (number, chain_id) = (account.account_number, self.chain_id);
            let document = SignDoc {
                body_bytes: tx.raw.body_bytes.clone(),
                auth_info_bytes: tx.raw.auth_info_bytes.clone(),
                chain_id: chain_id.to_owned(),
                account_number: number,
            };
            let key = account.pub_key.as_ref().map(|key| key_bytes(&key.value)).unwrap_or_default();
            require!(
                is_direct(info) && address::verify(&key, &document.encode_to_vec(), signature),
                sdk::UNAUTHORIZED,
                "signature verification failed; please verify account number ({number}) and chain-id ({chain_id}): \
                 (unable to verify single signer signature)"
            );
        }
        self.emit("tx", &[("acc_seq", &format!("{signer}/{got}"))]);
        self.emit("tx", &[("signature", &BASE64_STANDARD.encode(signature))]);
        account.sequence += 1;
        self.state.put_account(&account);
        self.charge(14_000)
    }
}

/// Gives the signers, of whom there is at least one, each with a signature.
fn well_formed(tx: &Tx) -> Outcome<Vec<String>> {
    require!(tx.auth.fee.is_some(), sdk::TX_PARSE, "missing fee");
    let negative = tx.fee.amount.iter().any(|coin| coins::amount_of(coin) < BigInt::ZERO);
    require!(!negative, sdk::INSUFFICIENT_FEE, "invalid fee provided: {}", coins::list(&tx.fee.amount));
    if tx.raw.signatures.is_empty() {
        return Err(sdk::NO_SIGNATURES.bare());
    }
    let signers = tx.signers();
    for signer in &signers {
        address::decode(signer).map_err(|cause| sdk::INVALID_ADDRESS.with(cause))?;
    }
    let (expected, got) = (signers.len(), tx.raw.signatures.len());
    require!(expected == got, sdk::UNAUTHORIZED, "wrong number of signers; expected {expected}, got {got}");
    Ok(signers)
}

fn key_bytes(encoded: &[u8]) -> Vec<u8> {
    PubKey::decode(encoded).unwrap_or_default().key
}

fn is_direct(info: &SignerInfo) -> bool {
    let mode = info.mode_info.as_ref().and_then(|mode| mode.sum.as_ref());
    matches!(mode, Some(Sum::Single(single)) if single.mode == SIGN_MODE_DIRECT)
}
