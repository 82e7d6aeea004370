//! Time and chance, which the host supplies.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::Shared;

/// The host's clock and source of randomness.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Clock: Shared {
    /// The time of day. It may be wrong, and may jump.
    fn now(&self) -> Timestamp;

    /// Time since some fixed moment. It never goes back; deadlines are measured on it.
    fn elapsed(&self) -> Duration;

    /// Waits.
    async fn sleep(&self, duration: Duration);

    /// A random number, for jitter and operation ids. Never used for keys.
    fn random(&self) -> u64;
}
