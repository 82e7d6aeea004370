use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::join_all;
use jiff::SignedDuration;
use purser_protocol::{
    Clock, Request, Response, TransportError, TransportFault, Trust,
    provider::{IdempotencyKey, ProviderClient, ProviderError, ProvisionStatus, Tokens},
};
use purser_sandbox::{Fault, Fred};
use serde_json::json;

use crate::net::*;

fn tokens(requests: &[Request]) -> BTreeSet<&str> {
    requests.iter().map(|request| request.header("authorization").unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn no_single_use_token_is_sent_twice_or_from_too_far_ahead() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
    provider.restart(lease, None).await.unwrap();
    provider.update(lease, WEB, None).await.unwrap();
    let clients = vec![provider; 40];
    for connection in join_all(clients.iter().map(|client| client.connection(lease))).await {
        assert_eq!(connection.unwrap().unwrap().urls().len(), 1);
    }
    let requests = net.requests();
    assert_eq!((requests.len(), tokens(&requests).len()), (42, 42));
}

#[tokio::test(start_paused = true)]
async fn reads_share_a_token_while_it_is_fresh() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
    for _ in 0..60 {
        provider.status(lease).await.unwrap();
        net.clock.sleep(Duration::from_secs(1)).await;
    }
    let requests = net.requests();
    assert_eq!((requests.len(), tokens(&requests).len()), (60, 4));
}

