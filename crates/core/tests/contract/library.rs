//! What holds for every flow: hooks, JSON shapes, retries, secrets and independence from the machine.

use std::{
    path::Path,
    sync::atomic::{AtomicU32, Ordering},
};

use purser_core::{Abort, DomainArgs, Error, ErrorKind, Options, Plan, Policy, Verdict, redact};
use purser_protocol::{Clock, TransportError, TransportFault, Trust};
use purser_sandbox::{Fault, Fred, Target};
use serde_json::Value;

use crate::support::*;

const PHRASE: &str = "legal winner thank year wave sausage worth useful legal winner thank yellow";

#[track_caller]
fn assert_has_keys(value: &Value, keys: &[&str]) {
    for key in keys {
        assert!(value.get(key).is_some(), "no `{key}` in {value:#}");
    }
}

/// The paths of a crate's source files that hold any of these words.
fn sources_with(folder: &Path, words: &[&str]) -> Vec<String> {
    let found = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).flat_map(|path| {
        if path.is_dir() {
            // The simulation is test code, and takes its seeds from the environment.
            return if path.ends_with("simulation") { Vec::new() } else { sources_with(&path, words) };
        }
        let text = std::fs::read_to_string(&path).unwrap().replace("#[tokio::test]", "");
        Vec::from_iter(words.iter().any(|word| text.contains(word)).then(|| path.display().to_string()))
    });
    found.collect()
}

#[tokio::test(start_paused = true)]
async fn a_person_and_a_policy_get_the_same_requests_transactions_and_result() {
    let mut runs = Vec::new();
    for hooks in [&Host::new() as &dyn purser_core::DeployHooks, &Policy::approve()] {
        let world = World::new();
        let result = world.deploy(flat(json!({"customDomain": DOMAIN})), hooks).await.unwrap();
        let requests: Vec<_> = world.wire.sent().into_iter().map(|sent| sent.name).collect();
        runs.push((requests, world.transactions().iter().map(|tx| tx.hash).collect::<Vec<_>>(), result));
    }
    assert_eq!(runs[0], runs[1]);
}

#[tokio::test(start_paused = true)]
async fn each_flow_confirms_reports_and_completes_through_its_hooks() {
    let (world, host) = (World::new(), Host::new());
    let (purser, options) = (world.purser(), &world.options);
    let lease = purser.deploy_app(web(), &host, options).await.unwrap().lease_uuid;
    let set = DomainArgs::Set { lease_uuid: lease, fqdn: DOMAIN.to_owned(), service_name: None };
    purser.manage_domain(set, &host, options).await.unwrap();
    purser.troubleshoot_deployment(lease, &host, options).await.unwrap();
    purser.close_lease(lease, &host, options).await.unwrap();
    let seen = host.seen();
    assert_eq!(seen.asked, [Hook::Plan, Hook::Confirm, Hook::Confirm, Hook::Confirm]);
    assert_eq!(host.events("user_confirmed").len(), 3);
    let has_action: Vec<_> = seen.completions.iter().map(|result| result.get("action").is_some()).collect();
    assert_eq!(has_action, [false, true, false, false]);
}

