//! The allowances that no recording covers: periodic ones, and those for certain messages.

use prost::Message as _;
use purser_protocol::{
    Signer,
    chain::{AllowanceScope, Message},
    proto::{self, Any, cosmos::feegrant::v1beta1::*, pack, tendermint::google::protobuf::Duration},
};
use purser_sandbox::PWR;

use crate::tenant::*;

/// A wallet, and a key with credit that names the wallet as the payer of its fees.
async fn wallet_and_key() -> (Tenant, Tenant) {
    let wallet = Tenant::new();
    let key = wallet.key.derive_account(wallet.sandbox.chain_id(), 0, &"ci".parse().unwrap()).await.unwrap();
    wallet.send(Message::FundCreditOf(key.signer().address().clone(), pwr(1_000_000))).await.unwrap();
    let key = Tenant::of(wallet.sandbox.clone(), wallet.clock.clone(), key.signer().clone());
    (wallet, key)
}

fn fees(count: u64) -> Vec<proto::Coin> {
    vec![proto::Coin { denom: PWR.to_owned(), amount: (count * FEE).to_string() }]
}

fn hourly(each: Vec<proto::Coin>, total: Vec<proto::Coin>) -> Any {
    pack(&PeriodicAllowance {
        basic: Some(BasicAllowance { spend_limit: total, expiration: None }),
        period: Some(Duration { seconds: 3600, nanos: 0 }),
        period_spend_limit: each,
        ..Default::default()
    })
}

async fn grant(wallet: &Tenant, key: &Tenant, allowance: Any) -> Result<(), String> {
    let granter = wallet.address().to_string();
    let message = MsgGrantAllowance { granter, grantee: key.address().to_string(), allowance: Some(allowance) };
    wallet.send_encoded(pack(&message)).await.map(drop)
}

async fn lease(key: &Tenant) -> Result<(), String> {
    key.send(create(vec![item(key.nano(), "", 1)], WEB)).await.map(drop)
}

async fn left_in_period(wallet: &Tenant, key: &Tenant) -> Vec<proto::Coin> {
    let request = QueryAllowanceRequest { granter: wallet.address().to_string(), grantee: key.address().to_string() };
    let reply = key.chain.query_raw("/cosmos.feegrant.v1beta1.Query/Allowance", &request.encode_to_vec()).await;
    let grant = QueryAllowanceResponse::decode(&*reply.unwrap().value.unwrap()).unwrap().allowance.unwrap();
    PeriodicAllowance::decode(&*grant.allowance.unwrap().value).unwrap().period_can_spend
}

#[tokio::test(start_paused = true)]
async fn a_periodic_allowance_renews_at_its_next_use_until_its_total_is_spent() {
    let (wallet, key) = wallet_and_key().await;
    grant(&wallet, &key, hourly(fees(2), fees(3))).await.unwrap();
    assert_eq!(left_in_period(&wallet, &key).await, []);
    lease(&key).await.unwrap();
    assert_eq!(left_in_period(&wallet, &key).await, fees(1));
    lease(&key).await.unwrap();
    assert_eq!(lease(&key).await.unwrap_err(), "admission feegrant 2");
    key.wait(HOUR + MINUTE).await;
    assert_eq!(left_in_period(&wallet, &key).await, []);
    lease(&key).await.unwrap();
    assert_eq!(lease(&key).await.unwrap_err(), "admission sdk 38");
}

#[tokio::test(start_paused = true)]
async fn an_allowance_for_certain_messages_pays_for_no_other() {
    let (wallet, key) = wallet_and_key().await;
    let limit = vec![pwr(2 * FEE)];
    let only_endings =
        Message::GrantAllowance { grantee: key.address().clone(), limit, scope: AllowanceScope::Endings };
    wallet.send(only_endings).await.unwrap();
    assert_eq!(lease(&key).await.unwrap_err(), "admission feegrant 7");
    let absent = "019b0000-0000-7000-8000-000000000001".parse().unwrap();
    assert_eq!(key.send(Message::CancelLeases(vec![absent])).await.unwrap_err(), "block billing 2");
    let allowance = key.chain.allowance(wallet.address(), key.address()).await.unwrap().unwrap();
    assert_eq!((allowance.left, allowance.scope), (vec![pwr(FEE)], Some(AllowanceScope::Endings)));
}

#[tokio::test(start_paused = true)]
async fn an_allowance_that_makes_no_sense_is_refused() {
    let (wallet, key) = wallet_and_key().await;
    let only = |allowed_messages, inner| pack(&AllowedMsgAllowance { allowance: Some(inner), allowed_messages });
    let basic = pack(&BasicAllowance::default());
    assert_eq!(grant(&wallet, &key, hourly(Vec::new(), fees(1))).await.unwrap_err(), "block sdk 10");
    assert_eq!(grant(&wallet, &key, only(Vec::new(), basic.clone())).await.unwrap_err(), "block feegrant 6");
    let deep = (0..20).fold(basic, |inner, _| only(vec!["/a".to_owned()], inner));
    assert_eq!(grant(&wallet, &key, deep).await.unwrap_err(), "admission sdk 2");
}
