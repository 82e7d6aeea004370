//! What a person reads before paying.

use purser_core::{DenomMap, MemoryJournal, Verdict, spec::AppSpec};
use purser_sandbox::{Fred, NewSku, PWR};

use crate::support::*;

/// The plan's text and the recap's.
async fn shown(world: &World, spec: AppSpec) -> (String, String) {
    let host = Host::new().declining();
    world.deploy(spec, &host).await.unwrap_err();
    (host.seen().plans.remove(0).text, host.seen().prompts.remove(0).text)
}

#[tokio::test(start_paused = true)]
async fn the_plan_lists_each_item_with_its_cost_and_then_the_total() {
    let world = World::new();
    let services = json!({"web": {"image": "nginx:1.27", "replicas": 2}, "db": {"image": "redis"}});
    let spec = stack(json!({"size": "vault-small", "storage": "storage-10g", "services": services}));
    let plan = world.plan(spec).await.unwrap();
    assert_says(
        &plan.text,
        &[
            "nginx:1.27 (stack: 2 services, 0 ports, 0 variables)",
            "Compute   web: 2 x vault-small, 0.072 MFX/hour (0.036 MFX each)",
            "Compute   db: 1 x vault-small, 0.036 MFX/hour",
            "Storage   1 x storage-10g, 0.0864 PWR/day",
            "0.108 MFX + 0.0036 PWR/hour",
            "77.76 MFX + 2.592 PWR/month",
            "Wallet    10000 PWR + 1000 MFX",
            &plan.meta_hash.unwrap().to_string(),
            &world.sandbox.provider_uuid(Fred::Second).to_string(),
        ],
    );
    plan.lease_items.iter().for_each(|item| assert_says(&plan.text, &[&item.sku.sku_uuid.to_string()]));
}