#[tokio::test(start_paused = true)]
async fn plans_results_and_errors_keep_their_json_shapes() {
    let (world, host) = (World::new(), Host::new());
    let services = json!({
        "web": {"image": "nginx", "ports": {"80/tcp": {}}, "env": {"B": "1", "A": "1"}},
        "db": {"image": "redis", "env": {"B": "2"}},
    });
    let spec = stack(json!({"services": services, "customDomain": DOMAIN, "serviceName": "web"}));
    let result = world.deploy(spec, &host).await.unwrap();
    let plan = json!(host.seen().plans[0]);
    let summary = json!({
        "format": "stack", "serviceCount": 2, "portCount": 1, "envCount": 2, "envKeys": ["A", "B"],
        "images": ["nginx", "redis"],
    });
    assert_eq!(plan["summary"], summary);
    let readiness = json!({
        "status": "ok", "reasons": [], "suggestedActions": [],
        "walletBalances": [pwr(10_000 * TOKEN), {"denom": "umfx", "amount": "1000000000"}],
        "credits": {"availableBalances": [pwr(100 * TOKEN), mfx(100 * TOKEN)]},
        "sku": {"name": "docker-nano", "price": pwr(3600)},
    });
    assert_eq!(plan["readiness"], readiness);
    let fees = &plan["fees"];
    assert!(fees["createLease"]["gas"].is_u64() && fees["createLease"]["coins"][0]["amount"].is_string());
    assert!(fees["setDomain"]["notEstimated"] == true && fees["setDomain"]["reason"].is_string());
    let expected = json!({
        "leaseUuid": world.only_lease().uuid, "providerUuid": world.sandbox.provider_uuid(Fred::First),
        "leaseState": "LEASE_STATE_ACTIVE", "urls": result.urls, "customDomain": DOMAIN, "manifestPath": "",
    });
    assert_eq!(host.events("success_rendered"), [json!({"kind": "success_rendered", "result": expected})]);
    let error = world.deploy(web(), &Host::new().declining()).await.unwrap_err();
    assert_has_keys(&json!(error), &["code", "message", "details"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_can_be_read_without_its_validation_but_not_without_its_items() {
    let plan = json!(World::new().plan(web()).await.unwrap());
    let read = |keys: &[&str]| {
        serde_json::from_value::<Plan>(Value::from_iter(keys.iter().map(|&key| (key, plan[key].clone()))))
    };
    assert!(read(&["summary", "readiness", "fees", "leaseItems"]).unwrap().require_valid_manifest().is_ok());
    assert_says(read(&["summary", "readiness", "fees", "manifestValidation"]).unwrap_err(), &["leaseItems"]);
}

#[test]
fn a_verdict_that_cannot_be_read_is_an_error_that_shows_no_value() {
    for verdict in
        [json!("yes"), json!(null), json!({"kind": "edit_env", "env": "KEY=hunter2"}), json!({"kind": "fund"})]
    {
        let error = Verdict::from_value(verdict).err().unwrap();
        assert_fails(&error, "INVALID_CONFIG", json!({}));
        assert_omits(error, &["hunter2"]);
    }
}

#[test]
fn the_library_reads_no_environment_variable() {
    for name in ["core", "protocol", "native", "purser"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
        assert_eq!(sources_with(&folder, &["env::var", "std::env", "from_env("]), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_core_reaches_the_world_only_through_what_it_is_given() {
    for name in ["core", "protocol"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
        let native = ["std::fs", "fs::", "TcpStream", "tokio::", "thread::", "Instant::now", "Timestamp::now"];
        assert_eq!(sources_with(&folder, &native), [""; 0]);
    }
    let (world, host) = (World::new(), Host::new());
    assert_eq!(world.deploy(web(), &host).await.unwrap().manifest_path, "", "no store was given");
    assert_eq!(host.events("manifest_saved").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn requests_to_providers_are_marked_for_the_guard_and_a_blocked_one_gets_no_lease() {
    let world = World::new();
    world.deploy(web(), &Host::new()).await.unwrap();
    for sent in world.wire.sent() {
        assert_eq!(sent.request.trust == Trust::Untrusted, sent.name.starts_with("provider/"), "{}", sent.name);
    }
    let blocked = TransportError::new(TransportFault::Blocked, "its address is private");
    world.wire.rewrite("provider/health", move |reply| *reply = Err(blocked.clone()));
    assert_says(world.deploy(web(), &Host::new()).await.unwrap_err(), &["its address is private"]);
    assert_eq!(world.leases().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_observer_that_panics_changes_no_outcome() {
    let (world, host) = (World::new(), Host::new().with_panicking_observers());
    let lease = world.deploy(web(), &host).await.unwrap().lease_uuid;
    world.close(lease, &host).await.unwrap();
    world.wire.refuse("Lease", 403);
    assert_fails(&world.doctor(lease, &host).await.unwrap_err(), "QUERY_FAILED", json!({"httpStatus": 403}));
    assert_eq!((host.seen().completions.len(), host.seen().failures.len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_fails_in_passing_is_tried_three_more_times() {
    let lookup = json!({"action": "lookup", "fqdn": DOMAIN});
    for fault in [Fault::LostRequest, Fault::RateLimited, Fault::ServerError, Fault::ProxyPage] {
        let world = World::new();
        world.sandbox.inject(fault.times(3));
        world.domain(lookup.clone(), &Host::new()).await.unwrap();
        assert!((5250..=8750).contains(&world.clock.elapsed().as_millis()), "1 s, 2 s and 4 s, each within a quarter");
        world.sandbox.inject(fault);
        assert!(world.domain(lookup.clone(), &Host::new()).await.unwrap_err().is_retryable());
        assert_eq!(world.wire.count("LeaseByCustomDomain"), 8, "{fault}");
    }
    let world = World::new();
    let unknown = TransportError::new(TransportFault::UnknownHost, "no such host");
    world.wire.rewrite("LeaseByCustomDomain", move |reply| *reply = Err(unknown.clone()));
    assert!(!world.domain(lookup, &Host::new()).await.unwrap_err().is_retryable());
    assert_eq!(world.wire.sent().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sign_of_payment_anywhere_in_the_causes_vetoes_a_retry() {
    let world = World::new();
    world.sandbox.inject(Fault::UploadUnavailable);
    let paid = world.deploy(web(), &Host::new()).await.unwrap_err();
    world.sandbox.inject(Fault::ServerError.on(Target::Chain));
    let unpaid = world.plan(web()).await.unwrap_err();
    for (cause, expected) in [(unpaid, 4), (paid, 1)] {
        let wrap = |cause| Error::new(ErrorKind::QueryFailed, "a host's own read").caused_by(cause);
        let (error, calls) = (wrap(wrap(cause)), AtomicU32::new(0));
        let call = async || {
            calls.fetch_add(1, Ordering::Relaxed);
            Err::<(), _>(error.clone())
        };
        world.purser().with_retry(&world.options, call).await.unwrap_err();
        assert_eq!(calls.into_inner(), expected);
    }
    let abort = Abort::new();
    abort.abort();
    let stopped = world.purser().with_retry(&Options::default().abort(abort), || world.plan(web())).await;
    assert_fails(&stopped.unwrap_err(), "OPERATION_CANCELLED", json!({}));
}

#[tokio::test(start_paused = true)]
async fn errors_hide_secret_values_and_recovery_phrases() {
    let (world, host) = (World::new(), Host::new());
    world.wire.edit_json("provider/logs", |body| body["logs"] = json!({"app/0": format!("key hunter2\n{PHRASE}")}));
    let dying = flat(json!({"command": ["false"], "env": {"API_KEY": "hunter2"}}));
    let errors = [
        world.deploy(dying, &host).await.unwrap_err(),
        world.deploy(flat(json!({"env": {"PATH": "hunter2"}})), &host).await.unwrap_err(),
        world.deploy(flat(json!({"size": PHRASE})), &host).await.unwrap_err(),
        world.deploy(flat(json!({"image": PHRASE})), &host).await.unwrap_err(),
        world.deploy(flat(json!({"image": "me:hunter2@registry.example/app"})), &host).await.unwrap_err(),
        world
            .domain(json!({"action": "set", "leaseUuid": world.only_lease().uuid, "fqdn": PHRASE}), &host)
            .await
            .unwrap_err(),
        world.domain(json!({"action": "lookup", "fqdn": PHRASE}), &host).await.unwrap_err(),
        world.purser().find_app(PHRASE).await.unwrap_err(),
    ];
    assert_omits(format!("{} {errors:?} {}", json!(errors), json!(host.seen().plans)), &["hunter2", "sausage"]);
    assert_eq!(world.wire.count("LeaseByCustomDomain"), 0);

    let mut logged = json!([{"Auth-Token": 1, "seed": 2, "seeds": 3, "note": PHRASE, "inner": {"private_key": [4]}}]);
    redact(&mut logged);
    let hidden = "[REDACTED]";
    assert_eq!(
        logged,
        json!([{"Auth-Token": hidden, "seed": hidden, "seeds": 3, "note": hidden, "inner": {"private_key": hidden}}])
    );
}

#[tokio::test(start_paused = true)]
async fn every_call_can_be_spawned_on_another_thread() {
    let world = World::new();
    let (purser, options, policy) = (world.purser(), Options::default(), Policy::approve().fund_up_to(pwr(1)));
    let everything = tokio::spawn(async move {
        purser.plan(None, web(), &policy, &options).await?;
        purser.deploy_app(web(), &policy, &options).await?;
        purser.up("blog".parse()?, web(), &policy, &options).await?;
        let lease = purser.find_app("blog").await?;
        purser.manage_domain(DomainArgs::Lookup { fqdn: DOMAIN.to_owned() }, &policy, &options).await?;
        purser.troubleshoot_deployment(lease, &policy, &options).await?;
        purser.status(lease).await?;
        purser.fund_credit(pwr(1), &policy, &options).await?;
        purser.close_app("blog", &policy.clone().accept_risk(purser_core::RiskKind::DataLoss), &options).await?;
        purser.close_lease(lease, &policy, &options).await?;
        purser.resume(&policy, &options).await?;
        purser.abandon(&"none".into(), &policy, &options).await.unwrap_err();
        purser.with_retry(&options, || purser.catalog()).await?;
        purser.request_faucet().await?;
        purser.credit().await?;
        Ok::<_, Error>((purser.apps().await?.len(), purser.all_apps().await?.len(), purser.history().await?.len()))
    });
    assert_eq!(everything.await.unwrap().unwrap(), (1, 2, 4));
}
