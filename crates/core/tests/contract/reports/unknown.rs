//! Silence, or old news, is neither "fine" nor "down".

use std::{env, fs, path::PathBuf, sync::Arc};

use jiff::SignedDuration;
use purser_core::{LogQuery, Purser, Topic};
use purser_protocol::{Clock, Response};
use purser_sandbox::{Fault, Fred, Injection};
use serde_json::Value;

use super::*;

const UNKNOWN: &str = "billed; its provider's view is unknown";

#[tokio::test(start_paused = true)]
async fn no_read_believes_a_node_whose_last_block_is_old() {
    for (fault, age) in
        [(Injection::from(Fault::StalledNode), "10.0 days"), (Fault::StalledNode.late_by(seconds(1080)), "0.3 hours")]
    {
        let world = World::new();
        let lease = deploy(&world, "blog", web()).await;
        world.sandbox.inject(fault);
        let purser = world.purser();
        for error in [
            purser.statuses().await.unwrap_err(),
            purser.status(lease).await.unwrap_err(),
            purser.find_app("blog").await.unwrap_err(),
            purser.credit().await.unwrap_err(),
            purser.catalog().await.unwrap_err(),
            world.doctor(lease, &Host::new()).await.unwrap_err(),
            world.plan(web()).await.unwrap_err(),
        ] {
            assert_says(error, &[&format!("last block is {age} old"), "unknown"]);
        }
        let report = watch(&world).await;
        assert_eq!((report.needs_person, report.apps.len()), (true, 0));
        assert_says(&report.alerts[0].message, &["last block", "use another node"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fast_clock_does_not_make_a_node_stale() {
    let world = World::new();
    deploy(&world, "blog", web()).await;
    let with_clock_ahead_by = |hours| {
        let clock = Arc::new(world.clock.skewed(SignedDuration::from_hours(hours)));
        Purser::new(world.network.clone(), world.wire.clone(), clock, world.journal.clone()).with_signer(world.signer())
    };
    assert_eq!(with_clock_ahead_by(13).apps().await.unwrap().len(), 1);
    assert_says(with_clock_ahead_by(48).apps().await.unwrap_err().next_step().unwrap(), &["this machine's clock"]);
}

async fn assert_unknown_and_not_to_be_closed(world: &World, lease: LeaseUuid) {
    let status = status(world, lease).await;
    assert_eq!((&*status.status, status.rescue), (UNKNOWN, None));
    assert_says(status.unknown_because.unwrap(), &["HTTP 50"]);
    assert_says(diagnosis(world, lease).await, &["Warning", "whether the app runs is unknown", "do not close"]);
    assert_omits(doctor(world, lease).await.markdown, &["not running", "deploy again"]);
    let report = watch(world).await;
    assert_eq!((report.alerts.len(), report.alerts[0].kind), (1, WatchEventKind::Unreachable));
    let error = world.purser().logs(lease, &LogQuery::default()).await.unwrap_err();
    assert_says(error.next_step().unwrap(), &["says nothing of the app"]);
}

#[tokio::test(start_paused = true)]
async fn an_app_whose_providers_backend_is_down_is_unknown() {
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    world.sandbox.inject(Fault::BackendDown);
    assert_unknown_and_not_to_be_closed(&world, lease).await;
    world.sandbox.clear_faults();
    assert!(status(&world, lease).await.running);
}

#[tokio::test(start_paused = true)]
async fn so_is_one_whose_host_a_newer_provider_cannot_reach() {
    let world = World::new();
    let lease = deploy(&world, "blog", on_second_provider()).await;
    world.wire.edit_json("provider/status", |body| *body = json!({"state": body["state"], "payload_received": true}));
    for route in ["provider/provision", "provider/connection", "provider/releases", "provider/logs"] {
        world.wire.rewrite(route, |reply| *reply = Ok(Response::new(503, r#"{"error": "unavailable", "code": 503}"#)));
    }
    assert_unknown_and_not_to_be_closed(&world, lease).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "end-to-end: needs PURSER_CONFORMANCE_DIR"]
async fn the_real_providers_replies_with_its_backend_down_are_read_as_unknown() {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let cases = fs::read_to_string(PathBuf::from(folder).join("cases/recorded/more/provider-faults.jsonl")).unwrap();
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    let mut routes = Vec::new();
    for case in cases.lines().map(|line| line.parse::<Value>().unwrap()) {
        for exchange in case["exchanges"].as_array().unwrap() {
            let route = exchange["path"].as_str().unwrap().rsplit('/').next().unwrap();
            let route: &str = format!("provider/{route}").leak();
            let status = serde_json::from_value(exchange["status"].clone()).unwrap();
            let recorded = Response::new(status, exchange["reply"].to_string());
            world.wire.rewrite(route, move |reply| *reply = Ok(recorded.clone()));
            routes.push(route);
        }
    }
    assert_unknown_and_not_to_be_closed(&world, lease).await;
    assert_says(doctor(&world, lease).await.markdown, &["degraded (backend:docker-1)"]);
    assert!(routes.len() >= 6 && routes.iter().all(|route| world.wire.count(route) > 0), "{routes:?}");
}

#[tokio::test(start_paused = true)]
async fn an_exited_container_is_not_running_although_its_provider_says_ready() {
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    world.sandbox.crash_unnoticed(lease).unwrap();
    let seen = status(&world, lease).await;
    assert_eq!((seen.running, &*seen.status, seen.urls.len(), seen.ports.len()), (false, "billed, not running", 0, 0));
    assert_says(diagnosis(&world, lease).await, &["Error", "a container of `app` has exited", "`restart`"]);
    assert_eq!(news(&watch(&world).await), [WatchEventKind::NotRunning]);

    let lease = deploy(&world, "shop", stack(json!({}))).await;
    world.wire.edit_json("provider/connection", |body| {
        if let Some(status) = body.pointer_mut("/connection/services/db/instances/0/status") {
            *status = json!("exited");
        }
    });
    assert_eq!(status(&world, lease).await.status, "billed, partly running");
}

#[tokio::test(start_paused = true)]
async fn one_hung_provider_holds_up_no_read_for_more_than_fifteen_seconds() {
    let world = World::new();
    let blog = deploy(&world, "blog", web()).await;
    let mut hung = Vec::new();
    for number in 0..9 {
        hung.push(deploy(&world, &format!("app-{number}"), on_second_provider()).await);
    }
    world.sandbox.inject(Fault::Hang.at(Fred::Second));
    let elsewhere = world.on_another_machine();
    let (purser, host) = (elsewhere.purser(), Host::new());
    let mut last = world.clock.elapsed();
    let mut lap = || world.clock.elapsed() - std::mem::replace(&mut last, world.clock.elapsed());

    assert_eq!(purser.reader(&host).find_app("blog").await.unwrap(), blog);
    assert!(purser.status(blog).await.unwrap().running && lap() <= seconds(1) && host.events("waiting").is_empty());

    let listed = purser.reader(&host).statuses(false).await.unwrap();
    assert!(listed[0].running && listed[1..].iter().all(|app| app.status == UNKNOWN) && lap() <= seconds(15));
    assert_says(&host.events("waiting")[0], &["the provider at sandbox.invalid", "15 s"]);

    let report = doctor(&elsewhere, hung[0]).await;
    assert!(report.findings.iter().any(|it| it.topic == Topic::Provider && it.message.contains("did not answer")));
    assert!(lap() <= seconds(15));
    assert!(purser.find_app("app-0").await.is_err() && lap() <= seconds(15));
    assert!(purser.logs(hung[0], &LogQuery::default()).await.is_err() && lap() <= seconds(15));
    assert!(watch(&elsewhere).await.needs_person && lap() <= seconds(15));
    elsewhere.up("news", web(), &Host::new()).await.unwrap();
    assert!(lap() <= seconds(16));
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_answers_gets_the_time_that_its_rate_limit_needs() {
    let world = World::new();
    for number in 0..40 {
        deploy(&world, &format!("app-{number}"), web()).await;
    }
    let listed = world.on_another_machine().purser().statuses().await.unwrap();
    assert_eq!(listed.iter().filter(|status| status.running && status.app.name.is_some()).count(), 40);
}

#[tokio::test(start_paused = true)]
async fn logs_that_a_provider_cuts_off_are_asked_for_with_fewer_lines() {
    let world = World::new();
    let lease = deploy(&world, "blog", on_second_provider()).await;
    let wire = Arc::downgrade(&world.wire);
    world.wire.rewrite("provider/logs", move |reply| {
        let asked = wire.upgrade().unwrap().sent().into_iter().rfind(|sent| sent.name == "provider/logs").unwrap();
        if asked.request.url.query().unwrap().len() > "tail=99".len() {
            reply.as_mut().unwrap().body.truncate(40);
        }
    });
    let logs = world.purser().logs(lease, &LogQuery::default().tail(1000)).await.unwrap();
    assert_eq!((logs.cut_to, logs.logs.len(), world.wire.count("provider/logs")), (Some(63), 1, 3));
}