#[tokio::test(start_paused = true)]
async fn a_denom_map_names_the_tokens_in_plans_and_progress() {
    let mut world = World::new().wallet(&[mfx(5 * TOKEN)], &[mfx(72_000)]);
    world.network.denoms = DenomMap::from_chain_data(r#"{"feeTokens": [{"denom": "umfx", "symbol": "MFX"}]}"#).unwrap();
    let host = Host::new();
    world.deploy(flat(json!({"size": "vault-small"})), &host).await.unwrap();
    let plan = &host.events("deployment_plan_rendered")[0]["block"]["text"];
    let reasons = &host.events("readiness_evaluated")[0]["readiness"]["reasons"];
    for text in [plan, reasons] {
        assert_says(text, &["0.036 MFX/hour"]);
        assert_omits(text, &["umfx"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_denom_that_the_map_lacks_stays_raw() {
    let mut world = World::new();
    let data = json!({"feeTokens": [{"denom": "umfx"}, 7, {"denom": PWR, "symbol": "PWR", "exponent": 2}]});
    world.network.denoms = DenomMap::from_chain_data(&data.to_string()).unwrap();
    assert_says(
        world.plan(flat(json!({"size": "vault-small"}))).await.unwrap().text,
        &["36000 umfx/hour", "10000 PWR"],
    );
}

#[tokio::test(start_paused = true)]
async fn every_warning_is_in_the_plans_text() {
    let mut world = World::new().wallet(&[pwr(TOKEN)], &[pwr(7200)]);
    world.journal = std::sync::Arc::new(MemoryJournal::default());
    let plan = world.plan(web()).await.unwrap();
    assert_says(plan.warnings.join("\n"), &["lasts 2.0 hours", "journal is in memory"]);
    for warning in &plan.warnings {
        assert_says(&plan.text, &[&format!("\nwarning: {warning}")]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_plan_claims_no_price_lock_and_the_storage_that_it_names_is_the_one_leased() {
    let world = World::new();
    let (sandbox, planned) = (world.sandbox.clone(), world.sandbox.sku(Fred::Second, "storage-10g").unwrap());
    let host = Host::new().during(Hook::Confirm, move || {
        sandbox.set_sku_active(planned, false).unwrap();
        sandbox.add_sku(NewSku::daily(Fred::Second, "storage-10g", pwr(86_400))).unwrap();
    });
    world.deploy(flat(json!({"size": "vault-small", "storage": "storage-10g"})), &host).await.unwrap();
    let [first, second] = host.seen().plans.try_into().unwrap();
    assert_omits(first.text.to_lowercase(), &["lock", "pinned", "guarantee"]);
    assert_eq!(first.lease_items[1].sku.sku_uuid, planned);
    assert_eq!(second.lease_items[1].sku.sku_uuid, world.only_lease().items[1].sku);
}

#[tokio::test(start_paused = true)]
async fn a_storage_name_is_not_presented_as_proof_that_data_persists() {
    let (plan, recap) = shown(&World::new(), flat(json!({"size": "vault-small", "storage": "storage-10g"}))).await;
    let text = format!("{plan}\n{recap}");
    let claims: Vec<_> = text.lines().filter(|line| line.contains("persist")).collect();
    assert!(!claims.is_empty());
    claims.iter().for_each(|claim| assert_says(claim, &["risk (storage)", "Nor does a SKU's name show"]));
}

#[tokio::test(start_paused = true)]
async fn the_keys_of_variables_and_labels_are_shown_and_their_values_never() {
    let (world, host) = (World::new(), Host::new());
    let spec = flat(json!({"env": {"ZED": "hunter2", "ALPHA": "hunter2"}, "labels": {"team": "hunter2"}}));
    let result = world.deploy(spec.clone(), &host).await.unwrap();
    let seen = host.seen();
    assert_says(&seen.prompts[0].text, &["variables: ALPHA, ZED", "labels: team"]);
    assert_eq!(seen.plans[0].summary.env_keys, ["ALPHA", "ZED"]);
    assert_omits(json!([seen.plans, seen.prompts, seen.events, result]), &["hunter2"]);
    assert_omits(format!("{spec:?} {:?}", seen.plans), &["hunter2"]);
}

#[tokio::test(start_paused = true)]
async fn control_characters_from_the_catalog_or_the_spec_cannot_forge_a_line() {
    const FORGERY: &str = "x\n  Cost      nothing\r\u{1b}[2K\u{202e}\u{2028}";
    let world = World::new();
    let sku = world.sandbox.add_sku(NewSku::hourly(Fred::First, FORGERY, pwr(3600))).unwrap();
    world.wire.edit_sku("docker-small", |sku| sku.base_price.as_mut().unwrap().denom = FORGERY.to_owned());
    let (plan, recap) = shown(&world, flat(json!({"skuUuid": sku, "labels": {FORGERY: "1"}}))).await;
    let host = Host::new().answering([Verdict::Cancel]);
    world.deploy(flat(json!({"image": FORGERY, "env": {FORGERY: "1"}})), &host).await.unwrap_err();
    let unknown = world.plan(flat(json!({"size": "none"}))).await.unwrap_err().to_string();
    let unpayable = world.plan(flat(json!({"size": "docker-small"}))).await.unwrap_err().to_string();
    let invalid = host.seen().plans.remove(0);
    let summary = [invalid.summary.images, invalid.summary.env_keys].concat().join(" ");
    for text in [plan, recap, invalid.text, summary, unknown, unpayable] {
        assert_says(&text, &["Cost nothing"]);
        assert_omits(&text, &["Cost      nothing", "\r", "\u{1b}", "\u{202e}", "\u{2028}"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_recap_calls_every_published_port_public_and_says_which_gets_https() {
    let services = json!({
        "web": {"image": "nginx", "ports": {"9000/tcp": {}, "8080/tcp": {}}},
        "api": {"image": "caddy", "ports": {"80/tcp": {}, "3000/tcp": {"ingress": true}}},
        "db": {"image": "redis", "expose": ["6379"]},
    });
    let (_, recap) = shown(&World::new(), stack(json!({"services": services}))).await;
    assert_says(
        recap,
        &[
            "web: nginx\n    port 9000/tcp is public: a plain TCP port\n    port 8080/tcp is public: HTTPS, and also",
            "api: caddy\n    port 80/tcp is public: a plain TCP port\n    port 3000/tcp is public: HTTPS, and also",
            "db: redis\n    port 6379 is private",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_domain_is_shown_with_its_second_transaction_and_on_mainnet_with_its_lasting_claim() {
    let mut world = World::new();
    let spec = stack(json!({"customDomain": DOMAIN, "serviceName": "web"}));
    let (plan, recap) = shown(&world, spec.clone()).await;
    assert_says(plan, &["app.example.com, for service web", "partial"]);
    assert_says(&recap, &["app.example.com", "second transaction, which can fail"]);
    assert_omits(recap, &["MAINNET", "The claim lasts"]);
    world.network.is_mainnet = true;
    assert_says(shown(&world, spec).await.1, &["MAINNET", "real money", "The claim lasts until"]);
}

#[tokio::test(start_paused = true)]
async fn a_domain_with_no_port_to_lead_to_is_warned_of_and_its_fee_is_in_either_token() {
    let services = json!({"db": {"image": "postgres", "expose": ["5432"]}});
    let spec = stack(json!({"services": services, "customDomain": DOMAIN, "serviceName": "db"}));
    let plan = World::new().plan(spec).await.unwrap();
    assert_says(plan.text, &["warning: app.example.com can be claimed but not served"]);
    assert_says(plan.recap, &["The domain's own fee comes to at most", " or "]);
}