#[tokio::test(start_paused = true)]
async fn a_token_that_another_process_spent_is_replaced() {
    let net = Net::new();
    let lease = net.app(Fred::First).await;
    net.provider(Fred::First).connection(lease).await.unwrap();
    net.provider(Fred::First).restart(lease, None).await.unwrap();
    let requests = net.requests();
    assert_eq!((requests.len(), tokens(&requests).len()), (3, 2));
    assert_eq!(net.provider(Fred::First).releases(lease).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_process_finds_an_unspent_token_just_after_another_spent_several() {
    let net = Net::new();
    let (lease, earlier) = (net.app(Fred::First).await, net.provider(Fred::First));
    for _ in 0..5 {
        earlier.connection(lease).await.unwrap();
    }
    net.provider(Fred::First).restart(lease, None).await.unwrap();
    assert_eq!(earlier.releases(lease).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn eight_processes_at_once_each_get_a_token_through() {
    let net = Net::new();
    let lease = net.app(Fred::First).await;
    for _ in 0..20 {
        let processes = [(); 8].map(|()| net.provider(Fred::First));
        assert!(join_all(processes.iter().map(|process| process.connection(lease))).await.iter().all(Result::is_ok));
        net.clock.sleep(Duration::from_secs(60)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_clock_costs_one_refusal_and_no_wait() {
    for seconds in [-86_400, -31, 11, 45, 86_400] {
        let net = Net::new();
        let lease = net.app(Fred::First).await;
        let provider = net.provider_by(Arc::new(net.clock.skewed(SignedDuration::from_secs(seconds))), Fred::First);
        provider.connection(lease).await.unwrap();
        provider.status(lease).await.unwrap();
        assert_eq!(net.times(), [0; 3], "{seconds} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_refuses_every_token_is_given_up_on() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
    net.tamper(|request| request.headers.clear());
    assert_eq!(provider.status(lease).await.unwrap_err().status(), Some(401));
    assert_eq!(net.requests().len(), 2);
    assert_eq!(provider.restart(lease, None).await.unwrap_err().status(), Some(401));
    assert_eq!(net.requests().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out_even_for_a_write() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
    net.script([Ok(Response::new(429, "").with_header("retry-after", "9"))]);
    provider.restart(lease, None).await.unwrap();
    assert_eq!(net.times(), [0, 9000]);

    assert!(join_all((0..40).map(|_| provider.status(lease))).await.iter().all(Result::is_ok));
    assert!(net.requests().len() > 40);

    net.sandbox.inject(Fault::RateLimited);
    let error = provider.without_retries().status(lease).await.unwrap_err();
    assert_eq!((error.retry_after(), net.requests().len()), (Some(Duration::from_secs(1)), 1));
    assert_eq!((provider.status(lease).await.unwrap_err().status(), net.requests().len()), (Some(429), 9));
}

#[tokio::test(start_paused = true)]
async fn after_an_unclear_answer_a_read_is_repeated_and_a_write_is_not() {
    for fault in [Fault::LostRequest, Fault::LostReply, Fault::ServerError, Fault::GatewayTimeout, Fault::ProxyPage] {
        let net = Net::new();
        let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
        net.sandbox.inject(fault.times(3));
        assert!(provider.connection(lease).await.unwrap().is_some(), "{fault}");
        assert_eq!(tokens(&net.requests()).len(), 4, "{fault}");

        net.sandbox.inject(fault);
        for write in [
            provider.upload(lease, WEB).await,
            provider.restart(lease, None).await,
            provider.update(lease, WEB, None).await,
            provider.restore(lease, lease).await,
        ] {
            assert!(write.is_err_and(|error| error.is_transient()), "{fault}");
        }
        assert_eq!(net.requests().len(), 4, "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_sent_twice_under_one_key_runs_once() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::Second), net.app(Fred::Second).await);
    let (key, newer) = (IdempotencyKey::new(&*net.clock), br#"{"image":"nginx:1.28"}"#);
    for _ in 0..2 {
        provider.update(lease, newer, Some(key)).await.unwrap();
    }
    let manifests: Vec<_> = provider.releases(lease).await.unwrap().iter().map(|release| release.manifest()).collect();
    assert_eq!(manifests, [Some(WEB.to_vec()), Some(newer.to_vec())]);
}

#[tokio::test(start_paused = true)]
async fn a_404_is_absence_only_from_the_provider_itself() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.lease(Fred::First).await);
    assert!(provider.provision(lease).await.unwrap().is_none());
    for proxy in [reply(404, &json!({"error": "not_found"})), Ok(Response::new(404, "<html>"))] {
        net.script([proxy]);
        assert_eq!(provider.provision(lease).await.unwrap_err().status(), Some(404));
    }
}

#[tokio::test(start_paused = true)]
async fn newer_words_and_null_collections_are_read() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.lease(Fred::First).await);
    let replies = [
        json!({"state": "LEASE_STATE_PAUSED", "provision_status": "migrating", "new": 1}),
        json!({"releases": null}),
        json!({"logs": null}),
    ];
    net.script(replies.iter().map(|body| reply(200, body)));
    let status = provider.status(lease).await.unwrap();
    assert_eq!(status.provision_status, Some(ProvisionStatus::Changing("migrating".into())));
    assert!(!status.state.is_terminal());
    assert!(provider.releases(lease).await.unwrap().is_empty());
    assert!(provider.logs(lease, 1).await.unwrap().unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn every_request_is_guarded_and_capped_and_an_oversized_reply_is_not_asked_for_again() {
    let net = Net::new();
    let (provider, lease) = (net.provider(Fred::First), net.app(Fred::First).await);
    provider.health().await.unwrap();
    provider.releases(lease).await.unwrap();
    provider.logs(lease, 10).await.unwrap();
    let limits = |request: &Request| (request.trust, request.timeout.as_secs(), request.max_reply_bytes >> 20);
    assert_eq!(
        net.requests().iter().map(limits).collect::<Vec<_>>(),
        [(Trust::Untrusted, 5, 10), (Trust::Untrusted, 30, 48), (Trust::Untrusted, 30, 48)]
    );
    net.tamper(|request| request.max_reply_bytes = 10);
    let error = provider.status(lease).await.unwrap_err();
    assert!(matches!(error, ProviderError::Transport(TransportError { fault: TransportFault::TooLarge, .. })));
    assert_eq!(net.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_providers_words_are_cut_short_and_made_safe() {
    let net = Net::new();
    let lease = net.lease(Fred::First).await;
    net.script([reply(400, &json!({"error": "\u{1b}[2J\u{202e}\n".repeat(10_000), "code": 400}))]);
    let message = net.provider(Fred::First).status(lease).await.unwrap_err().to_string();
    assert!(message.len() < 700 && !message.contains(['\u{1b}', '\u{202e}', '\n']), "{message}");
}

#[tokio::test(start_paused = true)]
async fn only_a_web_address_makes_a_client() {
    let net = Net::new();
    let tokens = Arc::new(Tokens::new(Arc::new(KEY.clone()), net.clock.clone()));
    for url in ["", "provider.test", "ftp://provider.test"] {
        let client = ProviderClient::new(net.clone(), net.clock.clone(), tokens.clone(), url);
        assert!(matches!(client, Err(ProviderError::NoAddress)), "{url}");
    }
}
