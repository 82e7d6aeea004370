//! How one handle on a sandbox behaves.

use std::time::Duration;

use url::Url;

use crate::time::{self, MILLISECOND, MINUTE, Nanos, SECOND};

/// Settings of a [`Sandbox`](crate::Sandbox). By default, blocks, requests and starts take no time.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) block_time: Option<Nanos>,
    pub(crate) start_time: Nanos,
    pub(crate) stop_time: Nanos,
    pub(crate) sweep: Nanos,
    pub(crate) retention: bool,
    pub(crate) further_registries: Vec<String>,
    pub(crate) latency: Duration,
    pub(crate) rate_limits: bool,
    pub(crate) origin: String,
    /// The socket of the handle's container engine.
    pub(crate) engine: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        let origin = "https://sandbox.invalid".to_owned();
        Self {
            block_time: None,
            start_time: 0,
            stop_time: 3 * SECOND,
            sweep: 5 * MINUTE,
            retention: false,
            further_registries: Vec::new(),
            latency: Duration::ZERO,
            rate_limits: true,
            origin,
            engine: None,
        }
    }
}

impl Options {
    /// Makes a block at this interval. With zero, the default, each transaction gets a block at once,
    /// and an empty one follows each second.
    pub fn block_time(self, interval: Duration) -> Self {
        Self { block_time: (!interval.is_zero()).then(|| time::span(interval).max(MILLISECOND)), ..self }
    }

    /// How long a provider takes to start, restart or update an app's containers.
    pub fn start_time(self, delay: Duration) -> Self {
        Self { start_time: time::span(delay), ..self }
    }

    /// How long a closed lease is `deprovisioning` before it is `retained` or gone. The default is three seconds.
    pub fn stop_time(self, delay: Duration) -> Self {
        Self { stop_time: time::span(delay), ..self }
    }

    /// The time between a provider's sweeps, at least a second. The default is Fred's, five minutes.
    pub fn sweep(self, interval: Duration) -> Self {
        Self { sweep: time::span(interval).max(SECOND), ..self }
    }

    /// Has the first provider, like the second, retain the data of the leases that this handle starts or ends.
    pub fn with_retention(self) -> Self {
        Self { retention: true, ..self }
    }

    /// Has the providers take images from this host as well as docker.io and ghcr.io, as an operator may.
    pub fn allow_registry(mut self, host: impl Into<String>) -> Self {
        self.further_registries.push(host.into());
        self
    }

    /// How long a request and its reply spend on the way, half in each direction.
    pub fn latency(self, round_trip: Duration) -> Self {
        Self { latency: round_trip, ..self }
    }

    /// Turns off the providers' limits on requests a second.
    pub fn without_rate_limits(self) -> Self {
        Self { rate_limits: false, ..self }
    }

    /// The scheme, host and port at which clients reach this handle, in place of `https://sandbox.invalid`.
    ///
    /// # Panics
    /// If the URL has no host.
    pub fn origin(self, url: &Url) -> Self {
        assert!(url.origin().is_tuple(), "the sandbox's origin must be an http or https URL");
        Self { origin: url.origin().ascii_serialization(), ..self }
    }

    pub(crate) fn interval(&self) -> Nanos {
        self.block_time.unwrap_or(SECOND)
    }
}
