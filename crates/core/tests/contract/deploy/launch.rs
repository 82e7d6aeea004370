//! From an approved plan to a running app.

use std::sync::Arc;

use purser_core::{ErrorKind, Options, Policy, Recovery, Step};
use purser_protocol::{Clock, MetaHash, chain::LeaseState, proto::billing};
use purser_sandbox::{Fault, Fred, NewSku, Target, TxStatus};

use crate::support::*;

fn slow(start_seconds: u64) -> World {
    World::with(purser_sandbox::Options::default().start_time(seconds(start_seconds)))
}

#[tokio::test(start_paused = true)]
async fn a_deploy_reports_its_steps_in_order_and_the_lease_as_soon_as_it_exists() {
    let (mut world, host) = (slow(7), Host::new());
    world.shelf = Some(Arc::default());
    let result = world.deploy(web(), &host).await.unwrap();
    let mut kinds = host.kinds();
    kinds.dedup();
    assert_eq!(
        kinds,
        [
            "readiness_evaluated",
            "deployment_plan_rendered",
            "user_confirmed",
            "deploy_app_broadcast",
            "transaction_sent",
            "lease_created",
            "manifest_uploaded",
            "deploy_response_classified",
            "polling_for_readiness",
            "manifest_saved",
            "app_ready_confirmed",
            "success_rendered",
        ]
    );
    assert_eq!(host.events("lease_created")[0]["leaseUuid"], json!(result.lease_uuid));
    assert_eq!(host.events("transaction_sent")[0]["transactionHash"], json!(world.transactions()[0].hash));
    assert_eq!(host.events("deploy_response_classified")[0]["outcome"], "needs_wait");
    let polls = host.events("polling_for_readiness");
    let polls: Vec<_> = polls.iter().map(|poll| json!([poll["attempt"], poll["elapsedMs"], poll["state"]])).collect();
    assert_eq!(polls, [(1, 0), (2, 3000), (3, 6000)].map(|(attempt, ms)| json!([attempt, ms, "LEASE_STATE_PENDING"])));
    assert_eq!(host.seen().completions, [json!(result)]);
}

#[tokio::test(start_paused = true)]
async fn the_uploaded_hashed_and_saved_manifests_are_the_same_bytes() {
    let (mut world, host, shelf) = (World::new(), Host::new(), Arc::new(Shelf::default()));
    world.shelf = Some(shelf.clone());
    let result = world.deploy(flat(json!({"env": {"Z": "é \"<ü>\" 😀\n", "A": "1"}})), &host).await.unwrap();
    let (lease, saved) = (world.only_lease(), shelf.saved.lock().unwrap().remove(0));
    assert_eq!(lease.uploaded.as_deref(), Some(saved.manifest_json.as_bytes()));
    let hash = MetaHash::of(saved.manifest_json.as_bytes());
    assert_eq!((saved.meta_hash_hex, host.seen().plans[0].meta_hash), (hash, Some(hash)));
    assert_eq!(hex::encode(lease.meta_hash), hash.to_string());
    assert_eq!(result.manifest_path, format!("shelf/{}", lease.uuid));
}

