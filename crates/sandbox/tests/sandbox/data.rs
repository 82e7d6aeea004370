//! When data is kept, retained, restored and destroyed, and what the ledger says of it.

use std::time::Duration;

use purser_protocol::chain::{LeaseState, Message};
use purser_sandbox::{
    DataState, Ending, Fred, LeaseRecord, LossCause, NewImage, Options, StartCause, StartFailure, built_in_sizes,
};
use serde_json::json;

use crate::tenant::*;

fn losses(lease: &LeaseRecord) -> Vec<(LossCause, Vec<&str>)> {
    let losses = lease.losses.iter();
    losses.map(|loss| (loss.cause, loss.volumes.iter().map(|volume| volume.path.as_str()).collect())).collect()
}

#[tokio::test(start_paused = true)]
async fn only_a_volume_on_a_size_with_disk_is_retained_and_only_once_its_containers_have_stopped() {
    let tenant = Tenant::with(Options::default().with_retention());
    for (sku, manifest, data, code) in [
        (tenant.nano(), DATABASE, DataState::None, 404),
        (tenant.small(), WEB, DataState::None, 404),
        (tenant.vault(), WEB, DataState::None, 404),
        (tenant.small(), DATABASE, DataState::Retained, 200),
    ] {
        let lease = tenant.deploy(sku, manifest).await;
        tenant.close(lease).await;
        let (_, stopping) = tenant.get(lease, "provision").await;
        assert_eq!((&stopping["status"], stopping.get("retained_until")), (&json!("deprovisioning"), None));
        assert_eq!(tenant.restore(sku, lease).await.1.0, 404);
        assert_eq!((tenant.get(lease, "provision").await.0, tenant.lease(lease).data), (code, data));
        assert_eq!(tenant.get(lease, "releases").await.0, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn the_ledger_names_what_destroyed_each_leases_data() {
    let tenant = Tenant::new();
    tenant.sandbox.set_retention(Fred::Second, false).unwrap();
    let closed = tenant.deploy(tenant.vault(), DATABASE).await;
    assert!(tenant.lease(closed).holds_data() && tenant.lease(closed).is_alive());
    tenant.close(closed).await;
    let by_tenant = Ending::Tenant(tenant.sandbox.ledger().unwrap().transactions.last().unwrap().hash);

    let failing = tenant.deploy(tenant.small(), DATABASE).await;
    tenant.update(failing, ABSENT, None).await;
    let (updated, dropped) =
        (tenant.deploy(tenant.small(), DATABASE).await, tenant.deploy(tenant.small(), DATABASE).await);
    tenant.update(updated, WEB, None).await;
    tenant.sandbox.drop_workload(dropped).unwrap();
    let exhausted = tenant.neighbour(40_000).deploy(tenant.small(), DATABASE).await;
    tenant.wait(DAY).await;
    for (lease, cause) in [
        (closed, LossCause::Ended(by_tenant)),
        (failing, LossCause::Ended(Ending::FailureLimit)),
        (exhausted, LossCause::Ended(Ending::Exhaustion)),
        (updated, LossCause::Update),
        (dropped, LossCause::WorkloadDropped),
    ] {
        let record = tenant.lease(lease);
        assert_eq!((losses(&record), record.data), (vec![(cause, vec!["/data"])], DataState::Destroyed));
        assert_eq!(record.is_alive(), lease == updated);
    }
}

#[tokio::test(start_paused = true)]
async fn the_ledger_lists_what_ran_and_when() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.update(lease, EXITS, None).await;
    tenant.update(lease, NEWER, None).await;
    let starts = tenant.lease(lease).starts;
    let seconds = |time: jiff::Timestamp| time.duration_since(starts[0].at).as_secs();
    let listed: Vec<_> = starts
        .iter()
        .map(|start| (start.cause, &*start.manifest, start.has_failed, seconds(start.at), start.until.map(seconds)))
        .collect();
    let expected = [
        (StartCause::First, WEB.as_bytes(), false, 0, Some(1)),
        (StartCause::Update, EXITS.as_bytes(), true, 1, Some(1)),
        (StartCause::Rollback, WEB.as_bytes(), false, 1, Some(2)),
        (StartCause::Update, NEWER.as_bytes(), false, 2, None),
    ];
    assert_eq!(listed, expected);
}

#[tokio::test(start_paused = true)]
async fn an_app_whose_credit_ran_out_is_ready_until_the_next_sweep_and_its_data_then_lasts_ninety_days() {
    let tenant = Tenant::with(Options::default().with_retention().sweep(Duration::from_secs(MINUTE))).neighbour(40_000);
    let lease = tenant.deploy(tenant.small(), DATABASE).await;
    tenant.wait(2 * HOUR).await;
    assert_eq!(tenant.lease(lease).reason, "credit exhausted");
    assert_eq!(tenant.condition(lease).await[0], "ready");
    tenant.wait(MINUTE + 3).await;
    assert_eq!((&tenant.condition(lease).await[0], losses(&tenant.lease(lease))), (&json!("retained"), vec![]));
    tenant.wait(90 * DAY).await;
    assert_eq!(losses(&tenant.lease(lease)), [(LossCause::RetentionExpired, vec!["/data"])]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_lease_is_closed_at_its_first_crash_on_the_first_provider_unless_it_was_updated() {
    let tenant = Tenant::with(Options::default().with_retention());
    for (sku, is_updated, survives) in
        [(tenant.small(), false, false), (tenant.small(), true, true), (tenant.vault(), false, true)]
    {
        let old = tenant.deploy(sku, DATABASE).await;
        tenant.close_and_wait(old).await;
        let (new, _) = tenant.restore(sku, old).await;
        assert_eq!(
            (tenant.lease(old).data, tenant.lease(new).restored_from),
            (DataState::RestoredInto(new), Some(old))
        );
        if is_updated {
            tenant.update(new, DATABASE, None).await;
        }
        assert_eq!(tenant.get(new, "status").await.1["payload_received"], survives);
        tenant.sandbox.crash(new).unwrap();
        tenant.wait(6 * MINUTE).await;
        let record = tenant.lease(new);
        if survives {
            assert!(record.is_alive() && record.holds_data());
        } else {
            assert_eq!(record.reason, "payload not available for re-provisioning");
            assert_eq!((record.ending, record.data), (Some(Ending::MissingManifest), DataState::Retained));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_is_refused_in_freds_words_and_may_change_the_size() {
    let tenant = Tenant::with(Options::default().with_retention());
    let old = tenant.deploy(tenant.small(), DATABASE).await;
    tenant.close_and_wait(old).await;
    let (small, nano) = (tenant.small(), tenant.nano());
    for (items, expected) in [
        (vec![item(small, "www", 1)], r#"for service "app": retained quantity 1, request 0"#),
        (vec![item(small, "app", 2)], r#"for service "app": retained quantity 1, request 2"#),
        (vec![item(small, "app", 1), item(nano, "cache", 1)], "retained has 1 services, request has 2"),
        (vec![item(nano, "app", 1)], "into an ephemeral (disk_mb=0) tier"),
    ] {
        let lease = tenant.create(items, WEB).await;
        let refused = refusal(tenant.post(lease, "restore", json!({"from_lease_uuid": old}), None).await);
        assert!(refused.ends_with(expected), "{refused}");
    }
    let (new, _) = tenant.restore(tenant.sandbox.sku(Fred::First, "docker-large").unwrap(), old).await;
    assert!(tenant.lease(new).holds_data());
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_fails_or_is_cancelled_leaves_the_data_retained() {
    let tenant = Tenant::with(Options::default().start_time(Duration::from_secs(10)));
    let old = tenant.deploy(tenant.vault(), DATABASE).await;
    tenant.wait(10).await;
    tenant.close_and_wait(old).await;
    let (cancelled, _) = tenant.restore(tenant.vault(), old).await;
    assert_eq!([&tenant.condition(cancelled).await[0], &tenant.condition(old).await[0]], ["restarting", "retained"]);
    assert_eq!(tenant.restore(tenant.vault(), old).await.1.1["reason"], "source_busy");
    tenant.send(Message::CancelLeases(vec![cancelled])).await.unwrap();

    tenant.sandbox.fail_starts("postgres", Some(StartFailure::Exit)).unwrap();
    let (failed, _) = tenant.restore(tenant.vault(), old).await;
    tenant.wait(10).await;
    assert_eq!(
        (tenant.lease(failed).state, &tenant.condition(failed).await[2]),
        (LeaseState::Rejected, &json!("RestoreFailed"))
    );
    tenant.sandbox.fail_starts("postgres", None).unwrap();
    let (restored, _) = tenant.restore(tenant.vault(), old).await;
    tenant.wait(10).await;
    assert!(tenant.lease(restored).holds_data());
    assert!(tenant.sandbox.ledger().unwrap().leases.iter().all(|lease| lease.losses.is_empty()));
}

#[tokio::test(start_paused = true)]
async fn only_the_second_provider_keeps_an_upload_and_a_restore_apart() {
    let tenant = Tenant::with(Options::default().with_retention().start_time(Duration::from_secs(10)));
    for (sku, after_upload, during_restore) in [
        (tenant.small(), json!([409, null]), json!([202, null])),
        (tenant.vault(), json!([409, "target_has_payload"]), json!([409, "restore_in_progress"])),
    ] {
        let old = tenant.deploy(sku, DATABASE).await;
        tenant.wait(10).await;
        tenant.close_and_wait(old).await;
        let uploaded = tenant.deploy(sku, WEB).await;
        let (code, body) = tenant.post(uploaded, "restore", json!({"from_lease_uuid": old}), None).await;
        assert_eq!(json!([code, body["reason"]]), after_upload);
        let (restored, _) = tenant.restore(sku, old).await;
        let (code, body) = tenant.upload(restored, WEB).await;
        assert_eq!(json!([code, body["reason"]]), during_restore);
        tenant.wait(10).await;
        assert_eq!(tenant.lease(restored).running, Some(DATABASE.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_published_images_volumes_outrank_what_its_manifest_expects() {
    let tenant = Tenant::new();
    tenant.sandbox.publish_image("postgres:17", NewImage::default().volume("/var/lib/postgresql/data/")).unwrap();
    let volumes = tenant.lease(tenant.deploy(tenant.small(), DATABASE).await).volumes;
    let volumes: Vec<_> = volumes.iter().map(|volume| (&*volume.service, &*volume.path)).collect();
    assert_eq!(volumes, [("app", "/var/lib/postgresql/data")]);
}

#[tokio::test(start_paused = true)]
async fn sizes_say_whether_they_have_disk() {
    let sizes = Tenant::new().sandbox.sizes().unwrap();
    let sizes: Vec<_> = sizes.iter().map(|size| (size.name.as_str(), size.has_disk)).collect();
    assert_eq!(sizes, built_in_sizes().collect::<Vec<_>>());
    assert_eq!(sizes[..2], [("docker-nano", false), ("docker-small", true)]);
}
