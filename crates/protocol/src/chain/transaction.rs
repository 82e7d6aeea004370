//! Building, simulating, signing and broadcasting transactions.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message as _;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Account, AllowanceScope, ChainClient, ChainError, Rejection, RpcFault,
    allowance::{decode_allowance, encode_allowance},
    model::{coin, coins, non_empty, present},
    rpc::from_text,
};
use crate::{
    Address, Coin, LeaseUuid, MetaHash, SignRequest, Signer, SignerAccount, SignerError, SkuUuid, TxHash,
    proto::{
        self, Any, billing,
        cosmos::{
            bank::v1beta1::MsgSend,
            crypto::secp256k1::PubKey,
            feegrant::v1beta1::{MsgGrantAllowance, MsgRevokeAllowance},
            tx::{signing::v1beta1::SignMode, v1beta1 as tx},
        },
    },
};

/// Something that a tenant asks of the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Message {
    /// Moves coins from the wallet into credit, for good.
    FundCredit(Coin),
    /// Makes a pending lease for the manifest with this hash.
    CreateLease(Vec<NewItem>, Option<MetaHash>),
    /// Ends pending leases.
    CancelLeases(Vec<LeaseUuid>),
    /// Ends active leases, for this reason.
    CloseLeases(Vec<LeaseUuid>, String),
    /// Sets or clears the domain of a lease's item.
    SetDomain {
        /// The lease.
        lease: LeaseUuid,
        /// The item's service name, if it has one.
        service: Option<String>,
        /// The domain; `None` clears it.
        domain: Option<String>,
    },
    /// Moves coins from the wallet into the credit of another tenant, for good.
    FundCreditOf(Address, Coin),
    /// Sends coins to an address.
    Send(Address, Coin),
    /// Has the wallet pay a key's fees. A key has one allowance from each wallet, so an earlier one must be revoked.
    GrantAllowance {
        /// The key's address.
        grantee: Address,
        /// The most that it may take. It is never empty, which the chain would take for no limit.
        limit: Vec<Coin>,
        /// What it pays for.
        scope: AllowanceScope,
    },
    /// Ends the allowance of this address.
    RevokeAllowance(Address),
}

/// One line of a lease that is to be made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewItem {
    /// The SKU.
    pub sku_uuid: SkuUuid,
    /// How many.
    pub quantity: u64,
    /// The service that it sizes.
    pub service_name: Option<String>,
}

impl Message {
    /// The message that [`Message::encode`] wrote; `None` if it is damaged, or of a kind that purser never sends.
    pub fn decode(any: &Any) -> Option<Self> {
        let ids = |leases: Vec<String>| leases.iter().map(|lease| lease.parse().ok()).collect::<Option<_>>();
        if let Some(billing::MsgFundCredit { sender, tenant, amount }) = unpack(any) {
            let amount = coin(amount?).ok()?;
            Some(if sender == tenant {
                Self::FundCredit(amount)
            } else {
                Self::FundCreditOf(tenant.parse().ok()?, amount)
            })
        } else if let Some(MsgSend { to_address, amount, .. }) = unpack(any) {
            let [amount] = <[Coin; 1]>::try_from(coins(amount).ok()?).ok()?;
            Some(Self::Send(to_address.parse().ok()?, amount))
        } else if let Some(MsgGrantAllowance { grantee, allowance, .. }) = unpack(any) {
            let (limit, scope) = decode_allowance(&allowance?).ok().filter(|(limit, _)| !limit.is_empty())?;
            Some(Self::GrantAllowance { grantee: grantee.parse().ok()?, limit, scope: scope? })
        } else if let Some(MsgRevokeAllowance { grantee, .. }) = unpack(any) {
            Some(Self::RevokeAllowance(grantee.parse().ok()?))
        } else if let Some(billing::MsgCreateLease { items, meta_hash, .. }) = unpack(any) {
            let item = |billing::LeaseItemInput { sku_uuid, quantity, service_name }| {
                Some(NewItem { sku_uuid: sku_uuid.parse().ok()?, quantity, service_name: non_empty(service_name) })
            };
            let hash = <[u8; 32]>::try_from(meta_hash).ok().map(MetaHash::from);
            Some(Self::CreateLease(items.into_iter().map(item).collect::<Option<_>>()?, hash))
        } else if let Some(billing::MsgCancelLease { lease_uuids, .. }) = unpack(any) {
            Some(Self::CancelLeases(ids(lease_uuids)?))
        } else if let Some(billing::MsgCloseLease { lease_uuids, reason, .. }) = unpack(any) {
            Some(Self::CloseLeases(ids(lease_uuids)?, reason))
        } else {
            let billing::MsgSetItemCustomDomain { lease_uuid, service_name, custom_domain, .. } = unpack(any)?;
            let lease = lease_uuid.parse().ok()?;
            Some(Self::SetDomain { lease, service: non_empty(service_name), domain: non_empty(custom_domain) })
        }
    }