#[tokio::test(start_paused = true)]
async fn a_failed_save_is_told_and_the_deploy_still_succeeds() {
    let (mut world, host) = (World::new(), Host::new());
    world.shelf = Some(Arc::new(Shelf { is_full: true, ..Shelf::default() }));
    assert_eq!(world.deploy(web(), &host).await.unwrap().manifest_path, "");
    assert_says(&host.events("notice")[0]["message"], &["the shelf is full"]);
    assert_eq!(host.events("manifest_saved").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn each_running_instances_address_is_listed_once() {
    let world = World::new();
    world.wire.edit_json("provider/connection", |body| {
        let instances = body["connection"]["services"]["web"]["instances"].as_array_mut().unwrap();
        instances.push(instances[0].clone());
    });
    let result = world.deploy(stack(json!({})), &Host::new()).await.unwrap();
    assert_eq!((result.lease_state, result.urls.len()), (LeaseState::Active, 1));
    assert!(result.urls[0].starts_with("https://web") && result.urls[0].ends_with(".first.sandbox.invalid/"));
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_says_ready_is_no_success_while_a_container_has_exited() {
    let world = World::new();
    world.wire.edit_json("provider/connection", |body| {
        body["connection"]["services"]["db"]["instances"][0]["status"] = json!("exited");
    });
    assert_says(
        world.deploy(stack(json!({})), &Host::new()).await.unwrap_err(),
        &["a container of the app has exited"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_provider_whose_backend_stops_during_the_wait_leaves_the_app_unknown() {
    let world = World::new();
    world.kill_after(UPLOAD, world.deploy(web(), &Host::new())).await;
    tokio::time::sleep(seconds(30)).await;
    world.sandbox.inject(purser_sandbox::Fault::BackendDown);
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    assert_says(&error, &["the app's state is unknown"]);
    assert!(error.unfinished().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_says_ready_is_no_success_until_the_lease_is_active() {
    let (world, host) = (World::new(), Host::new());
    world.wire.edit_lease(|lease| lease.set_state(billing::LeaseState::Pending));
    let error = world.deploy(web(), &host).await.unwrap_err();
    let details = json!({
        "readiness_reason": "final_state_mismatch", "operation": "deploy", "observed_state": "LEASE_STATE_PENDING",
        "readiness_unconfirmed": true, "partial": true, "lease_uuid": world.only_lease().uuid,
    });
    assert_fails(&error, "DEPLOY_READINESS_UNCONFIRMED", details);
    assert_eq!(host.seen().completions.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_app_whose_address_cannot_be_had_still_succeeds() {
    let world = World::new();
    world.wire.refuse("provider/connection", 500);
    assert_eq!(world.deploy(web(), &Host::new()).await.unwrap().urls, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_domain_is_claimed_before_the_upload_and_its_dns_record_is_told() {
    let (world, host) = (World::new(), Host::new());
    let spec = stack(json!({"customDomain": "App.Example.com", "serviceName": "web"}));
    let result = world.deploy(spec, &host).await.unwrap();
    assert_eq!(json!(result.custom_domain), DOMAIN);
    assert_eq!(world.only_lease().items[0].custom_domain, DOMAIN);
    let writes =
        world.wire.sent().into_iter().map(|sent| sent.name).filter(|name| [BROADCAST, UPLOAD].contains(&&**name));
    assert_eq!(writes.collect::<Vec<_>>(), [BROADCAST, BROADCAST, UPLOAD]);
    assert_says(&host.events("notice")[0]["message"], &["app.example.com needs a DNS record: CNAME web"]);
    let fees: Vec<_> = world.transactions().into_iter().flat_map(|tx| tx.fee).collect();
    let total = |coins| purser_protocol::Coin::total(coins, &fees[0].denom);
    assert!(total(&fees) <= total(&host.seen().prompts[0].fee_ceiling));
}

#[tokio::test(start_paused = true)]
async fn a_start_that_outlasts_the_wait_is_unconfirmed_and_keeps_its_lease() {
    let world = slow(120).with_options(Options::default().ready_timeout(seconds(20)));
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    let details = json!({
        "readiness_unconfirmed": true, "partial": true, "lease_uuid": world.only_lease().uuid, "failedStep": "poll",
        "poll_reason": "deadline", "last_state": "LEASE_STATE_PENDING", "last_provision_status": "provisioning",
    });
    assert_fails(&error, "DEPLOY_READINESS_UNCONFIRMED", details);
    assert_says(error.next_step().unwrap(), &["do not deploy it again"]);
    assert!(error.unfinished().is_some() && !error.is_retryable() && world.only_lease().is_open());
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_falls_silent_is_no_verdict() {
    let world = World::new();
    world.wire.after(UPLOAD, |wire| wire.sandbox.inject(Fault::ProviderDown));
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    let details = json!({"poll_reason": "provider_unreachable", "last_state": "LEASE_STATE_ACTIVE"});
    assert_fails(&error, "DEPLOY_READINESS_UNCONFIRMED", details);
    assert_says(causes(&error), &["connection was refused"]);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_fails_in_passing_is_repeated() {
    let once =
        [Fault::UploadUnavailable, Fault::LostRequest, Fault::LostReply, Fault::RateLimited, Fault::GatewayTimeout];
    for fault in once {
        let (world, host) = (World::new(), Host::new());
        world.sandbox.inject(fault.on(Target::Upload).times(1));
        world.deploy(web(), &host).await.unwrap();
        assert_eq!((world.sandbox.faults_struck(), host.seen().failures), (vec![fault], vec![]));
        assert!(world.only_lease().ready, "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_a_proxy_swallowed_is_repeated() {
    let world = World::new();
    world.sandbox.inject(Fault::ProxyPage.on(Target::Upload).times(1));
    world.running(web()).await;
    assert!(world.only_lease().ready && world.clock.elapsed() < seconds(10));
}

#[tokio::test(start_paused = true)]
async fn a_dead_container_fails_at_once_with_its_reason_and_logs() {
    let (world, host) = (World::new(), Host::new());
    let error = world.deploy(flat(json!({"command": ["false"]})), &host).await.unwrap_err();
    let details =
        json!({"lease_uuid": world.only_lease().uuid, "lease_state": "LEASE_STATE_REJECTED", "partial": null});
    assert_fails(&error, "TX_FAILED", details);
    assert_says(&error, &["container exited during startup", "app/0 | sandbox: the process exited with status 1"]);
    assert_eq!(host.events("deploy_response_classified")[0]["outcome"], "failed");
    assert_eq!((host.seen().failures, error.unfinished()), (vec![], None));
    assert!(world.clock.elapsed() < seconds(1));
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_says_what_to_fix_and_when_its_logs_will_come() {
    let world = World::new();
    world.sandbox.inject(Fault::WithheldLogs);
    assert_says(world.deploy(flat(json!({"command": ["false"]})), &Host::new()).await.unwrap_err(), &["five minutes"]);
    let error = world.deploy(flat(json!({"image": "nginx:absent"})), &Host::new()).await.unwrap_err();
    assert_says(error.next_step().unwrap(), &["name and tag"]);
    assert_omits(error, &["five minutes"]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_expires_during_the_upload_is_a_plain_failure() {
    let (world, host) = (World::new(), Host::new());
    world.sandbox.inject(Fault::ExpiresMidUpload);
    let error = world.deploy(web(), &host).await.unwrap_err();
    assert_eq!((error.kind(), host.seen().failures), (&ErrorKind::LeaseEnded(LeaseState::Expired), vec![]));
    assert_says(error, &["never billed"]);
}

#[tokio::test(start_paused = true)]
async fn a_size_that_runs_nothing_is_reported_as_billed() {
    let world = World::new();
    world.sandbox.add_sku(NewSku::hourly(Fred::First, "support", pwr(3600)).billing_only()).unwrap();
    let error = world.deploy(flat(json!({"size": "support"})), &Host::new()).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Partial(Step::Upload));
    assert_says(error.next_step().unwrap(), &["close the lease", "billed"]);

    let policy = Policy::approve().recover_by([Recovery::CloseLease]);
    let error = world.deploy(flat(json!({"size": "support", "image": "caddy"})), &policy).await.unwrap_err();
    assert_eq!(
        (error.kind(), world.leases()[1].state),
        (&ErrorKind::Recovered(Recovery::CloseLease), LeaseState::Closed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_fee_that_the_node_finds_too_low_is_that_error_at_once() {
    let mut world = World::new();
    world.network.gas_prices = vec!["0.01umfx".parse().unwrap()];
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    assert_fails(&error, "TX_FAILED", json!({"partial": null, "operation_id": null}));
    assert_says(&error, &["insufficient fee", "It cost nothing."]);
    assert_says(error.next_step().unwrap(), &["gas price"]);
    assert_eq!(world.clock.elapsed(), seconds(0));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_fails_in_a_block_keeps_its_hash_code_and_height() {
    let world = World::new();
    let nano = world.sandbox.sku(Fred::First, "docker-nano").unwrap();
    world.wire.before(BROADCAST, move |wire| wire.sandbox.set_sku_active(nano, false).unwrap());
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    let tx = world.transactions().remove(0);
    let TxStatus::Failed(log) = tx.status else { panic!("{:?}", tx.status) };
    let details =
        json!({"sent": true, "confirmed": true, "transactionHash": tx.hash, "rawLog": log, "module": "billing"});
    assert_fails(&error, "TX_FAILED", details);
    assert!(error.details()["code"].as_u64() > Some(0) && error.details()["height"].is_string());
    assert_says(error, &["Only its fee"]);
}
