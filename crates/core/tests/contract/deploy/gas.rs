//! The gas limit, against a simulation that is too high or too low.

use base64::prelude::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn nothing_is_signed_for_more_than_fifty_million_gas_after_the_multiplier() {
    let refused = Some("GAS_LIMIT_EXCEEDED");
    for (gas_used, error) in [(33_333_333, None), (33_333_334, refused), (u64::MAX, refused)] {
        let world = World::new();
        let estimate = BASE64_STANDARD.encode(json!({"gas_info": {"gas_used": gas_used.to_string()}}).to_string());
        world.wire.edit_json("Simulate", move |body| body["result"]["response"]["value"] = json!(estimate));
        let outcome = world.deploy(web(), &Host::new()).await;
        assert_eq!(outcome.err().map(|error| error.code()), error, "{gas_used}");
        assert_eq!(world.transactions().is_empty(), error.is_some(), "{gas_used}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_multiplier_of_one_leaves_room_for_a_block_that_needs_more_than_the_simulation() {
    // The shortfalls of two simulations that were recorded on the real chain.
    for shortfall in [162_339 - 160_692, 207_076 - 177_420] {
        let mut world = World::new();
        world.network.gas_multiplier = "1".parse().unwrap();
        world.wire.edit_json("Simulate", move |body| {
            let value = &mut body["result"]["response"]["value"];
            let simulation = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
            let simulation: serde_json::Value = serde_json::from_slice(&simulation).unwrap();
            let used: u64 = simulation["gas_info"]["gas_used"].as_str().unwrap().parse().unwrap();
            let estimate = json!({"gas_info": {"gas_used": (used - shortfall).to_string()}});
            *value = json!(BASE64_STANDARD.encode(estimate.to_string()));
        });
        let lease = world.deploy(web(), &Host::new()).await.unwrap().lease_uuid;
        world.close(lease, &Host::new()).await.unwrap();
        assert_eq!(world.messages(), ["CreateLease", "CloseLease"]);
    }
}
