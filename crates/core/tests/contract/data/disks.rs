//! On a size that may have no disk, a service with data looks for one, or the plan says that it cannot.

use super::*;

/// This world's client knows nothing of the sandbox's sizes. A command that is a shell shows that the image has one.
fn with_shell(image: &str) -> AppSpec {
    flat(json!({"image": image, "size": "docker-small", "args": ["sh"], "supervise": false}))
}

fn looks_for_disk(world: &World) -> bool {
    String::from_utf8_lossy(&world.only_lease().running.unwrap()).contains("require_disk '")
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_not_supervised_looks_for_a_disk() {
    let world = world();
    shop(&world, with_shell("postgres:17")).await;
    assert!(looks_for_disk(&world));
}

#[tokio::test(start_paused = true)]
async fn so_does_one_that_gets_its_first_volume_in_an_update_and_only_then() {
    let world = world();
    publish(&world, "postgres:17.1", NewImage::default().volume(PGDATA));
    for (image, looks) in [("nginx:1", false), ("postgres:17", true), ("postgres:17.1", false)] {
        shop(&world, with_shell(image)).await;
        assert_eq!(looks_for_disk(&world), looks, "{image}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_cannot_look_is_a_risk_unless_its_size_is_known_to_have_disk() {
    let refused = world().up("shop", app("postgres:17"), &Policy::approve()).await.unwrap_err();
    assert_says(refused, &["ephemeral-data", "cannot look for one"]);
    world_of_known_sizes().up("shop", app("postgres:17"), &Policy::approve()).await.unwrap();
}
