//! The ceiling on gas, against a node that inflates its simulations.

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
