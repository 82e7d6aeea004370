use purser_protocol::{
    Coin,
    chain::{Faucet, FaucetError},
};
use purser_sandbox::{Fault, MFX, PWR};

use crate::net::*;

#[tokio::test(start_paused = true)]
async fn each_denom_on_offer_arrives_and_then_cools_down() {
    let net = Net::new();
    let faucet = Faucet::new(net.clone(), net.sandbox.faucet_url());
    let stranger = "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta".parse().unwrap();
    let status = faucet.status().await.unwrap();
    assert_eq!(status.chain_id, net.sandbox.chain_id());
    for denom in &status.available_tokens {
        faucet.credit(&stranger, denom).await.unwrap();
        assert!(matches!(faucet.credit(&stranger, denom).await, Err(FaucetError::Cooldown)));
    }
    let balances = net.chain().balances(&stranger).await.unwrap();
    assert_eq!(balances, [Coin::new(100_000_000, PWR), Coin::new(100_000_000, MFX)]);
    let refusal = faucet.credit(&stranger, &"uatom".into()).await;
    assert!(matches!(refusal, Err(FaucetError::Refused { status: 422, .. })));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_may_have_started_the_cooldown_is_neither_repeated_nor_taken_for_a_grant() {
    for fault in [Fault::LostReply, Fault::GatewayTimeout, Fault::ProxyPage] {
        let net = Net::new();
        let faucet = Faucet::new(net.clone(), net.sandbox.faucet_url());
        net.sandbox.inject(fault);
        assert!(faucet.credit(KEY.address(), &MFX.into()).await.is_err(), "{fault}");
        assert_eq!(net.requests().len(), 1, "{fault}");
        assert!(faucet.status().await.is_err(), "{fault}");
    }
}
