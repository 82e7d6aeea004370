//! When in doubt, there is data.

use purser_core::Recovery;
use purser_sandbox::{Fault, Target};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_close_is_a_risk_while_the_provider_is_silent() {
    for fault in [Fault::ServerError.on(Target::Provider), Fault::BackendDown.into(), Fault::Hang.on(Target::Provider)]
    {
        let mut world = world();
        world.shelf = Some(Default::default());
        let services = json!({"db": {"image": "postgres:17", "volumes": [PGDATA]}});
        let lease = shop(&world, stack(json!({"services": services, "size": "docker-small"}))).await;
        world.sandbox.inject(fault);
        let error = world.close(lease, &Policy::approve()).await.unwrap_err();
        assert_needs(&error, "data-loss", &["shop", "db (/var/lib/postgresql/data)"]);
        let mut elsewhere = world.on_another_machine();
        elsewhere.shelf = None;
        assert_needs(&elsewhere.close(lease, &Policy::approve()).await.unwrap_err(), "data-loss", &["did not say"]);
        assert!(world.only_lease().holds_data());
        world.close(lease, &Policy::approve().accept_risk(RiskKind::DataLoss)).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn data_that_is_only_in_an_images_volume_is_seen_from_any_machine_with_or_without_the_registry() {
    let world = world();
    let lease = shop(&world, app("postgres:17")).await;
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    let error = world.on_another_machine().close(lease, &Policy::approve()).await.unwrap_err();
    assert_needs(&error, "data-loss", &["shop (lease", PGDATA]);
}

#[tokio::test(start_paused = true)]
async fn an_app_without_a_name_is_judged_by_its_image_and_by_the_journal() {
    let world = world();
    let by_image = world.running(app("postgres:17")).await;
    assert_needs(
        &world.on_another_machine().close(by_image, &Policy::approve()).await.unwrap_err(),
        "data-loss",
        &[PGDATA],
    );
    let services = json!({"web": {"image": "nginx:1", "volumes": ["/srv"]}});
    let by_journal = world.running(stack(json!({"services": services, "size": "docker-small"}))).await;
    assert_needs(&world.close(by_journal, &Policy::approve()).await.unwrap_err(), "data-loss", &["web (/srv)"]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_image_is_a_doubt_unless_the_size_has_no_disk() {
    let mut world = world();
    world.network = world.network.with_disk("docker-nano", false);
    let on_disk = world.running(app("unheard-of:1")).await;
    assert_needs(&world.close(on_disk, &Policy::approve()).await.unwrap_err(), "data-loss", &["could not be checked"]);
    let in_memory = world.running(sized("unheard-of:1", "docker-nano")).await;
    world.close(in_memory, &Policy::approve()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_app_that_is_known_to_be_stateless_needs_no_risk_even_without_the_registry() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    world.up("shop", app("nginx:2"), &Policy::approve()).await.unwrap();
    world.sandbox.clear_faults();
    let lease = world.up("shop", sized("nginx:2", "docker-large"), &Policy::approve()).await.unwrap().result.lease_uuid;
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    let closed = world.close(lease, &Policy::approve()).await.unwrap();
    assert_eq!(closed.to_string(), format!("lease {lease} of shop is closed"));
}

#[tokio::test(start_paused = true)]
async fn an_image_change_is_a_risk_whichever_image_cannot_be_read() {
    let world = world();
    shop(&world, app("postgres:17")).await;
    assert_needs(
        &world.up("shop", app("postgres:18"), &Policy::approve()).await.unwrap_err(),
        "data-loss",
        &["will not follow"],
    );
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    let error = world.on_another_machine().up("shop", app("postgres:18"), &Policy::approve()).await.unwrap_err();
    assert_needs(&error, "data-loss", &[PGDATA, "could not be read"]);

    let world = self::world();
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    world.up("shop", app("postgres:17"), &Host::new()).await.unwrap();
    assert_needs(
        &world.up("shop", app("postgres:18"), &Policy::approve()).await.unwrap_err(),
        "data-loss",
        &["not known"],
    );
    assert!(world.only_lease().losses.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_rollback_to_an_image_with_another_volume_is_a_risk() {
    let world = world();
    shop(&world, app("postgres:17")).await;
    let lease = shop(&world, app("postgres:18")).await;
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    let error = world.purser().rollback(lease, &Policy::approve(), &world.options).await.unwrap_err();
    assert_needs(&error, "data-loss", &["will not follow"]);
}

#[tokio::test(start_paused = true)]
async fn data_that_arrives_during_the_question_is_asked_about() {
    struct Slow(World);
    #[async_trait::async_trait]
    impl purser_core::FlowHooks<purser_core::CloseResult> for Slow {
        async fn on_confirm(&self, prompt: &purser_core::Prompt) -> Result<bool, Error> {
            if prompt.risks.is_empty() {
                self.0.up("shop", app("postgres:17"), &Policy::approve()).await.unwrap();
            }
            Ok(prompt.risks.is_empty())
        }
    }
    let world = world_of_known_sizes();
    let lease = shop(&world, app("nginx:1")).await;
    world.close(lease, &Slow(world.on_another_machine())).await.unwrap_err();
    assert!(world.only_lease().holds_data());
}

#[tokio::test(start_paused = true)]
async fn a_policy_does_not_recover_by_closing_a_lease_that_has_been_serving() {
    let world = world();
    world.kill_after(UPLOAD, world.up("shop", app("postgres:17"), &Host::new())).await;
    pass(86_400).await;
    world.sandbox.crash(world.only_lease().uuid).unwrap();
    let closing = Policy::approve().recover_by([Recovery::CloseLease]);
    let resumed = world.purser().resume(&closing, &world.options).await.unwrap();
    assert!(resumed[0].error.is_some() && world.only_lease().is_open());
}

#[tokio::test(start_paused = true)]
async fn a_replacement_says_that_it_can_reach_the_old_data_only_where_leases_share_a_network() {
    for (old, new, can_reach) in [("docker-small", "docker-large", true), ("vault-small", "docker-small", false)] {
        let world = world_of_known_sizes();
        shop(&world, sized("postgres:17", old)).await;
        let [risk] = plan(&world, sized("postgres:17", new)).await.unwrap().risks.try_into().unwrap();
        assert_eq!(risk.message.contains("can reach and change the old one's data"), can_reach, "{risk}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_promise_to_keep_a_volume_on_a_size_without_disk() {
    let mut world = world();
    world.network = world.network.with_disk("docker-nano", false).with_disk("docker-small", true);
    let without = plan(&world, sized("postgres:17", "docker-nano")).await.unwrap();
    assert_eq!(without.risks.iter().map(|risk| risk.name).collect::<Vec<_>>(), [RiskKind::EphemeralData]);
    assert_omits(without.text, &["keeps /var"]);
    let with = plan(&world, app("postgres:17")).await.unwrap();
    assert_says(&with.text, &["keeps /var/lib/postgresql/data"]);
    assert_omits(&with.text, &["does not say which sizes", "risk"]);
}
