//! What is refused before anything is paid for.

use purser_core::{Error, ErrorKind, Policy, Verdict, spec::AppSpec};
use purser_protocol::manifest::{FredCompatibility, FredPolicy};
use purser_sandbox::Fred;

use crate::support::*;

/// A label that `v0.13` takes and `pr240` refuses.
fn compose_label(size: &str) -> AppSpec {
    flat(json!({"size": size, "labels": {"com.docker.compose.project": "x"}}))
}

async fn policy_for(world: &World, size: &str) -> FredPolicy {
    world.plan(flat(json!({"size": size}))).await.unwrap().manifest_validation.unwrap().fred_compatibility
}

#[tokio::test(start_paused = true)]
async fn an_invalid_spec_or_a_mismatched_wallet_is_refused_before_any_request() {
    let world = World::new();
    let services = json!({"web": {"image": "nginx"}});
    for spec in [
        json!({"size": "docker-nano"}),
        json!({"size": "docker-nano", "image": "nginx", "port": 80, "services": services}),
        json!({"size": "docker-nano", "image": "nginx", "port": 65536}),
        json!({"size": "docker-nano", "services": {}}),
        json!({"size": "docker-nano", "services": {"web": {}}}),
        json!({"size": "docker-nano", "image": "nginx", "port": 80, "customDomain": "https://a.example"}),
        json!({"size": "docker-nano", "services": services, "customDomain": DOMAIN}),
        json!({"size": "docker-nano", "services": services, "customDomain": DOMAIN, "serviceName": "db"}),
    ] {
        let deploy = async { world.deploy(AppSpec::from_value(spec.clone())?, &Host::new()).await };
        assert_eq!(deploy.await.unwrap_err().code(), "INVALID_CONFIG", "{spec}");
    }
    let stranger = world.wallet(&[], &[]).address().clone();
    let purser = world.purser().expecting_tenant(stranger.clone());
    let error = purser.deploy_app(web(), &Host::new(), &world.options).await.unwrap_err();
    assert_fails(&error, "INVALID_CONFIG", json!({}));
    assert_says(error, &[stranger.as_str(), world.address().as_str()]);
    assert_eq!(world.wire.sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_needs_a_wallet_and_a_node_of_the_right_chain() {
    let mut world = World::new();
    let error = world.without_wallet().deploy_app(web(), &Host::new(), &world.options).await.unwrap_err();
    assert_fails(&error, "WALLET_NOT_CONNECTED", json!({}));
    world.network.chain_id = "another-chain".to_owned();
    assert_eq!(*world.deploy(web(), &Host::new()).await.unwrap_err().kind(), ErrorKind::WrongChain);
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn the_policy_is_told_from_each_providers_health_unless_it_is_stated() {
    let mut world = World::new();
    let second = format!(r#"{{"{}/": "pr240"}}"#, world.sandbox.provider_url(Fred::Second));
    for (setting, expected) in [
        (FredCompatibility::default(), [FredPolicy::V0_13, FredPolicy::Pr240]),
        ("v0.13".parse().unwrap(), [FredPolicy::V0_13, FredPolicy::V0_13]),
        ("pr240".parse().unwrap(), [FredPolicy::Pr240, FredPolicy::Pr240]),
        (second.parse().unwrap(), [FredPolicy::V0_13, FredPolicy::Pr240]),
    ] {
        world.fred = setting;
        assert_eq!([policy_for(&world, "docker-nano").await, policy_for(&world, "vault-small").await], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn changing_the_policy_during_a_prompt_has_no_effect() {
    let world = World::new();
    let setting = std::sync::Arc::new(std::sync::Mutex::new(FredCompatibility::default()));
    let purser = world.purser().with_fred_compatibility(setting.lock().unwrap().clone());
    let edit = Verdict::ReplaceSpec(compose_label("docker-nano").into());
    let host = Host::new().answering([edit]).during(Hook::Plan, move || {
        *setting.lock().unwrap() = FredPolicy::Pr240.into();
    });
    purser.deploy_app(web(), &host, &world.options).await.unwrap();
    assert_eq!(json!(host.seen().plans[1])["manifestValidation"]["fred_compatibility"], "v0.13");
}

#[tokio::test(start_paused = true)]
async fn a_manifest_that_its_provider_would_reject_never_gets_a_lease() {
    let world = World::new();
    let spec = flat(json!({"env": {"PATH": "/bin", "LD_PRELOAD": "x"}}));
    let host = Host::new();
    for error in [world.deploy(spec.clone(), &host).await, world.deploy(spec, &Policy::approve()).await] {
        let error = error.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::InvalidManifest(problems) if problems.len() == 2), "{error}");
        assert_fails(&error, "INVALID_CONFIG", json!({}));
        assert_says(error, &["env.PATH", "env.LD_PRELOAD"]);
    }
    assert_eq!(host.seen().asked, [Hook::Plan]);
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_switches_provider_is_checked_under_the_new_ones_policy() {
    let world = World::new();
    let host = Host::new().answering([Verdict::ReplaceSpec(compose_label("vault-small").into())]);
    let error = world.deploy(compose_label("docker-nano"), &host).await.unwrap_err();
    let verdicts = host.seen().plans.into_iter().map(|plan| plan.manifest_validation.unwrap());
    let verdicts: Vec<_> = verdicts.map(|found| (found.fred_compatibility, found.valid)).collect();
    assert_eq!(verdicts, [(FredPolicy::V0_13, true), (FredPolicy::Pr240, false)]);
    assert_fails(&error, "INVALID_CONFIG", json!({}));
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn the_plan_and_its_text_agree_on_the_manifests_validity() {
    let world = World::new();
    let host = Host::new().answering([Verdict::ReplaceSpec(web().into()), Verdict::Cancel]);
    world.deploy(compose_label("vault-small"), &host).await.unwrap_err();
    let [invalid, valid] = host.seen().plans.try_into().unwrap();
    let errors = invalid.manifest_validation.unwrap().errors;
    assert_says(&invalid.text, &["INVALID under v0.14", &errors[0]]);
    assert_eq!(json!(valid.manifest_validation), json!({"fred_compatibility": "v0.13", "valid": true, "errors": []}));
    assert_says(&valid.text, &["valid under v0.13"]);
    assert_eq!(host.events("deployment_plan_rendered")[0]["block"]["text"], invalid.text);
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_the_chain_could_never_attach_is_refused_while_planning() {
    let world = World::new();
    let other = world.wallet(&[mfx(10 * TOKEN)], &[pwr(10 * TOKEN)]);
    let holder = other.running(flat(json!({"customDomain": DOMAIN}))).await.to_string();
    for (spec, cause) in [
        (json!({"customDomain": "b.example.com", "size": "vault-small", "storage": "storage-10g"}), "`storage`"),
        (json!({"customDomain": "mine.first.sandbox.invalid"}), "reserves"),
        (json!({"customDomain": "App.Example.com"}), holder.as_str()),
    ] {
        let host = Host::new();
        let error = world.deploy(flat(spec), &host).await.unwrap_err();
        assert_fails(&error, "INVALID_CONFIG", json!({}));
        assert_says(&error, &[cause]);
        assert!(error.next_step().is_some() && host.seen().asked.is_empty());
    }
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn what_the_chain_would_refuse_fails_in_simulation() {
    let mut world = World::new();
    world.sandbox.edit_params(|params| params.max_items_per_lease = 1).unwrap();
    assert_fails(&world.deploy(stack(json!({})), &Host::new()).await.unwrap_err(), "SIMULATION_FAILED", json!({}));
    world.network.max_gas = Some(1000);
    assert_fails(&world.deploy(web(), &Host::new()).await.unwrap_err(), "GAS_LIMIT_EXCEEDED", json!({"maxGas": 1000}));
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_provider_without_an_address_is_refused_and_a_silent_one_is_a_risk() {
    let world = World::new();
    world.sandbox.inject(purser_sandbox::Fault::ProviderDown);
    assert_says(world.plan(web()).await.unwrap().text, &["risk (likely-rejected): The app will probably not start"]);
    world.sandbox.set_provider_url(Fred::First, "").unwrap();
    let error: Error = world.deploy(web(), &Host::new()).await.unwrap_err();
    assert_says(error, &["cannot be used"]);
    world.assert_nothing_sent();
}
