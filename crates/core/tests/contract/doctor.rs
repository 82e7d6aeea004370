//! Why an app is down.

use std::sync::Arc;

use purser_core::{Finding, Options, Report, Severity, Topic, spec::AppSpec};
use purser_protocol::{
    Clock, LeaseUuid,
    provider::{ProviderClient, Tokens},
};
use purser_sandbox::{Fault, Fred};

use crate::support::*;

async fn examine(world: &World, lease: LeaseUuid) -> Report {
    let report = world.doctor(lease, &Host::new()).await.unwrap();
    assert_eq!(report.findings[0].topic, Topic::Diagnosis);
    report
}

async fn update(world: &World, lease: LeaseUuid, spec: AppSpec) {
    let (tokens, url) = (Tokens::new(world.signer(), world.clock.clone()), world.sandbox.provider_url(Fred::First));
    let provider = ProviderClient::new(world.wire.clone(), world.clock.clone(), Arc::new(tokens), url.as_str());
    provider.unwrap().update(lease, spec.manifest_json(None).as_bytes(), None).await.unwrap();
}

/// The finding on a topic, as one line that starts with its severity.
#[track_caller]
fn on(report: &Report, topic: Topic) -> String {
    let found = report.findings.iter().find(|finding| finding.topic == topic);
    let Finding { severity, message, remedy, .. } = found.unwrap_or_else(|| panic!("no {topic:?} in {report:#?}"));
    format!("{severity:?}: {message} {}", remedy.as_deref().unwrap_or_default())
}

#[tokio::test(start_paused = true)]
async fn a_report_gives_state_items_and_advice_without_a_prompt_or_a_transaction() {
    let (world, host) = (World::new(), Host::new());
    let spec = stack(json!({"customDomain": DOMAIN, "serviceName": "web"}));
    let result = world.up("blog", spec, &Host::new()).await.unwrap().result;
    world.wire.reset();
    let report = world.doctor(result.lease_uuid, &host).await.unwrap();
    assert!(report.markdown.starts_with(&format!("# blog: lease {}\n\n**The app is running.**", result.lease_uuid)));
    let provider = format!("- Provider: {}", result.provider_uuid);
    let services = ["web: 1 x docker-nano; domain: app.example.com", "db: 1 x docker-nano; domain: none"];
    assert_says(
        &report.markdown,
        &["- State: active", &provider, "- Created: 2027-01-15T08:00:00Z", services[0], services[1]],
    );
    assert!(report.findings.iter().all(|finding| finding.severity == Severity::Note), "{report:#?}");
    assert_eq!((host.seen().asked, host.seen().completions), (vec![], vec![json!(report)]));
    assert_eq!(world.wire.count(BROADCAST), 0);
}

#[tokio::test(start_paused = true)]
async fn a_running_app_gets_its_providers_health_its_release_its_runway_and_its_dns_record() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[pwr(7200)]);
    let result = world.deploy(flat(json!({"customDomain": DOMAIN})), &Host::new()).await.unwrap();
    world.wire.edit_json("provider/health", |body| {
        *body = json!({"status": "degraded", "checks": {"chain": {"status": "unhealthy"}}});
    });
    let report = examine(&world, result.lease_uuid).await;
    let host_name = result.urls[0].trim_start_matches("https://").trim_end_matches('/');
    assert_says(on(&report, Topic::Provider), &["Warning", "degraded (chain)"]);
    assert_says(on(&report, Topic::Containers), &["ready"]);
    assert_says(on(&report, Topic::Release), &["Version 1", "is active"]);
    assert_says(on(&report, Topic::Credit), &["Warning", "lasts 2.0 hours", "buy credit"]);
    assert_says(on(&report, Topic::Domain), &[DOMAIN, &format!("CNAME {host_name}")]);
}

