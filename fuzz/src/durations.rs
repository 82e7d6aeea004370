//! Durations in a manifest, in a Compose file, and on the command line.

use std::time::Duration;

use jiff::SignedDuration;
use purser_operations::arguments::parse_duration;
use purser_protocol::manifest::{FredPolicy, read_as_fred};
use serde_json::json;

use crate::{assert_printable, compose};

/// All three agree on any duration that each of them takes.
pub(crate) fn check(text: &str) {
    let (as_go, as_typed) = (in_manifest(text), parse_duration(text));
    if let Some(duration) = as_go {
        assert_eq!(in_manifest(&format!("{}ns", duration.as_nanos())), Some(duration));
    }
    if let Some(duration) = as_typed.and_then(|duration| SignedDuration::try_from(duration).ok()) {
        assert_eq!(parse_duration(&format!("{}s {}ns", duration.as_secs(), duration.subsec_nanos())), as_typed);
    }
    if let Some((as_go, as_typed)) = as_go.zip(as_typed) {
        assert!(as_go.abs_diff(as_typed) < Duration::from_micros(1), "{as_go:?} and {as_typed:?}");
    }

    // Compose takes what Go takes, and brings it within the provider's range.
    let loaded = compose::load_service(json!({"image": "a", "stop_grace_period": text.replace('$', "$$")}));
    let manifest = loaded.spec.map(|spec| read_as_fred(spec.manifest_json(None).as_bytes(), FredPolicy::default()));
    let period = manifest.and_then(|manifest| manifest.unwrap().services[0].stop_grace_period);
    if as_go.is_some() || !text.starts_with('-') {
        assert_eq!(period, as_go.map(|period| period.clamp(Duration::from_secs(1), Duration::from_secs(120))));
    }
}

fn in_manifest(text: &str) -> Option<Duration> {
    let manifest = json!({"image": "a", "health_check": {"test": ["CMD", "true"], "interval": text}});
    let manifest = read_as_fred(manifest.to_string().as_bytes(), FredPolicy::default());
    let manifest = manifest.inspect_err(|problems| problems.iter().for_each(|it| assert_printable(&it.to_string())));
    let nanos = manifest.ok()?.services[0].health_check.as_ref()?.interval_nanos;
    nanos.try_into().ok().map(Duration::from_nanos)
}
