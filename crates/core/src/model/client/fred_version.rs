//! Which version of Fred a provider runs: the one that the user states, else the one that its health shows.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use purser_protocol::{
    manifest::{FredCompatibility, FredPolicy},
    provider::{Health, ProviderError},
};

use super::Client;

/// A provider can be upgraded while a process runs. The upgrade is one-way, so only v0.13 is asked again.
const OLD_VERSION_HOLDS_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct FredVersions {
    stated: FredCompatibility,
    /// By API URL, each with the time at which it was learnt.
    learnt: Mutex<HashMap<String, (FredPolicy, Duration)>>,
}

impl FredVersions {
    pub(crate) fn new(stated: FredCompatibility) -> Self {
        Self { stated, learnt: Mutex::default() }
    }

    pub(super) fn with_same_settings(&self) -> Self {
        Self::new(self.stated.clone())
    }
}

impl Client {
    /// The policy to follow with a provider. One that does not answer is taken for v0.13.
    pub(crate) async fn fred_policy(&self, provider_url: &str) -> FredPolicy {
        let is_current = |(policy, learnt_at): (FredPolicy, Duration)| {
            policy != FredPolicy::V0_13 || self.clock.elapsed() < learnt_at + OLD_VERSION_HOLDS_FOR
        };
        if self.fred.stated.stated_for(provider_url).is_none() && !self.learnt(provider_url).is_some_and(is_current) {
            drop(self.provider_health(provider_url).await);
        }
        self.known_fred_policy(provider_url)
    }

    /// The same without a request, for a caller that has just used [`Client::provider_health`].
    pub(crate) fn known_fred_policy(&self, provider_url: &str) -> FredPolicy {
        let learnt = || self.learnt(provider_url).map(|(policy, _)| policy);
        self.fred.stated.stated_for(provider_url).or_else(learnt).unwrap_or_default()
    }

    /// Asks for a provider's health, and keeps the version that it shows. One lost request is no outage.
    pub(crate) async fn provider_health(&self, provider_url: &str) -> Result<Health, ProviderError> {
        let provider = self.provider_at(provider_url).map_err(|_| ProviderError::NoAddress)?;
        let health = match provider.health().await {
            Err(error) if error.is_transient() => {
                self.clock.sleep(error.retry_after().unwrap_or_default().min(Duration::from_secs(2))).await;
                provider.health().await
            }
            answer => answer,
        }?;
        let mut learnt = self.fred.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        learnt.insert(provider_url.to_owned(), (health.policy(), self.clock.elapsed()));
        Ok(health)
    }

    fn learnt(&self, provider_url: &str) -> Option<(FredPolicy, Duration)> {
        self.fred.learnt.lock().unwrap_or_else(PoisonError::into_inner).get(provider_url).copied()
    }
}