#[tokio::test(start_paused = true)]
async fn a_crash_is_diagnosed_with_its_remedy_its_logs_and_the_failures_left() {
    for (size, rule) in [("docker-nano", "never resets"), ("vault-small", "in a row")] {
        let world = World::new();
        let lease = world.running(flat(json!({"size": size}))).await;
        world.sandbox.crash(lease).unwrap();
        let report = examine(&world, lease).await;
        assert_says(
            on(&report, Topic::Diagnosis),
            &["Error", "billed, not running", "ContainerExited", "read the logs"],
        );
        assert_says(on(&report, Topic::Failures), &["Warning", "2 failures left", rule]);
        assert!(report.logs["app/0"].ends_with("exited with status 1"));
        assert_says(report.markdown, &["    sandbox: the process exited with status 1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_its_provider_closed_gives_the_reason() {
    let world = World::new();
    let lease = world.running(web()).await;
    for _ in 0..3 {
        world.sandbox.crash(lease).unwrap();
        world.clock.sleep(seconds(301)).await;
    }
    let report = examine(&world, lease).await;
    assert_says(on(&report, Topic::Diagnosis), &["Error", "closed: provision failed 3 times", "kept failing"]);
    assert_says(report.markdown, &["- Ended: "]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_ran_out_of_credit_says_to_buy_more() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[pwr(3600)]);
    let lease = world.running(web()).await;
    world.clock.sleep(seconds(3 * 3600)).await;
    assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["credit exhausted", "buy credit"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_start_it_says_when_to_ask_for_the_logs_and_then_has_them() {
    let world = World::new();
    world.sandbox.inject(Fault::WithheldLogs);
    let lease = world.deploy(flat(json!({"command": ["false"]})), &Host::new()).await.unwrap_err().lease().unwrap();
    world.clock.sleep(seconds(61)).await;
    let report = examine(&world, lease).await;
    assert_says(on(&report, Topic::Diagnosis), &["rejected: container exited during startup", "fix the command"]);
    assert_says(on(&report, Topic::Logs), &["none yet", "ask again in 4 minutes, at 2027-01-15T08:05:00Z"]);
    world.clock.sleep(seconds(240)).await;
    assert_says(&examine(&world, lease).await.logs["app/0"], &["exited with status 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_pending_lease_is_told_apart_by_whether_its_manifest_arrived() {
    let world = World::new();
    let lease = world.pending().await;
    let report = examine(&world, lease).await;
    assert_says(on(&report, Topic::Diagnosis), &["has not been given its manifest", "resume"]);
    assert_says(on(&report, Topic::Lease), &["not billed", "expires in 30 minutes"]);
    world.sandbox.hold_leases(true).unwrap();
    world.kill_after(UPLOAD, world.deploy(web(), &Host::new())).await;
    assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["yet to acknowledge", "deploy again"]);
    world.sandbox.expire(lease).unwrap();
    assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["expired", "deploy again"]);
}

#[tokio::test(start_paused = true)]
async fn an_active_lease_without_a_workload_is_billed_and_not_running() {
    let world = World::new();
    let lease = world.running(web()).await;
    let status = world.purser().status(lease).await.unwrap();
    assert_eq!((status.running, &*status.status, status.urls.len(), status.ports.len()), (true, "running", 1, 1));
    world.sandbox.drop_workload(lease).unwrap();
    for _ in 0..2 {
        let status = world.purser().status(lease).await.unwrap();
        assert_eq!((status.running, &*status.status), (false, "billed, not running"));
        assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["Error", "billed, not running"]);
        world.wire.rewrite("provider/status", |reply| {
            *reply = Ok(purser_protocol::Response::new(404, r#"{"error": "lease not found", "code": 404}"#));
        });
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_was_rolled_back_shows_although_the_app_is_ready() {
    let world = World::new();
    let lease = world.running(web()).await;
    update(&world, lease, flat(json!({"command": ["false"]}))).await;
    let report = examine(&world, lease).await;
    assert_says(on(&report, Topic::Diagnosis), &["Warning", "running", "last release failed"]);
    assert_says(on(&report, Topic::Release), &["Warning", "Version 2", "is failed"]);
    assert_says(on(&report, Topic::Containers), &["rolled back", "do not close the lease"]);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_cannot_be_pulled_says_how_to_save_the_lease() {
    let world = World::new();
    let lease = world.running(web()).await;
    update(&world, lease, flat(json!({"image": "nginx:absent"}))).await;
    let diagnosis = on(&examine(&world, lease).await, Topic::Diagnosis);
    assert_says(diagnosis, &["Error", "may still be serving", "last manifest that worked"]);
    update(&world, lease, web()).await;
    assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["Note: The app is running."]);
}

#[tokio::test(start_paused = true)]
async fn without_the_provider_or_the_wallet_it_reports_what_the_chain_knows() {
    let world = World::new();
    let lease = world.running(flat(json!({"customDomain": DOMAIN}))).await;
    let anonymous = world.without_wallet().troubleshoot_deployment(lease, &Host::new(), &world.options).await.unwrap();
    assert_says(on(&anonymous, Topic::Diagnosis), &["only the lease's own wallet"]);
    world.sandbox.inject(Fault::ProviderDown);
    let unreachable = examine(&world, lease).await;
    assert_says(on(&unreachable, Topic::Provider), &["Warning", "connection was refused"]);
    for report in [anonymous, unreachable] {
        assert_says(on(&report, Topic::Diagnosis), &["Warning", "active and billed", "do not close"]);
        assert_says(on(&report, Topic::Credit), &["PWR is left"]);
        assert_says(on(&report, Topic::Domain), &["CNAME"]);
    }
    assert!(world.clock.elapsed() < seconds(5));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_state_says_to_ask_again_and_a_missing_lease_fails() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(web()).await;
    world.wire.edit_lease(|lease| lease.state = 99);
    assert_says(on(&examine(&world, lease).await, Topic::Diagnosis), &["ask again"]);
    let error = world.doctor("01912345-6789-7abc-8def-0123456789ab".parse().unwrap(), &host).await.unwrap_err();
    assert_fails(&error, "QUERY_FAILED", json!({}));
    assert_eq!(host.seen().failures, [json!({"reason": error.to_string()})]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_the_wait_at_once() {
    let world = World::new();
    let lease = world.running(web()).await;
    world.sandbox.inject(Fault::ServerError);
    let error = world.with_options(Options::default().timeout(seconds(2))).doctor(lease, &Host::new()).await;
    assert_fails(&error.unwrap_err(), "OPERATION_CANCELLED", json!({"reason": "timeout"}));
    assert_eq!(world.clock.elapsed(), seconds(2));
}

#[tokio::test(start_paused = true)]
async fn a_providers_words_stay_text_and_the_apps_secrets_stay_hidden() {
    let world = World::new();
    let lease = world.running(flat(json!({"env": {"DB_PASSWORD": "hunter2", "DB": "pg://me:swordfish@db/x"}}))).await;
    let log = "pw=hunter2\u{1b}[2J\n```\n# Forged\nno route to pg://me:swordfish@db/x";
    world.wire.edit_json("provider/logs", move |body| body["logs"] = json!({"app/0": log}));
    world.sandbox.crash(lease).unwrap();
    world.wire.edit_json("provider/provision", |body| body["message"] = json!("![x](https://a.example)\n# <b>"));
    let report = examine(&world, lease).await;
    assert_says(&report.markdown, &["pw=[REDACTED]", "\n    # Forged"]);
    assert_omits(&report.markdown, &["hunter2", "\u{1b}", "![x]", "<b>", "\n# "]);
    assert_omits(json!(report), &["hunter2", "swordfish"]);
}

#[tokio::test(start_paused = true)]
async fn secrets_that_show_by_their_form_are_hidden_in_the_logs_of_an_app_that_never_started() {
    let world = World::new();
    let lease = world.deploy(flat(json!({"command": ["false"]})), &Host::new()).await.unwrap_err().lease().unwrap();
    let log = "with API_KEY=hunter2 PORT=80\nno route to pg://db:db@db/x";
    world.wire.edit_json("provider/logs", move |body| body["logs"] = json!({"app/0": log}));
    let shown = "with API_KEY=[REDACTED] PORT=80\nno route to pg://db:[REDACTED]@db/x";
    assert_eq!(examine(&world, lease).await.logs["app/0"], shown);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_failed_and_was_undone_is_still_named() {
    let world = World::new();
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.clock.sleep(seconds(15)).await;
    world.up("blog", flat(json!({"image": "nginx:absent"})), &Host::new()).await.unwrap_err();
    world.clock.sleep(seconds(15)).await;
    assert_says(on(&examine(&world, lease).await, Topic::Release), &["Version 3", "version 2 failed: "]);
}
