//! From bytes to a transaction.

use prost::Message;
use purser_protocol::proto::{
    Any,
    billing::*,
    cosmos::{
        bank::v1beta1::MsgSend,
        feegrant::v1beta1::{MsgGrantAllowance, MsgRevokeAllowance},
        tx::v1beta1::{AuthInfo, Fee, TxBody, TxRaw},
    },
};

use super::{
    error::{Outcome, sdk},
    fee_grants::Terms,
    schema::{
        self, ANY, COIN,
        Field::{self, Bytes, Number},
        ITEM, Shape,
    },
};

pub(crate) struct Tx {
    pub(crate) raw: TxRaw,
    pub(crate) body: TxBody,
    pub(crate) auth: AuthInfo,
    pub(crate) fee: Fee,
    pub(crate) messages: Vec<Msg>,
    pub(crate) size: usize,
}

pub(crate) enum Msg {
    Send(MsgSend),
    Grant(MsgGrantAllowance),
    Revoke(MsgRevokeAllowance),
    Fund(MsgFundCredit),
    Create(MsgCreateLease),
    CreateFor(MsgCreateLeaseForTenant),
    Cancel(MsgCancelLease),
    Close(MsgCloseLease),
    SetDomain(MsgSetItemCustomDomain),
    Acknowledge(MsgAcknowledgeLease),
    Reject(MsgRejectLease),
    Withdraw(MsgWithdraw),
    /// A change to the catalog, by this signer. Nobody holds the key that may make one.
    Catalog(String),
}

impl Tx {
    pub(crate) fn decode(bytes: &[u8]) -> Outcome<Self> {
        let raw: TxRaw = strict(&schema::RAW, bytes)?;
        let body: TxBody = strict(&schema::BODY, &raw.body_bytes)?;
        let messages = body.messages.iter().map(Msg::decode).collect::<Outcome<_>>()?;
        let auth: AuthInfo = strict(&schema::AUTH, &raw.auth_info_bytes)?;
        Ok(Self { fee: auth.fee.clone().unwrap_or_default(), raw, body, auth, messages, size: bytes.len() })
    }

    /// Each signer once, in the order of the signatures.
    pub(crate) fn signers(&self) -> Vec<String> {
        let payer = Some(self.fee.payer.as_str()).filter(|payer| !payer.is_empty());
        let mut seen = std::collections::BTreeSet::new();
        let all = self.messages.iter().map(Msg::signer).chain(payer).map(str::to_ascii_lowercase);
        all.filter(|signer| seen.insert(signer.clone())).collect()
    }
}

impl Msg {
    fn decode(any: &Any) -> Outcome<Self> {
        let billing = any.type_url.strip_prefix("/liftedinit.billing.v1.");
        match billing.ok_or(any.type_url.as_str()) {
            Ok("MsgFundCredit") => read(any, "types.MsgFundCredit", &[Bytes, Bytes, COIN], Self::Fund),
            Ok("MsgCreateLease") => read(any, "types.MsgCreateLease", &[Bytes, ITEM, Bytes], Self::Create),
            Ok("MsgCreateLeaseForTenant") => {
                read(any, "types.MsgCreateLeaseForTenant", &[Bytes, Bytes, ITEM, Bytes], Self::CreateFor)
            }
            Ok("MsgCancelLease") => read(any, "types.MsgCancelLease", &[Bytes; 2], Self::Cancel),
            Ok("MsgCloseLease") => read(any, "types.MsgCloseLease", &[Bytes; 3], Self::Close),
            Ok("MsgSetItemCustomDomain") => read(any, "types.MsgSetItemCustomDomain", &[Bytes; 4], Self::SetDomain),
            Ok("MsgAcknowledgeLease") => read(any, "types.MsgAcknowledgeLease", &[Bytes; 2], Self::Acknowledge),
            Ok("MsgRejectLease") => read(any, "types.MsgRejectLease", &[Bytes; 3], Self::Reject),
            Ok("MsgWithdraw") => read(any, "types.MsgWithdraw", &[Bytes, Bytes, Bytes, Number, Bytes], Self::Withdraw),
            Err("/cosmos.bank.v1beta1.MsgSend") => read(any, "types.MsgSend", &[Bytes, Bytes, COIN], Self::Send),
            Err("/cosmos.feegrant.v1beta1.MsgGrantAllowance") => {
                let grant: MsgGrantAllowance =
                    strict(&Shape("feegrant.MsgGrantAllowance", &[Bytes, Bytes, ANY]), &any.value)?;
                grant.allowance.as_ref().map(Terms::decode).transpose()?;
                Ok(Self::Grant(grant))
            }
            Err("/cosmos.feegrant.v1beta1.MsgRevokeAllowance") => {
                read(any, "feegrant.MsgRevokeAllowance", &[Bytes; 2], Self::Revoke)
            }
            Err("/liftedinit.sku.v1.MsgCreateProvider") => {
                read(any, "types.MsgCreateProvider", &[Bytes; 5], Self::Catalog)
            }
            Err("/liftedinit.sku.v1.MsgCreateSKU") => {
                read(any, "types.MsgCreateSKU", &[Bytes, Bytes, Bytes, Number, COIN, Bytes], Self::Catalog)
            }
            _ => Err(sdk::TX_PARSE.with(format_args!("unable to resolve type URL {}", any.type_url))),
        }
    }

    pub(crate) fn signer(&self) -> &str {
        match self {
            Self::Send(MsgSend { from_address: signer, .. })
            | Self::Grant(MsgGrantAllowance { granter: signer, .. })
            | Self::Revoke(MsgRevokeAllowance { granter: signer, .. })
            | Self::Fund(MsgFundCredit { sender: signer, .. })
            | Self::Create(MsgCreateLease { tenant: signer, .. })
            | Self::CreateFor(MsgCreateLeaseForTenant { authority: signer, .. })
            | Self::Cancel(MsgCancelLease { tenant: signer, .. })
            | Self::Close(MsgCloseLease { sender: signer, .. })
            | Self::SetDomain(MsgSetItemCustomDomain { sender: signer, .. })
            | Self::Acknowledge(MsgAcknowledgeLease { sender: signer, .. })
            | Self::Reject(MsgRejectLease { sender: signer, .. })
            | Self::Withdraw(MsgWithdraw { sender: signer, .. })
            | Self::Catalog(signer) => signer,
        }
    }
}

fn read<M: Message + Default>(
    any: &Any,
    name: &'static str,
    fields: &'static [Field],
    wrap: fn(M) -> Msg,
) -> Outcome<Msg> {
    strict(&Shape(name, fields), &any.value).map(wrap)
}

fn strict<M: Message + Default>(shape: &Shape, bytes: &[u8]) -> Outcome<M> {
    shape.check(bytes).map_err(|cause| sdk::TX_PARSE.with(cause))?;
    M::decode(bytes).map_err(|cause| sdk::TX_PARSE.with(cause))
}