    /// The message as `tenant` sends it.
    pub fn encode(&self, tenant: &Address) -> Any {
        let tenant = tenant.to_string();
        let ids = |leases: &[LeaseUuid]| leases.iter().map(LeaseUuid::to_string).collect();
        match self {
            Self::FundCredit(amount) => {
                proto::pack(&billing::MsgFundCredit { sender: tenant.clone(), tenant, amount: Some(wire_coin(amount)) })
            }
            Self::CreateLease(items, hash) => {
                let item = |item: &NewItem| billing::LeaseItemInput {
                    sku_uuid: item.sku_uuid.to_string(),
                    quantity: item.quantity,
                    service_name: item.service_name.clone().unwrap_or_default(),
                };
                let meta_hash = hash.map(|hash| hash.as_bytes().to_vec()).unwrap_or_default();
                proto::pack(&billing::MsgCreateLease { tenant, items: items.iter().map(item).collect(), meta_hash })
            }
            Self::CancelLeases(leases) => proto::pack(&billing::MsgCancelLease { tenant, lease_uuids: ids(leases) }),
            Self::CloseLeases(leases, reason) => proto::pack(&billing::MsgCloseLease {
                sender: tenant,
                lease_uuids: ids(leases),
                reason: reason.clone(),
            }),
            Self::SetDomain { lease, service, domain } => proto::pack(&billing::MsgSetItemCustomDomain {
                sender: tenant,
                lease_uuid: lease.to_string(),
                service_name: service.clone().unwrap_or_default(),
                custom_domain: domain.clone().unwrap_or_default(),
            }),
            Self::FundCreditOf(other, amount) => proto::pack(&billing::MsgFundCredit {
                sender: tenant,
                tenant: other.to_string(),
                amount: Some(wire_coin(amount)),
            }),
            Self::Send(to, amount) => proto::pack(&MsgSend {
                from_address: tenant,
                to_address: to.to_string(),
                amount: vec![wire_coin(amount)],
            }),
            Self::GrantAllowance { grantee, limit, scope } => proto::pack(&MsgGrantAllowance {
                granter: tenant,
                grantee: grantee.to_string(),
                allowance: Some(encode_allowance(limit, *scope)),
            }),
            Self::RevokeAllowance(grantee) => {
                proto::pack(&MsgRevokeAllowance { granter: tenant, grantee: grantee.to_string() })
            }
        }
    }
}

pub(super) fn unpack<M: prost::Name + Default>(any: &Any) -> Option<M> {
    if any.type_url == M::type_url() { M::decode(&*any.value).ok() } else { None }
}

pub(super) fn wire_coin(coin: &Coin) -> proto::Coin {
    proto::Coin { denom: coin.denom.as_str().to_owned(), amount: coin.amount.to_string() }
}

/// What a transaction pays, whether or not its messages succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fee {
    /// The amount.
    pub coins: Vec<Coin>,
    /// The gas limit that it buys.
    pub gas: u64,
}

/// A transaction before it is signed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Draft {
    /// The encoded messages, which succeed or fail together.
    pub messages: Vec<Any>,
    /// The fee.
    pub fee: Fee,
    /// The signer's account number and sequence.
    pub account: Account,
    /// A public note.
    pub memo: String,
    /// The last block that may hold it; 0 for no limit.
    pub timeout_height: u64,
}

impl Draft {
    /// A draft with no memo and no timeout.
    pub fn new(messages: Vec<Any>, fee: Fee, account: Account) -> Self {
        Self { messages, fee, account, memo: String::new(), timeout_height: 0 }
    }

    fn body(&self) -> tx::TxBody {
        let (messages, memo) = (self.messages.clone(), self.memo.clone());
        tx::TxBody { messages, memo, timeout_height: self.timeout_height, ..Default::default() }
    }

    fn auth_info(&self, signer: &SignerAccount) -> tx::AuthInfo {
        let single = tx::mode_info::Single { mode: SignMode::Direct as i32 };
        let info = tx::SignerInfo {
            public_key: Some(proto::pack(&PubKey { key: signer.public_key.as_bytes().to_vec() })),
            mode_info: Some(tx::ModeInfo { sum: Some(tx::mode_info::Sum::Single(single)) }),
            sequence: self.account.sequence,
        };
        let amount = self.fee.coins.iter().map(wire_coin).collect();
        let granter = signer.sponsor.as_ref().map(|sponsor| sponsor.wallet.to_string()).unwrap_or_default();
        let fee = tx::Fee { amount, gas_limit: self.fee.gas, granter, ..Default::default() };
        tx::AuthInfo { signer_infos: vec![info], fee: Some(fee), ..Default::default() }
    }

