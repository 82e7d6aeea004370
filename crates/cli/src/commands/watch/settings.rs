//! The `[watch]` of `config.toml`.

use std::time::Duration;

use purser_core::WatchPolicy;
use serde::Deserialize;

use crate::{failure::Failure, home::Home, user_command::CommandLine};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    pub(super) every: Option<Period>,
    pub(super) command: Option<CommandLine>,
    warn_below: Option<Period>,
    top_up: Option<TopUp>,
    #[serde(default)]
    pub(super) accounts: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TopUp {
    below: Period,
    to: Period,
    #[serde(default)]
    accounts: bool,
}

impl Settings {
    pub(super) fn read(home: &Home) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            watch: Settings,
            top_up: Option<serde::de::IgnoredAny>,
        }
        let Document { watch, top_up } = home.config(&["watch"])?;
        match top_up {
            Some(_) => {
                Err(Failure::bad_input("config.toml has `top_up` outside `watch`").hint("write `[watch.top_up]`"))
            }
            None => Ok(watch),
        }
    }

    pub(super) fn policy(&self) -> WatchPolicy {
        let policy = self.warn_below.iter().fold(WatchPolicy::default(), |policy, least| policy.warn_below(least.0));
        let policy = match &self.top_up {
            Some(rule) if rule.accounts => policy.top_up_accounts(),
            _ if self.accounts => policy.cover_accounts(),
            _ => policy,
        };
        self.top_up.iter().fold(policy, |policy, rule| policy.top_up(rule.below.0, rule.to.0))
    }

    pub(super) fn tops_up(&self) -> bool {
        self.top_up.is_some()
    }
}

/// From a second to a year.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Period(pub(super) Duration);

impl Period {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let length = purser_operations::arguments::parse_duration(text)
            .filter(|length| (1..=365 * 86_400).contains(&length.as_secs()));
        length.map(Self).ok_or("give a number and a unit, such as 5m, 12h or 3d, from 1s to 365d")
    }
}

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}
