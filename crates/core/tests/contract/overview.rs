//! The whole wallet at a glance, and at scale.

use purser_core::AppStatus;
use purser_protocol::{
    Clock,
    chain::{Message, NewItem},
};
use purser_sandbox::{Fault, Fred, NewSku};

use crate::support::*;

fn conditions(statuses: &[AppStatus]) -> Vec<&str> {
    statuses.iter().map(|status| status.status.as_str()).collect()
}

#[tokio::test(start_paused = true)]
async fn every_lease_is_listed_as_its_own_status_would_be_wherever_it_was_made() {
    let world = World::new();
    let mut leases = Vec::new();
    for name in ["running", "lost", "crashed", "closed"] {
        leases.push(world.up(name, web(), &Host::new()).await.unwrap().result.lease_uuid);
    }
    world.pending().await;
    world.sandbox.drop_workload(leases[1]).unwrap();
    world.sandbox.crash(leases[2]).unwrap();
    world.close(leases[3], &Host::new()).await.unwrap();
    world.clock.sleep(seconds(10)).await;

    let purser = world.on_another_machine().purser();
    let statuses = purser.statuses().await.unwrap();
    assert_eq!(conditions(&statuses), ["running", "billed, not running", "billed, not running", "pending"]);
    assert_eq!((json!(statuses[0].app.name), statuses[0].urls.len()), (json!("running"), 1));
    for listed in &statuses {
        world.clock.sleep(seconds(2)).await;
        let own = purser.status(listed.app.lease_uuid).await.unwrap();
        assert_eq!(own.credit[0].per_day, listed.credit[0].per_day);
        assert_eq!(
            (&own.app, &own.status, &own.urls, &own.ports),
            (&listed.app, &listed.status, &listed.urls, &listed.ports)
        );
    }
    assert_eq!(conditions(&purser.all_statuses().await.unwrap())[3], "closed");
}

#[tokio::test(start_paused = true)]
async fn many_apps_fit_the_rate_limit_and_a_dead_provider_is_not_asked_about_each() {
    let world = World::new();
    for _ in 0..24 {
        world.running(web()).await;
    }
    assert_eq!(conditions(&world.purser().statuses().await.unwrap()), ["running"; 24]);
    world.wire.reset();
    world.purser().apps().await.unwrap();
    assert!(world.wire.sent().iter().all(|sent| !sent.name.starts_with("provider/")));

    world.sandbox.inject(Fault::ProviderDown);
    let start = world.clock.elapsed();
    assert_eq!(conditions(&world.purser().statuses().await.unwrap()), ["billed; its provider's view is unknown"; 24]);
    assert!(world.clock.elapsed() - start <= seconds(15));
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_skus_and_a_thousand_past_leases_cost_one_request_a_page_and_none_is_missed() {
    let world = World::new();
    let add = |index| world.sandbox.add_sku(NewSku::hourly(Fred::First, &format!("size-{index}"), pwr(3600))).unwrap();
    let skus: Vec<_> = (0..10_000).map(add).collect();
    world
        .sandbox
        .edit_params(|params| (params.max_pending_leases_per_tenant, params.max_leases_per_tenant) = (1000, 2000))
        .unwrap();
    let send = |messages: Vec<Message>| {
        let messages = messages.iter().map(|message| message.encode(world.address())).collect();
        world.sandbox.send_as_other_client(world.address(), messages, 0).unwrap();
    };
    let create = |&sku_uuid| Message::CreateLease(vec![NewItem { sku_uuid, quantity: 1, service_name: None }], None);
    for batch in skus[9000..].chunks(10) {
        send(batch.iter().map(create).collect());
    }
    world.clock.sleep(seconds(3600)).await;
    let spec = || flat(json!({"size": "size-9999"}));
    let lease = world.up("last", spec(), &Host::new()).await.unwrap().result.lease_uuid;

    world.wire.reset();
    let (purser, host) = (world.on_another_machine().purser(), Host::new());
    let plan = purser.plan(Some("last".parse().unwrap()), spec(), &host, &world.options).await.unwrap();
    assert_eq!(plan.existing_lease, Some(lease));
    assert!(world.wire.count("SKUs") == 11 && world.wire.sent().len() <= 11 + 16, "{}", world.wire.sent().len());

    world.wire.reset();
    let listed = world.on_another_machine().purser().all_statuses().await.unwrap();
    let sizes = (9000..10_000).chain([9999]).map(|index| format!("size-{index}"));
    assert!(listed.iter().map(|status| status.app.sizes.concat()).eq(sizes));
    assert_eq!((json!(listed[1000].app.name), listed[1000].running), (json!("last"), true));
    assert_eq!((world.wire.count("SKUs"), world.wire.count("LeasesByTenant")), (11, 2));
    assert!(world.wire.sent().len() <= 13 + 8, "{}", world.wire.sent().len());
}