    /// Signs it. The signer may change the fee and the memo; any other change is refused.
    pub async fn sign(&self, signer: &dyn Signer, chain_id: &str) -> Result<SignedTx, SignerError> {
        let (body, auth_info) = (self.body(), self.auth_info(&signer.account().await?));
        let request = SignRequest {
            body_bytes: body.encode_to_vec(),
            auth_info_bytes: auth_info.encode_to_vec(),
            chain_id: chain_id.to_owned(),
            account_number: self.account.number,
        };
        let signed = signer.sign_direct(&request).await?;
        let SignRequest { body_bytes, auth_info_bytes, .. } = signed.request;
        let fee = unchanged_but_for_fee(&body, &auth_info, &body_bytes, &auth_info_bytes).ok_or_else(|| {
            SignerError::Failed("the wallet changed more than the fee and memo of the transaction".to_owned())
        })?;
        let bytes =
            tx::TxRaw { body_bytes, auth_info_bytes, signatures: vec![signed.signature.to_vec()] }.encode_to_vec();
        Ok(SignedTx { hash: TxHash::of(&bytes), bytes, fee })
    }
}

fn unchanged_but_for_fee(body: &tx::TxBody, auth: &tx::AuthInfo, body_bytes: &[u8], auth_bytes: &[u8]) -> Option<Fee> {
    let signed_body = tx::TxBody { memo: body.memo.clone(), ..tx::TxBody::decode(body_bytes).ok()? };
    let signed_auth = tx::AuthInfo::decode(auth_bytes).ok()?;
    let fee = signed_auth.fee.filter(|_| signed_body == *body && signed_auth.signer_infos == auth.signer_infos)?;
    Some(Fee { coins: coins(fee.amount).ok()?, gas: fee.gas_limit })
}

/// A transaction that is ready to send. Sending it twice is safe; signing it again is not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignedTx {
    /// The encoded `TxRaw`.
    pub bytes: Vec<u8>,
    /// Their hash.
    pub hash: TxHash,
    /// The fee that was signed.
    pub fee: Fee,
}

/// A node's answer to a broadcast.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The node has the transaction, from now or from before. It may still never land.
    Admitted,
    /// The node refused it, at no cost. That is final only if these bytes were never sent before.
    Refused(Rejection),
}

impl ChainClient {
    /// The gas that a draft would use. Give it a fee: without one the estimate is too low.
    pub async fn simulate(&self, draft: &Draft, signer: &SignerAccount) -> Result<u64, ChainError> {
        #[derive(Deserialize)]
        struct Simulation {
            gas_info: GasInfo,
        }
        #[derive(Deserialize)]
        struct GasInfo {
            #[serde(deserialize_with = "from_text")]
            gas_used: u64,
        }
        let unsigned = tx::TxRaw {
            body_bytes: draft.body().encode_to_vec(),
            auth_info_bytes: draft.auth_info(signer).encode_to_vec(),
            signatures: vec![Vec::new()],
        };
        // Unlike the gRPC service, this path keeps a failure's codespace and code.
        let reply = present(self.query_raw("/app/simulate", &unsigned.encode_to_vec()).await?.value)?;
        Ok(serde_json::from_slice::<Simulation>(&reply).map_err(ChainError::malformed)?.gas_info.gas_used)
    }

    /// Sends signed bytes, once. After an error the transaction may or may not be on its way.
    pub async fn broadcast(&self, bytes: &[u8]) -> Result<Admission, ChainError> {
        #[derive(Deserialize)]
        struct Reply {
            code: u32,
            #[serde(default)]
            codespace: String,
            #[serde(default)]
            log: String,
            hash: TxHash,
        }
        match self.call::<Reply>("broadcast_tx_sync", &json!({"tx": BASE64_STANDARD.encode(bytes)})).await {
            Ok(reply) if reply.hash != TxHash::of(bytes) => {
                Err(ChainError::malformed("it acknowledged a transaction with another hash"))
            }
            Ok(Reply { code: 0, .. }) => Ok(Admission::Admitted),
            Ok(Reply { code, codespace, log, .. }) => Ok(Admission::Refused(Rejection::new(&codespace, code, &log))),
            Err(ChainError::Rpc { fault: RpcFault::AlreadySeen, .. }) => Ok(Admission::Admitted),
            Err(error) => Err(error),
        }
    }
}
